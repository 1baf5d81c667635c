"""Comparing releases of linked tables and of whole patients."""

from collections import Counter, defaultdict
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

import cohortveil
from cohortveil.comparison.data_set import make_data_set
from cohortveil.comparison.grid import list_settings
from cohortveil.comparison.study import design_study
from cohortveil.reading.cohort import read_cohort
from cohortveil.sources.source import Source
from cohortveil.spec import Plan
from cohortveil.utility import importance
from cohortveil.utility.trial import Researcher

KEY = {"action": "pseudonymize"}
ROWS = "(number of rows)"
BEST = "mondrian k=5 knows=1"


@pytest.fixture(autouse=True)
def hospital(cli, monkeypatch):
    """Synthetic. A stay is followed by another if its first code is even, and nothing else says so."""
    monkeypatch.setattr(importance, "find_spec", lambda name: None)  # SHAP takes seconds to import.
    rng, patients, stays, codes = np.random.default_rng(0), [], [], []
    for n in range(400):
        patients.append((f"P{n}", 30 + 10 * (n % 3) + 60 * (n < 3), "FM"[n % 2], int(n % 5 == 0)))
        for _ in range(20 if n == 7 else rng.integers(1, 3)):
            stay, code, day = f"S{len(stays)}", rng.integers(20), date(2010, 1, 1) + timedelta(int(rng.integers(3000)))
            back = int((code % 2 == 0) != (rng.random() < 0.05))
            stays.append((f"P{n}", stay, day, day + timedelta(int(rng.integers(9))), "ab"[rng.integers(2)], back))
            codes += [(f"P{n}", stay, f"c{code}", day), *[(f"P{n}", stay, "checkup", day)] * (rng.random() < 0.3)]
    frames = {
        "patients": pl.DataFrame(patients, ["id", "age", "sex", "died"], orient="row"),
        "stays": pl.DataFrame(stays, ["id", "stay", "start", "end", "ward", "back"], orient="row"),
        "codes": pl.DataFrame(codes, ["id", "stay", "dx", "noted"], orient="row"),
    }
    for name, frame in frames.items():
        frame.write_csv(f"{name}.csv")
    return frames


def spec_of(task=None, dates=None, role="keep", keyed=True, **compare):
    stays = {"identifier": ["stay"], "facts": ["ward"], "keep": ["back"]}
    stays[role if dates else "identifier"] += ["start", "end"]
    codes = {"identifier": ["stay"], "facts": ["dx"], "keep": []}
    codes[role if dates else "identifier"] += ["noted"]
    moved = {"action": dates} if dates else {}
    return {
        "roles": {"person": "id", "quasi": ["age", "sex"], "keep": ["died"]},
        "columns": {"id": KEY},
        "privacy": {"k": 5},
        "tables": {
            "stays": {"file": "stays.csv", "roles": stays, "columns": {"stay": KEY, "start": moved, "end": moved}},
            "codes": {"file": "codes.csv", "roles": codes, "columns": {"stay": KEY if keyed else {}, "noted": moved}},
        },
        "task": {"target": "back"} | (task or {}),
        "compare": {"methods": ["mondrian"], "k": [5], "knows": [1], "models": ["lr"], "splits": 2}
        | {"without_vulnerable": "none"}
        | compare,
    }


def study_of(spec):
    plan = Plan.of(cohortveil.Spec.from_dict(spec))
    return design_study(read_cohort(Source.of("patients.csv", plan), plan)[0], thorough=False, seed=None)


def auroc(found, name):
    return found.candidate(name).models["lr"]["auroc"]


def crowds_of(risk):
    return [(each.k, each.at_risk, round(each.average_risk, 9)) for each in risk.known]


def count_codes(sheet):
    return np.expm1(sheet.summaries[f"codes.{ROWS}"].read(np.array([0]))[0]).round().tolist()


def smallest_crowd(patients, stays, codes):
    """Of those who share a class and one fact, by the definition."""
    classes, crowds = {row[0]: row[1:] for row in patients.select("id", "age", "sex").rows()}, defaultdict(set)
    for name, frame in (("ward", stays), ("dx", codes)):
        counts = Counter(frame["id"])
        bands = [(who, (counts[who] - 1).bit_length() if counts[who] else -1) for who in classes]
        for who, fact in (*frame.select("id", name).rows(), *bands):
            crowds[classes[who], name, fact].add(who)
    return min(map(len, crowds.values()))


def test_an_outcome_that_only_a_child_table_predicts_is_learnt_and_lost_with_its_codes():
    found = cohortveil.compare("patients.csv", spec_of(k=[5, 150]))
    assert (found.recommended, found.failed) == (BEST, ())
    assert min(auroc(found, "OR"), auroc(found, BEST)) > 0.85 > 0.65 > auroc(found, "mondrian k=150 knows=1")
    assert next(iter(found.candidate("OR").importance)) == "codes.dx"


@pytest.mark.slow
def test_the_figures_are_the_patients_as_the_recommended_release_gives_them(hospital, tmp_path):
    found = cohortveil.compare("patients.csv", spec_of(without_vulnerable="all"), "out")
    made = cohortveil.anonymize("patients.csv", "out/recommended.toml")
    best, original, summary = found.candidate(BEST), found.candidate("OR"), made.summary
    assert (crowds_of(best.risk), crowds_of(original.risk)) == (crowds_of(summary.after), crowds_of(summary.before))
    assert (best.loss, best.information_kept) == pytest.approx((summary.loss, summary.information_kept))
    assert best.guarantee.statement == summary.guarantee.statement
    assert best.with_facts[1].k == smallest_crowd(made.data, made.tables["stays"], made.tables["codes"]) >= 5
    assert original.with_facts[1].k == smallest_crowd(*hospital.values()) == 1
    assert best.removed_rows == sum(hospital[n].height - made.tables[n].height for n in ("stays", "codes")) > 0
    assert [found.candidate(name).risk.rows for name in ("OR", "OR-NV 0.1")] == [400, 397]
    assert {(band.column, band.band): band.rows for band in best.subgroups}["sex", "F"] == 200
    assert "Risk counts whole patients" in (tmp_path / "out/report.html").read_text("utf-8")


@pytest.mark.slow
@pytest.mark.parametrize("role", ["keep", "facts"])
@pytest.mark.parametrize("dates", ["days", "shift"])
def test_with_dates_every_candidate_is_tested_on_all_the_rows_of_other_people(hospital, monkeypatch, dates, role):
    sides, trial = [], Researcher.trial
    monkeypatch.setattr(Researcher, "trial", lambda self, *a: sides.append(a[:2]) or trial(self, *a))
    found = cohortveil.compare("patients.csv", spec_of(dates=dates, role=role), "out")
    assert (found.recommended, found.failed) == (BEST, ())
    assert auroc(found, BEST) > 0.7
    whose = hospital["stays"]["id"]
    for train, test in sides:
        held_out = whose.is_in(whose.gather(test.origin).implode()).to_numpy()
        assert np.array_equal(test.origin, np.flatnonzero(held_out))
        assert not held_out[train.origin].any()
    assert len({test.origin.tobytes() for _, test in sides}) == 2
    assert any(train.rows + test.rows < len(whose) for train, test in sides)
    assert cohortveil.anonymize("patients.csv", "out/recommended.toml").summary.after.k >= 5


@pytest.mark.parametrize("dates", ["days", "shift"])
def test_a_length_of_stay_is_read_from_the_released_dates(hospital, dates):
    stays = hospital["stays"]
    stays.with_columns(pl.col("start", "end").cast(pl.String) + "T08:30:00Z").write_csv("stays.csv")
    spec = spec_of(dates=dates)
    study = study_of(spec)
    released = make_data_set(study, list_settings(cohortveil.Spec.from_dict(spec), thorough=False)[1]).sheet
    true = (stays["end"] - stays["start"]).dt.total_days().to_numpy()
    for sheet in (study.sheet, released):
        lengths = sheet.summaries["end"].read(np.array([0]))[0]
        assert (known := ~np.isnan(lengths)).mean() > 0.95
        assert np.array_equal(lengths[known], true[sheet.origin][known])
    moved = released.values["start"] != study.sheet.values["start"][released.origin]
    assert moved.all() if dates == "shift" else not moved.any()


def test_a_childs_rows_go_with_their_own_stay_or_else_with_those_that_came_later(hospital):
    stays, codes = hospital["stays"].rows(named=True), hospital["codes"].rows(named=True)
    own = Counter(row["stay"] for row in codes)
    assert count_codes(study_of(spec_of()).sheet) == [own[stay["stay"]] for stay in stays]
    earlier = [sum(row["id"] == stay["id"] and row["noted"] <= stay["start"] for row in codes) for stay in stays]
    assert count_codes(study_of(spec_of(dates="days", keyed=False)).sheet) == earlier
    hers = Counter(row["id"] for row in codes)
    assert count_codes(study_of(spec_of({"target": "died"})).sheet) == [hers[n] for n in hospital["patients"]["id"]]


def test_rows_that_could_be_of_a_later_stay_are_used_only_if_they_are_named():
    features = study_of(spec_of(keyed=False)).features
    assert features.names == ("ward", "age", "sex", "died")
    assert 'leave out "codes"' in features.notes[0]
    features = study_of(spec_of({"features": ["codes.*"]}, keyed=False)).features
    assert features.names == (f"codes.{ROWS}", "codes.dx")
    assert "may give the outcome away" in features.notes[0]


def test_a_row_reaches_its_stay_through_a_table_between_them(hospital):
    codes = hospital["codes"].with_row_index("order")
    codes.select("id", "stay", "order").write_csv("orders.csv")
    codes.drop("stay").write_csv("codes.csv")
    spec = spec_of()
    spec["tables"]["codes"]["roles"]["identifier"] = ["order", "noted"]
    spec["tables"]["codes"]["columns"] = {"order": KEY}
    keys = {"stay": KEY, "order": KEY}
    spec["tables"]["orders"] = {"file": "orders.csv", "roles": {"identifier": list(keys)}, "columns": keys}
    own = Counter(codes["stay"])
    assert count_codes(study_of(spec).sheet) == [own[stay] for stay in hospital["stays"]["stay"]]


def test_a_task_names_columns_by_their_tables_and_a_copy_of_the_target_is_no_feature(hospital):
    hospital["codes"].join(hospital["stays"].select("stay", "back"), on="stay").write_csv("codes.csv")

    def names(**task):
        spec = spec_of(task)
        spec["tables"]["codes"]["roles"]["keep"] = ["back"]
        return study_of(spec).features.names

    assert names(exclude=["codes.dx", "data.died"]) == ("ward", "age", "sex", f"codes.{ROWS}")
    assert names(features=["stays.ward", "dx"]) == ("ward", "codes.dx")
    assert "codes.back" not in names(features=["codes.*"])
    with pytest.raises(cohortveil.BadInput, match=r'(?s)task.features: "codes.dxs" is not.*"codes.dx"'):
        names(features=["codes.dxs"])


def test_a_spec_that_no_release_would_accept_is_refused_before_any_work():
    spec = spec_of()
    spec["roles"]["keep"] = ["*"]
    with pytest.raises(cohortveil.RuleNotMet, match='a pattern keeps "died"'):
        cohortveil.compare("patients.csv", spec)


@pytest.mark.slow
def test_a_table_with_no_row_in_a_sample_or_in_the_release_ends_nothing(hospital):
    hospital["codes"].filter(pl.col("id") == "P10").write_csv("codes.csv")
    spec = spec_of({"target": "died"}, keyed=False, without_vulnerable="all", max_rows=100, splits=6)
    spec["tables"]["codes"]["roles"] |= {"sensitive": ["dx"]}
    found = cohortveil.compare("patients.csv", spec, "out")
    assert (found.recommended, found.failed) == (BEST, ())
    assert cohortveil.anonymize("patients.csv", "out/recommended.toml").tables["codes"].is_empty()


@pytest.mark.slow
@pytest.mark.parametrize("linked", [True, False])
def test_a_method_that_keeps_the_facts_is_measured_on_whole_patients_too(hospital, linked):
    spec, data = spec_of(methods=["mondrian", "mdav"], without_vulnerable="all"), "patients.csv"
    if not linked:
        data = hospital["stays"].join(hospital["patients"], on="id").select("id", "age", "sex", "ward", "back")
        spec |= {"tables": {}, "roles": {"person": "id", "quasi": ["age", "sex"], "facts": ["ward"], "keep": ["back"]}}
    found = cohortveil.compare(data, spec, "out")
    best, kept = found.candidate(BEST), found.candidate("mdav k=5")
    assert (found.recommended, found.failed, kept.meets_rule) == (BEST, (), False)
    assert kept.with_facts[1].k == 1 < 5 <= best.with_facts[1].k  # One patient has 20 stays.
    assert crowds_of(best.risk) == crowds_of(cohortveil.anonymize(data, "out/recommended.toml").summary.after)


@pytest.mark.slow
def test_under_a_waiver_the_risk_is_of_the_joined_rows_and_the_models_use_every_table(tmp_path):
    spec = spec_of(dates="shift", methods=["mdav"], knows=None, without_vulnerable="all")
    spec["privacy"]["allow_linked_rows"] = True
    spec["privacy"]["key_file"] = "key.txt"
    (tmp_path / "key.txt").write_text("the same shifts in both runs")
    stays, codes = (spec["tables"][name]["roles"] for name in ("stays", "codes"))
    stays["quasi"], codes["sensitive"] = stays.pop("facts"), codes.pop("facts")
    found = cohortveil.compare("patients.csv", spec, "out")
    best, made = found.candidate("mdav k=5"), cohortveil.anonymize("patients.csv", "out/recommended.toml").summary
    joined = made.after.joined.tables[1]
    assert (best.risk.rows, best.risk.k) == (joined.rows, joined.joined_k)
    assert best.risk.at_risk["0.1"] == joined.joined_at_risk
    assert (best.guarantee.statement, best.loss, found.failed) == (made.guarantee.statement, made.loss, ())
    assert auroc(found, "mdav k=5") > 0.85
