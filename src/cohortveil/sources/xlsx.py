"""Reads the sheets of an .xlsx file.

The fast libraries give neither number formats nor hidden rows, and lay out every cell up to the farthest.
"""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cache, lru_cache, partial, reduce
from typing import IO
from xml.etree.ElementTree import Element, TreeBuilder, XMLParser, fromstring
from zipfile import ZipFile

from cohortveil.sources.number_formats import BUILT_IN, DAY_ZERO, DAY_ZERO_1904, GENERAL, NumberFormat, Reading
from cohortveil.sources.sheets import Sheet, Tab

_TRUE = ("1", "true")
_DIGITS = "0123456789"
_BLOCK = 2**13
_LAST_COLUMN = 16_384
_THINNEST = {"row": ("ht", 1.0), "col": ("width", 0.1)}  # Anything thinner shows nothing.


def open_xlsx(archive: ZipFile, precision: str | None) -> list[Tab]:
    stored = {name.replace("\\", "/").lower(): name for name in archive.namelist()}
    book, links = (fromstring(archive.read(stored[part])) for part in ("xl/workbook.xml", "xl/_rels/workbook.xml.rels"))
    parts = {link.get("Id"): posixpath.normpath(posixpath.join("/xl", link.attrib["Target"]))[1:] for link in links}
    day_zero = DAY_ZERO_1904 if _is_set(book, "workbookPr", "date1904") else DAY_ZERO
    formats, strings = {}, []
    by_type = {posixpath.basename(link.attrib["Type"]): stored.get(parts[link.get("Id")].lower()) for link in links}
    if part := by_type.get("styles"):
        formats = _read_formats(fromstring(archive.read(part)), day_zero)
    if part := by_type.get("sharedStrings"):
        strings = [_read_text(item) for item in _stream(archive.open(part), "{*}sst")]
    whole = _Book(archive, strings, formats, day_zero, _is_set(book, "calcPr", "fullCalcOnLoad"), precision)
    return [
        Tab(tab.attrib["name"], tab.get("state", "visible") == "visible", partial(whole.read, stored[part.lower()]))
        for tab in book.iterfind("{*}sheets/{*}sheet")
        if (part := next((parts.get(link) for key, link in tab.items() if key.endswith("}id")), None))
    ]


def _is_set(book: Element, tag: str, key: str) -> bool:
    return any(element.get(key) in _TRUE for element in book.iterfind("{*}" + tag))


def _read_formats(styles: Element, day_zero: datetime) -> dict[str, NumberFormat]:
    """Each style's number format."""
    own = {int(each.attrib["numFmtId"]): each.get("formatCode", "") for each in styles.iterfind("{*}numFmts/{*}numFmt")}
    numbers = [int(style.get("numFmtId", 0)) for style in styles.iterfind("{*}cellXfs/{*}xf")]
    formats = {number: NumberFormat((BUILT_IN | own).get(number, GENERAL), day_zero) for number in set(numbers)}
    return {str(at): formats[number] for at, number in enumerate(numbers)}


def _stream(file: IO[bytes], path: str, top: Element | None = None) -> Iterator[Element]:
    """The children of the element at `path`, each dropped once it is used. The rest of the file is left under `top`.

    This takes half the time of `iterparse`, which reports every cell.
    """
    builder = TreeBuilder()
    root, parser = builder.start("root", {}), XMLParser(target=builder)
    with file:
        while block := file.read(_BLOCK):
            parser.feed(block)
            for parent in root.findall(path):
                yield from parent[:-1]  # The last may not have ended.
                del parent[:-1]
    builder.end("root")
    parser.close()
    yield from root.iterfind(f"{path}/*")
    if top is not None:
        top.extend(root)


def _read_text(item: Element) -> str:
    """Plain, or in runs of several styles. A guide to its pronunciation is no part of it."""
    parts = [part for child in item for part in (child if child.tag.endswith("}r") else [child])]
    return _unescape("".join(part.text or "" for part in parts if part.tag.endswith("}t")))


def _unescape(text: str) -> str:
    return re.sub(r"_x(00[0-9A-Fa-f]{2})_", lambda code: chr(int(code[1], 16)), text) if "_x" in text else text


@cache
def _column(letters: str) -> int:
    return reduce(lambda count, letter: 26 * count + ord(letter) - ord("A") + 1, letters.upper(), 0) - 1


def _is_hidden(tag: str, element: Element) -> bool:
    size, least = _THINNEST[tag]
    return element.get("hidden") in _TRUE or float(element.get(size, least)) < least


def _span(reference: str) -> tuple[range, range]:
    rows, columns = [*map(int, re.findall(r"\d+", reference))], [*map(_column, re.findall(r"[A-Z]+", reference))]
    return range(min(rows), max(rows) + 1), range(min(columns), max(columns) + 1)


@dataclass(repr=False)
class _Book:
    archive: ZipFile
    strings: list[str]
    formats: dict[str, NumberFormat]
    day_zero: datetime
    recalculates: bool
    """Set by programs that write formulas and cannot work them out. Some store 0 for each."""
    precision: str | None

    def read(self, part: str, most: int | None) -> Sheet:
        sheet, row, rest = Sheet(self.precision), 0, Element("rest")
        reader = _Reader(self, sheet)
        for element in _stream(self.archive.open(part), "*/{*}sheetData", rest):
            if cells := reader.read_row(element, row := int(element.get("r", row + 1))):
                sheet.cells.setdefault(row, {}).update(cells)
                if _is_hidden("row", element):
                    sheet.hidden_rows.add(row)
                if len(sheet.cells) == most:
                    break
        for element in rest.iterfind("*/{*}cols/{*}col"):
            first, last = (min(int(element.attrib[end]), _LAST_COLUMN) for end in ("min", "max"))
            sheet.hidden_columns.update(range(first - 1, last) if _is_hidden("col", element) else ())
        sheet.merged = [_span(element.attrib["ref"]) for element in rest.iterfind("*/{*}mergeCells/{*}mergeCell")]
        sheet.uncalculated += [(row, column) for row, column in reader.zeros if column not in reader.calculated]
        return sheet


class _Reader:
    """Reads the cells of one sheet."""

    def __init__(self, book: _Book, sheet: Sheet) -> None:
        self.book, self.sheet = book, sheet
        self.zeros: list[tuple[int, int]] = []
        self.calculated: set[int] = set()
        self.unseen = {style for style, found in book.formats.items() if found.hides_text}
        self.number = lru_cache(2**16)(self._read_number)

    def read_row(self, element: Element, row: int) -> dict[int, str]:
        cells, column, strings = {}, -1, self.book.strings
        v, f = (element.tag.removesuffix("row") + tag for tag in "vf")
        for cell in element:
            place, kind, value = cell.get("r"), cell.get("t", "n"), cell.findtext(v)
            column = _column(place.rstrip(_DIGITS)) if place else column + 1
            if (
                (len(cell) > 1 or not value)
                and cell.find(f) is not None
                and not self._has_result(kind, value, row, column)
            ):
                text: str | None = "0"
            elif kind in ("n", "d"):
                text = value and self.number(value, kind, cell.get("s", "0"), column)
            else:
                text = strings[int(value)] if kind == "s" and value else _read_other(cell, kind, value)
                if self.unseen and cell.get("s") in self.unseen:
                    text = self.sheet.settle(Reading("", text), column)
            if text:
                cells[column] = text
        return cells

    def _has_result(self, kind: str, value: str | None, row: int, column: int) -> bool:
        if value == "0" and self.book.recalculates:
            self.zeros.append((row, column))
        elif value or kind == "inlineStr" or (kind == "str" and value is not None):
            self.calculated.add(column)
        else:
            self.sheet.uncalculated.append((row, column))
            return False
        return True

    def _read_number(self, value: str, kind: str, style: str, column: int) -> str:
        found, day_zero = self.book.formats.get(style) or NumberFormat(GENERAL), self.book.day_zero
        if kind == "n":
            return self.sheet.settle(found.read(float(value)), column)
        # A strict workbook spells its dates and times out.
        moment = datetime.fromisoformat(value if "-" in value else f"{day_zero.date()}T{value.removeprefix('T')}")
        days = (moment.replace(tzinfo=None) - day_zero) / timedelta(days=1)
        return value if found.is_general else self.sheet.settle(found.read(days), column)


def _read_other(cell: Element, kind: str, value: str | None) -> str:
    if kind == "inlineStr" and (item := cell.find("{*}is")) is not None:
        return _read_text(item)
    if kind == "b" and value:
        return "true" if value in _TRUE else "false"
    return "" if kind == "e" else _unescape(value or "")
