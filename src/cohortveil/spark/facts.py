"""What must be decided of facts for the whole table, and their labels in classes that were formed over all of it."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
import polars as pl
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from cohortveil.grouping import Groups, Recoding
from cohortveil.grouping.writing import Writing
from cohortveil.methods import method_of
from cohortveil.methods.base import Options, Randomness
from cohortveil.methods.facts import find_bundles, label_classes
from cohortveil.runtime import RuleNotMet
from cohortveil.spark.outline import PERSON, Outline, SparkTable
from cohortveil.spark.recoded import Changes, Figures
from cohortveil.spark.session import parts_for
from cohortveil.spark.source import ROW
from cohortveil.spark.tasks import by_class, class_labels, collect, in_parts, rewrite

_PEOPLE_COMPARED = 20_000


def with_bundles(table: SparkTable) -> SparkTable:
    """A part holds like patients, so it could miss that two facts describe one thing."""
    outline, whole = table.outline, table.outline.table

    def find(rows: pl.DataFrame) -> tuple[tuple[str, ...], ...]:
        bundles = find_bundles(outline.part(rows.sort(ROW)))
        return tuple(tuple(column.name for column in each.columns) for each in bundles)

    sample = _draw_people(table, max(whole.people // _PEOPLE_COMPARED, parts_for(whole.rows)))
    return replace(table, outline=Outline(replace(whole, bundled=collect(sample, find)[0])))


def _draw_people(table: SparkTable, one_in: int) -> DataFrame:
    """Their coded rows, as one part. The first row is always among them."""
    person = [PERSON] * (PERSON in table.frame.columns)
    drawn = (F.pmod(F.xxhash64(*person or [ROW]), F.lit(one_in)) == 0) | (F.col(ROW) == 0)
    return in_parts(table.frame.where(drawn).select(ROW, *table.outline.typed, *person), F.lit(0), 1)


def choose_class_size(table: SparkTable, options: Options, seed: int | None) -> int:
    """The method's own choice for as many of the people as one task holds. The whole table has room for that too."""
    outline, whole = table.outline, table.outline.table
    k = whole.plan.privacy.k or 1

    def choose(rows: pl.DataFrame) -> int:
        sample = outline.part(rows.sort(ROW)).take(np.arange(rows.height))
        with suppress(RuleNotMet):
            return method_of(sample.plan).run(sample, options, Randomness.of(seed)).figures["class_size"]
        return k

    return collect(_draw_people(table, parts_for(whole.rows)), choose)[0]


def label_facts(
    table: SparkTable, rows: DataFrame, dates: Sequence[str], seed: int | None
) -> tuple[DataFrame, Iterator[tuple[Changes, Figures]]]:
    """`ROW` and each fact's new text, for rows that have their quasi-identifiers'. `dates` are the kept ones."""
    outline, whole = table.outline, table.outline.table
    keys, texts = (list(map(outline.text, names)) for names in (whole.plan.roles.quasi, whole.plan.roles.facts))

    def label(own: pl.DataFrame) -> tuple[pl.DataFrame, tuple[Changes, Figures]]:
        part = outline.part(own := own.sort(ROW))
        classes, rng = Groups(class_labels(own, keys).to_numpy()), Randomness.of(seed).search
        found = label_classes(part, Recoding(classes, {}), classes, find_bundles(part), Writing(), rng)
        written = own.select(ROW, *(new.text.alias(outline.text(name)) for name, new in found.columns.items()))
        return written, (found.changes, found.figures)

    names = [ROW, *keys, *outline.typed, *dates, *[PERSON] * (PERSON in rows.columns)]
    parts = by_class(rows.select(*names), keys, parts_for(whole.rows, len(texts)))
    return rewrite(table.job, parts, label, {ROW: pl.Int64, **dict.fromkeys(texts, pl.String)}, whole=True)
