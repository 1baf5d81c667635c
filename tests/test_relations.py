"""Dates stay in order, and stay with their flags."""

import datetime

import numpy as np
import polars as pl
import pytest
from support import table

import cohortveil
from cohortveil.groups.contradictions import count_broken_relations
from cohortveil.study.releasing.draft import draft

QUICK = {"cluster": {"effort": "fast"}, "mo-obam": {"particles": 4, "iterations": 2, "clusters": 8}}
CHAIN = ["referred", "admitted", "discharged", "died"]


def stays(seed, rows=60):
    """Four events in order. Admission has a time of day, some stays are open, and some patients died."""
    rng = np.random.default_rng(seed)
    days = np.datetime64("2021-01-01") + rng.integers(0, 200, rows) + rng.integers(0, 3, (4, rows)).cumsum(axis=0)
    dead, open_stay = rng.random(rows) < 0.4, rng.random(rows) < 0.2
    hours = [f" {hour:02d}:30:00" for hour in rng.integers(0, 24, rows)]
    events = days.astype(str)
    columns = {
        "row": np.arange(rows),
        "age": rng.integers(20, 90, rows),
        "referred": events[0],
        "admitted": np.char.add(events[1], hours),
        "discharged": np.where(open_stay, "", events[2]),
        "died": np.where(dead, events[3], ""),
        "status": np.where(dead, "dead", "alive"),
    }
    return pl.DataFrame(columns).cast(pl.String)


def stays_spec(quasi, sensitive=(), name="cluster", privacy=None):
    roles = {"quasi": ["age", *quasi], "sensitive": list(sensitive)}
    roles["keep"] = [name for name in ("row", *CHAIN, "status") if name not in (*quasi, *sensitive)]
    columns = {name: {"contains": "nothing-identifying"} for name in (*roles["keep"], *sensitive)}
    method = {"name": name, **QUICK.get(name, {})}
    return {"roles": roles, "columns": columns, "privacy": {"k": 5} if privacy is None else privacy, "method": method}


def days_of(cell):
    """The first and last day that a cell allows; None for a blank or `*`."""
    days = [datetime.date.fromisoformat(end.strip()[:10]) for end in cell.strip("[]*").split(",") if end]
    return (days[0], days[-1]) if days else None


def assert_possible(released, original):
    before = {row["row"]: row for row in original.to_dicts()}
    for row in released.to_dicts():
        spans = [span for name in CHAIN if (span := days_of(row[name]))]
        assert all(one[0] <= other[1] for at, one in enumerate(spans) for other in spans[at + 1 :])
        assert all(row[name] == "*" or bool(row[name]) == bool(before[row["row"]][name]) for name in CHAIN)
        assert not days_of(row["died"]) or row["status"] in ("dead", "*")


@pytest.mark.parametrize("name", ["cluster", "mdav", "zheng", "mo-obam"])
def test_no_row_becomes_impossible_whatever_the_roles(name):
    rng = np.random.default_rng(len(name))
    for seed in range(5):
        frame = stays(seed)
        roles = dict(zip([*CHAIN, "status"], rng.choice(3, 5, p=[0.55, 0.15, 0.3]) * bool(seed), strict=True))
        quasi, sensitive = ([column for column, role in roles.items() if role == wanted] for wanted in (0, 1))
        made = draft(frame, stays_spec(quasi, sensitive, name), 0)

        assert_possible(frame.with_columns(new.text.alias(key) for key, new in made.recoding.columns.items()), frame)
        assert count_broken_relations(made.table, made.recoding) == []


def test_a_kept_date_keeps_its_flag_from_the_mode():
    frame = stays(1)
    assert_possible(cohortveil.anonymize(frame, stays_spec(["status"], name="mdav", privacy={"k": 16})).data, frame)


def released(text, quasi):
    frame = table(text)
    kept = [name for name in frame.columns if name not in quasi]
    columns = {name: {"contains": "nothing-identifying"} for name in kept}
    spec = {"roles": {"quasi": quasi, "keep": kept}, "columns": columns, "privacy": {"k": frame.height}}
    return set(cohortveil.anonymize(frame, spec).data.select(quasi).rows())


def test_a_date_that_some_of_the_class_lack_is_withheld():
    rows = "start,end: 2020-05-01,2020-05-02 / 2020-05-04,2020-05-06 / 2020-05-31,_"
    assert released(rows, ["start", "end"]) == {("2020-05-12", "*")}


def test_a_mean_moves_only_as_far_as_a_kept_date_needs():
    rows = "start,end: 2020-05-01,2020-05-09 / 2020-05-04,2020-06-06 / 2020-05-31,2020-06-01"
    assert released(rows, ["start"]) == {("2020-05-08",)}


def test_where_no_one_date_fits_the_range_is_written():
    rows = "a,b,c: 2020-05-01,2020-05-02,2020-05-03 / 2020-07-01,2020-07-02,2020-07-03"
    assert released(rows, ["b"]) == {("[2020-05-02, 2020-07-02]",)}


def test_dates_that_were_not_in_order_are_plain_means():
    rows = "one,other: 2020-05-01,2020-05-02 / 2020-05-31,2020-05-20"
    assert released(rows, ["one"]) == {("2020-05-16",)}


def test_rows_that_noise_makes_impossible_are_counted():
    frame = stays(2)
    made = draft(frame, stays_spec(["referred"], name="noise", privacy={}), 0)
    late = (made.recoding.columns["referred"].text > frame["discharged"]) & (frame["discharged"] != "")

    assert ("order", "referred", "discharged", late.sum()) in count_broken_relations(made.table, made.recoding)
