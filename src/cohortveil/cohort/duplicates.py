"""Finds the rows that repeat an earlier row."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from cohortveil.cohort.codes import Ints, combine, rank_labels
from cohortveil.spec import TablePlan
from cohortveil.storage.cells import Cells


def find_repeated_rows(codes: Iterable[Ints], cells: Cells) -> Ints:
    """Rows equal to an earlier one in all these codes and cells. Only rows still alike are read any further."""
    key = combine(codes)
    rows = np.arange(len(key))
    for column in cells:
        alike = np.bincount(key)[key] > 1
        rows, key = rows[alike], key[alike]
        left = column.rechunk().gather(rows).str.strip_chars()
        if left.hash().sort().n_unique() == len(rows):
            return rows[:0]
        key = combine([key, rank_labels(left)])
    return rows[~pl.Series(key).is_first_distinct().to_numpy()]


def note_repeats(rows: int, plan: TablePlan) -> list[str]:
    counted = "They are kept" if plan.roles.person else "Each counts towards k"
    advice = f"{counted}; if they are copies, set drop_duplicates = true under [input]."
    fate = "They were left out." if plan.input.drop_duplicates else advice
    return [f"Rows that repeat an earlier row in every column: {rows:,}. {fate}"] if rows else []
