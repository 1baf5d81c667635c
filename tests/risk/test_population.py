import math
from collections import Counter

import numpy as np
import polars as pl
import pytest
from scipy.stats import hypergeom

import cohortveil
from cohortveil.risk.population import household_risk, individual_risk
from cohortveil.risk.uniqueness import fit_pitman, zayatz

from helpers.support import cohort, cohort_spec, read_rows, table


def population(data, quasi, person=None, **settings):
    spec = {"roles": {"quasi": quasi, "person": person, "keep": ["*"]}, "population": settings}
    return cohortveil.assess(data, spec).population


@pytest.mark.parametrize(
    ("fraction", "by_zayatz", "by_pitman", "chosen"),
    [(0.1, 0.320740, 0.276850, "pitman"), (0.01, 0.271713, 0.144608, "pitman"), (0.5, None, None, "zayatz")],
)
def test_adult_gives_the_figures_of_arx(public, fraction, by_zayatz, by_pitman, chosen):
    spec = {"roles": {"quasi": ["*"]}, "population": {"fraction": fraction}}
    found = cohortveil.assess(public("adult/adult.csv.gz"), spec).population
    assert (found.prosecutor_average, found.uniqueness.sample) == pytest.approx((0.646575, 0.514290), abs=5e-7)
    assert (found.uniqueness.by, found.uniqueness.estimate) == (chosen, getattr(found.uniqueness, chosen))
    if by_zayatz:
        assert (found.uniqueness.zayatz, found.uniqueness.pitman) == pytest.approx((by_zayatz, by_pitman), abs=1e-6)


@pytest.mark.parametrize("case", ["francdat", "testdata_7_keys", "testdata_5_keys"])
def test_survey_weights_give_the_risks_of_sdcmicro(public, peers, case):
    expected = peers["sdcmicro"][case]
    data = public(f"casc/{case.partition('_')[0]}.csv")
    read = cohortveil.read(data, {"roles": {"quasi": expected["keys"], "keep": ["*"]}})
    risk = individual_risk(read, read.classes, read.cells[expected["weight"]].cast(float).to_numpy(), exact=False)
    assert risk[:5] == pytest.approx(expected["risk"], rel=1e-9)
    found = population(data, expected["keys"], weight=expected["weight"], household=expected.get("household"))
    assert found.expected_matches == pytest.approx(expected["expected_reidentifications"], rel=1e-9)
    if "household" in expected:
        assert household_risk(read, "ori_hid", risk)[:5] == pytest.approx(expected["household_risk"], rel=1e-9)
        figures = [expected[key] for key in ("max_risk", "mean_risk", "mean_household_risk")]
        assert [found.journalist, found.marketer, found.household] == pytest.approx(figures, rel=1e-9)


@pytest.mark.parametrize("counted", [True, False])
def test_a_population_table_gives_exact_figures(tmp_path, counted):
    lines = {"40.0": 10, "41": 4, " 42": 30, "43": 1}
    body = "".join(f"{age};{n}\n" if counted else f"{age};1\n" * n for age, n in lines.items())
    (tmp_path / "census.csv").write_text("age;n\n" + body)
    sample = table("who,age: a,40 / b,41 / c,41 / d,42 / e,42 / f,42")
    found = population(sample, ["age"], "who", table=str(tmp_path / "census.csv"), count="n" if counted else None)
    assert (found.prosecutor, found.prosecutor_average, found.journalist, found.size) == pytest.approx(
        (1, 0.5, 0.25, 45)
    )
    assert (found.marketer, found.uniqueness.estimate) == pytest.approx((0.116667, 1 / 45), abs=5e-7)


def test_one_patient_with_many_stays_has_one_weight():
    stays = table("who,age,w: a,40,17 / a,40,17 / a,40,17")
    assert population(stays, ["age"], "who", weight="w").journalist == pytest.approx(0.177076, abs=5e-7)


@pytest.mark.parametrize("whole", [14, 15, 40, 10_000])
def test_zayatz_is_its_hypergeometric_definition(whole):
    sizes = np.array([1, 1, 1, 2, 2, 7])
    chances = {size: hypergeom.pmf(1, whole, size, 14) * count for size, count in Counter(sizes).items()}
    assert zayatz(sizes, whole) == pytest.approx(3 * chances[1] / sum(chances.values()) / 14)


def test_pitman_fits_the_maximum_of_its_likelihood():
    sizes = np.bincount(np.random.default_rng(0).zipf(1.4, 500) % 9973)
    sizes = sizes[sizes > 0]

    def likelihood(theta, alpha):
        total = sum(math.log(theta + i * alpha) for i in range(1, len(sizes)))
        total -= sum(math.log(theta + i) for i in range(1, 500))
        return total + sum(math.lgamma(size - alpha) - math.lgamma(1 - alpha) for size in sizes)

    theta, alpha = fit_pitman(sizes)
    steps = [(0.01, 0), (-0.01, 0), (0, 0.001), (0, -0.001)]
    assert all(likelihood(theta + across, alpha + up) < likelihood(theta, alpha) for across, up in steps)


@pytest.mark.parametrize("ages", [range(30), [1, *(list(range(2, 30)) * 5)]])
def test_an_estimator_that_does_not_converge_says_so(ages):
    found = population(pl.DataFrame({"age": list(ages)}), ["age"], fraction=0.05)
    assert (found.uniqueness.pitman, found.uniqueness.by) == (None, "zayatz")
    assert "not estimable" in found.notes[-1]


def test_drivers_name_the_columns_that_make_people_rare():
    rows = np.arange(400)
    found = population(pl.DataFrame({"sex": rows % 2, "day": rows % 20, "age": rows // 20}), ["sex", "day", "age"])
    assert (found.journalist, found.uniqueness) == (None, None)
    assert [(driver.columns, driver.average_risk_without) for driver in found.drivers[:3]] == [
        (("age",), pytest.approx(0.05)),
        (("day",), pytest.approx(0.1)),
        (("sex",), 1),
    ]
    assert (set(found.drivers[3].columns), found.drivers[3].uniques) == ({"day", "age"}, 400)


@pytest.mark.parametrize("method", [pytest.param("cluster", marks=pytest.mark.slow), "mondrian"])
def test_a_limit_on_population_risk_raises_k_and_is_checked(cli, tmp_path, method):
    data = cohort(2, rows=200).with_columns(w=pl.Series(np.random.default_rng(0).integers(2, 9, 200)))
    spec = cohort_spec({"k": 2, "max_population_risk": 0.03}, name=method) | {"population": {"weight": "w"}}
    made = cohortveil.release(data, spec, "out")
    check = next(check for check in made.guarantee.checks if check.rule == "max_population_risk")
    assert made.before.population.journalist > 0.03 >= check.measured
    assert check.measured == pytest.approx(made.after.population.journalist)
    assert 2 < made.summary.method_figures["k_used"] < 1 / 0.03
    assert "Risk in the population" in (tmp_path / "out/evidence/report.html").read_text("utf-8")
    assert cohortveil.verify("out").holds
    assert cohortveil.attack("out", data, targets=20).attacks[-1].rerun

    rows = len(read_rows("out/private/weights.csv"))
    (tmp_path / "out/private/weights.csv").write_text("weight\n" + "1\n" * rows)
    assert any("a chance above 0.03" in problem for problem in cohortveil.verify("out").problems)


@pytest.mark.parametrize(
    ("settings", "status", "words"),
    [
        ("privacy = {k = 2, max_population_risk = 0.1}", 2, "needs to know the population"),
        ("privacy = {k = 2, max_population_risk = 0.001}\npopulation.fraction = 0.5", 1, "Even as one class"),
        ('privacy.max_population_risk = 0.1\npopulation.fraction = 0.5\nmethod.name = "noise"', 2, "cannot enforce"),
        ('privacy.k = 2\npopulation = {fraction = 0.5, weight = "w"}', 2, "only one of"),
        ('privacy.k = 2\npopulation.weight = "w"', 2, 'line 3, column "w": not a number of 1 or more'),
        ('privacy.k = 2\npopulation.weight = "wt"', 2, 'Did you mean "w"?'),
        ('privacy.k = 2\npopulation.table = "census.csv"', 2, "data.csv, line 4: census.csv has fewer people"),
        (
            'privacy.k = 2\npopulation = {table = "census.csv", count = "n"}',
            2,
            'line 2, column "n": not a whole number',
        ),
    ],
)
def test_a_population_that_cannot_be_used_is_refused(release, tmp_path, settings, status, words):
    (tmp_path / "census.csv").write_text("age,n\n40,2.000\n41,3\n")
    roles = 'roles = {quasi = ["age"], keep = ["w"]}\ncolumns.age.bounds = [0, 9000]'
    result = release("age,w\n40,2\n41,0.7731\n7731,3\n", f"{roles}\n{settings}\n")
    assert (result.status, words in result.err, "7731" in result.err) == (status, True, False)
    assert not (tmp_path / "out").exists()


def test_assess_says_it_in_words(cli, tmp_path):
    cohort(1).write_csv("data.csv")
    (tmp_path / "spec.toml").write_text('roles = {quasi = ["age", "sex"], keep = ["*"]}\npopulation.fraction = 0.2\n')
    said = cli("assess", "data.csv", "--spec", "spec.toml").out
    assert "(journalist): 40.24% at worst" in said
    assert 'Leaving out "age" would lower the average risk most' in said
