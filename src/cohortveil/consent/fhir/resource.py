"""Reads FHIR R4 Consent resources into the model. An element that is not understood here is refused by name."""

import json
import re
from collections.abc import Collection, Iterator
from typing import Any

from cohortveil.consent import duo, mii, purposes
from cohortveil.consent.fhir.elements import (
    HL7,
    Json,
    Unsupported,
    find_codes,
    read_concept,
    read_items,
    refuse_extensions,
    require_only,
    walk,
)
from cohortveil.consent.fhir.files import is_labelled
from cohortveil.consent.fhir.provisions import CONDITIONS, read_provision, read_purpose
from cohortveil.consent.model import Decision, Policy
from cohortveil.consent.purposes import RESEARCH

_GERMAN = "http://fhir.de/ConsentManagement/"
_MII = "https://www.medizininformatik-initiative.de/fhir/modul-consent/CodeSystem/mii-cs-consent-"
_MII_FORM = "2.16.840.1.113883.3.1937.777.24.2."

_DESCRIPTIVE = {"resourceType", "id", "meta", "text", "language", "identifier", "dateTime", "performer", "organization"}
_META = {"id", "extension", "versionId", "lastUpdated", "source", "profile", "tag"}
_TERMS = {"sourceAttachment", "sourceReference", "policy", "contained"}
_READ = {"status", "scope", "category", "patient", "policyRule", "verification", "provision"}

_SCOPES = {f"{HL7}consentscope": {"research", "treatment", "adr", "patient-privacy"}}
_OPT_OUT = {"OPTOUT", "OPTOUTE"}
_RESEARCH_RULES = {"hipaa-research", "nih-hipaa", "cric", "CommonRule"}
_RULES = {
    f"{HL7}v3-ActCode": {"OPTIN", "OPTINR", "CommonRule", *_OPT_OUT},
    f"{HL7}consentpolicycodes": {"hipaa-auth", "hipaa-research", "nih-hipaa", "cric"},
}
# The MII's forms: each version of the consent, those that withdraw a part, and those that refuse or withdraw it all.
_CONSENT_FORMS = {f"{_MII_FORM}{n}" for n in (184, 1790, 1791, 2079, 3542, 3543, 3544, 4031, 4036, 4037, 4048, 4052)}
_WITHDRAWALS = {"WITHDRAWAL", *(f"{_MII_FORM}{n}" for n in (2719, 2721, 2723))}
_REFUSALS = {"REFUSAL", *(f"{_MII_FORM}{n}" for n in (2718, 2720, 2722, 4053, 4054))}
# Other categories, such as "emergency only", narrow the consent by themselves.
_CATEGORIES = {
    "http://loinc.org": {"59284-0", "57016-8", "57017-6", "64292-6", "77602-1"},
    f"{HL7}consentcategorycodes": {"research", "rsdid", "rsreid", "npp"},
    f"{HL7}consentpolicycodes": _RESEARCH_RULES,
    f"{HL7}v3-ActCode": {"IDSCL", "RESEARCH", "RSDID", "RSREID"},
    f"{_GERMAN}CodeSystem/ResultType": {"document", "consent-status", "policy"},
    f"{_GERMAN}CodeSystem/TemplateType": {"CONSENT-OPT-IN", "WITHDRAWAL", "REFUSAL"},
    **dict.fromkeys((f"{_MII}consent_category", f"{_MII}version-modules"), _CONSENT_FORMS | _WITHDRAWALS | _REFUSALS),
}
_OF_RESEARCH = {*_RESEARCH_RULES, "research", "rsdid", "rsreid", "RESEARCH", "RSDID", "RSREID", "77602-1"}
_DIRECTIVES = {"acd", "dnr", "hcd", "polst"}
_OF_SHARING = {"patient-privacy", "IDSCL", "disclose", "use", "IRCP"}
_WORDS_OF_RESEARCH = re.compile(rf"research|forschung|obolibrary|{mii.SYSTEM}|{_MII_FORM}", re.IGNORECASE)


def policies_of(resource: Json, permit_codes: Collection[str] = ()) -> tuple[Policy, ...]:
    """There are none in a consent to something other than the use of data. Raises `Unsupported`."""
    if isinstance(resource, dict) and _is_about_care(resource):
        return ()
    _require_plain(resource)
    verifications = read_items(resource, "verification", "Consent")
    if resource["status"] != "active" or any(item.get("verified") is not True for item in verifications):
        return refusal_of(resource)
    labels = read_concept(resource.get("scope"), _SCOPES, "Consent.scope", one=True)
    for category in read_items(resource, "category", "Consent"):
        labels |= read_concept(category, _CATEGORIES, "Consent.category", permit_codes)
    linked = {str(item.get("uri")) for item in read_items(resource, "policy", "Consent")}
    rules = _read_rules(resource, permit_codes) | (linked | labels) & {*permit_codes} | labels & _RESEARCH_RULES
    labels |= rules | {uri.removeprefix("urn:oid:") for uri in linked if _MII_FORM in uri}
    if labels & _REFUSALS:
        return (Policy(decision="deny"),)
    policies = _read_root(resource.get("provision", {}), rules, _find_scope(labels))
    if "consent-status" not in labels:  # That alone states all that she has decided.
        policies = tuple(step for policy in policies for step in _split_steps(policy))
    if labels & _WITHDRAWALS:
        denies = tuple(policy for policy in policies if policy.decision == "deny" and not policy.exception)
        return denies or (Policy(decision="deny"),)
    return policies


def refusal_of(resource: Json) -> tuple[Policy, ...]:
    """What a resource counts as that is not in force or not understood. It denies all that it may be about."""
    return (Policy(decision="deny", purposes=_find_bounds(resource) or None),)


def _find_bounds(resource: Json) -> tuple[str, ...]:
    """Its purposes, if it is no opt-out, and its root and each provision that may deny names theirs."""
    root = resource.get("provision")
    if not isinstance(root, dict) or _may_be_research(resource) or _may_be_modified(resource):
        return ()
    try:
        rules = _read_rules(resource, ())
        provisions = [root, *(inner for each in walk(root) for inner in read_items(each, "provision", ""))]
        named = tuple(read_purpose(coding, "") for each in provisions for coding in read_items(each, "purpose", ""))
    except Unsupported:
        return ()
    unbounded = any("purpose" not in each and (each is root or each.get("type") != "permit") for each in provisions)
    return () if unbounded or rules & _OPT_OUT else named


def _is_about_care(resource: Json) -> bool:
    """Whether it is an order or a consent on her treatment that says nothing of research or of sharing her data."""
    labels = walk([resource.get("scope"), resource.get("category")])
    kinds = find_codes([coding for coding in labels if str(coding.get("system")).startswith(HL7)])
    if not kinds & {"treatment", "adr", *_DIRECTIVES} or _may_be_research(resource) or _may_be_modified(resource):
        return False
    provisions = list(walk(resource.get("provision")))
    if not all(purposes.includes("TREAT", code) for code in find_codes([each.get("purpose") for each in provisions])):
        return False
    codes = find_codes([resource.get(name) for name in _READ])
    refuses = codes & _OPT_OUT or any(each.get("type", "permit") != "permit" for each in provisions)
    return bool(kinds & {"dnr", "polst"}) or not (refuses and codes & _OF_SHARING)


def _may_be_research(resource: Json) -> bool:
    terms = [resource.get(name) for name in ("scope", "category", "policy", "policyRule", "provision")]
    return bool(find_codes(terms) & _OF_RESEARCH or _WORDS_OF_RESEARCH.search(json.dumps(terms)))


def _may_be_modified(resource: Json) -> bool:
    return any(each.keys() & {"implicitRules", "modifierExtension"} for each in walk(resource))


def _require_plain(resource: Json) -> None:
    require_only(resource, _DESCRIPTIVE | _TERMS | _READ | {"extension"}, "Consent")
    if is_labelled(resource):
        raise Unsupported("Consent.meta.security")
    require_only(resource.get("meta", {}), _META, "Consent.meta")
    if "SUBSETTED" in find_codes(resource.get("meta")):  # The server left elements out.
        raise Unsupported("Consent.meta.tag")
    for extension in read_items(resource, "extension", "Consent"):
        statuses = find_codes(extension)
        if extension.get("url") != f"{_GERMAN}StructureDefinition/DomainReference" or statuses - {"active"}:
            raise Unsupported("Consent.extension")
    for name in sorted({*_READ, "policy"} & resource.keys() - {"policyRule"}):
        refuse_extensions(resource[name], f"Consent.{name}")
    if not isinstance(resource.get("status"), str):
        raise Unsupported("Consent.status")


def _read_rules(resource: Json, permit_codes: Collection[str]) -> set[str]:
    """The MII's policyRule has no code. It repeats the provisions in XACML."""
    rule = resource.get("policyRule")
    if isinstance(rule, dict) and rule.keys() - {"text"} == {"extension"}:
        urls = [item.get("url") for item in read_items(rule, "extension", "Consent.policyRule")]
        coded = mii.has_step(find_codes(resource.get("provision")))
        if urls == [f"{_GERMAN}StructureDefinition/Xacml"] and coded:
            return set()
    refuse_extensions(rule, "Consent.policyRule")
    return read_concept(rule, _RULES, "Consent.policyRule", permit_codes) if "policyRule" in resource else set()


def _find_scope(labels: set[str]) -> tuple[str, ...]:
    """The purposes of a permit that names none. A notice of privacy practices covers ordinary care."""
    if labels & {"treatment", "adr"}:
        return ("TREAT",)
    if labels & _OF_RESEARCH:
        return (RESEARCH,)
    return ("TREAT", "HPAYMT", "HOPERAT") if "npp" in labels else ()


def _read_root(root: Any, rules: set[str], scope: tuple[str, ...]) -> tuple[Policy, ...]:
    require_only(root, {"id", "type", "provision"} | CONDITIONS, "Consent.provision")
    policy = read_provision(
        {**root, "type": root.get("type") or _root_type(root, rules, scope)}, "Consent.provision", scope
    )
    if root and (rules & _OPT_OUT or (policy.decision == "deny" and not root.get("type"))):
        return (Policy(decision="deny", exception=(policy,)),)
    if policy.decision == "permit" and not (root.get("type") or policy.purposes or policy.codes):
        # An opt-in to something unstated. The steward knows what her form says, and can name its code.
        return (policy.model_copy(update={"codes": tuple(sorted(rules))}),)
    if rules and scope and root.get("type") == "deny" and root.keys() & CONDITIONS - {"period"}:
        return (Policy(decision="permit", purposes=scope, start=policy.start, end=policy.end), policy)
    return (policy,)


def _root_type(root: Json, rules: set[str], scope: tuple[str, ...]) -> Decision:
    """The decision of a root provision that states none, where only one reading is possible or one is the stricter."""
    nested = [item.get("type") for item in read_items(root, "provision", "Consent.provision")]
    if rules & _OPT_OUT or "permit" in nested:
        return "deny"
    policy = read_provision({**root, "type": "deny"}, "Consent.provision", scope)  # Any other element is named first.
    # HL7's own examples use an opt-in with bare conditions to mean both "only these" and "all but these". But a period
    # says when it holds, the scope's own purpose cannot be its exception, and DUO's purposes are permissions.
    granted = all(named in scope or duo.is_term(named) for named in policy.purposes or ())
    bare = root.keys() & CONDITIONS - {"period", "purpose"} - ({"code"} if policy.codes is None else set())
    if rules and (nested or (granted and not bare)):
        return "permit"
    raise Unsupported("Consent.provision.type")


def _split_steps(root: Policy) -> Iterator[Policy]:
    """An MII resource may hold only some of her answers, so its root deny just bounds the permits within it."""
    steps = root.exception
    bare = root == Policy(decision="deny", start=root.start, end=root.end, exception=steps)
    coded = all(step.codes for step in steps) and any(mii.has_step(step.codes) for step in steps)
    if not (bare and coded):
        yield root
        return
    for step in steps:
        start = max(root, step, key=lambda policy: policy.period[0])
        end = min(root, step, key=lambda policy: policy.period[1])
        if step.decision == "permit" and start.period[0] > end.period[1]:
            raise Unsupported("Consent.provision.provision.period")
        yield step if step.decision == "deny" else step.model_copy(update={"start": start.start, "end": end.end})
