"""A category stays, gets broader or is withheld; and people, not rows, make means and modes."""

import tomllib

import numpy as np
import polars as pl
import pytest

import cohortveil
from cohortveil.folder.layout import SPEC
from cohortveil.releases.stored import read_plan
from cohortveil.spec.spec import Spec

from helpers.support import SHAPES, cohort, cohort_spec, partitions, table

QUICK = {"cluster": {"effort": "fast"}}


def counted(**counts):
    return [label for label, count in counts.items() for _ in range(count)]


def release(columns, k, settings=None, **method):
    frame = pl.DataFrame(columns).with_row_index("row")
    roles = {"quasi": list(columns), "keep": ["row"]}
    settings = {"row": {"contains": "nothing-identifying"}, **(settings or {})}
    spec = {"roles": roles, "columns": settings, "privacy": {"k": k}, "method": method}
    return cohortveil.anonymize(frame, spec).data.sort(pl.col("row").cast(pl.Int64))


@pytest.mark.parametrize("privacy", [{}, {"l": 2, "t": 0.4}, {"max_suppression": 0.1}])
def test_every_category_is_true_or_withheld(privacy):
    for seed, shape in enumerate(SHAPES[:5]):
        frame = cohort(seed, shape)
        both = cohortveil.anonymize(frame, cohort_spec(privacy, effort="fast")).data.join(frame, on="row")
        assert all(new in (old, "*") for name in ("sex", "place") for new, old in both[name, f"{name}_right"].rows())


def test_a_few_odd_rows_cost_one_class_its_category():
    rng = np.random.default_rng(0)
    race = rng.permutation(counted(A=300, B=150, C=3, D=2, E=2, F=1))
    shown = release({"age": rng.integers(20, 90, len(race)), "race": race}, 11, effort="fast")
    assert (shown["race"] == "*").sum() == 11


def test_the_rarer_of_two_categories_is_kept_for_as_many_as_can_be():
    sex, race = counted(M=3, F=77), counted(B=8, C=5, A=67)
    shown = release({"age": np.arange(80) % 37 + 20, "sex": sex, "race": race}, 10)
    assert (shown["sex"] == "*").sum() == 10


def test_a_small_table_gets_the_fewest_changed_cells():
    rng = np.random.default_rng(3)
    columns = {"one": rng.choice(list("aab"), 8), "other": rng.choice(list("xxyz"), 8)}
    prices = {name: 1 / (8 - np.unique(cells, return_counts=True)[1].max()) for name, cells in columns.items()}

    def cost(groups):
        return sum(prices[name] * len(g) for g in groups for name in columns if len(set(columns[name][g])) > 1)

    least = min(cost(groups) for groups in partitions(list(range(8))) if min(map(len, groups)) >= 2)
    shown = release(columns, 2)
    assert sum(price * (shown[name] == "*").sum() for name, price in prices.items()) == pytest.approx(least)


def test_labels_with_one_parent_join_each_other(tmp_path):
    (ladder := tmp_path / "race.csv").write_text("Korean;Asian;*\nThai;Asian;*\nWhite;White;*\n")
    race = np.random.default_rng(0).permutation(counted(White=30, Korean=12, Thai=12))
    shown = release({"race": race}, 20, {"race": {"hierarchy": str(ladder)}})
    assert shown["race"].to_list() == ["White" if label == "White" else "Asian" for label in race]


@pytest.mark.parametrize(
    ("cells", "settings", "written"),
    [
        (["I", "II", "IV"], {"order": ["I", "II", "III", "IV"]}, "I to IV"),
        (["1", "1", "3"], {"type": "ordinal"}, "1 to 3"),
        (["1", "1", "2"], {"type": "number"}, "[1, 2]"),
        (["F", "F", ""], {}, "*"),
        (["[20-30)", "[30-40)", "[40-50)"], {"type": "ordinal"}, "[30-40)"),
        (["<18", "18 to 64", "65+"], {"order": ["<18", "18 to 64", "65+"]}, "18 to 64"),
        (["20-29", "30-39", ""], {"type": "ordinal"}, "*"),
        (["F", "F", "M"], {"truthful": False}, "F"),
        (["I", "II", "III"], {"order": ["I", "II", "III"], "truthful": False}, "II"),
    ],
)
def test_only_a_quantity_is_averaged(cells, settings, written):
    assert set(release({"x": cells}, 3, {"x": settings})["x"]) == {written}


@pytest.mark.parametrize("method", [{"name": "mdav"}, {"name": "zheng"}, {"name": "mo-obam"}, {"categories": "mode"}])
def test_the_mode_is_kept_where_it_is_asked_for(method):
    assert set(release({"x": counted(F=2, M=1)}, 3, **method, **QUICK.get(method.get("name"), {}))["x"]) == {"F"}


def test_the_evidence_says_how_categories_were_written(tmp_path):
    spec = {"roles": {"quasi": ["sex"]}, "columns": {"sex": {"truthful": False}}, "privacy": {"k": 3}}
    cohortveil.release(table("sex: F / F / M"), spec, tmp_path / "out", report=False)
    evidence = read_plan(tmp_path / "out").to_spec()
    assert evidence.column("sex").truthful is False
    assert tomllib.loads(evidence.to_toml())["method"]["categories"] == "truthful"

    (tmp_path / "out" / SPEC).write_text(Spec.from_dict(spec).to_toml())
    assert read_plan(tmp_path / "out").first.method.model_extra == {"categories": "mode"}


@pytest.mark.parametrize("name", ["cluster", "mdav", "zheng", "mo-obam"])
def test_people_weigh_alike_however_many_rows_they_have(name):
    others = "b,30,clerk,2020-01-11,_ / c,40,clerk,2020-01-21,_"
    frame = table("who,age,job,seen,dose: " + "a,80,pilot,2020-01-01,5 / " * 9 + others)
    method = {"name": name, "categories": "mode", **QUICK.get(name, {})}
    spec = {"roles": {"person": "who", "quasi": ["age", "job", "seen", "dose"]}, "privacy": {"k": 3}, "method": method}
    assert set(cohortveil.anonymize(frame, spec).data.rows()) == {("50", "clerk", "2020-01-11", "")}
