"""Synthetic rows from noisy marginals.

After McKenna, Miklau and Sheldon, "Winning the NIST contest", and Zhang et al., "PrivBayes". Each column is counted
alone. Then the columns join a network one by one, each with a table of itself and up to three that are already in.
The data is read in three places, `_count_alone`, `_choose` and `_join`, and each records its charge.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations, islice
from math import prod

import numpy as np

from cohortveil.cohort import Floats, Ints
from cohortveil.dp import noise
from cohortveil.dp.estimates import denoise, merge_runs, pool_labels, with_margins
from cohortveil.dp.unit import places_in_runs
from cohortveil.folder.accounts import Charge
from cohortveil.runtime import BadInput, Record, announce, require_room
from cohortveil.spec.domains import Domain

_ALONE, _CHOOSING, _JOINING = 0.25, 0.1, 0.65
"""Shares of the budget."""
_EVEN_BINS, _BINS_NEAR_LOWEST = 100, 30
_MOST_RUNS, _MOST_LABELS = 16, 60
_LEAST_RUN, _LEAST_LABEL = 8, 3
"""The smallest group, in standard deviations of the noise."""
_MOST_PARENTS, _MOST_CELLS = 3, 10_000
_NOISE_PRICE = 0.5
_TARGET_DISCOUNT = 0.5
_ALL_WEIGHED, _WINDOW = 64, 16
"""Up to so many columns, every table is weighed at every step. Beyond, so many columns wait their turn at once."""
_PARENTS_A_STEP = 2**_MOST_PARENTS - 1
_MOST_ROWS_OF_NOISE, _CLEAR_OF_NOISE = 10**6, 6
"""More rows than this are made only if their count is so many standard deviations of its noise."""
_BYTES_A_CELL, _BYTES_A_ROW = 32, 80

Columns = tuple[int, ...]


class _Column(Record):
    """Values fall in fine bins, which are counted alone. Bins fall in a few groups, which the network links."""

    edges: Ints
    """The first code of each bin, and the end of the last."""
    bins: Floats
    """The estimated rows in each bin."""
    group_of_bin: Ints
    groups: Ints
    """Each real row's group."""

    @cached_property
    def totals(self) -> Floats:
        return np.bincount(self.group_of_bin, self.bins).astype(np.float64)


@dataclass(repr=False, eq=False)
class _Network:
    columns: list[_Column]
    links: list[tuple[int, Columns, Floats]] = field(default_factory=list)
    """A column, its parents, and its estimated rows for each combination of theirs."""
    margins: dict[Columns, Floats] = field(default_factory=dict)
    """The estimated table of each set of columns that may be parents."""
    scores: dict[tuple[int, Columns], int] = field(default_factory=dict)

    def add(self, child: int, parents: Columns, table: Floats) -> None:
        self.links.append((child, parents, table))
        family = (*parents, child)
        joint = table.reshape(self.shape(family))
        for size in range(min(len(family), _MOST_PARENTS) + 1):
            for axes in combinations(range(len(family)), size):
                others = tuple(axis for axis in range(len(family)) if axis not in axes)
                self.margins.setdefault(tuple(family[axis] for axis in axes), np.ravel(joint.sum(axis=others)))

    def shape(self, columns: Columns) -> list[int]:
        return [len(self.columns[at].totals) for at in columns]

    def true_table(self, child: int, parents: Columns) -> Ints:
        shape = self.shape((*parents, child))
        cells = np.ravel_multi_index([self.columns[at].groups for at in (*parents, child)], shape)
        return np.bincount(cells, minlength=prod(shape)).reshape(-1, shape[-1])

    def if_independent(self, child: int, parents: Columns) -> Floats:
        totals = self.columns[child].totals
        return np.outer(self.margins[parents], totals / totals.sum())


def synthesize(
    codes: list[Ints], domains: list[Domain], target: int | None, cap: int, rho: float
) -> tuple[list[Ints], list[Charge]]:
    """New codes for each column, at a cost of `rho` to a person of at most `cap` rows. Their number is noisy too."""
    names, steps = [domain.name for domain in domains], len(domains) - 1
    alone = noise.gaussian(cap, rho * (_ALONE if steps else 1) / len(domains))
    choose = noise.choice(cap, rho * _CHOOSING / (steps or 1))
    measure = noise.gaussian(cap, rho * _JOINING / (steps or 1))
    charges = [Charge(mechanism="gaussian", columns=(name,), parameter=alone.scale) for name in names]
    network = _Network(_count_alone(codes, domains, alone, measure.scale))
    root = int(np.argmax(network.shape(tuple(range(len(domains)))))) if target is None else target
    network.add(root, (), network.columns[root].totals[None])
    for step in range(steps):
        announce("Measuring marginals", step, steps)
        child, parents = _choose(network, choose, measure.scale, target)
        _join(network, child, parents, measure)
        family = tuple(names[at] for at in (*parents, child))
        charges.append(Charge(mechanism="choice", columns=family, parameter=choose.scale))
        charges.append(Charge(mechanism="gaussian", columns=family, parameter=measure.scale))
    return _generate(network), charges


def _count_alone(codes: list[Ints], domains: list[Domain], measure: noise.Additive, sigma: float) -> list[_Column]:
    """`sigma` is the noise to come, which decides how small a group is worth having."""
    edges = [_edges(domain) for domain in domains]
    bins = [np.searchsorted(cuts, column, side="right") - 1 for cuts, column in zip(edges, codes, strict=True)]
    noisy = [measure(np.bincount(of, minlength=len(cuts) - 1)) for cuts, of in zip(edges, bins, strict=True)]
    rows = _estimate_rows(noisy, measure.scale)
    columns = []
    for domain, cuts, bin_of_row, counts in zip(domains, edges, bins, noisy, strict=True):
        estimate = denoise(counts, np.full(len(counts), rows / min(len(counts), 500)), measure.scale)
        estimate *= rows / estimate.sum()
        if domain.labels:
            groups = pool_labels(estimate, _LEAST_LABEL * sigma, _MOST_LABELS)
        else:
            groups = merge_runs(estimate[: len(estimate) - domain.blank], _LEAST_RUN * sigma, _MOST_RUNS)
            groups = np.append(groups, groups[-1] + 1) if domain.blank else groups
        columns.append(_Column(cuts, estimate, groups, groups[bin_of_row]))
    return columns


def _estimate_rows(noisy: list[Ints], sigma: float) -> int:
    """All that the noisy counts give, or a refusal, which like the estimate owes nothing more to the data."""
    weights = [1 / len(counts) for counts in noisy]
    rows = max(round(float(np.average([counts.sum() for counts in noisy], weights=weights))), 1)
    if _MOST_ROWS_OF_NOISE < rows < _CLEAR_OF_NOISE * sigma / sum(weights) ** 0.5:
        raise BadInput(
            f"The noise drowns the number of rows: it would make {rows:,}, whatever the table has.",
            remedy="Raise epsilon, or lower max_rows_per_person or the number of columns.",
        )
    require_room(rows * (_BYTES_A_ROW + _BYTES_A_CELL * len(noisy)), "", f"Making {rows:,} synthetic rows")
    return rows


def _edges(domain: Domain) -> Ints:
    """Numbers often heap at a bound or at zero, and crowd near the lowest, so those have narrow bins."""
    if domain.labels or domain.size <= _EVEN_BINS + _BINS_NEAR_LOWEST:
        return np.arange(domain.states + 1)
    even = np.linspace(0, domain.size, _EVEN_BINS + 1)
    near = np.geomspace(1, even[10], _BINS_NEAR_LOWEST)
    heaps = np.clip([-domain.first, 1 - domain.first, domain.size - 1], 0, domain.size)
    return np.unique(np.rint(np.r_[even[0], near, even[10:], heaps, domain.states]).astype(np.int64))


def _choose(network: _Network, choose: noise.Choice, sigma: float, target: int | None) -> tuple[int, Columns]:
    """The table that independence gets most wrong, less the error that noise would put in it.

    The expectation is whole and comes from earlier noisy counts, so one row moves a score by at most 1.
    """
    scores = {}
    for child, parents in _candidates(network):
        if (score := network.scores.get((child, parents))) is None:
            expected = network.if_independent(child, parents)
            gap = int(np.abs(network.true_table(child, parents) - np.rint(expected).astype(np.int64)).sum())
            price = _NOISE_PRICE * sigma * expected.size * (_TARGET_DISCOUNT if target in parents else 1)
            score = gap - round(price)
        scores[child, parents] = score
    network.scores = scores
    return list(scores)[choose(np.array(list(scores.values())))]


def _candidates(network: _Network) -> Iterator[tuple[int, Columns]]:
    """In a wide table, the next few columns with the latest parents or the first, so that all steps take equal work."""
    width, joined = len(network.columns), {child for child, _, _ in network.links}
    window = width if width <= _ALL_WEIGHED else _WINDOW
    latest = islice(reversed(network.margins), window * _PARENTS_A_STEP)
    offered = dict.fromkeys([(), (network.links[0][0],), *latest])
    for child in islice((at for at in range(width) if at not in joined), window):
        most = _MOST_CELLS // network.shape((child,))[0]
        yield from ((child, parents) for parents in offered if len(network.margins[parents]) <= most)


def _join(network: _Network, child: int, parents: Columns, measure: noise.Additive) -> None:
    noisy = measure(network.true_table(child, parents))
    table = denoise(noisy, network.if_independent(child, parents), measure.scale)
    network.add(child, parents, with_margins(table, network.margins[parents], network.columns[child].totals))


def _generate(network: _Network) -> list[Ints]:
    """It reads only the estimates, so its draws are not noise."""
    rng, rows = np.random.default_rng(), round(network.margins[()].item())
    groups: dict[int, Ints] = {}
    for child, parents, table in network.links:
        known = [groups[at] for at in parents]
        given = np.ravel_multi_index(known, network.shape(parents)) if parents else np.zeros(rows, int)
        groups[child] = _deal(given, table, rng)
    codes = []
    for at, column in enumerate(network.columns):
        within = (column.group_of_bin == np.arange(len(column.totals))[:, None]) * column.bins
        bins = _deal(groups[at], within, rng)
        codes.append(rng.integers(column.edges[bins], column.edges[bins + 1]))
    return codes


def _deal(given: Ints, table: Floats, rng: np.random.Generator) -> Ints:
    """For each row a column of the table, in the proportions of its line `given`: evenly, to add no sampling error."""
    order = np.lexsort((rng.random(len(given)), given))
    lines = given[order]
    points = (places_in_runs(lines) + rng.random(len(table))[lines]) / np.bincount(lines)[lines]
    ends = np.cumsum(table / table.sum(axis=1, keepdims=True))
    dealt = np.empty_like(given)
    dealt[order] = np.searchsorted(ends, lines + points, side="right") - lines * table.shape[1]
    return np.clip(dealt, 0, table.shape[1] - 1)
