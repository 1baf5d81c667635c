"""Privacy-MaxEnt, against general solvers on the problem as the paper states it."""

import numpy as np
import pytest
from scipy.linalg import null_space
from scipy.optimize import linprog, minimize
from scipy.special import xlogy

import cohortveil
from cohortveil.consent.maxent import Fact, solve

from helpers.support import read_rows
from reference import SPECS

ROWS, VALUES = 14, 3


def case(seed):
    """Facts that are true of the table, so that they can be met."""
    rng = np.random.default_rng(seed)
    groups, values = rng.integers(0, 3, ROWS), rng.integers(0, VALUES, ROWS)
    facts = []
    for _ in range(rng.integers(1, 5)):
        rows, among = rng.permutation(ROWS) < rng.integers(1, ROWS), rng.permutation(VALUES) < rng.integers(1, VALUES)
        facts.append(Fact(rows, among, among[values[rows]].mean()))
    return groups, values, facts


def constraints(groups, values, facts):
    """Over one unknown for each row and value, with nothing merged."""
    sums = [(np.outer(row, np.ones(VALUES)), 1) for row in np.eye(ROWS)]
    for group in set(groups):
        for value in range(VALUES):
            sums.append((np.outer(groups == group, np.arange(VALUES) == value), sum(values[groups == group] == value)))
    sums += [(np.outer(fact.rows, fact.values), fact.probability * fact.rows.sum()) for fact in facts]
    return np.array([left.ravel() for left, _ in sums], float), np.array([right for _, right in sums], float)


def by_general_solvers(left, right):
    """Linear programs find the unknowns that can be above zero, and SLSQP maximizes their entropy."""
    corners = np.array([linprog(-unit, A_eq=left, b_eq=right).x for unit in np.eye(left.shape[1])])
    found, free = corners.mean(axis=0), corners.max(axis=0) > 1e-9
    start, moves = found[free], null_space(left[:, free])
    if moves.size:

        def at(step):
            return np.maximum(start + moves @ step, 1e-300)

        best = minimize(
            lambda step: xlogy(at(step), at(step)).sum(),
            np.zeros(moves.shape[1]),
            jac=lambda step: moves.T @ np.log(at(step)),
            constraints={"type": "ineq", "fun": lambda step: start + moves @ step - 1e-9, "jac": lambda _: moves},
            method="SLSQP",
            options={"ftol": 1e-14, "maxiter": 500},
        )
        found[free] = at(best.x)
    return found.reshape(ROWS, VALUES)


def test_with_no_knowledge_each_row_has_its_groups_frequencies():
    for seed in range(10):
        groups, values, _ = case(seed)
        shares = np.array([np.bincount(values[groups == g], minlength=VALUES) / sum(groups == g) for g in groups])
        found = solve(groups, values, [])
        assert found.true_value == pytest.approx(shares[np.arange(ROWS), values])
        assert found.confidence == pytest.approx(shares.max(axis=1))


@pytest.mark.parametrize("seed", range(20))
def test_with_knowledge_it_agrees_with_general_solvers(seed):
    groups, values, facts = case(seed)
    expected, found = by_general_solvers(*constraints(groups, values, facts)), solve(groups, values, facts)
    assert found.true_value == pytest.approx(expected[np.arange(ROWS), values], abs=1e-6)
    assert found.confidence == pytest.approx(expected.max(axis=1), abs=1e-6)
    assert found.confidence == pytest.approx(expected[np.arange(ROWS), found.guess], abs=1e-6)


def test_knowledge_is_refused_exactly_where_a_linear_program_finds_it_contradictory():
    messages = []
    for seed in range(100):
        groups, values, facts = case(seed)
        facts.append(Fact(facts[0].rows | facts[-1].rows, facts[0].values, facts[0].probability * 0.9))
        left, right = constraints(groups, values, facts)
        if linprog(np.zeros(left.shape[1]), A_eq=left, b_eq=right).success:
            solve(groups, values, facts)
        else:
            with pytest.raises(cohortveil.BadInput, match="contradict") as error:
                solve(groups, values, facts)
            messages.append("each other" in str(error.value))
    assert 10 < sum(messages) < len(messages) < 90


DATA = "who,age,sex,dx\na,30,M,flu\nb,31,F,breast\nc,70,F,flu\nd,71,F,gout\n"
MEN = '[[fact]]\ngiven = { sex = "M", age = { max = 50 } }\nvalue = "breast"\nprobability = 0\n'


def spec(method):
    rule = "l = 2" if method == "anatomy" else "k = 2"
    roles = 'person = "who", quasi = ["age", "sex"], sensitive = ["dx"]'
    return f'roles = {{ {roles} }}\nprivacy.{rule}\nmethod.name = "{method}"\n'


def test_knowing_that_men_have_no_breast_cancer_gives_her_away(release, cli, tmp_path):
    (tmp_path / "list.txt").write_text("z")
    release(DATA.replace("\na,", "\nz,32,M,breast\na,"), spec("cluster") + 'consent.exclude = "list.txt"')
    (tmp_path / "facts.toml").write_text(MEN)
    found = cli("infer", "out", "--original", "data.csv", "--knowledge", "facts.toml", "--out", "rows.csv", "--json")

    assert (found.json["before"]["certain_rows"], found.json["after"]["certain_rows"]) == (0, 2)
    rows = {row["person"]: row for row in read_rows("rows.csv")}
    assert list(rows["b"].values()) == ["3", "b", "breast", "1.0", "1.0", "0.5"] and rows["c"]["true_value"] == "0.5"


def test_anatomy_and_what_is_refused(release, cli, tmp_path):
    release(DATA, spec("anatomy"))
    assert "the best guess has 50.0%" in cli("infer", "out", "--original", "data.csv").out
    for facts, words in (
        (MEN.replace('"M"', '"CANARY"'), "does not have"),
        (MEN.replace("sex", "dx"), "no quasi-identifier"),
        (MEN.replace("50", "5"), "fits no released row"),
        ('[[fact]]\nvalue = "flu"\nprobability = 0.4', "fact 1: contradicts the release"),
    ):
        (tmp_path / "facts.toml").write_text(facts)
        outcome = cli("infer", "out", "--original", "data.csv", "--knowledge", "facts.toml")
        assert outcome.status == 2 and words in outcome.err and "CANARY" not in outcome.err
    (tmp_path / "data.csv").write_text(DATA.replace("30", "35"))
    assert "is not the table" in cli("infer", "out", "--original", "data.csv").err


@pytest.mark.slow
def test_the_diabetes_release(public, tmp_path):
    data = public("diabetes130/diabetic_data.csv.gz")
    made = cohortveil.release(data, SPECS / "diabetes.toml", tmp_path / "out", report=False)
    cells = cohortveil.read(data, made.spec).cells.frame()
    facts = (
        f'[[fact]]\ngiven.{name} = "{label}"\nvalue = "<30"\nprobability = {(rows["readmitted"] == "<30").mean()}\n'
        for name in ("age", "race", "number_inpatient")
        for (label,), rows in cells.group_by(name)
    )
    (tmp_path / "facts.toml").write_text("".join(facts))
    found = cohortveil.infer(tmp_path / "out", data, tmp_path / "facts.toml")

    assert (found.rows, found.groups) == (101_766, made.after.classes)
    assert found.before.confidence == pytest.approx(made.after.disclosure[0].guess_accuracy)
    assert found.after.true_value > found.before.true_value
