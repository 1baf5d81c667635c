"""Reads CSV and its relatives as text, never shifting, padding or skipping a cell."""

import csv
import gzip
import hashlib
import io
import zlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from cohortveil.core.errors import BadInput
from cohortveil.core.files import as_utf8, read_bytes
from cohortveil.core.spec import Input
from cohortveil.table.source import Source, Text, clean_header, require_rows

SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars"}
_GZIP = b"\x1f\x8b"
_LONGEST_CELL = 2**24
_PIECE = 2**18  # Bytes that stay in the processor's cache.

Record = tuple[int, list[str]]


def read_delimited(path: Path, settings: Input) -> Text:
    name = str(path)
    raw = read_bytes(path)
    data, encoding = as_utf8(_unzip(raw, name), name, settings.encoding)
    separator = settings.separator or guess_separator(data)
    notes = []
    if encoding != "utf-8" and not settings.encoding:
        notes.append(f"Read as {encoding}. If accents look wrong, set encoding under [input].")
    if separator != "," and not settings.separator:
        notes.append(f"Read with {SEPARATORS[separator]} between the fields.")

    cells = _read_regular(data, separator, name)
    if cells is None:
        cells = _read_irregular(data, separator, name, notes, settings.row_names)
    filled = _filled_rows(cells)
    if len(filled) < cells.height:
        notes.append(f"Empty rows left out: {cells.height - len(filled):,}.")
        cells = cells[filled]
    require_rows(cells.height, name)

    def place(row: int) -> str:
        # Only an error asks, so the lines are counted only then.
        return f"line {_header_and_rows(data, separator, name)[1][filled[row]][0]}"

    if (cells.to_series() == cells.columns[0]).any() and cells.width > 1:
        again = cells.select(pl.all_horizontal(pl.col(column) == column for column in cells.columns)).to_series()
        if again.any():
            raise BadInput(
                "the header is repeated, and would count as a patient.",
                where=f"{name}, {place(again.arg_true()[0])}",
                remedy="Remove that line.",
            )
    guessed = {
        "separator": None if separator == "," else separator,
        "encoding": None if encoding == "utf-8" else encoding,
    }
    used = settings.model_copy(update=guessed)
    return Text(cells, Source(name, place, path, hashlib.sha256(raw).hexdigest(), used), tuple(notes))


def guess_separator(data: bytes) -> str:
    """The separator that splits the first lines most evenly, and then into the most fields."""
    lines = data[:65536].decode(errors="ignore")

    def evenness(separator: str) -> tuple[bool, bool, int]:
        try:
            widths = [len(row) for row in csv.reader(io.StringIO(lines, newline=""), delimiter=separator) if row][:20]
        except csv.Error:
            widths = []
        first = widths[0] if widths else 0
        return first > 1, first > 1 and len(set(widths)) == 1, first

    return max(SEPARATORS, key=evenness)


def records(data: bytes, separator: str, name: str) -> Iterator[Record]:
    """Each record with the line that it starts on. An empty line has no fields."""
    csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_CELL))
    reader = csv.reader(io.StringIO(data.decode(), newline=""), delimiter=separator, strict=True)
    line = 1
    try:
        for fields in reader:
            yield line, fields
            line = reader.line_num + 1
    except csv.Error:
        raise BadInput(
            "a quoted cell is not closed where it should be.",
            where=f"{name}, line {line}",
            remedy='Close the quote before the next separator, and write a quote inside a cell twice ("").',
        ) from None


def _unzip(raw: bytes, name: str) -> bytes:
    if not raw.startswith(_GZIP):
        return raw
    try:
        return gzip.decompress(raw)
    except (OSError, EOFError, zlib.error):
        raise BadInput(
            "the gzip file is damaged or cut short.", where=name, remedy="Copy or export it again."
        ) from None


def _read_regular(data: bytes, separator: str, name: str) -> pl.DataFrame | None:
    """The fast way, for a file in which every line is provably one whole row. None for any other."""
    try:
        frame = pl.read_csv(data, has_header=False, separator=separator, infer_schema=False).fill_null("")
    except pl.exceptions.PolarsError:
        return None
    if frame.width < 2:
        return None
    # Polars refuses a long row but pads a short one, and it is lax about quotes. Every mark must be accounted for.
    marks = np.frombuffer(data, np.uint8)
    expected = {separator: frame.height * (frame.width - 1), "\n": frame.height - (not data.endswith(b"\n"))}
    if b'"' in data:
        inside = {
            mark: sum(frame.select(pl.all().str.count_matches(mark, literal=True).sum()).row(0))
            for mark in (separator, "\n", '"')
        }
        if inside.pop('"') or not _quotes_wrap_cells(marks, separator):
            return None
        expected = {mark: count + inside[mark] for mark, count in expected.items()}
    pieces = np.array_split(marks, 1 + len(marks) // _PIECE)
    if any(sum(np.count_nonzero(piece == ord(mark)) for piece in pieces) != n for mark, n in expected.items()):
        return None
    if b"\r" in data and (marks[-1] == 13 or (marks[np.flatnonzero(marks == 13) + 1] != 10).any()):
        return None
    if not frame.row(0)[-1].strip():
        return None
    return frame[1:].rename(dict(zip(frame.columns, clean_header(list(frame.row(0)), name), strict=True)))


def _quotes_wrap_cells(marks: np.ndarray, separator: str) -> bool:
    quotes = np.flatnonzero(marks == ord('"'))
    padded = np.pad(marks, 1, constant_values=ord("\n"))
    outside = np.concatenate([padded[quotes[0::2]], padded[quotes[1::2] + 2]])
    return len(quotes) % 2 == 0 and bool(np.isin(outside, [ord(separator), ord("\n"), ord("\r")]).all())


def _header_and_rows(data: bytes, separator: str, name: str) -> tuple[list[str], list[Record]]:
    found = list(records(data, separator, name))
    written = [
        at for at, (_, fields) in enumerate(found) if len(fields) > 1 or "".join(fields).strip() or fields == [""]
    ]
    if not written:
        raise BadInput("the file is empty.", where=name, remedy="Give a table with a header and at least one row.")
    header = found[written[0]][1]
    if len(header) == 1:  # With one column, an empty line among the rows is a blank cell.
        return header, [(line, fields or [""]) for line, fields in found[written[0] + 1 : written[-1] + 1]]
    return header, [found[at] for at in written[1:]]


def _read_irregular(
    data: bytes, separator: str, name: str, notes: list[str], row_names: bool | None = None
) -> pl.DataFrame:
    header, rows = _header_and_rows(data, separator, name)
    require_rows(len(rows), name)
    widths = {len(fields) for _, fields in rows}
    width = len(header)
    while width > 1 and not header[width - 1].strip() and not any("".join(f[width - 1 :]).strip() for _, f in rows):
        width -= 1
    one_over = widths == {len(header) + 1}
    trailing = one_over and not row_names and not any(fields[-1].strip() for _, fields in rows)
    named = one_over and (_has_row_names(rows) if row_names is None else row_names)
    if trailing and named:
        raise BadInput(
            "every row has one field more than the header: a row name at its start, or an empty field at its end.",
            where=name,
            remedy="Say which, with row_names = true or row_names = false under [input].",
        )
    if trailing:
        notes.append("Every row ends with a separator; the empty field after it was left out.")
    elif named:
        notes.append("The header is one name short, as R writes it. The first field, a row name, was left out.")
        rows = [(line, fields[1:]) for line, fields in rows]
    elif len(widths) > 1 or not width <= min(widths) <= len(header):
        usual = width if width in widths and len(header) not in widths else len(header)
        line, fields = next(row for row in rows if len(row[1]) != usual)
        raise BadInput(
            f"{len(fields)} fields where the header has {usual}.",
            where=f"{name}, line {line}",
            remedy="Mend that line. A cell that holds the separator needs quotes, and the header must come first.",
        )
    elif width < len(header):
        notes.append("The header ends with a separator; the nameless, empty column after it was left out.")
    names = clean_header(header[:width], name)
    return pl.DataFrame({name: pl.Series([f[at] for _, f in rows], dtype=pl.String) for at, name in enumerate(names)})


def _has_row_names(rows: list[Record]) -> bool:
    """R's own are the rows' numbers. Any others must be declared, as a wrong guess would shift every column."""
    names = [fields[0].strip() for _, fields in rows]
    return len(set(names)) == len(names) > 1 and all(name.isdigit() for name in names) and "1" in names


def _filled_rows(cells: pl.DataFrame) -> np.ndarray:
    """All rows but a spreadsheet's empty ones. A row of blanks is a patient unless some column is never blank."""
    every = np.arange(cells.height)
    if cells.width < 2 or not (cells.to_series().str.strip_chars() == "").any():
        return every
    blank = cells.select(pl.all().str.strip_chars() == "")
    empty = blank.select(pl.all_horizontal(pl.all())).to_series()
    return every if min(blank.sum().row(0)) > empty.sum() else every[~empty.to_numpy()]
