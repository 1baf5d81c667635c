"""The distribution of most entropy that agrees with noisy marginals, as far as their noise warrants.

It sees only what was measured, so it costs no privacy.
"""

from collections.abc import Sequence
from itertools import accumulate
from math import prod

import numpy as np

from cohortveil.cohort import Floats, Ints
from cohortveil.dp.synthesis.elimination import Columns, Elimination
from cohortveil.dp.synthesis.marginals import Measurement
from cohortveil.runtime import Record

_SLACK = 0.4
"""How many standard deviations of noise a count may stray, for each unit by which its weight leaves the prior."""


class Conditional(Record):
    """A column's chances, in one line for each combination of its parents' groups."""

    column: int
    parents: Columns
    chances: Floats


class _Table(Record):
    column: int
    parents: Columns
    span: slice
    """Its place among all the tables' cells."""
    receiver: slice
    """The place of its first parent's table, which holds all its parents."""
    line_of_cell: Ints
    """For each cell of that table, the combination of this one's parents."""


class Model:
    """Each measured cell has a weight. A row's chance is in proportion to the exponential of its cells' weights."""

    def __init__(self, elimination: Elimination, measurements: Sequence[Measurement]) -> None:
        from scipy.sparse import csc_array

        self._sizes, self._measurements = elimination.sizes, measurements
        self._families = families = {column: elimination.family(column) for column in elimination.parents}
        cells = {column: prod(self._shape(family)) for column, family in families.items()}
        ends = zip(cells, accumulate(cells.values()), strict=True)
        spans = {column: slice(end - cells[column], end) for column, end in ends}
        self._tables = []
        for column, family in families.items():
            parents, receiver, lines = family[1:], slice(0), np.zeros(0, np.int64)
            if parents:
                receiver, lines = spans[parents[0]], self._locate(parents, parents[0])
            self._tables.append(_Table(column, parents, spans[column], receiver, lines))
        places, weights, first = [], [], 0
        for each in measurements:
            host = elimination.in_order(each.columns)[0]
            places.append(np.arange(spans[host].start, spans[host].stop))
            weights.append(first + self._locate(each.columns, host))
            first += len(each.counts)
        entries = np.concatenate(places, dtype=np.int32), np.concatenate(weights, dtype=np.int32)
        self._design = csc_array((np.ones(len(entries[0])), entries), shape=(elimination.cells, first))

    def fit(self, rows: int, earlier: Floats, steps: int) -> Floats:
        """The weights, by L-BFGS on the convex dual: the likelihood of the noisy counts, with a ridge on the weights.

        It starts from the `earlier` weights of the first measurements.
        """
        from scipy.optimize import minimize

        counts = np.concatenate([each.counts for each in self._measurements])
        variance = np.concatenate([each.variance for each in self._measurements])
        prior = np.concatenate([each.prior for each in self._measurements])
        sigma, start = np.sqrt(np.median(variance)), np.r_[earlier, prior[len(earlier) :]]
        ridge = _SLACK * variance / sigma
        scale = (np.maximum(counts, 0) + max(sigma, 1) + ridge) ** -0.5  # Evens out the curvature.

        def objective(scaled: Floats) -> tuple[float, Floats]:
            weights = start + scaled * scale
            log_total, chances = self._condition(weights)
            fitted, moved = rows * (self._design.T @ self._join(chances)), weights - prior
            value = rows * log_total - weights @ counts + ridge @ moved**2 / 2
            return value, (fitted - counts + ridge * moved) * scale

        options = {"maxiter": steps, "ftol": 0, "maxcor": 6}
        return start + scale * minimize(objective, 0 * start, jac=True, method="L-BFGS-B", options=options).x

    def conditionals(self, weights: Floats) -> list[Conditional]:
        """Parents first."""
        chances = self._condition(weights)[1]
        return [
            Conditional(table.column, table.parents, self._part(chances, table).T.copy())
            for table in reversed(self._tables)
        ]

    def _condition(self, weights: Floats) -> tuple[float, Floats]:
        """The logarithm of the normalizing total, and each table as its column's chances given its parents."""
        values, log_total = self._design @ weights, 0.0
        for table in self._tables:
            own = self._part(values, table)
            highest = own.max(axis=0)
            np.exp(own - highest, out=own)
            own /= (total := own.sum(axis=0))
            message = highest + np.log(total)
            if table.parents:
                values[table.receiver] += message[table.line_of_cell]
            else:
                log_total += message.item()
        return log_total, values

    def _join(self, chances: Floats) -> Floats:
        """Turns each table into the joint chances of its cells, in place."""
        for table in reversed(self._tables):
            if table.parents:
                own = self._part(chances, table)
                own *= np.bincount(table.line_of_cell, chances[table.receiver])
        return chances

    def _part(self, values: Floats, table: _Table) -> Floats:
        return values[table.span].reshape(self._sizes[table.column], -1)

    def _shape(self, columns: Columns) -> list[int]:
        return [self._sizes[column] for column in columns]

    def _locate(self, columns: Columns, host: int) -> Ints:
        """For each cell of the host's table, its cell in the marginal of these columns."""
        family = self._families[host]
        groups = dict(zip(family, np.indices(self._shape(family), sparse=True), strict=True))
        cells = np.ravel_multi_index([groups[column] for column in columns], self._shape(columns))
        return np.broadcast_to(cells, self._shape(family)).ravel()
