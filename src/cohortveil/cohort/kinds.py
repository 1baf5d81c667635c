"""Decides a column's type where the spec does not, and encodes it."""

import re
from dataclasses import replace

import numpy as np
import polars as pl

from cohortveil.cohort.codes import Floats, Ints, rank_labels
from cohortveil.cohort.column import Column
from cohortveil.cohort.dates import EXCEL, LOOKS_LIKE_DATE, NO_DATE, are_digit_dates, read_dates
from cohortveil.cohort.missing import blank_placeholders
from cohortveil.cohort.names import spaced_name
from cohortveil.cohort.numbers import parse_plain, read_numbers, respell
from cohortveil.cohort.origin import Origin
from cohortveil.cohort.quantities import (
    UNIT,
    are_clock_times,
    are_codes,
    are_periods,
    are_serials,
    are_unclear_dates,
    named_as_dates,
    named_as_event,
)
from cohortveil.cohort.spellings import missing_marks, unify_spellings
from cohortveil.runtime import BadInput
from cohortveil.spec import ColumnSpec, Kind
from cohortveil.text.notation import looks_blank, natural_key

_CODE_WORDS = {
    "zip",
    "zipcode",
    "postcode",
    "postal",
    "fips",
    "icd",
    "diagnosis",
    "code",
    "id",
    "snomed",
    "rxnorm",
    "rxcui",
}
_COUNT_WORDS = {"age", "count", "days", "n", "num", "number", "time", "year", "years"}
_SERIALS = f'For dates, give it format = "{EXCEL}"; for numbers, type = "number".'
_MOSTLY = 0.8
_ROWS_FOR_REPEATS = 2000
_WITH_UNIT = r"^([$€£] ?-?\d[\d., ]*|-?\d[\d., ]*[\p{L}%€$£°/]{1,6})$"
_UNIT = r"(^[$€£]|[\p{L}%€$£°/]+$)"


def read_column(
    raw: pl.Series, settings: ColumnSpec, origin: Origin, role: str | None = None
) -> tuple[Column, str | None]:
    """The column, and a note if its type was a close call. With a `role`, its labels' spellings are made uniform."""
    if raw.head(_ROWS_FOR_REPEATS).n_unique() > _ROWS_FOR_REPEATS / 2:  # Weeding would cost more than it saves.
        return read_spellings(raw, np.ones(len(raw), np.int64), settings, origin, role)
    spellings = raw.unique(maintain_order=True)
    of_row = rank_labels(raw, spellings)
    first = replace(origin, place=lambda spelling: origin.place(int(np.argmax(of_row == spelling))))
    column, note = read_spellings(spellings, np.bincount(of_row), settings, first, role)
    return column.take(of_row), note


def read_spellings(
    raw: pl.Series, counts: Ints, settings: ColumnSpec, origin: Origin, role: str | None = None
) -> tuple[Column, str | None]:
    """As `read_column`, from how many rows have each spelling. The column gets one row for each."""
    cells = _blank_out(raw.str.strip_chars(), ["", *settings.missing])
    if settings.kind in ("category", "ordinal"):
        return _read_labels(cells, counts, settings, origin, role)
    measured, numbers = cells, parse_plain(cells)
    if not (plain := numbers.null_count() == cells.null_count()):
        measured = cells.set(looks_blank(cells).fill_null(False), None)
    if (
        settings.hierarchy
        and not settings.kind
        and numbers.null_count() > measured.null_count()
        and not measured.str.contains(LOOKS_LIKE_DATE).all()
    ):
        # The file lists the values, so there is nothing to guess.
        return _read_labels(cells, counts, settings, origin, role)
    if not plain and (bare := _without_unit(measured, settings)) is not None:
        said = f'"{cells.name}" is read as numbers, without the unit that all its cells have.'
        return read_numbers(bare, parse_plain(bare), settings, origin), said
    kind, note = (settings.kind, None) if settings.kind else _guess(measured, counts, plain)
    if kind == "number" and not (settings.kind or settings.bounds or settings.values or settings.widths):
        kind, note = _guess_of_numbers(measured, counts, settings, origin, role)
    if kind == "number":
        return read_numbers(measured, numbers, settings, origin), note
    if kind == "date":
        marks = tuple(measured.filter(measured.str.contains(NO_DATE)).unique().sort())
        column = read_dates(_blank_out(measured, list(marks)), settings, origin)
        column = blank_placeholders(column, counts, settings) if settings.is_dated else column
        guessed = {"missing": (*settings.missing, *marks)} if marks else {}
        return replace(column, guessed={**column.guessed, **guessed}), note
    if kind == "ordinal":
        settings = settings.model_copy(update={"type": kind})
    column, respelt = _read_labels(measured if kind == "ordinal" else cells, counts, settings, origin, role)
    return column, " ".join(filter(None, (note, respelt))) or None


def read_any(cells: pl.Series, settings: ColumnSpec, origin: Origin) -> Column:
    """A kept column may hold anything. What cannot be typed is taken as labels."""
    try:
        return read_column(cells, settings, origin)[0]
    except BadInput:
        return as_category(cells.str.strip_chars())


def as_category(cells: pl.Series, sort: bool = True) -> Column:
    """Text as it stands, with nothing folded."""
    labels = cells.unique()
    labels = labels.filter(labels != "")
    return _encode(cells, "category", labels.sort() if sort else labels)


def named_as_codes(name: str) -> bool:
    words = {"code" if word.endswith("code") else word for word in spaced_name(name).split()}
    return bool(words & _CODE_WORDS and not words & _COUNT_WORDS)


def _blank_out(cells: pl.Series, blanks: list[str]) -> pl.Series:
    blank = cells.is_in(blanks)
    return cells.set(blank, None) if blank.any() else cells


def _without_unit(cells: pl.Series, settings: ColumnSpec) -> pl.Series | None:
    """Percentages are numbers, and so are amounts in any one unit where the spec says so."""
    if settings.kind == "date" or not cells.str.contains(_WITH_UNIT).all():
        return None
    units = cells.str.extract(_UNIT).drop_nulls().unique().to_list()
    if units == ["%"] or (len(units) == 1 and settings.kind):
        return cells.str.replace(_UNIT, "").str.strip_chars()
    return None


def _guess(cells: pl.Series, counts: Ints, plain: bool) -> tuple[Kind, str | None]:
    filled = pl.DataFrame({"cell": cells, "count": counts}).drop_nulls()
    if filled.is_empty():
        return "category", None
    if _are_dates(filled, cells.name):
        return "date", None
    written, total, text = filled["cell"], int(filled["count"].sum()), filled.clear()
    if not plain:
        marks = (respell(written, mark).is_null() for mark in ".,")
        text = filled.filter(parse_plain(written).is_null(), *marks)
    words, rows = text["cell"], text["count"].sum()
    if rows > total / 2:
        if words.str.contains(LOOKS_LIKE_DATE).any() and are_serials(_distinct_numbers(written), "", dated=True):
            return "category", f'"{cells.name}" mixes dates and numbers, so it is read as categories. {_SERIALS}'
        measured = words.str.contains(_WITH_UNIT).all()
        return "category", f'"{cells.name}" has units in its cells, so it is read as categories.' if measured else None
    if (
        named_as_codes(cells.name)
        or written.str.contains(r"^0\d|^\d{16}").any()
        or words.str.contains(r"^[A-Z]\d[\d.]*$").any()
    ):
        return (
            "category",
            f'"{cells.name}" looks like codes, so it is read as categories. If not, give it type = "number".',
        )
    if rows <= (1 - _MOSTLY) * total:
        return "number", None  # Stray text is then refused by line, not absorbed.
    return "category", f'"{cells.name}" mixes numbers and text, so it is read as categories. Give it a type to be sure.'


def _are_dates(filled: pl.DataFrame, name: str) -> bool:
    """Digits alone may be codes or amounts by chance, so the column's name has a say."""
    cells, words = filled["cell"], spaced_name(name)
    if not cells.head(_ROWS_FOR_REPEATS).str.contains(rf"{LOOKS_LIKE_DATE}|{NO_DATE}|^\d{{7}}").any():
        return False
    dated = cells.str.contains(LOOKS_LIKE_DATE)
    if named_as_dates(words) or not named_as_codes(name):
        dated |= are_digit_dates(cells)
    known = filled["count"].filter(~cells.str.contains(NO_DATE)).sum()
    return bool(dated.any() and filled["count"].filter(dated).sum() >= _MOSTLY * int(known))


def _distinct_numbers(cells: pl.Series) -> Floats:
    return parse_plain(cells).drop_nulls().unique().to_numpy()


def _guess_of_numbers(
    cells: pl.Series, counts: Ints, settings: ColumnSpec, origin: Origin, role: str | None
) -> tuple[Kind, str | None]:
    """Only a quasi-identifier is averaged, so only there do codes, months and times of day need another type."""
    values, name, words = _distinct_numbers(cells), cells.name, spaced_name(cells.name)
    if not len(values) or settings.hierarchy:
        return "number", None
    dated = values[values > 0] if values.max() > 0 else values  # A zero may stand for no date.
    serials = are_serials(dated if named_as_dates(words) else values, words)
    if role and serials and (named_as_dates(words) or named_as_event(words)):
        raise BadInput("these numbers may be dates, as Excel counts them.", where=origin.locate(name), remedy=_SERIALS)
    if role == "quasi":
        rows, otherwise = int(counts[cells.is_not_null().to_numpy()].sum()), 'If not, give it type = "number".'
        if are_codes(values, rows, words, origin.variables.get(name)):
            return "category", f'"{name}" looks like codes, so it is read as categories. {otherwise}'
        if are_periods(dated) or are_clock_times(values, words):
            return "ordinal", f'"{name}" looks like periods or times of day, so it is read as ordinal. {otherwise}'
        if are_unclear_dates(dated, words):
            raise BadInput(
                "these numbers may be dates of six digits, or dates that lack a part.",
                where=origin.locate(name),
                remedy='For dates, give it a format such as "%y%m%d" or "%d%m%y"; otherwise a type.',
            )
    return "number", f'"{name}" is read as numbers, which may be Excel dates. {_SERIALS}' if serials else None


def _read_labels(
    cells: pl.Series, counts: Ints, settings: ColumnSpec, origin: Origin, role: str | None
) -> tuple[Column, str | None]:
    present, guessed, note = cells.drop_nulls().unique(), {}, None
    if role:
        blanks = missing_marks(present, cells.has_nulls(), settings, role)
        changes = unify_spellings(cells, counts, present, settings) if origin.input.fold_case else {}
        if changes:
            note = f'In "{cells.name}", labels that differ only in letter case or the like are read as one (fold_case).'
        if blanks or changes:
            cells = cells.replace(changes | dict.fromkeys(blanks))
            present, guessed = cells.drop_nulls().unique(), {"missing": blanks} if blanks else {}
    labels = _order(cells, present, settings, origin) if settings.kind == "ordinal" else present.sort()
    kind: Kind = "ordinal" if settings.kind == "ordinal" else "category"
    return replace(_encode(cells.fill_null(""), kind, labels), guessed=guessed), note


def _order(cells: pl.Series, present: pl.Series, settings: ColumnSpec, origin: Origin) -> pl.Series:
    if settings.order is not None:
        order = [label for label in settings.order if label and label not in settings.missing]
        strange = set(present) - set(order)
        problem, remedy = "not among the column's order.", "Add the label to order or to missing, or correct the cell."
    else:
        keys = {label: natural_key(label) for label in sorted(present)}
        holders = {key: label for label, key in keys.items()}
        strange = {label for label, key in keys.items() if key is None or holders[key] != label}
        units = (re.search(rf"\d ?{UNIT}", re.sub(r"(\d)([a-z])", r"\1 \2", label.lower())) for label in keys)
        if len({found[1] for found in units if found}) > 1:
            strange = set(keys)  # 6 months is less than 2 years.
        order = sorted(keys, key=lambda label: keys[label] or ())
        problem = "this label has no natural place among the others."
        remedy = "List the labels from lowest to highest as order = [...], and any blanks under missing."
    if strange:
        origin.refuse_any(cells.is_in(strange), problem, remedy)
    return pl.Series(order, dtype=pl.String)


def _encode(cells: pl.Series, kind: Kind, labels: pl.Series) -> Column:
    values = np.arange(len(labels), dtype=np.float64)
    if (cells == "").any():
        labels, values = labels.extend_constant("", 1), np.append(values, np.nan)
    return Column(cells.name, kind, rank_labels(cells, labels), labels, values)
