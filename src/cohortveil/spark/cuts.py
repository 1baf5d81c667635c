"""Cuts a table into parts along its quasi-identifiers. Each fits one task, and meets the rule as a whole."""

from collections.abc import Iterator
from dataclasses import replace
from math import ceil
from typing import NamedTuple

import numpy as np
import polars as pl
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from cohortveil.cohort import Ints, Table
from cohortveil.grouping import Groups, Rule
from cohortveil.grouping.tally import OFF
from cohortveil.methods.mondrian import LEAF, cut_table, ranks_of
from cohortveil.runtime import Record, memory
from cohortveil.spark.outline import PERSON, Outline
from cohortveil.spark.session import Job
from cohortveil.spark.source import ROW
from cohortveil.spark.tasks import collect, in_parts, rewrite

PART = "part"
SMALLEST = 50_000
"""A table of fewer rows is one part."""
_PARTS_AT_LEAST = 16
_SAMPLE = 500_000
_ROOM_UNDER_T = 0.5  # A part that only just meets t could not be cut again.


class _Leaf(NamedTuple):
    parts: int
    crowd: list[int] | None
    """Where the cuts could not make it small, the codes that most of its rows share. Only those rows are spread."""


class _Tree(Record):
    ranks: list[Ints]
    nodes: list[tuple[int, int]]
    """Each node before its sides: a column, and the highest rank that goes left."""
    leaves: list[_Leaf]

    def parts_of(self, table: Table, row: Ints) -> Ints:
        found, waiting, first = np.zeros(table.rows, np.int64), [np.arange(table.rows)], 0
        leaves, codes = iter(self.leaves), np.array([column.codes for column in table.quasi]).T
        for column, highest in self.nodes:
            rows = waiting.pop()
            if column == LEAF:
                parts, crowd = next(leaves)
                spread = True if crowd is None else (codes[rows] == crowd).all(axis=1)
                found[rows], first = first + spread * (row[rows] % parts), first + parts
            else:
                left = self.ranks[column][codes[rows, column]] <= highest
                waiting += [rows[~left], rows[left]]
        return found


def cut_up(job: Job, outline: Outline, frame: DataFrame, rows: int) -> tuple[DataFrame, int]:
    """These coded rows with each part as a partition, and how many parts. Together the rows must meet the rule."""
    size = min(max(outline.table.rows // _PARTS_AT_LEAST, SMALLEST), memory.LARGE)
    if rows <= size:
        return in_parts(frame, F.lit(0), 1), 1
    sample = frame.where(F.pmod(F.xxhash64(ROW), F.lit(ceil(rows / _SAMPLE))) == 0).drop(PERSON)
    sample = sample.drop(*{*outline.facts} - {*outline.sensitive})
    (tree,) = collect(in_parts(sample, F.lit(0), 1), lambda drawn: _grow(outline.part(drawn.sort(ROW)), size, rows))

    def place(piece: pl.DataFrame) -> tuple[pl.DataFrame, None]:
        return piece.with_columns(pl.Series(PART, tree.parts_of(outline.part(piece), piece[ROW].to_numpy()))), None

    schema = {name: pl.String if kind == "string" else pl.Int64 for name, kind in (*frame.dtypes, (PART, "long"))}
    frame, done = rewrite(job, frame, place, schema, whole=False)
    list(done)
    joined = np.arange(sum(leaf.parts for leaf in tree.leaves))
    while True:
        parts = in_parts(frame, F.lit(joined.tolist())[F.col(PART)], count := int(joined.max()) + 1)
        failing = [joined[part] for part, passes in collect(parts, lambda part: _try_part(outline, part)) if not passes]
        if not failing or count == 1:
            return parts.drop(PART), count
        # A part that fails joins the one before it, its neighbour in the tree.
        joined = np.cumsum(~np.isin(np.arange(count), np.maximum(failing, 1)))[joined] - 1


def _roomy(table: Table) -> Rule:
    rule, risk = Rule.of(table), table.plan.privacy.max_average_risk
    limits = rule.limits._replace(t=OFF if rule.limits.t == OFF else rule.limits.t * _ROOM_UNDER_T)
    return replace(rule, limits=limits._replace(k=max(limits.k, ceil(1 / risk) if risk else 1)))


def _try_part(outline: Outline, rows: pl.DataFrame) -> tuple[int, bool]:
    return rows[PART][0], bool(_roomy(outline.part(rows)).passing(Groups(np.zeros(rows.height, np.int64)))[0])


def _grow(sample: Table, size: int, rows: int) -> _Tree:
    """Mondrian's own cuts, down to leaves of between a half and the whole of `size`, of so many rows."""
    rule, scale = _roomy(sample), sample.rows / rows
    groups, steps = cut_table(
        sample, replace(rule, limits=rule.limits._replace(k=ceil(scale * size / 2), e=OFF)), traced=True
    )
    ranks = [ranks_of(sample, column) for column in sample.quasi]
    nodes = [(at, 0 if at == LEAF else int(ranks[at][sample.quasi[at].packed[row]])) for at, row in steps.tolist()]
    return _Tree(ranks, nodes, list(_leaves(sample, groups, scale * size, scale * 2 * memory.LARGE)))


def _leaves(sample: Table, groups: Groups, size: float, largest: float) -> Iterator[_Leaf]:
    for rows in map(groups.members, range(groups.count)):
        alike = np.bincount(sample.classes[rows])[sample.classes[rows]]
        row = rows[alike.argmax()]
        crowd = [int(column.packed[row]) for column in sample.quasi] if alike.max() > size else None
        # Spreading unlike rows costs loss, so it is done only where a task could not hold them.
        yield _Leaf(ceil(alike.max() / size if crowd else len(rows) / largest), crowd)
