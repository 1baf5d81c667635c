"""The measures of Gál et al. on the survey's own example: six people, with salary as the sensitive column."""

import numpy as np
import polars as pl
import pytest

import cohortveil
from cohortveil.cohort.hierarchy import Hierarchy
from cohortveil.grouping.partition import Groups
from cohortveil.grouping.recode import Recoding, Rewrite, labelled
from cohortveil.utility.survey import column_sums, distortion, survey_measures, survey_sums

from helpers.support import ROOT, cohort, cohort_spec

QUASI = ["born", "sex", "postal"]
PEOPLE = pl.DataFrame(
    {
        "born": ["21-01", "24-03", "27-02", "21-01", "24-03", "27-02"],
        "sex": list("FMFFMM"),
        "postal": ["1107", "1107", "1117", "1117", "1127", "1127"],
        "salary": np.arange(40, 70, 5) * 1000,
    }
)
LOW = [40_000, 45_000, 50_000]
# Each table's levels of generalization, its salaries, and then k, l, e, t equal, t ordered, H(A|B), and equations 6, 7,
# 8, 10, 11, 12 and 13, and PP.
TABLES = {
    2: ((0, 0, 0), None, (1, 1, 0, 5 / 6, 1 / 2, 0, 5 / 6, 1, 0, 0, 0, 0, 0, 0)),
    5: ((2, 0, 2), None, (3, 3, 15_000, 1 / 2, 1 / 6, 1.5850, 1 / 2, 3, 0, 0, 7 / 18, 2 / 3, 0, 2 / 3)),
    6: ((0, 1, 2), LOW * 2, (2, 1, 0, 2 / 3, 1 / 2, 0, 2 / 3, 1, 0.7714, 1, 1 / 2, 2 / 3, 1 / 2, 1 / 2)),
    7: ((2, 1, 0), LOW * 2, (2, 2, 5000, 1 / 3, 1 / 4, 1, 1 / 3, 2, 0.7714, 1, 5 / 9, 2 / 3, 1 / 2, 1 / 2)),
    8: (
        (0, 1, 2),
        LOW + [x + 1 for x in LOW],
        (2, 2, 1, 2 / 3, 2 / 5, 1, 2 / 3, 2, 0.7713, 1, 1 / 2, 2 / 3, 1 / 2, 1 / 2),
    ),
}
SPEC = {"roles": {"quasi": QUASI, "sensitive": ["salary"]}, "columns": {name: {"type": "category"} for name in QUASI}}
ORIGINAL = cohortveil.read(PEOPLE, SPEC)


def ladder(column):
    labels, same = column.labels, pl.repeat("any", len(column.labels), eager=True)
    above = {"born": [labels.str.tail(2), same], "sex": [], "postal": [labels.str.head(3), same, same]}
    return Hierarchy.over(column, [labels, *above[column.name]])


def figures(levels, salaries, hidden=None):
    rewrites = {
        c.name: labelled(c, ladder(c), np.full(6, level)) for c, level in zip(ORIGINAL.quasi, levels, strict=True)
    }
    salary = ORIGINAL.sensitive[0]
    salaries = salary.numbers if salaries is None else np.array(salaries, float)
    frame = pl.DataFrame({**{name: new.text for name, new in rewrites.items()}, "salary": salary.write(salaries)})
    for name, rows in (hidden or {}).items():
        frame = frame.with_columns(frame[name].scatter(rows, "*"))
    risk = cohortveil.assess(frame, SPEC)
    each = Groups(np.arange(6))
    sums = survey_sums(ORIGINAL, Recoding(each, rewrites), [c.numbers for c in ORIGINAL.quasi])
    whole = survey_measures(ORIGINAL, sums, None)
    change = distortion(salary, column_sums(salary, Rewrite(frame["salary"], "", salaries), salaries, each), 6)
    return risk, risk.disclosure[0], whole, change


@pytest.mark.parametrize("number", TABLES)
def test_the_example_tables(number):
    risk, told, whole, change = figures(*TABLES[number][:2])
    found = (
        *(
            risk.k,
            risk.l,
            told.e,
            told.belief_distance,
            risk.t,
            told.conditional_entropy,
            told.leakage,
            told.candidates,
        ),
        *(change.variance_ratio, change.frequency_error, whole.generalization_height, whole.generalization_cover),
        *(change.total_variation, risk.privacy),
    )
    assert found == pytest.approx(TABLES[number][2], abs=5e-5)


def test_the_manuals_table_10_is_what_the_code_gives():
    exact = (0, 0, 0)
    cases = {number: case[:2] for number, case in TABLES.items()} | {
        3: (exact, [40e3, 45e3, 50e3, np.nan, 60e3, 65e3], {"born": [0, 3], "sex": [0, 3], "postal": [3]}),
        4: (exact, [50e3, 35e3, 50e3, 55e3, 65e3, 60e3]),
        9: (exact, [45e3, 40e3, 50e3, 55e3, 65e3, 60e3]),
    }
    lines = (ROOT / "docs/evidence/survey.md").read_text("utf-8").splitlines()
    for number, case in cases.items():
        _, told, _, change = figures(*case)
        cells = [cell.strip() for cell in next(line for line in lines if line.startswith(f"| {number},")).split("|")]
        expected = [f"{abs(told.conditional_entropy):.3f}", f"{told.leakage:.1%}", f"{change.frequency_error:.3f}"]
        assert cells[2:7:2] == expected, number


def test_entropy_l_skewness_log_odds_and_the_guess():
    spec = {"roles": {"quasi": ["q"], "sensitive": ["dx"]}}
    mixed = cohortveil.assess(pl.DataFrame({"q": 0, "dx": list("aaabc")}), spec).disclosure[0]
    rare = cohortveil.assess(pl.DataFrame({"q": [0, 0] + [1] * 98, "dx": [1] + [0] * 99}), spec).disclosure[0]
    certain = cohortveil.assess(pl.DataFrame({"q": [0, 1], "dx": list("ab")}), spec).disclosure[0]

    assert (mixed.entropy_l, mixed.breach) == (pytest.approx(2.5864, abs=1e-4), False)
    assert (rare.belief_distance, rare.skewness, rare.log_odds_rise) == pytest.approx((0.49, 49, np.log(99)))
    assert (certain.log_odds_rise, certain.guess_accuracy, certain.baseline_accuracy, certain.breach) == (
        None,
        1,
        0.5,
        True,
    )


def test_usefulness_completeness_and_consistency_fall_with_the_damage():
    frame = cohort(0, rows=2000).with_columns(dose=pl.col("age").cast(int) // 7 + pl.col("row").cast(int) % 3)
    task = {"task": {"target": "dx", "positive": ["heart"]}}
    whole, ruined = (
        cohortveil.anonymize(frame, cohort_spec({"k": k}, name="cell-suppression") | task).summary.utility
        for k in (1, 1100)
    )
    assert (whole.usefulness, whole.completeness, whole.consistency) == pytest.approx((1, 1, 1))
    assert ruined.usefulness < 0.3 and ruined.completeness == 0 and ruined.consistency < 0.93


@pytest.mark.parametrize(("limit", "k"), [({"nu": 0.8}, 1100), ({"kappa": 0.99}, 4)])
def test_a_release_below_kappa_or_nu_is_refused(limit, k):
    spec = cohort_spec({"k": k, **limit}, name="mondrian") | {"task": {"target": "dx", "positive": ["heart"]}}
    with pytest.raises(cohortveil.RuleNotMet, match=next(iter(limit))):
        cohortveil.anonymize(cohort(0, rows=2000), spec)
    assert cohortveil.anonymize(cohort(0, rows=2000), spec | {"privacy": {"k": 4, "nu": 0.8, "kappa": 0.75}}).holds
