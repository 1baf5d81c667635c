"""Assesses a table on Spark. Spark counts, so that no class need fit one task; `risk` turns counts into figures."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import polars as pl
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from cohortveil.cohort import Bands, Bools, Column, Ints, Table, row_with_each
from cohortveil.cohort.bands import named_bands
from cohortveil.grouping import Groups
from cohortveil.risk.assess import Classes, Exposure, make_assessment, measure_exposure
from cohortveil.risk.kept import SingledOut
from cohortveil.risk.results import Assessment
from cohortveil.spark.known import Seen, links_rows, with_known
from cohortveil.spark.outline import PERSON, SparkTable, banded, bands_over, over
from cohortveil.spark.session import Job, parts_for
from cohortveil.spark.source import ROW
from cohortveil.spark.tasks import by_class, class_labels, collect, collect_counts
from cohortveil.spec.roles import list_knowable
from cohortveil.text.mask import SMALL_GROUP

_RUNS = 16


def with_bands(table: SparkTable) -> tuple[SparkTable, list[Bands]]:
    """The bands, and the table with each row's."""
    outline, frame = table.outline, table.frame
    columns = list(zip(outline.quasi, outline.table.quasi, strict=True))
    people = _people_by(frame, outline.quasi, [len(column.values) for _, column in columns])
    bands = [_name_bands(table, name, column, each) for (name, column), each in zip(columns, people, strict=True)]
    for place, (name, _) in enumerate(columns):
        frame = _look_up(table.job, frame, name, bands[place].shown, banded(place))
    return replace(table, frame=frame), with_people(frame, bands)


def with_people(frame: DataFrame, bands: Sequence[Bands]) -> list[Bands]:
    people = _people_by(frame, [banded(place) for place in range(len(bands))], [len(each.names) for each in bands])
    return [replace(each, people=counts) for each, counts in zip(bands, people, strict=True)]


def _name_bands(table: SparkTable, name: str, column: Column, people: Ints) -> Bands:
    def enough(of_code: Ints) -> Bools:
        """A label has at least the people of its largest code, and at most those of all. Mostly that settles it."""
        most, least = np.bincount(of_code, people), np.zeros(of_code.max() + 1, np.int64)
        np.maximum.at(least, of_code, people)
        if PERSON in table.frame.columns and ((least < SMALL_GROUP) & (most >= SMALL_GROUP)).any():
            most = _people_by(_look_up(table.job, table.frame, name, of_code, "label"), ["label"], [len(most)])[0]
        return most >= SMALL_GROUP

    return named_bands(column, enough)


def _look_up(job: Job, frame: DataFrame, name: str, of_code: Ints, new: str) -> DataFrame:
    """With each row's label for its code. Bands are few runs of codes, but a category's may be many."""
    starts = np.flatnonzero(np.diff(of_code, prepend=-1))
    if len(starts) <= _RUNS:
        steps = zip(starts.tolist(), np.diff(of_code[starts], prepend=0).tolist(), strict=True)
        return frame.withColumn(new, sum((F.col(name) >= start).cast("long") * step for start, step in steps))
    labels = job.spark.createDataFrame(pl.DataFrame({name: np.arange(len(of_code)), new: of_code}).to_arrow())
    return frame.join(F.broadcast(labels), name)


def _people_by(frame: DataFrame, names: Sequence[str], sizes: Sequence[int]) -> list[Ints]:
    """The people under each label of each of these columns."""
    person = [PERSON] if PERSON in frame.columns else []
    labels = frame.select(F.posexplode(F.array(*names)).alias("place", "label"), *person)
    found = collect_counts((labels.distinct() if person else labels).groupBy("place", "label").count())
    each = (found.filter(pl.col("place") == place) for place in range(len(names)))
    return [
        np.bincount(own["label"], own["count"], size).astype(np.int64) for own, size in zip(each, sizes, strict=True)
    ]


def assess_rows(
    frame: DataFrame,
    table: Table,
    keys: Sequence[str],
    sensitive: Sequence[str],
    texts: Mapping[str, str],
    bands: list[Bands],
) -> Assessment:
    """`keys` make the classes, `sensitive` are codes and `texts` go by name. `table` outlines the same rows."""
    rows, names = F.count("*").alias("rows"), [banded(place) for place in range(len(bands))]
    if PERSON in frame.columns:
        visits = frame.groupBy(*keys, PERSON).agg(rows).groupBy(*keys)
        sizes = visits.agg(F.count("*").alias("people"), F.max("rows").alias("most"))
    else:
        sizes = frame.groupBy(*keys).agg(F.count("*").alias("people"), F.lit(1).alias("most"))

    def measure(items: pl.DataFrame) -> Exposure:
        groups = Groups(class_labels(items, keys).to_numpy(), items["rows"].to_numpy())
        people, most = (items[name].to_numpy()[row_with_each(groups.labels)] for name in ("people", "most"))
        values = [over(column, items[name]) for column, name in zip(table.sensitive, sensitive, strict=True)]
        return measure_exposure(table, values, Classes(groups, people, most), bands_over(bands, items))

    items = frame.groupBy(*keys, *sensitive, *names).agg(rows).join(sizes, list(keys))
    parts = collect(by_class(items, keys, parts_for(table.rows)), measure)
    roles = table.plan.roles
    others = {name: texts[name] for name in (*roles.keep, *roles.facts) if name not in roles.sensitive}
    others |= zip(roles.sensitive, sensitive, strict=True)
    return make_assessment(table, parts, bands, _count_singled_out(frame, keys, others))


def _count_singled_out(frame: DataFrame, keys: Sequence[str], kept: dict[str, str]) -> SingledOut:
    """64-bit hashes stand in for the cells, as on one machine."""
    frame = frame.withColumn("class", F.xxhash64(*keys))
    hashes = F.array(F.xxhash64("class", *kept.values()), *(F.xxhash64("class", name) for name in kept.values()))
    known = PERSON in frame.columns
    cells = frame.select(
        F.posexplode(hashes).alias("place", "hash"), (F.xxhash64(PERSON) if known else F.lit(0)).alias("who")
    )
    alone = F.min("who") == F.max("who") if known else F.count("*") == 1
    alike = cells.groupBy("place", "hash").agg(F.count("*").alias("rows"), alone.alias("alone"))
    found = dict(collect_counts(alike.where("alone").groupBy("place").agg(F.sum("rows"))).iter_rows())
    return SingledOut(found.get(0, 0), {name: found.get(place, 0) for place, name in enumerate(kept, start=1)})


def assess_table(table: SparkTable, bands: list[Bands]) -> Assessment:
    outline, whole, frame = table.outline, table.outline.table, table.frame
    texts = {name: outline.text(name) for name in whole.cells.columns}
    found = assess_rows(frame, whole, outline.quasi, outline.sensitive, texts, bands)
    facts = {name: outline.codes(name) if name in whole.typed else texts[name] for name in list_knowable(whole.plan)}
    linked = whole.people < whole.rows and links_rows(table.text, texts, whole.plan, whole.rows)
    frame = frame if PERSON in frame.columns else frame.withColumn(PERSON, F.col(ROW))
    return with_known(found, Seen(table.job, frame, whole.rows, whole.plan, outline.quasi, facts, linked), bands)
