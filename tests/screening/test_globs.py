"""What a glob, or a proposal, must not release."""

import numpy as np
import polars as pl
import pytest

import cohortveil
from cohortveil import BadInput

from helpers.people import PEOPLE


@pytest.mark.parametrize(("name", "low", "high"), [("dob", -9000, 9000), ("admit_date", 45000, 45100)])
def test_dates_stored_as_day_numbers_are_not_proposed_for_release(name, low, high):
    frame = PEOPLE.select("age", pl.Series(name, np.random.default_rng(0).integers(low, high, 240)))
    assert cohortveil.init(frame).columns[1].undecided


@pytest.mark.parametrize("form", ["43747{:05d}", "H461{:05d}", "42.5{:05d}, -71.720290"])
def test_a_glob_does_not_keep_an_identifier_that_recurs_in_a_patients_rows(form):
    frame = PEOPLE.select("age", c1=pl.Series([form.format(at // 4 * 37) for at in range(240)]))
    with pytest.raises(BadInput, match='"c1" looks like'):
        cohortveil.anonymize(frame, {"roles": {"quasi": ["age"], "keep": ["*"]}, "privacy": {"k": 2}})


def test_a_glob_under_sensitive_is_screened_too():
    frame = PEOPLE.select("age", "dx", c1=pl.format("{}@example.org", "study"))
    with pytest.raises(BadInput, match='"c1" looks like'):
        cohortveil.anonymize(frame, {"roles": {"quasi": ["age"], "sensitive": ["*"]}, "privacy": {"k": 2}})
