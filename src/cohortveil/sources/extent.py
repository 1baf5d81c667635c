"""Finds where a table starts and ends among titles, totals and footnotes."""

import re
from collections.abc import Collection, Sequence

import numpy as np
import polars as pl

from cohortveil.cohort import Ints
from cohortveil.cohort.numbers import parse_plain
from cohortveil.sources.headers import FIGURE, Row, is_figure, weigh_row
from cohortveil.storage.cells import Cells
from cohortveil.text.notation import NUMBER_BLANKS, fold_label

MARGIN = 100
"""The most rows that are searched at either end."""

TOTAL = (
    r"((grand |sub-?)?totals?|totale|totaal|sum|summe|gesamt|overall|average|mean)"
    r"( (rows|records|patients|count))?\W*(n ?= ?)?[\d,.]*\W*"
)
_TOTAL = re.compile(TOTAL, re.IGNORECASE)
_NOTE = re.compile(
    r"(?i)(sources?|(foot)?notes?|legend|abbreviations|quelle)\s*:|[*†‡#]+ ?[^\W\d]+ |\(\d+ rows?\b|\d+ rows?\b"
    r"|(generated|exported|printed|created|extracted) (on|by|at|from)\b|end of (report|file|data)|page \d+ of"
    r"|confidential$|\x1a"
)
_SENTENCE = r"(\S+\s+){3}\S"


def find_header(rows: Sequence[Row], wanted: Collection[str]) -> int:
    """The header's place among the first rows, none of them empty. `wanted` are folded names that it should have."""
    rows = [[cell.strip() for cell in row] for row in rows[:MARGIN]]
    filled = [sum(map(bool, row)) for row in rows]
    width = max(filled)
    for at, row in enumerate(rows if wanted else ()):
        if filled[at] > width / 2 and set(wanted) <= set(map(fold_label, row)):
            return at
    fullest = filled.index(width)
    if fullest and _heads_figures(rows[fullest], rows[fullest + 1 :]):
        return fullest
    first = next(at for at, count in enumerate(filled) if count > width / 2)
    return first if _may_be_names(rows[first], rows[first + 1 :]) else 0


def _may_be_names(row: Row, below: Sequence[Row]) -> bool:
    signs = weigh_row(row, below)
    return bool(below) and (signs.of_names or not signs.values)


def _heads_figures(row: Row, below: Sequence[Row]) -> bool:
    """Whether these are names, one of them over a column of figures."""
    columns = ([other[at] for other in below[:5] if at < len(other) and other[at]] for at in range(len(row)))
    signs = weigh_row(row, below)
    named = not signs.figures and signs.names > 2 * signs.values
    return named and any(column and all(map(is_figure, column)) for column in columns)


def count_footer(cells: Cells, gaps: Ints) -> int:
    """How many of the last rows are totals and notes. `gaps` are the rows that follow an empty line."""
    cells = cells.mapped(lambda column: column.str.strip_chars())
    start, first = cells.height, max(1, cells.height - MARGIN)
    last = dict(enumerate(cells.take(slice(first, None)).frame().rows(), start=first))
    while cells.width > 1 and start > first and _is_apart(last[start - 1], cells.take(slice(start - 1))):
        start -= 1
    if start == cells.height:
        return 0
    body = cells.take(slice(start))
    always = [not (column == "").any() for column in body]
    footer, certain = 0, False
    for at in range(cells.height - 1, start - 1, -1):
        written = _list_filled(last[at], body)
        lacking = any(needed and not cell for needed, cell in zip(always, last[at], strict=True))
        if written and _is_total(written, body, lacking):
            return cells.height - at
        if any(
            (body[name] == cell).any() or is_figure(cell) or _is_coded_like(body[name], cell)
            for name, cell in written[:1]
        ):
            break
        marked = bool(written and _NOTE.match(written[0][1]))
        if not (lacking or (marked and (":" in written[0][1] or not any(is_figure(cell) for _, cell in written)))):
            break
        set_off = gaps.tolist()[:1] == [at] and any(" " in cell for _, cell in written)
        certain |= marked or set_off or any(_is_prose(body[name], cell) for name, cell in written)
        footer = cells.height - at if certain else 0
    return footer


def _list_filled(row: Row, cells: Cells) -> list[tuple[str, str]]:
    """The row's cells that are not blank, each after its column."""
    return [(name, cell) for name, cell in zip(cells.columns, row, strict=True) if cell]


def _is_apart(row: Row, above: Cells) -> bool:
    """Whether, by its own cells, a row could be a total or a note."""
    written = [cell for cell in row if cell]
    if not written or _NOTE.match(written[0]) or _TOTAL.fullmatch(written[0]):
        return True
    if not row[0] and all(map(is_figure, written)):
        return above.height > 2 and any(_is_sum(above[name], cell) for name, cell in _list_filled(row, above))
    return len(written) <= len(row) / 2 and not any(map(is_figure, written))


def _is_total(written: list[tuple[str, str]], body: Cells, lacking: bool) -> bool:
    (first, label), *rest = written
    labels = body[first]
    if is_figure(label):
        return lacking and all(_is_sum(body[name], cell) for name, cell in written)
    if not _TOTAL.fullmatch(label) or (labels == label).any():
        return False
    if not all(is_figure(cell) or fold_label(cell) in NUMBER_BLANKS for _, cell in rest):
        return False
    # "Total" may be a label like any other, as of a hip replacement.
    if holds_figures(labels) or any(_is_sum(body[name], cell) for name, cell in rest):
        return True
    bare = re.match(r"(?i)total$", label) and not is_coded(labels)
    return lacking and not (bare and rest and all(_is_usual(body[name], cell) for name, cell in rest))


def _is_usual(column: pl.Series, cell: str) -> bool:
    """Whether a figure could be one more patient's: it is no count of the rows, and not far above the others."""
    numbers = parse_plain(pl.concat([column, pl.Series([cell])]).str.strip_chars()).to_numpy()
    return bool(numbers[-1] != len(column) and numbers[-1] <= 3 * np.nanmax(numbers[:-1], initial=0))


def _shapes(cells: pl.Series) -> pl.Series:
    return cells.str.replace_all(r"\p{L}+", "a").str.replace_all(r"\d+", "9")


def is_coded(column: pl.Series) -> bool:
    return bool(column.str.contains(r"^\S*\d\S*$").all())


def _is_coded_like(column: pl.Series, cell: str) -> bool:
    """Whether a cell is one more of a column of codes, as P99 is after P1."""
    return is_coded(column) and _shapes(pl.Series([cell])).is_in(_shapes(column).implode()).item()


def _is_sum(column: pl.Series, cell: str) -> bool:
    numbers = parse_plain(pl.concat([column, pl.Series([cell])]).str.strip_chars()).fill_null(0).to_numpy()
    return bool(np.count_nonzero(numbers[:-1]) > 1 and np.isclose(numbers[:-1].sum(), numbers[-1], rtol=1e-9))


def holds_figures(column: pl.Series) -> bool:
    return column.str.contains(FIGURE).sum() > len(column) / 2


def _is_prose(column: pl.Series, cell: str) -> bool:
    if " " in cell and holds_figures(column):
        return True
    return bool(re.search(_SENTENCE, cell)) and not column.str.contains(_SENTENCE).any()
