"""Pieces of columns, held in memory until they take too much, and from then on kept in a scratch file."""

import io
import threading
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import polars as pl

from cohortveil.runtime import memory, parallel_map
from cohortveil.storage.coded import Coded, Rows, concatenate
from cohortveil.storage.scratch import Scratch


@dataclass(repr=False, eq=False)
class Piece:
    read: Callable[[], Coded]
    height: int
    size: int

    @classmethod
    def of(cls, column: Coded) -> "Piece":
        return cls(lambda: column, column.height, column.size)


class Spill:
    """Threads may share it."""

    def __init__(self) -> None:
        self._held: list[Piece] = []
        self._size, self._scratch, self._lock = 0, Scratch(), threading.Lock()

    @property
    def full(self) -> bool:
        return self._size > memory.HELD

    def add(self, column: Coded) -> Piece:
        with self._lock:
            self._held.append(piece := Piece.of(column))
            self._size += piece.size
            going, self._held = (self._held, []) if self.full else ([], self._held)
        stored = parallel_map(lambda each: self._store(each.read().shortened()), going)
        for each, read in zip(going, stored, strict=True):
            each.read = read
        return piece

    def _store(self, column: Coded) -> Callable[[], Coded]:
        texts, at = column
        if at is not None:
            codes, kind = self._scratch.put(at.tobytes()), at.dtype
            return lambda: Coded(texts, np.frombuffer(codes(), kind))
        buffer = io.BytesIO()
        texts.to_frame("cell").write_parquet(buffer, compression="lz4", statistics=False)
        stored = self._scratch.put(buffer.getvalue())
        return lambda: Coded(pl.read_parquet(stored()).to_series())


def reader(pieces: list[Piece]) -> Callable[[Rows], Coded]:
    """A run of rows reads only the pieces that it lies in. A short column's codes are kept once they are joined."""
    edges, joined = np.cumsum([0, *(piece.height for piece in pieces)]).tolist(), list[Coded]()

    def read(rows: Rows) -> Coded:
        if joined:
            return joined[0].take(rows)
        start, stop, _ = (rows if isinstance(rows, slice) else slice(None)).indices(edges[-1])
        needed = [at for at, (low, high) in enumerate(pairwise(edges)) if low < high > start and low < stop] or [0]
        column, first = concatenate([pieces[at].read() for at in needed]), edges[needed[0]]
        if column.at is not None and column.height == edges[-1] <= memory.LARGE:
            joined.append(column)
        return column.take(slice(start - first, stop - first) if isinstance(rows, slice) else rows)

    return read
