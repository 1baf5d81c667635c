"""What a release makes untrue or hides whole: categories made false, and subgroups that no row shows."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cohortveil.cohort import Column, Table
from cohortveil.grouping.writing import Writing
from cohortveil.text.mask import SMALL_GROUPS
from cohortveil.utility.results import SubgroupCost
from cohortveil.utility.survey import ColumnSums, SurveySums


class Falsified(NamedTuple):
    """Of one quasi-identifier."""

    false_cells: int = 0
    vanished: tuple[str, ...] = ()


def find_falsified(table: Table, sums: SurveySums, fairness: Sequence[SubgroupCost]) -> dict[str, Falsified]:
    """From sums over rows, so that both engines give the same."""
    return {
        column.name: _of_column(column, own, [band for band in fairness if band.column == column.name])
        for column, own in zip(table.quasi, sums.columns, strict=True)
    }


def _of_column(column: Column, sums: ColumnSums, bands: list[SubgroupCost]) -> Falsified:
    if column.kind in ("number", "date"):
        return Falsified(0, tuple(band.band for band in bands if 0 < band.rows == band.suppressed_rows))
    truthful = not np.isnan(sums.cover)
    gone = (column.counts > 0) & ((sums.shown if truthful else sums.counts) == 0) & ~np.isnan(column.values)
    labels = set(column.labels.filter(gone))
    named = [band.band for band in bands if band.band in labels]
    false = sum(band.relabelled_rows for band in bands) if Writing().is_category(column) and not truthful else 0
    return Falsified(false, (*named, *[SMALL_GROUPS] * (bool(bands) and len(named) < len(labels))))
