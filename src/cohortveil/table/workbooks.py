"""Reads one sheet of an Excel workbook as text."""

import io
import re
from collections.abc import Collection
from dataclasses import replace
from functools import reduce
from typing import Any

import polars as pl

from cohortveil.core.cells import folded
from cohortveil.core.errors import BadInput, quoted
from cohortveil.core.input import Input
from cohortveil.core.store import Cells
from cohortveil.table.archives import ZIP, open_zip
from cohortveil.table.grid import grid_of, rows_of, split_header
from cohortveil.table.limits import MOST_SHEET_CELLS
from cohortveil.table.margins import MARGIN
from cohortveil.table.numbers import parse_plain
from cohortveil.table.source import Text, library_errors
from cohortveil.table.tabulate import tabulate

WORKBOOK = (*ZIP, b"\xd0\xcf\x11\xe0")
_MOMENT = r"^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d"
_MIDNIGHT, _DAY_ZERO = " 00:00:00", "1899-12-31 "


def read_workbook(data: bytes, name: str, settings: Input, wanted: Collection[str]) -> Text:
    import fastexcel

    if data.startswith(ZIP):
        _require_modest_sheets(data, name)
    with library_errors(name, "a workbook"):
        book = fastexcel.read_excel(data)
        if settings.sheet not in (None, *book.sheet_names):
            raise BadInput(
                f"no such sheet; it has {quoted(book.sheet_names)}.", where=name, remedy="Correct sheet under [input]."
            )
        sheet = settings.sheet or max(book.sheet_names, key=lambda sheet: _promise(book, sheet, wanted))
        texts, numbers = (_load(book, sheet, dtypes=kind).to_polars() for kind in ("string", "float"))
    cells = pl.DataFrame([_in_full(column, numbers[column.name]) for column in texts])
    header, rows = split_header(list(enumerate(cells.iter_rows(), start=1)), name, settings, wanted)
    grid = grid_of(header, [rows_of(rows, header, settings)], name)
    text = tabulate(grid, name, settings, unit="row")
    text = replace(text, cells=Cells.of(_as_shown(column, settings.literal) for column in text.cells))
    if settings.sheet is None and len(book.sheet_names) > 1:
        note = f'Read the sheet "{sheet}", one of {len(book.sheet_names)}. For another, set sheet under [input].'
        return text.guessed(note, sheet=sheet)
    return text


def _load(book: Any, sheet: str, **options: Any) -> Any:
    return book.load_sheet(sheet, header_row=None, skip_rows=0, **options)


def _promise(book: Any, sheet: str, wanted: Collection[str]) -> tuple[bool, ...]:
    """Best is a visible sheet with the spec's columns; a cover page has a single column."""
    if len(book.sheet_names) == 1:
        return ()
    loaded = _load(book, sheet, dtypes="string")
    top = loaded.to_polars().head(MARGIN)
    names = {folded(cell) for column in top for cell in column.drop_nulls()}
    return set(wanted) <= names, loaded.visible == "visible", top.height > 1, top.width > 1


def _in_full(texts: pl.Series, numbers: pl.Series) -> pl.Series:
    """The library's text has nine decimals at most; Excel keeps fifteen digits."""
    cut = (parse_plain(texts) != numbers).fill_null(False).arg_true()
    if len(cut):
        texts = texts.scatter(cut, [f"{number:.15g}" for number in numbers.gather(cut)])
    return texts.fill_null("")


def _as_shown(cells: pl.Series, literal: bool) -> pl.Series:
    """Excel stores a date as its midnight, and a time of day on its day zero."""
    moment = cells.str.contains(_MOMENT)
    if literal:
        return cells.str.strip_prefix(_DAY_ZERO).str.strip_suffix(_MIDNIGHT).zip_with(moment, cells)
    if cells.filter(moment).str.starts_with(_DAY_ZERO).all():
        return cells.str.strip_prefix(_DAY_ZERO).zip_with(moment, cells)
    if cells.filter(moment).str.ends_with(_MIDNIGHT).all():
        return cells.str.strip_suffix(_MIDNIGHT).zip_with(moment, cells)
    return cells


def _require_modest_sheets(data: bytes, name: str) -> None:
    """The library lays out every cell up to the farthest, so one stray cell could exhaust the memory."""
    with open_zip(io.BytesIO(data), len(data), name) as archive:
        for part in (part for part in archive.namelist() if part.startswith("xl/worksheets/")):
            with archive.open(part) as file:
                corner = re.search(rb'dimension ref="\w+:([A-Z]{1,3})(\d{1,9})"', file.read(4096))
            if (
                corner
                and reduce(lambda n, letter: 26 * n + letter - 64, corner[1], 0) * int(corner[2]) > MOST_SHEET_CELLS
            ):
                raise BadInput(
                    f"a sheet spans more than the limit of {MOST_SHEET_CELLS:,} cells.",
                    where=name,
                    remedy="Delete the stray cells far from the table, or save the sheet as CSV.",
                )
