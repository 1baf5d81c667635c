"""Writes a released table again as Parquet, Excel, SPSS, Stata or SAS. Only the checker vouches for the result."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import polars as pl

from cohortveil.cohort import Origin
from cohortveil.cohort.kinds import named_as_codes
from cohortveil.runtime import BadInput, import_extra, require_room
from cohortveil.runtime.cleanup import after_abort
from cohortveil.runtime.system import private_temporary_folder, remove_folder
from cohortveil.spec import ColumnSpec, TablePlan
from cohortveil.spec.output import LIBRARY_NAMES, PLAIN_NUMBER, STATISTICS_FORMATS, name_in
from cohortveil.storage.cells import Cells

_DIGITS = 15
_LONGEST_LABEL = 80
_STATA = 14  # It writes format 118. The next, 119, is only for Stata/MP.


@dataclass(frozen=True)
class _Limits:
    rows: int
    columns: int
    name: int
    cell: int
    """In bytes; in Excel, in UTF-16 characters, which are never more."""


_LIMITS = {
    "xlsx": _Limits(1_048_575, 16_384, 32_767, 32_767),
    "sav": _Limits(2**31 - 1, 2**31 - 1, 64, 32_767),
    "dta": _Limits(2**31 - 1, 32_767, 32, 2_045),
    "xpt": _Limits(2**31 - 1, 9_999, 32, 32_767),
}
_BYTES_A_CELL = {"xlsx": 150, "sav": 50, "dta": 50, "xpt": 50}
"""At the least, while a copy is written and read back."""
_NAME_IN_XPT_5, _CELL_IN_XPT_5, _LABEL_IN_XPT = 8, 200, 40


def require_fit(cells: Cells, formats: Sequence[str], origin: Origin) -> None:
    """Refuses a table that one of the formats cannot hold whole."""
    for kind in (kind for kind in formats if kind in _LIMITS):
        limits, without = _LIMITS[kind], f'leave the format "{kind}" out'
        if kind in STATISTICS_FORMATS:
            import_extra("pyreadstat", "stats-files", f'the format "{kind}"')
        for what, count, most in (("rows", cells.height, limits.rows), ("columns", cells.width, limits.columns)):
            if count > most:
                problem = f"has {count:,} {what} to release, and .{kind} holds {most:,}."
                raise BadInput(problem, where=origin.name, remedy=f"Release fewer, or {without}.")
        require_room(_BYTES_A_CELL[kind] * cells.height * cells.width, origin.name, f'The format "{kind}"')
        taken: dict[str, str] = {}
        for column in cells:
            name, where, rename = name_in(kind, column.name), origin.locate(column.name), f"Rename it, or {without}."
            if len(name) > limits.name:
                raise BadInput(f"a name in .{kind} has at most {limits.name:,} characters.", where=where, remedy=rename)
            if (
                other := taken.setdefault(name.lower() if kind in ("sav", "xpt") else name, column.name)
            ) != column.name:
                raise BadInput(f'in .{kind} it would have the name of "{other}".', where=where, remedy=rename)
            problem = f"longer than the {limits.cell:,} bytes of a cell in .{kind}."
            origin.refuse_any(column.str.len_bytes() > limits.cell, problem, f"Shorten it, or {without}.")


def to_copy(cells: pl.DataFrame, kind: str, plan: TablePlan, file: str) -> bytes:
    """`cells` are the text of the CSV `file`, with no apostrophe added."""
    typed = pl.DataFrame([_type_column(column, plan.column(column.name), kind) for column in cells])
    if kind == "xlsx":
        return _workbook(typed)
    if kind in STATISTICS_FORMATS:
        return _statistics_file(typed, kind, Path(file).stem)
    buffer = io.BytesIO()
    typed.with_columns(pl.col(pl.String).replace("", None)).write_parquet(buffer)
    return buffer.getvalue()


def _type_column(text: pl.Series, settings: ColumnSpec, kind: str) -> pl.Series:
    """Numbers, where that loses nothing: 02139 stays text, and so does 1.50 unless its column is one of numbers."""
    values = text.filter(text != "").unique()
    numbers, measured = values.cast(pl.Float64, strict=False), settings.kind == "number"
    exact = (numbers.cast(pl.String) == values) & (kind != "xlsx")  # Excel keeps fewer digits than a float has.
    if (
        values.is_empty()
        or settings.action == "mask"
        or not (measured or (settings.kind is None and not named_as_codes(text.name)))
        or not values.str.contains(PLAIN_NUMBER).all()
        or ((values.str.count_matches(r"\d") > _DIGITS) & ~exact).any()
        or numbers.n_unique() < len(values)
        or (not measured and values.str.contains(r"\.\d*0$|^-0$").any())
    ):
        return text
    return text.cast(pl.Float64 if values.str.contains(".", literal=True).any() else pl.Int64, strict=False)


def _workbook(cells: pl.DataFrame) -> bytes:
    import xlsxwriter

    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer, {"in_memory": True, "use_zip64": True}) as book:
        sheet, as_text = book.add_worksheet("data"), book.add_format({"num_format": "@"})  # Text, even once edited.
        sheet.freeze_panes(1, 0)
        for at, column in enumerate(cells):
            for row, cell in enumerate([column.name, *column.to_list()]):
                if not isinstance(cell, str):
                    if cell is not None:
                        sheet.write_number(row, at, cell)
                elif cell.startswith("<r>") and cell.endswith("</r>"):  # The library would write it as raw XML.
                    sheet.write_rich_string(row, at, cell[0], cell[1], cell[2:], as_text)
                elif cell:
                    sheet.write_string(row, at, cell, as_text)
    return buffer.getvalue()


def _statistics_file(cells: pl.DataFrame, kind: str, table: str) -> bytes:
    """A column that had to be renamed has its name as its label."""
    names = {name: name_in(kind, name) for name in cells.columns}
    longest = _LABEL_IN_XPT if kind == "xpt" else _LONGEST_LABEL
    labels = {new: old.encode()[:longest].decode(errors="ignore") for old, new in names.items() if new != old}
    cells = cells.rename(names).with_columns(
        pl.col(pl.Int64).cast(pl.Float64), pl.col(pl.String).str.strip_chars_end(" ")
    )
    write = getattr(import_extra("pyreadstat", "stats-files", f'the format "{kind}"'), f"write_{LIBRARY_NAMES[kind]}")
    with private_temporary_folder() as folder:  # The library writes only to a path.
        after_abort(partial(remove_folder, folder))
        write(cells, str(path := folder / f"copy.{kind}"), column_labels=labels, **_options(cells, kind, table))
        return path.read_bytes()


def _options(cells: pl.DataFrame, kind: str, table: str) -> dict[str, int | str]:
    """Regulators ask for version 5 of SAS's transport format, so it is written wherever the table fits it."""
    if kind != "xpt":
        return {"version": _STATA} if kind == "dta" else {}
    member = name_in(kind, table).upper()[: _LIMITS[kind].name]
    long_cells = any((column.str.len_bytes() > _CELL_IN_XPT_5).any() for column in cells.select(pl.col(pl.String)))
    fits = not long_cells and max(map(len, (member, *cells.columns))) <= _NAME_IN_XPT_5
    return {"table_name": member, "file_format_version": 5 if fits else 8}
