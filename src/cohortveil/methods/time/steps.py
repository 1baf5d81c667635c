"""Labels dates that are facts. A date's fact is its days since the anchor, and a length between two is one too.

A table's first date is cut into steps that k patients share. Each further date is cut within the blocks of those
before it, so that every length is shared as widely. No date may pass one that has its label already.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import count
from typing import NamedTuple

import numpy as np
import polars as pl

from cohortveil.cohort import Bools, Cohort, Floats, Ints, Table, combine, row_with_each
from cohortveil.cohort.codes import Packed, pack, unpack
from cohortveil.cohort.column import write_dates
from cohortveil.grouping import Groups, Rewrite
from cohortveil.grouping.blocks import Entries, Holders, find_blocks
from cohortveil.grouping.specialize import IN_STEPS
from cohortveil.methods.time.events import find_earliest, order_events
from cohortveil.methods.time.moving import as_day_counts
from cohortveil.methods.time.order import Events, find_windows, fit_within
from cohortveil.methods.time.spelling import say_moved
from cohortveil.runtime import Record
from cohortveil.spec import TablePlan
from cohortveil.text.notation import ANY

_ROOM = 8
"""In ks. A smaller block of starts is left whole, so that its lengths can still be told apart."""
_RETRIES = 2
_FEW_ROWS = 1.1
_KNOWN, _HIDDEN, _BLANK = range(3)


class Steps(NamedTuple):
    """One column's labels."""

    events: Events
    block: Packed
    blank: Bools

    def write(self, plan: TablePlan) -> Rewrite:
        days = as_day_counts("", np.where(self.events.shown == 0, plan.time.first_day, self.events.shown))
        at = np.where(np.isnan(self.events.shown) & ~self.blank, len(days.values), days.codes)
        change = (
            f"{say_moved(plan)} Her days since the anchor are then broadened to a step that others share, so intervals "
            f"are approximate; {ANY} where no step keeps her events in order, or it is pooled with blanks."
        )
        return Rewrite(days.labels.extend_constant(ANY, 1), change, at=pack(at))


class Calendar(Record):
    """What turns shifted dates into days since the anchor, and back."""

    anchors: Floats
    """Each person's, shifted."""
    end: int

    @classmethod
    def of(cls, cohort: Cohort, end: int, fixed: Floats | None = None) -> "Calendar":
        """Those who have a `fixed` anchor, from an earlier release, keep it."""
        columns = (
            (cohort.owners[name], cohort.tables[name].typed[c].numbers) for name, c in cohort.plan.list_anchoring()
        )
        found = find_earliest(cohort.people, columns)
        return cls(found if fixed is None else np.where(np.isnan(fixed), found, fixed), end)

    def count_days(self, cohort: Cohort) -> Cohort:
        def counted(name: str, table: Table) -> Table:
            anchors = self.anchors[cohort.owners[name]]
            return table.with_typed(
                [as_day_counts(c, table.typed[c].numbers - anchors) for c in table.plan.dated_facts]
            )

        return replace(cohort, tables={name: counted(name, table) for name, table in cohort.tables.items()})

    def write(self, days: Rewrite, person: Ints) -> Rewrite:
        text = days.text
        dates = write_dates(pl.Series(self.anchors[person]).fill_nan(None) + text.cast(pl.Float64, strict=False), False)
        return Rewrite(dates.zip_with(dates != "", text), days.change, told=days.shown)


class Stepper(Record):
    holders: Holders
    tables: Mapping[str, Table]
    """Parents first."""
    owners: Mapping[str, Ints]
    rng: np.random.Generator
    room: int = 0
    """The fewest entries of a block that may be cut, where other facts need room beside the dates."""

    def label(
        self,
        fixed: Sequence[Entries],
        settled: Sequence[Events],
        calendar: Calendar | None,
        anchoring: Sequence[tuple[str, str]],
    ) -> dict[tuple[str, str], Steps]:
        """By table and column. A reader counts shifted dates from her anchor, so if that is withheld, all are."""
        first_day = max((table.plan.time.first_day for table in self.tables.values()), default=0)
        everyone, classes = np.arange(len(self.holders.person)), self.holders.classes
        settled, lost = (
            [*settled, Events(everyone, *np.full((2, len(everyone)), float(first_day)))],
            np.zeros(len(everyone), bool),
        )
        if calendar:
            settled.append(Events(everyone, calendar.end + 0.5 - calendar.anchors, calendar.end - calendar.anchors))
        for attempt in count():
            found = self._label_all(list(fixed), list(settled), lost)
            anchors = [found[each].events for each in anchoring if each in found]
            if not anchors or not (adrift := mark_adrift(len(lost), [s.events for s in found.values()], anchors)).any():
                break
            lost |= adrift if attempt < _RETRIES else np.isin(classes.labels, classes.labels[adrift])
        return found

    def _widened(self) -> "Stepper":
        """For the first steps, which other tables must follow though only some of their patients have rows there."""
        promise = self.holders.promise
        roomy = self.holders.classes.sizes.min() >= 4 * promise.k
        return replace(self, holders=replace(self.holders, promise=promise._replace(k=promise.k * (1 + int(roomy)))))

    def _in_turn(self) -> list[tuple[str, Table]]:
        """A table with about a row for each patient, such as of deaths or periods, is fitted around the others."""
        return sorted(self.tables.items(), key=lambda each: each[1].rows < _FEW_ROWS * each[1].people + 1)

    def _label_all(self, fixed: list[Entries], settled: list[Events], lost: Bools) -> dict[tuple[str, str], Steps]:
        found, dated = (
            dict[tuple[str, str], Steps](),
            [own for own in self.tables.values() if own.plan.dated_facts and own.rows > _FEW_ROWS * own.people],
        )
        for name, table in self._in_turn():
            days = {column: table.typed[column].numbers for column in table.plan.dated_facts if table.rows}
            columns, earlier = list(dict.fromkeys([*order_events(days), *days])), list[Steps]()
            for column in columns:
                room = max(self.room, _ROOM * self.holders.promise.k * (column != columns[-1]))
                fact = Entries(
                    np.zeros(0, np.int64),
                    [],
                    self.owners[name],
                    IN_STEPS,
                    columns=(table.typed[column],),
                    within=earlier[-1].block if earlier else None,
                    smallest=room,
                )
                earlier.append(
                    (self._widened() if dated[1:] and not found else self)._label(
                        fact,
                        earlier[0].events if earlier else None,
                        fixed,
                        settled,
                        lost,
                        table.plan.column(column).required,
                    )
                )
                found[name, column] = earlier[-1]
                settled.append(earlier[-1].events)
            fixed += [
                Entries.fixed(last.block, self.owners[name]) for last in earlier[-1:] if self.holders.promise.knows > 1
            ]
        return found

    def _label(
        self,
        fact: Entries,
        start: Events | None,
        fixed: Sequence[Entries],
        settled: Sequence[Events],
        lost: Bools,
        required: bool,
    ) -> Steps:
        """A date that is `required` is never withheld, and so may come too early."""
        person, true = fact.unit, fact.columns[0].numbers
        assert person is not None
        low, high = find_windows(settled, person, true)
        high = np.maximum(low, high)
        wanted = true if start is None else np.where(np.isnan(start.shown), true, start.shown + true - start.true)
        days, blank = np.clip(wanted, low, high), np.isnan(true)
        hidden = lost[person] | ~self.holders.classes.kept[person]
        if start is not None and not required:  # Its length would be false.
            hidden |= np.abs(days - wanted) > np.abs(true - start.true) / 2 + 1
        for _ in range(_RETRIES + 1):
            block, blocks, means = self._cut(fact, days, np.where(blank, _BLANK, hidden * _HIDDEN), fixed)
            events = Events(person, true, fit_within(means, blocks, low, high, required)[blocks.of_row])
            if not (
                early := (events.shown < find_windows([events], person, true, margin=0.5)[0]) & (not required)
            ).any():
                break
            hidden |= early
        shown = np.where(blocks.total(early)[blocks.of_row] > 0, np.nan, events.shown)
        return Steps(events._replace(shown=shown), block, blocks.total(~blank)[blocks.of_row] == 0)

    def _cut(self, fact: Entries, days: Floats, kind: Ints, fixed: Sequence[Entries]) -> tuple[Packed, Groups, Floats]:
        """The blocks, and each one's day: NaN unless all its dates are known. The anchor's day stands apart."""
        days = np.where(kind == _KNOWN, days, 0)
        leaf = combine([kind, (days - days.min()).astype(np.int64)])
        each = row_with_each(leaf)
        layers = [kind[each], combine([kind[each], np.sign(days[each]).astype(np.int64) + 1]), np.arange(len(each))]
        found = find_blocks(self.holders, [replace(fact, leaf=leaf, layers=layers), *fixed], self.rng)[0]
        blocks = Groups.of(found.block - 1)
        first, last = (days[each][ends] for ends in blocks.extremes(unpack(found.leaf)))
        means = np.clip(np.rint(blocks.total(days) / blocks.sizes), first, last)
        return found.block, blocks, np.where(blocks.total(kind != _KNOWN) > 0, np.nan, means)


def mark_adrift(people: int, events: Sequence[Events], anchors: Sequence[Events]) -> Bools:
    """Those who show a date, but not their anchor's."""
    first, anchor = (find_earliest(people, ((each.person, each.shown) for each in own)) for own in (events, anchors))
    return ~np.isnan(first) & (anchor != 0)
