"""Assesses a checked release, as its reader sees it, in the subgroups of the original."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from cohortveil.cohort import Bands, Column
from cohortveil.guarantees.k_anonymity import K_ANONYMITY
from cohortveil.releases.released_table import carry_hierarchies, read_sensitive
from cohortveil.risk.results import Assessment
from cohortveil.spark.check import INPUT_ROW, Checked
from cohortveil.spark.known import Seen, links_rows, with_known
from cohortveil.spark.outline import PERSON, SparkTable, banded, over, with_counts
from cohortveil.spark.risk import assess_rows, with_people
from cohortveil.spark.session import Job
from cohortveil.spark.source import ROW
from cohortveil.spark.tasks import count_values
from cohortveil.spark.written import LINE, WHO, Written
from cohortveil.spec import TablePlan
from cohortveil.spec.roles import list_knowable


def assess_release(table: SparkTable, bands: list[Bands], checked: Checked) -> Assessment:
    outline, whole, file = table.outline, table.outline.table, checked.file
    plan = K_ANONYMITY.plan_written(whole.plan)
    roles = plan.roles
    origin = table.frame.select((F.col(ROW) + 1).alias(INPUT_ROW), *map(banded, range(len(bands))))
    frame = file.frame.join(origin, INPUT_ROW)
    frame = frame.withColumn(PERSON, F.col(WHO)) if roles.person else frame
    written, sensitive = [file.columns[name] for name in roles.sensitive], []
    for old, name, counts in zip(whole.sensitive, written, count_values(frame, written), strict=True):
        column = read_sensitive(counts["cell"].alias(old.name), plan, old)
        sensitive.append(with_counts(column, counts["rows"].to_numpy()))
        codes = pl.DataFrame({name: counts["cell"], outline.codes(old.name): column.codes}).to_arrow()
        frame = frame.join(F.broadcast(table.job.spark.createDataFrame(codes)), name)
    frame = table.job.cached(frame)
    people = frame.select(PERSON).distinct().count() if roles.person else file.rows
    released = replace(
        whole,
        cells=replace(whole.cells, height=file.rows),
        plan=plan,
        sensitive=tuple(sensitive),
        person=np.array([people - 1]),
        hierarchies=carry_hierarchies(tuple(sensitive), plan, whole),
        notes=(),
        caveats=(),
    )
    keys, bands = [file.columns[name] for name in roles.quasi], with_people(frame, bands)
    found = assess_rows(frame, released, keys, outline.sensitive, file.columns, bands)
    return with_known(found, show_release(table.job, file._replace(frame=frame), whole.plan), bands)


def show_release(job: Job, file: Written, plan: TablePlan) -> Seen:
    """A pseudonym says itself whose each row is."""
    person = F.col(file.columns[plan.roles.person]) if plan.roles.person in file.columns else file.who
    frame = file.frame.withColumns({PERSON: person, ROW: F.col(LINE)})
    linked = links_rows(frame, file.columns, plan, file.rows) and frame.select(PERSON).distinct().count() < file.rows
    keys, facts = [file.columns[name] for name in plan.roles.quasi], list_knowable(plan)
    return Seen(job, frame, file.rows, plan, keys, {name: file.columns[name] for name in facts}, linked)


def sensitive_among(table: SparkTable, rows: DataFrame) -> Iterator[Column]:
    """Each sensitive column, with its counts over these rows alone."""
    for column, counts in zip(table.outline.table.sensitive, count_values(rows, table.outline.sensitive), strict=True):
        yield with_counts(over(column, counts["cell"]), counts["rows"].to_numpy())
