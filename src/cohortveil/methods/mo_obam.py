"""MO-OBAM: Wei et al.'s multi-objective model of loss against sensitive entropy, by particle swarm."""

from math import log
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from cohortveil.cohort import Floats, Ints, Table
from cohortveil.grouping import Groups, Recoding, Rule, require_possible, to_points
from cohortveil.grouping.jit import helper, kernel
from cohortveil.grouping.points import Codes
from cohortveil.grouping.recode import recode
from cohortveil.grouping.repair import dissolve_failing
from cohortveil.methods.base import GroupingOptions, Randomness, grouping_method
from cohortveil.runtime import announce, cores, parallel_map
from cohortveil.spec import Number

Singles = NDArray[np.float32]

_DEFAULT_CLUSTERS, _DEFAULT_LAMBDA = 100, 0.01
_PULL = 0.01
_CHUNK = 512


class MoObamOptions(GroupingOptions):
    clusters: int | None = Field(default=None, strict=True, ge=1)
    diversity: Number = Field(default=_DEFAULT_LAMBDA, ge=0, le=1e6, alias="lambda")
    gamma: Number = Field(default=1.0, ge=0, le=1e12)
    particles: int = Field(default=100, strict=True, ge=1, le=10_000)
    iterations: int = Field(default=100, strict=True, ge=0)

    @property
    def asks_for_more(self) -> bool:
        return self.clusters is not None or self.diversity not in (0, _DEFAULT_LAMBDA)


class _Problem(NamedTuple):
    """Distinct rows, column-major. As in the paper, numbers keep their own scales; they are only centred."""

    numbers: Singles
    codes: Codes
    rows: Ints
    """How many rows each distinct row stands for."""
    cells: Ints
    """Distinct row, count and sensitive value, in order of the value."""
    spread: float
    """The denominator of the information loss."""
    gamma: float
    diversity: float
    k: int


def mo_obam(table: Table, options: MoObamOptions, randomness: Randomness) -> Recoding:
    """Place centres to minimize information loss less lambda times the least entropy of any cluster.

    Guarantees: every class meets the whole rule. In the paper k is a penalty; here failing clusters are dissolved.
    Assumes: an attacker knows one row's quasi-identifiers and no other column.
    Differs from the paper: means and modes are written, not the centres.
    """
    require_possible(table)
    problem, points, rule = _problem(table, options), to_points(table), Rule.of(table)
    clusters = min(options.clusters or _DEFAULT_CLUSTERS, table.people // problem.k)
    numbers, codes = _swarm(problem, clusters, options, randomness.search)
    found = Groups.of(_score(problem, numbers[None], codes[None])[1][table.classes])
    groups = dissolve_failing(points, rule, found)
    figures = {
        "clusters": groups.count,
        "dissolved": int((~rule.passing(found)).sum()),
        "information_loss": _loss(table, groups) / problem.spread,
    }
    return Recoding(groups, recode(table, groups, options.values, options.categories), figures)


def _features(table: Table) -> tuple[Floats, Ints]:
    numbers = [
        np.nan_to_num(column.numbers - np.nanmean(column.numbers))
        for column in table.quasi
        if column.ordered and not np.isnan(column.numbers).all()
    ]
    codes = [c.codes == c.blank if c.ordered else c.codes for c in table.quasi if c.blank >= 0 or not c.ordered]
    return np.reshape(numbers, (-1, table.rows)), np.reshape(codes, (-1, table.rows)).astype(np.int64)


def _loss(table: Table, groups: Groups) -> float:
    """Squared errors and mismatches, pooled over the columns."""
    numbers, codes = _features(table)
    squares = sum(((column - (groups.total(column) / groups.sizes)[groups.labels]) ** 2).sum() for column in numbers)
    return float(squares + sum((column != groups.modes(column)[groups.labels]).sum() for column in codes))


def _problem(table: Table, options: MoObamOptions) -> _Problem:
    numbers, codes = _features(table)
    distinct = Groups(table.classes)
    first = distinct.order[distinct.starts[:-1]]
    cells, offset = [np.zeros((0, 3), np.int64)], 0
    for column in table.sensitive:
        pairs, counts = np.unique((column.codes + offset) * distinct.count + table.classes, return_counts=True)
        cells.append(np.column_stack([pairs % distinct.count, counts, pairs // distinct.count]))
        offset += len(column.values)
    return _Problem(
        numbers=np.ascontiguousarray(np.clip(numbers[:, first], -1e17, 1e17), np.float32),
        codes=np.ascontiguousarray(codes[:, first], np.int32),
        rows=distinct.sizes,
        cells=np.concatenate(cells),
        spread=_loss(table, Groups(np.zeros(table.rows, np.int64))) or 1.0,
        gamma=float(options.gamma),
        diversity=float(options.diversity),
        k=table.plan.privacy.k or 1,
    )


def _swarm(problem: _Problem, clusters: int, options: MoObamOptions, rng: np.random.Generator) -> tuple[Floats, Ints]:
    """The best centres found. A particle is all the centres."""
    low, high, kinds = problem.numbers.min(axis=1), problem.numbers.max(axis=1), problem.codes.max(axis=1) + 1
    shape = (options.particles, clusters)
    numbers, codes = rng.uniform(low, high, (*shape, len(low))), rng.integers(kinds, size=(*shape, len(kinds)))
    speed, urge = np.zeros(numbers.shape), np.zeros(codes.shape)
    best_numbers, best_codes, best = numbers.copy(), codes.copy(), np.full(options.particles, np.inf)
    shares = [share for share in np.array_split(np.arange(options.particles), cores()) if len(share)]

    def score(share: Ints) -> Floats:
        return _score(problem, numbers[share], codes[share])[0]

    for iteration in range(options.iterations + 1):
        announce("Grouping rows", iteration, options.iterations + 1)
        scores = np.concatenate(parallel_map(score, shares))
        better = scores < best
        best[better], best_numbers[better], best_codes[better] = scores[better], numbers[better], codes[better]
        leader = best.argmin()
        own, social = rng.uniform(0, _PULL, (2, options.particles, 1, 1))
        speed = (1 - own - social) * speed + own * (best_numbers - numbers) + social * (best_numbers[leader] - numbers)
        urge = (1 - own - social) * urge + own * (best_codes != codes) + social * (best_codes[leader] != codes)
        numbers += speed
        numbers[(numbers < low) | (numbers > high)] = 0.0  # The column's mean.
        redrawn = rng.random(codes.shape) < urge / np.sqrt(1 + urge**2)
        codes[redrawn] = rng.integers(kinds, size=codes.shape)[redrawn]
    return best_numbers[leader], best_codes[leader]


def _score(problem: _Problem, numbers: Floats, codes: Ints) -> tuple[Floats, Ints]:
    """Each particle's objective, and each distinct row's centre under the last particle."""
    scores, owner = np.zeros(len(numbers)), np.zeros(len(problem.rows), np.int32)
    scratch, totals = np.zeros((2, _CHUNK), np.float32), np.zeros((numbers.shape[1], 3))
    _objectives(problem, numbers.astype(np.float32), codes.astype(np.int32), scratch, totals, owner, scores)
    return scores, owner.astype(np.int64)


@helper
def _assign(problem: _Problem, numbers: Singles, codes: Codes, scratch: Singles, owner: Codes) -> None:
    gamma, distance, least = np.float32(problem.gamma), scratch[0], scratch[1]
    for chunk in range((len(owner) - 1) // _CHUNK + 1):
        start, count = np.uint64(chunk * _CHUNK), np.uint64(min(_CHUNK, len(owner) - chunk * _CHUNK))
        for at in range(count):
            least[at], distance[at] = np.inf, 0
        for centre in range(len(numbers)):
            for j in range(numbers.shape[1]):
                value = numbers[centre, j]
                for at in range(count):
                    gap = problem.numbers[j, start + at] - value
                    distance[at] += gap * gap
            for j in range(codes.shape[1]):
                code = codes[centre, j]
                for at in range(count):
                    distance[at] += gamma if problem.codes[j, start + at] != code else np.float32(0)
            for at in range(count):
                owner[start + at] = np.int32(centre) if distance[at] < least[at] else owner[start + at]
                least[at], distance[at] = min(least[at], distance[at]), 0


@kernel
def _objectives(
    problem: _Problem, numbers: Singles, codes: Codes, scratch: Singles, totals: Floats, owner: Codes, scores: Floats
) -> int:
    size, entropy, running, cells = 0, 1, 2, problem.cells
    for particle in range(len(scores)):
        _assign(problem, numbers[particle], codes[particle], scratch, owner)
        for centre in range(len(totals)):
            totals[centre, size] = totals[centre, entropy] = 0.0
        loss = 0.0
        for point in range(len(owner)):
            centre = owner[point]
            totals[centre, size] += problem.rows[point]
            for j in range(numbers.shape[2]):
                gap = np.float64(problem.numbers[j, point] - numbers[particle, centre, j])
                loss += problem.rows[point] * gap * gap
            for j in range(codes.shape[2]):
                loss += problem.rows[point] * (problem.codes[j, point] != codes[particle, centre, j])
        first = 0
        for at in range(len(cells)):
            totals[owner[cells[at, 0]], running] += cells[at, 1]
            if at + 1 == len(cells) or cells[at + 1, 2] != cells[at, 2]:  # One sensitive value is now counted.
                for counted in range(first, at + 1):
                    centre = owner[cells[counted, 0]]
                    if totals[centre, running]:
                        share = totals[centre, running] / totals[centre, size]
                        totals[centre, entropy] -= share * log(share) / log(2.0)
                        totals[centre, running] = 0.0
                first = at + 1
        least, short = np.inf, 0.0
        for centre in range(len(totals)):
            if totals[centre, size]:
                least, short = min(least, totals[centre, entropy]), short + max(0.0, problem.k - totals[centre, size])
        scores[particle] = loss / problem.spread - problem.diversity * least + short / (problem.k * len(totals))
    return 0


MO_OBAM = grouping_method(
    "mo-obam",
    mo_obam,
    MoObamOptions,
    light={"particles": 10, "iterations": 20},
    offer=(
        "Wei's mixed groups",
        "A published search for groups with mixed sensitive values. It is slow, and loses much.",
    ),
)
