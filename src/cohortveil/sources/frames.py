"""Turns a polars or pandas frame into the text that a file of it would hold."""

import re
from collections.abc import Callable, Sequence
from datetime import datetime, time, timedelta
from functools import partial
from typing import Any
from uuid import UUID

import polars as pl

from cohortveil.cohort import Origin
from cohortveil.runtime import BadInput
from cohortveil.runtime.engine import is_spark_frame
from cohortveil.sources.limits import require_short_cells
from cohortveil.sources.text import Text, clean_header, require_rows
from cohortveil.sources.times import write_clock, write_durations
from cohortveil.spec import Input
from cohortveil.storage.cells import Cells
from cohortveil.storage.coded import Coded

NAME = "the data frame"


def read_frame(frame: Any, settings: Input, called: str = NAME) -> Text:
    if isinstance(frame, pl.LazyFrame):
        frame = frame.collect()
    if isinstance(frame, pl.DataFrame):
        columns = frame.get_columns()
    elif hasattr(frame, "iloc") and hasattr(frame, "columns"):
        columns = [_from_pandas(frame.iloc[:, at]) for at in range(frame.shape[1])]
    elif is_spark_frame(frame):
        raise BadInput("Only assess and release take a Spark frame.", remedy="Write it as Parquet, and give the path.")
    else:
        raise BadInput(f"A {type(frame).__name__} is not a table.", remedy="Give a path, or a polars or pandas frame.")
    origin = Origin(called, lambda row: f"row {row} (counting from 0)", settings)
    return text_of([str(name) for name in frame.columns], columns.__getitem__, len(frame), origin)


def text_of(names: Sequence[str], column_at: Callable[[int], pl.Series], rows: int, origin: Origin) -> Text:
    """Each column is asked for once, by its place."""
    header = clean_header(names, origin.name, origin.input.number_repeated_names)
    require_rows(rows if header else 0, origin.name)

    def text(at: int) -> Coded:
        column = column_at(at).alias(header[at])
        plain = origin.input.literal or is_plain(column)
        return Coded(require_short_cells(as_text(column, origin.locate(column.name), plain), origin.locate))

    return Text(Cells.of_columns({name: partial(text, at) for at, name in enumerate(header)}, rows), origin)


def _from_pandas(column: Any) -> pl.Series:
    if getattr(column.dtype, "tz", None):
        column = column.dt.tz_localize(None)
    if column.dtype.kind in "iufbM" and type(column.dtype).__module__.startswith("numpy"):
        return pl.Series(column.to_numpy(dtype="M8[us]" if column.dtype.kind == "M" else None))
    # Object columns may mix types, and a library's complaint about that would quote a cell.
    return pl.Series(
        [None if gap else _write_cell(cell) for cell, gap in zip(column, column.isna(), strict=True)], dtype=pl.String
    )


def _write_cell(cell: Any) -> str:
    if isinstance(cell, timedelta):
        return write_clock(cell // timedelta(microseconds=1))
    if isinstance(cell, bytes) and (text := read_bytes_as_text(cell)) is not None:
        return text
    return str(cell.replace(tzinfo=None) if isinstance(cell, datetime | time) else cell)


def read_bytes_as_text(cell: bytes) -> str | None:
    """Some writers do not mark their text as text, and a UUID is stored as sixteen bytes."""
    text = cell.decode(errors="replace")
    if not re.search(r"[\0-\x08\x0e-\x1f\ufffd]", text):
        return text
    return str(UUID(bytes=cell)) if len(cell) == 16 else None


def is_plain(column: pl.Series) -> bool:
    """Whether floats are all whole, or times all midnights. One blank turns a pandas column of 40 into 40.0."""
    if column.dtype.is_float():
        return column.fill_nan(None).cast(pl.String).str.ends_with(".0").all()
    return column.dtype != pl.Datetime or (column.dt.time() == time.min).all()


def as_text(column: pl.Series, where: str, plain: bool) -> pl.Series:
    """With `plain`, a whole float loses its ".0" and a midnight its time. A time keeps its own clock, with no zone."""
    if isinstance(column.dtype, pl.BaseExtension) and column.dtype.ext_name().startswith("arrow."):
        column = column.ext.storage()
    if column.dtype.is_float():
        text = column.fill_nan(None).cast(pl.String)
        text = text.str.strip_suffix(".0") if plain else text
    elif column.dtype == pl.Datetime:
        text = column.dt.to_string("%Y-%m-%d %H:%M:%S%.f")
        text = text.str.strip_suffix(" 00:00:00") if plain else text
    elif column.dtype == pl.Time:
        text = column.dt.to_string("%H:%M:%S%.f")
    elif column.dtype == pl.Duration:
        text = write_durations(column.dt.total_microseconds())
    elif column.dtype == pl.Binary:
        text = pl.Series(column.name, [read_bytes_as_text(cell or b"") for cell in column], pl.String)
        if text.has_nulls():
            raise _other_type(where)
    elif column.dtype.is_nested() or isinstance(column.dtype, pl.Object | pl.BaseExtension):
        raise _other_type(where)
    else:
        text = column.cast(pl.String)
    return text.fill_null("")


def _other_type(where: str) -> BadInput:
    return BadInput(
        "holds neither text, numbers nor dates.", where=where, remedy="Convert the column to text, or leave it out."
    )
