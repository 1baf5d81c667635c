"""The statistics behind compare, against scipy, scikit-learn and worked examples."""

import numpy as np
import polars as pl
import pytest
from scipy import stats
from sklearn import metrics
from sklearn.linear_model import LogisticRegression

import cohortveil
from cohortveil.cohort.bands import bands_of
from cohortveil.storage.cells import Cells
from cohortveil.utility import regression, significance
from cohortveil.utility.conclusions import kaplan_meier
from cohortveil.utility.descriptive import assign_bands
from cohortveil.utility.encode import Encoder, fill_forward
from cohortveil.utility.matching import _nearest, match_controls
from cohortveil.utility.scores import score
from cohortveil.utility.sheet import make_sheet, read_sheets
from cohortveil.utility.splits import Lottery
from cohortveil.utility.terms import Term, compare_effects, tabulate_baseline, terms_of

# Weeks of remission in Freireich et al., "The effect of 6-mercaptopurine on the duration of steroid-induced remissions
# in acute leukemia". A negative time is censored.
TREATED = [6, 6, 6, -6, 7, -9, 10, -10, -11, 13, 16, -17, -19, -20, 22, 23, -25, -32, -32, -34, -35]
PLACEBO = [1, 1, 2, 2, 3, 4, 4, 5, 5, 8, 8, 8, 8, 11, 11, 12, 12, 15, 17, 22, 23]


def sheet_of(person=None, **columns):
    roles = {"quasi": list(columns), **({"person": "who"} if person is not None else {})}
    frame = pl.DataFrame(columns | ({"who": person} if person is not None else {}))
    table = cohortveil.read(frame, {"roles": roles})
    return table, make_sheet(table, columns)


def test_the_corrected_t_test_gives_the_worked_value():
    found = significance.corrected_t(np.zeros(5), np.array([0.02, 0.01, 0.03, 0, 0.04]))
    assert found.p == pytest.approx(0.1324, abs=1e-4)
    assert found.interval[1] == pytest.approx(0.02 + stats.t.ppf(0.975, 4) * 0.02 / 1.8856, abs=1e-5)
    assert significance.corrected_t(np.ones(5), np.ones(5)).p == 1


def test_holm_and_the_two_proportion_test_give_the_worked_values():
    assert significance.holm([0.01, 0.04, 0.03]) == pytest.approx([0.03, 0.06, 0.06])
    z, p = significance.two_proportions(60, 200, 100, 800)
    assert z == pytest.approx(6.0381, abs=1e-4)
    assert p == pytest.approx(stats.chi2_contingency([[60, 140], [100, 700]], correction=False).pvalue)


def test_the_papers_test_is_welchs_for_normal_scores_and_mann_whitneys_otherwise():
    rng = np.random.default_rng(1)
    first, second = rng.normal(0, 1, 100), rng.normal(0.3, 2, 100)
    found, welch = significance.t_or_mann_whitney(first, second), stats.ttest_ind(second, first, equal_var=False)
    assert (found.test, found.p) == ("Welch's t", pytest.approx(welch.pvalue))
    assert found.interval == pytest.approx(tuple(welch.confidence_interval()))
    found = significance.t_or_mann_whitney(first, np.exp(second))
    assert (found.test, found.p) == ("Mann-Whitney", pytest.approx(stats.mannwhitneyu(first, np.exp(second)).pvalue))
    assert significance.t_or_mann_whitney(np.zeros(9), np.zeros(9)).p == 1


def test_anova_gives_a_worked_value_and_copes_with_constant_scores():
    samples = [np.array(each, float) for each in ([6, 8, 4, 5, 3, 4], [8, 12, 9, 11, 6, 8], [13, 9, 11, 8, 7, 12])]
    assert significance.anova(samples) == pytest.approx((42 / (68 / 15), 0.0024), abs=1e-4)
    assert significance.anova([np.ones(3), np.ones(3)]) == (None, 1)
    assert significance.anova([np.ones(3), np.zeros(3)]) == (None, 0)


@pytest.mark.parametrize("classes", [2, 4])
def test_scores_agree_with_scikit_learn(classes):
    rng = np.random.default_rng(classes)
    truth = rng.integers(classes, size=400)
    chances = rng.integers(1, 6, (400, classes)) + 2 * np.eye(classes)[truth]  # Many ties.
    chances /= chances.sum(axis=1, keepdims=True)
    called, flags = chances.argmax(axis=1), np.eye(classes)[truth]
    scored, average = (slice(1, 2), "binary") if classes == 2 else (slice(None), "macro")
    found = score(chances, truth.astype(float))
    precision, recall, f1, _ = metrics.precision_recall_fscore_support(truth, called, average=average)
    expected = {
        "auroc": metrics.roc_auc_score(flags[:, scored], chances[:, scored]),
        "auprc": metrics.average_precision_score(flags[:, scored], chances[:, scored]),
        "accuracy": metrics.accuracy_score(truth, called),
        "brier": metrics.mean_squared_error(flags[:, scored], chances[:, scored]),
    } | {"precision": precision, "recall": recall, "f1": f1}
    assert {name: found.measures[name] for name in expected} == pytest.approx(expected)
    assert np.array_equal(found.confusion, metrics.confusion_matrix(truth, called))


def test_calibration_error_is_the_gap_between_the_predicted_and_the_real_rate():
    chances = np.repeat([[0.75, 0.25], [0.25, 0.75]], 4, axis=0)
    truth = np.array([1, 0, 0, 0, 1, 0, 0, 0.0])
    assert score(chances, truth).measures["calibration_error"] == pytest.approx(0.25)


def test_logistic_regression_gives_the_odds_ratio_of_a_two_by_two_table():
    counts = [30, 70, 10, 90]
    exposed, case = np.repeat([1.0, 1, 0, 0], counts), np.repeat([1.0, 0, 1, 0], counts)
    (slope,), (error,) = regression.fit_logistic(exposed[:, None], case)
    assert np.exp(slope) == pytest.approx(30 * 90 / (70 * 10), rel=1e-4)
    assert error == pytest.approx(np.sqrt(sum(1 / count for count in counts)), rel=1e-4)


def test_regressions_agree_with_scikit_learn_and_scipy():
    rng = np.random.default_rng(0)
    terms = rng.normal(size=(500, 3))
    outcome = terms @ [1, -0.5, 0] + rng.logistic(size=500)
    peer = LogisticRegression(C=1e12, tol=1e-10).fit(terms, outcome > 0)
    assert regression.fit_logistic(terms, (outcome > 0) * 1.0)[0] == pytest.approx(peer.coef_[0], abs=1e-4)
    line = stats.linregress(terms[:, 0], outcome)
    assert np.ravel(regression.fit_linear(terms[:, :1], outcome)) == pytest.approx([line.slope, line.stderr], rel=1e-5)


def test_cox_and_kaplan_meier_give_the_published_values():
    weeks = np.array(TREATED + PLACEBO, float)
    placebo = np.repeat([0.0, 1.0], 21)[:, None]
    assert np.ravel(regression.fit_cox(placebo, np.abs(weeks), weeks > 0)) == pytest.approx([1.5092, 0.4096], abs=1e-4)
    time, event, at = np.abs(weeks[:21]), weeks[:21] > 0, np.arange(36.0)
    peer = stats.ecdf(stats.CensoredData(time[event], right=time[~event])).sf.evaluate(at)
    assert kaplan_meier(time, event, at) == pytest.approx(peer)


def test_effects_report_overlap_and_changes_of_sign_and_significance():
    before = np.array([[2, 1, 3], [2, 1, 3], [2, 1, 3], [2, 1, 3.0]])
    after = np.array([[2, 1, 3], [1, -1, 3], [-2, -3, -1], [np.nan] * 3])
    found = compare_effects([Term("x", "x")] * 4, before, after, ratios=False)
    assert [(each.overlap, each.sign_changed, each.significance_changed) for each in found] == [
        (1, False, False),
        (0.75, False, True),
        (0, True, False),
        (None, False, True),
    ]


def test_a_split_keeps_people_whole_and_outcomes_in_proportion():
    rng = np.random.default_rng(0)
    person = rng.integers(1000, size=3000)
    outcome = (person < 50).astype(float)
    for seed in range(10):
        train, test = Lottery.draw(person, outcome, True, np.random.default_rng(seed)).split(None)
        assert not set(person[train]) & set(person[test])
        assert (train | test).all()
        assert abs(len(set(person[test & (outcome == 1)])) - len(set(person[outcome == 1])) / 5) <= 1


def test_a_sample_grows_to_hold_enough_of_a_rare_outcome():
    person = np.arange(50_000)
    common, rare = (Lottery.draw(person, (person < n) * 1.0, True, np.random.default_rng(0)) for n in (20_000, 500))
    assert common.split(1000)[0].sum() == pytest.approx(1000, abs=2)
    assert rare.split(1000)[0][:500].sum() == pytest.approx(100, abs=1)


def test_matching_takes_the_nearest_free_controls():
    rng = np.random.default_rng(0)
    offered, wanted = np.sort(rng.random(60)), rng.random(45)
    free, expected = set(range(60)), []
    for value in wanted:
        expected.append(min(free, key=lambda at, value=value: abs(offered[at] - value)))
        free.remove(expected[-1])
    assert _nearest(offered, wanted) == expected


def test_matching_gives_five_controls_a_case_and_balances_them():
    rng = np.random.default_rng(0)
    age = rng.integers(20, 90, 20_000)
    cases = rng.random(20_000) < age / 2500
    _, sheet = sheet_of(age=age)
    kept = match_controls(sheet, cases, ["age"], 5, rng)
    assert kept[cases].all()
    assert (kept & ~cases).sum() == 5 * cases.sum()
    before, after = (
        tabulate_baseline(sheet, terms_of(sheet, ["age"]), cases, rows & ~cases)[0] for rows in (True, kept)
    )
    assert before.standardized_difference > 0.3
    assert before.p == pytest.approx(stats.ttest_ind(age[cases], age[~cases], equal_var=False).pvalue)
    assert abs(after.standardized_difference) < 0.02


def test_a_withheld_share_is_not_given_back_by_the_others():
    _, sheet = sheet_of(kind=np.repeat(list("abcabc"), [100, 50, 3, 100, 50, 40]))
    cases = np.arange(sheet.rows) < 153
    found = tabulate_baseline(sheet, terms_of(sheet, ["kind"]), cases, ~cases)
    assert [each.cases for each in found] == [pytest.approx(100 / 153), None, None]


def test_scaling_and_imputing_are_learnt_from_the_training_rows_alone():
    _, sheet = sheet_of(x=[1, 2, 3, 3, 3, 6, 1000, None])
    encoder = Encoder.fit(sheet.take(np.arange(6)), ["x"])
    assert encoder(sheet)[:, 0] == pytest.approx([*stats.zscore([1, 2, 3, 3, 3, 6]), 6, 0])


def test_a_level_that_no_input_row_has_is_not_counted_as_another():
    frame = pl.DataFrame({"x": ["low", "high"] * 11})
    table = cohortveil.read(frame, {"roles": {"quasi": ["x"]}, "columns": {"x": {"order": ["low", "mid", "high"]}}})
    written, bands = Cells.of([pl.Series("x", ["low", "high", "mid"])]), bands_of(table, table.quasi[0])
    sheet, _ = read_sheets(table, make_sheet(table, ["x"]), written, None)
    assert bands.names == ["low", "high"] and assign_bands(sheet, bands).tolist() == [0, 1, 2]


def test_forward_fill_stays_within_a_person():
    _, sheet = sheet_of(person=["a", "b", "a", "b", "b"], x=[1, None, None, 2, None])
    assert fill_forward(sheet, ["x"]).values["x"] == pytest.approx([1, np.nan, 1, 2, 2], nan_ok=True)


def test_a_label_tells_a_model_what_it_tells_a_reader_and_no_more():
    table, sheet = sheet_of(x=[10, 20, 30, 40, 50, 90], kind=list("aabbcc"))
    written = pl.DataFrame({"x": ["[10, 20]", "[10, 20]", "*", "*", "*", "91"], "kind": [*["ab"] * 4, "c", ""]})
    seen, literal = (view.values for view in read_sheets(table, sheet, Cells.of(written), np.arange(6)))
    assert literal["x"] == pytest.approx([15, 15, np.nan, np.nan, np.nan, 91], nan_ok=True)
    assert literal["kind"] == pytest.approx([-1, -1, -1, -1, 2, np.nan], nan_ok=True)
    assert seen["x"].tolist() == [15, 15, 40, 40, 40, 91]
    assert sorted(seen["kind"][:4]) == [0, 0, 1, 1]
    assert seen["kind"][4:] == pytest.approx([2, np.nan], nan_ok=True)
