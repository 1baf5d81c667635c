"""Runs a method on a table on Spark."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from cohortveil.groups.recode import LOWEST_LABEL, Recoding
from cohortveil.groups.rule import require_possible, suppression_budget
from cohortveil.methods import method_of
from cohortveil.methods.base import Chance, Options
from cohortveil.methods.lattice import Items, LatticeOptions, best_node
from cohortveil.spark.cuts import cut_up
from cohortveil.spark.outline import PERSON, Outline, SparkTable
from cohortveil.spark.risk import banded, bands_over
from cohortveil.spark.source import ROW
from cohortveil.spark.tasks import in_parts, rewritten
from cohortveil.table.bands import Bands
from cohortveil.table.table import Table
from cohortveil.utility.costs import Costs, added, costs_of_part

METHODS = ("cluster", "mondrian", "lattice")


class Recoded(NamedTuple):
    costs: Costs
    changes: Mapping[str, str]
    figures: Mapping[str, Any]
    notes: tuple[str, ...]


def recode(table: SparkTable, bands: list[Bands], options: Options, seed: int | None) -> tuple[DataFrame, Recoded]:
    """The rows to release, with each quasi-identifier's new text."""
    whole = table.outline.table
    if not isinstance(options, LatticeOptions):
        require_possible(whole)
        return _part_by_part(table, bands, options, seed)
    if not suppression_budget(whole) or whole.people < (whole.spec.privacy.k or 1):
        require_possible(whole)
    return _lattice(table, bands, options)


def _part_by_part(
    table: SparkTable, bands: list[Bands], options: Options, seed: int | None
) -> tuple[DataFrame, Recoded]:
    """No part suppresses a row, since each would spend the allowance for itself."""
    outline, spec = table.outline, table.outline.table.spec
    spec = spec.model_copy(update={"privacy": spec.privacy.model_copy(update={"max_suppression": 0.0})})

    def run(rows: pl.DataFrame) -> tuple[pl.DataFrame, Recoded]:
        part = replace(outline.part(rows := rows.sort(ROW)), spec=spec)
        recoding = method_of(spec).run(part, options, Chance.of(seed))
        return _texts(outline, recoding, rows.select(ROW)), _reported(part, recoding, bands_over(bands, rows))

    schema = {ROW: pl.Int64, **dict.fromkeys(map(outline.text, spec.roles.quasi), pl.String)}
    texts, parts = rewritten(table.job, cut_up(table), run, schema, whole=True)
    return table.frame.join(texts, ROW), _together(parts)


def _lattice(table: SparkTable, bands: list[Bands], options: LatticeOptions) -> tuple[DataFrame, Recoded]:
    """One level for each column must hold in every part, so one task searches, over counts of rows that are alike."""
    outline, whole = table.outline, table.outline.table

    def run(rows: pl.DataFrame) -> tuple[pl.DataFrame, Recoded]:
        part = outline.part(rows := rows.sort(rows.columns))
        items = Items(part, rows["rows"].to_numpy(), part.person if PERSON in rows else np.zeros(0, np.int64))
        recoding = best_node(items, whole, options)
        texts = _texts(outline, recoding, rows.select(outline.quasi)).unique()
        return texts, _reported(part, recoding, bands_over(bands, rows))

    schema = dict.fromkeys(outline.quasi, pl.Int64) | dict.fromkeys(
        map(outline.text, whole.spec.roles.quasi), pl.String
    )
    texts, parts = rewritten(table.job, in_parts(_items(table), F.lit(0), 1), run, schema, whole=True)
    return table.frame.join(texts, outline.quasi), _together(parts)


def _items(table: SparkTable) -> DataFrame:
    outline, whole = table.outline, table.outline.table
    privacy, rows = whole.spec.privacy, F.count("*").alias("rows")
    diverse = not {*privacy.rules} <= {"k", "max_average_risk"}
    keys = [*outline.quasi, *map(banded, range(len(outline.quasi))), *outline.sensitive * diverse]
    if whole.people == whole.rows:
        return table.frame.groupBy(*keys).agg(rows)
    items = table.frame.groupBy(*keys, PERSON).agg(rows)
    if privacy.max_average_risk or (diverse and suppression_budget(whole)):
        return items
    # Rows that k people share pass k in any class and are never suppressed, so the others need not be told apart.
    alike = Window.partitionBy(*keys).orderBy(PERSON)
    person = F.when(F.row_number().over(alike) <= (privacy.k or 1), F.col(PERSON)).otherwise(
        F.first(PERSON).over(alike)
    )
    return items.withColumn(PERSON, person).groupBy(*keys, PERSON).agg(F.sum("rows").alias("rows"))


def _texts(outline: Outline, recoding: Recoding, keys: pl.DataFrame) -> pl.DataFrame:
    texts = (new.text.alias(outline.text(name)) for name, new in recoding.columns.items())
    return keys.with_columns(texts).filter(recoding.groups.kept)


def _reported(part: Table, recoding: Recoding, bands: list[Bands]) -> Recoded:
    changes = {name: rewrite.change for name, rewrite in recoding.columns.items()}
    return Recoded(costs_of_part(part, recoding, bands), changes, recoding.figures, recoding.notes)


def _together(parts: Iterable[Recoded]) -> Recoded:
    """Parts may have needed different k for an average risk, and different levels of a hierarchy."""
    seen: list[Recoded] = []

    def costs() -> Iterable[Costs]:
        for part in parts:
            seen.append(part._replace(costs=None))  # type: ignore[arg-type]
            yield part.costs

    total = added(costs())
    changes = {name: {part.changes[name] for part in seen} for name in seen[0].changes}
    figures = min((part.figures for part in seen), key=lambda each: each.get("k_used", 0))
    return Recoded(
        total,
        {name: said.pop() if len(said) == 1 else LOWEST_LABEL for name, said in changes.items()},
        {**figures, "parts": len(seen)} if len(seen) > 1 else figures,
        tuple(dict.fromkeys(note for part in seen for note in part.notes)),
    )
