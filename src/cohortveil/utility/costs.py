"""What a release cost, as sums over its rows, so that a table of any size can be added up part by part."""

from collections.abc import Iterable, Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from cohortveil.cohort import Bands, Floats, Table
from cohortveil.grouping import Groups, Recoding, released_values
from cohortveil.grouping.loss import read_as, row_losses
from cohortveil.runtime import memory
from cohortveil.utility.results import SubgroupCost, scale_loss
from cohortveil.utility.survey import SurveySums, survey_sums


class Costs(NamedTuple):
    losses: Floats
    """Each quasi-identifier's."""
    bands: tuple[Floats, ...]
    """For each column's bands: their rows, their loss, the rows moved out of them, the rows left out, and
    their loss if all were."""
    survey: SurveySums


def costs_of(table: Table, recoding: Recoding, bands: Sequence[Bands]) -> Costs:
    classes = read_as(table, recoding)
    if (count := -(-table.rows // memory.LARGE)) == 1:
        return costs_of_part(table, recoding, bands, classes)
    parts = Groups.of(classes.of_row % count)
    return add_costs(
        costs_of_part(table.part(rows), recoding.take(rows), [column.part(rows) for column in bands])
        for rows in map(parts.members, range(parts.count))
    )


def costs_of_part(table: Table, recoding: Recoding, bands: Sequence[Bands], classes: Groups | None = None) -> Costs:
    """Where ranges or labels are written, the part must hold whole classes."""
    groups, classes = recoding.groups, classes or read_as(table, recoding)
    released = released_values(table, recoding, classes)
    losses, per_row, erased = [], np.zeros(table.rows), np.zeros(table.rows)
    for column, values in zip(table.quasi, released, strict=True):
        per_row += (lost := row_losses(column, values, groups.kept))
        erased += row_losses(column, values, np.zeros(table.rows, bool))
        losses.append(groups.weighted(lost).sum())
    totals = []
    for subgroups in bands:
        column = next(column for column in table.quasi if column.name == subgroups.column)
        rewrite, own = recoding.columns[column.name], subgroups.of_code[column.packed]
        if rewrite.meanings is None:
            moved = classes.mixed(own)[classes.of_row]
        else:
            moved = rewrite.coded.by_row(subgroups.band_of(column, rewrite.meanings)) != own
        figures = (np.ones(table.rows), per_row, moved & groups.kept, ~groups.kept, erased)
        totals.append(np.array([subgroups.total(groups.weighted(figure)) for figure in figures]))
    return Costs(np.array(losses), tuple(totals), survey_sums(table, recoding, released))


def add_costs(parts: Iterable[Costs]) -> Costs:
    return reduce(_add, parts)


def _add(first: Any, second: Any) -> Any:
    if isinstance(first, tuple):
        return getattr(first, "_make", tuple)(map(_add, first, second))
    return first + second


def cost_subgroups(table: Table, costs: Costs, bands: Sequence[Bands]) -> tuple[SubgroupCost, ...]:
    """A band's loss is on the table's scale: weighted by rows, a column's bands average to the release's loss."""
    scale = table.rows / len(table.quasi)
    found = []
    for column, totals in zip(bands, costs.bands, strict=True):
        for name, people, rows, lost, moved, gone, erased in zip(column.names, column.people, *totals, strict=True):
            loss, most = (float(scale * each / max(rows, 1)) for each in (lost, erased))
            found.append(
                SubgroupCost(
                    column.column, name, int(rows), int(people), loss, int(moved), int(gone), scale_loss(loss, most)
                )
            )
    return tuple(found)
