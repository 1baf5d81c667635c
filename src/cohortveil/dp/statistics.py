"""Noisy statistics for disjoint groups, each with an interval. All the groups together cost epsilon once."""

from math import floor, log10

import numpy as np

from cohortveil.cohort import Floats, Ints
from cohortveil.dp import noise
from cohortveil.dp.results import CONFIDENCE
from cohortveil.runtime import Record

QUANTILE_STEPS = 1000
_SUM_DIGITS = 6
_DEVIATIONS = 2.2  # 97.5% of a sum of Laplace draws lies below this, however few they are.


class Rows(Record):
    """The rows to answer from, of which no person has more than `cap`."""

    group: Ints
    groups: int
    cap: int


class Estimates(Record):
    values: Floats | Ints
    low: Floats | Ints
    high: Floats | Ints


def count(rows: Rows, epsilon: float, risk: float = 1 - CONFIDENCE) -> Estimates:
    """A count may come out below zero. Raising it would bias totals."""
    add = noise.laplace(rows.cap, epsilon)
    noisy, reach = add(np.bincount(rows.group, minlength=rows.groups)), noise.laplace_reach(add.scale, risk)
    return Estimates(noisy, noisy - reach, noisy + reach)


def total(
    rows: Rows, numbers: Floats, bounds: tuple[float, float], epsilon: float, risk: float = 1 - CONFIDENCE
) -> Estimates:
    """Summed in whole steps of about a millionth of the larger bound, as float sums can move by more than a row."""
    largest = max(map(abs, bounds)) or 1
    unit = 10.0 ** (_SUM_DIGITS - floor(log10(largest)))
    most = round(largest * unit)
    sums = np.zeros(rows.groups, np.int64)
    np.add.at(sums, rows.group, np.rint(np.clip(numbers, *bounds) * unit).astype(np.int64).clip(-most, most))
    add = noise.laplace(rows.cap * most, epsilon)
    noisy, reach = add(sums).astype(np.float64), float(noise.laplace_reach(add.scale, risk))
    return Estimates(noisy / unit, (noisy - reach) / unit, (noisy + reach) / unit)


def mean(rows: Rows, numbers: Floats, bounds: tuple[float, float], epsilon: float) -> Estimates:
    """A noisy sum over a noisy count, with half of epsilon each. Summing from the middle halves the noise."""
    middle, reach, risk = sum(bounds) / 2, (bounds[1] - bounds[0]) / 2, (1 - CONFIDENCE) / 2
    sums, counts = total(rows, numbers - middle, (-reach, reach), epsilon / 2, risk), count(rows, epsilon / 2, risk)
    corners = [ends / np.maximum(sizes, 1) for ends in (sums.low, sums.high) for sizes in (counts.low, counts.high)]
    low = np.where(counts.low > 0, np.min(corners, axis=0), -reach)
    high = np.where(counts.low > 0, np.max(corners, axis=0), reach)
    found = (sums.values / np.maximum(counts.values, 1), low, high)
    return Estimates(*(np.clip(middle + offsets, *bounds) for offsets in found))


def quantile(rows: Rows, numbers: Floats, bounds: tuple[float, float], epsilon: float, q: float) -> Estimates:
    """Read from a noisy histogram of 100 to 1,000 round steps, which gives the interval at no further cost."""
    step = 10.0 ** floor(log10((bounds[1] - bounds[0]) / (QUANTILE_STEPS / 10) or 1))
    first, last = (round(bound / step) for bound in bounds)
    width = last - first + 1
    cells = np.clip(np.rint(np.clip(numbers, *bounds) / step) - first, 0, width - 1).astype(np.int64)
    add = noise.laplace(rows.cap, epsilon)
    noisy = add(np.bincount(rows.group * width + cells, minlength=rows.groups * width)).reshape(-1, width)
    below = np.cumsum(noisy, axis=1, dtype=np.float64)
    # The quantile is in the first cell where the surplus, without noise, is not negative.
    surplus, taken = (below - q * below[:, -1:])[:, :-1], np.arange(1, width)
    reach = _DEVIATIONS * add.scale * np.sqrt(2 * ((1 - q) ** 2 * taken + q**2 * (width - taken)))
    best = np.cumsum(np.pad(surplus, ((0, 0), (1, 0))), axis=1).argmin(axis=1)
    low = np.pad(surplus >= -reach, ((0, 0), (0, 1)), constant_values=True).argmax(axis=1)
    high = width - 1 - np.pad(surplus <= reach, ((0, 0), (1, 0)), constant_values=True)[:, ::-1].argmax(axis=1)
    found = (best, np.minimum(low, best) - 0.5, np.maximum(high, best) + 0.5)
    return Estimates(*(np.clip((places + float(first)) * step, *bounds) for places in found))
