"""Reads one sheet of a workbook as the table that its user sees."""

import io
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain

import polars as pl

from cohortveil.cohort import Variable
from cohortveil.runtime import BadInput, quoted
from cohortveil.sources.archives import ZIP, open_zip
from cohortveil.sources.extent import MARGIN
from cohortveil.sources.grid import Header, NumberedRow, grid_of, rows_of, split_header
from cohortveil.sources.limits import require_sheet_size, require_width
from cohortveil.sources.ods import open_ods
from cohortveil.sources.other_files import not_a_table
from cohortveil.sources.sheets import Sheet, Tab, name_column
from cohortveil.sources.tabulate import tabulate
from cohortveil.sources.text import Text, clean_header, library_errors
from cohortveil.sources.xls import open_xls
from cohortveil.sources.xlsx import open_xlsx
from cohortveil.spec import Input
from cohortveil.storage.cells import Cells
from cohortveil.text.notation import fold_label

WORKBOOK = (*ZIP, b"\xd0\xcf\x11\xe0")
_MOMENT = r"^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d"
_MIDNIGHT = " 00:00:00"
_WIDEST_GAP = 1000


def read_workbook(data: bytes, name: str, settings: Input, wanted: Collection[str]) -> Text:
    with library_errors(name, "a workbook"), _open_tabs(data, name, settings.precision) as tabs:
        tab = _choose(tabs, name, settings.sheet, wanted)
        sheet = tab.read(None)
        sheet.unmerge()
    text = _tabulate(sheet, name, settings, wanted)
    text = replace(text, cells=Cells.of(_without_midnights(column, settings.literal) for column in text.cells))
    if settings.sheet is None and len(tabs) > 1:
        note = f'Read the sheet "{tab.name}", one of {len(tabs)}. For another, set sheet under [input].'
        return text.guessed(note, sheet=tab.name)
    return text


def list_sheets(data: bytes, name: str) -> list[str]:
    """Those that its user sees."""
    with library_errors(name, "a workbook"), _open_tabs(data, name, None) as tabs:
        return [tab.name for tab in tabs if tab.visible]


@contextmanager
def _open_tabs(data: bytes, name: str, precision: str | None) -> Iterator[list[Tab]]:
    if not data.startswith(ZIP):
        yield open_xls(data, name, precision)
        return
    with open_zip(io.BytesIO(data), len(data), name) as archive:
        if "xl/workbook.bin" in (parts := archive.namelist()):
            raise BadInput(
                "is a binary workbook (.xlsb), whose number formats and hidden rows cannot be read.",
                where=name,
                remedy="Save it as an .xlsx workbook.",
            )
        yield (open_ods(archive, name, precision) if "content.xml" in parts else open_xlsx(archive, precision))


def _choose(tabs: list[Tab], name: str, stated: str | None, wanted: Collection[str]) -> Tab:
    """Best is a visible sheet with the spec's columns; a cover page has a single column."""

    def promise(tab: Tab) -> tuple[bool, ...]:
        rows = tab.read(MARGIN).cells.values()
        names = {fold_label(cell) for row in rows for cell in row.values()}
        return set(wanted) <= names, tab.visible, len(rows) > 1, len(set(chain(*rows))) > 1

    if not (names := [tab.name for tab in tabs]):
        raise not_a_table(name, "a document with no sheet in it")
    if stated in names:
        return tabs[names.index(stated)]
    if stated is not None:
        raise BadInput(f"no such sheet; it has {quoted(names)}.", where=name, remedy="Correct sheet under [input].")
    if not (best := max(tabs, key=promise) if len(tabs) > 1 else tabs[0]).visible:
        raise BadInput(
            f'only the hidden sheet "{best.name}" has the table\'s columns.',
            where=name,
            remedy=f'Unhide it and look at it. If it is the table, set sheet = "{best.name}" under [input].',
        )
    return best


def _tabulate(sheet: Sheet, name: str, settings: Input, wanted: Collection[str]) -> Text:
    skipped = sheet.hidden_columns if settings.hidden_columns == "skip" else set()
    columns = sorted(set(chain.from_iterable(sheet.cells.values())) - skipped)
    require_width(len(columns), name)
    require_sheet_size(len(columns) * len(sheet.cells), name)
    found = [
        (row, [cells.get(at, "") for at in columns]) for row in sorted(sheet.cells) if (cells := sheet.cells.pop(row))
    ]
    header, below = split_header(found, name, settings, wanted)
    top = found[-len(below) - 1][0]
    # A nameless column is called by its place, and a hidden one must be known by that name later.
    hidden = [column in sheet.hidden_columns for column in columns]
    names = [
        f"column_{at + 1}" if hidden[at] and not cell.strip() and any(row[at] for _, row in below) else cell
        for at, cell in enumerate(header.names)
    ]
    notes: list[str] = []
    rows = _lay_out(below, top, header, name, settings, notes)
    rows = _settle_hidden(rows, sheet.hidden_rows, name, settings, notes)
    header = header._replace(names=names)
    text = tabulate(grid_of(header, [rows_of(rows, header, settings)], name), name, settings, unit="row")
    filled = [row for row, cells in rows if cells]
    sheet.uncalculated = [(row, column) for row, column in sheet.uncalculated if column not in skipped]
    _require_calculated(sheet, {top, *filled[: len(filled) - (text.origin.input.footer_rows or 0)]}, name)
    named = dict(zip(columns, clean_header(names, name, number_repeats=True), strict=True))
    named = {column: label for column, label in named.items() if label in text.cells.columns}
    for marked, what, other in ((sheet.rounded, "more digits than", "shown"), (sheet.cut, "only what", "stored")):
        if labels := [label for column, label in named.items() if column in marked]:
            notes.append(
                f'Read with {what} the sheet shows: {quoted(labels)}. For what is {other}, set precision = "{other}" '
                "under [input]."
            )
    unseen = set() if settings.hidden_columns else sheet.hidden_columns
    variables = {label: Variable(hidden=True) for column, label in named.items() if column in unseen}
    return replace(text, origin=replace(text.origin, variables=variables)).guessed(*notes)


def _lay_out(
    below: Sequence[NumberedRow], top: int, header: Header, name: str, settings: Input, notes: list[str]
) -> list[NumberedRow]:
    """The rows with their empty lines between them, and without stray cells."""
    named = [at for at, cell in enumerate(header.names) if cell.strip()]
    rows: list[NumberedRow] = []
    strays = []
    for row, cells in (record for record in below if "".join(record[1]).strip()):
        last = rows[-1][0] if rows else top
        if settings.footer_rows is None and row > last + 1 and not any(cells[at] for at in named):
            strays.append(row)
            continue
        if settings.footer_rows is None and row > last + _WIDEST_GAP:
            raise BadInput(
                f"it lies {row - last:,} rows below the rest of the table, and would count as a patient.",
                where=f"{name}, row {row}",
                remedy="Delete the stray cells, or say how many of the last rows are not data, with footer_rows "
                "under [input].",
            )
        rows += [(line, ()) for line in range(last + 1, min(row, last + _WIDEST_GAP))]
        rows.append((row, cells))
    if strays:
        notes.append(f"Stray rows left out, from row {strays[0]} on: {len(strays):,}.")
    return rows


def _settle_hidden(
    rows: list[NumberedRow], hidden: set[int], name: str, settings: Input, notes: list[str]
) -> list[NumberedRow]:
    hidden = hidden.intersection(row for row, cells in rows if cells)
    if hidden and settings.hidden_rows is None:
        raise BadInput(
            f"the row is hidden, by a filter or by hand (rows like it: {len(hidden):,}).",
            where=f"{name}, row {min(hidden)}",
            remedy='Unhide or delete such rows. Or, under [input], set hidden_rows = "skip" to leave them out, '
            'or "read" to use them.',
        )
    if hidden and settings.hidden_rows == "skip":
        notes.append(f"Hidden rows left out: {len(hidden):,}.")
        return [(row, cells) for row, cells in rows if row not in hidden]
    return rows


def _require_calculated(sheet: Sheet, rows: set[int], name: str) -> None:
    if places := [(row, column) for row, column in sheet.uncalculated if row in rows]:
        row, column = min(places)
        raise BadInput(
            f"a formula was never worked out, so it has no stored value (cells like it: {len(places):,}).",
            where=f"{name}, row {row}, column {name_column(column)}",
            remedy="Open the workbook in a spreadsheet program, recalculate it, and save it.",
        )


def _without_midnights(cells: pl.Series, literal: bool) -> pl.Series:
    """Dates are often stored under a format that shows their midnight too."""
    moment = cells.str.contains(_MOMENT)
    if literal or cells.filter(moment).str.ends_with(_MIDNIGHT).all():
        return cells.str.strip_suffix(_MIDNIGHT).zip_with(moment, cells)
    return cells
