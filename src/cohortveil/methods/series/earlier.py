"""What a series remembers of the rows that it has released, and which of today's rows those are."""

from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np
import polars as pl

from cohortveil.cohort import Bools, Cohort, Column, Floats, Ints, Table
from cohortveil.grouping import Rewrite
from cohortveil.grouping.writing import Writing
from cohortveil.methods.keys import Key
from cohortveil.methods.time.span import Span
from cohortveil.runtime import Record
from cohortveil.spec import TablePlan
from cohortveil.text.notation import ANY

PERSON, ROW, _KEPT = "person", "row", "kept"
_MIX = np.uint64(0x9E3779B97F4A7C15)


class Earlier(Record):
    key: Key
    release: int
    """The number of the one that is being made."""
    labels: Mapping[str, pl.DataFrame]
    """For each table: `PERSON`, `ROW`, and for each quasi-identifier and fact its label and any fingerprint."""
    seen: pl.DataFrame
    anchors: pl.DataFrame
    """`PERSON` and her `anchor`, where dates are counted from one."""
    span: Span | None
    k: int
    """As far as a limit on risk has raised it."""
    changes: Mapping[str, tuple[str, bool]]
    """What was done to each column, by its name in the summary, and whether its labels are true."""

    def find_anchors(self, cohort: Cohort) -> Floats:
        found = (
            list_pseudonyms(cohort, self.key).to_frame(PERSON).join(self.anchors, PERSON, "left", maintain_order="left")
        )
        return found["anchor"].to_numpy()


class Matched(NamedTuple):
    """Today's rows of one table, against those that were released."""

    at: Ints
    """The remembered row that each is, or -1."""
    labels: dict[str, pl.Series]
    """Null where there is none, or the fact's value has changed since."""


def list_pseudonyms(cohort: Cohort, key: Key) -> pl.Series:
    return key.disguise(cohort.first.names_of_people(), cohort.first.plan.column(cohort.first.plan.roles.person or ""))


def name_label(column: str) -> str:
    return f"label {column}"


def name_print(column: str) -> str:
    return f"print {column}"


def identify_rows(plan: TablePlan, written: Callable[[str], pl.Series]) -> pl.DataFrame:
    """Whose each is, and what tells it from her others in every release: its keys, and its first kept date."""
    keys = [name for name in sorted(plan.roles.identifier) if plan.column(name).action == "pseudonymize"]
    names = [*keys, *[name for name in plan.roles.keep if name in plan.dates][:1]]
    row = pl.concat_str(pl.lit(""), *(pl.lit(written(name)) for name in names), separator=" ")
    return written(plan.roles.person or "").to_frame(PERSON).with_columns(row.alias(ROW))


def describe_rows(table: Table, written: Mapping[str, Rewrite], key: Key) -> pl.DataFrame:
    prints = (_fingerprint(column, key).alias(name_print(column.name)) for column in (*table.quasi, *table.facts))
    kept = (table.cells[name].hash().to_numpy() for name in table.plan.roles.keep)
    # It only breaks ties between rows that are otherwise alike, so its hash need not last.
    tie = pl.Series(
        _KEPT, reduce(lambda one, other: one * _MIX ^ other, kept, np.zeros(table.rows, np.uint64)).astype(np.uint32)
    )
    return identify_rows(table.plan, lambda name: written[name].text).with_columns(*prints, tie)


def match_rows(table: Table, rows: pl.DataFrame, earlier: Earlier) -> Matched:
    """By keys and values, then by either, and then in any order: a patient's row may have been corrected."""
    old, at = earlier.labels[table.plan.name], np.full(table.rows, -1)
    prints = [name for name in rows.columns if name not in (PERSON, ROW, _KEPT)]
    new, free = rows.with_row_index("at"), old.with_row_index("was")
    for by in ([ROW, *prints, _KEPT] if _KEPT in old.columns else [ROW, *prints], [ROW, *prints], [ROW], prints, []):
        turn = pl.int_range(pl.len()).over(PERSON, *by).alias("turn")
        pairs = new.select("at", PERSON, *by, turn).join(free.select("was", PERSON, *by, turn), [PERSON, *by, "turn"])
        at[pairs["at"].to_numpy()] = pairs["was"].to_numpy()
        new, free = (
            new.join(pairs, "at", "anti", maintain_order="left"),
            free.join(pairs, "was", "anti", maintain_order="left"),
        )
    found, labels = old.select(pl.all().gather(pl.Series(at).set(pl.Series(at < 0), None))), {}
    for column in (*table.quasi, *table.facts):
        labels[column.name] = own = found[name_label(column.name)]
        if column in table.facts:
            changed = found[name_print(column.name)] != rows[name_print(column.name)]
            labels[column.name] = own.set(changed.fill_null(pl.Series(mark_false(table, column, own, earlier))), None)
    return Matched(at, labels)


def mark_false(table: Table, column: Column, labels: pl.Series, earlier: Earlier) -> Bools:
    """The rows of which a true category, or a date's being there, would now be false. A number keeps its mean."""
    if column.name in table.plan.dates or column.kind == "date":  # Someone who has died since would seem alive.
        return (((labels == "") != (column.text() == "")) & (labels != ANY)).fill_null(False).to_numpy()
    if not (Writing("rounded").is_category(column) and earlier.changes[table.plan.qualify(column.name)][1]):
        return np.zeros(table.rows, bool)
    true = (labels == ANY) | (labels == column.text())
    if hierarchy := table.hierarchies.get(column.name):
        for level in hierarchy.labels:
            true |= labels == level.gather(hierarchy.leaf[column.codes])
    if column.ordered:
        ends = labels.str.extract_groups(r"^\[?(.+?)(?: to |, )(.+?)\]?$").struct.unnest().fill_null("")
        low, high = (column.read(end) for end in ends)
        true |= pl.Series((low <= column.numbers) & (column.numbers <= high))
    return (~true & labels.is_not_null()).fill_null(False).to_numpy()


def remember(rows: pl.DataFrame, labels: Mapping[str, pl.Series], others: Sequence[pl.DataFrame] = ()) -> pl.DataFrame:
    """These rows with their labels, and `others` that are remembered already."""
    return pl.concat(
        [rows.with_columns(own.alias(name_label(n)) for n, own in labels.items()), *others], how="diagonal"
    )


def _fingerprint(column: Column, key: Key) -> pl.Series:
    """A number is hashed by its value, since its spelling depends on the other rows."""
    if column.kind in ("category", "ordinal"):
        return pl.Series((key.fingerprint(column.labels) >> 24).astype(np.uint32)[column.packed])
    bits = np.nan_to_num(column.values, nan=np.inf).view(np.uint64) ^ np.uint64(key.fingerprint(pl.Series([""]))[0])
    return pl.Series(((bits ^ bits >> np.uint64(32)) * _MIX >> np.uint64(32)).astype(np.uint32)[column.packed])
