"""Screens every row of the columns that are released as written, a random part at a time."""

from dataclasses import replace

import polars as pl
from pyspark.sql import functions as F

from cohortveil.clinical.screening import identifiers_released, refuse_identifiers_kept_by_glob
from cohortveil.core.store import Cells
from cohortveil.spark.outline import SparkTable
from cohortveil.spark.session import parts_for
from cohortveil.spark.source import ROW
from cohortveil.spark.tasks import in_parts, results


def screened(table: SparkTable) -> list[str]:
    """Warnings. Raises `BadInput` where a glob would release an identifier."""
    outline, whole = table.outline, table.outline.table
    names = (*whole.spec.roles.keep, *whole.spec.roles.sensitive)
    if not names:
        return []

    def screen(rows: pl.DataFrame) -> list[str]:
        rows = rows.sort(ROW)
        cells = Cells.of(rows[outline.text(name)].alias(name) for name in names)
        refuse_identifiers_kept_by_glob(replace(whole, cells=cells))
        return list(identifiers_released(cells, whole.spec))

    frame = table.frame.select(ROW, *map(outline.text, names))
    found = results(in_parts(frame, F.xxhash64(ROW), parts_for(whole.rows, len(names))), screen)
    return list(dict.fromkeys(warning for part in found for warning in part))
