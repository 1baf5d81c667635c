"""Decides a column's type where the spec does not, and encodes it."""

import re
from dataclasses import replace

import numpy as np
import polars as pl

from cohortveil.core.cells import NUMBER_BLANKS, natural_key
from cohortveil.core.errors import BadInput
from cohortveil.core.spec import ColumnSpec, Kind
from cohortveil.table.codes import Ints, rank_labels
from cohortveil.table.column import Column
from cohortveil.table.dates import EXCEL, LOOKS_LIKE_DATE, read_dates
from cohortveil.table.numbers import parse_plain, read_numbers, respell
from cohortveil.table.source import Source
from cohortveil.table.spellings import missing_marks, uniform_spellings

_CODE_WORDS = {"zip", "zipcode", "postcode", "postal", "fips", "icd", "diag", "diagnosis", "dx", "code", "id"}
_COUNT_WORDS = {"age", "count", "days", "n", "num", "number", "time", "year", "years"}
_DATE_WORDS = {"dob", "dod", "dt", "born", "birth", "birthday", "admitted", "discharged", "died", "datum"}
_LATEST_YEAR, _YEAR_1950, _YEAR_2040, _YEAR_2100 = 2200, 18_264, 51_136, 73_051
_SERIALS = f'For dates, give it format = "{EXCEL}"; for numbers, type = "number".'
_MOSTLY = 0.8
_ROWS_FOR_SERIALS = _ROWS_FOR_REPEATS = 2000
_WITH_UNIT = r"^([$€£] ?-?\d[\d., ]*|-?\d[\d., ]*[\p{L}%€$£°/]{1,6})$"
_TIME_UNIT = r"\b(min|h|d|w|mo|y)(?:utes?|ours?|rs?|ays?|eeks?|ks?|nths?|ears?|s)?\b"


def read_column(
    raw: pl.Series, settings: ColumnSpec, source: Source, role: str | None = None
) -> tuple[Column, str | None]:
    """The column, and a note if its type was a close call. With a `role`, its labels' spellings are made uniform."""
    if raw.head(_ROWS_FOR_REPEATS).n_unique() > _ROWS_FOR_REPEATS / 2:  # Weeding would cost more than it saves.
        return read_spellings(raw, np.ones(len(raw), np.int64), settings, source, role)
    spellings = raw.unique(maintain_order=True)
    of_row = rank_labels(raw, spellings)
    first = replace(source, place=lambda spelling: source.place(int(np.argmax(of_row == spelling))))
    column, note = read_spellings(spellings, np.bincount(of_row), settings, first, role)
    return column.take(of_row), note


def read_spellings(
    raw: pl.Series, counts: Ints, settings: ColumnSpec, source: Source, role: str | None = None
) -> tuple[Column, str | None]:
    """As `read_column`, from how many rows have each spelling. The column gets one row for each."""
    cells = _blank_out(raw.str.strip_chars(), ["", *settings.missing])
    if settings.kind in ("category", "ordinal"):
        return _read_labels(cells, counts, settings, source, role)
    measured, numbers = cells, parse_plain(cells)
    if not (plain := numbers.null_count() == cells.null_count()):
        measured = cells.set(cells.str.to_lowercase().is_in(NUMBER_BLANKS).fill_null(False), None)
    if (
        settings.hierarchy
        and not settings.kind
        and numbers.null_count() > measured.null_count()
        and not measured.str.contains(LOOKS_LIKE_DATE).all()
    ):
        return _read_labels(
            cells, counts, settings, source, role
        )  # The file lists the values, so there is nothing to guess.
    kind, note = (settings.kind, None) if settings.kind else _guess(measured, counts, plain)
    if kind == "number":
        return read_numbers(measured, numbers, settings, source), note
    if kind == "date":
        return read_dates(measured, settings, source), note
    column, respelt = _read_labels(cells, counts, settings, source, role)
    return column, " ".join(filter(None, (note, respelt))) or None


def read_any(cells: pl.Series, settings: ColumnSpec, source: Source) -> Column:
    """A kept column may hold anything. What cannot be typed is taken as labels."""
    try:
        return read_column(cells, settings, source)[0]
    except BadInput:
        return as_category(cells.str.strip_chars())


def as_category(cells: pl.Series, sort: bool = True) -> Column:
    """Text as it stands, with nothing folded."""
    labels = cells.unique()
    labels = labels.filter(labels != "")
    return _encode(cells, "category", labels.sort() if sort else labels)


def name_words(name: str) -> list[str]:
    """`zipCode_3` is zip and code."""
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)]


def named_as_codes(name: str) -> bool:
    words = {"code" if word.endswith("code") else word for word in name_words(name)}
    return bool(words & _CODE_WORDS and not words & _COUNT_WORDS)


def _blank_out(cells: pl.Series, blanks: list[str]) -> pl.Series:
    blank = cells.is_in(blanks)
    return cells.set(blank, None) if blank.any() else cells


def _guess(cells: pl.Series, counts: Ints, plain: bool) -> tuple[Kind, str | None]:
    filled = pl.DataFrame({"cell": cells, "count": counts}).drop_nulls()
    if filled.is_empty():
        return "category", None
    written, total, text = filled["cell"], int(filled["count"].sum()), filled.clear()
    if not plain:
        marks = (respell(written, mark).is_null() for mark in ".,")
        text = filled.filter(parse_plain(written).is_null(), *marks)
    words, rows = text["cell"], text["count"].sum()
    if rows > total / 2:
        if text["count"].filter(words.str.contains(LOOKS_LIKE_DATE)).sum() >= _MOSTLY * total:
            return "date", None
        if words.str.contains(LOOKS_LIKE_DATE).any() and _like_serials(
            written.filter(~written.is_in(words.implode())), True
        ):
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
        # Stray text is then refused by line, not absorbed.
        dated = _like_serials(written, bool({*name_words(cells.name)} & _DATE_WORDS) or "date" in cells.name.lower())
        return "number", f'"{cells.name}" is read as numbers, which may be Excel dates. {_SERIALS}' if dated else None
    return "category", f'"{cells.name}" mixes numbers and text, so it is read as categories. Give it a type to be sure.'


def _like_serials(cells: pl.Series, dated: bool) -> bool:
    """Days since 1900. Where nothing else suggests dates, only whole days from 1950 to 2040 do."""
    days = parse_plain(cells.head(_ROWS_FOR_SERIALS)).drop_nulls()
    if dated:
        return len(days) > 0 and bool(days.is_between(1, _YEAR_2100).all() and (days > _LATEST_YEAR).any())
    return len(days) > 0 and bool((days.is_between(_YEAR_1950, _YEAR_2040) & (days % 1 == 0)).all())


def _read_labels(
    cells: pl.Series, counts: Ints, settings: ColumnSpec, source: Source, role: str | None
) -> tuple[Column, str | None]:
    present, guessed, note = cells.drop_nulls().unique(), {}, None
    if role:
        blanks = missing_marks(present, cells.has_nulls(), settings, role)
        changes = uniform_spellings(cells, counts, present, settings) if source.input.fold_case else {}
        if changes:
            note = f'In "{cells.name}", labels that differ only in letter case or the like are read as one (fold_case).'
        if blanks or changes:
            cells = cells.replace(changes | dict.fromkeys(blanks))
            present, guessed = cells.drop_nulls().unique(), {"missing": blanks} if blanks else {}
    labels = _order(cells, present, settings, source) if settings.kind == "ordinal" else present.sort()
    kind: Kind = "ordinal" if settings.kind == "ordinal" else "category"
    return replace(_encode(cells.fill_null(""), kind, labels), guessed=guessed), note


def _order(cells: pl.Series, present: pl.Series, settings: ColumnSpec, source: Source) -> pl.Series:
    if settings.order is not None:
        order = [label for label in settings.order if label and label not in settings.missing]
        strange = set(present) - set(order)
        problem, remedy = "not among the column's order.", "Add the label to order or to missing, or correct the cell."
    else:
        keys = {label: natural_key(label) for label in sorted(present)}
        holders = {key: label for label, key in keys.items()}
        strange = {label for label, key in keys.items() if key is None or holders[key] != label}
        if len({unit for label in keys for unit in re.findall(_TIME_UNIT, label.lower())}) > 1:
            strange = set(keys)  # 6 months is less than 2 years.
        order = sorted(keys, key=lambda label: keys[label] or ())
        problem = "this label has no natural place among the others."
        remedy = "List the labels from lowest to highest as order = [...], and any blanks under missing."
    if strange:
        raise BadInput(problem, where=source.locate(cells.name, cells.is_in(strange).arg_true()[0]), remedy=remedy)
    return pl.Series(order, dtype=pl.String)


def _encode(cells: pl.Series, kind: Kind, labels: pl.Series) -> Column:
    values = np.arange(len(labels), dtype=np.float64)
    if (cells == "").any():
        labels, values = labels.extend_constant("", 1), np.append(values, np.nan)
    return Column(cells.name, kind, rank_labels(cells, labels), labels, values)
