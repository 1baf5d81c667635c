"""Known faults of anonymization tools, each on its smallest input."""

import hashlib
import html
import json
import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import cohortveil
from cohortveil import BadInput, RuleNotMet
from cohortveil.jobs import release as releases
from cohortveil.methods import by_table as parts
from cohortveil.runtime.progress import listening

from helpers.support import table


def spec_of(k, quasi=("age",), privacy=(), method="cluster", columns=(), **roles):
    return {
        "roles": {"quasi": list(quasi), **roles},
        "columns": dict(columns),
        "privacy": {"k": k, **dict(privacy)},
        "method": {"name": method},
    }


def limits(made):
    return " ".join(made.guarantee.limits)


def printed(page):
    text = re.sub(r"<(style|script).*?</\1>", "", Path(page).read_text("utf-8"), flags=re.S)
    return " ".join(html.unescape(re.sub(r"<[^>]+>", " ", text)).split())


def test_the_leftover_row_joins_its_neighbours():
    made = cohortveil.anonymize(table("age: 1 / 2 / 4 / 50 / 51"), spec_of(2))
    assert sorted(made.data["age"].value_counts()["count"]) == [2, 3]


@pytest.mark.parametrize("method", ["cluster", "lattice", "mondrian", "cell-suppression"])
@pytest.mark.parametrize("who", [range(10), [0] * 11])
def test_too_few_people_is_no_empty_success(tmp_path, method, who):
    frame, spec = pl.DataFrame({"who": who, "age": 40}), spec_of(11, (["age"]), {"max_suppression": 1.0}, method)
    spec["roles"]["person"] = "who"
    with pytest.raises(RuleNotMet, match="11"):
        cohortveil.release(frame, spec, tmp_path / "out")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("method", ["anatomy", "safe-harbor", "noise", "synthetic"])
def test_t_is_refused_where_it_cannot_be_met(method):
    with pytest.raises(BadInput, match='cannot enforce "t"'):
        cohortveil.anonymize(table("age,dx: 1,a / 2,b"), spec_of(None, ["age"], {"t": 0.2}, method, sensitive="dx"))


def test_the_verdict_names_the_kept_column_that_finds_her():
    frame = pl.DataFrame({"age": 40, "sex": "F", "ward": "east", "dx": ["flu"] * 10 + ["rare"]})
    made = cohortveil.anonymize(frame, spec_of(11, ["age", "sex"], keep=["ward", "dx"]))
    assert (made.after.k, made.after.unique_with_column) == (11, {"ward": 0, "dx": 1})
    assert "k says nothing of kept columns" in limits(made) and 'expose most: "dx".' in limits(made)


def test_one_history_among_classes_of_eleven():
    frame = pl.DataFrame({"who": [*range(11), *range(10, 21)], "age": [30] * 11 + [70] * 11})
    spec = spec_of(11, person="who", columns={"who": {"action": "pseudonymize"}})
    with pytest.raises(RuleNotMet, match="history"):
        cohortveil.anonymize(frame, spec)
    made = cohortveil.anonymize(frame, spec | {"privacy": {"k": 11, "allow_linked_rows": True}})
    assert (made.after.k, made.summary.linked[0].unique, made.summary.linked[0].k) == (11, 1, 1)


def test_one_patient_fills_the_class():
    made = cohortveil.anonymize(pl.DataFrame({"who": [0] * 20 + [*range(1, 11)], "age": 40}), spec_of(11, person="who"))
    assert (made.after.k, made.after.largest_share) == (11, pytest.approx(2 / 3))
    assert "One person holds up to 70%" in limits(made)


def test_three_blank_people_are_not_three_people():
    with pytest.raises(BadInput, match=r"person is blank \(rows like it: 3\)"):
        cohortveil.anonymize(table("who,age: _,40 / _,40 / _,40"), spec_of(3, person="who"))


def test_a_private_count_needs_a_cap_from_the_spec_and_says_so(tmp_path):
    def count(**cap):
        spec = spec_of(None, privacy={"epsilon": 1e4, **cap}, person="who")
        return cohortveil.query(frame, spec, "count", ledger=tmp_path / "ledger.json", epsilon=1e3)

    frame = pl.DataFrame({"who": [0] * 500 + [*range(1, 100)], "age": 40})
    with pytest.raises(BadInput, match="max_rows_per_person"):
        count()
    found = count(max_rows_per_person=3).to_dict()
    assert found["answer"] == 102
    assert re.search(r"\b3 (of|rows)", json.dumps(found))


def test_a_rare_label_is_no_key_of_a_private_count(tmp_path):
    def count(**domain):
        spec = spec_of(None, ["dx"], {"epsilon": 2.0}, columns={"dx": domain})
        return cohortveil.query(frame, spec, "count", by="dx", ledger=tmp_path / "ledger.json", epsilon=1.0)

    frame = pl.DataFrame({"dx": ["flu"] * 50 + ["CANARY7"]})
    with pytest.raises(BadInput, match="values") as error:
        count()
    assert "CANARY7" not in f"{error.value} {count(values=['flu', 'gout']).to_dict()}"


@pytest.mark.parametrize("method", ["cluster", "lattice", "cell-suppression"])
def test_suppression_leaves_no_working_column_and_is_reported_by_subgroup(method):
    frame = pl.DataFrame({"group": ["A"] * 980 + ["B"] * 20, "place": ["x"] * 990 + list("abcdefghij")})
    made = cohortveil.anonymize(frame, spec_of(10, ["group", "place"], {"max_suppression": 0.01}, method))
    assert made.data.columns == ["group", "place"]
    costs = {cost.band: cost.suppressed_rows for cost in made.summary.fairness if cost.column == "group"}
    assert costs == {"A": 0, "B": made.suppressed_rows}
    assert made.suppressed_rows == 10 or method != "lattice"


def test_pseudonyms_are_no_plain_hash_or_running_number():
    spec = spec_of(3, person="who", columns={"who": {"action": "pseudonymize"}})
    first, second = (
        set(cohortveil.anonymize(table("who,age: 1001,1 / 1002,1 / 1003,1"), spec).data["who"]) for _ in range(2)
    )
    guesses = " ".join(hashlib.new(way, b"%d" % n).hexdigest() for way in ("md5", "sha256") for n in (1001, 1002, 1003))
    assert len(first | second) == 6 and not any(name[1:] in guesses for name in first)


def test_next_months_phone_column_is_refused_until_it_is_named():
    frame = table("age,ward,phone: 40,a,402-555-0101 / 40,b,402-555-0102")
    with pytest.raises(BadInput, match='"phone" looks like'):
        cohortveil.anonymize(frame, spec_of(2, keep="*"))
    assert cohortveil.anonymize(frame, spec_of(2, keep=["*", "phone"])).summary.kept_by_glob == ("ward",)


def test_ranges_of_an_ordinal_follow_its_numbers():
    frame = pl.DataFrame({"age": ["[10-15)", "[100-105)", "[5-10)"]})
    spec = spec_of(3, columns={"age": {"type": "ordinal"}}) | {"method": {"values": "range"}}
    assert set(cohortveil.anonymize(frame, spec).data["age"]) == {"[5-10) to [100-105)"}


def test_three_codes_have_no_mean():
    made = cohortveil.anonymize(table("x: 250.1 / 250.10 / V57"), spec_of(3, ["x"]))
    assert made.before.classes == 3 and set(made.data["x"]) == {"*"}


def test_a_mistyped_column_is_refused_before_any_method_runs(monkeypatch):
    monkeypatch.setattr(parts, "run_within_population_risk", lambda *_: pytest.fail("the method ran"))
    with pytest.raises(BadInput, match='Did you mean "age"'):
        cohortveil.anonymize(pl.DataFrame({"age": range(100_000)}), spec_of(11, ["aeg"]))


def test_work_shows_its_stages_and_an_interrupt_leaves_no_folder(tmp_path, monkeypatch):
    stages = []

    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(releases, "write_draft_evidence", interrupt)
    with pytest.raises(KeyboardInterrupt), listening(lambda stage, *_: stages.append(stage)):
        cohortveil.release(table("age: 1 / 2"), spec_of(2), tmp_path / "out")
    assert {"Reading the table", "Writing the release", "Checking the written file"} <= set(stages)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "method", ["cluster", *(pytest.param(name, marks=pytest.mark.slow) for name in ("mdav", "lattice", "mondrian"))]
)
def test_fifty_thousand_ties_and_one_other(method):
    frame = pl.DataFrame({"age": np.r_[np.full(50_000, 40), 41]})
    assert cohortveil.anonymize(frame, spec_of(11, method=method)).after.k >= 11


def test_the_printed_report_is_enough_to_sign_and_names_no_small_group(tmp_path):
    frame = pl.DataFrame(
        {
            "name": "CANARY7",
            "age": [17.125, *range(30, 88), 104.375],
            "race": ["A"] * 30 + ["B"] * 27 + ["CANARY8"] * 3,
            "dx": ["flu", "gout"] * 30,
            "ward": "east",
        }
    )
    spec = spec_of(11, ["age", "race"], identifier="name", sensitive="dx", keep="ward")
    made = cohortveil.release(frame, spec, tmp_path / "out")
    page = printed(tmp_path / "out/evidence/report.html")
    digest = hashlib.sha256((tmp_path / "out/share/data.csv").read_bytes()).hexdigest()
    for needed in (made.guarantee.statement, *made.guarantee.limits, digest, "Before", "After", *frame.columns):
        assert needed in page
    assert "Two releases of the same people" in page
    assert not re.search(r"CANARY|17\.125|104\.375", page + (tmp_path / "out/share/dictionary.md").read_text("utf-8"))


def test_the_report_gives_no_small_subgroup_back_by_subtraction(tmp_path):
    frame = pl.DataFrame({"race": ["A"] * 130 + ["B"] * 127 + ["C"] * 3})
    cohortveil.release(frame, spec_of(11, ["race"]), tmp_path / "out")
    assert not {"260", "130", "127"} <= set(printed(tmp_path / "out/evidence/report.html").split())


def test_an_edited_hierarchy_does_not_change_the_evidence(tmp_path):
    (tree := tmp_path / "h.csv").write_text(used := "a;x;*\nb;x;*\n")
    spec = spec_of(2, ["zip"], method="lattice", columns={"zip": {"hierarchy": str(tree)}})
    cohortveil.release(table("zip: a / b"), spec, tmp_path / "out", report=False)
    tree.write_text("a;y;*\nb;y;*\n")
    assert (tmp_path / "out/evidence/hierarchies/1.csv").read_text("utf-8") == used
    assert cohortveil.verify(tmp_path / "out").holds


@pytest.mark.slow
def test_a_comparison_has_a_baseline_a_reason_no_canary_and_no_shared_stream(tmp_path, monkeypatch):
    rng = np.random.default_rng(0)
    columns = {"name": "CANARY7", "age": rng.integers(20, 90, 2000), "place": ["CANARY8"] + ["a", "b"] * 999 + ["a"]}
    frame = pl.DataFrame(columns | {"died": [0] * 1960 + [1] * 40})
    tried = {"methods": ["mdav", "mondrian"], "k": 11, "models": ["lr", "rf"], "splits": 2}
    spec = spec_of(11, ["age", "place"], identifier="name", sensitive="died") | {"task": {"target": "died"}}
    found = cohortveil.compare(frame, spec | {"compare": tried}, tmp_path / "out", seed=1)
    assert found.design.baseline_accuracy == pytest.approx(0.98, abs=0.005)
    assert "AUROC" in found.reason and "on the original" in found.reason
    assert not any(b"CANARY" in file.read_bytes() for file in (tmp_path / "out").rglob("*") if file.is_file())
    monkeypatch.setattr("os.sched_getaffinity", lambda _: {0}, raising=False)
    alone = cohortveil.compare(frame, spec | {"compare": tried}, seed=1)
    assert [each.models for each in alone.candidates] == [each.models for each in found.candidates]


@pytest.mark.slow
def test_an_attack_that_finds_nothing_does_not_say_safe(cli, release):
    frame = pl.DataFrame({"age": [30, 70] * 100, "dx": ["flu", "flu", "gout", "gout"] * 50})
    release(frame.write_csv(), 'roles = {quasi = ["age"], sensitive = ["dx"]}\nprivacy.k = 11', "--no-report")
    said = cli("attack", "out", "--original", "data.csv", "--seed", 1).out
    assert "no leak found by this attack" in said.lower() and not re.search(r"\bis safe\b", said)
