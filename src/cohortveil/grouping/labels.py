"""The one text that a block's rows share in each fact. It is true of them all, unless it is the mean of numbers."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from cohortveil.cohort import Column, Table
from cohortveil.cohort.codes import Packed, pack
from cohortveil.grouping.bundles import Bundle
from cohortveil.grouping.contradictions import count_broken_relations
from cohortveil.grouping.partition import Groups
from cohortveil.grouping.recode import (
    Recoding,
    Rewrite,
    centres,
    exact_or_any,
    lowest_label,
    person_shares,
    write_range,
    write_typical,
)
from cohortveil.grouping.writing import Values, Writing
from cohortveil.runtime import parallel_map
from cohortveil.text.notation import ANY

_KEPT_UNLESS = "where too few others would share it"


def label_facts(
    table: Table, recoding: Recoding, bundles: Sequence[Bundle], blocks: Sequence[Packed], values: Values
) -> Recoding:
    """The recoding with its facts. Dates whose means would be out of order are written as ranges."""
    of_column = {column.name: each for bundle, each in zip(bundles, blocks, strict=True) for column in bundle.columns}

    def write(names: Sequence[str], values: Values) -> Mapping[str, Rewrite]:
        def one(name: str) -> Rewrite:
            blocks = Groups.of(of_column[name] - 1)
            return _without_mixed(table, name, blocks, _label(table, table.typed[name], blocks, Writing(values)))

        return dict(zip(names, parallel_map(one, names, table.rows), strict=True))

    found = replace(recoding, columns={**recoding.columns, **write(list(of_column), values)})
    if not (dates := [column.name for column in table.facts if column.kind == "date"]):
        return found
    broken = {name for each in count_broken_relations(table, found) for name in (each.first, each.second)}
    return replace(found, columns={**found.columns, **write([name for name in dates if name in broken], "range")})


def _without_mixed(table: Table, name: str, blocks: Groups, found: Rewrite) -> Rewrite:
    """The results of several tests have no mean or range."""
    if not (other := table.plan.column(name).goes_with) or not table.typed[name].ordered:
        return found
    mixed, texts = blocks.mixed(table.typed[other].codes)[blocks.of_row], len(found.texts)
    at = np.where(mixed, texts, found.coded.by_row(np.arange(texts)))
    change = f'{found.change} It is {ANY} too where "{other}" is not exact.'
    return Rewrite(found.texts.extend_constant(ANY, 1), change, at=pack(at), true=found.true)


def _label(table: Table, column: Column, blocks: Groups, writing: Writing) -> Rewrite:
    """A mean is never given to a blank, a grade or a sensitive number."""
    if hierarchy := table.hierarchies.get(column.name):
        change = f"True: the value or, {_KEPT_UNLESS}, a broader label from its hierarchy, or {ANY}."
        return replace(lowest_label(column, hierarchy, blocks), change=change)
    if not column.ordered or (column.kind != "date" and np.count_nonzero(~np.isnan(column.values)) <= 2):
        return replace(exact_or_any(column, blocks), change=f"True: the value, or {ANY} {_KEPT_UNLESS}.")
    stays_true = column.kind == "ordinal" or column.name in table.plan.roles.sensitive
    if stays_true or writing.values == "range" or table.plan.column(column.name).truthful:
        form = "LOW to HIGH" if column.kind == "ordinal" else "[LOW, HIGH]"
        change = f"True: the value or, {_KEPT_UNLESS}, a range as {form}; {ANY} where it is pooled with blanks."
        return replace(write_range(column, blocks), change=change)
    exact = writing.values == "mean"
    means = centres(column, blocks, column.step(exact), person_shares(table.person, blocks))
    if column.blank >= 0:
        means[blocks.mixed(column.blanks.codes)] = np.nan
    change = f"The value or, {_KEPT_UNLESS}, the mean of it and near ones; {ANY} where it is pooled with blanks."
    return replace(write_typical(column, blocks, means, exact, fills_blanks=False), change=change)
