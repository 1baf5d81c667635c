"""What users stored with a released version opens, whole, and can be used. stored/make.py wrote the fixtures."""

import json
import shutil
from pathlib import Path

import pytest

import cohortveil
from cohortveil import RuleNotMet, Spec
from cohortveil.spec.time import Time

from helpers.support import ROOT, read_rows

STORED = ROOT / "tests/stored/v1"
RELEASES = ["plain", "linked", "labels", "harbor", "private"]


WIDE = {"start": "2000-01-01", "end": "2030-01-01"}
"""The stored table's dates span less than a shift."""


@pytest.fixture(autouse=True)
def stored(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(STORED, tmp_path / "stored"))


def load(path):
    return json.loads(Path(path).read_text("utf-8"))


@pytest.mark.parametrize(
    "path", sorted(str(path.relative_to(STORED)) for path in STORED.rglob("*.toml") if path.stem != "consent")
)
def test_a_spec_opens_and_is_written_back_whole(path):
    Path("again.toml").write_text((spec := Spec.load(path)).to_toml())
    assert Spec.load("again.toml").model_dump() == spec.model_dump()


@pytest.mark.parametrize("name", ["plain", "linked", "labels", "private"])
def test_a_spec_still_makes_a_release(name):
    spec = Spec.load(f"{name}.toml")
    made = cohortveil.anonymize(
        "patients.csv", spec.model_copy(update={"time": Time(**WIDE)}) if name == "plain" else spec
    )
    assert made.holds
    assert made.data.columns == list(read_rows(f"{name}/share/data.csv")[0])
    assert made.after.rows == load(f"{name}/evidence/summary.json")["after"]["rows"]


@pytest.mark.parametrize("name", RELEASES)
def test_a_release_verifies_with_its_recorded_figures(name):
    found, recorded = cohortveil.verify(name), load(f"{name}/evidence/summary.json")
    assert (found.holds, found.problems, found.people_counted) == (True, (), True)
    assert (found.rows, found.k, found.l) == tuple(recorded["after"][key] for key in ("rows", "k", "l"))
    assert {check["rule"] for check in recorded["guarantee"]["checks"]} <= {check.rule for check in found.checks}


@pytest.mark.parametrize("name", ["plain", "linked"])
def test_a_sign_off_still_covers_its_files_beside_a_new_one(name):
    first, second = cohortveil.sign(name, by="The ethics board", review_by="2099-06-01").sign_offs
    assert (first.by, first.review_by, first.covers) == ("The privacy office", "2099-01-01", True)
    assert (second.by, second.covers) == ("The ethics board", True)


@pytest.mark.parametrize("name", ["plain", "labels", "harbor"])
def test_a_release_can_be_attacked_and_still_verifies(name):
    found = cohortveil.attack(name, "patients.csv").to_dict()
    assert found["attacks"]
    assert load(f"{name}/evidence/attacks.json")["attacks"] == found["attacks"]
    assert cohortveil.verify(name).problems == ()


def test_a_release_still_tells_whom_it_holds():
    def status(person):
        return cohortveil.find_releases(person, "plain").releases[0].status

    assert (status("P0001"), status("P0020")) == ("released", "absent")
    assert cohortveil.score_consent("plain", person="P0001").cpiq.score > 0


def test_a_key_gives_the_same_pseudonyms_and_new_shifts(tmp_path):
    spec = Spec.load("plain.toml").model_dump(exclude_defaults=True) | {"time": WIDE}
    spec["privacy"]["key_file"] = str(shutil.copy("plain/private/key.txt", tmp_path / "key.txt"))
    again = set(cohortveil.anonymize("patients.csv", spec).data.select("patient", "seen").rows())
    old = {(row["patient"], row["seen"]) for row in read_rows("plain/share/data.csv")}
    assert {who for who, _ in again} == {who for who, _ in old}
    assert len(again & old) < len(old) / 10


def test_a_ledger_remembers_what_was_spent():
    def ask(epsilon):
        return cohortveil.query("patients.csv", "private.toml", "count", ledger="ledger.json", epsilon=epsilon)

    earlier = load("ledger.json")["entries"]
    with pytest.raises(RuleNotMet, match=r"1\.5 is left"):
        ask(1.6)
    assert (ask(1).spent, ask(0.5).remaining) == (2.5, 0)
    assert all(old.items() <= new.items() for old, new in zip(earlier, load("ledger.json")["entries"], strict=False))


def test_a_register_still_knows_its_people():
    (earlier,) = load("register.json")["releases"]
    made = cohortveil.release("patients.csv", "labels.toml", "next", register="register.json", report=False)
    assert "shares 57 people with the release of" in " ".join(made.guarantee.limits)
    kept, added = load("register.json")["releases"]
    assert earlier.items() <= kept.items()
    assert added["sha256"] == made.summary.sha256


def test_a_comparison_gives_its_recommended_release_and_is_known_as_ours():
    best = next(c for c in load("trial/comparison.json")["candidates"] if c["name"] == "cluster k=5")
    made = cohortveil.anonymize("patients.csv", "trial/recommended.toml")
    assert (made.method, made.spec.privacy.k) == (best["method"], 5)
    cohortveil.compare("patients.csv", "trial.toml", "trial", force=True)
    assert not list(Path().glob("trial.replaced-*"))


def test_a_consent_file_gives_the_same_score():
    found, recorded = cohortveil.score_consent("consent.toml").to_dict()["cpiq"], load("score.json")
    assert [term["value"] for term in found["terms"]] == [term["value"] for term in recorded["terms"]]
    assert found["score"] == recorded["score"]
