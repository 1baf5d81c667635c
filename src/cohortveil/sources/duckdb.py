"""Opens a DuckDB file, read-only and in one transaction. It may read no other file, and fetch nothing."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from cohortveil.runtime import BadInput, import_extra
from cohortveil.runtime.errors import hiding_library_errors
from cohortveil.sources.catalogue import Extract
from cohortveil.sources.databases import FLOAT, MOMENT, Field, Reader, Relation, as_extract, quote

_SETTINGS = dict.fromkeys(
    ("enable_external_access", "autoinstall_known_extensions", "autoload_known_extensions"), False
)
_TABLES = """SELECT table_schema, table_name, table_catalog FROM information_schema.tables
WHERE table_catalog = current_database() ORDER BY 1, 2"""
_KEYS = """SELECT database_name, schema_name, table_name, unnest(constraint_column_names), referenced_table,
unnest(referenced_column_names) FROM duckdb_constraints() WHERE constraint_type = 'FOREIGN KEY'"""
_FAILURE = "The file may be damaged. A view that is out of date, or reads other files, must be made a table first."


@contextmanager
def open_duckdb(path: Path) -> Iterator[Extract]:
    duckdb, _ = (import_extra(module, "databases", str(path)) for module in ("duckdb", "pyarrow"))
    refusal = BadInput(
        "cannot be read as a DuckDB database: it is open for writing elsewhere, damaged, or from a later DuckDB.",
        where=str(path),
        remedy="Close it wherever it is open. Otherwise upgrade duckdb, or copy or export the database again.",
    )
    with ExitStack() as stack:
        with hiding_library_errors(refusal):
            link = stack.enter_context(duckdb.connect(str(path.resolve()), read_only=True, config=_SETTINGS))
            link.execute("SET enable_progress_bar = false").begin()
            relations = [Relation(*row) for row in link.execute(_TABLES).fetchall()]
            keys = [
                (Relation(schema, table, catalog), column, Relation(schema, parent, catalog), to)
                for catalog, schema, table, column, parent, to in link.execute(_KEYS).fetchall()
            ]
        reader = Reader(partial(_list_fields, link), partial(_fetch, link), _FAILURE)
        yield as_extract(str(path), relations, keys, reader)


def _list_fields(link: Any, relation: Relation) -> list[Field]:
    return [_field(*row[:2]) for row in link.execute(f"DESCRIBE SELECT * FROM {relation.sql}").fetchall()]


def _field(name: str, kind: str) -> Field:
    if kind in ("FLOAT", "DOUBLE"):
        return Field(name, f"CASE WHEN NOT isnan({quote(name)}) THEN {quote(name)}::VARCHAR END", FLOAT)
    if kind == "TIMESTAMP WITH TIME ZONE":
        return Field(name, f"{quote(name)}::TIMESTAMP::VARCHAR", MOMENT)
    return Field(name, f"{quote(name)}::VARCHAR", MOMENT if kind.startswith("TIMESTAMP") else "")


def _fetch(link: Any, query: str, rows: int) -> Iterator[pl.DataFrame]:
    return map(pl.DataFrame, link.sql(query).to_arrow_reader(rows))
