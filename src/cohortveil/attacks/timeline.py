"""A patient's dates as days since her anchor, and the lengths between them. No shift changes those."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from cohortveil.attacks.histories import Histories, Sheet
from cohortveil.attacks.scenario import Scenario
from cohortveil.attacks.traits import Trait, read_trait
from cohortveil.cohort import Bools, Floats, Ints
from cohortveil.methods.time.events import find_earliest, read_moved
from cohortveil.methods.time.moving import as_day_counts
from cohortveil.runtime import Record
from cohortveil.storage.cells import Cells
from cohortveil.text.notation import ANY


class Days(NamedTuple):
    """For each released row of a table. NaN is a blank, or is `hidden`."""

    true: Floats
    shown: Floats
    hidden: Bools

    def take(self, rows: Ints) -> "Days":
        return Days(self.true[rows], self.shown[rows], self.hidden[rows])

    def since(self, start: "Days") -> "Days":
        shown = self.shown - start.shown
        return Days(self.true - start.true, shown, np.isnan(shown) & (self.hidden | ~np.isnan(self.shown)))

    def read(self, name: str) -> Trait:
        column, shown = as_day_counts(name, self.true), as_day_counts(name, self.shown).text()
        return read_trait(column, column.text(), None, shown.set(pl.Series(self.hidden), ANY))


class Timeline(Record):
    histories: Histories
    columns: Sequence[Sequence[str]]
    """Each table's dates, but for quasi-identifiers."""
    days: Sequence[Mapping[str, Days]]
    """For each table, those and the lengths between them."""
    anchors: Days | None
    """For each history, in the calendar. None where the release has no calendar."""

    @classmethod
    def of(cls, histories: Histories) -> Self:
        scenarios, anchors = histories.scenarios, None
        columns = [[n for n in own.own(own.plan.dates) if n not in own.plan.roles.quasi] for own in scenarios]
        days = [{name: _read_days(own, name) for name in names} for own, names in zip(scenarios, columns, strict=True)]
        if any(own.plan.column(n).action == "shift" for own, names in zip(scenarios, days, strict=True) for n in names):
            anchors = _find_anchors(histories, days)
            starts = [anchors.take(history) for history in histories.of_rows]
            since = [{n: each.since(start) for n, each in own.items()} for own, start in zip(days, starts, strict=True)]
        else:
            since = days
        lengths = [dict(_list_lengths(own)) for own in days]
        return cls(histories, columns, [own | more for own, more in zip(since, lengths, strict=True)], anchors)

    @property
    def names(self) -> list[str]:
        return [name for own in self.columns for name in own]

    def mark_events(self, table: int) -> Bools:
        """The released rows that have a date."""
        none = np.zeros(len(self.histories.of_rows[table]), bool)
        return np.any([none, *(~np.isnan(self.days[table][name].true) for name in self.columns[table])], axis=0)

    def count_events(self) -> Floats:
        """For each history."""
        tables, count = enumerate(self.histories.of_rows), len(self.histories.holder)
        return np.sum([np.bincount(history, self.mark_events(at), count) for at, history in tables], axis=0)

    def list_sheets(self) -> Iterator[Sheet]:
        for own, history, entries in zip(self.days, self.histories.of_rows, self.histories.entries, strict=True):
            if traits := [days.read(name) for name, days in own.items()]:
                yield Sheet(traits, np.arange(len(history)), history, entries, [(at,) for at in range(len(traits))])


def _read_days(scenario: Scenario, name: str) -> Days:
    """The attacker knows the method, and so does not look for a date that truncation has blanked."""
    column, cells = scenario.people.columns[name], scenario.released[name]
    written = replace(scenario.people.table, cells=Cells.of([cells]), quasi=(), facts=(), sensitive=())
    true, shown = column.numbers[scenario.origin] // column.per_day, read_moved(written, name)
    blank = (cells == "").to_numpy()
    return Days(np.where(blank, np.nan, true), shown, np.isnan(shown) & ~blank)


def _find_anchors(histories: Histories, days: Sequence[Mapping[str, Days]]) -> Days:
    tables = zip(histories.of_rows, days, strict=True)
    every = [(name, history, each) for history, own in tables for name, each in own.items()]
    chosen = [each for each in every if each[0] in histories.first.people.anchoring] or every
    true = find_earliest(len(histories.holder), ((history, own.true) for _, history, own in chosen))
    shown = find_earliest(len(histories.holder), ((history, own.shown) for _, history, own in chosen))
    return Days(true, shown, np.isnan(shown) & ~np.isnan(true))


def _list_lengths(days: Mapping[str, Days]) -> Iterator[tuple[str, Days]]:
    for start, end in combinations(days, 2):
        length = days[end].since(days[start])
        yield f"{start} to {end}", length._replace(hidden=np.isnan(length.shown))
