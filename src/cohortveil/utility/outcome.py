"""What the researcher predicts: one of two outcomes, one of many, or a number."""

from typing import Literal

import numpy as np

from cohortveil.cohort import Bools, Column, Floats, Table
from cohortveil.runtime import BadInput, Record
from cohortveil.spec import locate
from cohortveil.spec.task import Task
from cohortveil.text.mask import SMALL_GROUP
from cohortveil.utility.sheet import unknown

_MOST_CLASSES = 50
_OTHER = "Choose another target, or give a table with more outcomes."
_YES = ("1", "true", "yes", "y", "t")


class Outcome(Record):
    column: Column
    kind: Literal["binary", "many-class", "numeric"]
    classes: tuple[str, ...]
    of_code: Floats
    """The class, from 0, of each of the column's codes; NaN for the blank and for a class too rare to learn."""

    @property
    def measure(self) -> str:
        """The one by which candidates are ranked."""
        return "r2" if self.kind == "numeric" else "auroc"

    def of(self, values: Floats) -> Floats:
        """The outcome that each value gives. A class mean or a noised value counts as the nearest true one."""
        if self.kind == "numeric":
            return values
        known = self.column.values[~np.isnan(self.column.values)]
        nearest = np.searchsorted((known[1:] + known[:-1]) / 2, values)
        return np.where(np.isnan(values) | unknown(self.column, values), np.nan, self.of_code[nearest])

    def cases(self, values: Floats) -> Floats:
        """1 for a case and 0 for a control. Of many classes, the last is the case. A number stays as it is."""
        found = self.of(values)
        return np.where(np.isnan(found), np.nan, found == len(self.classes) - 1) if self.classes else found


def outcome_of(table: Table, task: Task, column: Column) -> Outcome:
    """Raises `BadInput` where there is too little to learn from."""
    known, where = _known(column), locate(table.plan, "task")
    if np.count_nonzero(known) < 2:
        raise BadInput(f'"{column.name}" has one class, so there is nothing to predict.', where=where, remedy=_OTHER)
    if (positive := positive_codes(task, column)) is not None:
        return _binary(table, column, positive)
    if column.kind in ("number", "date"):
        if (people := table.people_among(known[column.packed])) < 2 * SMALL_GROUP:
            raise BadInput(f'only {people} {table.unit} have a "{column.name}".', where=where, remedy=_OTHER)
        return Outcome(column, "numeric", (), column.values)
    common = known & (table.count_people(column.codes, len(known)) >= SMALL_GROUP)
    if not 2 <= common.sum() <= _MOST_CLASSES:
        raise BadInput(
            f'"{column.name}" has {common.sum():,} classes of {SMALL_GROUP} or more {table.unit}; '
            f"models need 2 to {_MOST_CLASSES}.",
            where=where,
            remedy="List the values that count as the outcome under positive, or choose another target.",
        )
    of_code = np.where(common, np.cumsum(common) - 1, np.nan)
    return Outcome(column, "many-class" if common.sum() > 2 else "binary", tuple(column.labels.filter(common)), of_code)


def positive_codes(task: Task, column: Column) -> Bools | None:
    """Of a task of two outcomes, the target's codes that count as the outcome. None for any other task."""
    known = _known(column)
    if task.positive:
        return column.among(task.positive) & known
    if np.count_nonzero(known) != 2:
        return None
    yes = column.labels.str.to_lowercase().str.strip_suffix(".0").is_in(_YES).to_numpy() & known
    rarer = np.arange(len(known)) == np.argmin(np.where(known, column.counts, np.inf))
    return yes if yes.sum() == 1 else rarer


def _known(column: Column) -> Bools:
    return ~np.isnan(column.values) & (column.counts > 0)


def _binary(table: Table, column: Column, positive: Bools) -> Outcome:
    known = _known(column)
    for side, codes in (("positive", positive), ("negative", known & ~positive)):
        if (people := table.people_among(codes[column.packed])) < SMALL_GROUP:
            raise table.plan.refuse(
                "task",
                f'too few {side} {table.unit} in "{column.name}" to train and test on: {people}, '
                f"and models need {SMALL_GROUP}.",
                "Spell positive as the cells do, or choose another target.",
            )
    return Outcome(column, "binary", ("negative", "positive"), np.where(known, positive, np.nan))
