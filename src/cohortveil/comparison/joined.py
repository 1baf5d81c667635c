"""A cohort as `compare` needs it: its tables are released, and the researcher then joins them."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property

import numpy as np

from cohortveil.cohort import Bools, Cohort, Ints, Table
from cohortveil.comparison.facts import keep_facts
from cohortveil.methods.keys import Key
from cohortveil.methods.planning import require_linkable
from cohortveil.methods.time.moving import count_days
from cohortveil.releases.draft import Draft, draft_rerun
from cohortveil.risk.joined import Join
from cohortveil.runtime import Record, quoted
from cohortveil.sources.source import Source
from cohortveil.spec import FIRST, Plan, TablePlan
from cohortveil.spec.domains import listed
from cohortveil.spec.spec import Spec, with_formats
from cohortveil.storage.cells import Cells

_SAME_ON_EVERY_RUN = Key(b"the original's partial dates")


class Shared(Record):
    """One table of a data set, in the input's order."""

    cells: Cells
    origin: Ints | None
    """The input row that each row came from; None where rows are synthetic."""

    @property
    def rows(self) -> Ints:
        assert self.origin is not None
        return self.origin


class JoinedCohort(Record):
    cohort: Cohort

    @cached_property
    def join(self) -> Join:
        """Of the table that has the target; with no task, of the one that reaches most quasi-identifiers."""
        task, tables = self.cohort.joined_task, self.cohort.tables
        joins = [Join.of(tables, name) for name in tables if not task or task.target in tables[name].cells.columns]
        if self.cohort.plan.whole_patients:  # Otherwise the join's risk is given, and must be no less than a release's.
            joins = [join.without_chance(tables) for join in joins]

        def reach(join: Join) -> int:
            return sum(len(tables[name].quasi) for name in (join.base, *join.links))

        best = joins[0] if task else max(joins, key=reach)
        if not reach(best):
            raise self.cohort.first.plan.refuse(
                "task.target",
                "its table has no quasi-identifier, and looks up no table that has.",
                "Pseudonymize the key that joins it with one, in both tables.",
            )
        return best

    @cached_property
    def looked_up(self) -> dict[str, Ints]:
        return self.join.rows(self.cohort.tables)

    @cached_property
    def moved(self) -> Cohort:
        """The input on the scales of its releases: where those count days since an anchor, so does it."""
        if self.cohort.plan.time_action != "days":
            return self.cohort
        moved = count_days(self.cohort, _SAME_ON_EVERY_RUN).cohort
        return replace(moved, tables={name: _with_numbers_of_days(table) for name, table in moved.tables.items()})

    @cached_property
    def table(self) -> Table:
        """The rows that the researcher works with, under the steward's own rule and task."""
        return self._join(self.moved)

    @cached_property
    def seen(self) -> Cohort:
        """The input as risk is measured on it: whole patients where they are protected, and else the joined rows."""
        if self.cohort.plan.whole_patients:
            return self.cohort
        return Cohort({FIRST: self.table if self.moved is self.cohort else self._join(self.cohort)})

    @property
    def counted(self) -> str:
        """The table whose rows the figures of risk count."""
        return FIRST if self.cohort.plan.whole_patients else self.join.base

    @property
    def notes(self) -> tuple[str, ...]:
        tables, join = self.cohort.tables, self.join
        if not self.cohort.plan.has_joins:
            return self.cohort.first.notes
        rows = f'the rows of "{join.base}"' + f", joined with {quoted(join.links)}" * bool(join.links)
        if self.cohort.plan.whole_patients:
            note = f"Risk is that of whole patients, in all the tables. Models and conclusions are of {rows}."
        else:
            note = f"Risk, models and conclusions are of {rows}. A candidate's k is each table's by itself."
        return note, *(f"{name}: {each}" for name, table in tables.items() for each in table.notes)

    def _join(self, cohort: Cohort) -> Table:
        first, joined = cohort.first.plan, self.join.table(cohort.tables, self.looked_up)
        own = joined.plan
        return replace(joined, plan=first.replace(roles=own.roles, columns=own.columns, join_keys=(), task=cohort.task))

    def spread(self, flags: Bools, name: str, over: str) -> Bools:
        """From flags on one table's rows to flags on another's: a row has one if any of its patient's rows has."""
        if name == over:
            return flags
        owners = self.cohort.owners
        return (np.bincount(owners[name][flags], minlength=self.cohort.people) > 0)[owners[over]]

    def share_input(self) -> dict[str, Shared]:
        return {name: Shared(table.cells, np.arange(table.rows)) for name, table in self.moved.tables.items()}

    def draft(self, spec: Spec, rows: Ints | None, seed: int | None) -> tuple[Draft, dict[str, Ints]]:
        """A release of these joined rows' people, or of all; and each table's rows that the methods were given.

        A table in which those people have no row is not in it.
        """
        require_linkable(spec, plan := Plan.of(with_formats(spec, ())))
        given = {name: np.arange(table.rows) for name, table in self.cohort.tables.items()}
        if rows is not None:
            drawn = np.bincount(rows, minlength=self.table.rows) > 0
            given = {name: np.flatnonzero(self.spread(drawn, self.join.base, name)) for name in given}
        tables = {name: table for name, table in self.cohort.tables.items() if len(given[name])}
        source = Source({name: table.cells.take(given[name]).frame() for name, table in tables.items()})
        plans = {name: _as_read(plan.tables[name], table) for name, table in tables.items()}
        return draft_rerun(source, Plan(plans, self.cohort.joined_task), seed), given

    def join_shared(self, shared: Mapping[str, Shared]) -> Shared:
        """A row that looks up one that was not released finds blanks."""
        base, found = shared[self.join.base], {}
        for name, rows in self.looked_up.items():
            place = np.full(self.cohort.tables[name].rows + 1, -1)
            place[shared[name].rows] = np.arange(len(shared[name].rows))
            found[name] = place[rows[base.rows]]
        columns = (
            shared[name].cells[old].extend_constant("", 1).gather(found[name]).alias(new)
            for name, old, new in self.join.columns(self.cohort.tables)
        )
        return Shared(base.cells.with_columns(columns), base.origin)


def _with_numbers_of_days(table: Table) -> Table:
    plan = table.plan
    numbers = {name: plan.column(name).replace(type="number", format=None, missing=()) for name in plan.dates}
    return replace(table, plan=plan.with_columns(numbers))


def _as_read(plan: TablePlan, table: Table) -> TablePlan:
    """Consent is applied already. A part keeps the whole table's types, except where a public domain decides."""
    own, public = table.plan, {name for name, column in plan.columns.items() if column.bounds or listed(column)}
    columns = {name: plan.column(name) if name in public else typed for name, typed in own.columns.items()}
    read = plan.replace(roles=own.roles, columns=columns, task=own.task, time=own.time, consent=None)
    return keep_facts(read) if table.facts and not plan.roles.facts else read
