"""Chooses a marginal, measures it, and fits the model again, until the budget is spent."""

from collections.abc import Iterator
from functools import cache
from math import ceil, prod

import numpy as np

from cohortveil.cohort import Ints
from cohortveil.dp.synthesis.accountant import Accountant, claim_of
from cohortveil.dp.synthesis.choosing import propose, propose_with, score_gap, score_outcome
from cohortveil.dp.synthesis.columns import Grouped
from cohortveil.dp.synthesis.drawing import draw_rows
from cohortveil.dp.synthesis.elimination import Columns, Elimination
from cohortveil.dp.synthesis.marginals import Measurement, Rows, count_cells
from cohortveil.dp.synthesis.model import Model
from cohortveil.runtime import announce

CHOOSING = 0.1
"""Of the budget that is left after each column is counted alone."""
_MOST_CELLS, _MODEL_CELLS, _MODEL_CELLS_A_COLUMN = 2500, 200_000, 2000
_MOST_FITS, _STEPS, _LAST_STEPS = 14, 15, 150
_ROWS_TO_SCORE = 30_000
_MOST_WEIGHED = 2500
_NEVER = -60.0
"""The weight of a cell that cannot be."""


class Learner:
    """The real rows, what has been measured of them, and the model of that. `sigma` is a usual marginal's noise."""

    def __init__(
        self,
        codes: list[Ints],
        columns: list[Grouped],
        rows: int,
        sigma: float,
        accountant: Accountant,
        rng: np.random.Generator,
    ) -> None:
        self._rows, self._sigma, self._accountant, self._rng = rows, sigma, accountant, rng
        self._columns = list(range(len(columns)))
        self._names, self._sizes = [each.histogram.domain.name for each in columns], [each.size for each in columns]
        self._real = np.array([each.groups_of(own).astype(np.uint8) for each, own in zip(columns, codes, strict=True)])
        self._true = cache(lambda columns: count_cells(self._real, self._sizes, columns))
        self._measured: dict[Columns, Measurement] = {(at,): each.as_measured(at) for at, each in enumerate(columns)}
        self._elimination, self._weights = Elimination.greedy(self._sizes, ()), np.zeros(0)
        self._room = max(_MODEL_CELLS, _MODEL_CELLS_A_COLUMN * len(columns))
        self._target = self._outcome = -1

    def add_outcome(self, target: int, outcomes: Ints) -> None:
        """A target of more groups than outcomes is tied to one more column, so that the outcome's tables stay small."""
        self._target = self._outcome = target
        if (size := int(outcomes.max()) + 1) == len(outcomes):
            return
        self._outcome, alone = len(self._columns), self._measured.pop((target,))
        self._names.append(self._names[target])
        self._sizes.append(size)
        self._real = np.vstack([self._real, outcomes.astype(np.uint8)[self._real[target]]])
        possible, pair = (outcomes[:, None] == np.arange(size)).ravel(), (target, self._outcome)
        counts, variance, prior = (each.repeat(size) for each in (alone.counts, alone.variance, alone.prior))
        self._measured[pair] = Measurement(pair, counts * possible, variance, np.where(possible, prior, _NEVER))
        self._elimination = Elimination.greedy(self._sizes, [pair])

    def learn(self, choices: int, for_outcome: int = 0, favour: float = 1) -> None:
        """The outcome's marginals come last, with `favour` times the budget, when the other links are known."""
        choosing, batch = self._accountant.left * CHOOSING / choices, ceil(choices / _MOST_FITS)
        left, with_outcome = choices, set[Columns]()
        while left:
            announce("Measuring marginals", choices - left, choices)
            general, drawn = left > for_outcome, self._draw(_ROWS_TO_SCORE, _STEPS)
            limit = self._room * (1 - left / choices / 2 if general else 2)
            scores = self._score(drawn, limit) if general else self._score_outcome(drawn, limit, with_outcome)
            for chosen in self._choose(scores, min(batch, left - for_outcome * general), choosing):
                left -= 1
                claim = claim_of(self._cells(chosen)) if general else favour
                later = left + (favour - 1) * min(left, for_outcome)
                self._measure(chosen, (self._accountant.left - left * choosing) * claim / (claim + later), 2 * limit)
                with_outcome.update(() if general else [chosen])

    def finish(self) -> Rows:
        return self._draw(self._rows, _LAST_STEPS)

    def _draw(self, count: int, steps: int) -> Rows:
        model = Model(self._elimination, list(self._measured.values()))
        self._weights = model.fit(self._rows, self._weights, steps)
        return draw_rows(model.conditionals(self._weights), self._sizes, count, self._rng)

    def _score(self, drawn: Rows, limit: float) -> dict[Columns, int]:
        scores = {}
        for each in self._affordable(propose(self._columns, self._measured, self._rng), limit):
            expected = count_cells(drawn, self._sizes, each) * self._rows // _ROWS_TO_SCORE
            scores[each] = score_gap(self._true(each), expected, self._sigma)
        return scores

    def _score_outcome(self, drawn: Rows, limit: float, done: set[Columns]) -> dict[Columns, int]:
        others, outcomes = [at for at in self._columns if at != self._target], self._sizes[self._outcome]
        return {
            each: score_outcome(self._true(each), count_cells(drawn, self._sizes, each), outcomes, self._sigma)
            for each in self._affordable(propose_with(self._outcome, others, done), limit)
        }

    def _cells(self, columns: Columns) -> int:
        return prod(self._sizes[column] for column in columns)

    def _affordable(self, candidates: list[Columns], limit: float) -> list[Columns]:
        """Those that keep the model within `limit` cells, or else the one that adds least to it."""
        small = (each for each in candidates if self._cells(each) <= _MOST_CELLS)
        fitting = [each for each in small if self._elimination.cells_with(each) <= max(limit, self._elimination.cells)]
        return fitting or [min(candidates, key=self._elimination.cells_with)]

    def _choose(self, scores: dict[Columns, int], most: int, rho: float) -> Iterator[Columns]:
        """Several that share no column but the outcome, as the others' scores are stale until the next fit."""
        for _ in range(most):
            step = ceil(len(scores) / _MOST_WEIGHED)  # Of very many, some: all choices take equal work.
            some = list(scores)[self._rng.integers(step) :: step]
            names = [[self._names[column] for column in each] for each in some]
            yield (chosen := some[self._accountant.choose([scores[each] for each in some], names, rho)])
            stale = {*chosen} - {self._outcome}
            if not (scores := {each: score for each, score in scores.items() if stale.isdisjoint(each)}):
                return

    def _measure(self, columns: Columns, rho: float, limit: float) -> None:
        """Choices between two fits can together outgrow the limit. The budget of the one that would is carried over."""
        smallest = self._elimination.with_clique(columns)
        if smallest.cells > self._elimination.cells + self._cells(columns):  # Another order may do better.
            anew = Elimination.greedy(self._sizes, [*self._measured, columns])
            smallest = min(smallest, anew, key=lambda each: each.cells)
        if smallest.cells > max(limit, self._elimination.cells):
            return
        noisy, sigma = self._accountant.count(self._true(columns), [self._names[at] for at in columns], rho)
        found = Measurement(columns, noisy.astype(np.float64), np.full(len(noisy), sigma**2), np.zeros(len(noisy)))
        self._measured[columns] = self._measured[columns].pooled_with(found) if columns in self._measured else found
        self._elimination = smallest
