"""Opens a PostgreSQL database, read-only and in one snapshot. No part of its address is ever repeated."""

import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import Any

import polars as pl

from cohortveil.runtime import BadInput, import_extra
from cohortveil.runtime.errors import hiding_library_errors
from cohortveil.sources.catalogue import Extract
from cohortveil.sources.databases import MOMENT, Field, Reader, Relation, as_extract, quote

NAME = "the PostgreSQL database"

_SCHEME = re.compile(r"(?i)postgres(ql)?(\+\w+)?://")
_SECONDS_TO_CONNECT = 15
_SETUP = (
    "BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY",
    "SET LOCAL DateStyle = ISO",
    "SET LOCAL extra_float_digits = 1",
    # With these, a table that has not changed gives its rows in the same order, which a release's private/ relies on.
    "SET LOCAL synchronize_seqscans = off",
    "SET LOCAL max_parallel_workers_per_gather = 0",
)
_TABLES = """SELECT n.nspname::text, c.relname::text, n.nspname = ANY (current_schemas(false))
FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND NOT c.relispartition AND n.nspname !~ '^(pg_|information_schema$)'
AND has_schema_privilege(n.oid, 'USAGE') AND has_table_privilege(c.oid, 'SELECT')
AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = c.oid AND deptype = 'e')
ORDER BY 1, 2"""
_KEYS = """SELECT n.nspname::text, c.relname::text, a.attname::text, pn.nspname::text, p.relname::text, pa.attname::text
FROM pg_constraint k CROSS JOIN unnest(k.conkey, k.confkey) AS pair (own, theirs)
JOIN pg_class c ON c.oid = k.conrelid JOIN pg_namespace n ON n.oid = c.relnamespace
JOIN pg_class p ON p.oid = k.confrelid JOIN pg_namespace pn ON pn.oid = p.relnamespace
JOIN pg_attribute a ON (a.attrelid, a.attnum) = (c.oid, own)
JOIN pg_attribute pa ON (pa.attrelid, pa.attnum) = (p.oid, theirs)
WHERE k.contype = 'f' ORDER BY 1, 2, 3"""
_FIELDS = """SELECT attname::text, coalesce(nullif(typbasetype, 0), atttypid)::regtype::text
FROM pg_attribute JOIN pg_type ON pg_type.oid = atttypid
WHERE attrelid = $1::text::regclass AND attnum > 0 AND NOT attisdropped ORDER BY attnum"""

_FORM = "Write postgresql://USER@HOST:PORT/DATABASE."
_WHY_NOT = {
    r"authentication failed|no password supplied|role .* does not exist|pg_hba": (
        "the server refused the user or the password.",
        "Check both. The password can go in PGPASSWORD or in the .pgpass file, and then need not be in the address.",
    ),
    r"database .* does not exist": ("the server has no database of that name.", f"Check the name. {_FORM}"),
    r"Connection refused|timeout expired|could not translate host|No such file|unreachable|No route": (
        "the connection was refused, or nothing answered.",
        "Check the host and the port, and that the server is running.",
    ),
    "": ("no connection could be made.", f"{_FORM} Try the same address in psql, which says more."),
}
_FAILURE = "The connection may have been lost, or the server's time limit reached. Try to select it whole in psql."


def is_address(data: Any) -> bool:
    return isinstance(data, str) and bool(_SCHEME.match(data))


@contextmanager
def open_postgres(address: str) -> Iterator[Extract]:
    """It has the tables on the search path or, if there are none, all that the user may read."""
    with ExitStack() as stack:
        link = _connect(address)
        stack.callback(_close, link)
        with hiding_library_errors(BadInput("its list of tables cannot be read.", where=NAME, remedy=_FAILURE)):
            for statement in _SETUP:
                _ask(link, statement)
            found = _ask(link, _TABLES)
            keys = [(Relation(*row[:2]), row[2], Relation(*row[3:5]), row[5]) for row in _ask(link, _KEYS)]
        relations = [Relation(*row[:2]) for row in [row for row in found if row[2]] or found]
        yield as_extract(NAME, relations, keys, Reader(partial(_list_fields, link), partial(_fetch, link), _FAILURE))


def _connect(address: str) -> Any:
    _, driver = (import_extra(module, "databases", NAME) for module in ("pyarrow", "adbc_driver_postgresql.dbapi"))
    rest = _SCHEME.sub("", address, count=1)
    if re.match(r"[^/@]*@[^?]*@|[^/@]*/[^?]*@", rest):  # Part of the password would be looked up as a host.
        raise BadInput(
            "its address has an @ or a / in the user or the password.",
            where=NAME,
            remedy="Write those as %40 and %2F, or put the password in PGPASSWORD.",
        )
    if "connect_timeout=" not in rest:
        rest += f"{'&' if '?' in rest.rpartition('@')[2] else '?'}connect_timeout={_SECONDS_TO_CONNECT}"
    try:
        return driver.connect(f"postgresql://{rest}", autocommit=True)  # So the only transaction is the one of _SETUP.
    except Exception as error:
        problem, remedy = next(words for signs, words in _WHY_NOT.items() if re.search(signs, str(error)))
    raise BadInput(problem, where=NAME, remedy=remedy)  # Out here, it does not carry the driver's error with it.


def _close(link: Any) -> None:
    with suppress(Exception):  # A connection that was lost has nothing left to close.
        link.close()


def _ask(link: Any, query: str, *values: str) -> list[Any]:
    with link.cursor() as cursor:
        cursor.execute(query, values or None)
        return cursor.fetchall() if cursor.description else []


def _list_fields(link: Any, relation: Relation) -> list[Field]:
    return [_field(*row) for row in _ask(link, _FIELDS, relation.sql)]


def _field(name: str, kind: str) -> Field:
    if kind in ("real", "double precision", "numeric"):
        return Field(name, f"nullif({quote(name)}::text, 'NaN')")
    if kind.startswith("timestamp") and not kind.endswith("[]"):
        return Field(name, f"{quote(name)}::timestamp::text", MOMENT)
    return Field(name, f"{quote(name)}::text")


def _fetch(link: Any, query: str, _: int) -> Iterator[pl.DataFrame]:
    """The driver sizes its own batches. A table that fails leaves the snapshot for the others."""
    _ask(link, "SAVEPOINT reading")
    try:
        with link.cursor() as cursor:
            cursor.execute(query)
            yield from map(pl.DataFrame, cursor.fetch_record_batch())
    finally:
        with suppress(Exception):
            _ask(link, "ROLLBACK TO SAVEPOINT reading")
