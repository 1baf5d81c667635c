"""Reads named columns of figures, such as counts and weights, from a table that has no spec."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import polars as pl

from cohortveil.cohort import Floats, Origin, read_column
from cohortveil.runtime import BadInput, suggest
from cohortveil.sources.formats import read_text
from cohortveil.sources.text import Text
from cohortveil.spec import ColumnSpec, Input, TablePlan, role_of


def for_any_file(settings: Input) -> Input:
    """The settings that are about what cells mean, and not about one file's layout."""
    return Input(labels=settings.labels, fold_case=settings.fold_case, literal=settings.literal)


def read_alongside(data: Any, plan: TablePlan, *others: str) -> Text:
    """Another table with some of the columns of a plan's own, spelt and labelled alike, and `others`."""
    return read_text(data, for_any_file(plan.input), [*role_of(plan.roles), *others])


def require_columns(text: Text, names: Iterable[str], remedy: str) -> None:
    for name in names:
        if name not in text.cells.columns:
            nearest = suggest(name, (column for column in text.cells.columns if not column[0].isdigit()))
            raise BadInput(f'has no column "{name}".', where=text.origin.name, remedy=f"{nearest} {remedy}".strip())


def read_figures(text: Text, name: str, least: float, blanks: bool = False, whole: bool = False) -> Floats:
    """Each row's number, or NaN where `blanks` are allowed. Among `whole` numbers, 2.000 could be two thousand."""
    remedy = "Write plain numbers, with no mark between the thousands."
    cells = _ungroup(text.cells[name], text.origin) if whole else text.cells[name]
    try:
        numbers = read_column(cells, ColumnSpec(type="number"), text.origin)[0].numbers
    except BadInput as error:  # Its remedy is a key of the spec, which does not reach this column.
        raise BadInput(error.problem, where=error.where, remedy=remedy) from None
    bad = (numbers < least) | (np.isnan(numbers) & (not blanks))
    if whole:
        bad |= (numbers % 1 > 0) | cells.str.contains(r"\.\d{3}").to_numpy()
    problem = f"not a {'whole ' * whole}number of {least:g} or more (rows like it: {bad.sum():,})."
    text.origin.refuse_any(pl.Series(name, bad), problem, remedy)
    return numbers


def _ungroup(counts: pl.Series, origin: Origin) -> pl.Series:
    """Counts are whole, so 1,200 is twelve hundred, unless the file's habits suggest estimates with three decimals."""
    counts, continental = counts.str.strip_chars(), origin.input.separator == ";"
    for mark in ",." if continental else ",":
        grouped = counts.str.contains(rf"^(\d*|[1-9]\d{{0,2}}([{mark}]\d{{3}})+)$").all()
        if grouped and (not continental or (counts.str.count_matches(mark, literal=True) != 1).any()):
            counts = counts.str.replace_all(mark, "", literal=True)
    return counts
