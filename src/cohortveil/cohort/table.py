"""A table read against its plan: every column has a role, and those that matter have a type."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import field, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from cohortveil.cohort.codes import Bools, Ints, combine, row_with_each
from cohortveil.cohort.column import Column
from cohortveil.cohort.hierarchy import Hierarchy
from cohortveil.cohort.origin import Origin
from cohortveil.cohort.people import count_people
from cohortveil.runtime import Record
from cohortveil.spec import TablePlan
from cohortveil.spec.spec import Spec
from cohortveil.storage.cells import Cells

TYPED_ROLES = ("quasi", "facts", "sensitive")


class Table(Record):
    cells: Cells
    """Every cell as it was written."""
    plan: TablePlan
    """With every column named and typed."""
    origin: Origin
    quasi: tuple[Column, ...]
    sensitive: tuple[Column, ...]
    person: Ints
    """Each row's person, from 0. Without a person column, the row's own number."""
    facts: tuple[Column, ...] = ()
    """A sensitive one is among the sensitive columns too."""
    hierarchies: Mapping[str, Hierarchy] = field(default_factory=dict)
    kept_by_glob: tuple[str, ...] = ()
    others_by_glob: tuple[str, ...] = ()
    """The facts and sensitive columns that a glob took."""
    notes: tuple[str, ...] = ()
    caveats: tuple[str, ...] = ()
    """Reasons why l may be less than it seems."""
    taken: Ints | None = None
    """Each row's place among the rows that were read, unless all of them are here."""
    bundled: tuple[tuple[str, ...], ...] | None = None
    """All the facts, by the thing that they describe, where a larger table has shown that."""

    def __repr__(self) -> str:
        return f"<Table of {self.rows:,} rows and {self.cells.width} columns>"

    @property
    def spec(self) -> Spec:
        """The spec with every column named and typed."""
        return self.plan.to_spec()

    @property
    def typed(self) -> dict[str, Column]:
        """The quasi-identifiers, facts and sensitive columns."""
        return {column.name: column for column in (*self.quasi, *self.facts, *self.sensitive)}

    @property
    def rows(self) -> int:
        return self.cells.height

    @property
    def input_rows(self) -> Ints:
        """Each row's number in the input, from 1 under the header. Dropped duplicates count; empty rows do not."""
        return (np.arange(self.rows) if self.taken is None else self.taken) + 1

    @cached_property
    def people(self) -> int:
        return int(self.person.max(initial=-1)) + 1

    @property
    def unit(self) -> str:
        """What k counts."""
        return "people" if self.plan.roles.person else "rows"

    @cached_property
    def classes(self) -> Ints:
        """Each row's class: rows with equal quasi-identifiers share one."""
        return combine(column.codes for column in self.quasi) if self.quasi else np.zeros(self.rows, np.int64)

    def people_among(self, rows: Bools) -> int:
        return int(np.count_nonzero(np.bincount(self.person[rows])))

    def count_people(self, labels: Ints, at_least: int = 0) -> Ints:
        """The number of people under each label, for `at_least` so many labels."""
        return count_people(labels, self.person if self.people < self.rows else None, at_least)

    def person_names(self) -> pl.Series:
        """Whose each row is, in one of the input's spellings; with no person column, the row's number from 1."""
        return self.names_of_people().gather(self.person)

    def names_of_people(self) -> pl.Series:
        """The same for each person."""
        if (name := self.plan.roles.person) is None:
            return pl.int_range(1, self.rows + 1, eager=True)
        return self.cells.coded(name).take(row_with_each(self.person)).text.alias(name).str.strip_chars()

    def take(self, rows: Ints) -> "Table":
        """These rows as a table of their own."""
        return self._with(rows, Column.take)

    def part(self, rows: Ints) -> "Table":
        """These rows, with each column still measured against the whole."""
        return self._with(rows, Column.part)

    def with_typed(self, columns: Sequence[Column]) -> "Table":
        """With these in place of the typed columns of the same names."""
        typed = self.typed | {column.name: column for column in columns}
        roles: dict[str, Any] = {role: tuple(typed[old.name] for old in getattr(self, role)) for role in TYPED_ROLES}
        return replace(self, **roles)

    def _with(self, rows: Ints, cut: Callable[[Column, Ints], Column]) -> "Table":
        table = self.with_typed([cut(column, rows) for column in self.typed.values()])
        origin, person = self.origin.take(rows), combine([self.person[rows]])
        cells, taken = self.cells.take(rows), rows if self.taken is None else self.taken[rows]
        return replace(table, cells=cells, origin=origin, person=person, taken=taken)
