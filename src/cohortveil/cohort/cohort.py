"""A cohort: people, and the named tables that are about them. One table is a cohort of one table."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Self

import numpy as np

from cohortveil.cohort.codes import Bools, Ints, rank_labels
from cohortveil.cohort.links import Link, find_links, order_tables
from cohortveil.cohort.table import Table
from cohortveil.runtime import Record, RuleNotMet
from cohortveil.spec import FIRST, Plan, about_table
from cohortveil.spec.task import Task


class Cohort(Record):
    tables: Mapping[str, Table]
    """Every person has a row in the first."""
    joined_task: Task | None = None
    links: tuple[Link, ...] = ()
    """Found only where rows may be removed."""

    @property
    def first(self) -> Table:
        return self.tables[FIRST]

    @property
    def plan(self) -> Plan:
        return Plan({name: table.plan for name, table in self.tables.items()}, self.joined_task)

    @property
    def task(self) -> Task | None:
        return self.joined_task or self.first.plan.task

    @property
    def people(self) -> int:
        return self.first.people

    @cached_property
    def owners(self) -> dict[str, Ints]:
        """For each table, each row's person, by one numbering for all the tables."""
        return {name: self._number_people(table) for name, table in self.tables.items()}

    def _number_people(self, table: Table) -> Ints:
        if table is self.first or not table.rows:
            return table.person
        return rank_labels(table.names_of_people(), self.first.names_of_people())[table.person]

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
        links = tuple(link.take(rows) for link in self.links)
        return replace(
            self, tables={n: t if len(rows[n]) == t.rows else t.take(rows[n]) for n, t in tables}, links=links
        )

    def with_links(self) -> Self:
        return replace(self, links=find_links(self.tables, self.owners))

    def every_row(self) -> dict[str, Bools]:
        return {name: np.ones(table.rows, bool) for name, table in self.tables.items()}

    def without_orphans(self, kept: Mapping[str, Bools]) -> dict[str, Bools]:
        """Those of these rows whose parents are among them, and whose patient still has a row in the first table."""
        present = np.bincount(self.first.person[kept[FIRST]], minlength=self.people) > 0
        found = {name: kept[name] & present[owners] for name, owners in self.owners.items()}
        for name in order_tables(self.tables, self.links):
            for link in (link for link in self.links if link.owned and link.table == name):
                found[name] &= np.append(found[link.parent], [True, True])[link.rows]
        return found

    def count_rows(self, name: str, kept: Bools | slice = slice(None)) -> Ints:
        """For each person, in one table."""
        return np.bincount(self.owners[name][kept], minlength=self.people)

    def with_rule_of(self, plan: Plan) -> Self:
        """The same tables as they were read, under another rule and method."""
        rules = {name: {"privacy": own.privacy, "method": own.method} for name, own in plan.tables.items()}
        tables = self.tables.items()
        return replace(self, tables={n: replace(t, plan=t.plan.model_copy(update=rules[n])) for n, t in tables})
