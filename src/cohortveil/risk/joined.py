"""A table's rows with the columns of the rows that they look up, and the risk of that."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np
import polars as pl

from cohortveil.check import joins
from cohortveil.check.results import JoinedRisk
from cohortveil.cohort import Cohort, Column, Hierarchy, Ints, Table
from cohortveil.cohort.table import TYPED_ROLES
from cohortveil.risk.assess import assess_table
from cohortveil.risk.results import Assessment
from cohortveil.runtime import CohortveilError, Record


def sides_of(tables: Mapping[str, Table]) -> dict[str, joins.Side]:
    return {name: joins.Side(table.cells, table.plan, pl.Series(table.classes)) for name, table in tables.items()}


class Join(Record):
    base: str
    """The table whose rows the join has."""
    links: Mapping[str, joins.On]

    @classmethod
    def of(cls, tables: Mapping[str, Table], base: str) -> "Join":
        return cls(base, joins.find_lookups(sides_of(tables), base))

    def rows(self, tables: Mapping[str, Table]) -> dict[str, Ints]:
        """For each table that is looked up, the row that each joined row finds there, or -1."""
        sides = sides_of(tables)
        return {
            name: joins.look_up(sides[self.base], sides[name], on).fill_null(-1).to_numpy()
            for name, on in self.links.items()
        }

    def columns(self, tables: Mapping[str, Table]) -> Iterator[tuple[str, str, str]]:
        """Each looked-up column's table, name and name in the join: `TABLE.NAME` where `NAME` is taken."""
        taken = set(tables[self.base].cells.columns)
        for name in self.links:
            for column in tables[name].plan.roles.shared:
                new = column
                while new in taken:
                    new = f"{name}.{new}"
                taken.add(new)
                yield name, column, new

    def list_keyed(self, tables: Mapping[str, Table]) -> list[str]:
        """The tables that are looked up by more than the person."""
        return [name for name, on in self.links.items() if on[0] != tables[self.base].plan.roles.person]

    def without_chance(self, tables: Mapping[str, Table]) -> "Join":
        """A column that is no key, and finds few rows on either side, only happens to have the same name."""
        keys, found = tables[self.base].plan.join_keys, self.rows(tables)

        def is_meant(name: str) -> bool:
            rows = found[name][found[name] >= 0]
            return 2 * len(rows) > len(found[name]) or 2 * len(np.unique(rows)) > tables[name].rows

        return replace(self, links={name: on for name, on in self.links.items() if on[0] in keys or is_meant(name)})

    def table(self, tables: Mapping[str, Table], rows: Mapping[str, Ints] | None = None) -> Table:
        """`rows` are those that are looked up, where they have been found already."""
        base, rows = tables[self.base], self.rows(tables) if rows is None else rows
        cells, settings, keep = [], dict(base.plan.columns), list(base.plan.roles.keep)
        typed, hierarchies = {role: list(getattr(base, role)) for role in TYPED_ROLES}, dict(base.hierarchies)
        for name, old, new in self.columns(tables):
            other = tables[name]
            cells.append(other.cells[old].extend_constant("", 1).gather(rows[name]).alias(new))
            settings[new] = other.plan.column(old)
            if old not in other.typed:
                keep.append(new)
                continue
            column = replace(_gather(other.typed[old], rows[name]), name=new)
            for role in (role for role in TYPED_ROLES if old in getattr(other.plan.roles, role)):
                typed[role].append(column)
            if hierarchy := other.hierarchies.get(old):
                hierarchies[new] = hierarchy if len(hierarchy.leaf) == len(column.values) else _add_blank(hierarchy)
        named = {role: tuple(column.name for column in columns) for role, columns in typed.items()}
        roles = base.plan.roles.model_copy(update=named | {"keep": tuple(keep)})
        return replace(
            base,
            cells=base.cells.with_columns(cells),
            plan=base.plan.model_copy(update={"roles": roles, "columns": settings}),
            quasi=tuple(typed["quasi"]),
            facts=tuple(typed["facts"]),
            sensitive=tuple(typed["sensitive"]),
            hierarchies=hierarchies,
        )


def _gather(column: Column, rows: Ints) -> Column:
    if (rows < 0).any() and column.blank < 0:
        column = replace(column, labels=column.labels.extend_constant("", 1), values=np.append(column.values, np.nan))
    return replace(column, packed=np.append(column.codes, column.blank)[rows])


def _add_blank(hierarchy: Hierarchy) -> Hierarchy:
    *below, top = hierarchy.labels
    labels = (*(level.extend_constant("", 1) for level in below), top.extend_constant(top[0], 1))
    return Hierarchy(labels, np.append(hierarchy.leaf, len(top)))


def measure_joins(cohort: Cohort, measured: JoinedRisk) -> JoinedRisk:
    """The checker's figures, with what sensitive and kept columns add."""
    tables, risks = cohort.tables, []
    for risk in measured.tables:
        found = assess_table(Join.of(tables, risk.name).table(tables), [])
        if found.k != risk.joined_k:
            raise CohortveilError(
                "Two independent measurements of the joined tables disagree.",
                remedy="This is a fault in cohortveil. Please report it.",
            )
        risks.append(replace(risk, homogeneous=found.homogeneous, unique_with_kept=found.unique_with_kept))
    return replace(measured, tables=tuple(risks))


def add_joined_risk(first: Assessment, cohort: Cohort) -> Assessment:
    """The first table's assessment, with the risk of any joins and the other tables' notes."""
    others = [table for table in cohort.tables.values() if table is not cohort.first]
    notes = [table.plan.qualify(note, "{}: {}") for table in others for note in (*table.notes, *table.caveats)]
    apart = others and not cohort.plan.whole_patients
    joined = measure_joins(cohort, joins.measure(sides_of(cohort.tables))) if apart else None
    return replace(first, joined=joined, notes=(*first.notes, *notes))
