"""Sums up the many rows that one row may have in another table, such as a stay's diagnoses."""

from typing import NamedTuple, Self

import numpy as np
import polars as pl
from scipy import sparse

from cohortveil.cohort import Bools, Column, Floats, Hierarchy, Ints, rank_labels
from cohortveil.runtime import Record
from cohortveil.text.notation import ANY, as_before_defusing

_STATISTICS = pl.col("value").mean().alias("0"), pl.col("value").min().alias("1"), pl.col("value").max().alias("2")


class Summaries(Record):
    """Figures for each row of a sheet, by key. A key stands for a code or a statistic, and a row has few of them."""

    places: sparse.csr_array
    """By row and key, the figure's place among the values."""
    values: Floats
    """The first is NaN, for a figure that a row lacks."""

    @classmethod
    def of(cls, shape: tuple[int, int], rows: Ints, keys: Ints, values: Floats) -> Self:
        return cls(sparse.csr_array((np.arange(len(rows)) + 1, (rows, keys)), shape), np.append(np.nan, values))

    @classmethod
    def of_each(cls, values: Floats) -> Self:
        """One figure for each row."""
        rows = np.flatnonzero(~np.isnan(values))
        return cls.of((len(values), 1), rows, np.zeros_like(rows), values[rows])

    def take(self, rows: Ints | Bools) -> Self:
        return type(self)(self.places[rows], self.values)

    def count_rows(self) -> Ints:
        """For each key, those that have it."""
        return np.bincount(self.places.indices, minlength=self.places.shape[1])

    def read(self, keys: Ints) -> Floats:
        """By key and row."""
        return self.values[self.places[:, keys].toarray().T]


class Pairs(NamedTuple):
    """Which rows of another table go with each of a sheet's rows."""

    height: int
    """The sheet's rows."""
    row: Ints
    other: Ints


class Vocabulary(Record):
    """The labels that a release could write in a column of categories. Which of them become inputs is learnt later."""

    labels: pl.Series
    """The column's own come first, in the order of its codes."""
    implied: sparse.csr_array
    """For each label, itself and the broader ones. `*` is a level of its own, and a blank is nothing."""

    @classmethod
    def of(cls, column: Column, hierarchy: Hierarchy | None) -> Self:
        above = [level.gather(hierarchy.leaf) for level in hierarchy.labels[:-1]] if hierarchy else []
        levels = [each.alias("") for each in (column.labels, *above)]
        labels = pl.concat([*levels, pl.Series([ANY])]).unique(maintain_order=True)
        nodes, ids = np.array([rank_labels(level, labels) for level in levels]), np.arange(len(labels))
        lower, upper = np.triu_indices(len(levels))
        own, broader = np.append(nodes[lower], ids), np.append(nodes[upper], ids)
        named = labels.to_numpy()
        told = (named[broader] != "") & ((named[broader] != ANY) | (own == broader))
        return cls(labels, sparse.csr_array((np.ones(told.sum()), (own[told], broader[told])), (len(ids), len(ids))))

    def read(self, written: pl.Series, true: pl.Series, codes: Ints) -> Ints:
        """Each cell's label. One that is as it was has its true code, however it is spelt; a strange one is `*`."""
        text = as_before_defusing(written)
        found = text.cast(pl.Enum(self.labels), strict=False).to_physical().fill_null(self.labels.index_of(ANY))
        return np.where((written == true).to_numpy(), codes, found.to_numpy().astype(np.int64))


def summarize_codes(pairs: Pairs, labels: Ints, vocabulary: Vocabulary) -> Summaries:
    """Whether a row has each label, or any under it. So exact, broadened and true codes meet in the broader inputs."""
    shape = pairs.height, len(vocabulary.labels)
    written = sparse.csr_array((np.ones(len(pairs.row)), (pairs.row, labels[pairs.other])), shape)
    return Summaries(((written @ vocabulary.implied) > 0).astype(np.int8), np.array([np.nan, 1.0]))


def summarize_numbers(pairs: Pairs, values: Floats, kinds: Ints, count: int) -> Summaries:
    """The mean, the least and the greatest, for each of `count` kinds of row apart, such as each test's results."""
    entries = pl.DataFrame({"row": pairs.row, "kind": kinds[pairs.other], "value": values[pairs.other]})
    found = entries.drop_nans().group_by("row", "kind").agg(_STATISTICS).unpivot(index=["row", "kind"])
    keys = found["kind"] * len(_STATISTICS) + found["variable"].cast(pl.Int64)
    shape = pairs.height, count * len(_STATISTICS)
    return Summaries.of(shape, found["row"].to_numpy(), keys.to_numpy(), found["value"].to_numpy())
