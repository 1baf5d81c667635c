"""Tables whose spelling or ids could hide a leak from the attacks."""

import polars as pl
import pytest

import cohortveil
from cohortveil import BadInput

from helpers.people import PEOPLE, named, spec_of


@pytest.mark.parametrize("roles", [{}, {"sensitive": ["dx", "lab"], "keep": ["days"]}])
def test_a_column_that_changed_does_not_hide_a_join_on_the_rest(cli, roles):
    later = PEOPLE.with_columns(pl.col("days") + 30)
    cohortveil.release(PEOPLE, spec_of(**roles), "first", report=False)
    cohortveil.release(later, spec_of(**roles), "second", report=False)
    assert named(cohortveil.attack("second", later, earlier=["first"], report=False), "join").successes == 240


@pytest.mark.parametrize("person", ["study", "who"])
def test_the_register_sees_the_same_people_under_other_ids(cli, person):
    PEOPLE.write_csv("first.csv")
    (PEOPLE if person == "study" else PEOPLE.with_columns(pl.col("who").cast(int))).write_csv("second.csv")
    cohortveil.release("first.csv", spec_of(), "first", register="register.json", report=False)
    made = cohortveil.release("second.csv", spec_of(person=person), "second", register="register.json", report=False)
    assert "shares 240" in made.guarantee.limits[0]
    assert "LEAK" in made.guarantee.limits[0]


def test_members_under_new_ids_are_no_control(cli):
    cohortveil.release(PEOPLE, spec_of(), "out", report=False)
    with pytest.raises(BadInput, match="hide every leak"):
        cohortveil.attack("out", PEOPLE, control=PEOPLE.with_columns(who="new" + pl.col("who")))


def test_an_outside_table_is_spelt_as_the_spec_is(cli):
    PEOPLE.rename({"lab": "LAB"}).write_csv("data.csv")
    cohortveil.release("data.csv", spec_of(), "out", report=False)
    found = cohortveil.attack("out", "data.csv", outside="data.csv", report=False)
    assert any("outside" in attack.name and attack.success > 0.95 for attack in found.attacks)


def test_a_rerun_keeps_letter_case_where_the_release_did(cli):
    cased = PEOPLE.with_columns(dx=pl.Series(["a", "A"] * 120))
    cohortveil.release(cased, spec_of() | {"privacy": {"k": 5, "l": 2}, "input": {"fold_case": False}}, "out")
    assert named(cohortveil.attack("out", cased, report=False), "membership")
