"""A cohort: people, and the named tables that are about them. One table is a cohort of one table."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Self

import numpy as np

from cohortveil.cohort.codes import Ints, rank_labels, row_with_each
from cohortveil.cohort.table import Table
from cohortveil.runtime import Record, RuleNotMet
from cohortveil.spec import FIRST, Plan, about_table
from cohortveil.spec.task import Task


class Cohort(Record):
    tables: Mapping[str, Table]
    """Every person has a row in the first."""
    joined_task: Task | None = None

    @property
    def first(self) -> Table:
        return self.tables[FIRST]

    @property
    def plan(self) -> Plan:
        return Plan({name: table.plan for name, table in self.tables.items()}, self.joined_task)

    @property
    def people(self) -> int:
        return self.first.people

    @cached_property
    def owners(self) -> dict[str, Ints]:
        """For each table, each row's person, by one numbering for all the tables."""
        return {name: self._number_people(table) for name, table in self.tables.items()}

    def _number_people(self, table: Table) -> Ints:
        if table is self.first:
            return table.person
        return rank_labels(table.person_names(), self.first.person_names().gather(row_with_each(self.first.person)))

    def rows_with(self, name: str, rows: Ints) -> dict[str, Ints]:
        """These rows of one table, and in each other table the rows of their people."""
        found = {
            other: rows if other == name else np.flatnonzero(np.isin(owners, self.owners[name][rows]))
            for other, owners in self.owners.items()
        }
        for other in (other for other, own in found.items() if other != name and not len(own)):
            with about_table(self.tables[other].plan):
                raise RuleNotMet(
                    "Nobody in this table was drawn.", remedy="Draw a larger sample, or leave the table out."
                )
        return found

    def take(self, rows: Mapping[str, Ints]) -> Self:
        """These rows of each table, in their order there."""
        tables = self.tables.items()
        return replace(self, tables={n: t if len(rows[n]) == t.rows else t.take(rows[n]) for n, t in tables})

    def with_rule_of(self, plan: Plan) -> Self:
        """The same tables as they were read, under another rule and method."""
        rules = {name: {"privacy": own.privacy, "method": own.method} for name, own in plan.tables.items()}
        tables = self.tables.items()
        return replace(self, tables={n: replace(t, plan=t.plan.model_copy(update=rules[n])) for n, t in tables})
