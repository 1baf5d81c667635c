"""A partition of a table's rows."""

from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from cohortveil.cohort import Bools, Floats, Ints, combine
from cohortveil.cohort.codes import Packed
from cohortveil.runtime import Record
from cohortveil.runtime.jit import kernel

SUPPRESSED = -1
TIE = 1e-9
"""Sums of shares that are this close are equal."""


class Groups(Record):
    labels: Ints
    """Each row's group, from 0 with no gaps, or `SUPPRESSED`."""
    weights: Ints | None = None
    """How many equal rows each stands for, where they were counted and only one of them is here."""

    @classmethod
    def of(cls, labels: Packed, weights: Ints | None = None) -> Self:
        """Groups from any whole-number labels; a negative one suppresses the row."""
        dense = np.full(len(labels), SUPPRESSED)
        dense[labels >= 0] = combine([labels[labels >= 0]])
        return cls(dense, weights)

    @cached_property
    def kept(self) -> Bools:
        return self.labels != SUPPRESSED

    @cached_property
    def of_row(self) -> Ints:
        """Each row's group; any group for a suppressed row."""
        return self.labels if self.kept.all() else np.maximum(self.labels, 0)

    @cached_property
    def sizes(self) -> Ints:
        """Rows in each group."""
        return np.bincount(self.labels + 1, self.weights)[1:].astype(np.int64, copy=False)

    @property
    def count(self) -> int:
        return len(self.sizes)

    @cached_property
    def order(self) -> Ints:
        """The kept rows, group after group."""
        order = np.empty(self.starts[-1], np.int64)
        _gather(np.ascontiguousarray(self.labels, np.int64), self.starts.copy(), order)
        return order

    @cached_property
    def starts(self) -> Ints:
        """Where each group starts in `order`, and where the last one ends."""
        lengths = self.sizes if self.weights is None else Groups(self.labels).sizes
        return np.concatenate([[0], np.cumsum(lengths)])

    @property
    def kernel_weights(self) -> Ints:
        """Empty where each row stands for itself."""
        return np.zeros(0, np.int64) if self.weights is None else self.weights

    def weighted(self, per_row: Floats | Bools) -> NDArray[Any]:
        return per_row if self.weights is None else per_row * self.weights

    def members(self, group: int) -> Ints:
        return self.order[self.starts[group] : self.starts[group + 1]]

    def total(self, per_row: Floats | Bools) -> Floats:
        return np.bincount(self.labels + 1, self.weighted(per_row))[1:].astype(np.float64)

    def extremes(self, codes: Ints) -> tuple[Ints, Ints]:
        """Each group's lowest and highest code."""
        in_order = codes[self.order]
        return np.minimum.reduceat(in_order, self.starts[:-1]), np.maximum.reduceat(in_order, self.starts[:-1])

    def mixed(self, codes: Ints) -> Bools:
        """Whether each group holds several codes."""
        return np.not_equal(*self.extremes(codes))

    def modes(self, codes: Ints, shares: Floats | None = None) -> Ints:
        """Each group's most frequent code, with each row counted as its share if given. A tie goes to the lowest."""
        modes, counts = np.empty(self.count, np.int64), np.zeros(codes.max() + 1)
        weights = self.kernel_weights.astype(np.float64) if shares is None else self.weighted(shares)
        _modes(np.ascontiguousarray(codes, np.int64), weights, self.order, self.starts, counts, modes)
        return modes

    def shares(self, person: Ints) -> Floats:
        """Each row's share of its person's rows in its group, so that each person adds up to one there."""
        pairs = combine([self.labels + 1, person])
        return 1 / np.bincount(pairs)[pairs]


@kernel
def _gather(labels: Ints, places: Ints, order: Ints) -> int:
    for row in range(len(labels)):
        if labels[row] >= 0:
            order[places[labels[row]]] = row
            places[labels[row]] += 1
    return 0


@kernel
def _modes(codes: Ints, weights: Floats, order: Ints, starts: Ints, counts: Floats, modes: Ints) -> int:
    for group in range(len(modes)):
        best = 0
        for at in range(starts[group], starts[group + 1]):
            code = codes[order[at]]
            counts[code] += weights[order[at]] if len(weights) else 1
            if counts[code] > counts[best] + (-TIE if code < best else TIE):
                best = code
        modes[group] = best
        for at in range(starts[group], starts[group + 1]):
            counts[codes[order[at]]] = 0
    return 0
