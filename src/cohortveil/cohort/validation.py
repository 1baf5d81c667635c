"""Things in a table that would make a verdict look better than it is. Each stops the work or is said beside it."""

import re
from collections.abc import Iterable, Iterator

import numpy as np
import polars as pl

from cohortveil.cohort.column import Column
from cohortveil.cohort.missing import BODY_SIZE, find_placeholder
from cohortveil.cohort.names import spaced_name
from cohortveil.cohort.origin import Origin
from cohortveil.cohort.quantities import AMOUNT, UNIT
from cohortveil.runtime import BadInput
from cohortveil.spec import ColumnSpec
from cohortveil.storage.cells import Cells
from cohortveil.text.notation import NUMBER_BLANKS

_TINIEST = 1e-100  # Its square must still be a float.
_UNITS_APART = 20
_REPEATS, _MOST_GRADES = 5, 12


def check_quasi(column: Column, settings: ColumnSpec, origin: Origin) -> None:
    """A code for missing must not be averaged."""
    if settings.hierarchy in (None, "age") and column.kind in ("number", "date"):
        _refuse_placeholder(column, settings, origin)
    tiny = pl.Series(column.name, (column.numbers != 0) & (np.abs(column.numbers) < _TINIEST))
    origin.refuse_any(tiny, "too small a number to average.", "Rescale or round the column.")


def has_placeholder(column: Column, settings: ColumnSpec, origin: Origin) -> bool:
    """Whether a number or a date has a value that must not be averaged."""
    variable = origin.variables.get(column.name)
    return column.kind in ("number", "date") and find_placeholder(column, settings, variable) is not None


def may_be_codes(column: Column) -> bool:
    """Whether whole numbers are too few, or too far apart, to be taken for amounts that their name does not claim."""
    values = column.values[~np.isnan(column.values)]
    if column.kind != "number" or len(values) < 3 or (values % 1).any():
        return False
    sparse = _REPEATS * len(values) <= column.known and np.median(np.diff(values)) > 1
    counted = re.search(rf"{AMOUNT}|\b(num|number|time)\b", spaced_name(column.name))
    return bool(sparse or len(values) <= _MOST_GRADES) and not counted


def require_one_unit(quasi: Iterable[Column], cells: Cells, origin: Origin) -> None:
    """Numbers whose unit is in a column of its own, as AGE's is in AGEU, have a mean only if it is one unit."""
    for column in (column for column in quasi if column.kind == "number"):
        _refuse_two_scales(column, origin)
        beside = cells.columns[cells.columns.index(column.name) + 1 :][:1]
        for name in cells.columns:
            stem = rf"(?:{re.escape(column.name)}){'?' * (name in beside)}"
            if re.fullmatch(rf"(?i){stem}[_. ]?(u|units?|uom)", name) and _mixes_units(column, cells[name]):
                raise BadInput(
                    f'its numbers are in several units, as "{name}" shows, so they have no mean or order.',
                    where=origin.locate(column.name),
                    remedy='Convert them to one unit, or give the column type = "category".',
                )


def _refuse_two_scales(column: Column, origin: Origin) -> None:
    """Metres among centimetres, or kilograms among grams, leave a gap that no body sizes do."""
    sizes = column.values[column.values > 0]
    if re.search(BODY_SIZE, spaced_name(column.name)) and len(gap := sizes[:-1][sizes[1:] > _UNITS_APART * sizes[:-1]]):
        low, high = (column.numbers > 0) & (column.numbers <= gap[0]), column.numbers > gap[0]
        raise BadInput(
            "this value is so far from the rest that it may be in another unit, so the numbers have no mean.",
            where=origin.locate(column.name, int(min(low, high, key=np.sum).argmax())),
            remedy='Convert them to one unit, or give the column type = "category".',
        )


def _mixes_units(column: Column, units: pl.Series) -> bool:
    """A hospital has units too."""
    used = _fold(units.filter(column.codes != column.blank).unique().str.strip_chars())
    return len({found[1] for unit in used if (found := re.fullmatch(UNIT, unit))}) > 1


def list_sensitive_caveats(column: Column, settings: ColumnSpec, origin: Origin) -> Iterator[str]:
    """Values that count towards l and may hide nothing, and disclosing values that match none."""
    labels = column.labels.filter(column.labels != "")
    folded = _fold(labels) if column.kind in ("category", "ordinal") else labels.clear()
    if column.kind in ("number", "date") or not (settings.hierarchy or settings.order):
        _refuse_placeholder(column, settings, origin)
    if not settings.missing and folded.is_in(NUMBER_BLANKS).any():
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
            where=origin.locate(column.name),
            remedy="Spell it as the cells do, letter case too; a date as YYYY-MM-DD and a number with a point.",
        )
    if len(unmatched):
        yield f'Values under disclosing that "{column.name}" does not have: {len(unmatched):,}.'


def _fold(labels: pl.Series) -> pl.Series:
    return labels.str.normalize("NFKC").str.to_lowercase()


def _refuse_placeholder(column: Column, settings: ColumnSpec, origin: Origin) -> None:
    if (code := find_placeholder(column, settings, origin.variables.get(column.name))) is not None:
        real = "give bounds that include it" if column.kind == "number" else "list it under values"
        raise BadInput(
            "this value stands apart from the rest, like a code for missing or a placeholder.",
            where=origin.locate(column.name, int(np.argmax(column.codes == code))),
            remedy=f"List it under missing for this column or, if it is a real value, {real}.",
        )
