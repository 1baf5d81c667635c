"""A table on Spark: typed on the driver from each column's values and their counts, and coded on the workers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import chain
from typing import Any

import numpy as np
import polars as pl
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from cohortveil.cohort import Bands, Column, Ints, Origin, Table, rank_labels
from cohortveil.cohort.column import Whole
from cohortveil.cohort.duplicates import note_repeats
from cohortveil.cohort.kinds import read_spellings
from cohortveil.cohort.numbers import ROWS_FOR_MARK
from cohortveil.cohort.people import (
    are_two_schemes,
    blank_ids,
    blank_people,
    joined_keys,
    note_merged,
    note_two_schemes,
    refuse_rounded,
    regrouped_ids,
)
from cohortveil.reading.typed import type_columns
from cohortveil.runtime import Record
from cohortveil.sources.formats import decimal_mark_of, respell_header
from cohortveil.sources.text import Text
from cohortveil.spark.session import Job
from cohortveil.spark.source import ROW, SparkText, at, read_text
from cohortveil.spark.tasks import collect, count_values, in_parts, rewrite
from cohortveil.spec import TablePlan, resolve_roles
from cohortveil.spec.roles import list_knowable, named_in
from cohortveil.storage.cells import Cells
from cohortveil.text.identity import person_keys
from cohortveil.vocabulary.hierarchies import with_hierarchies

PERSON = "person"
_SPELT, _JOINED, _LIKENESS = "spelt", "joined", "likeness"
_MOST_TIED = 1000


class Outline(Record):
    """It holds no patient's row, and it travels to every task."""

    table: Table
    """Its typed columns have one row for each spelling. Of `person`, only the highest number is there."""

    @property
    def quasi(self) -> list[str]:
        return [self.codes(column.name) for column in self.table.quasi]

    @property
    def facts(self) -> list[str]:
        return [self.codes(column.name) for column in self.table.facts]

    @property
    def sensitive(self) -> list[str]:
        return [self.codes(column.name) for column in self.table.sensitive]

    @property
    def typed(self) -> list[str]:
        return list(map(self.codes, self.table.typed))

    def codes(self, name: str) -> str:
        return f"t{self.table.cells.columns.index(name)}"

    def text(self, name: str) -> str:
        return at(self.table.cells.columns.index(name))

    def part(self, rows: pl.DataFrame) -> Table:
        """Coded rows as a table whose columns are measured against the whole. It has the columns that they have."""
        table = self.table
        typed = {n: over(column, rows[self.codes(n)]) for n, column in table.typed.items() if self.codes(n) in rows}
        quasi, facts, sensitive = (
            tuple(typed[column.name] for column in columns if column.name in typed)
            for columns in (table.quasi, table.facts, table.sensitive)
        )
        kept = (rows[self.text(name)].alias(name) for name in table.plan.roles.keep if self.text(name) in rows)
        cells = Cells({}, rows.height).with_columns(kept)
        person = rank_labels(rows[PERSON].cast(pl.String)) if PERSON in rows else np.arange(rows.height)
        return replace(table, cells=cells, quasi=quasi, facts=facts, sensitive=sensitive, person=person)


def over(column: Column, codes: pl.Series) -> Column:
    return replace(column, packed=codes.to_numpy())


def banded(place: int) -> str:
    """Each row's band of a quasi-identifier."""
    return f"b{place}"


def bands_over(bands: Sequence[Bands], rows: pl.DataFrame) -> list[Bands]:
    return [replace(each, packed=rows[banded(place)].to_numpy()) for place, each in enumerate(bands)]


def with_counts(column: Column, rows: Ints) -> Column:
    """A column of spellings, given how many rows have each."""
    counts = np.bincount(column.codes, rows, len(column.values)).astype(np.int64)
    return replace(column, whole=Whole(counts, int(counts.argmax())))


class SparkTable(Record):
    job: Job
    outline: Outline
    frame: DataFrame
    """`ROW`, each typed column's codes, the text of each that `known` covers, and `PERSON` if the spec names one."""
    text: DataFrame
    """`ROW` and the text of every column."""


def read_table(job: Job, data: Any, plan: TablePlan) -> SparkTable:
    found = read_text(job, data, plan.input)
    named = respell_header(
        Text(Cells.of(pl.Series(name, [], pl.String) for name in found.header), found.origin), named_in(plan)
    )
    header = named.cells.columns
    roles = resolve_roles(plan, header, found.origin.name)
    columns = {name: at(header.index(name)) for name in (*roles.quasi, *roles.facts, *roles.sensitive)}
    counts = dict(zip(columns, count_values(found.frame, list(columns.values())), strict=True))
    cells = named.cells.with_columns(each["cell"].alias(name) for name, each in counts.items())

    def first_row(name: str, spelling: int) -> int:
        return _first_of(found.frame, columns[name], cells[name][spelling : spelling + 1])[0]

    mark = cache(lambda: _decimal_mark(found, header))
    origin = _Spellings(found.origin.name, found.origin.place, plan.input, decimal_mark=mark, first_row=first_row)

    def typed(name: str, role: str) -> tuple[Column, str | None]:
        rows = counts[name]["rows"].to_numpy()
        column, note = read_spellings(cells[name], rows, plan.column(name), origin, role)
        return _with_first_mode(with_counts(column, rows), cells[name], found.frame, columns[name]), note

    table = type_columns(Text(replace(cells, height=found.rows), origin, named.notes), plan, roles, typed)
    return _encode(job, found, replace(with_hierarchies(table), origin=found.origin))


@dataclass(frozen=True, repr=False)
class _Spellings(Origin):
    """Places a spelling at the first row that has it."""

    first_row: Callable[[str, int], int] = field(kw_only=True)

    def locate(self, column: str, row: int | None = None) -> str:
        return super().locate(column, None if row is None else self.first_row(column, row))


def _with_first_mode(column: Column, spellings: pl.Series, frame: DataFrame, name: str) -> Column:
    """Of a few categories that are equally common, the mode is the first in the table."""
    tied = spellings.filter((column.counts == column.counts.max())[column.packed])
    if column.ordered or not 1 < len(tied) <= _MOST_TIED:
        return column
    first = spellings.index_of(tied[_first_of(frame, name, tied)[1]])
    return replace(column, whole=Whole(column.counts, int(column.packed[first or 0])))


def _first_of(frame: DataFrame, name: str, wanted: pl.Series) -> tuple[int, int]:
    """The first row with one of these cells, and which. A cell in a query would show in Spark's plans and logs."""

    def first(rows: pl.DataFrame) -> list[Any]:
        found = rows.filter(pl.col(name).is_in(wanted.implode())).sort(ROW).head(1)
        return [(row, wanted.index_of(cell)) for row, cell in found.iter_rows()]

    return min(chain(*collect(frame.select(ROW, name), first, whole=False)))


def _decimal_mark(text: SparkText, header: list[str]) -> str | None:
    def shown(rows: pl.DataFrame) -> str | None:
        return decimal_mark_of(Cells.of(rows[at(place)].alias(name) for place, name in enumerate(header)))

    return collect(in_parts(text.frame.where(F.col(ROW) < ROWS_FOR_MARK), F.lit(0), 1), shown)[0]


def _encode(job: Job, text: SparkText, table: Table) -> SparkTable:
    outline, roles, origin = Outline(table), table.plan.roles, table.origin
    kept = [outline.text(name) for name in list_knowable(table.plan)]
    others = [outline.text(name) for name in (*roles.identifier, *roles.keep)]

    def encode(rows: pl.DataFrame) -> tuple[pl.DataFrame, tuple[int, Any]]:
        columns = {name: rows[name] for name in (ROW, *kept)}
        for column in table.typed.values():
            spelling = rank_labels(rows[outline.text(column.name)], table.cells[column.name])
            columns[outline.codes(column.name)] = pl.Series(column.codes[spelling])
        likeness = pl.DataFrame([columns[outline.quasi[0]], *(rows[name].str.strip_chars() for name in others)])
        columns[_LIKENESS], blank = likeness.hash_rows().reinterpret(signed=True), rows[ROW].clear()
        if roles.person:
            columns[_SPELT] = ids = rows[outline.text(roles.person)].str.strip_chars()
            columns[PERSON] = keys = person_keys(ids)
            columns[_JOINED], blank = joined_keys(ids, keys), rows[ROW].filter(blank_ids(ids, keys, table.plan))
            refuse_rounded(ids.alias(roles.person), origin.take(rows[ROW].to_numpy()))
        return pl.DataFrame(columns), (len(blank), blank.min())

    schema = dict.fromkeys((ROW, _LIKENESS, *outline.typed), pl.Int64)
    people = [PERSON] if roles.person else []
    texts = dict.fromkeys((*kept, *people, *[_SPELT, _JOINED] * len(people)), pl.String)
    frame, found = rewrite(job, text.frame, encode, {**schema, **texts}, whole=False)
    if blanks := [each for each in found if each[0]]:
        first = min(row for _, row in blanks)
        raise blank_people(sum(count for count, _ in blanks), origin.locate(roles.person or "", first))
    count, notes = text.rows, []
    if roles.person:
        totals = F.count_distinct(PERSON), F.count_distinct(_SPELT), F.count(_JOINED)
        count, spellings, parted = frame.agg(*totals).collect()[0]
        if 0 < parted < text.rows:
            twins = frame.join(frame.select(F.col(PERSON).alias(_JOINED)), _JOINED, "semi")
            if (found_twins := twins.agg(F.count("*"), F.min(ROW)).collect()[0])[0]:
                if not are_two_schemes(found_twins[0], parted, text.rows - parted):
                    raise regrouped_ids(found_twins[0], origin.locate(roles.person, found_twins[1]))
                notes.append(note_two_schemes(roles.person))
        if count < spellings:
            notes.append(note_merged(roles.person))
            frame = job.cached(frame.drop(_SPELT).join(frame.groupBy(PERSON).agg(F.min(_SPELT).alias(_SPELT)), PERSON))
        frame = frame.withColumn(PERSON, F.col(_SPELT))  # One of the input's own spellings, for the row map.
    different = frame.select(_LIKENESS, *outline.typed, *people).distinct().count()
    notes += note_repeats(text.rows - different, table.plan)
    table = replace(table, person=np.array([count - 1]), notes=(*table.notes, *notes))
    return SparkTable(job, Outline(table), frame.drop(_SPELT, _JOINED, _LIKENESS), text.frame)
