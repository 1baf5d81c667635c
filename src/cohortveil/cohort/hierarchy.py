"""A column's levels of ever broader true labels."""

from functools import cached_property

import numpy as np
import polars as pl

from cohortveil.cohort.codes import Floats, Ints, rank_labels
from cohortveil.cohort.column import Column
from cohortveil.runtime import Record
from cohortveil.text.notation import ANY


class Hierarchy(Record):
    labels: tuple[pl.Series, ...]
    """For each level from 0, each leaf's label. The last level has one label."""
    leaf: Ints
    """The leaf of each of the column's codes."""
    file: bytes | None = None
    """The file as it was read, for the evidence."""

    @classmethod
    def over(cls, column: Column, levels: list[pl.Series]) -> "Hierarchy":
        """From each code's label at each level below `*`. A blank stays blank until then."""
        blanks = np.flatnonzero(np.isnan(column.values))
        below = (level.clone().scatter(blanks, "") for level in levels)
        return cls((*below, pl.repeat(ANY, len(column.values), eager=True)), np.arange(len(column.values)))

    @property
    def height(self) -> int:
        return len(self.labels) - 1

    @cached_property
    def nodes(self) -> Ints:
        """For each level and leaf, a number for its label."""
        return np.array([rank_labels(level) for level in self.labels])

    @cached_property
    def cover(self) -> Floats:
        """For each level and leaf, the share of the other leaves that its label covers too."""
        others = max(self.nodes.shape[1] - 1, 1)
        return np.array([(np.bincount(nodes)[nodes] - 1) / others for nodes in self.nodes])
