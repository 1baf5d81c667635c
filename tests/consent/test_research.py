"""Ordinary research consents in FHIR: opt-ins, American policies, DUO, and the German Broad Consent."""

import itertools
import json
import os
from pathlib import Path
from xml.etree import ElementTree

import polars as pl
import pytest

import cohortveil
from cohortveil.consent import fhir, mii
from cohortveil.reading.consent import apply_consent
from cohortveil.runtime.errors import BadInput, RuleNotMet

from helpers.fhir import actor, concept, consent, purpose, rule

NOW, OVER = {"start": "2020-01-01", "end": "2999-12-31"}, {"start": "2020-01-01", "end": "2021-01-01"}
GERMAN = "http://fhir.de/ConsentManagement/"
DUO = {"NRES": 4, "GRU": 42, "HMB": 6, "DS": 7, "POA": 11, "IRB": 21, "NPU": 45, "new": 99}


def coded(system, code):
    return {"coding": [{"system": system, "code": code}]}


def duo(*names):
    return [{"system": "http://purl.obolibrary.org/obo/duo.owl", "code": f"DUO:{DUO[name]:07}"} for name in names]


def under(policy, provision=None, scope="patient-privacy"):
    return consent(provision, scope=scope, policyRule=concept("consentpolicycodes", policy))


def actions(*names):
    return [concept("consentaction", name) for name in names]


def step(kind, *numbers, period=NOW):
    return rule(kind, period=period, code=[coded(f"urn:oid:{mii.SYSTEM}", f"{mii.SYSTEM}.{n}") for n in numbers])


def broad(*steps, period=NOW, result="document", form="CONSENT-OPT-IN", **more):
    kinds = [coded(f"{GERMAN}CodeSystem/ResultType", result), coded(f"{GERMAN}CodeSystem/TemplateType", form)]
    domain = [{"url": "domain", "valueReference": {"reference": "ResearchStudy/1"}}]
    return consent(
        rule("deny", *steps, period=period),
        base=None,
        category=[coded("http://loinc.org", "57016-8"), *kinds],
        extension=[{"url": f"{GERMAN}StructureDefinition/DomainReference", "extension": domain}],
        policyRule={"extension": [{"url": f"{GERMAN}StructureDefinition/Xacml", "valueBase64Binary": "eA=="}]},
        **more,
    )


def to_xml(resource):
    def fill(element, fields):
        for name, values in fields.items():
            for value in values if isinstance(values, list) else [values]:
                if name == "url":
                    element.set(name, value)
                elif isinstance(value, dict):
                    child = ElementTree.SubElement(element, name)
                    fill(ElementTree.SubElement(child, value["resourceType"]) if name == "resource" else child, value)
                elif name != "resourceType":
                    ElementTree.SubElement(element, name, value=value if isinstance(value, str) else json.dumps(value))
        return element

    root = ElementTree.Element(resource["resourceType"], xmlns="http://hl7.org/fhir")
    return ElementTree.tostring(fill(root, resource), encoding="unicode")


def apply_to(ids, folder, **settings):
    spec = {
        "roles": {"person": "who", "quasi": ["age"]},
        "privacy": {"k": 1},
        "consent": {"folder": str(folder), "purpose": "research", **settings},
    }
    table = cohortveil.read(pl.DataFrame({"who": ids, "age": 40}), spec)
    return apply_consent(table, table.plan)


@pytest.fixture
def allowed(tmp_path):
    """Each case is one patient's resources. Gives the cases that went in, which JSON and XML must agree on."""

    def call(cases, **settings):
        entries = [
            {"resource": {**resource, "patient": {"reference": f"Patient/p{at}"}}}
            for at, resources in enumerate(cases.values())
            for resource in resources
        ]
        bundle, ids, found = {"resourceType": "Bundle", "entry": entries}, [f"p{at}" for at in range(len(cases))], []
        for name, text in (("all.json", json.dumps(bundle)), ("all.xml", to_xml(bundle))):
            (tmp_path / name).write_text(text)
            part = apply_to(ids, tmp_path / name, **settings)
            found.append({case for case, who in zip(cases, ids, strict=True) if who in part.table.person_names()})
        call.limits = " ".join(part.limits)
        assert found[0] == found[1]
        return found[0]

    return call


OPT_IN = consent()
DNR = consent(rule("deny"), scope="adr", base="OPTOUT", category=[concept("consentcategorycodes", "dnr")])
UNRELATED = {
    "resuscitation": DNR,
    "a revoked order": {**DNR, "status": "inactive", "extension": [{"url": "local"}]},
    "an order under privacy": {**DNR, "scope": concept("consentscope", "patient-privacy")},
    "an advance directive": consent(rule("permit"), scope="adr", category=[concept("consentcategorycodes", "acd")]),
    "surgery": under("nyssipp", rule("permit", code=[coded("http://snomed.info/sct", "1")]), scope="treatment"),
    "refused treatment": consent(rule("deny"), scope="treatment", base="OPTOUT"),
    "an ended exchange": consent(rule("permit", **purpose("TREAT")), scope="patient-privacy", status="inactive"),
    "a custodian": consent(rule("deny", **purpose("TREAT"), **actor("Organization/a", "CST")), scope="patient-privacy"),
    "a notice": consent(rule("permit"), scope="patient-privacy", category=[concept("consentcategorycodes", "npp")]),
}
PERMITS = {
    "a period": [consent(rule(None, period=NOW))],
    "a period and the purpose": [consent(rule(None, period=NOW, **purpose("HRESCH")))],
    "HIPAA": [under("hipaa-research")],
    "HIPAA for a period": [under("hipaa-research", rule(None, period=NOW))],
    "informed consent": [under("cric", rule("permit", action=actions("use", "disclose")), scope="research")],
    "the Common Rule": [consent(base="CommonRule")],
    "general research use": [consent(rule("permit", purpose=duo("GRU")))],
    "DUO as a code": [consent(rule("deny", rule("permit", code=[{"coding": duo("NRES")}])))],
    "viewing beside sharing": [OPT_IN, consent(rule("permit", action=actions("access")))],
    "a renewal": [consent(rule(None, period=OVER)), consent(rule(None, period=NOW))],
    "an extended version": [
        consent(rule("permit", period=period), id="a", meta={"versionId": version})
        for version, period in (("9", OVER), ("10", NOW))
    ],
    "broad": [broad(step("permit", 6, period=OVER), step("permit", 7), step("permit", 8, 22))],
    "the whole module": [broad(step("permit", 1))],
    "broad without the extras": [broad(step("permit", 8), step("deny", 13, 18, 29, 46, 49))],
    "a resource for each step": [broad(step("permit", n), result="policy") for n in (6, 7, 8, 22)],
    "samples withdrawn": [broad(step("permit", 8, 22)), broad(step("deny", 22), form="WITHDRAWAL")],
    **{f"beside {name}": [OPT_IN, resource] for name, resource in UNRELATED.items()},
}
REFUSES = {
    "a past period": [consent(rule(None, period=OVER))],
    "an ended authorization": [under("hipaa-research", rule(None, period=OVER))],
    "a refused authorization": [under("hipaa-research", rule("deny"))],
    "only or all but research": [consent(rule(None, **purpose("HRESCH")), scope="patient-privacy")],
    "only or all but trials": [consent(rule(None, **purpose("CLINTRCH")))],
    "an opt-in to the unstated": [consent(rule(None, period=NOW), scope="patient-privacy")],
    "a local policy": [consent(policyRule=coded("urn:local", "form-7"))],
    "viewing": [consent(rule("permit", action=actions("access")))],
    "all but disclosure": [consent(rule("deny", rule("permit", action=actions("access", "use", "collect"))))],
    "health research alone": [consent(rule("permit", purpose=duo("HMB") + purpose("HRESCH")["purpose"]))],
    "a modifier": [consent(rule("permit", purpose=duo("GRU", "NPU")))],
    "a modifier apart": [consent(rule("deny", *(rule("permit", purpose=duo(name)) for name in ("GRU", "IRB"))))],
    "a modifier as a code": [consent(rule("permit", code=[{"coding": duo("IRB")}]))],
    "an unknown modifier": [consent(rule("permit", purpose=duo("GRU", "new")))],
    "a misspelt purpose": [OPT_IN, consent(rule("deny", **purpose("HRESH")), scope="patient-privacy")],
    "an unknown code": [OPT_IN, consent(rule("deny", code=[coded("urn:local", "x")]))],
    "research under treatment": [OPT_IN, consent(rule("deny", **purpose("HRESCH")), scope="treatment")],
    "sharing under treatment": [OPT_IN, consent(rule("deny", action=actions("disclose")), scope="treatment")],
    "a modified order": [OPT_IN, {**DNR, "modifierExtension": [{"url": "local"}]}],
    "a summary": [consent(meta={"tag": concept("v3-ObservationValue", "SUBSETTED")["coding"]})],
    "a shortened version": [
        consent(rule("permit", period=period), id="b", meta={"versionId": version})
        for version, period in (("1", NOW), ("2", OVER))
    ],
    "samples alone": [broad(step("permit", 19, 20, 22))],
    "collection alone": [broad(step("permit", 6, 7))],
    "use has ended": [broad(step("permit", 7), step("permit", 8, period=OVER))],
    "the form has ended": [broad(step("permit", 8), period=OVER)],
    "only refused extras": [broad(step("deny", 22))],
    "use withdrawn": [broad(step("permit", 8)), broad(step("deny", 8))],
    "the module withdrawn": [broad(step("permit", 8)), broad(step("deny", 1))],
    "storage withdrawn": [broad(step("permit", 8), step("deny", 7))],
    "a step of a later edition": [broad(step("permit", 8), step("deny", 800))],
    "a status without use": [broad(step("permit", 8)), broad(step("permit", 22), result="consent-status")],
    "a refusal's form": [broad(step("permit", 8), form="REFUSAL")],
    "a withdrawal's form": [broad(step("permit", 8), form="WITHDRAWAL")],
    "withdrawn in full": [broad(step("permit", 8), policy=[{"uri": "urn:oid:2.16.840.1.113883.3.1937.777.24.2.2722"}])],
}


def test_what_each_consent_allows(allowed):
    cases = PERMITS | REFUSES | {name: [resource] for name, resource in UNRELATED.items()}
    assert allowed(cases) == PERMITS.keys()
    assert all(words in allowed.limits for words in ("permit_codes", "DUO modifier", "disclose: 2.", "of collection"))
    assert allowed(cases, opt_out=True) == PERMITS.keys() | UNRELATED.keys()


def test_duos_hierarchy(allowed):
    cases = {name: [consent(rule(None, purpose=duo(name)))] for name in ("NRES", "GRU", "HMB", "DS", "POA")}
    cases["HMB-IRB"] = [consent(rule("permit", purpose=duo("HMB", "IRB")))]
    cases["one disease"] = [consent(rule("permit", purpose=[*duo("DS"), {"code": "MONDO:0000001"}]))]
    for asked, more in {
        "GRU": [],
        "DUO:0000011": ["POA"],
        "HMB-NPU": ["HMB"],
        "HMB-NPU-IRB": ["HMB", "HMB-IRB"],
        "CLINTRCH": ["HMB"],
        "DS": ["HMB", "DS"],
        "DS MONDO:0000001": ["HMB", "one disease"],
        "DS MONDO:0000002": ["HMB"],
    }.items():
        assert allowed(cases, purpose=asked) == {"NRES", "GRU", *more}


def test_the_spec_names_the_permitting_codes(allowed):
    cases = {name: REFUSES[name] for name in ("an opt-in to the unstated", "a local policy", "samples alone")}
    with pytest.raises(RuleNotMet, match="permit_codes"):
        allowed(cases)
    assert allowed(cases, permit_codes=["OPTIN", "form-7", f"{mii.SYSTEM}.22"]) == cases.keys()

    answers = itertools.product(("permit", "deny", None), repeat=2)
    cases = {
        pair: [broad(step("permit", 6), *(step(kind, n) for kind, n in zip(pair, (8, 49), strict=True) if kind))]
        for pair in answers
    }
    assert allowed(cases, permit_codes=[f"{mii.SYSTEM}.8", f"{mii.SYSTEM}.49"]) == {("permit", "permit")}


def test_a_local_name_beside_the_miis_code_raises_no_doubt(allowed):
    samples = step("deny", 22)
    samples["code"].append(coded("https://ths-greifswald.de/fhir/CodeSystem/gics/Policy", "BIOMAT"))
    assert allowed({"named twice": [broad(step("permit", 8), samples)]})


def test_a_refusal_is_found_wherever_it_lies(tmp_path):
    (tmp_path / "permits.ndjson").write_text("\n".join(json.dumps(consent(who=who)) for who in "123"))
    patient = {"fullUrl": "urn:uuid:abc", "resource": {"resourceType": "Patient", "id": "1"}}
    by_address = {"resource": consent(base="OPTOUT", patient={"reference": "urn:uuid:abc"})}
    wrapped = {"resource": {"resourceType": "Parameters", "parameter": [{"resource": consent(base="OPTOUT", who="2")}]}}
    (tmp_path / "a.json").write_text(json.dumps({"resourceType": "Bundle", "entry": [patient, by_address, wrapped]}))
    assert apply_to(list("123"), tmp_path).table.person_names().to_list() == ["3"]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.json", json.dumps(consent(resourceType="Consnet"))),
        ("a.json", json.dumps({"resourceType": "Bundle", "total": 2, "entry": [{"resource": OPT_IN}]})),
        ("a.json", json.dumps(consent(who="", patient={"reference": "urn:uuid:1.2E+11"}))),
        ("a.xml", '<!DOCTYPE a [<!ENTITY b "c">]>' + to_xml(OPT_IN)),
        ("a.xml", to_xml(OPT_IN)[:-3]),
    ],
)
def test_a_file_that_may_have_lost_a_refusal_stops(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    with pytest.raises(BadInput, match=name):
        apply_to(["7"], tmp_path)


@pytest.mark.parametrize("period", ["<period>2001</period>", '<period until="2001"/>', "<period/><period/>"])
def test_xml_that_is_out_of_shape_permits_nothing(tmp_path, period):
    (tmp_path / "a.xml").write_text(to_xml(consent(rule("permit"))).replace("</provision>", f"{period}</provision>"))
    with pytest.raises(RuleNotMet, match=r"provision\.period"):
        apply_to(["7"], tmp_path)


def test_a_consent_file_keeps_codes_and_actions(tmp_path):
    resources = [broad(step("permit", 22)), consent(rule("permit", action=actions("access")))]
    (tmp_path / "in.ndjson").write_text("\n".join(map(json.dumps, resources)))
    cohortveil.score_consent(tmp_path / "in.ndjson", out=tmp_path / "out.toml")
    with pytest.raises(RuleNotMet):
        apply_to(["7"], tmp_path / "out.toml")
    assert apply_to(["7"], tmp_path / "out.toml", permit_codes=[f"{mii.SYSTEM}.22"]).table.rows == 1


@pytest.mark.slow
def test_the_miis_own_examples_and_codes():
    module = Path(os.environ.get("MII_CONSENT", ""))
    if not (module / "terminologie").is_dir():
        pytest.skip("Set MII_CONSENT to a copy of medizininformatik-initiative/kerndatensatzmodul-consent.")
    for name, permits in (("Einwilligung", True), ("Einwilligung_2", True), ("ResultType_ConsentStatus", False)):
        path = module / f"examples/Example_MII_Consent_{name}.xml"
        assert cohortveil.score_consent(path).policies
        ids = [fhir.person_of(resource, where) for where, resource in fhir.consents_in(path)]
        assert apply_to([*ids, "other"], path, opt_out=True).table.rows == 1 + permits
    system = ElementTree.parse(module / "terminologie/codesystems/CodeSystem-MiiConsentPolicyCodeSystem.xml")
    assert {
        inner.find("{*}code").get("value"): top.find("{*}code").get("value")
        for top in system.findall("{*}concept")
        for inner in (top, *top.findall("{*}concept"))
    } == mii.MODULE_OF
