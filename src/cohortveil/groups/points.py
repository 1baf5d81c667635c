"""Rows as points in a space where a group's squared error is its loss."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cohortveil.groups.partition import Groups
from cohortveil.groups.recode import Values, written_step
from cohortveil.table.column import Floats, Ints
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

    def distances(self, others: "Points") -> Floats:
        """From each point to the one at the same place among `others`, squared."""
        gaps = self.numbers - others.numbers
        changes = np.einsum("ij,j->i", self.codes != others.codes, self.prices)
        return np.asarray(np.einsum("ij,ij->i", gaps, gaps) + changes)

    def centres(self, groups: Groups) -> "Points":
        """Each group's means and modes."""
        means = np.add.reduceat(self.numbers.take(groups.order, axis=0), groups.starts[:-1]) / groups.sizes[:, None]
        modes = np.zeros((groups.count, len(self.prices)), np.int32)
        for at, codes in enumerate(self.codes.T):
            modes[:, at] = groups.modes(codes.astype(np.int64))
        return Points(means, self.steps, modes, self.prices)


def to_points(table: Table, values: Values = "range") -> Points:
    """A number with blanks is half a number, with blanks at its mean, and half a category: blank or not."""
    numbers, steps, codes, prices = [], [], [], []
    for column in table.quasi:
        weight = table.spec.column(column.name).weight
        labels = column.codes
        if column.ordered:
            labels = (column.codes == column.blank).astype(np.int64)
            weight /= 2 if labels.any() else 1
            if column.varies:
                mean = float(np.nanmean(column.numbers))
                filled = np.nan_to_num(column.numbers, nan=mean)
                spread = np.sqrt(np.mean((filled - mean) ** 2))
                step = written_step(table, column, values)
                step = step if step > _TOO_FINE_TO_MATTER * spread else 0.0
                origin = np.rint(mean / step) * step if step else mean
                numbers.append((filled - origin) * (np.sqrt(weight) / spread))
                steps.append(step * np.sqrt(weight) / spread)
        if off_mode := table.rows - np.bincount(labels).max():
            codes.append(labels)
            prices.append(weight * table.rows / off_mode)
    return Points(
        np.column_stack(numbers) if numbers else np.zeros((table.rows, 0)),
        np.array(steps, np.float64),
        np.column_stack(codes).astype(np.int32) if codes else np.zeros((table.rows, 0), np.int32),
        np.array(prices, np.float64),
    )
