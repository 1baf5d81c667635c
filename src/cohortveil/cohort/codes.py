"""Arithmetic on codes: whole numbers from 0 that stand for values, labels or tuples of those."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from cohortveil.runtime import memory

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
Bools = NDArray[np.bool_]
Packed = NDArray[np.integer[Any]]
_MANY_LABELS, _FEW_ROWS = 10_000, 20_000


def pack(codes: Packed) -> Packed:
    """Many codes, none negative, in as few bytes as hold them. Arithmetic on them would overflow: `unpack` first."""
    return codes.astype(np.min_scalar_type(codes.max()), copy=False) if len(codes) > memory.LARGE else codes


def unpack(codes: Packed) -> Ints:
    return codes.astype(np.int64, copy=False)


def rank_values(values: Floats) -> tuple[Ints, Floats, Ints]:
    """Each row's code, each code's value, and a row that has it. NaNs share the last code."""
    keys = np.where(np.isnan(values), np.inf, values)
    codes = unpack(pl.Series(keys + 0.0).rank("dense").to_numpy()) - 1
    rows = row_with_each(codes)
    return codes, values[rows], rows


def row_with_each(codes: Ints, count: int | None = None) -> Ints:
    """For each code, the last row that has it; 0 for a code that none has."""
    rows = np.zeros(count or int(codes.max(initial=0)) + bool(len(codes)), np.int64)
    rows[codes] = np.arange(len(codes))
    return rows


def mark_repeats(*codes: Packed) -> Bools:
    """All but one of the rows that have the same codes."""
    alike = combine(codes)
    return row_with_each(alike)[alike] != np.arange(len(alike))


def sort_distinct(codes: Ints) -> Ints:
    """Of millions, it is many times as fast as numpy's `unique`."""
    codes = np.sort(codes)
    return codes[np.diff(codes, prepend=-1) != 0]


def rank_labels(cells: pl.Series, labels: pl.Series | None = None) -> Ints:
    """Each cell's position among the labels, which must hold every cell; by default, in order of appearance."""
    if labels is None and len(cells) > memory.LARGE:  # Sorting takes far less memory than millions of labels do.
        ranks = unpack(cells.rank("dense").to_numpy()) - 1
        first = len(ranks) - 1 - row_with_each(ranks[::-1])
        return combine([first[ranks]])
    labels = cells.unique(maintain_order=True) if labels is None else labels
    if len(labels) > _MANY_LABELS:  # Making an enum of them takes longer than a join.
        return cells.replace_strict(labels, pl.int_range(len(labels), eager=True), return_dtype=pl.Int64).to_numpy(
            writable=True
        )
    return cells.cast(pl.Enum(labels)).to_physical().to_numpy().astype(np.int64)


def combine(codes: Iterable[Packed]) -> Ints:
    """One dense code for each distinct tuple, in the tuples' order. There must be at least one part."""
    parts = iter(codes)
    key = next(parts).astype(np.int64)
    span, model = int(key.max(initial=0)) + 1, None
    for part in parts:
        width = int(part.max(initial=0)) + 1
        if span * width >= 2**62:
            key = _densify(key, span)
            if (span := int(key.max()) + 1) == len(key):  # Every tuple is already distinct.
                return key
            model = row_with_each(key)[key]
        if model is not None and (part[model] == part).all():  # It tells no more rows apart.
            continue
        key *= width
        key += part
        span *= width
    return _densify(key, span)


def _densify(key: Ints, span: int) -> Ints:
    if span > 4 * len(key) and len(key) < _FEW_ROWS:  # Polars takes longer to start on so few.
        return np.unique(key, return_inverse=True)[1]
    if span > 4 * len(key) or span > max(len(key), 8 * memory.LARGE):
        return unpack(pl.Series(key).rank("dense").to_numpy()) - 1
    present = np.zeros(span, bool)
    present[key] = True
    return (np.cumsum(present) - 1)[key]
