"""How many people of the population each row stands for."""

import numpy as np
import polars as pl

from cohortveil.cohort import Column, Floats, Ints, Table, combine, rank_labels, read_column
from cohortveil.runtime import BadInput, Record
from cohortveil.sources.figures import read_alongside, read_figures, require_columns
from cohortveil.sources.text import Text
from cohortveil.spec import beside_spec
from cohortveil.spec.population import Population


class Weights(Record):
    of_row: Floats
    size: float
    """The whole population."""
    uniques: int | None = None
    """The people who are unique in it, where a table says so."""


def read_weights(table: Table, settings: Population) -> Weights | None:
    if settings.table:
        text = read_alongside(beside_spec(table.plan, settings.table), table.plan, *filter(None, [settings.count]))
        return _from_table(table, text, settings.count)
    if settings.weight:
        text = Text(table.cells, table.origin)
        require_columns(text, [settings.weight], "Correct weight under [population].")
        weights = read_figures(text, settings.weight, 1)
        return Weights(weights, float((np.bincount(table.person, weights) / np.bincount(table.person)).sum()))
    if settings.fraction:
        return Weights(np.full(table.rows, 1 / settings.fraction), round(table.people / settings.fraction))
    return None


def _from_table(table: Table, text: Text, count: str | None) -> Weights:
    """The people who share a class's values in the population are shared out among its people in the table."""
    require_columns(
        text, [*table.plan.roles.quasi, *filter(None, [count])], "A population table needs every quasi-identifier."
    )
    counts = read_figures(text, count, 0, whole=True) if count else np.ones(text.cells.height)
    classes = combine([_codes(table, column, text) for column in table.quasi])
    mine, theirs = np.split(classes, [table.rows])
    inside, everywhere = table.count_people(mine)[mine], np.bincount(theirs, counts, int(classes.max()) + 1)
    if (short := everywhere[mine] < inside).any():
        raise BadInput(
            f"{text.origin.name} has fewer people with these quasi-identifiers than the table itself "
            f"(rows like it: {short.sum():,}).",
            where=f"{table.origin.name}, {table.origin.place(int(short.argmax()))}",
            remedy="The population must include the patients, with their values spelt and banded alike.",
        )
    return Weights(everywhere[mine] / inside, float(counts.sum()), int((everywhere == 1).sum()))


def _codes(table: Table, column: Column, text: Text) -> Ints:
    """One code for equal values, in the table's rows and then in the population's."""
    kind = column.kind if column.kind in ("number", "date") else "category"
    settings = table.plan.column(column.name).replace(type=kind, order=None, hierarchy=None)
    theirs, _ = read_column(text.cells[column.name], settings, text.origin)
    if column.kind == "number":
        return np.unique(np.append(column.numbers, theirs.numbers), return_inverse=True)[1]
    return rank_labels(pl.concat([column.text(), theirs.text()]))
