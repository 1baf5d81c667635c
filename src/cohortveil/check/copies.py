"""Reads a file's copies in other formats, and holds each cell against the CSV file that was measured."""

import io
import re
import zipfile
from collections.abc import Iterator
from typing import Any

import polars as pl

from cohortveil.check.read import unreadable
from cohortveil.check.results import Check
from cohortveil.runtime import RuleNotMet, import_extra
from cohortveil.runtime.errors import hiding_library_errors
from cohortveil.spec.output import LIBRARY_NAMES, PLAIN_NUMBER, STATISTICS_FORMATS, Output, copy_of, name_in
from cohortveil.storage.blocks import Read, whole
from cohortveil.storage.cells import Cells
from cohortveil.text.notation import as_before_defusing

RULE = "copy"


def check(read: Read, output: Output, file: str, data: Cells) -> Iterator[Check]:
    for kind in output.formats:
        name = copy_of(file, kind)
        copy = _parse(whole(read(name)), kind, name, data.height)
        wrong = data.height * data.width
        if copy.columns == [name_in(kind, column) for column in data.columns] and copy.height == data.height:
            expected = (as_before_defusing(column) if output.apostrophe else column for column in data)
            wrong = sum(_differences(old, new, kind) for old, new in zip(expected, copy, strict=True))
        yield Check(RULE, 0, wrong, not wrong, f"{name} holds the same table as {file}, cell for cell.")


def _differences(text: pl.Series, copy: pl.Series, kind: str) -> int:
    if copy.dtype.is_numeric():
        numbers, copy = text.cast(pl.Float64, strict=False), copy.cast(pl.Float64).fill_nan(None)
        unlike = numbers.ne_missing(copy) | ~(text.str.contains(PLAIN_NUMBER) | (text == ""))
        return int(unlike.sum()) + text.n_unique() - numbers.n_unique()
    if copy.dtype not in (pl.String, pl.Null):
        return len(text)
    text = text.str.strip_chars_end(" ") if kind in STATISTICS_FORMATS else text
    return int((text != copy.cast(pl.String).fill_null("")).sum())


def _parse(written: bytes, kind: str, name: str, rows: int) -> pl.DataFrame:
    with hiding_library_errors(unreadable(name)):
        if kind == "parquet":
            return pl.read_parquet(written)
        if kind == "xlsx":
            return _sheet(written, name, rows)
        read = getattr(import_extra("pyreadstat", "stats-files", name), f"read_{LIBRARY_NAMES[kind]}")
        values: dict[str, Any] = read(io.BytesIO(written), output_format="dict")[0]
        return pl.DataFrame([pl.Series(column, list(cells), strict=False) for column, cells in values.items()])


def _sheet(written: bytes, name: str, rows: int) -> pl.DataFrame:
    import fastexcel

    with zipfile.ZipFile(io.BytesIO(written)) as book:
        sheets = [part for part in book.namelist() if re.fullmatch(r"xl/worksheets/[^/]+", part)]
        if len(sheets) != 1 or re.search(rb"<(\w+:)?f[\s>/]", book.read(sheets[0])):
            raise RuleNotMet("holds a formula or a second sheet.", where=name)
    reader = fastexcel.read_excel(written)
    header = reader.load_sheet(0, header_row=None, skip_rows=0, n_rows=1, dtypes="string").to_polars().row(0)
    body = reader.load_sheet(0, header_row=0, schema_sample_rows=None).to_polars()
    texts = [at for at, column in enumerate(body) if not column.dtype.is_numeric() or not column.count()]
    # A guessed type takes a text such as NULL for a blank, so the columns that hold no number are read as text.
    body = reader.load_sheet(
        0, header_row=0, schema_sample_rows=None, dtypes=dict.fromkeys(texts, "string")
    ).to_polars()
    body.columns = list(header)
    return pl.concat([body, body.clear(max(rows - body.height, 0))])  # A sheet does not store its last, empty rows.
