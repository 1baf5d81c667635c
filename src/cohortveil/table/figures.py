"""Reads named columns of figures, such as counts and weights, from a table that has no spec."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from cohortveil.core.errors import BadInput, suggest
from cohortveil.core.input import Input
from cohortveil.core.roles import role_of
from cohortveil.core.spec import ColumnSpec, Spec
from cohortveil.table.codes import Floats
from cohortveil.table.kinds import read_column
from cohortveil.table.reading import read_text
from cohortveil.table.source import Text


def for_any_file(settings: Input) -> Input:
    """The settings that are about what cells mean, and not about one file's layout."""
    return Input(labels=settings.labels, fold_case=settings.fold_case, literal=settings.literal)


def read_alongside(data: Any, spec: Spec) -> Text:
    """Another table with some of the columns of a resolved spec's own, spelt and labelled alike."""
    return read_text(data, for_any_file(spec.input), list(role_of(spec.roles)))


def require_columns(text: Text, names: Iterable[str], remedy: str) -> None:
    for name in names:
        if name not in text.cells.columns:
            nearest = suggest(name, (column for column in text.cells.columns if not column[0].isdigit()))
            raise BadInput(f'has no column "{name}".', where=text.source.name, remedy=f"{nearest} {remedy}".strip())


def read_figures(text: Text, name: str, least: float, blanks: bool = False, whole: bool = False) -> Floats:
    """Each row's number, or NaN where `blanks` are allowed. Among `whole` numbers, 2.000 could be two thousand."""
    remedy = "Write plain numbers, with no mark between the thousands."
    try:
        numbers = read_column(text.cells[name], ColumnSpec(type="number"), text.source)[0].numbers
    except BadInput as error:  # Its remedy is a key of the spec, which does not reach this column.
        raise BadInput(error.problem, where=error.where, remedy=remedy) from None
    bad = (numbers < least) | (np.isnan(numbers) & (not blanks))
    if whole:
        bad |= (numbers % 1 > 0) | text.cells[name].str.contains(r"\.\d{3}").to_numpy()
    if bad.any():
        raise BadInput(
            f"not a {'whole ' * whole}number of {least:g} or more (rows like it: {bad.sum():,}).",
            where=text.source.locate(name, int(bad.argmax())),
            remedy=remedy,
        )
    return numbers
