"""Rows as points in a space where a group's squared error is its loss."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cohortveil.cohort import Column, Floats, Ints, Table
from cohortveil.cohort.column import Whole
from cohortveil.grouping.partition import Groups
from cohortveil.grouping.writing import Writing
from cohortveil.runtime.jit import kernel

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
    truthful: int = 0
    """So many categories, from the first, are withheld from all of a class's rows if one of them differs."""

    def take(self, rows: Ints) -> "Points":
        return self._replace(numbers=self.numbers.take(rows, axis=0), codes=self.codes.take(rows, axis=0))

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


def to_points(table: Table, writing: Writing | None = None) -> Points:
    """A number with blanks is half a number, with blanks at its mean, and half a category: blank or not.

    With `writing`, the points also know how means are rounded, and which categories must stay true.
    """
    ordered = [column for column in table.quasi if column.ordered and column.varies]
    truthful = truthful_categories(table, writing) if writing else []
    labelled = [*truthful, *(pair for pair in categories(table) if not writing or _may_change(table, writing, pair[0]))]
    numbers, steps = np.empty((table.rows, len(ordered))), []
    for at, column in enumerate(ordered):
        spread = np.sqrt(column.squares / column.rows)
        step = writing.step(table, column) if writing else 0.0
        step = step if step > _TOO_FINE_TO_MATTER * spread else 0.0
        origin, weight = np.rint(column.mean / step) * step if step else column.mean, np.sqrt(_weight(table, column))
        numbers[:, at] = ((np.nan_to_num(column.values, nan=column.mean) - origin) * (weight / spread))[column.packed]
        steps.append(step * weight / spread)
    codes = np.empty((table.rows, len(labelled)), np.int32)
    for at, (column, _) in enumerate(labelled):
        codes[:, at] = column.packed
    prices = [weight * column.rows / (column.rows - column.counts.max()) for column, weight in labelled]
    return Points(numbers, np.array(steps, np.float64), codes, np.array(prices, np.float64), len(truthful))


def categories(table: Table) -> list[tuple[Column, float]]:
    """The columns behind `Points.codes`, with their weights."""
    found = [(column.blanks if column.ordered else column, _weight(table, column)) for column in table.quasi]
    return [(column, weight) for column, weight in found if column.varies]


def truthful_categories(table: Table, writing: Writing) -> list[tuple[Column, float]]:
    """What a class loses for all of its rows if they differ, with weights.

    A hierarchy is lost a level at a time, and a range of an ordinal's labels loses about one step.
    """
    found = []
    for column in table.quasi:
        weight = _weight(table, column)
        if column.ordered and not writing.fills_blanks(table, column):
            found.append((column.blanks, weight))
        if writing.is_category(column) and writing.is_truthful(table, column):
            hierarchy = table.hierarchies.get(column.name)
            levels = hierarchy.nodes[:-1, hierarchy.leaf] if hierarchy else [np.arange(len(column.values))]
            steps = max(len(column.values) - 1, 1) if column.ordered else len(levels)
            found += [(_relabelled(column, labels), weight / steps) for labels in levels]
    return [(column, weight) for column, weight in found if column.varies]


def _relabelled(column: Column, labels: Ints) -> Column:
    """A category with one of these labels for each of the column's codes, and no text."""
    counts = np.bincount(labels, column.counts).astype(np.int64)
    values, whole = np.arange(len(counts), dtype=np.float64), Whole(counts, int(counts.argmax()))
    return Column(column.name, "category", labels[column.packed], column.labels.clear(), values, whole=whole)


def _may_change(table: Table, writing: Writing, category: Column) -> bool:
    return writing.fills_blanks(table, next(column for column in table.quasi if column.name == category.name))


def _weight(table: Table, column: Column) -> float:
    return table.plan.column(column.name).weight / (2 if column.ordered and column.known < column.rows else 1)
