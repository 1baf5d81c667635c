"""What holds between a table's dates in every row: one precedes another, or one is only given beside a flag."""

from collections.abc import Collection, Iterator, Sequence
from itertools import permutations
from typing import NamedTuple

import numpy as np
import polars as pl

from cohortveil.cohort import SECONDS_A_DAY, Column, Floats, Table
from cohortveil.cohort.dates import LOOKS_LIKE_DATE
from cohortveil.cohort.kinds import read_any

_GLANCE = 200  # Rows that rule out most columns and pairs cheaply.
_MOST_FLAG_VALUES = 10
_CHANCE = 0.05


class Order(NamedTuple):
    """Wherever a row has both dates, `earlier` is at least `gap` units before `later`."""

    earlier: Column
    later: Column
    unit: int
    """In seconds. It is a day unless the times of day are in order too."""
    gap: int = 0

    def gaps(self, earlier: Floats, later: Floats) -> Floats:
        """The whole units from each of these values to the other; NaN where one is missing."""
        return later * _seconds(self.later) // self.unit - earlier * _seconds(self.earlier) // self.unit

    def earliest(self, earlier: Floats) -> Floats:
        """The first value of `later` that can follow each of these."""
        return (earlier * _seconds(self.earlier) // self.unit + self.gap) * self.unit // _seconds(self.later)

    def latest(self, later: Floats) -> Floats:
        """The last value of `earlier` that can precede each of these."""
        end = (later * _seconds(self.later) // self.unit - self.gap + 1) * self.unit
        return (end - 1) // _seconds(self.earlier)


class Flagged(NamedTuple):
    """Only rows with this code in `flag` have the date, as only the dead have a date of death."""

    date: Column
    flag: Column
    code: int


def released_dates(table: Table) -> list[Column]:
    """The dates among the typed columns, and among those that are kept as written."""
    kept = (
        name
        for name in _kept_as_written(table)
        if may_be_dates(table.cells.coded(name).texts, table.plan.column(name).kind)
    )
    columns = (*table.typed.values(), *(_read_kept(table, name) for name in kept))
    return [column for column in columns if column.kind == "date"]


def may_be_dates(cells: pl.Series, kind: str | None) -> bool:
    if kind:
        return kind == "date"
    first = cells.head(_GLANCE)
    first = (first if (first != "").all() else cells.filter(cells != "")).unique(maintain_order=True).head(_GLANCE)
    return bool(first.str.strip_chars().str.contains(rf"{LOOKS_LIKE_DATE}|^(19|20)\d\d[01]\d[0-3]\d$").any())


def may_contradict_dates(column: Column) -> bool:
    """Whether it is a date, or has few enough values to be the flag of one."""
    return column.kind == "date" or len(column.values) <= _MOST_FLAG_VALUES


def find_orders(dates: Sequence[Column], changed: Collection[str]) -> Iterator[Order]:
    """The orders in which one of the `changed` columns has a part."""
    for earlier, later in permutations(dates, 2):
        units = (1, SECONDS_A_DAY) if earlier.timed and later.timed else (SECONDS_A_DAY,)
        for unit in units if earlier.name in changed or later.name in changed else ():
            order = Order(earlier, later, unit)
            if _least_gap(order, slice(_GLANCE)) >= 0 and 0 <= (gap := _least_gap(order, slice(None))) < np.inf:
                yield order._replace(gap=int(gap > 0))
                break


def find_flags(table: Table, dates: Sequence[Column], changed: Collection[str]) -> Iterator[Flagged]:
    """The flags of dates, where either is `changed`. A value that the dated rows may share by chance is no flag."""
    dates = [date for date in dates if 0 < date.known < date.rows]
    flags = list(table.typed.values())
    if any(date.name in changed for date in dates):
        few = (name for name in _kept_as_written(table) if table.cells[name].n_unique() <= _MOST_FLAG_VALUES)
        flags += [_read_kept(table, name) for name in few]
    for date in dates:
        dated = np.flatnonzero(date.packed != date.blank)
        for flag in flags if len(dated) else ():  # A part of a table may have no such row.
            if len(flag.values) > _MOST_FLAG_VALUES or flag.kind == "date" or not {date.name, flag.name} & {*changed}:
                continue
            code = int(flag.packed[dated[0]])
            rare = (flag.counts[code] / flag.rows) ** len(dated) <= _CHANCE
            if rare and code != flag.blank and (flag.packed[dated] == code).all():
                yield Flagged(date, flag, code)


def _least_gap(order: Order, rows: slice) -> float:
    earlier, later = (column.values[column.packed[rows]] for column in (order.earlier, order.later))
    return float(np.fmin.reduce(order.gaps(earlier, later), initial=np.inf))


def _seconds(column: Column) -> int:
    return 1 if column.timed else SECONDS_A_DAY


def _kept_as_written(table: Table) -> list[str]:
    kept = ((name, table.plan.column(name)) for name in table.plan.roles.keep if name in table.cells.columns)
    return [name for name, settings in kept if not settings.action and not settings.pools_ends]


def _read_kept(table: Table, name: str) -> Column:
    return read_any(table.cells[name], table.plan.column(name), table.origin)
