"""Reads a table whose rows must be patients: no header, label, subtotal or count may pass for one."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from cohortveil.cohort import Ints, name_words
from cohortveil.cohort.numbers import parse_plain
from cohortveil.runtime import BadInput
from cohortveil.sources.counts import refuse_counts
from cohortveil.sources.extent import MARGIN, TOTAL, holds_figures, is_coded
from cohortveil.sources.formats import read_text
from cohortveil.sources.headers import FIGURE, MOST_COLUMNS, MOST_LABEL_ROWS, Row, may_be_patient, weigh_row
from cohortveil.sources.text import Text, require_rows
from cohortveil.spec import Input
from cohortveil.storage.cells import Cells
from cohortveil.text.notation import NUMBER_BLANKS, fold_label, looks_blank

_FEWEST_BELOW, _LABEL_COLUMNS = 3, 6
_UNIT = re.compile(
    r'\{"importid".*|.*[(\[][^)\]]*[/=][^)\]]*[)\]]'
    r"|[(\[]?(years?|yrs?|months|weeks|days|hours|min|kg|lbs?|cm|mm ?hg|bpm|%|°[cf]"
    r"|[µμmnk]?(g|mol|u|iu)/(d?l|ml|m2|m²)|[dmy]{2,4}[-/.][dmy]{2,3}[-/.][dmy]{2,4}|text|string|numeric|integer)[)\]]?"
)
_SUBTOTAL = rf"(?i)^\s*({TOTAL}|.+ (sub-?)?total|(sub-?)?total\b.+|(?-i:All)|all patients)\s*$"
_SURELY_TOTAL = r"(?i)sub-?total\W*$|grand total"


def read_patients(data: Any, settings: Input, named: Sequence[str] = (), person: str | None = None) -> Text:
    """As `read_text`. Only a file loses rows: a frame may be part of a table that has lost them already."""
    if isinstance(data, Text):
        return data
    text = read_text(data, settings, named)
    if text.origin.path and settings.header_line is None:
        _require_header(text, named)
    text = _without_subtotals(_without_labels(text))
    if settings.subtotals is not False:
        _refuse_breaks(text)
    if not (person or settings.rows_are_patients):
        refuse_counts(text)
    return text


def refuse_header(text: Text) -> BadInput:
    return BadInput(
        "the first row may be a patient's, and not a header.",
        where=text.origin.name,
        remedy="Add a header to the table or, if it has one, say where with header_line under [input] "
        "(for init, --input header_line=1).",
    )


def _top_rows(cells: Cells) -> list[Row]:
    top = cells.select(*cells.columns[:MOST_COLUMNS]).take(slice(MARGIN))
    return list(zip(*(column.str.strip_chars() for column in top), strict=True))


def _require_header(text: Text, named: Sequence[str]) -> None:
    """Every later error, and every result, names columns. The spec's own names vouch for a header."""
    names = ["" if re.fullmatch(r"column_\d+", name) else name for name in text.cells.columns]
    if named and len(set(named) & set(names)) >= min(len(named), 2):
        return
    if names.count("") > len(names) / 2 or may_be_patient(names[:MOST_COLUMNS], _top_rows(text.cells)):
        raise refuse_header(text)


def _without_labels(text: Text) -> Text:
    count = text.origin.input.label_rows
    if count is None and (count := _count_labels(text)):
        note = f"Rows of labels or units left out, from {text.origin.place(0)} on: {count} (label_rows)."
        text = text.guessed(note, label_rows=count)
    return _with_rows(text, np.arange(count, text.cells.height)) if count and text.origin.path else text


def _count_labels(text: Text) -> int:
    """Rows that read as names are surely labels if they echo the header or give units. Otherwise the steward says."""
    header, rows, count = text.cells.columns, _top_rows(text.cells), 0
    for at in range(min(MOST_LABEL_ROWS, len(rows) - _FEWEST_BELOW)):
        row, below = rows[at], rows[max(at + 1, min(MOST_LABEL_ROWS, len(rows) - _FEWEST_BELOW)) :]
        never_blank = (NUMBER_BLANKS.isdisjoint(map(str.lower, column)) for column in zip(*below, strict=True))
        if text.origin.path and re.fullmatch(r"[-=]+", "".join(row)) and any(never_blank):
            count += 1  # A ruler, or a dash for each column that has no unit.
            continue
        signs = weigh_row(["" if cell.lower() in NUMBER_BLANKS else cell for cell in row], below)
        echoes = sum(map(_describes, row, header, zip(*below, strict=True)))
        if signs.figures or max(signs.names, echoes) <= 2 * signs.values or (signs.names < 2 and not echoes):
            break
        if not (echoes and max(signs.names, echoes) >= min(sum(map(bool, row)), 2) and text.origin.path):
            raise BadInput(
                "this row may hold labels or units, and would count as a patient.",
                where=f"{text.origin.name}, {text.origin.place(at)}",
                remedy=f"If it does, remove it or, for a file, set label_rows = {at + 1} under [input]. "
                f"If it is a patient, set label_rows = {at}.",
            )
        count += 1
    return count


def _describes(cell: str, name: str, column: Sequence[str]) -> bool:
    """Whether a cell is a unit, or has a word of its column's name, as the cells below do not."""

    def echoes(text: str) -> bool:
        words, key = {word for word in name_words(name) if len(word) > 2}, fold_label(text)
        return bool(_UNIT.fullmatch(key) or key == fold_label(name) or words.intersection(name_words(text)))

    return echoes(cell) and not any(map(echoes, column))


def _without_subtotals(text: Text) -> Text:
    settings, cells = text.origin.input, text.cells.mapped(lambda column: column.str.strip_chars())
    if settings.subtotals is False or cells.width < 2:
        return text
    found = _rows_like_totals(cells)
    if settings.subtotals is None and settings.footer_rows == 0:
        found = found[found < cells.height - 1]
    if not len(found):
        return text
    others = np.delete(np.arange(cells.height), found)
    if settings.subtotals is None:
        sure, lacking = _judge_totals(cells, found, others)
        if not (sure | lacking).any():
            return text
        if not (sure.all() and text.origin.path):
            raise BadInput(
                "this row may be a total, and would count as a patient.",
                where=f"{text.origin.name}, {text.origin.place(int(found[(sure | lacking).argmax()]))}",
                remedy="If it is, remove such rows or, for a file, set subtotals = true under [input]. "
                "If it is a patient, set subtotals = false.",
            )
        note = f"Totals left out, the first on {text.origin.place(int(found[0]))}: {len(found):,} (subtotals)."
        text = text.guessed(note, subtotals=True)
    return _with_rows(text, others) if text.origin.path else text


def _refuse_breaks(text: Text) -> None:
    """Where the first column numbers the patients, a row with no number may be a section's heading or its bare sums."""
    cells = text.cells
    first = cells.coded(cells.columns[0])
    found = np.flatnonzero(first.by_row(~first.texts.str.contains(r"\d").to_numpy())[:-1])
    if cells.width < 3 or not 0 < len(found) <= cells.height / 4:
        return
    cells = cells.mapped(lambda column: column.str.strip_chars())
    name, *rest = cells.take(found)
    blank = looks_blank(name).to_numpy()
    odd = found[~blank & np.all([column == "" for column in rest], axis=0)]
    bare = found[blank & np.all([(column == "") | column.str.contains(FIGURE) for column in rest], axis=0)]
    if len(bare) > 1 and any(_adds_up(parse_plain(column).fill_null(0).to_numpy(), bare) for column in cells):
        odd = bare
    if len(odd):
        raise BadInput(
            "this row may be a heading or a sum, and would count as a patient.",
            where=f"{text.origin.name}, {text.origin.place(int(odd[0]))}",
            remedy="If it is, remove such rows. If it is a patient, set subtotals = false under [input].",
        )


def _rows_like_totals(cells: Cells) -> Ints:
    """By its own cells: a word for a total early in the row, and otherwise figures and at most a group's name."""
    named = np.zeros(cells.height, bool)
    for column in map(cells.coded, cells.columns[:_LABEL_COLUMNS]):
        named |= column.by_row(column.texts.str.contains(_SUBTOTAL).to_numpy())
    if not len(rows := np.flatnonzero(named)):
        return rows
    words = sum((~(looks_blank(column) | column.str.contains(FIGURE))).to_numpy() for column in cells.take(rows))
    return rows[np.asarray(words) <= 2]


def _judge_totals(cells: Cells, found: Ints, others: Ints) -> tuple[np.ndarray, np.ndarray]:
    """Which are surely totals, and which only lack what every patient has. A hip replacement may be "Total" too."""
    sure, lacking = np.zeros((2, len(found)), bool)
    for column in cells if len(others) else ():
        own, rest = column.gather(found), column.gather(others)
        label = own.str.contains(_SUBTOTAL).to_numpy()
        among_ids = label.any() and rest.n_unique() > len(rest) / 2 and (holds_figures(rest) or is_coded(rest))
        sure |= own.str.contains(_SURELY_TOTAL).to_numpy() | (label & among_ids)
        sure |= _adds_up(parse_plain(column).fill_null(0).to_numpy(), found)
        lacking |= (own == "").to_numpy() & (not (rest == "").any())
    numbered = next(iter(cells.take(found))).str.contains(r"^\S*\d\S*$").to_numpy()
    return sure, lacking & ~numbered & (found < cells.height - 1)  # The last row was judged as a footer.


def _adds_up(numbers: np.ndarray, found: Ints) -> bool:
    """Whether each of these rows is the sum of all the others, or of the run above it; or each of the run below."""
    totals, parts = numbers[found], numbers.copy()
    parts[found] = 0
    runs = np.diff(np.cumsum(parts)[np.r_[found, -1]], prepend=0)
    whole = np.isclose(totals, parts.sum(), rtol=1e-9)
    if not totals.all() or np.count_nonzero(parts) < 2 * len(found):
        return False
    return any((whole | np.isclose(totals, sums, rtol=1e-9)).all() for sums in (runs[:-1], runs[1:]))


def _with_rows(text: Text, rows: Ints) -> Text:
    require_rows(len(rows), text.origin.name)
    return replace(text, cells=text.cells.take(rows), origin=text.origin.take(rows))
