"""The header of a text file or a sheet, and the rows under it by position."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from cohortveil.cohort import Ints, pack
from cohortveil.cohort.codes import Packed
from cohortveil.runtime import BadInput, Record
from cohortveil.sources.extent import MARGIN, find_header
from cohortveil.sources.limits import require_width
from cohortveil.sources.text import NoRows, require_rows
from cohortveil.spec import Input
from cohortveil.storage.cells import Cells

NumberedRow = tuple[int, Sequence[str]]
"""The line that a row starts on, and its fields. An empty line has none."""


class Header(NamedTuple):
    names: Sequence[str]
    line: int | None = None
    """Given if anything is written above it."""


class Run(NamedTuple):
    """A run of rows."""

    cells: pl.DataFrame
    """Short rows are padded for now, and long ones cut to one field more than the header."""
    lines: Ints
    widths: Ints
    """The fields that each row really has."""
    gaps: Ints
    """The rows that follow an empty line."""
    quoted_starts: bool = False
    """Whether every row's first field is in quotes, as R's row names are."""


class Grid(Record):
    """All the runs as one."""

    header: Sequence[str]
    header_line: int | None
    cells: Cells
    ahead: Packed
    """How far each row's line is ahead of its number."""
    widths: Packed
    gaps: Ints
    quoted_starts: bool

    def line(self, row: int) -> int:
        return row + int(self.ahead[row])


def split_header(
    found: Sequence[NumberedRow], name: str, settings: Input, wanted: Collection[str]
) -> tuple[Header, Sequence[NumberedRow]]:
    """The header among the first records, and those after it."""
    written = [at for at, (_, fields) in enumerate(found) if "".join(fields).strip()]
    if not written:
        raise NoRows("the file is empty.", where=name, remedy="Give a table with a header and at least one row.")
    if settings.header_line is None:
        top = written[find_header([found[at][1] for at in written[:MARGIN]], wanted)]
    elif (top := next((at for at in written if found[at][0] == settings.header_line), -1)) < 0:
        raise BadInput(
            "no row with a name in it starts here.",
            where=f"{name}, line {settings.header_line}",
            remedy="Correct header_line under [input].",
        )
    line, names = found[top]
    require_width(len(names), name)
    return Header(names, line if top > written[0] else None), found[top + 1 :]


def rows_of(found: Sequence[NumberedRow], header: Header, settings: Input) -> Run:
    width = len(header.names)
    below = [at for at, (_, fields) in enumerate(found) if _is_row(fields)]
    if width == 1 and below:  # With one column, an empty line among the rows is a blank cell.
        below = list(range(len(found) if settings.literal else below[-1] + 1))
    rows = [found[at][1] or [""] for at in below]
    widths = np.array([len(row) for row in rows], np.int64)
    columns = range(min(widths.max(initial=width), width + 1))
    cells = {str(at): pl.Series([row[at] if at < len(row) else "" for row in rows], dtype=pl.String) for at in columns}
    lines = np.array([found[at][0] for at in below], np.int64)
    return Run(pl.DataFrame(cells), lines, widths, np.flatnonzero(np.diff(below, prepend=-1) > 1))


def _is_row(fields: Sequence[str]) -> bool:
    return len(fields) > 1 or bool("".join(fields).strip()) or fields == [""]


def grid_of(header: Header, runs: Iterable[Run], name: str) -> Grid:
    """Each run is stored before the next is asked for."""
    facts: list[Run] = []

    def pieces() -> Iterator[pl.DataFrame]:
        for run in runs:
            facts.append(run._replace(cells=pl.DataFrame(), gaps=run.gaps + sum(len(each.lines) for each in facts)))
            yield run.cells

    cells = Cells.of_pieces(pieces())
    require_rows(cells.height, name)
    _, lines, widths, gaps, quoted = zip(*facts, strict=True)
    ahead = pack(np.concatenate(lines) - np.arange(cells.height))
    return Grid(*header, cells, ahead, pack(np.concatenate(widths)), np.concatenate(gaps), all(quoted))
