"""FHIR R4 Consent resources: what they allow, and that nothing unknown allows anything."""

import copy
import json
import os
import tarfile
from pathlib import Path

import pytest

from cohortveil.consent import fhir
from cohortveil.consent.model import ConsentFile

from helpers.fhir import actor, concept, consent, purpose, rule
from helpers.support import ROOT, read_rows

PACKAGE = Path(os.environ.get("FHIR_EXAMPLES", ROOT / ".tools/hl7.fhir.r4.examples-4.0.1.tgz"))
SPEC = """
roles = { person = "who", quasi = ["age"], keep = ["*"] }
privacy.k = 1
[consent]
folder = "fhir"
purpose = "research"
researchers = ["Organization/lab"]
resources.Observation = ["lab"]
"""


@pytest.fixture
def run(release, tmp_path):
    def call(*resources, more="", who="7"):
        (tmp_path / "fhir").mkdir(exist_ok=True)
        (tmp_path / "fhir/keep.ndjson").write_text(json.dumps(consent(who="keep")) + "\n")
        bundle = {"resourceType": "Bundle", "entry": [{"resource": resource} for resource in resources]}
        (tmp_path / "fhir/bundle.json").write_text(json.dumps(bundle))
        return release(
            f"who,age,lab\nkeep,40,first\n{who},50,second\n", SPEC + more, "--json", "--force", "--no-report"
        )

    return call


def released(outcome):
    assert outcome.status == 0, outcome.err
    return len(read_rows("out/share/data.csv")) == 2


LAB = {"class": [{"system": "http://hl7.org/fhir/resource-types", "code": "Observation"}]}
CASES = {
    "an opt-in to research": (consent(), True),
    "an opt-out": (consent(base="OPTOUT"), False),
    "an opt-in to something unstated": (consent(scope="patient-privacy"), False),
    "a permit for research": (consent(rule("permit", **purpose("HRESCH")), scope="patient-privacy"), True),
    "a permit for trials alone": (consent(rule("permit", **purpose("CLINTRCH"))), False),
    "a current period": (consent(rule("permit", period={"start": "2001", "end": "2999-02"})), True),
    "a past period": (consent(rule("permit", period={"end": "2016-06-23T17:32:33+10:00"})), False),
    "an opt-in with only a period": (consent(rule(None, period={"start": "2001"})), True),
    "a permit within a deny": (consent(rule("deny", rule("permit", **purpose("HRESCH"))), base=None), True),
    "a permit within an opt-out": (consent(rule(None, rule("permit")), base="OPTOUT"), True),
    "a permit within an expired deny": (consent(rule("deny", rule("permit"), period={"end": "2001"})), False),
    "a deny within a permit": (consent(rule("permit", rule("deny", **actor("Organization/lab")))), False),
    "a deny of someone else": (consent(rule(None, rule("deny", **actor("Organization/other")))), True),
    "a deny of marketing": (consent(rule("deny", **purpose("HMARKT"))), True),
    "a deny of one column": (consent(rule("permit", rule("deny", **LAB))), False),
    "three levels": (consent(rule("permit", rule("deny", rule("permit", **actor("Organization/lab"))))), True),
    "siblings that disagree": (consent(rule("deny", rule("permit"), rule("deny"))), False),
    "a permit for someone else": (consent(rule("permit", **actor("https://example.org/Organization/b"))), False),
    "a permit to collect": (consent(rule("permit", action=[concept("consentaction", "collect")])), False),
    "a permit to disclose": (consent(rule("permit", action=[concept("consentaction", "disclose")])), True),
    "a bare condition": (consent(rule(None, **actor("Organization/other")), base=None), False),
    "inactive": (consent(status="inactive"), False),
    "unverified": (consent(verification=[{"verified": False}]), False),
    "emergencies alone": (consent(category=[concept("v3-ActCode", "EMRGONLY")]), False),
}


@pytest.mark.parametrize("case", CASES)
def test_what_a_resource_allows(run, case):
    resource, allows = CASES[case]
    assert released(run(resource)) == allows
    assert released(run(resource, more="opt_out = true")) == allows


def test_consent_to_treatment_is_none_to_research_and_deny_wins_between_resources(run):
    assert not released(run(consent(rule("permit"), scope="treatment")))
    assert not released(run(consent(), consent(base="OPTOUT", who="007")))


def test_an_unknown_element_anywhere_is_named_and_never_permits(run):
    whole = consent(rule("permit", rule("deny", **actor("Organization/other")), period={"start": "2001"}))
    assert released(run(whole))
    places = [(), ("provision",), ("provision", "period"), ("provision", "provision", 0)]
    for place in [*places, (*places[-1], "actor", 0)]:
        for name in ("modifierExtension", "securityLabel", "dataPeriod"):
            resource = inner = copy.deepcopy(whole)
            for step in place:
                inner = inner[step]
            inner[name] = [{"code": "CANARY"}]
            outcome = run(resource, more="opt_out = true")
            assert not released(outcome) and f".{name} is not supported" in outcome.out and "CANARY" not in outcome.out


def test_a_permit_within_a_permit_and_a_security_label_are_refused_by_name(run, tmp_path):
    ended = rule("permit", **actor("Organization/other"), period={"end": "2020"})
    labelled = {"security": concept("v3-ActCode", "NORDSCLCD")["coding"]}
    for resource, element in (
        (consent(rule("permit", ended)), "Consent.provision.provision.type"),
        (consent(rule("deny", rule("permit", ended))), "Consent.provision.provision.provision.type"),
        (consent(meta=labelled), "Consent.meta.security"),
        ({"resourceType": "Bundle", "meta": labelled, "entry": [{"resource": consent()}]}, "meta.security"),
    ):
        outcome = run(resource, more="opt_out = true")
        assert f"{element} is not supported" in outcome.out
        assert outcome.status == 2 if resource["resourceType"] == "Bundle" else not released(outcome)
    assert released(run(consent(meta={"versionId": "2"})))


def test_no_odd_value_crashes_the_reader():
    whole = consent(
        rule("permit", rule("deny", **actor("Group/a"), **LAB), period={"end": "2999"}, **purpose("HRESCH"))
    )
    whole["provision"]["provision"][0].update(actor("Organization/a"))

    def spoilt(element):
        yield from (None, 1, "", "x", [], [1], {}, [{}])
        for key in element if isinstance(element, dict) else range(len(element)) if isinstance(element, list) else ():
            for other in spoilt(element[key]):
                changed = copy.copy(element)
                changed[key] = other
                yield changed

    refused = 0
    for resource in spoilt(whole):
        try:
            fhir.policies_of(resource)
        except fhir.Unsupported:
            refused += 1
    assert refused > 200


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.xml", "<Consent/>"),
        ("a.json", '{"resourceType": "Consent", CANARY'),
        ("a.json", '{"resourceType": "Consent", "status": "inactive", "status": "active"}'),
        ("a.json", '["CANARY"]'),
        ("a.json", '{"resourceType": "Consent", "patient": {"display": "CANARY"}}'),
        ("a.json", '{"resourceType": "Bundle", "link": [{"relation":"next"}]}'),
    ],
)
def test_a_file_that_may_hold_a_refusal_stops_the_release(run, tmp_path, name, text):
    (tmp_path / "fhir/deep").mkdir(parents=True)
    (tmp_path / "fhir/deep" / name).write_text(text)
    outcome = run(consent())
    assert outcome.status == 2 and name in outcome.err and "CANARY" not in outcome.err


def test_an_import_is_written_as_a_consent_file(cli, tmp_path):
    resource = consent(rule("deny", rule("permit", **LAB), period={"start": "2001-01-01T10:00:00Z", "end": "2999"}))
    (tmp_path / "in.json").write_text(json.dumps(resource))
    assert cli("consent", "in.json", "--out", "out.toml", "--json").json["cpiq"] is None
    written = ConsentFile.load(tmp_path / "out.toml")
    assert written.subject.person == "7" and written.policy == fhir.policies_of(resource)


@pytest.mark.slow
def test_hl7s_examples_load_or_are_refused_by_name(cli, run, tmp_path):
    if not PACKAGE.exists():
        pytest.skip("HL7's examples are absent: npm pack hl7.fhir.r4.examples@4.0.1 --pack-destination .tools")
    with tarfile.open(PACKAGE, "r|gz") as package:
        examples = {
            item.name.removesuffix(".json").rpartition("-")[2]: json.load(package.extractfile(item))
            for item in package
            if item.name.startswith("package/Consent-")
        }
    found = {}
    for name, resource in examples.items():
        (tmp_path / "in.json").write_text(json.dumps(resource))
        outcome = cli("consent", "in.json")
        assert outcome.status in (0, 2)
        found[name] = outcome.err.split()[1].removeprefix("Consent.") if outcome.status else "loads"
        assert not released(run(resource, who=fhir.person_of(resource, name)))  # None of them is about research.
    assert found == {
        "notOrg": "loads",
        "smartonfhir": "loads",
        **dict.fromkeys(("Emergency", "grantor"), "category"),
        **dict.fromkeys(("Out", "notAuthor"), "provision.actor.role"),
        **dict.fromkeys(("basic", "notTime"), "loads"),
        "notThem": "provision.type",
        "notThis": "provision.data",
        "pkb": "provision.securityLabel",
        "signature": "provision.provision.actor.role",
    }
