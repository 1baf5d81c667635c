"""Removes rows until about how many a patient has, in each table, singles nobody out."""

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from cohortveil.cohort import Bools, Cohort, Floats, Ints, Table, combine
from cohortveil.cohort.codes import mark_repeats
from cohortveil.cohort.kinds import as_category
from cohortveil.cohort.links import order_tables
from cohortveil.grouping import Groups
from cohortveil.grouping.blocks import Entries, Holders, find_blocks
from cohortveil.grouping.specialize import IN_STEPS, Promise
from cohortveil.methods.time.events import find_earliest, order_events, read_moved
from cohortveil.runtime import Record
from cohortveil.spec.task import Task

_FIRST_EVENT, _OUTCOME, _WEIGHTY = 4, 2, 1
_MOST_OUTCOMES = 10


def find_bands(counts: Ints) -> Ints:
    """0, 1, 2, 3-4, 5-8 and so on, numbered from 0."""
    return np.ceil(np.log2(np.maximum(counts, 0.5))).astype(np.int64) + 1


def count_most(bands: Ints) -> Ints:
    return (1 << bands) >> 1


class Shortener(Record):
    cohort: Cohort
    rng: np.random.Generator

    def shorten(self, holders: Holders) -> dict[str, Bools]:
        """The rows that stay. Parents come first, as their children go with them."""
        cohort, kept, fixed = self.cohort, self.cohort.every_row(), list[Entries]()
        for name in order_tables(cohort.tables, cohort.links):
            bands = self._lower(name, find_bands(cohort.count_rows(name, kept[name])), holders, fixed)
            kept = self.cut(kept, name, count_most(bands))
            fixed += [Entries.fixed(bands)] * (holders.promise.knows > 1)
        return kept

    def even_out(self, names: Sequence[str], k: int) -> dict[str, Bools]:
        """The rows that stay once k patients share each way of having rows in some of these tables, and not others."""
        cohort, kept = self.cohort, self.cohort.every_row()
        alike = np.zeros(cohort.people, np.int64)
        for name in (name for name in order_tables(cohort.tables, cohort.links) if name in names):
            counts = cohort.count_rows(name, kept[name])
            holders = Holders(Promise(k, 1, 1, 0), Groups(alike), np.arange(cohort.people))
            present = self._lower(name, np.minimum(counts, 1), holders, [])
            kept, alike = self.cut(kept, name, counts * present), combine([alike, present])
        return kept

    def cut(self, kept: Mapping[str, Bools], name: str, most: Ints, safe: Bools | None = None) -> dict[str, Bools]:
        """With at most so many of each patient's rows in one table. Those that are `safe` are the last to go."""
        owners, left = self.cohort.owners[name], kept[name].copy()
        rows = np.flatnonzero(left & (self.cohort.count_rows(name, left) > most)[owners])
        if not len(rows):
            return dict(kept)
        worth = self._worth[name] + (0 if safe is None else 2 * _FIRST_EVENT * safe)
        rows = rows[np.lexsort((self.rng.random(len(rows)), self._days[name][rows], -worth[rows], owners[rows]))]
        left[rows] = np.arange(len(rows)) - np.searchsorted(owners[rows], owners[rows]) < most[owners[rows]]
        return self.cohort.without_orphans({**kept, name: left})

    def _lower(self, name: str, bands: Ints, holders: Holders, fixed: Sequence[Entries]) -> Ints:
        """A band that too few are in joins the one below. Too few at the bottom are joined by those who lose least."""
        if bands.min() == bands.max():
            return bands
        loss = np.bincount(self.cohort.owners[name], 1 + self._worth[name] % _FIRST_EVENT * 4, len(bands))
        fact = Entries(bands, [np.arange(bands.max() + 1)], cut=IN_STEPS, ties=loss.astype(np.int64))
        blocks = Groups.of(find_blocks(holders, [fact, *fixed], self.rng)[0].block - 1)
        return np.where(blocks.kept, blocks.extremes(bands)[0][blocks.of_row], bands)

    @cached_property
    def _days(self) -> dict[str, Floats]:
        """A history is shortened from its end."""
        found = {}
        for name, table in self.cohort.tables.items():
            days = {column: read_moved(table, column) for column in table.plan.dates}
            found[name] = next((days[lead] for lead in order_events(days)), np.full(table.rows, np.nan))
        return found

    @cached_property
    def _worth(self) -> dict[str, Ints]:
        """A row is worth what its children are."""
        cohort = self.cohort
        first = find_earliest(cohort.people, ((cohort.owners[name], days) for name, days in self._days.items()))
        found = {
            name: _mark_spared(table, cohort.task) | _FIRST_EVENT * (self._days[name] == first[cohort.owners[name]])
            for name, table in cohort.tables.items()
        }
        for name in reversed(order_tables(cohort.tables, cohort.links)):
            for link in (link for link in cohort.links if link.owned and link.table == name):
                np.bitwise_or.at(found[link.parent], link.rows[link.rows >= 0], found[name][link.rows >= 0])
        return found


def _mark_spared(table: Table, task: Task | None) -> Ints:
    """Rows with the task's outcome, and those in which a weighty column says something new of the patient."""
    found = np.zeros(table.rows, np.int64)
    for column in table.facts if table.rows else ():
        if table.plan.column(column.name).weight > 1:
            telling = (column.codes != column.blank) & (
                (column.codes != column.mode) | (len(column.values) > _MOST_OUTCOMES)
            )
            found |= _WEIGHTY * (telling & ~mark_repeats(table.person, column.packed))
    if task and table.rows and task.target in table.cells.columns:
        target = as_category(table.cells[task.target].str.strip_chars())
        usual = np.isin(np.arange(len(target.values)), [target.mode, target.blank]) | (
            len(target.values) > _MOST_OUTCOMES
        )
        found |= _OUTCOME * (target.among(task.positive) if task.positive else ~usual)[target.codes]
    return found
