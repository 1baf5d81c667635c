"""Things in a table that would make a verdict look better than it is. Each stops the work or is said beside it."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from cohortveil.core.cells import NUMBER_BLANKS
from cohortveil.core.errors import BadInput
from cohortveil.core.spec import ColumnSpec
from cohortveil.table.column import Column
from cohortveil.table.source import Source

_MISSING_CODES = [sign * (10**digits - less) for digits in range(3, 8) for less in (1, 1.1, 2, 3) for sign in (1, -1)]
_TINIEST = 1e-100  # Its square must still be a float.


def check_quasi(column: Column, settings: ColumnSpec, source: Source) -> None:
    """A code for missing must not be averaged."""
    if settings.hierarchy in (None, "age") and (code := _missing_code(column, settings)) is not None:
        raise BadInput(
            "this value is all nines, or nearly, and far from the rest, like a code for missing.",
            where=source.locate(column.name, int(np.argmax(column.codes == code))),
            remedy="List it under missing for this column or, if it is a real number, give bounds that include it.",
        )
    if (tiny := (column.numbers != 0) & (np.abs(column.numbers) < _TINIEST)).any():
        raise BadInput(
            "too small a number to average.",
            where=source.locate(column.name, int(tiny.argmax())),
            remedy="Rescale or round the column.",
        )


def sensitive_doubts(column: Column, settings: ColumnSpec, source: Source) -> Iterator[str]:
    """Values that count towards l and may hide nothing, and disclosing values that match none."""
    labels = column.labels.filter(column.labels != "")
    folded = _fold(labels) if column.kind in ("category", "ordinal") else labels.clear()
    if not settings.missing and (folded.is_in(NUMBER_BLANKS).any() or _missing_code(column, settings) is not None):
        yield f'"{column.name}" has a value that looks blank, yet counts towards l. If it is, list it under missing.'
    if folded.is_duplicated().any():
        yield f'"{column.name}" has values that differ only in case or encoding, yet each counts towards l.'
    listed = settings.disclosing or ()
    unmatched = pl.Series([text for text in listed if not column.among((text,)).any()], dtype=pl.String)
    if len(unmatched) and (
        _fold(unmatched).is_in(folded.implode()).any() or (len(unmatched) == len(listed) and listed != ("1",))
    ):
        raise BadInput(
            "a value under disclosing is not among the column's, so it would protect nothing.",
            where=source.locate(column.name),
            remedy="Spell it as the cells do, letter case too; a date as YYYY-MM-DD and a number with a point.",
        )
    if len(unmatched):
        yield f'Values under disclosing that "{column.name}" does not have: {len(unmatched):,}.'


def _fold(labels: pl.Series) -> pl.Series:
    return labels.str.normalize("NFKC").str.to_lowercase()


def _missing_code(column: Column, settings: ColumnSpec) -> int | None:
    if column.kind == "date":
        late = column.labels.str.starts_with("9999")
        return late.arg_true()[0] if late.any() else None
    if column.kind != "number":
        return None
    known = column.values[~np.isnan(column.values)]
    low, high = settings.bounds or (np.inf, -np.inf)
    suspect = np.isin(known, [*_MISSING_CODES, 99, -99, 999.9]) & ~((low <= known) & (known <= high))
    rest = known[~suspect]
    for code in np.flatnonzero(suspect) if len(rest) else ():
        gap = max(known[code] - rest[-1], rest[0] - known[code])
        # 99 is a real age or pulse, so it must stand out more.
        if gap > (3 if abs(known[code]) == 99 else 1.5) * np.abs(rest).max():
            return int(code)
    return None
