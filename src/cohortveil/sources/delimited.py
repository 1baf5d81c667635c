"""Reads CSV and its relatives as text."""

import csv
import io
import re
from collections import Counter, deque
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from itertools import chain, islice

from cohortveil.runtime import BadInput, memory
from cohortveil.runtime.threads import ahead
from cohortveil.sources.extent import MARGIN, find_header
from cohortveil.sources.grid import Header, NumberedRow, Run, grid_of, rows_of, split_header
from cohortveil.sources.limits import LONGEST_CELL, long_cell, require_room_for, require_short_cells, require_width
from cohortveil.sources.other_files import refuse_other_text
from cohortveil.sources.regular import count_of, read_regular
from cohortveil.sources.tabulate import tabulate
from cohortveil.sources.text import Text
from cohortveil.spec import Input
from cohortveil.storage.blocks import Content, whole_rows
from cohortveil.storage.encoding import as_utf8
from cohortveil.text.notation import fold_label

SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars"}
_LONG_LINE = 2**18


class _Unclosed(BadInput):
    """The text ends inside quotes."""


def read_delimited(raw: Content, name: str, settings: Input, wanted: Collection[str] = (), size: int = 0) -> Text:
    """`size` is the file's, from which its rows are estimated before the rest is read."""
    data, encoding = as_utf8(raw, name, settings.encoding)
    blocks = whole_rows(data)
    first = next(blocks)
    refuse_other_text(first, name, settings, wanted)
    require_room_for(first.count(b"\n") * size // len(first) if size > len(first) > 0 else 0, name)
    separator = settings.separator or guess_separator(first)
    require_width(re.split(rb'[\r\n"]', first, maxsplit=1)[0].count(separator.encode()), name)  # Before it is parsed.
    reader = _Reader(blocks, separator, name, settings)
    header, rows = reader.first(first, wanted)
    text = tabulate(grid_of(header, ahead(chain([rows], reader.rest(header))), name), name, settings)
    for column in text.cells if reader.long_cells else ():
        require_short_cells(column, text.origin.locate)
    if encoding != "utf-8" and not settings.encoding:
        note = f"Read as {encoding}. If accents look wrong, set encoding under [input]."
        text = text.guessed(note, encoding=encoding)
    if separator != "," and not settings.separator:
        text = text.guessed(f"Read with {SEPARATORS[separator]} between the fields.", separator=separator)
    return text


def guess_separator(data: bytes) -> str:
    """The separator that splits most of the first lines alike, and then into the most fields."""
    lines = data[:65536].decode(errors="ignore")

    def evenness(separator: str) -> tuple[bool, int, int]:
        rows = csv.reader(io.StringIO(lines, newline=""), delimiter=separator, skipinitialspace=True)
        widths = [len(row) for row in islice(filter(None, rows), MARGIN)]
        width, count = max(Counter(n for n in widths if n > 1).items(), key=lambda pair: pair[::-1], default=(1, 0))
        # A mark in a few cells of a single column separates nothing.
        return (count > len(widths) / 4 or widths[0] > 1, count, width) if count else (separator == ",", 0, 1)

    return max(SEPARATORS, key=evenness)


def read_records(data: bytes, separator: str, name: str, first_line: int = 1) -> Iterator[NumberedRow]:
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_CELL))
    text, edge = data.decode(), re.escape(separator) + r"\r\n"
    if ' "' in text or '" ' in text:  # Spaces outside a cell's quotes are no part of it.
        text = re.sub(rf'(?<![^{edge}]) *+("(?:[^"]++|"")*+") *+(?![^{edge}])', r"\1", text)
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, strict=True)
    line = first_line
    try:
        for fields in reader:
            yield line, fields
            line = reader.line_num + first_line
    except csv.Error as error:
        if "field limit" in str(error):
            raise long_cell(f"{name}, line {line}") from None
        raise (_Unclosed if "end of data" in str(error) else BadInput)(
            "a quoted cell is not closed where it should be.",
            where=f"{name}, line {line}",
            remedy='Close the quote before the next separator, and write a quote inside a cell twice ("").',
        ) from None


@dataclass(repr=False)
class _Reader:
    """Reads each block the fast way where that is provably right, and field by field where not."""

    blocks: Iterator[bytes]
    separator: str
    name: str
    settings: Input
    line: int = 1
    ahead: deque[bytes] = field(default_factory=deque)
    """The rest of a block that was cut smaller."""
    long_cells: bool = False
    """Whether some cell may be over the limit."""

    def first(self, block: bytes, wanted: Collection[str]) -> tuple[Header, Run]:
        rows = read_regular(block, self.separator) if self.settings.header_line in (None, 1) else None
        if rows and all(map(str.strip, names := rows.cells.row(0))):
            stated = self.settings.header_line or set(wanted) <= set(map(fold_label, names))
            if stated or not find_header(rows.cells.head(MARGIN).rows(), wanted):
                self._advance(block)
                return Header(names), Run(rows.cells[1:], rows.lines[1:] + 1, rows.widths[1:], rows.gaps)
        block, found = self._records(self._start_of(block))
        header, below = split_header(found, self.name, self.settings, wanted)
        return header, _with_starts(rows_of(below, header, self.settings), block.removeprefix(b'"'))

    def rest(self, header: Header) -> Iterator[Run]:
        while True:
            small = bool(self.ahead)
            if (block := self._next()) is None:
                return
            rows = read_regular(block, self.separator)
            if rows and 0 <= rows.cells.width - len(header.names) <= 1:
                rows = rows._replace(lines=rows.lines + self.line)
                self._advance(block)
            else:
                block, found = self._records(block if small else self._start_of(block))
                rows = rows_of(found, header, self.settings)
            yield _with_starts(rows, block)

    def _next(self) -> bytes | None:
        return self.ahead.popleft() if self.ahead else next(self.blocks, None)

    def _start_of(self, block: bytes) -> bytes:
        """One odd line need slow only those near it."""
        step = memory.SLOW_BLOCK
        self.ahead.extend(whole_rows([block[at : at + step] for at in range(0, len(block), step)]))
        return self.ahead.popleft()

    def _records(self, block: bytes) -> tuple[bytes, list[NumberedRow]]:
        """A block that ends inside quotes takes in the next. So does one that may, with spaces before the quote."""
        opened = re.compile(rf'(?<![^{re.escape(self.separator)}\r\n]) ++"(?:[^"]++|"")*+\Z'.encode())
        while True:
            if opened.search(block, max(len(block) - LONGEST_CELL, 0)) and (more := self._next()) is not None:
                block += more
                continue
            try:
                found = list(read_records(block, self.separator, self.name, self.line))
            except _Unclosed:
                if (more := self._next()) is None:
                    raise
                block += more
            else:
                self._advance(block)
                return block, found

    def _advance(self, block: bytes) -> None:
        self.line += count_of(block, "\n") + (b"\r" in block and block.count(b"\r") - block.count(b"\r\n"))
        spans = range(0, len(block) - _LONG_LINE, _LONG_LINE)
        self.long_cells |= b'"' in block or any(block.find(b"\n", at, at + _LONG_LINE) < 0 for at in spans)


def _with_starts(rows: Run, block: bytes) -> Run:
    quoted = b'"' in block and block.count(b'\n"') + block.startswith(b'"')
    return rows._replace(quoted_starts=quoted >= rows.cells.height)
