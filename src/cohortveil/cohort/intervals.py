"""Generated hierarchies: nested intervals for numbers and ordinals, and the calendar for dates."""

import datetime
from math import ceil, floor, log2, log10

import numpy as np
import polars as pl

from cohortveil.cohort.codes import Floats
from cohortveil.cohort.column import SECONDS_A_DAY, Column
from cohortveil.cohort.hierarchy import Hierarchy
from cohortveil.spec import ColumnSpec

_FINEST_BANDS = 32
_YEAR_WIDTHS = (5, 10, 20)


def generate(column: Column, settings: ColumnSpec) -> Hierarchy:
    """Values at or above `top`, and below `bottom`, are pooled at every level."""
    top, bottom = _limit(column, settings.top, np.inf), _limit(column, settings.bottom, -np.inf)
    known = np.nan_to_num(column.values)
    if column.kind == "number":
        bands = [_bands(column, known, width, bottom, top) for width in settings.widths or _widths(column, bottom, top)]
    elif column.kind == "date":
        bands = _calendar(column, settings.widths or _YEAR_WIDTHS)
    else:
        bands = _runs(column) if column.ordered else []
    return Hierarchy.over(column, [pool_ends(column, settings, level) for level in (column.labels, *bands)])


def pool_ends(column: Column, settings: ColumnSpec, labels: pl.Series) -> pl.Series:
    """Top and bottom coding of a label for each code."""
    pooled, top, bottom = labels.clone(), settings.top, settings.bottom
    if top is not None:
        pooled.scatter(np.flatnonzero(column.values >= _limit(column, top, 0)), f"{_plain(top)}+")
    if bottom is not None:
        pooled.scatter(np.flatnonzero(column.values < _limit(column, bottom, 0)), f"<{_plain(bottom)}")
    return pooled


def _plain(limit: float | datetime.date) -> str:
    return str(limit).removesuffix(".0")


def _limit(column: Column, limit: float | datetime.date | None, default: float) -> float:
    if isinstance(limit, datetime.date):
        return (limit - datetime.date(1970, 1, 1)).days * (SECONDS_A_DAY if column.timed else 1)
    return default if limit is None else limit


def round_width(least: float) -> float:
    """The first of 1, 2, 5, 10, 20 and so on, and of their tenths, that is not under `least`."""
    power = 10.0 ** floor(log10(least))
    return next(power * digit for digit in (1, 2, 5, 10) if power * digit >= least * (1 - 1e-9))


def _widths(column: Column, bottom: float, top: float) -> list[float]:
    """A round width that gives at most about 32 bands, and its doubles."""
    inside = column.values[(column.values >= bottom) & (column.values < top)]
    if len(inside) < 3:
        return []
    span = inside[-1] - inside[0]
    width = round_width(max(span / _FINEST_BANDS, 2 * column.step()))
    return [width * 2**doublings for doublings in range(max(ceil(log2(span / width)), 1))]


def _bands(column: Column, values: Floats, width: float, bottom: float, top: float) -> pl.Series:
    if column.decimals is None:
        index = np.floor(values / width)
        low, high = np.maximum(index * width, bottom), np.minimum((index + 1) * width, top)
        return "[" + column.write(low) + ", " + column.write(high) + ")"
    # In whole units of the last digit, so that no value falls on the wrong side of an edge.
    units = 10.0**column.decimals
    size = np.round(width * units, 6)
    index = np.floor(np.rint(values * units) / size)
    low = np.ceil(np.maximum(index * size, np.round(bottom * units, 6)))
    high = np.ceil(np.minimum((index + 1) * size, np.round(top * units, 6))) - 1
    return "[" + column.write(low / units) + ", " + column.write(high / units) + "]"


def _calendar(column: Column, widths: tuple[float, ...]) -> list[pl.Series]:
    days = column.labels.str.head(10)
    year, month = days.str.head(4), days.str.slice(5, 2).cast(pl.Int64, strict=False)
    levels = [
        *([days] if column.timed else []),
        days.str.head(7),
        year + "-Q" + ((month + 2) // 3).cast(pl.String),
        year,
    ]
    for width in map(ceil, widths):
        first = year.cast(pl.Int64, strict=False) // width * width
        levels.append("[" + first.cast(pl.String) + ", " + (first + width - 1).cast(pl.String) + "]")
    return levels


def _runs(column: Column) -> list[pl.Series]:
    count, codes = int(np.count_nonzero(~np.isnan(column.values))), np.arange(len(column.values))
    levels = []
    for size in (2**power for power in range(1, ceil(log2(max(count, 1))))):
        first = np.minimum(codes // size * size, count - 1)
        low, high = column.labels.gather(first), column.labels.gather(np.minimum(first + size, count) - 1)
        levels.append(low.zip_with(low == high, low + " to " + high))
    return levels
