"""How far a data set's distributions, and its answers to simple queries, are from the input's."""

from collections.abc import Mapping
from itertools import combinations

import numpy as np

from cohortveil.cohort import Bands, Bools, Column, Floats, Ints, combine
from cohortveil.text.mask import SMALL_GROUP
from cohortveil.utility.results import Queries, Spread
from cohortveil.utility.sheet import Sheet, unknown

_BINS = 20
_MOST_PAIRS = 60


def measure_spread(column: Column, values: Floats) -> Spread:
    """An ordered column's distribution is taken over the input's twentieths."""
    bins = np.arange(len(column.values))
    if column.ordered:
        bins = np.where(np.isnan(column.values), _BINS, (np.cumsum(column.counts) - 1) * _BINS // column.rows)
    size = bins.max() + 2
    now = np.where(_strange(column, values), size - 1, bins[column.code_of(values)])
    shares = np.bincount(bins, column.counts, size) / column.rows - np.bincount(now, None, size) / len(values)
    (mean_before, deviation_before), (mean, deviation) = (_moments(column, part) for part in (column.numbers, values))
    return Spread(column.name, float(np.abs(shares).sum() / 2), mean_before, mean, deviation_before, deviation)


def _strange(column: Column, values: Floats) -> Bools:
    """Cells like none of the input's: a broad category, or a blank where there was none."""
    return (np.isnan(values) & (column.blank < 0)) | unknown(column, values)


def _moments(column: Column, values: Floats) -> tuple[float | None, float | None]:
    known = values[~np.isnan(values)]
    return (float(known.mean()), float(known.std())) if column.ordered and len(known) >= SMALL_GROUP else (None, None)


def assign_bands(sheet: Sheet, bands: Bands) -> Ints:
    """The band that a reader would take each row to be in; past the last, if it is none of the input's."""
    column = sheet.columns[bands.column]
    pooled = np.zeros(bands.of_code.max() + 1, np.int64)
    pooled[bands.of_code] = bands.shown
    values = sheet.values[bands.column]
    return np.where(_strange(column, values), len(bands.names), pooled[bands.band_of(column, values)])


def answer_queries(
    before: Mapping[str, Ints], after: Mapping[str, Ints], outcomes: tuple[Floats, Floats] | None
) -> Queries | None:
    """Counts, and mean outcomes, in every band and every pair of bands that holds enough of the input's rows."""
    asked = [(name,) for name in before] + list(combinations(before, 2))[:_MOST_PAIRS]
    rows = len(next(iter(before.values())))
    count_errors, outcome_errors = [], []
    for names in asked:
        cells = combine([np.concatenate([before[name], after[name]]) for name in names])
        sides, size = (cells[:rows], cells[rows:]), cells.max() + 1
        old, new = (np.bincount(side, minlength=size) for side in sides)
        large = old >= SMALL_GROUP
        count_errors += (np.abs(new - old)[large] / old[large]).tolist()
        if outcomes:
            means = [_means(side, outcome, size) for side, outcome in zip(sides, outcomes, strict=True)]
            gaps = np.abs(means[1] - means[0])[large]
            outcome_errors += gaps[~np.isnan(gaps)].tolist()
    if not count_errors:
        return None
    median, worst_tenth = np.quantile(count_errors, [0.5, 0.9]).tolist()
    return Queries(len(count_errors), median, worst_tenth, float(np.median(outcome_errors)) if outcome_errors else None)


def _means(cells: Ints, outcome: Floats, size: int) -> Floats:
    known = ~np.isnan(outcome)
    counts = np.bincount(cells[known], minlength=size)
    return np.bincount(cells[known], outcome[known], size) / np.where(counts, counts, np.nan)
