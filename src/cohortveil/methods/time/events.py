"""A cohort's true dates, and each patient's anchor."""

import re
from collections.abc import Iterable, Mapping

import numpy as np
import polars as pl

from cohortveil.cohort import Column, Floats, Ints, Table, read_column
from cohortveil.spec.time import is_birth
from cohortveil.text.glossary import in_english

_STARTS = re.compile(r"(?i)adm|visit|encounter|start|stdt|begin|arriv|service|index")
_NEARLY_AS_FULL = 0.9

Days = Mapping[str, Floats]
"""By column, each row's day since 1970; NaN for a blank."""


def read_dated(table: Table, name: str) -> Column:
    """A column of dates, whatever its role."""
    settings = table.plan.column(name).model_copy(update={"type": "date", "action": "days"})
    typed = table.typed.get(name)
    return typed if typed and typed.kind == "date" else read_column(table.cells[name], settings, table.origin)[0]


def read_days(table: Table, name: str) -> Floats:
    column = read_dated(table, name)
    return column.numbers // column.per_day


def read_moved(table: Table, name: str) -> Floats:
    """The same, once the dates are days since the anchor or shifted."""
    if name in table.typed:
        return table.typed[name].numbers
    if table.plan.column(name).action == "days":
        return table.cells[name].cast(pl.Float64, strict=False).to_numpy()
    day = (table.cells[name].str.head(10) + "-07-02").str.replace(r"^(\d{4}-\d\d)-07-02$", "$1-16").str.head(10)
    return day.str.to_date("%Y-%m-%d", strict=False).cast(pl.Float64).to_numpy()


def order_events(days: Days) -> list[str]:
    """The columns that are no birth. First comes the one that dates a row: as full as any, and named as a start or
    else the earliest. The others follow in their usual order."""
    filled = {name: np.count_nonzero(~np.isnan(own)) for name, own in days.items() if not is_birth(name)}
    if not (names := [name for name, count in filled.items() if count]):
        return []
    earliest = np.fmin.reduce([days[name] for name in names])
    names.sort(key=lambda name: np.nanmean(days[name] - earliest))
    full = [name for name in names if filled[name] >= _NEARLY_AS_FULL * max(filled.values())]
    lead = next((name for name in full if _STARTS.search(in_english(name))), full[0])
    return [lead, *(name for name in names if name != lead)]


def find_earliest(people: int, events: Iterable[tuple[Ints, Floats]]) -> Floats:
    """For each person, from the owners and days of some columns; NaN if she has none."""
    found = np.full(people, np.nan)
    for owners, days in events:
        np.fmin.at(found, owners, days)
    return found
