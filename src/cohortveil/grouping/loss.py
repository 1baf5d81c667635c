"""What a release lost, row by row, on one scale for every method."""

import numpy as np

from cohortveil.cohort import Bools, Column, Floats, Ints, Table, combine
from cohortveil.grouping.partition import SUPPRESSED, Groups
from cohortveil.grouping.recode import Recoding, centres


def row_losses(column: Column, released: Floats, kept: Bools, rows: Ints | slice = slice(None)) -> Floats:
    """Each row's part of the column's loss, were `rows` released as these values and suppressed where not `kept`."""
    if not column.ordered:
        # Noise can write a label, or a blank, that the input never had.
        new = released < 0 if column.blank >= 0 else ~(released >= 0)
        return _changes(column, np.where(new, -1, column.code_of(released)), kept, rows)
    errors, blanked = np.zeros(len(released)), np.isnan(released)
    if column.varies:
        gaps = column.numbers[rows] - np.where(kept & ~blanked, released, column.mean)
        errors = np.where(np.isnan(gaps), 0, gaps**2) / column.squares
    if column.known == column.rows:
        return errors
    return (errors + _changes(column.blanks, blanked.astype(np.int64), kept, rows)) / 2


def _changes(column: Column, after: Ints, kept: Bools, rows: Ints | slice) -> Floats:
    return (column.packed[rows] != np.where(kept, after, column.mode)) / max(column.rows - column.counts.max(), 1)


def class_centres(column: Column, groups: Groups, step: float = 0.0) -> Floats:
    """For each row, its group's mean or mode."""
    return centres(column, groups, step)[groups.of_row]


def written_classes(table: Table, recoding: Recoding) -> Groups:
    """Groups that were given the same text throughout are one class to a reader."""
    rewrites = (recoding.columns[column.name] for column in table.quasi)
    classes = combine(rewrite.shown for rewrite in rewrites)
    return Groups.of(np.where(recoding.groups.kept, classes, SUPPRESSED), recoding.groups.weights)


def read_as(table: Table, recoding: Recoding) -> Groups:
    """The groups whose means and modes a release's ranges and labels stand for, if it has any."""
    labelled = any(recoding.columns[column.name].meanings is None for column in table.quasi)
    return written_classes(table, recoding) if labelled else recoding.groups


def stands_for(column: Column, recoding: Recoding, classes: Groups) -> Floats:
    """What a quasi-identifier's cells stand for. A range or a label stands for its class's mean or mode."""
    values = recoding.columns[column.name].values
    return class_centres(column, classes) if values is None else values


def released_values(table: Table, recoding: Recoding, classes: Groups | None = None) -> list[Floats]:
    classes = classes or read_as(table, recoding)
    return [stands_for(column, recoding, classes) for column in table.quasi]


def column_losses(table: Table, released: list[Floats], kept: Bools) -> list[Floats]:
    return [row_losses(column, values, kept) for column, values in zip(table.quasi, released, strict=True)]
