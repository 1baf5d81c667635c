from collections import Counter, defaultdict
from itertools import combinations

import numpy as np
import polars as pl
import pytest

import cohortveil
from cohortveil import BadInput, RuleNotMet
from cohortveil.methods.patients import labelling, shortening

from helpers.cohorts import hospital, list_events, list_units, read_release, require_parents, write_spec
from helpers.support import read_rows
from reference import load_spec, workloads


def release(tmp_path, tables, spec):
    found = cohortveil.release(tables["data"], spec, tmp_path / "out", seed=1, report=False, force=True)
    return found, read_release(tmp_path / "out", spec)


def draw_case(seed, tmp_path):
    rng = np.random.default_rng(seed)
    tables = dict(list(hospital(seed, int(rng.choice([12, 40, 150])), rng.choice([0.3, 2, 6])).items()))
    tables = {name: tables[name] for name in ("data", "stays", "codes", "labs")[: 1 + seed % 4] if name in tables}
    dates = rng.choice([None, "facts"]) if "stays" in tables else None
    action = "days" if tables["data"].height < 100 else rng.choice(["days", "shift"])
    privacy = {"k": int(rng.integers(2, 7)), "knows": int(rng.choice([1, 1, 2, 3]))}
    spec = write_spec(tmp_path, tables, dates, action, linked_quasi=bool(rng.integers(2)), **privacy)
    return tables, spec | {"method": [spec["method"], {"name": "mondrian"}, {"name": "lattice"}][seed % 3]}


@pytest.mark.parametrize("seed", [*range(12), *(pytest.param(n, marks=pytest.mark.slow) for n in range(12, 60))])
def test_every_crowd_of_whole_patients_has_k(oracle, tmp_path, seed):
    tables, spec = draw_case(seed, tmp_path)
    found, released = release(tmp_path, tables, spec)
    k, knows = spec["privacy"]["k"], spec["privacy"]["knows"]
    assert oracle.known(list_units(oracle, released, spec), knows, k)["at_risk"] == 0
    require_parents(released)
    assert len(released["data"]) + found.summary.removed_people == tables["data"].height
    for table in found.summary.tables:
        assert table.rows == len(released[table.name]) == tables[table.name].height - sum(table.removed.values())
    if found.summary.time:
        for events in list_events(released, tables).values():
            assert all(one[1] <= other[1] for one, other in combinations(sorted(events), 2))
    assert cohortveil.verify(tmp_path / "out").holds


def test_the_figures_are_the_patients(oracle, tmp_path):
    tables = hospital(1, 200)
    spec = write_spec(tmp_path, {name: tables[name] for name in ("data", "stays", "codes")}, linked_quasi=True)
    for roles in (spec["roles"], *(own["roles"] for own in spec["tables"].values())):
        roles["identifier"] += roles.pop("keep")
    for own in (spec, *spec["tables"].values()):
        del own["columns"]["row"]
    found, released = release(tmp_path, tables, spec)
    original = {name: tables[name].to_dicts() for name in released}
    for side, rows in ((found.before, original), (found.after, released)):
        truth = [oracle.known(list_units(oracle, rows, spec), facts, 4) for facts in range(3)]
        assert [(each.k, each.at_risk) for each in side.known[:3]] == [(each["k"], each["at_risk"]) for each in truth]
        assert (side.k, side.average_risk) == (truth[0]["k"], pytest.approx(truth[0]["average_risk"]))
    assert cohortveil.assess(tables["data"], spec).known == found.before.known
    assert cohortveil.verify(tmp_path / "out").known == found.after.known
    assert "which of a patient's facts share a row" in " ".join(found.guarantee.limits)


@pytest.mark.parametrize("knows", [1, 2])
def test_one_table_with_a_pseudonym_needs_no_waiver(oracle, tmp_path, knows):
    tables = hospital(2, 200)
    visits = tables["stays"].join(tables["data"].select("id", "age", "sex"), on="id").drop("stay", "admitted", "left")
    visits = visits.with_columns(pl.col("age").cast(int) + pl.int_range(pl.len()).over("id"))
    roles = {"person": "id", "identifier": ["row"], "quasi": ["age", "sex"], "facts": ["ward", "payer", "died"]}
    spec = {"roles": roles, "columns": {"id": {"action": "pseudonymize"}}, "privacy": {"k": 5, "knows": knows}}
    found, released = release(tmp_path, {"data": visits}, spec)
    assert oracle.known(list_units(oracle, released, spec), knows, 5)["at_risk"] == 0
    assert (found.after.people, found.suppressed_rows) == (visits["id"].n_unique(), 0)
    assert found.summary.removed_rows == visits.height - len(released["data"]) > 0


@pytest.mark.parametrize("rule", [{"l": 2}, {"no_homogeneity": True}, {"l": 3, "knows": 2}, {"t": 0.15}])
def test_rules_on_sensitive_values_hold_over_all_a_patients_rows(oracle, tmp_path, rule):
    tables = {name: frame for name, frame in hospital(3, 300, 1).items() if name != "labs"}
    spec = write_spec(tmp_path, tables, **rule)
    spec["tables"]["stays"]["roles"] |= {"facts": ["ward"], "sensitive": ["died"]}
    _, released = release(tmp_path, tables, spec)
    values, crowds = defaultdict(set), defaultdict(list)
    for row in released["stays"]:
        values[row["id"]].add(row["died"])
    for who, group, facts in list_units(oracle, released, spec):
        for size in range(0 if "t" in rule else rule.get("knows", 1), -1, -1):
            for known in combinations(facts, size) if values[who] else ():
                crowds[group, known].append(values[who])
    overall = Counter(value for own in values.values() for value in own)
    assert len(crowds) > 1
    for held in crowds.values():
        counts = Counter(value for own in held for value in own)
        assert len(counts) >= rule.get("l", 1)
        assert "t" in rule or not set.intersection(*held)
        assert sum(max(n / counts.total() - overall[v] / overall.total(), 0) for v, n in counts.items()) <= rule.get(
            "t", 1
        )


def test_the_limit_on_overall_risk_is_met_by_the_patients_crowds(oracle, tmp_path):
    tables = hospital(4, 200)
    spec = write_spec(tmp_path, tables, k=2, max_overall_risk=0.03)
    spec["context"] = {"setting": "agreement", "attempt": 0.3, "prevalence": 0.001}
    found, released = release(tmp_path, tables, spec)
    assert 0.3 * oracle.known(list_units(oracle, released, spec), 1)["average_risk"] <= 0.03
    assert found.summary.method_figures["k_used"] > 2


def test_a_result_is_never_the_mean_of_several_tests(tmp_path):
    tables = hospital(5, 120)
    rare = pl.when(pl.int_range(pl.len()) % 40 == 0).then(pl.concat_str(pl.lit("assay "), "row")).otherwise("test")
    tables["labs"] = tables["labs"].with_columns(result=pl.int_range(pl.len()).shuffle(0) % 90, test=rare)
    _, released = release(tmp_path, tables, write_spec(tmp_path, tables, k=8))
    hidden = [row["result"] for row in released["labs"] if row["test"] == "*"]
    assert set(hidden) == {"*"}
    assert len({row["result"] for row in released["labs"]}) > 3


def test_shortening_spares_the_tasks_outcome(tmp_path):
    tables = {name: frame for name, frame in hospital(6, 100, 6).items() if name in ("data", "stays")}
    spec = write_spec(tmp_path, tables, k=8)
    rare = set(tables["stays"].filter(died="2")["row"])

    def count_lost(task):
        return len(rare - {row["row"] for row in release(tmp_path, tables, spec | task)[1]["stays"]})

    assert count_lost({"task": {"target": "died", "positive": ["2"]}}) < count_lost({}) / 2


def test_a_row_goes_with_its_parent_though_the_key_is_not_released(tmp_path):
    tables = hospital(7, 100, 5)
    tables["stays"] = tables["stays"].with_columns(before=pl.col("stay").shift().over("id").fill_null(""))
    spec = write_spec(tmp_path, tables, k=6)
    spec["tables"]["stays"]["columns"]["before"] = {"action": "pseudonymize"}
    del spec["tables"]["codes"]["columns"]["stay"]
    found, released = release(tmp_path, tables, spec)
    stays = {tables["stays"]["stay"][int(row["row"])] for row in released["stays"]}
    assert found.summary.tables[1].removed["shortened"] > 0
    assert {tables["codes"]["stay"][int(row["row"])] for row in released["codes"]} <= stays
    assert {row["before"] for row in released["stays"]} - {row["stay"] for row in released["stays"]} == {""}


def test_a_table_that_too_few_patients_are_in_is_released_empty(tmp_path):
    tables = hospital(8, 40)
    tables["labs"] = tables["labs"].filter(pl.col("id") == tables["labs"]["id"][0])
    spec = write_spec(tmp_path, tables, "facts", "days") | {"output": {"formats": ["parquet"]}}
    found = cohortveil.release(tables["data"], spec, tmp_path / "out")
    assert found.tables["labs"].shape == (0, 6)
    assert cohortveil.verify(tmp_path / "out").holds


def test_a_fact_is_not_kept_in_another_table(tmp_path):
    tables = {name: frame for name, frame in hospital(9, 200).items() if name != "labs"}
    copy = tables["stays"].select("stay", place=pl.col("ward").str.to_uppercase())
    tables["codes"] = tables["codes"].join(copy, on="stay")
    spec = write_spec(tmp_path, tables)
    spec["tables"]["codes"]["roles"] = {"identifier": ["stay"], "facts": ["dx"], "keep": ["row", "place"]}
    with pytest.raises(BadInput, match='"place" gives back the fact "ward"'):
        release(tmp_path, tables, spec)


def test_a_glob_that_keeps_a_column_still_needs_the_waiver(tmp_path):
    tables = hospital(10, 60)
    spec = write_spec(tmp_path, tables)
    spec["tables"]["stays"]["roles"] |= {"identifier": ["stay", "admitted", "left"], "keep": ["*"]}
    with pytest.raises(RuleNotMet, match=r"stays\.payer"):
        release(tmp_path, tables, spec)
    spec["privacy"]["allow_linked_rows"] = True
    assert "stays.payer" in " ".join(release(tmp_path, tables, spec)[0].guarantee.limits)


@pytest.mark.parametrize("broken", ["labels", "bands"])
def test_the_checker_refuses_a_method_that_protects_too_little(tmp_path, monkeypatch, broken):
    tables = hospital(11, 80, 4)
    if broken == "bands":
        monkeypatch.setattr(shortening.Shortener, "shorten", lambda self, holders: self.cohort.every_row())
    else:
        honest = labelling.promise_of
        monkeypatch.setattr(labelling, "promise_of", lambda plan: honest(plan)._replace(knows=1))
    with pytest.raises(RuleNotMet, match="her crowd"):
        release(tmp_path, tables, write_spec(tmp_path, tables, knows=2))
    assert not (tmp_path / "out").exists()


@pytest.mark.slow
@pytest.mark.parametrize(("knows", "least"), [(1, 0.89), (2, 0.48)])
def test_the_histories_keep_their_codes(public, oracle, tmp_path, knows, least):
    public(workloads.STAYS)
    workloads.histories(tmp_path)
    spec = load_spec("histories.toml")
    spec["privacy"]["knows"], spec["tables"]["diagnoses"]["file"] = knows, str(tmp_path / "diagnoses.csv")
    _, released = release(tmp_path, {"data": tmp_path / "patients.csv"}, spec)
    tables = {"p": (released["data"], ["age", "gender", "race"], []), "d": (released["diagnoses"], [], ["code"])}
    assert len(released["data"]) == 71_518
    assert oracle.known(oracle.history_units(tables, "patient_nbr"), knows)["at_risk"] == 0
    assert (
        oracle.information_kept(read_rows(tmp_path / "diagnoses.csv"), released["diagnoses"], "row", ["code"]) >= least
    )
