"""What one person's policies say to one request. A permit must surely apply; a deny need only possibly."""

import datetime
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

from cohortveil.consent import purposes
from cohortveil.consent.model import Decision, Policy
from cohortveil.core.cells import NUMBER_BLANKS
from cohortveil.core.consent import REFERENCE

Columns = frozenset[str]

_EVERYONE = NUMBER_BLANKS | {"*", "all", "any", "anyone", "anybody", "everyone", "everybody"}
_EVERYONE |= {each + whom for each in ("all", "any", "every") for whom in ("researcher", "researchers", "recipients")}


def squeezed(name: str) -> str:
    return "".join(name.casefold().split())


def researcher(name: str) -> str:
    """Squeezed; a FHIR reference also loses its server and version."""
    return squeezed(f"{match[1]}/{match[2]}" if (match := REFERENCE.fullmatch(name)) else name)


@dataclass(frozen=True)
class Request:
    purpose: str
    researchers: frozenset[str]
    """Squeezed. Empty if they are not known."""
    first: datetime.datetime
    last: datetime.datetime
    """A permit must cover the whole time from `first` to `last`."""
    now: datetime.datetime
    """A deny counts at any time between then and now, so that no choice of date undoes a withdrawal."""
    columns: Columns
    """Those that would be released."""
    resources: Mapping[str, Columns]
    """The columns of each resource, by its squeezed name."""


@dataclass(frozen=True)
class Ruling:
    permitted: Columns
    denied: Columns
    on_purpose: bool
    """Whether any policy speaks of this purpose."""
    bounded: bool
    """Whether she gave a permit for this purpose that falls short of the request. Opt-out does not extend it."""
    refuses_others: bool
    """Whether she refused some named purposes or researchers and not these, unless by a misspelling."""


def rule(policies: tuple[Policy, ...], request: Request) -> Ruling:
    permitted, denied = _together(policies, request)
    every = [inner for policy in policies for inner in policy.walk()]
    about = [policy for policy in every if _may_be_about(policy, request)]
    others = any(p.decision == "deny" and (p.researchers or not _may_refuse(p, request)) for p in every)
    bounded = permitted != request.columns and any(policy.decision == "permit" for policy in about)
    # Most rulings are of every column or none, and share one set.
    permitted, denied = (request.columns if found == request.columns else found for found in (permitted, denied))
    return Ruling(permitted, denied, bool(about), bounded, others)


def _together(policies: Iterable[Policy], request: Request) -> tuple[Columns, Columns]:
    """The columns permitted and denied. Between policies side by side, deny wins.

    Only a permit among a deny's own exceptions lifts it. A deny among exceptions counts even where its parent does not.
    """
    permitted: Columns = frozenset()
    denied: Columns = frozenset()
    for policy in policies:
        surely, (yes, no) = _reach(policy, request, "permit"), _together(policy.exception, request)
        permitted |= surely if policy.decision == "permit" else surely & yes
        denied |= no if policy.decision == "permit" else no | (_reach(policy, request, "deny") - (surely & yes))
    return permitted - denied, denied


def _may_be_about(policy: Policy, request: Request) -> bool:
    return _any(policy.purposes, lambda purpose: purposes.touches(purpose, request.purpose))


def _may_refuse(policy: Policy, request: Request) -> bool:
    return _any(policy.purposes, lambda purpose: purposes.may_refuse(purpose, request.purpose))


def _any(listed: tuple[str, ...] | None, fits: Callable[[str], bool]) -> bool:
    return listed is None or any(map(fits, listed))


def _reach(policy: Policy, request: Request, reading: Decision) -> Columns:
    """The columns that the policy's conditions take in, read narrowly as for a permit or widely as for a deny."""
    start, end = policy.period
    named, asking = {researcher(name) for name in policy.researchers or ()}, request.researchers
    if reading == "permit":
        applies = (
            start <= request.first
            and request.last <= end
            and _any(policy.purposes, lambda purpose: purposes.includes(purpose, request.purpose))
            and (not named or (bool(asking) and asking <= named))
        )
    else:
        named |= {part for name in named for part in re.split(r"[,|]", name) if part}
        applies = (
            start <= max(request.last, request.now)
            and min(request.first, request.now) <= end
            and _may_refuse(policy, request)
            and (not named or not asking or bool(named & (asking | _EVERYONE)))
        )
    if not applies:
        return frozenset()
    if policy.resources is None:
        return request.columns
    unknown = request.columns if reading == "deny" else frozenset()
    return request.columns & frozenset().union(*(request.resources.get(squeezed(r), unknown) for r in policy.resources))
