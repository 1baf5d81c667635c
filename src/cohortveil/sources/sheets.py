"""A workbook's sheet, whatever its file format. Only filled cells are held, so a far one costs nothing."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from cohortveil.sources.number_formats import Reading


@dataclass(repr=False)
class Sheet:
    """Rows count from 1 and columns from 0."""

    precision: str | None
    cells: dict[int, dict[int, str]] = field(default_factory=dict)
    hidden_rows: set[int] = field(default_factory=set)
    hidden_columns: set[int] = field(default_factory=set)
    merged: list[tuple[range, range]] = field(default_factory=list)
    uncalculated: list[tuple[int, int]] = field(default_factory=list)
    """The row and column of each formula that has no stored value."""
    rounded: set[int] = field(default_factory=set)
    """The columns that were read with more digits than they show."""
    cut: set[int] = field(default_factory=set)
    """The columns that were read with less than they store."""

    def settle(self, reading: Reading, column: int) -> str:
        """Digits that are out of sight are kept, unless the spec says otherwise. Anything else is left out."""
        shown, stored, rounded = reading
        if self.precision or shown == stored:
            return stored if self.precision == "stored" else shown
        (self.rounded if rounded else self.cut).add(column)
        return stored if rounded else shown

    def unmerge(self) -> None:
        """A merged cell belongs to every row that it spans and that has cells of its own."""
        spread = []
        for rows, columns in self.merged:
            text = self.cells.get(rows[0], {}).get(columns[0])
            for row in (row for row in min(rows, self.cells, key=len) if row in rows and row in self.cells):
                cells = self.cells[row]
                for column in [column for column in min(columns, cells, key=len) if column in columns]:
                    if (row, column) != (rows[0], columns[0]):  # What a merged cell covers may still be stored.
                        cells.pop(column, None)
                spread += [(cells, columns[0], text)] if text else []
        for cells, column, text in spread:
            if cells:
                cells[column] = text


class Tab(NamedTuple):
    """A sheet that has not been read yet."""

    name: str
    visible: bool
    read: Callable[[int | None], Sheet]
    """It may stop after so many rows."""


def name_column(column: int) -> str:
    """Its letters, as the sheet shows them."""
    ahead, letter = divmod(column, 26)
    return (name_column(ahead - 1) if ahead else "") + chr(ord("A") + letter)
