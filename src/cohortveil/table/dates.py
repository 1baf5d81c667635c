"""Reads dates in any usual spelling, and stops where day and month could be swapped."""

import re

import numpy as np
import polars as pl

from cohortveil.core.errors import BadInput
from cohortveil.core.spec import ColumnSpec
from cohortveil.table.codes import rank_values
from cohortveil.table.column import SECONDS_A_DAY, Column, write_dates
from cohortveil.table.source import Source

LOOKS_LIKE_DATE = (
    r"^(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](\d{4}|\d\d)"
    r"|\d\d?[-/ ]?[A-Za-z]{3,9}[-/ ]?\d{4}|\d\d?-[A-Za-z]{3}-\d\d|[A-Za-z]{3,9} \d\d?,? \d{4})([ T:]\d\d?:\d\d.*)?$"
)
_PLAIN_DAYS = [
    *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y%m%d"),
    *("%d-%b-%Y", "%d%b%Y", "%d %B %Y", "%d/%b/%Y", "%B %d, %Y", "%B %d %Y"),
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
    " %I:%M:%S %p",
    ":%H:%M:%S%.f",
]
EXCEL = "excel"
_SERIAL_1970, _LAST_DAY = 25_569, 2_958_465
_YEAR_1000 = -30_610_224_000  # In seconds. An earlier year is a two-digit one, whose century is unknown.


def read_dates(cells: pl.Series, settings: ColumnSpec, source: Source) -> Column:
    """`cells` are trimmed, and null where blank. The labels are in ISO 8601, whatever was read."""
    if settings.format == EXCEL:
        seconds, used = _from_serials(cells, source), [EXCEL]
    else:
        seconds, used = _parse(cells, [settings.format]) if settings.format else _guess(cells, source)
    bad = cells.is_not_null() & seconds.is_null()
    if bad.any():
        raise BadInput(
            "not a date in the column's format, or its year has two digits.",
            where=source.locate(cells.name, bad.arg_true()[0]),
            remedy='Correct the cell, give the column a format such as "%d/%m/%Y" or "excel", or type = "category".',
        )
    guessed = {"format": used[0]} if len(used) == 1 and not (settings.format or used[0].startswith("%Y-")) else {}
    timed = bool((seconds % SECONDS_A_DAY != 0).any())
    codes, values, _ = rank_values(seconds.cast(pl.Float64).to_numpy() / (1 if timed else SECONDS_A_DAY))
    labels = write_dates(pl.Series(cells.name, values).fill_nan(None), timed)
    return Column(cells.name, "date", codes, labels, values.astype(np.float64), timed=timed, guessed=guessed)


def _from_serials(cells: pl.Series, source: Source) -> pl.Series:
    """Days as Excel counts them from 1900, among any dates that are spelt out. Its day 60 never was."""
    days = cells.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    known = (
        pl.when(days.is_between(1, 60, closed="left")).then(days + 1).when(days.is_between(61, _LAST_DAY)).then(days)
    )
    seconds = pl.select(((known - _SERIAL_1970) * SECONDS_A_DAY).round().cast(pl.Int64)).to_series()
    return seconds.fill_null(_guess(cells.set(days.is_not_null(), None), source)[0])


def _guess(cells: pl.Series, source: Source) -> tuple[pl.Series, list[str]]:
    """Spellings may be mixed, but those with one mark between day and month must all have them in one order."""
    times = _TIMES if cells.str.contains(":", literal=True).any() else [""]
    seconds, used = _parse(cells, [_PLAIN_DAYS[0] + time for time in times])
    if seconds.null_count() == cells.null_count():
        return seconds, used
    for mark in "-/.":
        some = cells.set(~cells.str.contains(rf"^\d\d?[{mark}]\d\d?[{mark}]").fill_null(False), None)
        orders = (f"%d{mark}%m{mark}%Y", f"%m{mark}%d{mark}%Y")
        readings = [_parse(some, [day + time for time in times]) for day in orders]
        (best, formats), (other, _) = sorted(readings, key=lambda reading: reading[0].null_count())
        if best.null_count() == other.null_count() == some.null_count() and not best.equals(other):
            raise BadInput(
                "the dates can be read day first or month first.",
                where=source.locate(cells.name),
                remedy=f'Give the column format = "{formats[0]}" or format = "{readings[1][1][0]}".',
            )
        seconds, used = seconds.fill_null(best), used + formats
    rest, formats = _parse(
        cells.set(seconds.is_not_null(), None), [day + time for day in _PLAIN_DAYS[1:] for time in times]
    )
    return seconds.fill_null(rest), used + formats


def _parse(cells: pl.Series, formats: list[str]) -> tuple[pl.Series, list[str]]:
    """Seconds since 1970, and null where no format fits; and the formats that did fit."""
    seconds, used = pl.repeat(None, len(cells), dtype=pl.Int64, eager=True), []
    for spelling in formats:
        if (unread := seconds.null_count()) == cells.null_count():
            break
        try:
            parsed = cells.str.to_datetime(re.sub(r"\.%f", "%.f", spelling), strict=False, time_unit="ms").dt.epoch("s")
        except pl.exceptions.PolarsError:
            continue
        seconds = seconds.fill_null(pl.select(pl.when(parsed >= _YEAR_1000).then(parsed)).to_series())
        used += [spelling] if seconds.null_count() < unread else []
    return seconds, used
