"""Permutation, sampling, cell suppression, noise and the limit on average risk."""

from collections import Counter

import numpy as np
import polars as pl
import pytest

import cohortveil

from helpers.rules import GROUPING, run
from helpers.support import QUASI, classes_of, cohort, cohort_spec, table, with_people


def test_permutation_keeps_each_classs_values_and_moves_them_between_rows():
    frame = cohort(0, rows=300)
    rows = run("mondrian", frame, {"l": 2}, ["dx", "flag"], permute=True).data.join(frame, on="row").to_dicts()
    for group in classes_of(rows, QUASI):
        assert Counter((r["dx"], r["flag"]) for r in group) == Counter((r["dx_right"], r["flag_right"]) for r in group)
    assert sum(row["dx"] != row["dx_right"] for row in rows) > 100


def test_sampling_draws_whole_people_afresh_and_the_rule_holds_in_the_sample(tmp_path):
    frame = cohort(0, rows=400)
    first, second = (cohortveil.release(frame, cohort_spec({}, sample=0.5), tmp_path / name) for name in "ab")
    drawn = Counter(row["who"] for row in with_people(first.data, frame))

    assert len(drawn) == round(frame["who"].n_unique() / 2) and drawn.items() <= Counter(frame["who"]).items()
    assert (first.before.rows, first.suppressed_rows, first.summary.unsampled_rows) == (400, 0, 400 - drawn.total())
    assert set(first.data["row"]) != set(second.data["row"]) and cohortveil.verify(tmp_path / "a").k >= 4


def test_cell_suppression_hides_only_what_it_must():
    frame = table("sex,age: F,40 / F,40 / M,51 / M,52")
    spec = {"roles": {"quasi": ["*"]}, "privacy": {"k": 2}, "method": {"name": "cell-suppression"}}
    assert sorted(cohortveil.anonymize(frame, spec).data.rows()) == [("F", "40")] * 2 + [("M", "*")] * 2


def test_one_leftover_row_does_not_hide_a_whole_large_class():
    spec = {"roles": {"quasi": ["*"]}, "privacy": {"k": 5}, "method": {"name": "cell-suppression"}}
    made = cohortveil.anonymize(pl.DataFrame({"sex": ["F"] * 500 + ["M"]}), spec)
    assert Counter(made.data["sex"]) == {"F": 495, "*": 6}


def test_plain_noise_claims_nothing_and_no_seed_fixes_it(release):
    frame = pl.DataFrame({"x": np.arange(4000), "row": np.random.default_rng(0).permutation(4000)})
    spec = {"roles": {"quasi": ["x"], "keep": ["row"]}, "method": {"name": "noise", "scale": 0.1}}
    first, second = (cohortveil.anonymize(frame, spec, seed=1) for _ in range(2))

    assert first.guarantee.kind == "noise" and first.loss == pytest.approx(0.01, rel=0.2)
    assert first.data["row"].equals(second.data["row"]) and not first.data["x"].equals(second.data["x"])
    assert release("x\n1\n2\n", 'roles.quasi = ["x"]\nmethod.name = "noise"').out.startswith("No formal guarantee.")


@pytest.mark.parametrize("name", GROUPING)
def test_a_limit_on_average_risk(name):
    frame = cohort(2, rows=150)
    groups = classes_of(with_people(run(name, frame, {"max_average_risk": 0.07}).data, frame), QUASI)
    assert sum(len(group) / len({row["who"] for row in group}) for group in groups) / 150 <= 0.07
    assert len(groups) > 1
