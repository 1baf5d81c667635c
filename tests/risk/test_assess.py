import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cohortveil

from helpers.support import classes_of, distance, table

ROW = st.fixed_dictionaries(
    {
        "who": st.integers(1, 25).map(str),
        "age": st.sampled_from(["40", "41", ""]),
        "sex": st.sampled_from(["F", "M", ""]),
        "dx": st.sampled_from(["a", "b", "c", ""]),
        "cost": st.sampled_from(["1", "2", "10", "35", "7", ""]),
        "ward": st.sampled_from(["x", "y", ""]),
        "bed": st.sampled_from(["1", "2"]),
    }
)
TABLES = st.lists(ROW, min_size=1, max_size=70)


def assess(frame, columns=None, **roles):
    return cohortveil.assess(frame, {"roles": {"keep": ["*"], **roles}, "columns": columns or {}})


@given(TABLES, st.sampled_from(["who", None]))
def test_generated_tables_agree_with_the_oracle(oracle, rows, person):
    found = assess(pl.DataFrame(rows), quasi=["age", "sex"], sensitive=["dx", "ward"], person=person).to_dict()
    expected = oracle.assess(rows, ["age", "sex"], ["dx", "ward"], person)
    assert found["at_risk"] == expected.pop("at_risk")
    assert {key: found[key] for key in expected} == pytest.approx(expected)


@given(TABLES, st.sampled_from(["who", None]))
def test_figures_that_the_oracle_lacks_agree_with_their_definitions(rows, person):
    roles = {"quasi": ["age", "sex"], "sensitive": ["cost"], "keep": ["ward", "bed"], "identifier": ["who", "dx"]}
    found = assess(pl.DataFrame(rows), {"cost": {"type": "number"}}, person=person, **roles)
    rows = [row if person else {**row, "who": at} for at, row in enumerate(rows)]

    def alone(*kept):
        return sum(len(g) for g in classes_of(rows, ["age", "sex", *kept]) if len({row["who"] for row in g}) == 1)

    groups, costs = classes_of(rows, ["age", "sex"]), [row["cost"] for row in rows]
    assert found.unique_with_kept == alone("ward", "bed", "cost")
    assert found.unique_with_column == {name: alone(name) for name in ("ward", "bed", "cost")}
    assert found.largest_share == max(len(own) / len(g) for g in groups for own in classes_of(g, ["who"]))
    assert found.t == pytest.approx(max(distance([row["cost"] for row in g], costs, True) for g in groups), abs=1e-12)


def test_a_blank_is_no_wildcard():
    assert assess(table("age,sex: 40,F / 40,F / 97,_"), quasi=["age", "sex"]).k == 1


@pytest.mark.parametrize("text", ["sex,dx: F,a / F,b / _,a / _,a", "sex,dx: F,a / F,a / F,_"])
def test_a_blank_adds_no_diversity(text):
    assert assess(table(text), quasi=["sex"], sensitive=["dx"]).l == 1


def test_one_patients_stays_are_one_person():
    found = assess(table("who,age: " + " / ".join(["p,40"] * 11)), quasi=["age"], person="who")
    assert (found.k, found.uniques, found.at_risk["0.1"]) == (1, 1, 11)


def test_tuples_are_not_joined_strings():
    assert assess(table("a,b: xy,z / x,yz"), quasi=["a", "b"]).classes == 2


@pytest.mark.parametrize(("size", "at_risk"), [(9, [9, 9, 9]), (10, [10, 10, 0]), (14, [14, 0, 0]), (20, [0, 0, 0])])
def test_the_thresholds_are_strict(size, at_risk):
    assert list(assess(pl.DataFrame({"x": [1] * size}), quasi=["x"]).at_risk.values()) == at_risk


@pytest.mark.parametrize(("disclosing", "rows"), [(None, 5), (["0"], 3), (["1"], 2), ([], 0)])
def test_only_disclosing_values_make_a_class_homogeneous(disclosing, rows):
    frame = table("sex,flag: F,1 / F,1 / M,0 / M,0 / M,0")
    assert assess(frame, {"flag": {"disclosing": disclosing}}, quasi=["sex"], sensitive=["flag"]).homogeneous == rows


def test_ordered_t_gives_li_et_als_value():
    frame = pl.DataFrame({"group": list("aaabbbbbb"), "salary": range(3, 12)})
    assert assess(frame, quasi=["group"], sensitive=["salary"]).t == pytest.approx(0.375)


def test_small_bands_are_pooled_and_no_band_names_an_extreme():
    frame = pl.DataFrame({"race": ["A"] * 57 + ["CANARY7"] * 2 + ["C"], "age": [17, *range(30, 88), 104]})
    bands = [(group.band, group.rows) for group in assess(frame, quasi=["race", "age"]).subgroups]
    assert bands == [
        ("A", 57),
        ("(small groups, pooled)", 3),
        ("up to about 40", 15),
        ("over about 40, up to about 70", 30),
        ("over about 70", 15),
    ]


def test_a_band_does_not_name_one_persons_maximum():
    frame = pl.DataFrame({"who": [*range(24), *[77] * 20], "income": [*range(100, 124), *[987654] * 20]})
    assert "987654" not in str(assess(frame, quasi=["income"], person="who").to_dict())


def test_a_flag_of_one_or_blank_has_a_t():
    frame = pl.DataFrame({"q": [0] * 4 + [1] * 36, "flag": ["1"] * 4 + [""] * 36})
    assert assess(frame, quasi=["q"], sensitive=["flag"]).t == pytest.approx(0.9)


@pytest.mark.parametrize("disclosing", [["yes"], ["No", "yes"], ["positive"]])
def test_a_disclosing_value_that_matches_nothing_is_refused(disclosing):
    with pytest.raises(cohortveil.BadInput, match="protect nothing"):
        assess(table("q,s: 1,Yes / 2,No"), {"s": {"disclosing": disclosing}}, quasi=["q"], sensitive=["s"])
