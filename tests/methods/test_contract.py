"""The contract that every grouping method keeps."""

import numpy as np
import polars as pl
import pytest

import cohortveil

from helpers.rules import GROUPING, QUICK, RULES, run
from helpers.support import QUASI, SHAPES, class_passes, classes_of, cohort, table, with_people


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("name", GROUPING)
@pytest.mark.slow
def test_the_rule_is_true_of_every_shape_of_table(name, rule):
    privacy, sensitive = RULES[rule]
    for seed, shape in enumerate(SHAPES):
        frame = cohort(seed + 10 * len(rule), shape)
        rows = with_people(run(name, frame, privacy, sensitive).data, frame)

        assert all(
            class_passes(group, rows, {"k": 4, **privacy}, sensitive, "who") for group in classes_of(rows, QUASI)
        )
        lost = frame.filter(~pl.col("row").is_in([row["row"] for row in rows]))["who"].n_unique()
        assert lost <= privacy.get("max_suppression", 0) * frame["who"].n_unique()


@pytest.mark.parametrize("name", GROUPING)
def test_the_oracle_finds_the_rule_true_and_the_figures_right(name, oracle):
    for seed, shape in enumerate(SHAPES):
        frame = cohort(seed, shape)
        made = run(name, frame, {"l": 2, "t": 0.5})
        found = oracle.assess(with_people(made.data, frame), QUASI, ["dx"], "who")

        assert found["k"] >= 4 and found["l"] >= 2 and found["t"] <= 0.5 + 1e-9
        assert (made.after.k, made.after.l, made.after.t) == pytest.approx((found["k"], found["l"], found["t"]))


@pytest.mark.parametrize("values", ["rounded", "mean"])
@pytest.mark.parametrize("name", ["cluster", "mdav", "zheng", "mo-obam"])
def test_the_loss_is_the_oracles(name, values, oracle):
    for seed, shape in enumerate(["plain", "blanks", "heavy person"]):
        frame = cohort(seed, shape)
        made = run(name, frame, {"max_suppression": 0.1}, values=values, categories="mode")

        expected = oracle.loss(frame.to_dicts(), made.data.to_dicts(), "row", ["age", "dose"], ["sex", "place"])
        assert made.loss == pytest.approx(expected)


@pytest.mark.parametrize("name", GROUPING)
def test_the_leftover_row_is_not_left_alone(name):
    spec = {"roles": {"quasi": ["x"]}, "privacy": {"k": 2}, "method": {"name": name}}
    made = cohortveil.anonymize(table("x: 1 / 2 / 4 / 50 / 51"), spec)
    assert made.data.height == 5
    assert made.data["x"].value_counts()["count"].min() >= 2


@pytest.mark.parametrize("name", GROUPING)
def test_a_rule_that_a_method_cannot_enforce_is_refused(name):
    with pytest.raises(cohortveil.BadInput, match='cannot enforce "epsilon"'):
        run(name, cohort(0), {"epsilon": 1.0})


@pytest.mark.parametrize("name", GROUPING)
def test_the_same_input_gives_the_same_classes_in_a_fresh_order(name):
    frame = cohort(3)
    first, second = (run(name, frame, {"l": 2}).data for _ in range(2))
    assert first.sort("row").equals(second.sort("row"))
    assert not first.equals(second)


@pytest.mark.parametrize("name", GROUPING)
def test_many_ties_and_one_other_row(name):
    frame = pl.DataFrame({"x": np.r_[np.zeros(5000, int), 7], "sex": ["F"] * 5000 + ["M"]})
    spec = {"roles": {"quasi": ["*"]}, "privacy": {"k": 5}, "method": {"name": name, **QUICK.get(name, {})}}
    assert cohortveil.anonymize(frame, spec).after.k >= 5
