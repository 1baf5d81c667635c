"""Attacks on releases with facts, and the attacker who knows a patient's most telling ones."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import cohortveil
from cohortveil.attacks import findings
from cohortveil.attacks.facts import facts
from cohortveil.attacks.inference import Secret
from cohortveil.attacks.scenario import People, Scenario
from cohortveil.attacks.staging import stage
from cohortveil.releases.opened import open_release
from cohortveil.releases.original import read_original
from cohortveil.spec import with_privacy

from reference import SPECS

FACTS = ["dx", "cost", "ward"]


def stays(rows=400):
    rng = np.random.default_rng(0)
    columns = {
        "sex": rng.choice(["F", "M"], rows),
        "dx": rng.choice(["250.1", "250.2", "410.1", "428.0", "V57.1"], rows, p=[0.4, 0.03, 0.3, 0.25, 0.02]),
        "cost": rng.permutation(rows) * 7 + 100,
        "ward": rng.choice(list("abcdefgh"), rows),
    }
    return pl.DataFrame(columns).cast(pl.String)


def spec_of(knows=1, sensitive=(), **more):
    roles = {"quasi": ["sex"], "facts": FACTS, "sensitive": sensitive}
    return {"roles": roles, "columns": {"dx": {"hierarchy": "icd9"}}, "privacy": {"k": 11, "knows": knows}} | more


@pytest.fixture
def staged(cli):
    def call(data, spec):
        cohortveil.release(data, spec, "out", force=True, seed=1, report=False)
        opened = open_release("out")
        return stage(opened, read_original(data, opened), None, (), 2000, 1).scenario

    return call


def rate(attack):
    return attack.successes / attack.targets


def test_facts_hold_off_the_attacker_whom_kept_columns_let_through(staged):
    kept = facts(staged(stays(), {"roles": {"quasi": ["sex"], "keep": FACTS}, "privacy": {"k": 11}}))
    assert (rate(kept), kept.leaks, kept.beyond_rule, kept.figures["facts"]) == (1, True, True, 1)
    for knows in (1, 2):
        found = facts(staged(stays(), spec_of(knows)))
        assert (found.allowed, found.leaks, found.beyond_rule, found.figures["facts"]) == (1 / 11, False, False, knows)
        assert 0.04 < found.figures["by_labels_alone"] <= 1 / 11


def test_she_finds_a_rare_value_under_its_broader_label_or_a_star(staged):
    data = pl.DataFrame({"sex": "F", "dx": ["428.0"] * 49 + [f"250.{at:02d}" for at in range(11)]})
    for columns in ({"dx": {"hierarchy": "icd9"}}, {"dx": {"type": "category"}}):
        scenario = staged(
            data, {"roles": {"quasi": ["sex"], "facts": ["dx"]}, "columns": columns, "privacy": {"k": 11}}
        )
        assert scenario.released["dx"].n_unique() == 2
        assert facts(scenario).successes == pytest.approx(2)  # One for each crowd.


def test_she_uses_as_many_facts_as_the_rule_is_for(staged):
    scenario = staged(stays(), spec_of(1))
    table = scenario.people.table
    people = replace(scenario.people, table=replace(table, plan=with_privacy(table.plan, knows=2)))
    assert rate(found := facts(replace(scenario, people=people))) > 0.4
    assert findings.verdict(found) == "Leak"


def test_she_reads_a_withheld_value_off_the_rest_of_its_row():
    """Each site does one operation often and the others rarely. Each drug mostly follows the operation."""
    rng, rows = np.random.default_rng(0), 960
    site = np.arange(rows) % 16
    operation = np.where(rng.random(rows) < 0.5, site, rng.integers(16, size=rows))
    drugs = {f"drug {at}": (operation >> at & 1) ^ (rng.random(rows) < 0.1) for at in range(4)}
    data = pl.DataFrame({"site": site, "operation": operation, **drugs}).select(pl.all().cast(pl.String) + "x")
    table = cohortveil.read(data, {"roles": {"quasi": ["site"], "facts": ["*"]}, "privacy": {"k": 11}})
    released = data.with_columns(data["operation"].set(pl.Series(operation != site), "*"))
    found = facts(Scenario(People(table, {}, rows, 1), released, np.arange(rows), np.arange(rows)))
    assert found.figures["by_labels_alone"] < found.allowed < found.interval[0]
    assert "hint at one another" in findings.finding(found)


def test_every_attack_runs_and_those_that_know_more_do_not_break_the_rule(cli, tmp_path):
    context = {"setting": "agreement", "attempt": 0.1, "prevalence": 0.001, "breach": 0.1}
    spec = spec_of(sensitive=["dx"], context=context, release={"reason": "An enclave"})
    spec["privacy"]["max_overall_risk"] = 0.05
    stays().write_csv("data.csv")
    for folder, method in (("first", "mondrian"), ("out", "cluster")):
        cohortveil.release("data.csv", spec | {"method": {"name": method}}, folder, report=False, register="register")
    found = cohortveil.attack("out", "data.csv", register="register", seed=1, targets=100)
    named = {attack.name: attack for attack in found.attacks}
    assert {"facts", "membership", "inference", "similarity", "intersection", "join"} <= named.keys()
    assert [named[name].allowed for name in ("linkage", "facts", "extremes")] == [1 / 11] * 3
    assert ['"dx"' in named[name].knows for name in ("linkage_kept", "inference_kept")] == [True, False]
    assert findings.verdict(named["linkage_kept"]) == "Leak, beyond what the rule covers"
    assert "more columns than the rule covers" in (tmp_path / "out/evidence/attacks.html").read_text("utf-8")
    assert found.telling_columns == found.notes == ()
    with pytest.raises(cohortveil.BadInput, match="under facts is released in broader labels"):
        cohortveil.infer("out", "data.csv")


def test_a_class_with_a_withheld_secret_is_not_taken_to_share_the_shown_one(staged):
    data = pl.DataFrame({"sex": "F", "dx": ["flu"] * 20 + [f"rare {at}" for at in range(11)]})
    scenario = staged(data, {"roles": {"quasi": ["sex"], "facts": ["dx"], "sensitive": ["dx"]}, "privacy": {"k": 11}})
    secret, crowd = Secret(scenario, "dx"), scenario.near(np.array([0]), ["sex"])
    assert [len(read(crowd)[0][0]) for read in (secret.counts, secret.possible)] == [1, 12]


@pytest.mark.slow
def test_on_diabetes_she_succeeds_at_most_once_in_k(public, staged):
    data = pl.read_csv(public("diabetes130/diabetic_data.csv.gz"), infer_schema=False, n_rows=20_000)
    spec = cohortveil.Spec.load(SPECS / "diabetes-facts.toml").model_dump(exclude_defaults=True)
    assert 0.03 < facts(staged(data, spec)).interval[0] <= 1 / 11
    spec["roles"]["keep"] = spec["roles"].pop("facts")
    assert facts(staged(data, spec | {"columns": {}, "privacy": {"k": 11}})).interval[0] > 0.25


def test_facts_that_mostly_follow_from_another_do_not_give_it_away(tmp_path):
    rng, rows = np.random.default_rng(0), 960
    site = np.arange(rows) % 16
    operation = np.where(rng.random(rows) < 0.5, site, rng.integers(16, size=rows))
    drugs = {f"drug {at}": (operation >> at & 1) ^ (rng.random(rows) < 0.1) for at in range(4)}
    data = pl.DataFrame({"site": site, "operation": operation, **drugs}).select(pl.all().cast(pl.String) + "x")
    spec = {"roles": {"quasi": ["site"], "facts": ["*"]}, "columns": {"site": {"weight": 9}}, "privacy": {"k": 11}}
    made = cohortveil.release(data, spec, tmp_path / "out", report=False)
    attacks = cohortveil.attack(tmp_path / "out", data, seed=0, targets=rows, report=False).attacks

    assert len(made.summary.method_figures["together"][0]) == 5
    assert not next(attack for attack in attacks if attack.name == "facts").leaks
