"""Reads the sheets of an .xls file, as Excel wrote them until 2003."""

import io
from functools import partial
from typing import Any

from cohortveil.sources.number_formats import BUILT_IN, DAY_ZERO, DAY_ZERO_1904, NumberFormat, Reading
from cohortveil.sources.other_files import refuse_compound_document
from cohortveil.sources.sheets import Sheet, Tab

_LOWEST_ROW, _NARROWEST_COLUMN = 20, 26  # A point, and a tenth of a letter.


def open_xls(data: bytes, name: str, precision: str | None) -> list[Tab]:
    import xlrd

    try:
        book = xlrd.open_workbook(file_contents=data, formatting_info=True, ragged_rows=True, logfile=io.StringIO())
    except xlrd.XLRDError:
        refuse_compound_document(data, name)
        raise
    day_zero = DAY_ZERO_1904 if book.datemode else DAY_ZERO
    codes = BUILT_IN | {key: found.format_str for key, found in book.format_map.items() if found.format_str}
    formats = [NumberFormat(codes.get(style.format_key, ""), day_zero) for style in book.xf_list]

    def read(tab: Any, most: int | None) -> Sheet:
        sheet = Sheet(precision)
        for row in range(tab.nrows):
            for column, cell in enumerate(tab.row(row)):
                text = ""
                if cell.ctype in (xlrd.XL_CELL_NUMBER, xlrd.XL_CELL_DATE):
                    text = sheet.settle(formats[cell.xf_index].read(cell.value), column)
                elif cell.ctype == xlrd.XL_CELL_TEXT:
                    shown = "" if formats[cell.xf_index].hides_text else cell.value
                    text = sheet.settle(Reading(shown, cell.value), column)
                elif cell.ctype == xlrd.XL_CELL_BOOLEAN:
                    text = "true" if cell.value else "false"
                if text:
                    sheet.cells.setdefault(row + 1, {})[column] = text
            if len(sheet.cells) == most:
                break
        sheet.hidden_rows = {at + 1 for at, row in tab.rowinfo_map.items() if row.hidden or row.height < _LOWEST_ROW}
        sheet.hidden_columns = {at for at, it in tab.colinfo_map.items() if it.hidden or it.width < _NARROWEST_COLUMN}
        sheet.merged = [(range(top + 1, end + 1), range(*across)) for top, end, *across in tab.merged_cells]
        return sheet

    return [Tab(tab.name, not tab.visibility, partial(read, tab)) for tab in book.sheets()]
