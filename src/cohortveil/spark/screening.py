"""Screens every row of the columns that are released as written, a random part at a time."""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

import numpy as np
import polars as pl
from pyspark.sql import functions as F

from cohortveil.cohort import Table, rank_labels
from cohortveil.screening.globs import refuse_identifiers_kept_by_glob, warn_of_identifiers
from cohortveil.screening.twins import Exposure, Twin, find_twins, note_twins, refuse_twins
from cohortveil.spark.outline import SparkTable
from cohortveil.spark.session import parts_for
from cohortveil.spark.source import ROW
from cohortveil.spark.tasks import collect, in_parts
from cohortveil.spec import FIRST
from cohortveil.storage.cells import Cells
from cohortveil.text.identity import person_keys

T = TypeVar("T")


def screen(table: SparkTable) -> list[str]:
    """Warnings. Raises `BadInput` where a glob would release an identifier, or a column give back a protected one."""

    def screen(part: Table) -> list[str]:
        facts = part.plan.roles.facts
        refuse_identifiers_kept_by_glob(part, {*Exposure.of(part).shown} - {*facts})
        refuse_twins(_find_twins(part), part.plan)
        return list(warn_of_identifiers(part.cells.drop(*facts), part.plan))

    return list(dict.fromkeys(_in_each_part(table, screen)))


def list_twin_notes(table: SparkTable) -> tuple[str, ...]:
    return note_twins(list({twin.column: twin for twin in _in_each_part(table, _find_twins)}.values()))


def _find_twins(part: Table) -> list[Twin]:
    return find_twins({FIRST: Exposure.of(part)})[FIRST]


def _in_each_part(table: SparkTable, work: Callable[[Table], list[T]]) -> list[T]:
    """`work` is given each part's text and people, and its typed quasi-identifiers."""
    outline, whole = table.outline, table.outline.table
    roles, names = whole.plan.roles, whole.cells.columns
    if not (roles.keep or roles.sensitive or roles.facts):
        return []

    def on_part(rows: pl.DataFrame) -> list[T]:
        rows = rows.sort(ROW)
        cells = Cells.of(rows[outline.text(name)].alias(name) for name in names)
        quasi = tuple(column.part(rank_labels(cells[column.name], whole.cells[column.name])) for column in whole.quasi)
        person = rank_labels(person_keys(cells[roles.person])) if roles.person else np.arange(rows.height)
        return work(replace(whole, cells=cells, quasi=quasi, facts=(), sensitive=(), person=person))

    parts = in_parts(table.text, F.xxhash64(ROW), parts_for(whole.rows, len(names)))
    return [each for found in collect(parts, on_part) for each in found]
