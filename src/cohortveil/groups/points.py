"""Rows as points in a space where a group's squared error is its loss."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cohortveil.groups.jit import kernel
from cohortveil.groups.partition import Groups
from cohortveil.groups.recode import Values, written_step
from cohortveil.table.codes import Floats, Ints
from cohortveil.table.column import Column
from cohortveil.table.table import Table

Codes = NDArray[np.int32]

_TOO_FINE_TO_MATTER = 1e-3  # A rounding step, in standard deviations.


class Points(NamedTuple):
    """Scaled so that replacing a column by its overall mean or mode costs its weight, on average, for each row."""

    numbers: Floats
    steps: Floats
    """The grid that each number's class mean is rounded to; 0 for none."""
    codes: Codes
    prices: Floats
    """The cost of changing each category."""

    def take(self, rows: Ints) -> "Points":
        return Points(self.numbers.take(rows, axis=0), self.steps, self.codes.take(rows, axis=0), self.prices)

    def distances(self, others: "Points", paired: Ints) -> Floats:
        """From each point to the one among `others` that it is `paired` with, squared."""
        distances = np.zeros(len(paired))
        _measure(self, others, paired, distances)
        return distances

    def centres(self, groups: Groups) -> "Points":
        """Each group's means and modes."""
        means = np.zeros((groups.count, len(self.steps)))
        _add_up(self.numbers, groups.labels, means)
        means /= groups.sizes[:, None]
        modes = np.zeros((groups.count, len(self.prices)), np.int32)
        for at, codes in enumerate(self.codes.T):
            modes[:, at] = groups.modes(codes)
        return Points(means, self.steps, modes, self.prices)


@kernel
def _add_up(numbers: Floats, labels: Ints, sums: Floats) -> int:
    for row in range(len(labels)):
        for j in range(numbers.shape[1] if labels[row] >= 0 else 0):
            sums[labels[row], j] += numbers[row, j]
    return 0


@kernel
def _measure(points: Points, others: Points, paired: Ints, distances: Floats) -> int:
    for row in range(len(paired)):
        for j in range(len(points.steps)):
            gap = points.numbers[row, j] - others.numbers[paired[row], j]
            distances[row] += gap * gap
        for j in range(len(points.prices)):
            distances[row] += points.prices[j] * (points.codes[row, j] != others.codes[paired[row], j])
    return 0


def to_points(table: Table, values: Values = "range") -> Points:
    """A number with blanks is half a number, with blanks at its mean, and half a category: blank or not."""
    ordered, labelled = [column for column in table.quasi if column.ordered and column.varies], categories(table)
    numbers, steps = np.empty((table.rows, len(ordered))), []
    for at, column in enumerate(ordered):
        spread = np.sqrt(column.squares / column.rows)
        step = written_step(table, column, values)
        step = step if step > _TOO_FINE_TO_MATTER * spread else 0.0
        origin, weight = np.rint(column.mean / step) * step if step else column.mean, np.sqrt(_weight(table, column))
        numbers[:, at] = ((np.nan_to_num(column.values, nan=column.mean) - origin) * (weight / spread))[column.packed]
        steps.append(step * weight / spread)
    codes = np.empty((table.rows, len(labelled)), np.int32)
    for at, (column, _) in enumerate(labelled):
        codes[:, at] = column.packed
    prices = [weight * column.rows / (column.rows - column.counts.max()) for column, weight in labelled]
    return Points(numbers, np.array(steps, np.float64), codes, np.array(prices, np.float64))


def categories(table: Table) -> list[tuple[Column, float]]:
    """The columns behind `Points.codes`, with their weights."""
    found = [(column.blanks if column.ordered else column, _weight(table, column)) for column in table.quasi]
    return [(column, weight) for column, weight in found if column.varies]


def _weight(table: Table, column: Column) -> float:
    return table.spec.column(column.name).weight / (2 if column.ordered and column.known < column.rows else 1)
