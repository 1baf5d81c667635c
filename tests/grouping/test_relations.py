"""Dates stay in order, and stay with their flags."""

import numpy as np
import pytest

import cohortveil
from cohortveil.grouping.contradictions import count_broken_relations

from helpers.stays import CHAIN, assert_possible, stays, stays_spec
from helpers.support import draft, table


@pytest.mark.parametrize("name", ["cluster", "mdav", "zheng", "mo-obam"])
def test_no_row_becomes_impossible_whatever_the_roles(name):
    rng = np.random.default_rng(len(name))
    for seed in range(5):
        frame = stays(seed)
        roles = dict(zip([*CHAIN, "status"], rng.choice(3, 5, p=[0.55, 0.15, 0.3]) * bool(seed), strict=True))
        quasi, sensitive = ([column for column, role in roles.items() if role == wanted] for wanted in (0, 1))
        made = draft(frame, stays_spec(quasi, sensitive, name), 0).first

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
    made = draft(frame, stays_spec(["referred"], name="noise", privacy={}), 0).first
    late = (made.recoding.columns["referred"].text > frame["discharged"]) & (frame["discharged"] != "")

    assert ("order", "referred", "discharged", late.sum()) in count_broken_relations(made.table, made.recoding)
