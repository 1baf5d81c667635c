"""Crowds, and risk in its context."""

import shutil

import numpy as np
import polars as pl
import pytest

import cohortveil
from cohortveil.risk import known

from helpers.facts import FACTS, QUASI, facts_spec, stays
from reference import SPECS

OTHERS = [*FACTS, "outcome"]


def kept(k=4, **columns):
    roles = {"identifier": ["row"], "person": "who", "quasi": QUASI, "keep": OTHERS}
    return {"roles": roles, "privacy": {"k": k}, "columns": columns}


def curve(oracle, units, k):
    return [pytest.approx(oracle.known(units, facts, k) | {"estimate": False}) for facts in range(4)]


@pytest.mark.parametrize("seed", range(12))
def test_it_is_the_oracles_with_repeated_people_and_blanks(oracle, seed):
    frame, k = stays(seed, rows=[30, 200, 900][seed % 3], people=[None, 12][seed % 4 == 3]), 2 + seed
    units = oracle.row_units(frame.to_dicts(), QUASI, OTHERS, "who")

    assert cohortveil.assess(frame, kept(k)).to_dict()["known"] == curve(oracle, units, k)


@pytest.mark.parametrize("seed", range(3))
def test_a_person_is_seen_whole_where_a_pseudonym_links_her_rows(oracle, seed):
    frame = stays(seed, rows=600, people=250)
    units = oracle.history_units({"data": (frame.to_dicts(), QUASI, OTHERS)}, "who")

    assert cohortveil.assess(frame, kept(who={"action": "code"})).to_dict()["known"] == curve(oracle, units, 4)


def test_a_release_and_its_verification_count_every_released_column(oracle, tmp_path):
    frame = stays(1).drop("row")
    spec = facts_spec()
    spec["roles"]["keep"] = []
    made = cohortveil.release(frame, spec, tmp_path / "out", report=False)
    people = pl.read_csv(tmp_path / "out/private/rows.csv").sort("released_row")["person"]
    expected = curve(oracle, oracle.row_units(made.data.with_columns(people).to_dicts(), QUASI, OTHERS, "person"), 4)

    assert made.to_dict()["after"]["known"] == expected
    assert cohortveil.verify(tmp_path / "out").to_dict()["known"] == expected
    shutil.rmtree(tmp_path / "out/private")
    assert cohortveil.verify(tmp_path / "out").known == ()


def test_noise_has_no_overall_risk():
    spec = {"roles": {"quasi": ["age"]}, "method": {"name": "noise"}, "context": {"setting": "public"}}
    made = cohortveil.anonymize(pl.DataFrame({"age": AGES}), spec)

    assert (made.before.overall_risk, made.summary.overall_risk) == (1, None)


def test_columns_and_subgroups_have_their_own_counts(oracle):
    rows = (frame := stays(2, rows=900)).to_dicts()
    found = cohortveil.assess(frame, kept())

    def at_risk(rows, columns):
        return oracle.known(oracle.row_units(rows, QUASI, columns, "who"), 1, 4)["at_risk"]

    assert found.exposed_by == {name: at_risk(rows, [name]) - found.known[0].at_risk for name in OTHERS}
    women = next(group for group in found.subgroups if group.band == "F")
    assert women.known[1] == at_risk([row for row in rows if row["sex"] == "F"], OTHERS) > 0


@pytest.mark.parametrize(("limit", "value", "first"), [("EXACT_ROWS", 4000, 2), ("_EXACT_TRIPLES", 0, 3)])
def test_an_estimate_says_so_and_is_near(monkeypatch, limit, value, first):
    frame = stays(3, rows=12_000, people=10**6)
    exact = cohortveil.assess(frame, kept()).known
    monkeypatch.setattr(known, limit, value)
    found = cohortveil.assess(frame, kept()).known

    assert found[:first] == exact[:first]
    for near, true in zip(found[first:], exact[first:], strict=True):
        assert near.estimate
        assert near.at_risk == pytest.approx(true.at_risk, rel=0.25)
        assert near.average_risk == pytest.approx(true.average_risk, rel=0.25)


def test_diabetes_has_the_reference_values(public):
    found = cohortveil.assess(public("diabetes130/diabetic_data.csv.gz"), SPECS / "diabetes-facts.toml")

    assert [each.at_risk for each in found.known[:3]] == [118, 38_795, 71_484]
    assert [each.average_risk for each in found.known[:3]] == pytest.approx([0.001643, 0.286913, 0.943868], abs=1e-6)


AGES = np.array([26, 28, 31, 29, 28, 30, 29, 32, 29, 31])
AGREEMENT = {"setting": "agreement", "attempt": 0.1, "prevalence": 0.0}


@pytest.mark.parametrize(
    ("ages", "context", "risk"),
    [
        (AGES, {"setting": "public"}, 1),
        (AGES, AGREEMENT | {"attempt": 1}, 0.6),
        ((AGES - 1) // 10, {"setting": "public"}, 0.5),
        ((AGES - 1) // 10, AGREEMENT, 0.081),
        ((AGES - 1) // 10, AGREEMENT | {"attempt": 0.5}, 0.15),
    ],
)
def test_the_worked_values(ages, context, risk):
    frame = pl.DataFrame({"sex": list("MFFMFMMFMF"), "age": ages})
    spec = {"roles": {"quasi": ["sex", "age"]}}

    assert cohortveil.assess(frame, spec | {"context": context}).overall_risk == pytest.approx(risk)
    assert cohortveil.assess(frame, spec).overall_risk is None


def test_a_common_condition_makes_an_acquaintance_the_likeliest_attempt():
    context = AGREEMENT | {"prevalence": 400_000 / 317e6, "breach": 0.1}
    spec = {"roles": {"quasi": ["age"]}, "context": context, "release": {"reason": "A secure enclave."}}

    assert cohortveil.assess(pl.DataFrame({"age": AGES}), spec).context.chance_of_attempt == pytest.approx(
        0.17, abs=5e-3
    )


@pytest.mark.parametrize(
    ("more", "words"),
    [
        ({"context": {"setting": "agreement", "attempt": 0.1}}, "needs attempt and prevalence"),
        ({"context": AGREEMENT | {"breach": 0.1}}, "needs a reason"),
        ({"privacy": {"k": 2, "max_overall_risk": 0.09}}, r"needs a \[context\]"),
        ({"privacy": {"k": 1, "max_overall_risk": 0.09}, "context": AGREEMENT}, "k of at least 2"),
    ],
)
def test_a_context_that_lacks_a_part_is_refused(more, words):
    with pytest.raises(cohortveil.BadInput, match=words):
        cohortveil.Spec.from_dict({"roles": {"quasi": ["age"]}} | more)
