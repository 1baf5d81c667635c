import json
import re
import tomllib
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import tomlkit

import cohortveil
from cohortveil import BadInput
from cohortveil.comparison import joined
from cohortveil.comparison import pieces as jobs
from cohortveil.comparison.grid import list_settings
from cohortveil.methods import METHODS
from cohortveil.utility import importance
from cohortveil.utility.trial import Researcher

from helpers.support import read_rows
from reference import load_spec

SIX = {"lr", "dt", "nb", "rf", "nn", "svm"}
AGE_GROUP = pl.format("group {}", pl.col("age").clip(50, 70) // 10)
HOSTILE = "<img src=x onerror=alert(1)>"


def patients(rows=1200, seed=0):
    """A synthetic cohort in which age alone predicts the outcome."""
    rng = np.random.default_rng(seed)
    age = np.clip(rng.normal(60, 10, rows), 18, 98).astype(int)
    risk = (age - 63) / 5 + rng.logistic(size=rows)
    columns = {
        "who": rng.integers(rows * 3 // 4, size=rows),
        "age": age,
        "sex": rng.choice(["F", "M"], rows),
        "pulse": rng.integers(60, 90, rows),
        "died": (risk > 0).astype(int),
    }
    return pl.DataFrame(columns)


def spec_of(task=None, privacy=None, **compare):
    return {
        "roles": {"person": "who", "quasi": ["age", "sex"], "sensitive": ["died"], "keep": ["*"]},
        "privacy": privacy or {"k": 11},
        "task": {"target": "died", **(task or {})},
        "compare": {"methods": ["mondrian"], "k": [11], "models": ["lr"], "without_vulnerable": "none", **compare},
    }


def figures(found):
    return [(each.name, each.loss, each.models, each.subgroups, each.conclusions) for each in found.candidates]


@pytest.fixture(autouse=True)
def without_shap(monkeypatch, request):
    """It takes seconds to import."""
    if "shap" not in request.node.name:
        monkeypatch.setattr(importance, "find_spec", lambda name: None)


@pytest.fixture
def compare(cli, tmp_path):
    def call(frame, spec, *flags):
        frame.write_csv(tmp_path / "data.csv")
        (tmp_path / "spec.toml").write_text(tomlkit.dumps(spec))
        return cli("compare", "data.csv", "--spec", "spec.toml", "--out", "out", *flags)

    return call


def test_the_command_compares_four_data_sets_and_its_spec_releases(compare, cli, tmp_path):
    frame = patients().rename({"pulse": HOSTILE}).with_columns(days=pl.int_range(pl.len()) % 300 + 1)
    frame = frame.with_columns(sex=frame["sex"].replace("M", "=1+1").scatter(0, "CANARY7"))
    (tmp_path / "sex.csv").write_text("F,*\n=1+1,*\nCANARY7,*\n")
    spec = spec_of({"time": "days"}, k=[5, 11], without_vulnerable="lowest-k", models=sorted(SIX), splits=2)
    done = compare(frame, spec | {"columns": {"sex": {"hierarchy": "sex.csv"}}}, "--json")

    found = done.json
    assert done.status == 0
    assert found == json.loads((tmp_path / "out/comparison.json").read_text("utf-8"))
    assert {each["data"] for each in found["candidates"]} == {"OR", "OR-NV", "FA", "FA-NV"}
    assert {each["pair"] for each in found["differences"]} == {
        "OR with OR-NV",
        "OR with FA",
        "OR-NV with FA-NV",
        "FA with FA-NV",
    }
    named = {each["name"]: each for each in found["candidates"]}
    original = named["OR"]
    assert original["risk"] == cli("assess", "data.csv", "--spec", "spec.toml", "--json").json
    assert named["OR-NV 0.1"]["risk"]["rows"] == frame.height - original["risk"]["at_risk"]["0.1"]
    assert named["OR-NV homogeneity"]["risk"]["rows"] == frame.height - original["risk"]["homogeneous"]
    assert set(original["models"]) == SIX
    assert all(scores["auroc"] > 0.75 for scores in original["models"].values())
    assert next(iter(original["importance"])) == "age"
    assert original["conclusions"]["hazard_ratios"][0]["low"] > 1

    assert found["recommended"] == "mondrian k=11"  # k=5 loses less, but is not what was asked for.
    released = cli("release", "data.csv", "--spec", "out/recommended.toml", "--out", "release", "--json").json
    assert released["loss"] == named["mondrian k=11"]["loss"]
    assert released["after"]["at_risk"] == named["mondrian k=11"]["risk"]["at_risk"]

    report = (tmp_path / "out/report.html").read_text("utf-8")
    assert report.count("<svg") >= 11
    assert not re.search(r"<script|<img|(src|href)=.?http", report)
    assert len(read_rows(tmp_path / "out/tables/candidates.csv")) == len(named)
    assert "'=1+1" in {row["band"] for row in read_rows(tmp_path / "out/tables/subgroups.csv")}
    assert not any(b"CANARY7" in file.read_bytes() for file in (tmp_path / "out").rglob("*.*"))
    assert not list(tmp_path.glob(".out*"))


def test_the_default_grid_has_every_method_that_suits_at_each_k():
    spec = cohortveil.Spec.from_dict({"roles": {"quasi": ["age"]}, "privacy": {"k": 11, "l": 2}})
    tried = list_settings(spec, thorough=False)[1:]
    suiting = {"cluster", "mdav", "zheng", "mo-obam", "lattice", "mondrian", "cell-suppression"}
    assert {(each.method, each.spec.privacy.k) for each in tried} == {
        (method, k) for method in suiting for k in (5, 10, 11, 15, 20)
    }
    assert all(each.spec.privacy.l == 2 and each.as_strict == (each.spec.privacy.k >= 11) for each in tried)


def test_a_method_that_cannot_enforce_the_rule_is_tried_but_never_recommended():
    found = cohortveil.compare(patients(), spec_of(methods=["noise"]))
    assert found.candidate("noise").models["lr"]["auroc"] > 0.75
    assert found.recommended is None
    assert found.spec is None


def test_another_kind_of_guarantee_or_fewer_protections_never_meet_the_rule():
    spec = spec_of(methods=["safe-harbor", "mondrian"], k=[5]) | {"privacy": {}, "method": {"name": "safe-harbor"}}
    spec["roles"] = {"identifier": ["who"], "quasi": ["sex", "pulse"], "keep": ["weight", "died"]}
    del spec["task"]
    found = cohortveil.compare(patients().rename({"age": "weight"}), spec)
    assert (found.recommended, found.candidate("mondrian k=5").meets_rule) == ("safe-harbor", False)

    spec = spec_of(methods=["mondrian", "mdav"]) | {"method": {"name": "mondrian", "sample": 0.5, "permute": True}}
    for setting in list_settings(cohortveil.Spec.from_dict(spec), thorough=False)[1:]:
        assert setting.spec.method.model_extra == {"sample": 0.5, "permute": True}


def test_a_column_of_stars_supports_no_conclusion():
    spec = spec_of(methods=["lattice"], k=[600], splits=2)
    spec["roles"] |= {"person": None, "identifier": ["who"]}
    found = cohortveil.compare(patients(), spec).candidate("lattice k=600").conclusions
    assert [(each.total_variation, each.mean) for each in found.columns] == [(1, None), (1, None)]
    assert found.queries.median_count_error == 1
    assert [each.estimate for each in found.effects] == [None, None]


def test_the_means_of_all_but_a_few_people_are_withheld():
    frame = patients(600).with_columns(
        age=pl.when(pl.int_range(600) == 0).then(93).otherwise(pl.col("age").clip(59, 61)), who=pl.int_range(600)
    )
    found = cohortveil.compare(frame, spec_of(without_vulnerable="all", splits=2)).candidate("OR-NV 0.1")
    assert 590 <= found.risk.rows < 600
    assert {each.mean for each in found.conclusions.columns} == {None}
    assert not found.conclusions.baseline


def test_the_smallest_table_that_the_manual_allows_is_compared():
    frame = patients(22).with_columns(who=pl.int_range(22), died=pl.int_range(22) % 2)
    assert cohortveil.compare(frame, spec_of(privacy={"k": 2}, k=[2])).recommended == "mondrian k=2"


@pytest.mark.parametrize("protocol", ["held-out", "paper"])
def test_no_person_is_on_both_sides_of_a_split(monkeypatch, protocol):
    frame, sides, given = patients(), [], []
    trial, draft = Researcher.trial, joined.draft_rerun
    monkeypatch.setattr(Researcher, "trial", lambda self, *a: sides.append(a[:2]) or trial(self, *a))
    monkeypatch.setattr(joined, "draft_rerun", lambda part, *a: given.append(part.tables["data"]) or draft(part, *a))
    cohortveil.compare(frame, spec_of(protocol=protocol, splits=3, match_on=["sex"], without_vulnerable="all"))

    people = [[set(frame["who"].gather(side.origin)) for side in pair] for pair in sides]
    assert len(people) > 6
    assert not any(train & test for train, test in people)
    if protocol == "held-out":
        for _, test in sides:
            assert np.array_equal(test.values["age"], frame["age"].gather(test.origin))
        parts = [set(part["who"].cast(int)) for part in given if part.height < frame.height]
        assert len(parts) == 3
        assert all(any(not part & test for _, test in people) for part in parts)


@pytest.mark.slow
def test_with_a_shuffled_target_nothing_beats_chance():
    frame = patients(2000).with_columns(pl.col("died").shuffle(1))
    spec = spec_of(privacy={"k": 11, "l": 2}, models=sorted(SIX), k=[5], without_vulnerable="all")
    found = cohortveil.compare(frame, spec)
    intervals = [scores["auroc"] for each in found.candidates for scores in each.intervals.values()]
    assert len(intervals) >= 36
    assert all(low - 0.02 <= 0.5 <= high + 0.02 for low, high in intervals)
    assert "does not clearly predict" in found.findings[0]


@pytest.mark.slow
def test_a_release_that_destroys_the_only_predictive_column_is_worse(tmp_path):
    (tmp_path / "age.csv").write_text("".join(f"{age},*\n" for age in range(100)))
    spec = spec_of(methods=["lattice", "mdav"], k=[3, 5, 7, 11], without_vulnerable="all")
    spoilt = cohortveil.compare(patients(500), spec | {"columns": {"age": {"hierarchy": str(tmp_path / "age.csv")}}})
    lattice = spoilt.candidate("lattice k=11")
    assert lattice.verdict == "worse"
    assert lattice.models["lr"]["auroc"] < 0.6
    assert lattice.conclusions.effects[0].estimate is None
    assert all(band.change < -0.1 for band in lattice.subgroups if band.column == "sex")
    assert any(finding.startswith("Clearly worse") for finding in spoilt.findings)

    fair = cohortveil.compare(patients(), spec_of(methods=["mondrian", "mdav"], k=[11]))
    assert fair.candidate("mondrian k=11").verdict == "no clear change"
    assert len(fair.tied) == 1
    assert "tied" in fair.reason


def test_the_vulnerable_are_tested_for_the_outcome_against_the_rest():
    frame = patients(3000).with_columns(died=((pl.col("age") - 60).abs() > 15) | (pl.col("pulse") == 60))
    spec = spec_of(splits=2) | {"columns": {"died": {"contains": "nothing-identifying"}}}
    rate = cohortveil.compare(frame, spec).outcome_rates[0]
    exposed = frame.select(pl.col("who").n_unique().over("age", "sex") < 20).to_series()
    assert (rate.vulnerable_to, rate.rows) == ("0.05", exposed.sum())
    assert (rate.rate, rate.rate_of_rest) == pytest.approx(
        [frame["died"].filter(x).mean() for x in (exposed, ~exposed)]
    )
    assert rate.p < 1e-6


@pytest.mark.parametrize(
    ("target", "kind", "measure", "least"),
    [
        (pl.col("age") * 2 + pl.col("pulse") / 3, "numeric", "r2", 0.6),
        (AGE_GROUP, "many-class", "auroc", 0.85),
    ],
)
def test_numeric_and_many_class_targets(tmp_path, target, kind, measure, least):
    spec = spec_of(models=sorted(SIX), splits=2) | {"columns": {"died": {"contains": "nothing-identifying"}}}
    found = cohortveil.compare(patients().with_columns(died=target), spec, tmp_path / "out")
    assert (found.design.kind, found.design.measure, found.failed) == (kind, measure, ())
    assert all(scores[measure] > least for scores in found.candidate(found.recommended).models.values())


def test_with_no_task_the_least_loss_is_recommended(compare):
    spec = spec_of(methods=["mondrian", "lattice"], k=[11, 40])
    del spec["task"]
    found = compare(patients(), spec, "--json").json
    releases = [each for each in found["candidates"] if each["data"] == "FA"]
    assert found["recommended"] == min(releases, key=lambda each: each["loss"])["name"]
    assert not any(each["models"] for each in releases)
    assert tomllib.loads(found["spec"])["privacy"]["k"] == 11
    assert compare(patients(), spec).status == 2
    assert "kept as" not in compare(patients(), spec, "--force").err


@pytest.mark.parametrize(
    ("died", "spec", "message"),
    [
        (pl.lit("CANARY7"), spec_of(), "has one class"),
        (pl.int_range(pl.len()) < 4, spec_of(), "too few positive people"),
        (pl.col("died"), spec_of({"positive": ["yes"]}), "too few positive people"),
        (pl.format("CANARY{}", pl.col("who")), spec_of(), "classes of 11 or more"),
        (pl.col("died"), spec_of({"target": "who"}), "not a column that the researcher gets"),
        (pl.col("died"), spec_of({"features": ["puls"]}), 'Did you mean "pulse"'),
        (pl.col("died"), spec_of({"features": ["died"]}), "is the target"),
        (pl.col("died"), spec_of({"time": "sex"}), "needs a column of numbers"),
        (pl.col("pulse"), spec_of(match_on=["age"]), "needs a [task] of two outcomes"),
        (pl.col("died"), spec_of(methods=["mondrain"]), 'Did you mean "mondrian"'),
        (pl.col("died"), spec_of(options={"mondrian": {"depth": 1}}), "unknown key"),
        (pl.col("died"), spec_of(k=[]), "compare.k"),
    ],
)
def test_a_task_that_cannot_be_tried_is_refused_before_any_work(compare, tmp_path, died, spec, message):
    done = compare(
        patients().with_columns(died=died), spec | {"columns": {"died": {"contains": "nothing-identifying"}}}
    )
    assert done.status == 2
    assert message in done.err
    assert "CANARY" not in done.err
    assert not list(tmp_path.glob("*out*"))


def test_a_new_method_takes_part_and_its_failure_ends_nothing(monkeypatch):
    def broken(table, options, chance):
        raise ValueError("CANARY7")

    monkeypatch.setitem(METHODS, "broken", replace(METHODS["mondrian"], name="broken", run=broken))
    found = cohortveil.compare(patients(), spec_of(methods=["broken", "mondrian"], k=[11, 5000], splits=2))
    reasons = {failure.name: failure.reason for failure in found.failed}
    assert found.recommended == "mondrian k=11"
    assert set(reasons) == {"broken k=11", "broken k=5000", "mondrian k=5000"}
    assert "ValueError" in reasons["broken k=11"]
    assert "CANARY7" not in str(reasons)


def test_an_interrupted_run_resumes_and_gives_the_same_figures(monkeypatch, tmp_path):
    frame, spec, calls, make = patients(), spec_of(k=[11, 20], splits=2), [], jobs.make_data_set
    monkeypatch.setattr("cohortveil.report.comparison.render", lambda found: "")

    def counted(plan, setting, rows=None, stop=None):
        if setting.name == stop:
            raise KeyboardInterrupt
        calls.append(setting.name)
        return make(plan, setting, rows)

    monkeypatch.setattr(jobs, "make_data_set", lambda *a: counted(*a, stop="mondrian k=20"))
    with pytest.raises(KeyboardInterrupt):
        cohortveil.compare(frame, spec, tmp_path / "out")
    assert not (tmp_path / "out").exists()
    calls.clear()
    monkeypatch.setattr(jobs, "make_data_set", counted)
    resumed = cohortveil.compare(frame, spec, tmp_path / "out")
    assert set(calls) == {"mondrian k=20"}
    assert figures(resumed) == figures(cohortveil.compare(frame, spec))


def test_pieces_of_another_table_are_not_resumed(monkeypatch, tmp_path):
    monkeypatch.setattr("cohortveil.report.comparison.render", lambda found: "")
    monkeypatch.setattr("cohortveil.comparison.resume.Store.clear", lambda store: None)
    cohortveil.compare(patients(seed=1), spec_of(splits=2), tmp_path / "out")
    again = cohortveil.compare(patients(), spec_of(splits=2), tmp_path / "out", force=True)
    assert figures(again) == figures(cohortveil.compare(patients(), spec_of(splits=2)))


@pytest.mark.slow
def test_a_candidate_does_not_move_when_another_is_removed():
    spec = {"models": ["rf", "nn"], "splits": 2, "smote": True, "impute": "forward"}
    both, alone, other = (
        cohortveil.compare(patients(), spec_of(k=k, **spec), seed=seed).candidate("mondrian k=20")
        for k, seed in (([11, 20], 1), ([20], 1), ([20], 2))
    )
    assert both.models == alone.models != other.models


def test_a_bad_seed_is_refused():
    with pytest.raises(BadInput, match="seed"):
        cohortveil.compare(patients(), spec_of(), seed=-1)


@pytest.mark.slow
@pytest.mark.parametrize("model", sorted(SIX))
def test_shap_ranks_the_predictive_column_first(model):
    for died in (pl.col("died"), pl.col("age") * 2 + pl.col("pulse") / 3, AGE_GROUP):
        spec = spec_of(models=[model], splits=2) | {"columns": {"died": {"contains": "nothing-identifying"}}}
        found = cohortveil.compare(patients().with_columns(died=died), spec)
        assert found.design.importance_by == "SHAP"
        assert [next(iter(each.importance)) for each in found.candidates] == ["age", "age"]


@pytest.mark.slow
def test_on_diabetes_the_recommended_release_keeps_the_originals_auroc(public):
    spec = load_spec("diabetes.toml")
    spec["compare"] = {"methods": ["cluster", "lattice"], "k": [11], "models": ["lr"], "without_vulnerable": "none"}
    found = cohortveil.compare(public("diabetes130/diabetic_data.csv.gz"), spec)
    original, best = (found.candidate(name).models["lr"]["auroc"] for name in ("OR", found.recommended))
    assert 0.63 < original < 0.69
    assert abs(best - original) < 0.005
    assert found.candidate("lattice k=11").verdict == "worse"
