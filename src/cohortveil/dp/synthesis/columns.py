"""Counts each column alone in fine bins, and gathers those into the few groups that the model links."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from cohortveil.cohort import Floats, Ints
from cohortveil.dp.synthesis.accountant import Accountant
from cohortveil.dp.synthesis.drawing import deal
from cohortveil.dp.synthesis.estimates import denoise, merge_runs, pool_labels, renumber
from cohortveil.dp.synthesis.marginals import Measurement
from cohortveil.runtime import BadInput, Record, require_room
from cohortveil.spec.domains import Domain

_EVEN_BINS, _BINS_NEAR_LOWEST = 100, 30
_MOST_RUNS, _MOST_LABELS = 16, 60
_LEAST_RUN, _LEAST_LABEL = 4, 2
"""The smallest group, in standard deviations of the noise."""
_FINDING_YEARS, _CLEAR_YEAR = 0.4, 4.5
"""The share of an unbounded date's budget that finds its years, and the standard deviations that show one."""
_MOST_ROWS_OF_NOISE, _CLEAR_OF_NOISE = 10**6, 6
"""More rows than this are made only if their count is so many standard deviations of its noise."""
_BYTES_A_CELL, _BYTES_A_ROW = 32, 80


class Histogram(Record):
    domain: Domain
    edges: Ints
    """The first code of each bin, and the end of the last one before the blank's."""
    noisy: Ints
    sigma: float

    def estimate(self, rows: int) -> Floats:
        expected = np.full(len(self.noisy), rows / min(len(self.noisy), 500))
        if self.domain.families:  # A rare code is likelier in a common chapter.
            families = self.families
            means = np.bincount(families, self.noisy) / (members := np.bincount(families))
            expected = np.maximum(means, self.sigma / members**0.5 / 4)[families]
        estimate = denoise(self.noisy, expected, self.sigma)
        return estimate * rows / estimate.sum()

    @cached_property
    def families(self) -> Ints:
        """Of a list of codes, each bin's chapter. The blank has its own."""
        return renumber(np.array([*self.domain.families, *[""] * self.domain.blank]))


class Grouped(Record):
    histogram: Histogram
    estimate: Floats
    """The rows in each bin."""
    group_of_bin: Ints

    @cached_property
    def size(self) -> int:
        return int(self.group_of_bin.max()) + 1

    @property
    def totals(self) -> Floats:
        """The estimated rows in each group."""
        return np.bincount(self.group_of_bin, self.estimate).astype(np.float64)

    def as_measured(self, column: int) -> Measurement:
        noisy = np.bincount(self.group_of_bin, self.histogram.noisy).astype(np.float64)
        variance = np.bincount(self.group_of_bin).astype(np.float64) * self.histogram.sigma**2
        return Measurement((column,), noisy, variance, np.log(self.totals))

    def groups_of(self, codes: Ints) -> Ints:
        return self.group_of_bin[find_bins(codes, self.histogram.domain, self.histogram.edges)]

    def draw_codes(self, groups: Ints, rng: np.random.Generator) -> Ints:
        domain, edges = self.histogram.domain, self.histogram.edges
        bins = deal(groups, (self.group_of_bin == np.arange(self.size)[:, None]) * self.estimate, rng)
        return rng.integers(np.r_[edges[:-1], domain.size][bins], np.r_[edges[1:], domain.size + 1][bins])


def count_bins(domain: Domain) -> int:
    return len(_edges(domain)) - 1 + domain.blank


def find_bins(codes: Ints, domain: Domain, edges: Ints) -> Ints:
    """A code beyond the edges is in the nearest bin."""
    bins = np.searchsorted(edges[1:-1], codes, side="right")
    return np.where(codes == domain.size, len(edges) - 1, bins)


def count_alone(
    codes: Ints, domain: Domain, accountant: Accountant, rho: float, apart: Sequence[int] = ()
) -> Histogram:
    """The codes that are `apart` have bins of their own."""

    def count(edges: Ints, rho: float) -> Histogram:
        true = np.bincount(find_bins(codes, domain, edges), minlength=len(edges) - 1 + domain.blank)
        return Histogram(domain, edges, *accountant.count(true, [domain.name], rho))

    if not (domain.dates and domain.built_in):
        return count(np.union1d(_edges(domain), np.array([*apart, *(code + 1 for code in apart)], np.int64)), rho)
    years = count(_periods(domain, 0, domain.size, "Y"), rho * _FINDING_YEARS)
    dated = years.noisy[: len(years.edges) - 1]
    clear = np.flatnonzero(dated >= min(_CLEAR_YEAR * years.sigma, dated.max()))
    return count(_calendar(domain, years.edges[clear[0]], years.edges[clear[-1] + 1]), rho * (1 - _FINDING_YEARS))


def estimate_rows(histograms: Sequence[Histogram]) -> int:
    """All that the noisy counts give, or a refusal, which like the estimate owes nothing more to the data."""
    weights = [1 / (len(each.noisy) * each.sigma**2) for each in histograms]
    rows = max(round(float(np.average([each.noisy.sum() for each in histograms], weights=weights))), 1)
    if _MOST_ROWS_OF_NOISE < rows < _CLEAR_OF_NOISE / sum(weights) ** 0.5:
        raise BadInput(
            f"The noise drowns the number of rows: it would make {rows:,}, whatever the table has.",
            remedy="Raise epsilon, or lower max_rows_per_person or the number of columns.",
        )
    require_room(rows * (_BYTES_A_ROW + _BYTES_A_CELL * len(histograms)), "", f"Making {rows:,} synthetic rows")
    return rows


def gather(histogram: Histogram, rows: int, sigma: float) -> Grouped:
    """`sigma` is the noise to come, which decides how small a group is worth having."""
    domain, estimate = histogram.domain, histogram.estimate(rows)
    if domain.labels:
        groups = pool_labels(
            estimate, _LEAST_LABEL * sigma, _MOST_LABELS, histogram.families if domain.families else None
        )
    else:
        groups = merge_runs(estimate[: len(estimate) - domain.blank], _LEAST_RUN * sigma, _MOST_RUNS)
        groups = np.append(groups, groups[-1] + 1) if domain.blank else groups
    return Grouped(histogram, estimate, groups)


def split_off(column: Grouped, codes: Sequence[int]) -> tuple[Grouped, Ints]:
    """The column with these codes as its first group, however rare they are; and for each group, whether it is that."""
    bins = find_bins(np.array(codes), column.histogram.domain, column.histogram.edges)
    groups = column.group_of_bin.copy()
    groups[bins] = -1
    column = replace(column, group_of_bin=renumber(groups))
    return column, (np.arange(column.size) > 0).astype(np.int64)


def _edges(domain: Domain) -> Ints:
    """Numbers often heap at a bound or at zero, and crowd near the lowest, so those have narrow bins."""
    if domain.dates:
        return _calendar(domain, 0, domain.size)
    if domain.labels or domain.size <= _EVEN_BINS + _BINS_NEAR_LOWEST:
        return np.arange(domain.size + 1)
    even = np.linspace(0, domain.size, _EVEN_BINS + 1)
    near = np.geomspace(1, even[10], _BINS_NEAR_LOWEST)
    heaps = np.clip([-domain.first, 1 - domain.first, domain.size - 1], 0, domain.size)
    return np.unique(np.rint(np.r_[even[0], near, even[10:], heaps]).astype(np.int64))


def _calendar(domain: Domain, start: int, end: int) -> Ints:
    """Days, weeks, months, quarters or years: the shortest of which there are not too many."""
    periods = (_periods(domain, start, end, unit) for unit in ("D", "W", "M", "3M"))
    fitting = (edges for edges in periods if len(edges) <= _EVEN_BINS + _BINS_NEAR_LOWEST)
    return next(fitting, _periods(domain, start, end, "Y"))


def _periods(domain: Domain, start: int, end: int, unit: str) -> Ints:
    days = np.arange(start, end) + domain.first
    periods = days.astype("datetime64[D]").astype(f"datetime64[{unit}]")
    return np.r_[start + np.unique(periods, return_index=True)[1], end]
