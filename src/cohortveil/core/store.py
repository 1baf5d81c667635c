"""A table's text, read a column at a time: from memory if the table is small, and from a scratch file if not."""

import io
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from cohortveil.core import memory
from cohortveil.core.scratch import Scratch
from cohortveil.core.threads import parallel_map

Rows = slice | NDArray[Any]
EVERY = slice(None)

_BYTES_A_CELL = 16  # Beside its text, in polars.


class _Column(NamedTuple):
    load: Callable[[Rows], pl.Series]
    bytes_a_row: float


@dataclass(frozen=True, repr=False, eq=False)
class Cells:
    """Taking rows, and choosing or changing columns, copy nothing until a column is read."""

    _columns: Mapping[str, _Column]
    height: int

    @classmethod
    def of(cls, columns: Iterable[pl.Series]) -> "Cells":
        """Columns that are in memory already, such as a frame's."""
        held = list(columns)
        return cls({column.name: _held(column) for column in held}, len(held[0]))

    @classmethod
    def of_columns(cls, makers: Mapping[str, Callable[[], pl.Series]], height: int) -> "Cells":
        """Each column is made once, and stored."""
        store = _Store()

        def make(name: str) -> _Column:
            column = makers[name]()
            return store.column([store.add(column[rows]) for rows in _spans(height, len(makers))])

        return cls(dict(zip(makers, parallel_map(make, list(makers), height), strict=True)), height)

    @classmethod
    def of_pieces(cls, pieces: Iterable[pl.DataFrame]) -> "Cells":
        """Rows that come piece after piece. A column that some pieces lack is blank in them."""
        store, heights, found = _Store(), [], list[dict[str, _Piece]]()
        for piece in pieces:
            added = parallel_map(store.add, piece.get_columns()) if store.full else map(store.add, piece)
            found.append(dict(zip(piece.columns, added, strict=True)))
            heights.append(piece.height)
        blanks = [_Piece(partial(blank_column, "", height), height, 0) for height in heights]
        columns = {
            name: store.column([piece.get(name, blank) for piece, blank in zip(found, blanks, strict=True)])
            for name in max(found, key=len)
        }
        return cls(columns, sum(heights))

    @property
    def columns(self) -> list[str]:
        return list(self._columns)

    @property
    def width(self) -> int:
        return len(self._columns)

    def bytes_of(self, name: str) -> float:
        """The memory that reading this column takes."""
        return self._columns[name].bytes_a_row * self.height

    def __getitem__(self, name: str) -> pl.Series:
        return self._columns[name].load(EVERY).alias(name)

    def __iter__(self) -> Iterator[pl.Series]:
        return map(self.__getitem__, self._columns)

    def take(self, rows: Rows) -> "Cells":
        span = range(self.height)[rows] if isinstance(rows, slice) else None

        def within(asked: Rows) -> Rows:
            if span is None:
                return rows[asked]  # type: ignore[index]
            return slice(span[asked].start, span[asked].stop) if isinstance(asked, slice) else asked + span.start

        def taken(column: _Column) -> _Column:
            return column._replace(load=lambda asked: column.load(within(asked)))

        height = len(within(EVERY) if span is None else span)  # type: ignore[arg-type]
        return Cells({name: taken(column) for name, column in self._columns.items()}, height)

    def select(self, *names: str) -> "Cells":
        return Cells({name: self._columns[name] for name in names}, self.height)

    def drop(self, *names: str) -> "Cells":
        gone = set(names)
        return self.select(*(name for name in self._columns if name not in gone))

    def rename(self, names: Mapping[str, str]) -> "Cells":
        return Cells({names.get(name, name): column for name, column in self._columns.items()}, self.height)

    def with_columns(self, columns: Iterable[pl.Series]) -> "Cells":
        return Cells({**self._columns, **{column.name: _held(column) for column in columns}}, self.height)

    def mapped(self, change: Callable[[pl.Series], pl.Series]) -> "Cells":
        """With every cell changed as it is read. No cell's change may depend on another's."""

        def changed(column: _Column) -> _Column:
            return column._replace(load=lambda rows: change(column.load(rows)))

        return Cells({name: changed(column) for name, column in self._columns.items()}, self.height)

    def pieces(self) -> Iterator[pl.DataFrame]:
        """Every row, some at a time. It is slow on a large table whose rows were taken out of order."""
        return (pl.DataFrame(list(self.take(rows))) for rows in _spans(self.height, self.width))

    def frame(self) -> pl.DataFrame:
        """All of it at once. Raises `BadInput` if that cannot fit."""
        memory.require_room(sum(map(self.bytes_of, self._columns)), "", "Holding the whole table")
        return pl.DataFrame(list(self))


def blank_column(name: str, height: int) -> pl.Series:
    return pl.repeat("", height, eager=True).alias(name)


def _spans(height: int, width: int) -> list[slice]:
    step = max(memory.PIECE // width, 1)
    return [slice(start, start + step) for start in range(0, max(height, 1), step)]


def _size(column: pl.Series) -> int:
    return _BYTES_A_CELL * len(column) + int(column.estimated_size())


def _rows_of(column: pl.Series, rows: Rows) -> pl.Series:
    return column if rows is EVERY else column[rows] if isinstance(rows, slice) else column.gather(rows)


def _held(column: pl.Series) -> _Column:
    return _Column(partial(_rows_of, column), _size(column) / max(len(column), 1))


@dataclass(repr=False, eq=False)
class _Piece:
    read: Callable[[], pl.Series]
    height: int
    size: int


class _Store:
    """Holds pieces of columns until they take too much, and from then on keeps them all as Parquet on disk."""

    def __init__(self) -> None:
        self._held: list[_Piece] = []
        self._size, self._scratch = 0, Scratch()

    @property
    def full(self) -> bool:
        return self._size > memory.HELD

    def add(self, column: pl.Series) -> _Piece:
        self._held.append(piece := _Piece(lambda: column, len(column), _size(column)))
        self._size += piece.size
        while self.full and self._held:
            try:
                self._spill(self._held.pop())
            except IndexError:  # Another thread took the last one.
                break
        return piece

    def _spill(self, piece: _Piece) -> None:
        buffer = io.BytesIO()
        piece.read().to_frame("cell").write_parquet(buffer, compression="lz4", statistics=False)
        stored = self._scratch.put(buffer.getvalue())
        piece.read = lambda: pl.read_parquet(stored()).to_series()

    @staticmethod
    def column(pieces: list[_Piece]) -> _Column:
        edges = np.cumsum([0, *(piece.height for piece in pieces)]).tolist()

        def load(rows: Rows) -> pl.Series:
            start, stop, _ = (rows if isinstance(rows, slice) else EVERY).indices(edges[-1])
            needed = [at for at, (low, high) in enumerate(pairwise(edges)) if low < stop and high > start] or [0]
            read = [pieces[at].read().alias("") for at in needed]
            column = read[0] if len(read) == 1 else pl.concat(read)
            first = edges[needed[0]]
            return _rows_of(column, slice(start - first, stop - first) if isinstance(rows, slice) else rows)

        return _Column(load, sum(piece.size for piece in pieces) / max(edges[-1], 1))
