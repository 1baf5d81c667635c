"""What is left of the quasi-identifiers and facts, from how many rows show each text for each true value."""

import json
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import polars as pl
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from cohortveil.folder.layout import BROADENED
from cohortveil.releases.exactness import Exactness
from cohortveil.spark.outline import Outline, SparkTable
from cohortveil.spark.source import ROW
from cohortveil.spark.tasks import collect_counts


class Pairs(NamedTuple):
    outline: Outline
    names: list[str]
    counts: DataFrame
    """`rows` by a column's `place` among the names, its `code` and its `text`, which is null for a row left out."""

    @classmethod
    def of(cls, table: SparkTable, released: DataFrame) -> "Pairs":
        outline, roles = table.outline, table.outline.table.plan.roles
        names = [*roles.quasi, *roles.facts]
        texts = released.select(ROW, *map(outline.text, names))
        rows = table.frame.select(ROW, *map(outline.codes, names)).join(texts, ROW, "left")
        pairs = (
            F.struct(
                F.lit(place).alias("place"),
                F.col(outline.codes(name)).alias("code"),
                F.col(outline.text(name)).alias("text"),
            )
            for place, name in enumerate(names)
        )
        counts = rows.select(F.inline(F.array(*pairs))).groupBy("place", "code", "text").agg(F.count("*").alias("rows"))
        return cls(outline, names, table.job.cached(counts))

    def measure_bits(self) -> dict[str, tuple[float, float]]:
        """Each column's bits, and those that are kept."""
        whole = self.outline.table
        share = F.col("rows") / whole.rows
        shown, both = (
            dict(counts.groupBy("place").agg(F.sum(-share * F.log2(share))).collect())
            for counts in (self._shown(), self.counts)
        )
        found = {}
        for place, name in enumerate(self.names):
            shares = (counts := whole.typed[name].counts)[counts > 0] / whole.rows
            true = float(-(shares * np.log2(shares)).sum())
            found[name] = true, max(true + shown[place] - both[place], 0.0)
        return found

    def measure_exactness(self, changes: Mapping[str, tuple[str, bool]]) -> dict[str, Exactness]:
        if not (whole := self.outline.table).facts:
            return {}
        shown, found = collect_counts(self._shown().dropna()), {}
        for place, name in enumerate(self.names):
            own = shown.filter(place=place)
            found[name] = Exactness.of(whole.typed[name], own["text"], own["rows"].to_numpy(), changes[name][1])
        return found

    def write_broadened(self) -> dict[str, bytes]:
        """For the checker, the texts of each sensitive fact that are not their rows' own values."""
        whole, found = self.outline.table, {}
        for column in (whole.typed[name] for name in whole.plan.roles.sensitive_facts):
            own = collect_counts(self.counts.where(F.col("place") == self.names.index(column.name)).dropna())
            found[column.name] = sorted(
                own.filter(pl.col("text") != column.labels.gather(own["code"]))["text"].unique()
            )
        return {BROADENED: json.dumps(found).encode()} if found else {}

    def _shown(self) -> DataFrame:
        return self.counts.groupBy("place", "text").agg(F.sum("rows").alias("rows"))
