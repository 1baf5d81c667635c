"""Has all of a patient's dates treated alike. One true date beside a shifted one would give back all the others."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import numpy as np
import polars as pl

from cohortveil.cohort import Cohort, Ints, Table
from cohortveil.cohort.dates import LOOKS_LIKE_DATE, NO_DATE, are_digit_dates
from cohortveil.cohort.names import spaced_name
from cohortveil.cohort.partial_dates import read_spans
from cohortveil.cohort.quantities import named_as_dates, named_as_event
from cohortveil.methods.time.events import read_dated, read_days
from cohortveil.runtime import quoted, suggest
from cohortveil.spec import FIRST, ColumnSpec, Plan
from cohortveil.text.notation import looks_blank

_MOSTLY, _ROWS_COMPARED, _FEWEST_ROWS = 0.9, 2000, 8
_LEAVE_OUT = "or list it under identifier to leave it out."


def settle_dates(cohort: Cohort) -> Cohort:
    """A date under quasi, such as a birth, takes the action that the others have. Raises `BadInput` for the rest."""
    plan = cohort.plan
    if (action := plan.time_action) is None:
        for key in plan.first.time.model_dump(exclude_defaults=True):
            raise plan.first.refuse(
                f"time.{key}", 'needs a date with action = "days" or "shift".', "Give it that, or remove this key."
            )
        return cohort
    tables = {name: _with_quasi_dates(table, action) for name, table in cohort.tables.items()}
    cohort = _with_anchor(replace(cohort, tables=tables))
    dated = any(table.plan.dated_facts for table in tables.values())
    for table in tables.values():
        _require_alike(table, action, dated)
        for name, problem, remedy in find_undoing(table, action):
            raise table.plan.refuse(f"columns.{name}", problem, remedy)
    _require_time_used(cohort.plan, action, dated)
    return cohort


def _with_quasi_dates(table: Table, action: str) -> Table:
    plan = table.plan
    names = [column.name for column in table.quasi if column.kind == "date" and not plan.column(column.name).action]
    settings = {name: plan.column(name).model_copy(update={"action": action}) for name in names}
    return replace(table, plan=plan.model_copy(update={"columns": plan.columns | settings}))


def _with_anchor(cohort: Cohort) -> Cohort:
    """The first table may be called by its file's name."""
    if (anchor := cohort.plan.anchor) is None or anchor[1] in cohort.tables[anchor[0]].cells.columns:
        return cohort
    first, (table, _, column) = cohort.first, anchor[1].partition(".")
    if column not in first.cells.columns or table.lower() != Path(first.origin.name).name.partition(".")[0].lower():
        every = [f"{name}.{column}" for name, table in cohort.tables.items() for column in table.cells.columns]
        remedy = suggest(first.plan.time.anchor or "", every) or f'Write TABLE.COLUMN; the first table is "{FIRST}".'
        raise first.plan.refuse("time.anchor", "names no column.", remedy)
    plan = first.plan.model_copy(update={"time": first.plan.time.replace(anchor=f"{FIRST}.{column}")})
    return replace(cohort, tables={**cohort.tables, FIRST: replace(first, plan=plan)})


def _require_alike(table: Table, action: str, as_facts: bool) -> None:
    plan = table.plan
    for name in plan.dates:
        settings, key = plan.column(name), f"columns.{name}"
        if settings.action != action:
            raise plan.refuse(
                f"{key}.action", f'differs from the "{action}" of another date.', "Give all dates one action."
            )
        if as_facts and name in plan.roles.keep:
            raise plan.refuse(
                key,
                "is kept exactly, and so would give back the dates that are broadened as facts.",
                f"Move it to facts, {_LEAVE_OUT}",
            )
        if name in plan.roles.quasi and plan.privacy.epsilon:
            raise plan.refuse(key, "cannot be both noised and moved with other dates.", "Leave the other dates out.")
        if settings.hierarchy or (
            (settings.widths or settings.pools_ends) and (action, name in plan.roles.quasi) != ("shift", True)
        ):
            raise plan.refuse(
                key, f'has labels for true dates, which action = "{action}" leaves none of.', "Remove those settings."
            )
    if plan.dated_facts and table.people < table.rows and not plan.links_people:
        raise plan.refuse(
            f"columns.{plan.roles.person}.action",
            "days since a patient's anchor are protected over all her rows, so those must be linked.",
            'Give it action = "pseudonymize", or leave the dates out.',
        )


def _require_time_used(plan: Plan, action: str, as_facts: bool) -> None:
    time, anchor = plan.first.time, plan.anchor
    if action == "days" and (time.start or time.end):
        raise plan.first.refuse("time", 'start and end are for action = "shift".', "Remove them.")
    if anchor and action == "shift" and as_facts and anchor[1] not in plan.tables[anchor[0]].dated_facts:
        raise plan.first.refuse(
            "time.anchor", "must be one of the shifted facts, or no reader could count from it.", "Name one of those."
        )


def find_undoing(table: Table, action: str) -> Iterator[tuple[str, str, str]]:
    """Each column that holds true dates, or a part or a length of the moved ones; what it does; and the remedy."""
    plan, rows = table.plan, np.arange(0, table.rows, 1 + table.rows // _ROWS_COMPARED)
    parts = [(name, part) for name in plan.dates for part in _list_parts(table, name, rows)]
    days = {name: read_days(table, name)[rows] for name in plan.dated_facts}
    lengths = {(one, other): pl.Series(days[one] - days[other]).fill_nan(None) for one, other in combinations(days, 2)}
    for name in plan.roles.shared:
        settings = plan.column(name)
        if settings.is_dated or settings.contains == "nothing-identifying":
            continue
        if _holds_dates(table.cells[name], settings):
            yield (
                name,
                f'holds true dates, which would undo action = "{action}" in the other columns.',
                f"Give it that action too, under facts or keep, {_LEAVE_OUT} If it is about no patient, give it "
                'contains = "nothing-identifying".',
            )
        cells = table.cells.coded(name).take(rows).text.str.strip_chars()
        for date in (date for date, part in parts if _is_recoding(cells, part)):
            yield (
                name,
                f'is a part of the true date in "{date}", which would undo action = "{action}".',
                "List it under identifier to leave it out.",
            )
        for pair in (
            pair for pair, own in lengths.items() if name not in plan.roles.facts and _is_recoding(cells, own)
        ):
            yield (
                name,
                f"is the exact length between {quoted(pair)}, which are broadened as facts.",
                f"Move it to facts, {_LEAVE_OUT}",
            )


def _holds_dates(cells: pl.Series, settings: ColumnSpec) -> bool:
    if settings.kind == "date":
        return True
    texts = cells.unique().str.strip_chars()
    texts = texts.filter(~looks_blank(texts, settings.missing) & ~texts.str.contains(NO_DATE)).head(_ROWS_COMPARED)
    dated = texts.str.contains(LOOKS_LIKE_DATE)
    if named_as_dates(words := spaced_name(cells.name)) or named_as_event(words):
        dated |= read_spans(texts)["days"].fill_null(366).lt(365) | are_digit_dates(texts)
    return 2 * dated.sum() > len(texts)


def _list_parts(table: Table, name: str, rows: Ints) -> list[pl.Series]:
    column = read_dated(table, name)
    days = (
        pl.Series(column.values[column.packed[rows]] // column.per_day).fill_nan(None).cast(pl.Int32).cast(pl.Date).dt
    )
    return [days.year(), days.quarter(), days.month(), days.day(), days.weekday(), days.to_string("%Y%m")]


def _is_recoding(cells: pl.Series, part: pl.Series) -> bool:
    """Whether each follows from the other, in enough rows that it is no chance."""
    pairs = pl.DataFrame({"cell": cells, "part": part}).drop_nulls().filter(pl.col("cell") != "")
    counts = pairs.group_by("cell", "part").len()
    agree = min(counts.group_by(by).agg(pl.col("len").max())["len"].sum() for by in ("cell", "part"))
    spare = pairs.height - max(
        pairs["cell"].n_unique(), pairs["part"].value_counts()["count"].to_numpy().max(initial=0)
    )
    return bool(spare >= _FEWEST_ROWS and pairs.height - agree <= (1 - _MOSTLY) * spare)
