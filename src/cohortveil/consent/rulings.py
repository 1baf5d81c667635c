"""What one person's policies say to one request. A permit must surely apply; a deny need only possibly."""

import datetime
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Literal

from cohortveil.consent import mii, names, purposes
from cohortveil.consent.model import Policy
from cohortveil.consent.names import squeeze

Columns = frozenset[str]
Cause = Literal["doubt", "code", "modifier", "action", "purpose"]

_NONE: Columns = frozenset()
_DAY = datetime.timedelta(1)


@dataclass(frozen=True)
class Request:
    purpose: str
    researchers: frozenset[str]
    """Empty if they are not known."""
    first: datetime.datetime
    last: datetime.datetime
    """A permit must cover the whole time from `first` to `last`."""
    now: datetime.datetime
    """A deny counts at any time between then and now, so that no choice of date undoes a withdrawal."""
    columns: Columns
    """Those that would be released."""
    resources: Mapping[str, Columns]
    """The columns of each resource, by its squeezed name."""
    derived: Mapping[str, Columns]
    """The sources of each column that is worked out from others."""
    codes: frozenset[str]
    """Those that permit this release."""
    unrelated: frozenset[str]
    """Squeezed. What the steward says has nothing to do with this release."""
    doubts_count: bool = True
    """Whether a deny reaches as far as it may. It is turned off only to explain a ruling."""

    def doubts(self, name: str, known_apart: bool = False) -> bool:
        return self.doubts_count and not known_apart and squeeze(name) not in self.unrelated


@dataclass(frozen=True)
class Ruling:
    permitted: Columns
    denied: Columns
    on_purpose: bool
    """Whether any policy speaks of this purpose."""
    bounded: bool
    """Whether she was asked, and allowed less than the request. Opt-out does not extend her permit."""
    causes: frozenset[Cause]
    """What holds her back that the steward may not expect."""


def rule(policies: tuple[Policy, ...], request: Request) -> Ruling:
    permitted, denied = _weigh(policies, request)
    every = [inner for policy in policies for inner in policy.walk()]
    permits = [policy for policy in every if policy.decision == "permit" and _may_be_about(policy, request)]
    bounded = permitted != request.columns and (bool(permits) or any(mii.has_step(policy.codes) for policy in every))
    if bounded and purposes.may_be_research(request.purpose):  # A permit for all research sets "biobank" no bound.
        bounded = _weigh(policies, replace(request, purpose=purposes.RESEARCH))[0] != request.columns
    causes = set(_find_shortfalls(permits, request) if bounded else ())
    if denied and denied != _weigh(policies, replace(request, doubts_count=False))[1]:
        causes.add("doubt")
    # A modifier restricts all her permits, as it is often recorded beside the one that it belongs to.
    if any(_is_restricted(policy, request) for policy in every if policy.decision == "permit"):
        permitted, denied, causes = _NONE, request.columns, {"modifier"}
    on_purpose = any(_any(policy.purposes, lambda named: purposes.touches(named, request.purpose)) for policy in every)
    # Most rulings are of every column or none, and share one set.
    permitted, denied = (request.columns if found == request.columns else found for found in (permitted, denied))
    return Ruling(permitted, denied, on_purpose, bounded, frozenset(causes))


def _weigh(policies: tuple[Policy, ...], request: Request) -> tuple[Columns, Columns]:
    """Any of the request's codes permits, except that the MII's are steps, which are all needed."""
    if len(steps := request.codes & mii.MODULE_OF.keys()) < 2:
        return _together(policies, request)
    each = [_together(policies, replace(request, codes=request.codes - steps | {step})) for step in steps]
    return frozenset.intersection(*(yes for yes, _ in each)), _NONE.union(*(no for _, no in each))


def _together(policies: Iterable[Policy], request: Request) -> tuple[Columns, Columns]:
    """The columns permitted and denied. Between policies side by side, deny wins.

    Only a permit among a deny's own exceptions lifts it. A deny among exceptions counts even where its parent does not.
    """
    permitted, denied = _NONE, _NONE
    for policy in policies:
        surely, (yes, no) = _reach_surely(policy, request), _together(policy.exception, request)
        permitted |= surely if policy.decision == "permit" else surely & yes
        denied |= no if policy.decision == "permit" else no | (_reach_possibly(policy, request) - (surely & yes))
    return permitted - denied, denied


def _reach_surely(policy: Policy, request: Request) -> Columns:
    """The columns that the policy's conditions take in, read narrowly as for a permit."""
    (start, end), asking = policy.period, set(map(squeeze, request.researchers))
    if not (
        start <= request.first
        and request.last <= end
        and _has_purpose(policy, request)
        and _has_code(policy, request)
        and _discloses(policy)
        and (policy.researchers is None or (asking and asking <= set(map(squeeze, policy.researchers))))
    ):
        return _NONE
    if policy.resources is None:
        return request.columns
    named = _NONE.union(*(request.resources.get(squeeze(name), _NONE) for name in policy.resources))
    return request.columns & named.union(name for name, sources in request.derived.items() if sources <= named)


def _reach_possibly(policy: Policy, request: Request) -> Columns:
    """The same, read widely as for a deny: what is not known to be something else may be this."""

    def may_name(listed: str) -> bool:
        apart = names.is_apart(listed, request.researchers)
        return names.names_any(listed, request.researchers) or request.doubts(listed, apart)

    def may_need(code: str) -> bool:
        needed = any(mii.includes(code, ours) or mii.includes(ours, code) for ours in request.codes)
        basic = any(mii.includes(code, ours) for ours in mii.NEEDED)
        return needed or request.doubts(code, code in mii.MODULE_OF and not basic)

    if not (
        _may_hold(policy, request)
        and _may_be_about(policy, request)
        and (not request.researchers or _any(policy.researchers, may_name))
        and _any(policy.codes, may_need)
    ):
        return _NONE
    if policy.resources is None or any(
        request.doubts(name, squeeze(name) in request.resources) for name in policy.resources
    ):
        return request.columns
    named = _NONE.union(*(request.resources.get(squeeze(name), _NONE) for name in policy.resources))
    return request.columns & named.union(name for name, sources in request.derived.items() if sources & named)


def _may_hold(policy: Policy, request: Request) -> bool:
    start, end = policy.period
    first, last = min(request.first, request.now), max(request.last, request.now)
    # A deny that starts in 2204 has a mistyped year, and an end in 1899 or 1970 is how some programs write none.
    implausible = start - last > 366 * _DAY or end.year <= 1970
    if implausible and request.doubts_count and not (policy.exception or mii.has_step(policy.codes)):
        return True
    return start - last <= _DAY and first <= end  # Where the deny was signed, it may already be tomorrow.


def _may_be_about(policy: Policy, request: Request) -> bool:
    def may_be(listed: str) -> bool:
        apart = purposes.is_apart(listed, request.purpose)
        return purposes.touches(listed, request.purpose) or request.doubts(listed, apart)

    return _any(policy.purposes, may_be)


def _is_restricted(permit: Policy, request: Request) -> bool:
    unmet = _NONE.union(*map(purposes.modifiers, permit.purposes or ())) - purposes.modifiers(request.purpose)
    return bool(unmet) and _may_hold(permit, request)


def _find_shortfalls(permits: list[Policy], request: Request) -> Iterator[Cause]:
    for permit in permits:
        if not _has_purpose(permit, request):
            yield "purpose"
        if not _discloses(permit):
            yield "action"
    if any(permit.codes for permit in permits) and not any(_has_code(permit, request) for permit in permits):
        yield "code"


def _has_purpose(policy: Policy, request: Request) -> bool:
    return _any(policy.purposes, lambda listed: purposes.includes(listed, request.purpose))


def _has_code(policy: Policy, request: Request) -> bool:
    return _any(policy.codes, lambda listed: any(mii.includes(listed, code) for code in request.codes))


def _discloses(policy: Policy) -> bool:
    return policy.actions is None or "disclose" in policy.actions


def _any(listed: tuple[str, ...] | None, fits: Callable[[str], bool]) -> bool:
    return listed is None or any(map(fits, listed))
