"""Keeps a patient's events in their order when their dates become means."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from cohortveil.cohort import Cohort, Column, Floats, Ints, Table
from cohortveil.grouping import Groups, Recoding, Rewrite, written_classes
from cohortveil.grouping.recode import write_typical
from cohortveil.methods.time.events import read_moved
from cohortveil.methods.time.spelling import say_moved
from cohortveil.spec.time import is_birth

_APART = 2.0**24
"""More days than lie between any two dates, so that all patients' events can be sorted as one."""
_DAYS_A_YEAR = 365.25


class Events(NamedTuple):
    """Dates whose released days are settled; NaN where none is shown."""

    person: Ints
    true: Floats
    shown: Floats


def find_windows(events: Sequence[Events], person: Ints, true: Floats, margin: float = 0) -> tuple[Floats, Floats]:
    """For each of these dates, the last day shown of its patient's events up to then, and the first from then on.

    Events within `margin` days of it do not count. Where there is none, that side is infinite.
    """
    whose, when, shown = (np.concatenate(each) for each in zip(*events, strict=True))
    known = np.flatnonzero(~np.isnan(when + shown))
    known = known[np.argsort(whose[known] * _APART + when[known])]
    places, days, own = whose[known] * _APART + when[known], whose[known] * _APART + shown[known], person * _APART
    low = np.append(-np.inf, np.maximum.accumulate(days))[np.searchsorted(places, own + true - margin, "right")] - own
    high = (
        np.append(np.minimum.accumulate(days[::-1])[::-1], np.inf)[np.searchsorted(places, own + true + margin)] - own
    )
    dated = ~np.isnan(true)
    return np.where(dated & (low > -_APART / 2), low, -np.inf), np.where(dated & (high < _APART / 2), high, np.inf)


def count_early(events: Sequence[Events]) -> int:
    return sum(int((each.shown < find_windows(events, each.person, each.true, 0.5)[0]).sum()) for each in events)


def fit_within(means: Floats, groups: Groups, low: Floats, high: Floats, required: bool = False) -> Floats:
    """Each group's day, moved into the windows of all its rows. With none in common, it is NaN or too early."""
    low, high = (
        way.reduceat(side[groups.order], groups.starts[:-1]) for way, side in ((np.maximum, low), (np.minimum, high))
    )
    return np.where((low <= high) | required, np.clip(means, low, high), np.nan)


def list_events(cohort: Cohort, roles: Sequence[str]) -> list[Events]:
    """The moved dates under these roles, as if each were released as it is."""
    found = []
    for name, table in cohort.tables.items():
        for column in (
            column for role in roles for column in getattr(table.plan.roles, role) if column in table.plan.dates
        ):
            found.append(Events(cohort.owners[name], days := read_moved(table, column), days))
    return found


def fit_quasi_dates(cohort: Cohort, found: Mapping[str, Recoding], facts: Sequence[Events]) -> dict[str, Recoding]:
    """The recodings with their classes' dates among the events, and in words that say that they were moved."""
    if not any(map(list_timed_quasi, cohort.tables.values())):
        return dict(found)
    events, fitted = [*facts, *list_events(cohort, ["keep"])], {}
    for name, recoding in found.items():
        table = cohort.tables[name]
        columns = dict(fit_to_events(table, recoding, events, cohort.owners[name]).columns)
        for column in {*table.plan.dates} & {*table.plan.roles.quasi} & {*columns}:
            change = f"{say_moved(table.plan)} {columns[column].change.replace('True: ', 'Then ')}"
            columns[column] = replace(columns[column], change=change, true=False)
        fitted[name] = replace(recoding, columns=columns)
    return fitted


def list_timed_quasi(table: Table) -> list[Column]:
    """Its quasi-identifiers that are moved dates, or years of birth beside shifted ones."""
    return [c for c in table.quasi if c.name in table.plan.dates or (table.plan.shifts and _is_year_of_birth(c))]


def fit_to_events(table: Table, recoding: Recoding, events: Sequence[Events], person: Ints) -> Recoding:
    """A class's mean birth is then no later than any member's first event, nor its mean death before a last."""
    means = [column for column in list_timed_quasi(table) if recoding.columns[column.name].meanings is not None]
    if not (events and table.plan.privacy.k):
        return recoding
    fitted = {column.name: _fit(table, column, recoding, events, person) for column in means}
    return replace(recoding, columns={**recoding.columns, **fitted})


def _is_year_of_birth(column: Column) -> bool:
    years = column.values[~np.isnan(column.values)]
    return column.kind == "number" and is_birth(column.name) and bool(((years > 1850) & (years < 2250)).all())


def _fit(table: Table, column: Column, recoding: Recoding, events: Sequence[Events], person: Ints) -> Rewrite:
    old, classes, true = recoding.columns[column.name], written_classes(table, recoding), column.numbers
    if in_years := column.name not in table.plan.dates:
        true = (true - 1971) * _DAYS_A_YEAR  # Before any event of that year.
    (low, high), (before, after) = (find_windows(events, person, true, margin) for margin in (0, 0.5))
    begins = np.isinf(before) | is_birth(column.name)  # An event on the same day then follows it.
    low, high = np.where(begins, -np.inf, low), np.where(begins, high, after)
    if in_years:
        years = pl.Series(high).replace(np.inf, None).cast(pl.Int32).cast(pl.Date).dt.year()
        high = years.cast(pl.Float64).fill_null(np.inf).to_numpy()
    means = old.coded.by_row(column.read(old.texts))[classes.order[classes.starts[:-1]]]
    fitted = fit_within(means, classes, low, high)
    if np.array_equal(fitted, means, equal_nan=True):
        return old
    return write_typical(column, classes, fitted, exact=True, fills_blanks=False)
