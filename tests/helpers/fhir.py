"""Builds FHIR Consent resources."""

HL7 = "http://terminology.hl7.org/CodeSystem/"


def concept(system, code):
    return {"coding": [{"system": HL7 + system, "code": code}]}


def purpose(code):
    return {"purpose": concept("v3-ActReason", code)["coding"]}


def actor(name, role="IRCP"):
    return {"actor": [{"role": concept("v3-ParticipationType", role), "reference": {"reference": name}}]}


def rule(kind, *nested, **conditions):
    return {**({"type": kind} if kind else {}), **conditions, **({"provision": list(nested)} if nested else {})}


def consent(provision=None, base="OPTIN", scope="research", who="7", **more):
    return {
        "resourceType": "Consent",
        "status": "active",
        "scope": concept("consentscope", scope),
        "patient": {"reference": f"Patient/{who}"},
        **({"policyRule": concept("v3-ActCode", base)} if base else {}),
        **({"provision": provision} if provision else {}),
        **more,
    }
