"""The model of Wei et al.: centres, each row's nearest one, and information loss less λ times the least entropy."""

from math import log
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cohortveil.cohort import Floats, Ints, Table
from cohortveil.grouping import Groups, Points, Rule
from cohortveil.grouping.points import Codes
from cohortveil.grouping.tally import ENTROPY_NATS
from cohortveil.runtime.jit import helper, kernel

Singles = NDArray[np.float32]

SIZE, ENTROPY = 0, 1
_CHUNK = 512


class Problem(NamedTuple):
    """Distinct rows, column-major."""

    numbers: Singles
    codes: Codes
    prices: Floats
    rows: Ints
    """How many rows each distinct row stands for."""
    cells: Ints
    """Distinct row, count and sensitive value, in order of the value."""
    spread: float
    """The denominator of the information loss."""
    gamma: float
    diversity: float
    k: int


class Scored(NamedTuple):
    objectives: Floats
    owner: Ints
    """Each distinct row's centre, under the last set of centres."""
    clusters: Floats
    """The `SIZE` and `ENTROPY` of each of those centres' clusters."""


def unscaled_points(table: Table) -> Points:
    """As in the paper, numbers keep their own units, and a mismatch costs 1. They are only centred."""
    numbers = [
        np.nan_to_num(column.numbers - np.nanmean(column.numbers))
        for column in table.quasi
        if column.ordered and not np.isnan(column.numbers).all()
    ]
    codes = [c.codes == c.blank if c.ordered else c.codes for c in table.quasi if c.blank >= 0 or not c.ordered]
    return Points(
        np.ascontiguousarray(np.reshape(numbers, (-1, table.rows)).T.clip(-1e17, 1e17)),
        np.zeros(len(numbers)),
        np.ascontiguousarray(np.reshape(codes, (-1, table.rows)).T, np.int32),
        np.ones(len(codes)),
    )


def squared_error(points: Points, groups: Groups | None = None) -> float:
    """About the groups' means and modes, or the whole table's."""
    groups = groups or Groups(np.zeros(len(points.numbers), np.int64))
    return float(points.distances(points.centres(groups), groups.labels).sum())


def least_entropy(rule: Rule, groups: Groups) -> float:
    """In bits, summed over the sensitive columns."""
    return float(rule.figures(groups)[:, :, ENTROPY_NATS].sum(axis=1).min() / log(2))


def pose(table: Table, points: Points, gamma: float, diversity: float) -> Problem:
    distinct = Groups(table.classes)
    first = distinct.order[distinct.starts[:-1]]
    cells, offset = [np.zeros((0, 3), np.int64)], 0
    for column in table.sensitive:
        pairs, counts = np.unique((column.codes + offset) * distinct.count + table.classes, return_counts=True)
        cells.append(np.column_stack([pairs % distinct.count, counts, pairs // distinct.count]))
        offset += len(column.values)
    return Problem(
        numbers=np.ascontiguousarray(points.numbers[first].T, np.float32),
        codes=np.ascontiguousarray(points.codes[first].T),
        prices=points.prices,
        rows=distinct.sizes,
        cells=np.concatenate(cells),
        spread=squared_error(points) or 1.0,
        gamma=float(gamma),
        diversity=float(diversity),
        k=table.plan.privacy.k or 1,
    )


def score(problem: Problem, numbers: Floats, codes: Ints | Codes) -> Scored:
    """For several sets of centres. Each row that a cluster lacks of k adds a penalty."""
    objectives, owner = np.zeros(len(numbers)), np.zeros(len(problem.rows), np.int32)
    scratch, totals = np.zeros((2, _CHUNK), np.float32), np.zeros((numbers.shape[1], 3))
    centres = np.ascontiguousarray(numbers, np.float32), np.ascontiguousarray(codes, np.int32)
    _objectives(problem, *centres, scratch, totals, owner, objectives)
    return Scored(objectives, owner.astype(np.int64), totals)


@helper
def _assign(problem: Problem, numbers: Singles, codes: Codes, scratch: Singles, owner: Codes) -> None:
    distance, least = scratch[0], scratch[1]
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
                code, gamma = codes[centre, j], np.float32(problem.gamma * problem.prices[j])
                for at in range(count):
                    distance[at] += gamma if problem.codes[j, start + at] != code else np.float32(0)
            for at in range(count):
                owner[start + at] = np.int32(centre) if distance[at] < least[at] else owner[start + at]
                least[at], distance[at] = min(least[at], distance[at]), 0


@kernel
def _objectives(
    problem: Problem, numbers: Singles, codes: Codes, scratch: Singles, totals: Floats, owner: Codes, scores: Floats
) -> int:
    size, entropy, running, cells = SIZE, ENTROPY, 2, problem.cells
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
                loss += (
                    problem.rows[point] * problem.prices[j] * (problem.codes[j, point] != codes[particle, centre, j])
                )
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
