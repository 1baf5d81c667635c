"""Reads the sheets of an OpenDocument spreadsheet, which stores each cell's value beside the text that it shows."""

import re
from collections.abc import Iterator
from datetime import datetime, timedelta
from functools import lru_cache, partial
from xml.etree.ElementTree import Element, fromstring
from zipfile import ZipFile

from cohortveil.runtime import require_room
from cohortveil.sources.limits import require_sheet_size
from cohortveil.sources.number_formats import DAY_ZERO, GENERAL, NumberFormat, Reading, write_number
from cohortveil.sources.sheets import Sheet, Tab

_OFFICE, _STYLE, _TABLE, _TEXT = (
    f"{{urn:oasis:names:tc:opendocument:xmlns:{name}:1.0}}" for name in ("office", "style", "table", "text")
)
_GROWTH = 10  # Of the text of XML, once it is a tree.
_format = lru_cache(2**10)(NumberFormat)


def open_ods(archive: ZipFile, name: str, precision: str | None) -> list[Tab]:
    require_room(_GROWTH * archive.getinfo("content.xml").file_size, name, "Reading this workbook")
    book = fromstring(archive.read("content.xml"))
    unseen = {
        style.get(f"{_STYLE}name")
        for style in book.iter(f"{_STYLE}style")
        if any(part.get(f"{_TABLE}display") == "false" for part in style)
    }
    return [
        Tab(
            tab.attrib[f"{_TABLE}name"],
            tab.get(f"{_TABLE}style-name") not in unseen,
            partial(_read, tab, name, precision),
        )
        for tab in book.iterfind(f"{_OFFICE}body/{_OFFICE}spreadsheet/{_TABLE}table")
    ]


def _read(tab: Element, name: str, precision: str | None, most: int | None) -> Sheet:
    sheet, filled = Sheet(precision), 0
    for columns, element in _repeat(tab.iter(f"{_TABLE}table-column"), "columns", 0):
        sheet.hidden_columns.update(columns[: 2**14] if _is_hidden(element) else ())
    for rows, element in _repeat(tab.iter(f"{_TABLE}table-row"), "rows", 1):
        cells: dict[int, str] = {}
        for columns, cell in _repeat(iter(element), "columns", 0):
            down, across = (int(cell.get(f"{_TABLE}number-{way}-spanned", 1)) for way in ("rows", "columns"))
            if down * across > 1:
                sheet.merged.append((range(rows[0], rows[0] + down), range(columns[0], columns[0] + across)))
            if (reading := _read_cell(cell)) is None:
                sheet.uncalculated.append((rows[0], columns[0]))
                reading = Reading("0", "0")
            if reading.stored:
                require_sheet_size(filled := filled + len(rows) * len(columns), name)
                cells |= {column: text for column in columns if (text := sheet.settle(reading, column))}
        if cells:
            sheet.cells |= {row: cells.copy() for row in rows}
            sheet.hidden_rows.update(rows if _is_hidden(element) else ())
        if most and len(sheet.cells) >= most:
            break
    return sheet


def _repeat(elements: Iterator[Element], what: str, start: int) -> Iterator[tuple[range, Element]]:
    """One element stands for a run of like rows, or columns."""
    for element in elements:
        yield range(start, start := start + int(element.get(f"{_TABLE}number-{what}-repeated", 1))), element


def _is_hidden(element: Element) -> bool:
    return element.get(f"{_TABLE}visibility", "visible") != "visible"


def _read_cell(cell: Element) -> Reading | None:
    """None for a formula with no stored value."""
    lines = cell.findall(f"{_TEXT}p")
    kind, shown = cell.get(f"{_OFFICE}value-type"), "\n".join(map(_read_text, lines))
    if kind is None and not lines and f"{_TABLE}formula" in cell.attrib:
        return None
    if kind in ("float", "percentage", "currency"):
        return _read_number(float(cell.attrib[f"{_OFFICE}value"]), shown if lines else None)
    if kind == "date":
        moment = datetime.fromisoformat(cell.attrib[f"{_OFFICE}date-value"]).replace(tzinfo=None)
        reading = _format(_date_format(shown, moment)).read((moment - DAY_ZERO) / timedelta(days=1))
        return reading._replace(shown=shown) if shown.isalpha() else reading
    if kind == "time":
        spelt = cell.attrib[f"{_OFFICE}time-value"]
        per_day = {"D": 1, "H": 24, "M": 1440, "S": 86_400}
        days = sum(float(count) / per_day[unit] for count, unit in re.findall(r"([\d.]+)([DHMS])", spelt))
        return _format("h:mm:ss").read(-days if spelt.startswith("-") else days)
    if any(key.endswith("}value-type") and value == "error" for key, value in cell.items()):
        shown = ""
    return Reading(text := cell.get(f"{_OFFICE}boolean-value", shown), text)


def _read_text(element: Element) -> str:
    own = {"s": " " * min(int(element.get(f"{_TEXT}c", 1)), 2**15), "tab": "\t", "line-break": "\n"}
    inside = (_read_text(child) + (child.tail or "") for child in element)
    return own.get(element.tag.removeprefix(_TEXT), element.text or "") + "".join(inside)


def _read_number(number: float, shown: str | None) -> Reading:
    """By a format that would show this text, whose decimal mark may be a comma. Any other text is a label."""
    if shown is None or re.search(r"\dE[+-]?\d|\d/\d|^\(.*\)$|^#+$", shown) or not (number or re.search(r"\w", shown)):
        return _format(GENERAL).read(number)
    code = re.sub(r"^([^.,]*\d),(\d\d?|\d{4,})(\D*)$", r"\1.\2\3", shown.replace('"', ""))
    code = re.sub(
        r"(?<=\d)[\u00a0\u202f'](?=\d{3})", ",", re.sub(r"^(\D*)[-\u2212]", r"\1", code) if number < 0 else code
    )
    code = re.sub(r"\d", "0", re.sub(r"[^\d.,%]+", lambda words: f'"{words[0]}"', code))
    reading = _format(code or ";").read(number)
    ours, theirs = (re.sub(r"\D", "", text).strip("0") for text in (reading.shown, shown))
    # A point or comma before three digits may group thousands, and then the digits say nothing.
    return reading if ours == theirs or re.search(r"[.,]000(?!0)", code) else Reading(shown, write_number(number))


def _date_format(shown: str, moment: datetime) -> str:
    """A format with the parts that this text shows."""
    parts = re.findall(r"\d+|[^\W\d]+", shown)
    if parts == [f"{moment:%Y}"]:
        return "yyyy"
    if len(parts) == 2 and ":" not in shown and not {f"{moment:%Y}", f"{moment:%y}"}.isdisjoint(parts):
        return "yyyy-mm"
    return "yyyy-mm-dd h:mm" if ":" in shown or not shown else "yyyy-mm-dd"
