"""Cells to codes of a public domain, and back. No cell's code depends on any other cell."""

import re
from collections import Counter

import numpy as np
import polars as pl

from cohortveil.cohort import Bools, Column, Floats, Ints
from cohortveil.cohort.dates import read_days_literally
from cohortveil.cohort.numbers import parse_plain, parse_texts, respell
from cohortveil.spec import ColumnSpec, TablePlan
from cohortveil.spec.domains import Domain, built_in_system, listed
from cohortveil.text.code_lists import CODE_SYSTEMS
from cohortveil.text.notation import NUMBER_BLANKS, fold_label

UNLISTED = -1
_NEGLIGIBLE = 1e-20


def as_listed(cells: pl.Series, plan: TablePlan, *more: str) -> pl.Series:
    """Each cell as the spec or `more` spells it, if just one entry is like it: 1.0 is 1, and f is F (fold_case).

    A code whose list is built in becomes its category.
    """
    settings, cells = plan.column(cells.name), cells.str.strip_chars()
    if system := built_in_system(settings):
        broader = {cell: found[0] for cell in cells.unique() if (found := CODE_SYSTEMS[system](cell))}
        return cells.replace({cell: broader[cell] for cell in broader if cell not in settings.missing})
    known = {*listed(settings), *settings.missing, *more} - {""}
    if not known or (settings.bounds and settings.kind in (None, "number") and not listed(settings)):
        return cells

    def key(text: str) -> str:
        text = (fold_label(text).removesuffix(".") or text) if plan.input.fold_case else text
        return text if settings.kind == "number" else re.sub(r"^(-?\d+)\.0$", r"\1", text)

    alike = Counter(map(key, known))
    spelling = {key(label): label for label in known if alike[key(label)] == 1}
    changes = {cell: label for cell in cells.unique() if cell not in known and (label := spelling.get(key(cell)))}
    return cells.replace(changes) if changes else cells


def blanks_in(cells: pl.Series, settings: ColumnSpec) -> Bools:
    cells = cells.str.strip_chars()
    blank = cells.is_in(["", *settings.missing]).to_numpy()
    if settings.kind == "number" or (settings.kind is None and settings.bounds):
        blank = blank | cells.str.to_lowercase().is_in(NUMBER_BLANKS).to_numpy()
        blank |= np.isin(_parse(cells, settings), parse_texts(settings.missing))
    return blank


def numbers_in(cells: pl.Series, settings: ColumnSpec) -> Floats:
    """NaN for a blank and for any other text. A date is in days. Nothing about the spelling is guessed."""
    parse = read_days_literally if settings.kind == "date" else _parse
    return np.where(blanks_in(cells, settings), np.nan, parse(cells.str.strip_chars(), settings))


def _parse(cells: pl.Series, settings: ColumnSpec) -> Floats:
    return parse_plain(respell(cells, settings.decimal) if settings.decimal else cells).to_numpy()


def places_in(cells: pl.Series, labels: tuple[str, ...], settings: ColumnSpec) -> Ints:
    """Each cell's place among the labels, or `UNLISTED`. In a column of numbers, 1.0 is 1."""
    stripped = cells.str.strip_chars()
    places = stripped.replace_strict(labels, range(len(labels)), default=UNLISTED, return_dtype=pl.Int64).to_numpy()
    if settings.kind == "number":
        numbers = numbers_in(cells, settings)
        for place, number in enumerate(parse_texts(labels)):
            places = np.where((places == UNLISTED) & (numbers == number), place, places)
    return places


def encode(cells: pl.Series, domain: Domain, plan: TablePlan) -> Ints:
    """A number goes to the nearest that the domain has. A cell that it has no place for gets the blank's code."""
    settings = plan.column(domain.name)
    if domain.labels:
        places = places_in(as_listed(cells, plan), domain.labels, settings)
        return np.where(places == UNLISTED, domain.size, places)
    steps = np.rint(numbers_in(cells, settings) * 10.0**domain.precision) - domain.first
    return np.nan_to_num(np.clip(steps, 0, domain.size - 1), nan=domain.size).astype(np.int64)


def absorb(cells: pl.Series, domain: Domain, plan: TablePlan) -> pl.Series:
    """Cells that any reader accepts: a listed label, a plain number within the bounds, or a blank."""
    settings = plan.column(domain.name)
    if domain.labels or domain.dates or not settings.number_bounds:
        return write(encode(cells, domain, plan), domain)
    numbers = np.clip(numbers_in(cells, settings), *settings.number_bounds)
    written = pl.Series(domain.name, np.where(np.abs(numbers) < _NEGLIGIBLE, 0, numbers)).fill_nan(None)
    return written.cast(pl.String).str.strip_suffix(".0").fill_null("")


def fill_blanks(codes: Ints, states: int) -> Ints:
    """Codes from `states` up are replaced at random. As in `cap_rows`, that is not noise, and must not be seeded."""
    return np.where(codes < states, codes, np.random.default_rng().integers(states, size=len(codes)))


def as_numbers(codes: Ints, domain: Domain) -> Floats:
    return (codes.astype(np.float64) + domain.first) / 10.0**domain.precision


def write(codes: Ints, domain: Domain, blank: Bools | None = None) -> pl.Series:
    """With `blank`, a number's code may lie outside its domain."""
    if domain.labels:
        return pl.Series(domain.name, [*domain.labels, ""]).gather(codes)
    values = np.where(codes == domain.size if blank is None else blank, np.nan, as_numbers(codes, domain))
    return Column(
        domain.name, "date" if domain.dates else "number", codes, pl.Series(), values, domain.precision
    ).write(values)
