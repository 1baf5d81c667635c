"""Reads numbers as people write them, and stops where a spelling could mean two things."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from cohortveil.cohort.codes import Floats, rank_values
from cohortveil.cohort.column import Column
from cohortveil.cohort.origin import Origin
from cohortveil.runtime import BadInput
from cohortveil.spec import ColumnSpec
from cohortveil.storage.cells import Cells

_LARGEST = 1e100  # Its square must still be a float.
_EXACT_DIGITS = 15
ROWS_FOR_MARK = 2000
_GROUPING = " '\u2019\u2009\u00a0\u202f"


def parse_plain(cells: pl.Series) -> pl.Series:
    """Finite numbers, and null for all else. A strict cast would quote the patient's value in its exception."""
    numbers = cells.cast(pl.Float64, strict=False)
    wild = numbers.abs() >= _LARGEST  # To polars, NaN is the largest number.
    return numbers.set(wild.fill_null(False), None) if wild.any() else numbers


def parse_texts(texts: Sequence[str]) -> Floats:
    """The same for a spec's own texts, with NaN for all else."""
    return parse_plain(pl.Series(texts, dtype=pl.String)).to_numpy()


def parse_any_mark(cells: pl.Series) -> pl.Series | None:
    """The numbers, if one decimal mark reads every cell."""
    readings = (respell(cells, mark) for mark in ".,")
    return next((read.cast(pl.Float64) for read in readings if not read.has_nulls()), None)


def respell(cells: pl.Series, decimal: str) -> pl.Series:
    """Numbers written with this decimal mark and with grouped thousands, in plain spelling. Null for other cells."""
    groups = f"[{_GROUPING}{',' if decimal == '.' else '.'}]"
    cells = cells.str.replace("\u2212", "-", literal=True)
    fits = cells.str.contains(rf"^[+-]?([1-9]\d{{0,2}}({groups}\d{{3}})+|\d*)([{decimal}]\d*)?([eE][+-]?\d+)?$")
    plain = cells.str.replace_all(groups, "").str.replace(",", ".", literal=True)
    return pl.select(pl.when(fits & parse_plain(plain).is_not_null()).then(plain)).to_series().alias(cells.name)


def read_numbers(cells: pl.Series, numbers: pl.Series, settings: ColumnSpec, origin: Origin) -> Column:
    """`cells` are trimmed, and null where blank. `numbers` are those of them that `parse_plain` reads."""
    guessed = {}
    if settings.decimal == "," or numbers.null_count() > cells.null_count() or _may_group(cells, settings, origin):
        mark = settings.decimal or _decimal_mark(cells, origin)
        guessed = {} if settings.decimal else {"decimal": mark}
        plain = respell(cells, mark)
        remedy = 'Correct the cell, or give the column type = "category".'
        origin.refuse_any(cells.is_not_null() & plain.is_null(), "not a number.", remedy)
        cells, numbers = plain, parse_plain(plain)
    # `missing = [999]` also means 999.0.
    values = numbers.to_numpy()
    if settings.missing:
        values = np.where(np.isin(values, parse_texts(settings.missing)), np.nan, values)
    codes, distinct, rows = rank_values(values)
    labels = cells.rechunk().gather(rows)
    if (labels.gather(codes) != cells).any():  # Of 5 and 5.0, the shorter stands for both, whichever comes last.
        spelt = pl.DataFrame({"code": codes, "cell": cells}).sort("code", cells.str.len_bytes(), "cell")
        labels = spelt.filter(pl.col("code").is_first_distinct())["cell"].alias(cells.name)
    labels = labels.scatter(np.flatnonzero(np.isnan(distinct)), "")
    return Column(cells.name, "number", codes, labels, distinct, _decimals(cells, distinct), guessed=guessed)


def shown_decimal_mark(cells: Cells) -> str | None:
    """The mark in those of these columns that can be read as numbers in only one way, if they agree."""
    marks = set()
    for column in cells.take(slice(ROWS_FOR_MARK)):
        written = column.str.strip_chars().filter(column.str.contains(r"\d"))
        fits = [mark for mark in ".," if not respell(written, mark).has_nulls()]
        marks |= set(fits) if len(fits) == 1 else set()
    return marks.pop() if len(marks) == 1 else None


def _may_group(cells: pl.Series, settings: ColumnSpec, origin: Origin) -> bool:
    """Whether 1.200 could be twelve hundred: semicolons, or other columns' decimal commas, suggest such habits."""
    if settings.decimal or cells.head(ROWS_FOR_MARK).str.contains(r"\.(\d{0,2}|\d{4,})$").any():
        return False
    pointed = cells.filter(cells.str.contains(".", literal=True))
    if pointed.is_empty() or respell(pointed, ",").has_nulls():
        return False
    return origin.input.separator == ";" or origin.decimal_mark() == ","


def _decimal_mark(cells: pl.Series, origin: Origin) -> str:
    point, comma = respell(cells, "."), respell(cells, ",")
    if point.null_count() == comma.null_count() == cells.null_count() and not point.equals(comma):
        # Only a file that avoids commas between its fields is surely written with decimal commas throughout.
        mark = origin.decimal_mark()
        if mark == "." or (mark and origin.input.separator not in (None, ",")):
            return mark
        raise BadInput(
            "the comma or point could mark thousands or decimals.",
            where=origin.locate(cells.name, (point != comma).arg_true()[0]),
            remedy='Give the column decimal = "." (commas group thousands) or decimal = "," (points do).',
        )
    return "," if comma.null_count() < point.null_count() else "."


def _decimals(cells: pl.Series, values: Floats) -> int | None:
    """The column's own precision, if floats can count in it exactly."""
    digits = cells.str.len_bytes() - cells.str.find(".", literal=True) - 1
    if cells.str.join().str.contains("[eE]").item():
        exponent = cells.str.extract(r"[eE]([+-]?\d+)").cast(pl.Int64, strict=False).fill_null(0)
        digits = cells.str.extract(r"\.(\d*)").str.len_bytes().cast(pl.Int64).fill_null(0) - exponent
    decimals = int(digits.fill_null(0).to_numpy().max(initial=0))
    largest = np.nanmax(np.abs(values), initial=1)
    return decimals if decimals + np.log10(largest) <= _EXACT_DIGITS else None
