"""A table read against its spec: every column has a role, and those that matter have a type."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import chain
from typing import Any

import numpy as np
import polars as pl

from cohortveil.core.linked import refuse_linked
from cohortveil.core.roles import ROLES, entries, resolve_roles
from cohortveil.core.spec import Roles, Spec
from cohortveil.core.store import Cells
from cohortveil.core.threads import parallel_map
from cohortveil.table.codes import Bools, Ints, combine, row_with_each
from cohortveil.table.column import Column
from cohortveil.table.disclosing import resolve_disclosing
from cohortveil.table.doubts import check_quasi, sensitive_doubts
from cohortveil.table.duplicates import repeated_rows, repeats_note
from cohortveil.table.footprint import require_room_for
from cohortveil.table.hierarchy import Hierarchy
from cohortveil.table.kinds import read_column
from cohortveil.table.patients import read_patients
from cohortveil.table.people import count_people, read_people
from cohortveil.table.source import Source, Text


@dataclass(frozen=True, repr=False, eq=False)
class Table:
    cells: Cells
    """Every cell as it was written."""
    spec: Spec
    """The spec with every column named and typed."""
    source: Source
    quasi: tuple[Column, ...]
    sensitive: tuple[Column, ...]
    person: Ints
    """Each row's person, from 0. Without a person column, the row's own number."""
    hierarchies: Mapping[str, Hierarchy] = field(default_factory=dict)
    kept_by_glob: tuple[str, ...] = ()
    sensitive_by_glob: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    doubts: tuple[str, ...] = ()
    """Reasons why l may be less than it seems."""
    taken: Ints | None = None
    """Each row's place among the rows that were read, unless all of them are here."""

    def __repr__(self) -> str:
        return f"<Table of {self.rows:,} rows and {self.cells.width} columns>"

    @property
    def rows(self) -> int:
        return self.cells.height

    @property
    def input_rows(self) -> Ints:
        """Each row's number in the input, from 1 under the header. Dropped duplicates count; empty rows do not."""
        return (np.arange(self.rows) if self.taken is None else self.taken) + 1

    @cached_property
    def people(self) -> int:
        return int(self.person.max()) + 1

    @property
    def unit(self) -> str:
        """What k counts."""
        return "people" if self.spec.roles.person else "rows"

    @cached_property
    def classes(self) -> Ints:
        """Each row's class: rows with equal quasi-identifiers share one."""
        return combine(column.codes for column in self.quasi) if self.quasi else np.zeros(self.rows, np.int64)

    def people_among(self, rows: Bools) -> int:
        return len(np.unique(self.person[rows]))

    def count_people(self, labels: Ints, at_least: int = 0) -> Ints:
        """The number of people under each label, for `at_least` so many labels."""
        return count_people(labels, self.person if self.people < self.rows else None, at_least)

    def person_names(self) -> pl.Series:
        """Whose each row is, in one of the input's spellings; with no person column, the row's number from 1."""
        if (name := self.spec.roles.person) is None:
            return pl.int_range(1, self.rows + 1, eager=True)
        return self.cells[name].str.strip_chars().gather(row_with_each(self.person)[self.person])

    def take(self, rows: Ints) -> "Table":
        """These rows as a table of their own."""
        return self._with(rows, Column.take)

    def part(self, rows: Ints) -> "Table":
        """These rows, with each column still measured against the whole."""
        return self._with(rows, Column.part)

    def _with(self, rows: Ints, cut: Callable[[Column, Ints], Column]) -> "Table":
        quasi, sensitive = (tuple(cut(column, rows) for column in role) for role in (self.quasi, self.sensitive))
        source, person = self.source.take(rows), combine([self.person[rows]])
        cells, taken = self.cells.take(rows), rows if self.taken is None else self.taken[rows]
        return replace(self, cells=cells, source=source, quasi=quasi, sensitive=sensitive, person=person, taken=taken)


def read_table(data: Any, spec: Spec, need_quasi: bool = True) -> Table:
    """Read a path or a frame. Raises `BadInput` before any long work starts."""
    text = text_under(data, spec)
    cells, source = text.cells, text.source
    roles = resolve_roles(spec, cells.columns, source.name, need_quasi)
    widest = max(map(cells.bytes_of, cells.columns))
    require_room = partial(require_room_for, cells.height, source.name, len(roles.quasi) + len(roles.sensitive), widest)
    require_room()
    table = typed_table(text, spec, roles, lambda name, role: read_column(cells[name], spec.column(name), source, role))
    require_room()  # The labels are held by now, and a column of measurements may have millions.
    person, notes = read_people(cells, spec, source)
    table = replace(table, person=person, notes=(*table.notes, *notes))
    return table if spec.input.literal else _with_duplicates_settled(table)


def typed_table(
    text: Text, spec: Spec, roles: Roles, typed_as: Callable[[str, str], tuple[Column, str | None]]
) -> Table:
    """A table with no people yet. `typed_as` reads a column by its name and role."""
    source = text.source
    role = dict.fromkeys(roles.quasi, "quasi") | dict.fromkeys(roles.sensitive, "sensitive")
    read = parallel_map(lambda name: typed_as(name, role[name]), list(role), text.cells.height)
    columns = [column for column, _ in read]
    quasi, sensitive = columns[: len(roles.quasi)], columns[len(roles.quasi) :]
    for column in quasi:
        check_quasi(column, spec.column(column.name), source)
    typed = {
        column.name: spec.column(column.name).model_copy(update={"type": column.kind, **column.guessed})
        for column in columns
    }
    for column in sensitive:
        listed = resolve_disclosing(column, typed[column.name])
        typed[column.name] = typed[column.name].model_copy(update={"disclosing": listed})
    doubts = [doubt for column in sensitive for doubt in sensitive_doubts(column, typed[column.name], source)]
    guesses = [
        f'"{column.name}" is read with {key} = {json.dumps(value)}.'
        for column in columns
        for key, value in column.guessed.items()
    ]
    return Table(
        cells=text.cells,
        spec=spec.model_copy(update={"roles": roles, "columns": {**spec.columns, **typed}, "input": source.input}),
        source=source,
        quasi=tuple(quasi),
        sensitive=tuple(sensitive),
        person=np.zeros(0, np.int64),
        doubts=tuple(doubts),
        kept_by_glob=tuple(name for name in roles.keep if name not in spec.roles.keep),
        sensitive_by_glob=tuple(name for name in roles.sensitive if name not in spec.roles.sensitive),
        notes=(*text.notes, *(note for _, note in read if note), *guesses),
    )


def text_under(data: Any, spec: Spec) -> Text:
    """The table that this spec is about, untyped. The columns that it names help to find the sheet and the header."""
    refuse_linked(spec)  # A job that knows of linked tables asks with each table's own spec.
    return read_patients(data, spec.input, named_in(spec), spec.roles.person)


def named_in(spec: Spec) -> list[str]:
    return [name for role in ROLES for name in entries(spec.roles, role) if not set(name) & set("*?[")]


def _with_duplicates_settled(table: Table) -> Table:
    roles = table.spec.roles
    known = chain([table.classes], (column.codes for column in table.sensitive), [table.person] if roles.person else [])
    repeats = repeated_rows(known, table.cells.select(*roles.identifier, *roles.keep))
    if len(repeats) and table.spec.input.drop_duplicates:
        table = table.take(np.delete(np.arange(table.rows), repeats))
    return replace(table, notes=(*table.notes, *repeats_note(len(repeats), table.spec)))
