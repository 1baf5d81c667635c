"""Tables of counts over a few columns."""

from collections.abc import Sequence
from dataclasses import replace
from math import prod

import numpy as np
from numpy.typing import NDArray

from cohortveil.cohort import Floats, Ints
from cohortveil.dp.synthesis.elimination import Columns
from cohortveil.runtime import Record
from cohortveil.runtime.jit import kernel

Rows = NDArray[np.uint8]
"""One line for each column, which holds each row's group."""


class Measurement(Record):
    """A marginal with noise. Its cells run through the last column's groups fastest."""

    columns: Columns
    counts: Floats
    variance: Floats
    """Of each count's noise."""
    prior: Floats
    """The weights that the model gives these cells, unless the counts say otherwise."""

    def pooled_with(self, other: "Measurement") -> "Measurement":
        variance = 1 / (1 / self.variance + 1 / other.variance)
        counts = variance * (self.counts / self.variance + other.counts / other.variance)
        return replace(self, counts=counts, variance=variance)


def count_cells(rows: Rows, sizes: Sequence[int], columns: Columns) -> Ints:
    """The marginal of two or three columns."""
    *others, last = shape = [sizes[column] for column in columns]
    counts, steps = np.zeros(prod(shape), np.int64), (last * others[-1] * (len(others) - 1), last)
    _count(rows[columns[0]], rows[columns[-2]], rows[columns[-1]], *steps, counts)
    return counts


@kernel
def _count(first: Rows, second: Rows, third: Rows, long_step: int, short_step: int, counts: Ints) -> int:
    for row in range(len(first)):
        counts[np.uint64(first[row] * long_step + second[row] * short_step + third[row])] += 1
    return 0
