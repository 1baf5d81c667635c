"""The largest table that is read. Each limit is far above real use, and stops a damaged file early."""

from collections.abc import Callable

import polars as pl

from cohortveil.runtime import BadInput, require_room

MOST_COLUMNS = 20_000
LONGEST_CELL = 1_000_000
_MOST_SHEET_CELLS = 200_000_000
_BYTES_A_SHEET_CELL = 50
_ALWAYS_UNPACKED = 2**28
_MOST_PACKING = 200
_BYTES_A_ROW, _BYTES_A_TYPED_CELL = 120, 12  # From the peaks of `cluster` on ten million rows.


def require_size(unpacked: int, packed: int, where: str) -> None:
    if unpacked > (most := max(_ALWAYS_UNPACKED, _MOST_PACKING * packed)):
        raise BadInput(
            f"it unpacks to more than the limit for a file of its size, {most // 2**20:,} MiB.",
            where=where,
            remedy="Check that it is the right file. If it is, unpack it yourself, or save the sheet as CSV.",
        )


def require_width(columns: int, where: str) -> None:
    if columns > MOST_COLUMNS:
        raise BadInput(
            f"more than the limit of {MOST_COLUMNS:,} columns.",
            where=where,
            remedy="Check the separator and the line ends, or export fewer columns.",
        )


def require_sheet_size(cells: int, where: str) -> None:
    if cells > _MOST_SHEET_CELLS:
        raise BadInput(
            f"a sheet's filled rows and columns span more than the limit of {_MOST_SHEET_CELLS:,} cells.",
            where=where,
            remedy="Delete the stray cells around the table, or save the sheet as CSV.",
        )
    require_room(_BYTES_A_SHEET_CELL * cells, where, "Reading this workbook")


def long_cell(where: str) -> BadInput:
    return BadInput(
        f"a cell is longer than the limit of {LONGEST_CELL:,} bytes.",
        where=where,
        remedy="Look for a quote that is not closed, or export the table without that column.",
    )


def require_short_cells(column: pl.Series, locate: Callable[[str, int], str]) -> pl.Series:
    lengths = column.str.len_bytes()
    if (lengths > LONGEST_CELL).any():
        raise long_cell(locate(column.name, lengths.arg_max() or 0))
    return column


def require_room_for(rows: int, where: str, typed: int = 1, widest: float = 0) -> None:
    """`typed` columns are held as codes, and the others are read one at a time; the `widest` takes so many bytes."""
    needed = rows * (_BYTES_A_ROW + _BYTES_A_TYPED_CELL * typed) + 2 * widest
    require_room(needed, where, f"A table of about {float(f'{rows:.2g}'):,.0f} rows")
