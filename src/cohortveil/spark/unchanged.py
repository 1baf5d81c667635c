"""Tells whether a table on Spark meets its rule as it is."""

from dataclasses import replace
from math import ceil

import polars as pl
from pyspark.sql import functions as F

from cohortveil.grouping import Groups, Rule
from cohortveil.runtime import memory
from cohortveil.spark.outline import PERSON, SparkTable
from cohortveil.spark.tasks import by_class, collect


def meets_its_rule(table: SparkTable) -> bool:
    """Asked of the whole, since a part may hold only some of a class, or more than its share of the risk."""
    outline, whole = table.outline, table.outline.table
    privacy, rows = whole.plan.privacy, F.count("*").alias("rows")
    if table.frame.groupBy(*outline.quasi).agg(rows).where(F.col("rows") < privacy.k).head(1):
        return False

    def measure(items: pl.DataFrame) -> tuple[bool, float]:
        part = outline.part(items)
        rule, classes = Rule.of(part), Groups(part.classes, items["rows"].to_numpy())
        rule = replace(rule, person=part.person) if PERSON in items else rule
        return bool(rule.passing(classes).all()), rule.average_risk(classes) * classes.sizes.sum() / whole.rows

    keys = [*outline.quasi, *outline.sensitive, *[PERSON] * (PERSON in table.frame.columns)]
    items = by_class(table.frame.groupBy(*keys).agg(rows), outline.quasi, ceil(whole.rows / memory.LARGE))
    passes, risks = zip(*collect(items, measure), strict=True)
    return all(passes) and sum(risks) <= (privacy.max_average_risk or 1) + 1e-12
