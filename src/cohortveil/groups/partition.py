"""A partition of a table's rows."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from cohortveil.table.column import Bools, Floats, Ints, combine

SUPPRESSED = -1


@dataclass(frozen=True, repr=False, eq=False)
class Groups:
    labels: Ints
    """Each row's group, from 0 with no gaps, or `SUPPRESSED`."""

    @classmethod
    def of(cls, labels: Ints) -> Self:
        """Groups from any whole-number labels; a negative one suppresses the row."""
        dense = np.full(len(labels), SUPPRESSED)
        dense[labels >= 0] = combine([labels[labels >= 0]])
        return cls(dense)

    @cached_property
    def kept(self) -> Bools:
        return self.labels != SUPPRESSED

    @cached_property
    def sizes(self) -> Ints:
        """Rows in each group."""
        return np.bincount(self.labels + 1)[1:]

    @property
    def count(self) -> int:
        return len(self.sizes)

    @cached_property
    def order(self) -> Ints:
        """The kept rows, group after group."""
        # numpy sorts 16-bit numbers in linear time.
        labels = self.labels.astype(np.int16) if self.count < 2**15 else self.labels
        return np.argsort(labels, kind="stable")[len(labels) - self.sizes.sum() :]

    @cached_property
    def starts(self) -> Ints:
        """Where each group starts in `order`, and where the last one ends."""
        return np.concatenate([[0], np.cumsum(self.sizes)])

    def members(self, group: int) -> Ints:
        return self.order[self.starts[group] : self.starts[group + 1]]

    def total(self, per_row: Floats | Bools) -> Floats:
        return np.bincount(self.labels + 1, per_row)[1:].astype(np.float64)

    def extremes(self, codes: Ints) -> tuple[Ints, Ints]:
        """Each group's lowest and highest code."""
        in_order = codes[self.order]
        return np.minimum.reduceat(in_order, self.starts[:-1]), np.maximum.reduceat(in_order, self.starts[:-1])

    def modes(self, codes: Ints) -> Ints:
        """Each group's most frequent code; a tie goes to the lowest."""
        width = int(codes.max()) + 1
        pairs, counts = np.unique((self.labels * width + codes)[self.kept], return_counts=True)
        group, code = np.divmod(pairs, width)
        best = np.maximum.reduceat(counts * width + (width - 1 - code), np.flatnonzero(np.diff(group, prepend=-1)))
        return width - 1 - best % width
