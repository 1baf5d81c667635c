"""Makes a table of a grid, never shifting, padding or skipping a patient's cell."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from cohortveil.cohort import Bools, Ints, Origin, name_words
from cohortveil.cohort.codes import unpack
from cohortveil.runtime import BadInput
from cohortveil.sources.extent import count_footer
from cohortveil.sources.grid import Grid
from cohortveil.sources.text import Text, clean_header, require_rows
from cohortveil.spec import Input
from cohortveil.storage.cells import Cells

_NUMBERS_ROWS = r"(\w*id|no|nr|nbr|num|number|n|row|index|obs|seq|record|case|patient|subject|participant|mrn|key)?"


def tabulate(grid: Grid, name: str, settings: Input, unit: str = "line") -> Text:
    notes, guesses = [], dict[str, int]()
    if grid.header_line and settings.header_line is None:
        notes.append(f"The header is on {unit} {grid.header_line}; what is above it was left out (header_line).")
        guesses["header_line"] = grid.header_line
    empty = _rows_of(grid.cells.trimmed(), [""] * grid.cells.width)
    end, footer = _end(grid, empty, settings)
    if footer:
        notes.append(f"Totals or notes left out, from {unit} {grid.line(end)} on: {footer:,} (footer_rows).")
        guesses["footer_rows"] = footer
    cells, rows = grid.cells.take(slice(end)), None
    named = cells.select(*cells.columns[: len(grid.header)])
    if empty.any() and (settings.literal or not _blank_rows_are_patients(named, int(empty[:end].sum()))):
        cells = cells.take(rows := np.flatnonzero(~empty[:end]))
        notes.append(f"Empty rows left out: {empty.sum():,}.")
    require_rows(cells.height, name)

    def place(row: int) -> str:
        return f"{unit} {grid.line(row if rows is None else int(rows[row]))}"

    header = list(grid.header)
    if (grid.widths != len(header)).any() or not all(map(str.strip, header)):
        widths = unpack(grid.widths[:end] if rows is None else grid.widths[rows])
        header, cells, row_names = _align(grid, cells, widths, Origin(name, place, settings), notes)
        guesses |= {"row_names": True} if row_names else {}
    names = clean_header(header, name, settings.number_repeated_names)
    cells = cells.rename(dict(zip(cells.columns, names, strict=True)))
    if (again := _rows_of(cells, header)).any():
        raise BadInput(
            "the header is repeated, and would count as a patient.",
            where=f"{name}, {place(int(again.argmax()))}",
            remedy=f"Remove that {unit}.",
        )
    return Text(cells, Origin(name, place, settings)).guessed(*notes, **guesses)


def _rows_of(cells: Cells, texts: Sequence[str]) -> Bools:
    """The rows that hold just these texts, in a table of several columns."""
    found = np.full(cells.height, cells.width > 1)
    for name, text in zip(cells.columns, texts, strict=True):
        if found.any():
            found &= (cells[name] == text).to_numpy()
    return found


def _blank_rows_are_patients(cells: Cells, empty: int) -> bool:
    """A row of blanks is a patient unless some column is never blank elsewhere."""
    return all((column == "").sum() > empty for column in cells.trimmed())


def _end(grid: Grid, empty: Bools, settings: Input) -> tuple[int, int]:
    """Where the footer starts, and how many rows of it are not empty."""
    filled, footer = np.flatnonzero(~empty), settings.footer_rows
    if footer is None and len(grid.header) > 1:
        gaps = np.searchsorted(filled, np.union1d(grid.gaps, np.flatnonzero(empty)))
        footer = count_footer(grid.cells.take(filled) if empty.any() else grid.cells, gaps[gaps > 0])
    if not footer:
        return len(empty), 0
    return (int(filled[-footer - 1]) + 1 if footer < len(filled) else 0), footer


def _align(grid: Grid, cells: Cells, widths: Ints, origin: Origin, notes: list[str]) -> tuple[list[str], Cells, bool]:
    """The header and the cells under it, and whether row names were left out."""
    header, row_names = grid.header, origin.input.row_names
    unused = [(column == "").all() for column in cells.trimmed()]
    width, found = len(header), set(np.unique(widths).tolist())
    while width > 1 and not header[width - 1].strip() and unused[width - 1]:
        width -= 1
    one_over = found == {len(header) + 1}
    trailing = one_over and not row_names and unused[-1]
    named = one_over and (_numbers_rows(next(iter(cells))) if row_names is None else row_names)
    if named and row_names is None and (trailing or not (grid.quoted_starts or _starts_with_data(header, cells))):
        raise BadInput(
            "every row has one field more than the header: a row name at its start, an empty field at its end, "
            "or a separator inside a cell.",
            where=origin.name,
            remedy="Under [input], set row_names = true for the first or false for the second. For the third, "
            "export the table again with quotes around its cells.",
        )
    if trailing:
        notes.append("Every row ends with a separator; the empty field after it was left out.")
    elif named:
        notes.append("The header is one name short, as R writes it. The first field, a row name, was left out.")
        cells, unused = cells.select(*cells.columns[1:]), unused[1:]
        width = len(header)
    elif len(found) > 1 or not width <= min(found) <= len(header):
        usual = width if width in found and len(header) not in found else len(header)
        row = int(np.argmax(widths != usual))
        raise BadInput(
            f"{widths[row]} fields where the header has {usual}.",
            where=f"{origin.name}, {origin.place(row)}",
            remedy="Mend that line; a cell that holds the separator needs quotes. "
            "For titles and notes, set header_line or footer_rows under [input].",
        )
    kept = [at for at in range(width) if header[at].strip() or not unused[at]]
    if len(kept) < len(header):
        notes.append(f"Nameless, empty columns left out: {len(header) - len(kept):,}.")
    return [header[at] for at in kept], cells.select(*(cells.columns[at] for at in kept)), named


def _numbers_rows(first: pl.Series) -> bool:
    """R's own row names are the rows' numbers. Any others must be declared: a wrong guess shifts every column."""
    names = first.str.strip_chars()
    return names.n_unique() == len(names) > 1 and names.str.contains(r"^\d+$").all() and "1" in names


def _starts_with_data(header: Sequence[str], cells: Cells) -> bool:
    """Whether nothing suggests that the first name is the row numbers' own, and that a later cell was split."""
    split = (column.str.contains(r"^ \p{L}").all() for column in cells)
    last_word = "".join(name_words(header[0])[-1:])
    return len(header) > 1 and not any(split) and not re.fullmatch(_NUMBERS_ROWS, last_word)
