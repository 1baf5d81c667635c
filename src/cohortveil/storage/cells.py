"""A table's text, read a column at a time: from memory if the table is small, and from a scratch file if not."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np
import polars as pl

from cohortveil.runtime import Record, memory, parallel_map
from cohortveil.storage.coded import Coded, Rows
from cohortveil.storage.spill import Piece, Spill, reader

EVERY = slice(None)


class _Column(NamedTuple):
    load: Callable[[Rows], Coded]
    bytes_a_row: float


class Cells(Record):
    """Taking rows, and choosing or changing columns, copy nothing until a column is read."""

    _columns: Mapping[str, _Column]
    height: int

    @classmethod
    def of(cls, columns: Iterable[pl.Series]) -> "Cells":
        """Columns that are in memory already, such as a frame's."""
        held = list(columns)
        return cls({column.name: _hold(column) for column in held}, len(held[0]))

    @classmethod
    def of_columns(cls, makers: Mapping[str, Callable[[], Coded]], height: int) -> "Cells":
        """Each column is made once, and stored."""
        spill = Spill()

        def make(name: str) -> _Column:
            column = makers[name]()
            return _store([spill.add(column.take(rows)) for rows in _spans(height, len(makers))])

        return cls(dict(zip(makers, parallel_map(make, list(makers), height), strict=True)), height)

    @classmethod
    def of_pieces(cls, pieces: Iterable[pl.DataFrame]) -> "Cells":
        """Rows that come piece after piece. A column that some pieces lack is blank in them."""
        spill, heights, found = Spill(), [], list[dict[str, Piece]]()
        for piece in pieces:
            coded = list(map(Coded, piece))
            added = parallel_map(spill.add, coded) if spill.full else map(spill.add, coded)
            found.append(dict(zip(piece.columns, added, strict=True)))
            heights.append(piece.height)
        blanks = [Piece.of(Coded(pl.Series([""]), np.broadcast_to(np.uint8(0), height))) for height in heights]
        columns = {
            name: _store([piece.get(name, blank) for piece, blank in zip(found, blanks, strict=True)])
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
        return self.coded(name).text.alias(name)

    def coded(self, name: str) -> Coded:
        """For work that need be done only once for each text."""
        return self._columns[name].load(EVERY)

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
        return Cells({**self._columns, **{column.name: _hold(column) for column in columns}}, self.height)

    def with_cells(self, other: "Cells") -> "Cells":
        """With the columns of another of the same height, none of which is read."""
        return Cells({**self._columns, **other._columns}, self.height)

    def mapped(self, change: Callable[[pl.Series], pl.Series]) -> "Cells":
        """With every cell changed as it is read. No cell's change may depend on another's."""

        def changed(column: _Column) -> _Column:
            return column._replace(load=lambda rows: (found := column.load(rows))._replace(texts=change(found.texts)))

        return Cells({name: changed(column) for name, column in self._columns.items()}, self.height)

    def trimmed(self) -> "Cells":
        return self.mapped(lambda column: column.str.strip_chars())

    def parts(self) -> Iterator["Cells"]:
        """Every row, some at a time. It is slow on a large table whose rows were taken out of order."""
        return map(self.take, _spans(self.height, self.width))

    def pieces(self) -> Iterator[pl.DataFrame]:
        """Those, as frames."""
        return (pl.DataFrame(list(part)) for part in self.parts())

    def frame(self) -> pl.DataFrame:
        """All of it at once. Raises `BadInput` if that cannot fit."""
        memory.require_room(sum(map(self.bytes_of, self._columns)), "", "Holding the whole table")
        return pl.DataFrame(list(self))


def _spans(height: int, width: int) -> list[slice]:
    step = max(memory.PIECE // width, 1)
    return [slice(start, start + step) for start in range(0, max(height, 1), step)]


def _hold(column: pl.Series) -> _Column:
    coded = Coded(column)
    return _Column(lambda rows: coded if rows is EVERY else coded.take(rows), coded.size / max(len(column), 1))


def _store(pieces: list[Piece]) -> _Column:
    return _Column(reader(pieces), sum(piece.size for piece in pieces) / max(sum(piece.height for piece in pieces), 1))
