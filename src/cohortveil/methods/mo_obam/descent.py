"""Solves the model for a given number of centres: k-prototypes, and then changes to the cluster of least entropy."""

import numpy as np

from cohortveil.cohort import Floats, Ints
from cohortveil.grouping import Groups, Points
from cohortveil.methods.mo_obam.model import ENTROPY, SIZE, Problem, score
from cohortveil.runtime import Record, announce

_STARTS, _STEPS, _TRIES = 2, 12, 40
_NUDGES, _NUDGED = 12, 20
"""Rounds of small moves off the means, and the sets of centres in each."""
_DROPPED = 0.1
"""The share of the centres that go at once."""


class _Solution(Record):
    objective: float
    centres: Points
    owner: Ints
    clusters: Floats

    @property
    def count(self) -> int:
        return len(self.clusters)

    def worst_first(self, k: int) -> Ints:
        """The empty clusters and those under k, and then the rest by rising entropy."""
        return np.lexsort((self.clusters[:, ENTROPY], self.clusters[:, SIZE] >= k))


def descend(problem: Problem, clusters: int, rng: np.random.Generator) -> Ints:
    """Each distinct row's centre. As in the paper, a centre may be left with no rows."""
    search = _Search(problem, rng)
    announce("Grouping rows", 0, _TRIES)
    best = now = min((search.settle(search.start(clusters), _STEPS) for _ in range(_STARTS)), key=_objective)
    while now.count > 1:  # Fewer clusters lose more, but their least entropy is higher.
        now = search.settle(search.without(now, 1 + int(_DROPPED * now.count)), 1)
        best = min(best, now, key=_objective)
    for turn in range(_TRIES):
        announce("Grouping rows", turn, _TRIES)
        best = min(best, search.settle(search.changed(best, clusters), 1 + turn % 2), key=_objective)
    best = search.settle(best, _STEPS)
    for reach in np.geomspace(1, 0.1, _NUDGES):  # The means lose least, but a border elsewhere may add entropy.
        best = min(best, search.nudged(best, reach), key=_objective)
    return best.owner


def _objective(solution: _Solution) -> float:
    return solution.objective


class _Search:
    def __init__(self, problem: Problem, rng: np.random.Generator) -> None:
        numbers, codes = np.ascontiguousarray(problem.numbers.T, np.float64), np.ascontiguousarray(problem.codes.T)
        self._points = Points(numbers, np.zeros(numbers.shape[1]), codes, problem.prices)
        self._problem, self._rng = problem, rng

    def start(self, clusters: int) -> _Solution:
        """As in k-means++, a row becomes a centre with a chance that goes by its squared distance from the others."""
        points, chosen = self._points, [self._draw(np.ones(len(self._problem.rows)))]
        nearest = np.full(len(self._problem.rows), np.inf)
        while len(chosen) < clusters:
            nearest = np.minimum(nearest, points.distances(points, np.full(len(nearest), chosen[-1])))
            if not nearest.any():
                break
            chosen.append(self._draw(nearest))
        return self._scored(points.take(np.array(chosen)))

    def settle(self, solution: _Solution, steps: int) -> _Solution:
        """The best of these steps, each of which moves every centre to its cluster's means and modes."""
        best, points, rows = solution, self._points, self._problem.rows.astype(np.float64)
        for _ in range(steps):
            groups = Groups.of(solution.owner)
            centres = points.take(np.zeros(groups.count, np.int64))
            for at, column in enumerate(points.numbers.T):
                centres.numbers[:, at] = groups.total(rows * column) / groups.total(rows)
            for at, column in enumerate(points.codes.T):
                centres.codes[:, at] = groups.modes(column, rows)
            solution = self._scored(centres)
            best = min(best, solution, key=_objective)
        return best

    def without(self, solution: _Solution, count: int) -> _Solution:
        return self._scored(solution.centres.take(solution.worst_first(self._problem.k)[count:]))

    def changed(self, solution: _Solution, most: int) -> _Solution:
        """A row that is far from its centre becomes one: a further one, or in place of the worst or of any other."""
        row, count = self._draw(self._points.distances(solution.centres, solution.owner) + 1e-12), solution.count
        places = [solution.worst_first(self._problem.k)[0], self._rng.integers(count), *[count] * (count < most)]
        place = places[self._rng.integers(len(places))]
        centres = solution.centres.take(np.arange(count + (place == count)) % count)
        centres.numbers[place], centres.codes[place] = self._points.numbers[row], self._points.codes[row]
        return self._scored(centres)

    def nudged(self, solution: _Solution, reach: float) -> _Solution:
        """The best of some moves of the worst cluster's centre and of one other, by `reach` cluster radii."""
        centres, tries = solution.centres, np.arange(_NUDGED)
        radius = np.sqrt(self._points.distances(centres, solution.owner).mean())
        numbers = np.repeat(centres.numbers[None], _NUDGED, axis=0)
        for moved in (solution.worst_first(self._problem.k)[0], self._rng.integers(solution.count, size=_NUDGED)):
            numbers[tries, moved] += self._rng.normal(0, reach * radius, (_NUDGED, numbers.shape[2]))
        objectives = score(self._problem, numbers, np.repeat(centres.codes[None], _NUDGED, axis=0)).objectives
        return self._scored(centres._replace(numbers=numbers[objectives.argmin()]))

    def _draw(self, weights: Floats) -> int:
        ends = np.cumsum(weights * self._problem.rows)
        return min(int(np.searchsorted(ends, self._rng.random() * ends[-1], side="right")), len(ends) - 1)

    def _scored(self, centres: Points) -> _Solution:
        found = score(self._problem, centres.numbers[None], centres.codes[None])
        return _Solution(found.objectives[0], centres, found.owner, found.clusters)
