"""A table's rows with the columns of the rows that they look up, and the risk of that."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from cohortveil.check import joins
from cohortveil.core.errors import CohortveilError
from cohortveil.core.joined import JoinedRisk
from cohortveil.core.results import Assessment
from cohortveil.core.roles import role_of
from cohortveil.risk.assess import assess_table
from cohortveil.table.codes import Ints
from cohortveil.table.column import Column
from cohortveil.table.table import Table


def sides_of(tables: Mapping[str, Table]) -> dict[str, joins.Side]:
    return {name: joins.Side(table.cells, table.spec, pl.Series(table.classes)) for name, table in tables.items()}


@dataclass(frozen=True, repr=False, eq=False)
class Join:
    base: str
    """The table whose rows the join has."""
    links: Mapping[str, joins.On]

    @classmethod
    def of(cls, tables: Mapping[str, Table], base: str) -> "Join":
        return cls(base, joins.lookups(sides_of(tables), base))

    def rows(self, tables: Mapping[str, Table]) -> dict[str, Ints]:
        """For each table that is looked up, the row that each joined row finds there, or -1."""
        sides = sides_of(tables)
        return {
            name: joins.looked_up(sides[self.base], sides[name], on).fill_null(-1).to_numpy()
            for name, on in self.links.items()
        }

    def columns(self, tables: Mapping[str, Table]) -> Iterator[tuple[str, str, str]]:
        """Each looked-up column's table, name and name in the join: `TABLE.NAME` where `NAME` is taken."""
        taken = set(tables[self.base].cells.columns)
        for name in self.links:
            roles = tables[name].spec.roles
            for column in (*roles.quasi, *roles.sensitive, *roles.keep):
                new = column
                while new in taken:
                    new = f"{name}.{new}"
                taken.add(new)
                yield name, column, new

    def table(self, tables: Mapping[str, Table]) -> Table:
        base, rows = tables[self.base], self.rows(tables)
        cells, settings, keep = [], dict(base.spec.columns), list(base.spec.roles.keep)
        typed = {"quasi": list(base.quasi), "sensitive": list(base.sensitive)}
        for name, old, new in self.columns(tables):
            other = tables[name]
            cells.append(other.cells[old].extend_constant("", 1).gather(rows[name]).alias(new))
            settings[new] = other.spec.column(old)
            if (role := role_of(other.spec.roles)[old]) == "keep":
                keep.append(new)
            else:
                column = next(column for column in getattr(other, role) if column.name == old)
                typed[role].append(replace(_gathered(column, rows[name]), name=new))
        named = {role: tuple(column.name for column in columns) for role, columns in typed.items()}
        roles = base.spec.roles.model_copy(update=named | {"keep": tuple(keep)})
        return replace(
            base,
            cells=base.cells.with_columns(cells),
            spec=base.spec.model_copy(update={"roles": roles, "columns": settings}),
            quasi=tuple(typed["quasi"]),
            sensitive=tuple(typed["sensitive"]),
        )


def _gathered(column: Column, rows: Ints) -> Column:
    if (rows < 0).any() and column.blank < 0:
        column = replace(column, labels=column.labels.extend_constant("", 1), values=np.append(column.values, np.nan))
    return replace(column, packed=np.append(column.codes, column.blank)[rows])


def joined_risk(tables: Mapping[str, Table], measured: JoinedRisk | None = None) -> JoinedRisk:
    """The checker's figures, `measured` now if they are not given, with what sensitive and kept columns add."""
    measured = measured or joins.measure(sides_of(tables))
    risks = []
    for risk in measured.tables:
        found = assess_table(Join.of(tables, risk.name).table(tables), [])
        if found.k != risk.joined_k:
            raise CohortveilError(
                "Two independent measurements of the joined tables disagree.",
                remedy="This is a fault in cohortveil. Please report it.",
            )
        risks.append(replace(risk, homogeneous=found.homogeneous, unique_with_kept=found.unique_with_kept))
    return replace(measured, tables=tuple(risks))


def with_joined(first: Assessment, tables: Mapping[str, Table], measured: JoinedRisk | None = None) -> Assessment:
    """The first table's assessment, with the risk of all the tables and the others' notes."""
    notes = [f"{name}: {note}" for name, table in list(tables.items())[1:] for note in (*table.notes, *table.doubts)]
    return replace(first, joined=joined_risk(tables, measured), notes=(*first.notes, *notes))
