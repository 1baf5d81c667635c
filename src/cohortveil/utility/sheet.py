"""A data set as a researcher works with it: a number for every cell, on the input's scales."""

from collections.abc import Iterable, Mapping
from dataclasses import field, replace

import numpy as np
import polars as pl

from cohortveil.cohort import Bools, Column, Floats, Hierarchy, Ints, Table, rank_labels, read_column
from cohortveil.cohort.kinds import read_any
from cohortveil.grouping import Groups
from cohortveil.grouping.loss import class_centres
from cohortveil.runtime import Record, parallel_map
from cohortveil.storage.cells import Cells
from cohortveil.text.mask import SMALL_GROUP
from cohortveil.text.notation import ANY, as_before_defusing
from cohortveil.utility.summaries import Summaries

UNKNOWN = -1.0
"""In a column of categories, a label that is none of the input's."""


class Sheet(Record):
    columns: Mapping[str, Column]
    """The whole input's columns."""
    values: Mapping[str, Floats]
    """Each row's value on the scale of `Column.values`; NaN for a blank."""
    person: Ints
    origin: Ints | None
    """The input row that each row came from; None where rows are synthetic."""
    shuffled: bool = False
    summaries: Mapping[str, Summaries] = field(default_factory=dict)
    """What is worked out for models from a column: from its dates, or from its rows in a one-to-many table."""

    @property
    def rows(self) -> int:
        return len(self.person)

    def is_small(self, rows: Bools) -> bool:
        """Whether these rows are of so few people that no figure about them may be shown."""
        return 0 < int(np.count_nonzero(np.bincount(self.person[rows]))) < SMALL_GROUP

    def take(self, rows: Ints | Bools) -> "Sheet":
        values = {name: column[rows] for name, column in self.values.items()}
        origin = None if self.origin is None else self.origin[rows]
        summaries = {name: each.take(rows) for name, each in self.summaries.items()}
        return replace(self, values=values, person=self.person[rows], origin=origin, summaries=summaries)


def unknown(column: Column, values: Floats) -> Bools:
    return (values == UNKNOWN) & (not column.ordered)


def make_sheet(table: Table, names: Iterable[str]) -> Sheet:
    typed = table.typed

    def column(name: str) -> Column:
        if name in typed:
            return typed[name]
        cells, settings = table.cells[name], table.plan.column(name)
        return (
            read_column(cells, settings, table.origin)[0] if settings.kind else read_any(cells, settings, table.origin)
        )

    columns = {found.name: found for found in parallel_map(column, list(dict.fromkeys(names)))}
    return Sheet(columns, {name: found.numbers for name, found in columns.items()}, table.person, np.arange(table.rows))


def read_sheets(table: Table, whole: Sheet, written: Cells, origin: Ints | None) -> tuple[Sheet, Sheet]:
    """What the written rows tell of each of the input's columns. `origin` is the input row of each.

    The first sheet is for models, and stands values in for labels. The second takes labels as a reader must.
    """
    for_models, literal = {}, {}
    for name, column in whole.columns.items():
        if name not in written.columns:
            for_models[name] = literal[name] = np.full(written.height, np.nan)
            continue
        cells = written[name]
        if origin is not None and cells.equals(table.cells[name].gather(origin)):
            for_models[name] = literal[name] = column.take(origin).numbers
        else:
            text = as_before_defusing(cells)
            for_models[name] = column.read(_as_days(text) if table.plan.column(name).action == "shift" else text)
            labelled = np.isnan(for_models[name]) & (text != "").to_numpy()
            literal[name] = np.where(labelled & (not column.ordered), UNKNOWN, for_models[name])
            if origin is not None and labelled.any():
                true, labels = column.take(origin[labelled]), text.filter(labelled)
                if column.ordered:
                    literal[name][labelled] = _midpoints(true, labels)
                if name not in table.plan.roles.facts:
                    for_models[name][labelled] = _stand_ins(true, Groups(rank_labels(labels)))
                elif column.ordered:
                    for_models[name] = literal[name]
                elif table.plan.task and table.plan.task.target == name:
                    literal[name] = for_models[name]  # A withheld outcome is missing, and no class of its own.
                else:
                    shown = for_models[name][~labelled]
                    for_models[name][labelled] = _draw_shown(column, table.hierarchies.get(name), shown, labels)
    person = np.arange(written.height) if origin is None else whole.person[origin]
    sheet = Sheet(whole.columns, for_models, person, origin, shuffled=True)
    return sheet, replace(sheet, values=literal)


def _as_days(text: pl.Series) -> pl.Series:
    """A shifted date keeps its time as that was spelt, and may be partial: it is then the middle of its span."""
    days = text.str.replace(r"^(\d{4}-\d\d-\d\d)[ T]\d\d?:.*$", "$1")
    return days.str.replace(r"^(\d{4}-\d\d)$", "$1-16").str.replace(r"^(\d{4})$", "$1-07-02")


def _midpoints(column: Column, text: pl.Series) -> Floats:
    labels = Groups(rank_labels(text))
    low, high = labels.extremes(column.codes)
    return np.where((text == ANY).to_numpy(), np.nan, ((column.values[low] + column.values[high]) / 2)[labels.labels])


def _draw_shown(column: Column, hierarchy: Hierarchy | None, shown: Floats, text: pl.Series) -> Floats:
    """A fact's broad label stands for one of the values under it that the release shows; `*` is a level of its own.

    The labelled rows' own values would tell a model which rare ones were withheld.
    """
    drawn, labels, rng = np.full(len(text), UNKNOWN), Groups(rank_labels(text)), np.random.default_rng(0)
    if hierarchy is None:
        return drawn
    counts = np.bincount(column.code_of(shown[~np.isnan(shown)]), minlength=len(column.values))
    above = np.array([level.gather(hierarchy.leaf).to_numpy() for level in hierarchy.labels])
    for rows in map(labels.members, range(labels.count)):
        under = counts * (above == (label := text[int(rows[0])])).any(axis=0)
        if label != ANY and under.any():
            drawn[rows] = rng.choice(column.values, len(rows), p=under / under.sum())
    return drawn


def _stand_ins(column: Column, labels: Groups) -> Floats:
    """A range stands for the mean of all the rows that have it, and a broad category for one of theirs at random.

    The mean of the row's own class would give a model what a column of `*` never told the researcher.
    """
    if column.ordered:
        return class_centres(column, labels)
    drawn = np.empty(column.rows)
    drawn[labels.order] = column.numbers[np.lexsort((np.random.default_rng(0).random(len(drawn)), labels.labels))]
    return drawn
