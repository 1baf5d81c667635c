"""The one text that a group's rows share in each quasi-identifier: a mean, a mode, a range or `*`."""

from collections.abc import Mapping
from dataclasses import field, replace
from typing import Any

import numpy as np
import polars as pl

from cohortveil.cohort import Column, Floats, Hierarchy, Ints, Table, combine, pack, rank_labels, row_with_each
from cohortveil.cohort.codes import Packed, rank_values
from cohortveil.folder.accounts import Accounts
from cohortveil.grouping.dates import fit_dates
from cohortveil.grouping.partition import TIE, Groups
from cohortveil.grouping.relations import find_flags, may_contradict_dates, released_dates
from cohortveil.grouping.writing import Categories, Values, Writing
from cohortveil.runtime import Record, parallel_map
from cohortveil.storage.coded import Coded
from cohortveil.text.notation import ANY

UNTOUCHED = "Its true value."
_UNDERSTATED = "It may be no one's true value, and the column's spread is understated."
_LABEL = "True: the label {} in the column's hierarchy, which runs from the value itself to the broadest."
LOWEST_LABEL = _LABEL.format("that covers its class")
_IN_ORDER = "To keep a row's dates in order it may be moved, or be the class's range as [LOW, HIGH]."
_NEAREST = {"number": "at the column's own precision", "date": "as a date", "ordinal": "as the nearest label"}


class Rewrite(Record):
    """A column's new cells, for every input row; or for every synthetic row."""

    texts: pl.Series
    change: str
    """What was done, in words for the researcher. It never quotes the data."""
    meanings: Floats | None = None
    """What each text stands for, on the scale of `Column.values`; None for ranges and labels."""
    covers: Floats | None = None
    """For a true text, the share of the column's other values that it covers too."""
    heights: Floats | None = None
    """For a hierarchy's label, its level over the hierarchy's height."""
    at: Packed | None = None
    """Each row's text, where there is not one for each row."""
    true: bool = False
    """Whether every text is true of its row."""
    told: Ints | None = None
    """What each row's text tells, where that is less than it shows: a shifted date tells its days since the anchor."""

    @property
    def coded(self) -> Coded:
        return Coded(self.texts, self.at)

    @property
    def text(self) -> pl.Series:
        return self.coded.text

    @property
    def shown(self) -> Ints:
        """A number for each row, the same for rows that tell the same."""
        return self.coded.by_row(rank_labels(self.texts)) if self.told is None else self.told

    @property
    def values(self) -> Floats | None:
        return None if self.meanings is None else self.coded.by_row(self.meanings)

    def take(self, rows: Ints) -> "Rewrite":
        told = None if self.told is None else self.told[rows]
        return replace(self, at=rows if self.at is None else self.at[rows], told=told)


class Recoding(Record):
    """All that a method decides. Writing and checking belong to others."""

    groups: Groups
    columns: Mapping[str, Rewrite]
    figures: Mapping[str, Any] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    decided: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """Settings that the method worked out and the checker needs, for the resolved spec."""
    accounts: Accounts | None = None
    """The noise that was drawn, where the spec has an epsilon."""

    @property
    def changes(self) -> dict[str, tuple[str, bool]]:
        return {name: (rewrite.change, rewrite.true) for name, rewrite in self.columns.items()}

    def take(self, rows: Ints) -> "Recoding":
        """These rows, which may repeat."""
        columns = {name: rewrite.take(rows) for name, rewrite in self.columns.items()}
        return replace(self, groups=Groups.of(self.groups.labels[rows]), columns=columns)


def centres(column: Column, groups: Groups, step: float = 0.0, shares: Floats | None = None) -> Floats:
    """Each group's mode, or its mean on a grid of `step`. The mean is NaN where most of the group is blank.

    A row counts as its share, if those are given.
    """
    if not column.ordered:
        return column.values[groups.modes(column.codes, shares)]
    known = (column.codes != column.blank) * (1 if shares is None else shares)
    # Whole units of the last digit add up exactly, so a group of equal values keeps that value.
    units = 10.0 ** (column.decimals or 0)
    values = np.where(known, column.numbers, 0) * units
    counts = groups.total(known)
    means = groups.total(known * (values if column.decimals is None else np.rint(values))) / np.maximum(counts, TIE)
    means = (np.rint(means) if step else means) / units
    if column.decimals is None or shares is not None:
        lowest, highest = groups.extremes(column.codes)
        means = np.where(lowest == highest, column.values[lowest], means)
    return np.where(2 * counts + TIE >= (groups.sizes if shares is None else groups.total(shares)), means, np.nan)


def person_shares(person: Ints, groups: Groups) -> Floats | None:
    """What each row counts for in its group's means and modes; None where nobody has two rows."""
    return groups.shares(person) if np.bincount(person).max() > 1 else None


def typical_values(table: Table, column: Column, groups: Groups, writing: Writing, shares: Floats | None) -> Floats:
    """Each group's mean or mode as it is written, or NaN where it has none."""
    typical = centres(column, groups, writing.step(table, column), shares)
    if column.blank < 0 or writing.is_truthful(table, column) or writing.fills_blanks(table, column):
        return typical
    return np.where(groups.mixed(column.blanks.codes), np.nan, typical)


def recode(table: Table, groups: Groups, values: Values, categories: Categories = "truthful") -> dict[str, Rewrite]:
    """Each person weighs the same in her class's means and modes, however many rows she has there.

    Dates that were in order stay so, and the flag of a date is never given a false value.
    """
    writing, shares = Writing(values, categories), person_shares(table.person, groups)
    changed = {column.name: column for column in table.quasi if not writing.is_truthful(table, column)}
    dates = released_dates(table) if any(map(may_contradict_dates, changed.values())) else []
    # A quasi-identifier's date is only written for a class in which every row had one, and so had its flag.
    exact = [date for date in dates if date not in table.quasi]
    for _, flag, _ in list(find_flags(table, exact, changed)):
        changed.pop(flag.name, None)
    found = parallel_map(
        lambda one: typical_values(table, one, groups, writing, shares), [*changed.values()], table.rows
    )
    typical = dict(zip(changed, found, strict=True))
    typical |= fit_dates(dates, groups, typical, table.plan.roles.quasi)

    def rewrite(column: Column) -> Rewrite:
        if hierarchy := table.hierarchies.get(column.name):
            return lowest_label(column, hierarchy, groups)
        if column.name not in typical:
            return write_range(column, groups) if column.ordered else exact_or_any(column, groups)
        return write_typical(
            column, groups, typical[column.name], values == "mean", writing.fills_blanks(table, column)
        )

    return dict(zip(table.plan.roles.quasi, parallel_map(rewrite, table.quasi, table.rows), strict=True))


def write_typical(column: Column, groups: Groups, typical: Floats, exact: bool, fills_blanks: bool) -> Rewrite:
    if not column.ordered:
        change = "The commonest value in the row's class. Some rows have another's value, and rare values may be gone."
    else:
        precision = "unrounded" if exact and column.kind == "number" else _NEAREST[column.kind]
        blanks = "blank where most of the class was" if fills_blanks else f"{ANY} where some of the class was blank"
        change = f"The mean of the row's class, {precision}; {blanks}. {_UNDERSTATED}"
        change += f" {_IN_ORDER}" * (column.kind == "date")
    of_group, meanings, _ = rank_values(typical)
    texts, lacking = column.write(meanings, exact), np.isnan(typical)
    if not fills_blanks and lacking.any():
        ranges, middles, _, range_of_group = _ranges(column, groups)
        of_group[lacking] = len(texts) + range_of_group[lacking]
        texts, meanings = pl.concat([texts, ranges.rename(texts.name)]), np.append(meanings, middles)
    return Rewrite(texts, change, meanings, at=pack(of_group[groups.of_row]))


def untouched(column: Column) -> Rewrite:
    nothing = np.zeros(len(column.values))
    return Rewrite(column.labels, UNTOUCHED, column.values, nothing, nothing, column.packed, true=True)


def as_they_are(table: Table) -> dict[str, Rewrite]:
    """The quasi-identifiers' own values. A hierarchy's lowest level still pools its ends, as in 90+."""
    return {
        column.name: labelled(column, hierarchy, np.zeros(table.rows, np.int64))
        if (hierarchy := table.hierarchies.get(column.name))
        else untouched(column)
        for column in table.quasi
    }


def values_of(column: Column, text: pl.Series) -> Floats:
    """What these cells stand for on the column's scale. A label that the input never had is -1."""
    values = column.read(text)
    return (
        values
        if column.kind in ("number", "date")
        else np.where(np.isnan(values) & (text != "").to_numpy(), -1, values)
    )


def exact_or_any(column: Column, groups: Groups) -> Rewrite:
    mixed = groups.mixed(column.codes)[groups.labels]
    change = f"True: the value, or {ANY} where the row's class held several."
    hidden, at = np.append(np.zeros(len(column.values)), 1), np.where(mixed, len(column.values), column.codes)
    return Rewrite(column.labels.extend_constant(ANY, 1), change, None, hidden, hidden, pack(at), true=True)


def labelled(column: Column, hierarchy: Hierarchy, levels: Ints) -> Rewrite:
    """Each row's label at its level."""
    leaves = hierarchy.leaf[column.codes]
    change = (
        _LABEL.format(f"at level {levels[0]} of {hierarchy.height}") if (levels == levels[0]).all() else LOWEST_LABEL
    )
    texts, width = pl.concat([level.rename("") for level in hierarchy.labels]), len(hierarchy.labels[0])
    heights = np.arange(len(texts)) // width / hierarchy.height
    return Rewrite(texts, change, None, hierarchy.cover.ravel(), heights, pack(levels * width + leaves), true=True)


def lowest_label(column: Column, hierarchy: Hierarchy, groups: Groups) -> Rewrite:
    leaves = hierarchy.leaf[column.codes]
    levels = np.sum([groups.mixed(nodes[leaves]) for nodes in hierarchy.nodes], axis=0)
    return labelled(column, hierarchy, levels[groups.labels])


def write_range(column: Column, groups: Groups) -> Rewrite:
    texts, _, cover, of_group = _ranges(column, groups)
    form = "LOW to HIGH" if column.kind == "ordinal" else "[LOW, HIGH]"
    change = f"True: the value, or the range of the row's class as {form}, or {ANY} where some of it was blank."
    return Rewrite(texts, change, covers=cover, at=pack(of_group[groups.of_row]), true=True)


def _ranges(column: Column, groups: Groups) -> tuple[pl.Series, Floats, Floats, Ints]:
    """Each range's text, its middle and the share of the other values that it covers; and each group's range."""
    lowest, highest = groups.extremes(column.codes)
    of_group = combine([lowest, highest])
    lowest, highest = (ends[row_with_each(of_group)] for ends in (lowest, highest))
    low, high = column.labels.gather(lowest), column.labels.gather(highest)
    wide = low + " to " + high if column.kind == "ordinal" else "[" + low + ", " + high + "]"
    partly_blank = (highest == column.blank) & (lowest != highest)
    text = low.zip_with(pl.Series(lowest == highest), wide).set(pl.Series(partly_blank), ANY)
    cover = np.where(partly_blank, 1, (highest - lowest) / max(len(column.values) - 1, 1))
    return text, (column.values[lowest] + column.values[highest]) / 2, cover, of_group
