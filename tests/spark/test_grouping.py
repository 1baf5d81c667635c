"""What the grouping methods promise of values also holds on Spark, across its parts."""

import polars as pl

import cohortveil

from helpers.on_spark import on_spark
from helpers.stays import assert_possible, stays, stays_spec
from helpers.visits import QUASI


def released(frame, spec, folder):
    frame.write_parquet(folder / "in.parquet")
    cohortveil.release(folder / "in.parquet", spec, folder / "out", engine="spark", report=False)
    return pl.read_csv(folder / "out/share/data.csv", infer_schema=False).fill_null("")


@on_spark
def test_dates_stay_possible_and_categories_true(tmp_path, in_parts):
    frame = stays(0, rows=3000)
    shown = released(frame, stays_spec(["admitted", "died", "status"], ["referred"]), tmp_path)
    assert_possible(shown, frame)
    assert all(new in (old, "*") for new, old in shown.join(frame, on="row")["status", "status_right"].rows())


@on_spark
def test_people_weigh_alike(tmp_path):
    frame = pl.DataFrame({"who": ["a"] * 9 + ["b", "c"], "age": [80] * 9 + [30, 40]})
    spec = {"roles": {"person": "who", "quasi": ["age"]}, "privacy": {"k": 3}}
    assert set(released(frame, spec, tmp_path)["age"]) == {"50"}


@on_spark
def test_a_table_that_meets_its_rule_only_as_a_whole_is_left_as_it_is(tmp_path, in_parts):
    ages = [20] * 2000 + [30 + at // 5 for at in range(250)] * 4
    frame = pl.DataFrame({"age": ages, "ward": [f"w{at // 250 * (at >= 2000)}" for at in range(3000)]})
    spec = {"roles": {"quasi": QUASI}, "privacy": {"k": 5, "max_average_risk": 0.07}}
    assert released(frame, spec, tmp_path).sort(QUASI).equals(frame.cast(pl.String).sort(QUASI))
