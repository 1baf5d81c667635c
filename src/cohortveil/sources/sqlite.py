"""Opens an SQLite file, read-only and in one transaction."""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path

import polars as pl

from cohortveil.runtime import BadInput
from cohortveil.runtime.errors import hiding_library_errors
from cohortveil.sources.catalogue import Extract
from cohortveil.sources.databases import FLOAT, MOMENT, Field, ForeignKey, Reader, Relation, as_extract, quote
from cohortveil.sources.frames import read_bytes_as_text

_TABLES = "SELECT name, type FROM sqlite_master WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*' ORDER BY 1"
_ENDINGS = {"REAL|FLOA|DOUB": FLOAT, "DATE|TIMESTAMP": MOMENT}
_FAILURE = "The file may be damaged, its text may not be Unicode, or a view may be out of date. Export it again."


@contextmanager
def open_sqlite(path: Path) -> Iterator[Extract]:
    refusal = BadInput(
        "cannot be read as an SQLite database: it is damaged, or another program is writing to it.",
        where=str(path),
        remedy="Close that program, or copy or export the database again.",
    )
    with ExitStack() as stack:
        with hiding_library_errors(refusal):
            link = stack.enter_context(closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)))
            link.execute("PRAGMA trusted_schema = OFF")
            link.execute("BEGIN")
            kinds = {Relation("main", name): kind for name, kind in link.execute(_TABLES)}
            keys = list(_list_keys(link, [each for each, kind in kinds.items() if kind == "table"]))
        reader = Reader(partial(_list_fields, link), partial(_fetch, link), _FAILURE)
        yield as_extract(str(path), list(kinds), keys, reader)


def _list_keys(link: sqlite3.Connection, tables: list[Relation]) -> Iterator[ForeignKey]:
    """A key may spell its parent in another case, and names no column where it means the primary key."""
    parents = {table.name.lower(): table for table in tables}
    for table in tables:
        query = 'SELECT "table", "from", "to", seq FROM pragma_foreign_key_list(?) ORDER BY id, seq'
        for name, column, to, at in link.execute(query, [table.name]).fetchall():
            if parent := parents.get(name.lower()):
                query = "SELECT name FROM pragma_table_info(?) WHERE name = ? COLLATE NOCASE OR pk = ?"
                for (found,) in link.execute(query, [parent.name, to, None if to else at + 1]):
                    yield table, column, parent, found


def _list_fields(link: sqlite3.Connection, relation: Relation) -> list[Field]:
    found = link.execute("SELECT name, type FROM pragma_table_xinfo(?) WHERE hidden != 1", [relation.name])
    return [
        Field(
            name,
            f"{quote(relation.name)}.{quote(name)}",
            next((ending for kinds, ending in _ENDINGS.items() if re.search(kinds, kind.upper())), ""),
        )
        for name, kind in found
    ]


def _fetch(link: sqlite3.Connection, query: str, rows: int) -> Iterator[pl.DataFrame]:
    """Any column may hold values of any type."""
    cursor = link.execute(query)
    while batch := cursor.fetchmany(rows):
        columns = enumerate(zip(*batch, strict=True))
        yield pl.DataFrame([pl.Series(str(at), list(map(_write, cells)), pl.String) for at, cells in columns])


def _write(cell: object) -> str:
    if isinstance(cell, bytes):
        return read_bytes_as_text(cell) or cell.hex()
    return "" if cell is None else str(cell)
