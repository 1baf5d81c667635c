"""Refuses a column that would put moved dates back on the calendar, or give back the lengths that they broaden."""

from collections.abc import Iterator, Mapping
from itertools import combinations
from typing import NamedTuple

import numpy as np
import polars as pl

from cohortveil.cohort import Cohort, Floats, Table, rank_labels, row_with_each
from cohortveil.cohort.dates import LOOKS_LIKE_DATE, NO_DATE, are_digit_dates
from cohortveil.cohort.names import spaced_name
from cohortveil.cohort.partial_dates import read_spans
from cohortveil.cohort.quantities import named_as_dates, named_as_event
from cohortveil.methods.time.events import Days, find_earliest, read_days
from cohortveil.runtime import quoted
from cohortveil.spec import ColumnSpec
from cohortveil.text.notation import looks_blank

_MOSTLY, _PEOPLE_COMPARED, _TEXTS_COMPARED, _FEWEST_ROWS, _FEWEST_CHANGES = 0.9, 2000, 50_000, 8, 20
LEAVE_OUT = "or list it under identifier to leave it out."


class Undoing(NamedTuple):
    table: str
    column: str
    problem: str
    remedy: str


def find_undoing(whole: Cohort, action: str) -> Iterator[Undoing]:
    """A row's dates are its own, those of the rows that it belongs to, and its patient's first."""
    for table in whole.tables.values():
        for name in (name for name in _list_unmoved(table) if _holds_dates(table.cells[name], table.plan.column(name))):
            yield Undoing(
                table.plan.name,
                name,
                f'holds true dates, which would undo action = "{action}" in the other columns.',
                f"Give it that action too, under facts or keep, {LEAVE_OUT} If it is about no patient, give it "
                'contains = "nothing-identifying".',
            )
    step = 1 + whole.people // _PEOPLE_COMPARED
    cohort = whole.take(
        {name: np.flatnonzero(owners % step == 0) for name, owners in whole.owners.items()}
    ).with_links()
    days = {n: {c: read_days(table, c) for c in table.plan.dates if table.rows} for n, table in cohort.tables.items()}
    for name, table in cohort.tables.items():
        rows, dates = row_with_each(table.person), list(_list_dates(cohort, days, name))  # One of each patient's.
        lengths = {
            pair: days[name][pair[0]] - days[name][pair[1]]
            for pair in combinations(table.plan.dated_facts, 2)
            if table.rows
        }
        for column in _list_unmoved(table) if table.rows else ():
            cells = table.cells[column].str.strip_chars()
            for date in (date for date, own in dates if _tells_the_time(cells.gather(rows), own[rows])):
                yield Undoing(
                    table.plan.name,
                    column,
                    f'is a part of the true date in "{date}", which would undo action = "{action}".',
                    "List it under identifier to leave it out. If you judge it safe, give it "
                    'contains = "nothing-identifying".',
                )
            exact = (pair for pair, own in lengths.items() if _is_recoding(cells, pl.Series(own).fill_nan(None)))
            for pair in exact if column not in table.plan.roles.facts else ():
                yield Undoing(
                    table.plan.name,
                    column,
                    f"is the exact length between {quoted(pair)}, which are broadened as facts.",
                    f"Move it to facts, {LEAVE_OUT}",
                )


def _list_unmoved(table: Table) -> list[str]:
    columns = ((name, table.plan.column(name)) for name in table.plan.roles.shared)
    return [name for name, own in columns if not own.is_dated and own.contains != "nothing-identifying"]


def _list_dates(cohort: Cohort, days: Mapping[str, Days], name: str) -> Iterator[tuple[str, Floats]]:
    yield from days[name].items()
    for link in (link for link in cohort.links if link.table == name and link.parent != name):
        for column, own in days[link.parent].items():
            yield cohort.tables[link.parent].plan.qualify(column), np.append(own, [np.nan, np.nan])[link.rows]
    for table, column in cohort.plan.list_events():
        if table != name and column in days[table]:
            first = find_earliest(cohort.people, [(cohort.owners[table], days[table][column])])
            yield cohort.tables[table].plan.qualify(column), first[cohort.owners[name]]


def _holds_dates(cells: pl.Series, settings: ColumnSpec) -> bool:
    """One whole date among other values is enough."""
    if settings.kind == "date":
        return True
    texts = cells.unique().str.strip_chars()
    texts = texts.filter(~looks_blank(texts, settings.missing) & ~texts.str.contains(NO_DATE)).head(_TEXTS_COMPARED)
    dated = texts.str.contains(LOOKS_LIKE_DATE)
    if (dated & texts.str.contains(r"(^|\D)(19|2[012])\d\d($|\D)")).any():
        return True
    if named_as_dates(words := spaced_name(cells.name)) or named_as_event(words):
        dated |= read_spans(texts)["days"].fill_null(366).lt(365) | are_digit_dates(texts)
    return 2 * dated.sum() > len(texts)


def _tells_the_time(cells: pl.Series, days: Floats) -> bool:
    """Whether they are a part of these dates, or a period: in the order of the dates, they then seldom change."""
    known = np.flatnonzero(~np.isnan(days) & (cells != "").to_numpy())
    known = known[np.argsort(days[known], kind="stable")]
    cells, dates = cells.gather(known), pl.Series(days[known]).cast(pl.Int32).cast(pl.Date).dt
    codes = rank_labels(cells)
    by_chance = len(codes) * (1 - ((np.bincount(codes) / max(len(codes), 1)) ** 2).sum())
    if by_chance >= _FEWEST_CHANGES and np.count_nonzero(np.diff(codes)) <= (1 - _MOSTLY) * by_chance:
        return True
    parts = ("%Y", "%q", "%m", "%d", "%u", "%j", "%V", "%U", "%Y%m", "%G%V", "%Y%q")
    return any(_is_recoding(cells, dates.to_string(part)) for part in parts)


def _is_recoding(cells: pl.Series, part: pl.Series) -> bool:
    """Whether each follows from the other, in enough rows that it is no chance."""
    pairs = pl.DataFrame({"cell": cells, "part": part}).drop_nulls().filter(pl.col("cell") != "")
    counts = pairs.group_by("cell", "part").len()
    agree = min(counts.group_by(by).agg(pl.col("len").max())["len"].sum() for by in ("cell", "part"))
    spare = pairs.height - max(
        pairs["cell"].n_unique(), pairs["part"].value_counts()["count"].to_numpy().max(initial=0)
    )
    return bool(spare >= _FEWEST_ROWS and pairs.height - agree <= (1 - _MOSTLY) * spare)
