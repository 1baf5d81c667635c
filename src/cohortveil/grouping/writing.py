"""Decides which quasi-identifiers may be written as a class's mean or mode, and which must stay true."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from cohortveil.cohort import Column, Table

Values = Literal["rounded", "mean", "range"]
Categories = Literal["truthful", "mode"]

_BAND = r"(?i)\d[a-z% ]*(\p{Pd}|,|_|\.\.|to)[ <$€£]*\d"
_FLAGS = ([0, 1], [1, 2])


@dataclass(frozen=True)
class Writing:
    """A method's choice for the columns that do not say `truthful` themselves."""

    values: Values = "range"
    categories: Categories = "truthful"

    def is_truthful(self, table: Table, column: Column) -> bool:
        if self.values == "range" or column.name in table.hierarchies:
            return True
        stated = table.plan.column(column.name).truthful
        return self.categories == "truthful" and self.is_category(column) if stated is None else stated

    def is_category(self, column: Column) -> bool:
        """Whether a mean would name a category. That of a sex coded 1 and 2 does once it is rounded; 1.4 does not."""
        if column.kind == "ordinal":
            return not _in_bands(column)
        if column.kind == "number" and self.values == "rounded" and len(column.values) <= 3:
            return column.values[~np.isnan(column.values)].tolist() in _FLAGS
        return column.kind == "category"

    def fills_blanks(self, table: Table, column: Column) -> bool:
        """Whether a blank may be given its class's mean. One that is given a date would tell of an event."""
        if column.kind == "date" or table.plan.column(column.name).is_dated or self.is_truthful(table, column):
            return False
        return column.kind != "ordinal" or self.categories == "mode" or table.plan.column(column.name).truthful is False

    def step(self, table: Table, column: Column) -> float:
        """The grid that the column's class means are rounded to; 0 for none, as in a range."""
        return 0.0 if self.is_truthful(table, column) else column.step(exact=self.values == "mean")


def _in_bands(column: Column) -> bool:
    """Whether an ordinal is a number in bands, such as 40-49. The first and last may be open, such as 90+."""
    banded = column.labels.filter(column.labels != "").str.contains(_BAND)
    return bool(banded.any() and banded[1:-1].all())
