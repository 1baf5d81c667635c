"""The lattice against exhaustive search and ARX, and Mondrian against its definition."""

import itertools
import math
import shutil
import subprocess
from collections import Counter
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import cohortveil
from cohortveil.grouping import pool, tally
from cohortveil.grouping.rule import Rule
from cohortveil.methods import cell_suppression, lattice, mondrian

from helpers.rules import RULES
from helpers.support import class_passes, classes_of, cohort
from reference import adult_lattice

QUASI = ["age", "sex", "place"]
TREES = {
    "age": {str(age): [f"{age // 10}x", f"{age // 30}y", "*"] for age in range(15, 95)},
    "sex": {sex: ["*"] for sex in "FMX"},
    "place": {place: ["near" if place < "c" else "far", "*"] for place in "abcdef"},
}
ADULT_CASES = {
    "k5_suppression0": {"k": 5, "max_suppression": 0},
    "k10_suppression0": {"k": 10, "max_suppression": 0},
    "k5_suppression5": {"k": 5},
    "k10_suppression5": {"k": 10},
    "k5_l3_suppression5": {"k": 5, "l": 3},
    "k5_t0.2_suppression5": {"k": 5, "t": 0.2},
}


def score_of(rows, levels, privacy, sensitive, metric):
    """One node, straight from the definitions; infinite if it is not feasible."""
    paths = {
        name: {leaf: [leaf, *up][level] for leaf, up in TREES[name].items()}
        for name, level in zip(QUASI, levels, strict=True)
    }
    groups = classes_of(
        [row | {f"new {name}": paths[name][row[name]] for name in QUASI} for row in rows], [f"new {n}" for n in QUASI]
    )
    lost = []
    while True:
        released = [row for group in groups for row in group]
        failing = [group for group in groups if not class_passes(group, released, privacy, sensitive, "who", rows)]
        if not failing:
            break
        lost += [row for group in failing for row in group]
        groups = [group for group in groups if group not in failing]
    risk = sum(len(g) / len({row["who"] for row in g}) for g in groups) / max(len(released), 1)
    budget = privacy.get("max_suppression", 0) * len({row["who"] for row in rows})
    if not groups or len({row["who"] for row in lost}) > budget or risk > privacy.get("max_average_risk", 1) + 1e-12:
        return math.inf
    if metric == "discernibility":
        return sum(len(group) ** 2 for group in groups) + len(rows) * len(lost)
    if metric == "loss":
        sizes = {name: Counter(paths[name].values()) for name in QUASI}
        costs = [
            sum((sizes[n][row[f"new {n}"]] - 1) / (len(TREES[n]) - 1) for row in released) + len(lost) for n in QUASI
        ]
        return math.prod(1 + cost / len(rows) for cost in costs) ** (1 / 3) - 1

    def error(name, scored, about):
        if name == "age":
            return sum((int(row[name]) - np.mean([int(other[name]) for other in about])) ** 2 for row in scored)
        mode = Counter(row[name] for row in about).most_common(1)[0][0]
        return sum(row[name] != mode for row in scored)

    return sum((sum(error(n, g, g) for g in groups) + error(n, lost, rows)) / error(n, rows, rows) for n in QUASI) / 3


@pytest.mark.parametrize("suppression", [0, 0.3])
@pytest.mark.parametrize("rule", [*RULES, "average risk"])
@pytest.mark.slow
def test_the_lattice_equals_exhaustive_search(tmp_path, rule, suppression):
    privacy, sensitive = RULES.get(rule, ({"max_average_risk": 0.1}, ["dx"]))
    privacy = {"k": 3, **privacy, "max_suppression": suppression}
    for name, tree in TREES.items():
        (tmp_path / name).write_text("".join(f"{leaf};{';'.join(up)}\n" for leaf, up in tree.items()))
    roles = {"person": "who", "quasi": QUASI, "sensitive": sensitive, "keep": ["*"]}
    spec = {
        "roles": roles,
        "privacy": privacy,
        "columns": {name: {"hierarchy": str(tmp_path / name)} for name in QUASI},
    }
    for seed, metric in enumerate(["loss", "discernibility", "squared-error"] * 2):
        frame = cohort(seed + len(rule), rows=70)
        nodes = itertools.product(range(4), range(2), range(3))
        least = min(score_of(frame.to_dicts(), levels, privacy, sensitive, metric) for levels in nodes)

        made = cohortveil.anonymize(frame, spec | {"method": {"name": "lattice", "metric": metric}})

        assert made.summary.method_figures["score"] == pytest.approx(least)
        assert metric != "squared-error" or made.loss == pytest.approx(least)


def test_a_failing_class_can_spoil_a_passing_one():
    frame = pl.DataFrame({"q": list("xx" + "y" * 8), "dx": list("ab" + "a" * 8)})
    privacy = {"k": 2, "l": 2, "l_kind": "entropy", "max_suppression": 0.8}
    spec = {"roles": {"quasi": ["q"], "sensitive": ["dx"]}, "privacy": privacy, "method": {"name": "lattice"}}
    assert cohortveil.anonymize(frame, spec).suppressed_rows == 8


def test_a_huge_lattice_is_searched_heuristically_and_says_so():
    frame = pl.DataFrame(np.random.default_rng(0).integers(0, 40, (10, 15)))
    columns = {name: {"widths": [10, 20]} for name in frame.columns}
    spec = {"roles": {"quasi": ["*"]}, "columns": columns, "privacy": {"k": 2}, "method": {"name": "lattice"}}
    made = cohortveil.anonymize(frame, spec)
    assert (made.summary.method_figures["nodes"], made.summary.method_figures["optimal"]) == (4**15, False)
    assert "not proven optimal" in made.summary.notes[0] and made.loss < 1


def adult_spec(public, privacy, **method):
    public("adult/adult_hierarchy_age.csv")
    spec = adult_lattice()
    return spec | {"privacy": spec["privacy"] | privacy, "method": spec["method"] | method}


@pytest.mark.parametrize(
    ("metric", "case"),
    [
        *(("loss", case) for case in ADULT_CASES),
        ("discernibility", "k5_suppression0"),
        ("discernibility", "k5_suppression5"),
    ],
)
def test_the_optimum_is_arxs(public, peers, metric, case):
    arx = peers["arx"][metric][case]
    made = cohortveil.anonymize(public("adult/adult.csv.gz"), adult_spec(public, ADULT_CASES[case], metric=metric))
    figures = made.summary.method_figures

    assert figures["optimal"] and figures["nodes"] == 4320
    assert figures["score"] <= arx["score"] + 1e-9
    if "t" not in ADULT_CASES[case]:
        assert (figures["score"], made.suppressed_rows) == pytest.approx(
            (arx["score"], arx["suppressed_rows"]), abs=1e-9
        )
    if list(figures["levels"].values()) == arx["levels"]:
        assert made.loss == pytest.approx(arx["loss"], abs=1e-9)


def test_the_heuristic_comes_near_the_optimum(public):
    made = cohortveil.anonymize(public("adult/adult.csv.gz"), adult_spec(public, {}, max_nodes=1))
    assert 0.170122 <= made.summary.method_figures["score"] <= 0.170123 * 1.2


def test_mondrian_on_one_to_ten():
    spec = {"roles": {"quasi": ["x"]}, "privacy": {"k": 3}, "method": {"name": "mondrian"}}
    assert set(cohortveil.anonymize(pl.DataFrame({"x": range(1, 11)}), spec).data["x"]) == {"[1, 5]", "[6, 10]"}


PYCANON = """
import sys, pandas
from pycanon import anonymity
file = pandas.read_csv(sys.argv[1], dtype=str, keep_default_na=False)
quasi, sensitive = [name for name in file if name != "occupation"], ["occupation"]
print(anonymity.k_anonymity(file, quasi), anonymity.l_diversity(file, quasi, sensitive))
print(anonymity.t_closeness(file, quasi, sensitive))
"""


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("uv"), reason="uv is not on the PATH")
@pytest.mark.parametrize("name", ["lattice", "mondrian", "cluster"])
def test_pycanon_confirms_the_written_file(public, tmp_path, name):
    spec = adult_spec(public, {"k": 10, "l": 3, "t": 0.4}) | {"method": {"name": name}}
    made = cohortveil.release(public("adult/adult.csv.gz"), spec, tmp_path / "out")
    command = ["uv", "run", "--no-project", "--isolated", "--with", "pycanon==1.3.5", "python", "-c", PYCANON]
    printed = subprocess.run([*command, "out/share/data.csv"], cwd=tmp_path, capture_output=True, text=True, check=True)

    k, l, t = map(float, printed.stdout.split())
    assert k >= 10 and l >= 3 and t <= 0.4 + 1e-9
    assert (k, l, t) == pytest.approx((made.after.k, made.after.l, made.after.t))


def wide_table(columns, rows=120):
    """Half of the columns are copies of three traits, and the others are noise, common or rare."""
    rng = np.random.default_rng(columns)
    traits = rng.integers(0, 2, (rows, 3))
    cells = [traits[:, at % 3] if at % 2 else rng.random(rows) < rng.choice([0.02, 0.5]) for at in range(columns)]
    frame = pl.DataFrame({f"q{at}": np.array(["u", "v"])[each.astype(int)] for at, each in enumerate(cells)})
    return frame.with_columns(dx=rng.choice(list("abc"), rows))


@pytest.mark.parametrize("privacy", [{"max_suppression": 0}, {"max_suppression": 0.1, "l": 2, "t": 0.5}])
def test_a_wide_lattice_tries_each_step_at_most_twice_and_misses_none(privacy, monkeypatch):
    tried, settle = [], lattice._Search.settle
    monkeypatch.setattr(lattice._Search, "settle", lambda *given: tried.append(1) or settle(*given))
    monkeypatch.setattr(lattice._Search, "explore", None)
    frame, roles = wide_table(70), {"quasi": ["q*"], "sensitive": ["dx"]}
    made = cohortveil.anonymize(frame, {"roles": roles, "privacy": {"k": 4, **privacy}, "method": {"name": "lattice"}})

    rows, levels = made.data.to_dicts(), made.summary.method_figures["levels"]
    assert min(Counter(made.data.drop("dx").rows()).values()) >= 4 and len(rows) >= 108
    assert len(tried) <= 2 * 70 + 20 and made.summary.method_figures["nodes"] is None
    shown = [name for name, level in levels.items() if level == 0]
    if not privacy["max_suppression"]:
        assert all(frame.group_by(*shown, name).len()["len"].min() < 4 for name in levels.keys() - shown)
    assert len(shown) >= 3


def test_mondrian_on_a_wide_table_leaves_no_cut_that_is_allowed():
    frame, roles = wide_table(70), {"quasi": ["q*"], "sensitive": ["dx"]}
    table = cohortveil.read(frame, {"roles": roles, "privacy": {"k": 4, "l": 2}})
    groups, _ = mondrian.cut_table(table, Rule.of(table))

    def passes(part):
        return part.height >= 4 and part["dx"].n_unique() >= 2

    for part in frame.with_columns(group=groups.labels).partition_by("group"):
        sides = (part.partition_by(name) for name in frame.columns[:-1])
        assert passes(part) and not any(len(pair) == 2 and all(map(passes, pair)) for pair in sides)


@pytest.mark.parametrize("link", [0, 3])
def test_mondrian_does_not_test_every_cut_against_a_many_valued_column(link, monkeypatch):
    """The kernel runs as plain Python, so that its work can be counted. The rule is a stand-in for t."""
    rows, rng, steps = 1200, np.random.default_rng(0), []
    x = rng.normal(size=rows)
    frame = pl.DataFrame({"x": x.round(4), "cost": (link * x + rng.normal(size=rows)).round(4)})
    table = cohortveil.read(frame, {"roles": {"quasi": ["x"], "sensitive": ["cost"]}, "privacy": {"k": 250, "t": 0.2}})

    def passes(counted):
        steps.append(counted.columns[0, tally.SEEN])
        return abs(np.average(counted.slots[:, tally.SHARE_UP_TO], weights=counted.counts[:, tally.COUNT]) - 0.5) < 0.2

    monkeypatch.setattr(mondrian, "_mondrian", mondrian._mondrian.__wrapped__)
    for module in (mondrian, tally):
        monkeypatch.setattr(module, "passes", passes)
    groups, _ = mondrian.cut_table(table, Rule.of(table))
    assert sum(steps) < 40 * rows and (link or groups.count > 2)  # Testing every cut takes 700 for each row.


@pytest.mark.parametrize("privacy", [{"t": 0.15}, {"l": 30, "l_kind": "entropy"}, {"e": 3}])
def test_mondrian_finds_cuts_where_a_many_valued_column_bars_the_best(privacy):
    rng = np.random.default_rng(1)
    x = rng.lognormal(size=2000)
    frame = pl.DataFrame({"x": x.round(4), "cost": (np.log(x) + 2 * rng.normal(size=2000)).round(3)})
    spec = {"roles": {"quasi": ["x"], "sensitive": ["cost"]}, "privacy": {"k": 5, **privacy}}
    made = cohortveil.anonymize(frame, spec | {"method": {"name": "mondrian"}})
    assert made.data["x"].n_unique() >= 10


def test_cell_suppression_reads_the_columns_in_step_with_their_number():
    spec = {"roles": {"quasi": ["q*"], "sensitive": ["dx"]}, "privacy": {"k": 4}}
    table = cohortveil.read(wide_table(70), spec)
    patterns = [list(cell_suppression._patterns(replace(table, quasi=table.quasi * times))) for times in (4, 16)]
    assert sum(map(len, patterns[1])) < 4 * sum(map(len, patterns[0]))
    assert (len(patterns[1][0]), patterns[1][-1]) == (70 * 16, ())


@pytest.mark.parametrize("name", ["mdav", "zheng"])
def test_a_quadratic_method_refuses_a_long_table_before_any_search(name, monkeypatch):
    monkeypatch.setattr(pool, "_MOST_WORK", 1000)
    monkeypatch.setattr(pool, "pool_of", None)
    spec = {"roles": {"quasi": ["x"]}, "privacy": {"k": 4}, "method": {"name": name}}
    with pytest.raises(cohortveil.BadInput, match=f"up to about {63 if name == 'mdav' else 32} rows"):
        cohortveil.anonymize(pl.DataFrame({"x": range(100)}), spec)
