"""What every database has in common: its tables' names, and their rows as the text that a CSV file would hold."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import polars as pl

from cohortveil.cohort import Origin
from cohortveil.runtime import BadInput, memory
from cohortveil.runtime.errors import hiding_library_errors
from cohortveil.sources.catalogue import Extract, Reference
from cohortveil.sources.limits import require_room_for, require_short_cells
from cohortveil.sources.located import Located, with_digest
from cohortveil.sources.text import Text, clean_header, require_rows
from cohortveil.spec import Input
from cohortveil.storage.cells import Cells

FLOAT, MOMENT = ".0", " 00:00:00"
"""The endings that a column of such a type loses if all its cells have them, as in a frame."""
_MOST_CELLS = 2**19


class Relation(NamedTuple):
    """A table or a view."""

    schema: str
    name: str
    catalog: str = ""

    @property
    def sql(self) -> str:
        return ".".join(map(quote, filter(None, (self.catalog, self.schema, self.name))))


class Field(NamedTuple):
    name: str
    sql: str
    """What to select for it."""
    ending: str = ""


class Reader(NamedTuple):
    """One connection, inside its snapshot."""

    list_fields: Callable[[Relation], list[Field]]
    fetch: Callable[[str, int], Iterable[pl.DataFrame]]
    """A query's rows as text, about so many at a time."""
    failure: str
    """Why a table may not be readable, and what to do."""


ForeignKey = tuple[Relation, str, Relation, str]


def quote(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def as_extract(name: str, relations: Sequence[Relation], keys: Iterable[ForeignKey], reader: Reader) -> Extract:
    """Tables that share a name are called SCHEMA.TABLE."""
    alike = Counter(each.name for each in relations)
    called = {each: each.name if alike[each.name] == 1 else f"{each.schema}.{each.name}" for each in relations}
    tables = {own: Located(partial(_read, reader, each, f'{name}, table "{own}"')) for each, own in called.items()}
    references = (
        Reference(called[table], column, called[parent], parent_column)
        for table, column, parent, parent_column in keys
        if table in called and parent in called
    )
    return Extract(name, tables, tuple(dict.fromkeys(references)))


def _read(reader: Reader, relation: Relation, name: str, settings: Input, _: set[str]) -> Text:
    origin = Origin.of_rows(name, settings)
    with hiding_library_errors(BadInput("cannot be read.", where=name, remedy=reader.failure)):
        fields = reader.list_fields(relation)
        require_rows(len(fields), name)
        header = clean_header([field.name for field in fields], name, settings.number_repeated_names)
        columns = ", ".join(f"{field.sql} AS c{at}" for at, field in enumerate(fields))
        rows = max(min(memory.PIECE, _MOST_CELLS) // len(fields), 1)
        pieces = _vet(reader.fetch(f"SELECT {columns} FROM {relation.sql}", rows), header, origin)
        cells = Cells.of_pieces(pieces)
    for column, field in zip(header, fields, strict=True):
        cells = _without_ending(cells, column, field.ending, settings.literal) if field.ending else cells
    return with_digest(Text(cells, origin))


def _vet(pieces: Iterable[pl.DataFrame], header: list[str], origin: Origin) -> Iterator[pl.DataFrame]:
    rows = 0
    for piece in (piece for piece in pieces if piece.height):
        named = [column.cast(pl.String).fill_null("").alias(name) for name, column in zip(header, piece, strict=True)]
        for column in named:
            require_short_cells(column, lambda name, row, above=rows: origin.locate(name, above + row))  # type: ignore[misc]
        require_room_for(rows := rows + piece.height, origin.name)
        yield pl.DataFrame(named)
    require_rows(rows, origin.name)


def _without_ending(cells: Cells, name: str, ending: str, literal: bool) -> Cells:
    texts = cells.coded(name).texts
    if not (literal or (texts.str.ends_with(ending) | (texts == "")).all()):
        return cells
    return cells.with_cells(cells.select(name).mapped(lambda column: column.str.strip_suffix(ending)))
