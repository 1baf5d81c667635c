"""Finds a value that is no measurement: a code for missing, or a placeholder for a date or an age."""

import re

import numpy as np
import polars as pl

from cohortveil.cohort.codes import Bools, Floats, Ints
from cohortveil.cohort.column import SECONDS_A_DAY, Column
from cohortveil.cohort.names import spaced_name
from cohortveil.cohort.numbers import parse_plain
from cohortveil.cohort.origin import Variable
from cohortveil.cohort.quantities import AMOUNT
from cohortveil.spec import ColumnSpec

_SHORT = [77, 88, 97, 98, 99, 99.9]
_LONG = [
    *(10**digits - less for digits in range(3, 11) for less in (1, 2, 3, 0.1, 0.01)),
    *(int(digit * length) for digit in "78" for length in range(3, 10)),
]
_NEGATIVE = [-1, -7, -8, -9, *(-code for code in (*_SHORT, *_LONG))]
_NO_ANSWER = re.compile(r"(?i)missing|refus|unknown|(don.?t|do not|not) know|no answer|not (asked|stated|applicable)")
_SIGNED = r"dy$|\b(day|change|diff|difference|delta|offset|excess|balance|temp|temperature|z)\b"
BODY_SIZE = r"^((body|birth|patient|admission) )?(weight|wt|height|ht|bmi)( (in )?(kg|g|lbs?|cm|m|in|kg m))?$"
_OLDEST, _IMPOSSIBLE_AGE = 125, 150
_EARLY_DAYS = [
    "1582-10-14",
    "1600-01-01",
    "1601-01-01",
    "1753-01-01",
    "1800-01-01",
    "1840-12-31",
    "1858-11-17",
    "1899-12-30",
    "1899-12-31",
    "1900-01-01",
]
_LATE_DAYS = ["2079-06-06", "2099-01-01", "2099-12-31", "2100-01-01", "2100-12-31", "2222-02-22", "2262-04-11"]
_DAYS_OF_NO_ONE = [*_EARLY_DAYS, "1901-01-01", "1904-01-01", "1911-11-11", *_LATE_DAYS]
_EPOCHS = ["1960-01-01", "1969-12-31", "1970-01-01"]
_YEAR, _YEARS_APART, _FEWEST_DAYS, _GAPS_APART = 366, 15, 5, 50


def find_placeholder(column: Column, settings: ColumnSpec, variable: Variable | None) -> int | None:
    """The code of the first such value that the spec's `values` or `bounds` do not vouch for."""
    if column.kind == "date":
        found = _among_dates(column)
    else:
        numbers = column.values if column.kind == "number" else parse_plain(column.labels).to_numpy()
        if not len(at := np.flatnonzero(~np.isnan(numbers))):
            return None
        low, high = settings.number_bounds or (np.inf, -np.inf)
        doubted = ~((low <= numbers[at]) & (numbers[at] <= high))
        found = np.zeros(len(numbers), bool)
        if len(at) == len(numbers) - (column.blank >= 0):
            found[at] = _among_numbers(numbers[at], column.counts[at], doubted, spaced_name(column.name))
        elif (
            column.labels.str.contains(r"\d").sum() == len(at) and np.isin(numbers[at], [99, *_LONG, *_NEGATIVE]).all()
        ):
            found[at] = doubted  # The only numbers among words.
        if variable:
            codes = tuple(code for code, label in variable.value_labels.items() if _NO_ANSWER.search(label))
            found[at] |= column.among(codes)[at] & doubted
    found &= ~column.among(settings.values or ())
    return int(found.argmax()) if found.any() else None


def _among_numbers(values: Floats, rows: Ints, doubted: Bools, name: str) -> Bools:
    short, long = np.isin(values, _SHORT), np.isin(values, _LONG)
    below = np.isin(values, [*_NEGATIVE, -2, -3, -4, -5, -6])
    usual = ~((short | long | below) & doubted)
    if not usual.any():
        return usual
    low, high, size = values[usual].min(), values[usual].max(), np.abs(values[usual]).max()
    gap = np.maximum(values - high, low - values)
    # 99 is a real age or pulse, so it must stand out more, by its distance or by how many rows have it.
    found = (np.abs(values) > 9) & (gap > np.where(np.abs(values) < 100, 3, 1.5) * size)
    heaped = (rows > 2) & (rows > 2 * rows[usual & (values == high)].sum()) & (gap > size / 4)
    found |= heaped & np.isin(values, [99, 999, 9999])
    amount = bool(re.search(AMOUNT, name))
    if low >= 0 and below.sum() <= 3 and not re.search(_SIGNED, name):
        apart = low - values[below].max(initial=-np.inf) > 1 or (below.sum() == 1 and high >= 10)
        found |= np.isin(values, _NEGATIVE) & (amount or apart)
    found &= ~usual
    answers = np.sort(values[values < 7])
    scale = 2 <= len(answers) <= 5 and answers[0] in (0, 1) and answers[-1] < 6 and (np.diff(answers) == 1).all()
    if scale and set(values[values >= 7]) <= {7, 8, 9} and not amount:
        found |= values == 9  # As in 1 for yes, 2 for no and 9 for no answer.
    if re.search(r"\bage\b", name) and not re.search(r"\b(days?|d|weeks?|wks?|months?|mos?|hours?|gest\w*)\b", name):
        lives = (values >= 0) & (values <= _OLDEST)
        ends = 2 * rows[lives].sum() > rows.sum() and values[values > _OLDEST].min(initial=np.inf) >= _IMPOSSIBLE_AGE
        found |= (values >= max(_IMPOSSIBLE_AGE, 1.5 * values[lives].max(initial=0))) & ends & ~(long & ~found)
    if re.search(BODY_SIZE, name):
        found |= values == 0
    years = values[(values > 1900) & (values < 2100)]
    if len(years) and re.search(r"\b(year|yr|yob)\b|year$", name) and np.isin(values, [*years, 0, 1900, 9999]).all():
        found |= (values < years.min() - _YEARS_APART) | (values == 9999)
    return found & doubted


def _among_dates(column: Column) -> Bools:
    """A usual placeholder is one only where it is far from the real dates. Someone was born on 1 January 1970."""
    days, values = column.labels.str.head(10), column.values / (SECONDS_A_DAY if column.timed else 1)
    absurd = ((days >= "2900") | ((days < "1200") & (days != ""))).to_numpy()
    no_one, epoch = (days.is_in(pl.Series(some).implode()).to_numpy() for some in (_DAYS_OF_NO_ONE, _EPOCHS))
    if not len(usual := values[~(absurd | no_one | epoch | np.isnan(values))]):
        return absurd
    gap = np.maximum(values - usual[-1], usual[0] - values)
    return absurd | (no_one & (gap > 2 * _YEAR)) | (epoch & (gap > max(20 * _YEAR, usual[-1] - usual[0])))


def blank_placeholders(column: Column, rows: Ints, settings: ColumnSpec) -> Column:
    """Once shifted, a date that everyone can guess would give the shift. Each of the column's rows is so many `rows`.

    Beside the usual ones, that is a day that several rows have, far from every other.
    """
    found, known = _among_dates(column), ~np.isnan(column.values)
    if (usual := column.labels.str.head(10).is_in(_DAYS_OF_NO_ONE).to_numpy())[known].all():
        found = usual
    if len(others := np.flatnonzero(known & ~found)) > _FEWEST_DAYS:
        days, counts = column.values[others] / column.per_day, np.bincount(column.codes, rows)
        gaps = np.diff(days, prepend=-np.inf, append=np.inf)
        alone = np.minimum(gaps[:-1], gaps[1:]) > max(_YEAR, _GAPS_APART * np.median(gaps))
        found[others] = alone & (counts[others] > max(2, 2 * np.median(counts[others])))
    if not (found := found & ~column.among(settings.values or ())).any():
        return column
    return column.with_values(np.where(found, np.nan, column.values)[column.packed])
