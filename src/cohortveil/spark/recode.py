"""Runs a method on a table on Spark."""

from dataclasses import replace
from functools import partial, reduce
from itertools import chain

import numpy as np
import polars as pl
from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from cohortveil.cohort import Bands, Table
from cohortveil.grouping import Groups, Recoding, column_losses, released_values, require_possible, written_classes
from cohortveil.grouping.recode import as_they_are
from cohortveil.grouping.relations import may_be_dates, may_contradict_dates
from cohortveil.grouping.rule import suppression_budget
from cohortveil.grouping.writing import Writing
from cohortveil.methods import method_of
from cohortveil.methods.base import GroupingOptions, Options, Randomness
from cohortveil.methods.lattice import Items, LatticeOptions, best_node
from cohortveil.spark.cuts import cut_up
from cohortveil.spark.facts import choose_class_size, label_facts, with_bundles
from cohortveil.spark.outline import PERSON, Outline, SparkTable, banded, bands_over
from cohortveil.spark.recoded import Recoded, merge_changes, merge_recoded
from cohortveil.spark.session import parts_for
from cohortveil.spark.source import ROW
from cohortveil.spark.tasks import Schema, collect, in_parts, rewrite
from cohortveil.spark.unchanged import meets_its_rule
from cohortveil.spec import with_privacy
from cohortveil.utility.costs import costs_of_part

_POOLED = 0.25


def recode(table: SparkTable, bands: list[Bands], options: Options, seed: int | None) -> tuple[DataFrame, Recoded]:
    """The rows to release, with each quasi-identifier's and each fact's new text."""
    table = with_bundles(table) if table.outline.table.facts else table
    outline, whole = table.outline, table.outline.table
    table = replace(table, frame=table.frame.drop(*map(outline.text, whole.plan.roles.facts)))
    if isinstance(options, LatticeOptions):
        return _lattice_with_facts(table, bands, options, seed) if whole.facts else _lattice(table, bands, options)
    require_possible(whole)
    if not (whole.facts or (isinstance(options, GroupingOptions) and options.asks_for_more)) and meets_its_rule(table):
        return _leave_unchanged(table, bands)
    return _part_by_part(table, bands, options, seed)


def _leave_unchanged(table: SparkTable, bands: list[Bands]) -> tuple[DataFrame, Recoded]:
    outline = table.outline

    def run(rows: pl.DataFrame) -> tuple[pl.DataFrame, Recoded]:
        part = outline.part(rows)
        recoding = Recoding(Groups(part.classes), as_they_are(part))
        return _texts(outline, recoding, rows.select(ROW)), _report(part, recoding, bands_over(bands, rows))

    rows = table.frame.select(ROW, *outline.quasi, *map(banded, range(len(bands))))
    texts, reports = rewrite(table.job, rows, run, {ROW: pl.Int64, **_text_schema(outline)}, whole=False)
    return table.frame.join(texts, ROW), reduce(merge_recoded, reports)._replace(parts=1)


def _kept_dates(table: SparkTable, options: Options) -> list[str]:
    """The kept columns that may hold dates, if a mean or a mode could contradict one."""
    outline, whole = table.outline, table.outline.table
    kinds = {outline.text(name): whole.plan.column(name).kind for name in whole.plan.roles.keep}
    writing = options.writing if isinstance(options, GroupingOptions) else Writing()
    changed = (may_contradict_dates(one) and not writing.is_truthful(whole, one) for one in whole.quasi)
    if not kinds or not (any(changed) or any(one.kind == "date" for one in whole.facts)):
        return []

    def find(rows: pl.DataFrame) -> list[str]:
        return [name for name, kind in kinds.items() if may_be_dates(rows[name], kind)]

    return sorted(set(chain(*collect(table.frame.select(*kinds), find, whole=False))))


def _to_recode(table: SparkTable, bands: list[Bands], options: Options) -> DataFrame:
    names = [ROW, *table.outline.typed, *map(banded, range(len(bands))), *_kept_dates(table, options)]
    return table.frame.select(*names, *[PERSON] * (PERSON in table.frame.columns))


def _part_by_part(
    table: SparkTable, bands: list[Bands], options: Options, seed: int | None
) -> tuple[DataFrame, Recoded]:
    """The classes that lost most in each part are pooled and grouped again, since outliers lie across every cut.

    No part suppresses a row, as each would spend the allowance for itself. With facts, classes are large, and none is
    pooled.
    """
    outline, whole = table.outline, table.outline.table
    left, rows = _to_recode(table, bands, options), whole.rows
    plan, texts, found = with_privacy(whole.plan, max_suppression=0.0), [], []
    schema = {ROW: pl.Int64, **_text_schema(outline, facts=True)}
    while rows:
        outline = Outline(replace(whole, plan=plan))
        parts, count = cut_up(table.job, outline, left, rows)
        run = partial(_settle, outline, bands, options, seed, _POOLED if count > 1 and not whole.facts else 0)
        settled, reports = rewrite(table.job, parts, run, schema, whole=True)
        texts.append(settled)
        found.append(last := reduce(merge_recoded, reports))
        left, rows = left.join(settled, ROW, "anti"), last.pooled_rows
        if rows and plan.privacy.max_average_risk:  # They may carry as much risk as they did.
            plan = with_privacy(plan, max_average_risk=last.pooled_risk / rows)
    return table.frame.join(reduce(lambda one, other: one.union(other), texts), ROW), reduce(merge_recoded, found)


def _settle(
    outline: Outline, bands: list[Bands], options: Options, seed: int | None, pooled: float, rows: pl.DataFrame
) -> tuple[pl.DataFrame, Recoded]:
    """Runs the method on a part, and keeps all but its worst classes, which hold up to the `pooled` share of it."""
    part = outline.part(rows := rows.sort(ROW))
    recoding = method_of(part.plan).run(part, options, Randomness.of(seed))
    if not pooled:
        return _texts(outline, recoding, rows.select(ROW)), _report(part, recoding, bands_over(bands, rows))
    classes = written_classes(part, recoding)
    loss = classes.total(np.sum(column_losses(part, released_values(part, recoding), classes.kept), axis=0))
    worst = np.argsort(-loss / classes.sizes, kind="stable")
    worst = worst[(np.cumsum(classes.sizes[worst]) <= pooled * part.rows) & (loss[worst] > 0)]
    risk = (classes.sizes / part.count_people(classes.labels))[worst].sum()
    kept = np.flatnonzero(~np.isin(classes.labels, worst))
    recoding, rows = recoding.take(kept), rows[kept]
    found = _report(part.part(kept), recoding, bands_over(bands, rows))
    found = found._replace(pooled_rows=part.rows - len(kept), pooled_risk=risk)
    return _texts(outline, recoding, rows.select(ROW)), found


def _lattice_with_facts(
    table: SparkTable, bands: list[Bands], options: LatticeOptions, seed: int | None
) -> tuple[DataFrame, Recoded]:
    """A table that one task holds is done as on one machine. Of a larger one, the classes come first."""
    outline, whole = table.outline, table.outline.table
    if parts_for(whole.rows) == 1:
        rows, schema = _to_recode(table, bands, options), {ROW: pl.Int64, **_text_schema(outline, facts=True)}
        run = partial(_settle, outline, bands, options, seed, 0)
        texts, reports = rewrite(table.job, in_parts(rows, F.lit(0), 1), run, schema, whole=True)
        return table.frame.join(texts, ROW), next(reports)
    size = choose_class_size(table, options, seed)
    raised = Outline(replace(whole, plan=with_privacy(whole.plan, k=size)))
    rows, found = _lattice(replace(table, outline=raised), bands, options)
    texts, parts = label_facts(table, rows, _kept_dates(table, options), seed)
    changes, figures = zip(*parts, strict=True)
    return rows.join(texts, ROW), found._replace(
        changes={**found.changes, **reduce(merge_changes, changes)},
        figures={**found.figures, "class_size": size, **figures[0]},
    )


def _lattice(table: SparkTable, bands: list[Bands], options: LatticeOptions) -> tuple[DataFrame, Recoded]:
    """One level for each column must hold in every part, so one task searches, over counts of rows that are alike."""
    outline, whole = table.outline, table.outline.table

    def run(rows: pl.DataFrame) -> tuple[pl.DataFrame, Recoded]:
        part = outline.part(rows := rows.sort(rows.columns))
        items = Items(part, rows["rows"].to_numpy(), part.person if PERSON in rows else np.zeros(0, np.int64))
        recoding = best_node(items, whole, options)
        texts = _texts(outline, recoding, rows.select(outline.quasi)).unique()
        return texts, _report(part, recoding, bands_over(bands, rows))

    schema = {**dict.fromkeys(outline.quasi, pl.Int64), **_text_schema(outline)}
    texts, parts = rewrite(table.job, in_parts(_items(table), F.lit(0), 1), run, schema, whole=True)
    return table.frame.join(texts, outline.quasi), next(parts)


def _items(table: SparkTable) -> DataFrame:
    outline, whole = table.outline, table.outline.table
    privacy, rows = whole.plan.privacy, F.count("*").alias("rows")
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


def _text_schema(outline: Outline, facts: bool = False) -> Schema:
    roles = outline.table.plan.roles
    return dict.fromkeys(map(outline.text, roles.quasi + roles.facts * facts), pl.String)


def _texts(outline: Outline, recoding: Recoding, keys: pl.DataFrame) -> pl.DataFrame:
    texts = (new.text.alias(outline.text(name)) for name, new in recoding.columns.items())
    return keys.with_columns(texts).filter(recoding.groups.kept)


def _report(part: Table, recoding: Recoding, bands: list[Bands]) -> Recoded:
    return Recoded(costs_of_part(part, recoding, bands), recoding.changes, recoding.figures, recoding.notes)
