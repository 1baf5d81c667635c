"""Reads a Consent's provision, and those within it, as a policy."""

import calendar
import datetime
import re
from collections.abc import Iterator
from typing import Any, get_args

from pydantic import ValidationError

from cohortveil.consent import duo, mii, purposes
from cohortveil.consent.fhir.elements import (
    HL7,
    Json,
    Unsupported,
    find_codes,
    read_code,
    read_concept,
    read_items,
    require_only,
)
from cohortveil.consent.model import Action, Policy
from cohortveil.consent.purposes import RESEARCH
from cohortveil.spec.consent import REFERENCE

CONDITIONS = {"period", "actor", "action", "purpose", "class", "code"}
_ACTIONS = {f"{HL7}consentaction": get_args(Action)}
_GICS = "https://ths-greifswald.de/fhir/CodeSystem/gics/Policy"
_DUO = re.compile(r"https?://purl\.obolibrary\.org/obo/(duo\b.*|DUO_?)?")


def read_provision(provision: Json, path: str, scope: tuple[str, ...]) -> Policy:
    """`scope` has the purposes of a permit that names none, here or above."""
    require_only(provision, {"id", "type", "provision"} | CONDITIONS, path)
    if provision.get("type") not in ("permit", "deny"):
        raise Unsupported(f"{path}.type")
    named, codes = _read_purposes(provision, path)
    if provision["type"] == "permit" and all(map(duo.is_modifier, map(str.lower, named))):
        named = (*scope, *named)
    inner = read_items(provision, "provision", path)
    period = provision.get("period", {})
    require_only(period, {"start", "end"}, f"{path}.period")
    actions = [
        read_concept(action, _ACTIONS, f"{path}.action", one=True) for action in read_items(provision, "action", path)
    ]
    try:
        policy = Policy(
            decision=provision["type"],
            purposes=named or None,
            researchers=tuple(_recipient(item, f"{path}.actor") for item in read_items(provision, "actor", path))
            or None,
            resources=tuple(read_code(item, f"{path}.class") for item in read_items(provision, "class", path)) or None,
            codes=codes or None,
            actions=tuple(sorted(set[Any]().union(*actions))) or None,
            start=_moment(period, "start", path),
            end=_moment(period, "end", path),
            exception=tuple(read_provision(item, f"{path}.provision", () if named else scope) for item in inner),
        )
    except ValidationError:
        raise Unsupported(f"{path}.period") from None
    # A permit is no exception to a permit. It may be meant to narrow it, or to add to it.
    if policy.decision == "permit" and any(each.decision == "permit" for each in policy.exception):
        raise Unsupported(f"{path}.provision.type")
    return policy


def _read_purposes(provision: Json, path: str) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The purposes, among which DUO's count wherever they stand, and the other codes."""
    listed, codings = read_items(provision, "purpose", path), list(_read_codings(provision, path))
    diseases = [read_code(coding, path) for coding in listed if str(coding.get("code")).startswith("MONDO")]
    listed = [coding for coding in listed if coding.get("code") not in diseases]
    named = [read_purpose(coding, f"{path}.purpose") for coding in listed]
    if in_code := [read_purpose(coding, f"{path}.code") for coding in codings if _is_duo(coding)]:
        if {*named} - {RESEARCH}:  # Both conditions must hold, which a list of purposes cannot say.
            raise Unsupported(f"{path}.code")
        named += in_code
    if diseases and "DS" not in named:
        raise Unsupported(f"{path}.purpose")
    named = [name for name in named if not (diseases and name == "DS")] + [f"DS {disease}" for disease in diseases]
    if provision["type"] == "permit" and any(name.split()[0].lower() in duo.PERMISSIONS for name in named):
        named = [name for name in named if name != RESEARCH]  # DUO's permission says which research is meant.
    return tuple(named), tuple(read_code(coding, f"{path}.code") for coding in codings if not _is_duo(coding))


def _read_codings(provision: Json, path: str) -> Iterator[Json]:
    """Those of `code`, but for the local names that stand beside the MII's."""
    concepts, path = read_items(provision, "code", path), f"{path}.code"
    translated = mii.has_step(find_codes(concepts))
    for concept in concepts:
        require_only(concept, {"coding", "text"}, path)
        codings = read_items(concept, "coding", path)
        official = [coding for coding in codings if read_code(coding, path) in mii.MODULE_OF]
        if not codings or any(coding.get("system") not in (mii.SYSTEM, f"urn:oid:{mii.SYSTEM}") for coding in official):
            raise Unsupported(path)
        yield from official or (c for c in codings if not (translated and str(c.get("system")).startswith(_GICS)))


def _is_duo(coding: Json) -> bool:
    return bool(_DUO.fullmatch(str(coding.get("system")))) or duo.shorten_ids(code := str(coding.get("code"))) != code


def read_purpose(coding: Json, path: str) -> str:
    code = read_code(coding, path)
    if _is_duo(coding):
        short = duo.shorten_ids(f"DUO:{code}" if code.isdecimal() else code).lower()
        if duo.is_term(short):
            return short.upper()
    elif coding.get("system") == f"{HL7}v3-ActReason" and purposes.is_code(code):
        return code
    raise Unsupported(path)


def _recipient(actor: Json, path: str) -> str:
    require_only(actor, {"id", "role", "reference"}, path)
    read_concept(actor.get("role"), {f"{HL7}v3-ParticipationType": {"IRCP", "PRCP"}}, f"{path}.role")
    target = actor.get("reference")
    match = REFERENCE.fullmatch(str(target.get("reference"))) if isinstance(target, dict) else None
    if not match or match[1] in ("Group", "CareTeam"):  # Their members are not known here.
        raise Unsupported(f"{path}.reference")
    return f"{match[1]}/{match[2]}"


def _moment(period: Json, name: str, path: str) -> datetime.date | None:
    """A year or a month runs from its first day to its last."""
    if name not in period:
        return None
    try:
        if part := re.fullmatch(r"(\d{4})(?:-(\d\d))?", period[name]):
            year, month = int(part[1]), int(part[2] or (1 if name == "start" else 12))
            return datetime.date(year, month, 1 if name == "start" else calendar.monthrange(year, month)[1])
        return (datetime.datetime if "T" in period[name] else datetime.date).fromisoformat(period[name])
    except (ValueError, TypeError):
        raise Unsupported(f"{path}.period.{name}") from None
