"""Assesses a checked release, as its reader sees it, in the subgroups of the original."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from cohortveil.cohort import Bands, Column
from cohortveil.releases.released_table import carry_hierarchies, read_sensitive
from cohortveil.risk.results import Assessment
from cohortveil.spark.check import INPUT_ROW, WHO, Checked
from cohortveil.spark.outline import PERSON, SparkTable, over, with_counts
from cohortveil.spark.risk import assess_rows, banded, with_people
from cohortveil.spark.source import ROW
from cohortveil.spark.tasks import count_values


def assess_release(table: SparkTable, bands: list[Bands], checked: Checked) -> Assessment:
    outline, whole, file = table.outline, table.outline.table, checked.file
    plan, roles = whole.plan, whole.plan.roles
    origin = table.frame.select((F.col(ROW) + 1).alias(INPUT_ROW), *map(banded, range(len(bands))))
    frame = file.frame.join(origin, INPUT_ROW)
    frame = frame.withColumnRenamed(WHO, PERSON) if roles.person else frame
    written, sensitive = [file.columns[name] for name in roles.sensitive], []
    for old, name, code, counts in zip(
        whole.sensitive, written, outline.sensitive, count_values(frame, written), strict=True
    ):
        column = read_sensitive(counts["cell"].alias(old.name), plan, old)
        sensitive.append(with_counts(column, counts["rows"].to_numpy()))
        codes = pl.DataFrame({name: counts["cell"], code: column.codes}).to_arrow()
        frame = frame.join(F.broadcast(table.job.spark.createDataFrame(codes)), name)
    frame = table.job.cached(frame)
    people = frame.select(PERSON).distinct().count() if roles.person else file.rows
    released = replace(
        whole,
        cells=replace(whole.cells, height=file.rows),
        sensitive=tuple(sensitive),
        person=np.array([people - 1]),
        hierarchies=carry_hierarchies(tuple(sensitive), plan, whole),
        notes=(),
        caveats=(),
    )
    keys, kept = ([file.columns[name] for name in names] for names in (roles.quasi, roles.keep))
    return assess_rows(frame, released, keys, outline.sensitive, kept, with_people(frame, bands))


def sensitive_among(table: SparkTable, rows: DataFrame) -> Iterator[Column]:
    """Each sensitive column, with its counts over these rows alone."""
    for column, counts in zip(table.outline.table.sensitive, count_values(rows, table.outline.sensitive), strict=True):
        yield with_counts(over(column, counts["cell"]), counts["rows"].to_numpy())
