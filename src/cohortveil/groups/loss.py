"""What a release lost, row by row, on one scale for every method."""

import numpy as np

from cohortveil.core.results import SubgroupCost
from cohortveil.groups.partition import SUPPRESSED, Groups
from cohortveil.groups.recode import Recoding, centres
from cohortveil.table.bands import Bands
from cohortveil.table.column import Bools, Column, Floats, Ints, combine, rank_labels
from cohortveil.table.table import Table


def row_losses(column: Column, released: Floats, kept: Bools, rows: Ints | slice = slice(None)) -> Floats:
    """Each row's part of the column's loss, were `rows` released as these values and suppressed where not `kept`."""
    if not column.ordered:
        return _changes(column.codes, column.code_of(released), kept, rows)
    blank, blanked = column.codes == column.blank, np.isnan(released)
    errors = np.zeros(len(released))
    if np.count_nonzero(column.counts[~np.isnan(column.values)]) > 1:
        mean = np.nanmean(column.numbers)
        gaps = column.numbers[rows] - np.where(kept & ~blanked, released, mean)
        errors = np.where(blank[rows], 0, gaps**2) / np.nansum((column.numbers - mean) ** 2)
    if not blank.any():
        return errors
    return (errors + _changes(blank.astype(np.int64), blanked.astype(np.int64), kept, rows)) / 2


def _changes(before: Ints, after: Ints, kept: Bools, rows: Ints | slice) -> Floats:
    counts = np.bincount(before)
    mode = before[np.argmax(counts[before])]
    changed = before[rows] != np.where(kept, after, mode)
    return np.asarray(changed / max(len(before) - counts.max(), 1), np.float64)


def class_centres(column: Column, groups: Groups, step: float = 0.0) -> Floats:
    """For each row, its group's mean or mode."""
    return centres(column, groups, step)[np.maximum(groups.labels, 0)]


def written_classes(table: Table, recoding: Recoding) -> Groups:
    """Groups that were given the same text throughout are one class to a reader."""
    texts = (recoding.columns[column.name].text for column in table.quasi)
    classes = combine([rank_labels(text, text.unique(maintain_order=True)) for text in texts])
    return Groups.of(np.where(recoding.groups.kept, classes, SUPPRESSED))


def column_losses(table: Table, recoding: Recoding) -> list[Floats]:
    """Row losses for each quasi-identifier. A range or a label is scored as its class's mean or mode."""
    released = [recoding.columns[column.name].values for column in table.quasi]
    classes = written_classes(table, recoding) if any(values is None for values in released) else recoding.groups
    return [
        row_losses(column, class_centres(column, classes) if values is None else values, classes.kept)
        for column, values in zip(table.quasi, released, strict=True)
    ]


def subgroup_costs(
    table: Table, recoding: Recoding, subgroups: list[Bands], losses: list[Floats]
) -> tuple[SubgroupCost, ...]:
    """A band's loss is on the table's scale: weighted by rows, a column's bands average to the release's loss."""
    per_row, groups = np.mean(losses, axis=0) * table.rows, recoding.groups
    costs = []
    for column, bands in zip(table.quasi, subgroups, strict=True):
        values = recoding.columns[column.name].values
        own = bands.of_code[column.codes]
        if values is None:
            moved = np.not_equal(*groups.extremes(own))[groups.labels]
        else:
            moved = bands.band_of(column, values) != own
        totals = (bands.total(), bands.total(per_row), bands.total(moved & groups.kept), bands.total(~groups.kept))
        costs += [
            SubgroupCost(
                column.name, name, int(rows), int(people), float(loss / rows), int(relabelled), int(suppressed)
            )
            for name, people, rows, loss, relabelled, suppressed in zip(bands.names, bands.people, *totals, strict=True)
        ]
    return tuple(costs)
