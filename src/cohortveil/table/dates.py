"""Reads dates in one spelling for the whole column, and stops where day and month could be swapped."""

import re

import numpy as np
import polars as pl

from cohortveil.core.errors import BadInput
from cohortveil.core.spec import ColumnSpec
from cohortveil.table.column import SECONDS_A_DAY, Column, rank_values, write_dates
from cohortveil.table.source import Source

LOOKS_LIKE_DATE = (
    r"^(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](\d{4}|\d\d)"
    r"|\d\d?[- ]?[A-Za-z]{3,9}[- ]?\d{4}|\d\d?-[A-Za-z]{3}-\d\d|[A-Za-z]{3,9} \d\d?, \d{4})([ T]\d\d?:\d\d.*)?$"
)
_DAYS = [
    *(mark.join(parts) for mark in "-/." for parts in (("%Y", "%m", "%d"), ("%d", "%m", "%Y"), ("%m", "%d", "%Y"))),
    *("%Y%m%d", "%d-%b-%Y", "%d%b%Y", "%d %B %Y", "%B %d, %Y"),
]
_TIMES = [
    "",
    " %H:%M:%S%.f",
    "T%H:%M:%S%.f",
    "T%H:%M:%S%.fZ",
    "T%H:%M:%S%.f%:z",
    " %H:%M:%S%.f%:z",
    " %H:%M",
    "T%H:%M",
    " %I:%M %p",
]
_YEAR_1000 = -30_610_224_000  # In seconds. An earlier year is a two-digit one, whose century is unknown.


def read_dates(cells: pl.Series, settings: ColumnSpec, source: Source) -> Column:
    """`cells` are trimmed, and null where blank. The labels are in ISO 8601, whatever was read."""
    readings = [_parse(cells, [settings.format])] if settings.format else _readings(cells)
    seconds = min(readings, key=pl.Series.null_count)
    bad = cells.is_not_null() & seconds.is_null()
    if bad.any():
        raise BadInput(
            "not a date in the column's format.",
            where=source.locate(cells.name, bad.arg_true()[0]),
            remedy='Correct the cell, give the column a format such as "%d/%m/%Y", or give it type = "category".',
        )
    if any(other.null_count() == seconds.null_count() and not other.equals(seconds) for other in readings):
        raise BadInput(
            "the dates can be read day first or month first.",
            where=source.locate(cells.name),
            remedy='Give the column a format, such as format = "%d/%m/%Y" or format = "%m/%d/%Y".',
        )
    timed = bool((seconds % SECONDS_A_DAY != 0).any())
    codes, values, _ = rank_values(seconds.cast(pl.Float64).to_numpy() / (1 if timed else SECONDS_A_DAY))
    labels = write_dates(pl.Series(cells.name, values).fill_nan(None), timed)
    return Column(cells.name, "date", codes, labels, values.astype(np.float64), timed=timed)


def _readings(cells: pl.Series) -> list[pl.Series]:
    """The column under each spelling of the day that fits any of its first cells."""
    sample = cells.drop_nulls().head(20)
    times = _TIMES if cells.str.contains(":", literal=True).any() else [""]
    spellings = [[day + time for time in times] for day in _DAYS]
    fitting = [formats for formats in spellings if _parse(sample, formats).is_not_null().any()]
    return [_parse(cells, formats) for formats in fitting or spellings[:1]]


def _parse(cells: pl.Series, formats: list[str]) -> pl.Series:
    """Seconds since 1970, and null where no format fits."""
    seconds = pl.repeat(None, len(cells), dtype=pl.Int64, eager=True)
    for spelling in formats:
        if seconds.null_count() == cells.null_count():
            break
        try:
            parsed = cells.str.to_datetime(re.sub(r"\.%f", "%.f", spelling), strict=False, time_unit="ms").dt.epoch("s")
        except pl.exceptions.PolarsError:
            continue
        seconds = seconds.fill_null(pl.select(pl.when(parsed >= _YEAR_1000).then(parsed)).to_series())
    return seconds
