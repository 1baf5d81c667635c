"""Workers make the pseudonyms, with one machine's code and one key."""

from dataclasses import replace
from typing import NamedTuple

import polars as pl
from pyspark.sql import DataFrame

from cohortveil.folder.layout import KEY
from cohortveil.methods.actions import Keys, prepare_actions
from cohortveil.methods.keys import Key
from cohortveil.spark.outline import SparkTable
from cohortveil.spark.source import ROW
from cohortveil.spark.tasks import rewrite
from cohortveil.storage.cells import Cells


class Pseudonyms(NamedTuple):
    texts: DataFrame | None
    """`ROW` and each column's new text."""
    changes: dict[str, tuple[str, bool]]
    private: dict[str, bytes]

    def join(self, rows: DataFrame) -> DataFrame:
        return rows if self.texts is None else rows.join(self.texts, ROW)


def make_pseudonyms(table: SparkTable, key: Key) -> Pseudonyms:
    outline, whole = table.outline, table.outline.table
    if not (names := {name: outline.text(name) for name in whole.plan.released_identifiers}):
        return Pseudonyms(None, {}, {})

    def disguise(rows: pl.DataFrame) -> tuple[pl.DataFrame, dict[str, tuple[str, bool]]]:
        cells = Cells.of(rows[at].alias(name) for name, at in names.items())
        piece = replace(whole, cells=cells, origin=whole.origin.take(rows[ROW].to_numpy()))
        found = prepare_actions(piece, Keys(key, key)).rewrites
        texts = rows.select(ROW, *(found[name].text.alias(at) for name, at in names.items()))
        return texts, {name: (each.change, each.true) for name, each in found.items()}

    schema = {ROW: pl.Int64, **dict.fromkeys(names.values(), pl.String)}
    texts, reports = rewrite(table.job, table.text.select(ROW, *names.values()), disguise, schema, whole=False)
    changes, *_ = reports
    return Pseudonyms(texts, changes, {KEY: key.secret})
