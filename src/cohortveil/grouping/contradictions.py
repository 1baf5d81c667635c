"""Counts the released rows that break a relation which held in every row of the input."""

from typing import Literal, NamedTuple

import numpy as np

from cohortveil.cohort import Column, Floats, Table
from cohortveil.grouping.recode import Recoding
from cohortveil.grouping.relations import find_flags, find_orders, released_dates


class Broken(NamedTuple):
    kind: Literal["order", "flag"]
    """The first column's date is after the second's; or the first has a date, and the second lacks its flag."""
    first: str
    second: str
    rows: int


def count_broken_relations(table: Table, recoding: Recoding) -> list[Broken]:
    """Only the relations that some row breaks. A blank, a range, a broader label or `*` breaks none."""

    def released(column: Column) -> Floats:
        new = recoding.columns.get(column.name)
        return (column.numbers if new is None else new.coded.by_row(column.read(new.texts)))[recoding.groups.kept]

    dates, found = released_dates(table), []
    for order in find_orders(dates, recoding.columns):
        rows = order.gaps(released(order.earlier), released(order.later)) < 0
        found.append(Broken("order", order.earlier.name, order.later.name, int(rows.sum())))
    for date, flag, code in find_flags(table, dates, recoding.columns):
        flags = released(flag)
        rows = ~np.isnan(released(date)) & ~np.isnan(flags) & (flags != flag.values[code])
        found.append(Broken("flag", date.name, flag.name, int(rows.sum())))
    return [broken for broken in found if broken.rows]
