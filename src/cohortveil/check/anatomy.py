"""Measures an anatomy release on both of its files."""

import polars as pl

from cohortveil.core.errors import RuleNotMet
from cohortveil.core.layout import COUNT, GROUP, SENSITIVE
from cohortveil.core.store import Cells


def joined(data: Cells, values: Cells, name: str) -> Cells:
    """The data with each group's values dealt out among its rows, provided that the two files agree."""
    try:
        counts = values.frame().select(GROUP, name, pl.col(COUNT).cast(pl.UInt32))
        sizes = counts.group_by(GROUP).agg(pl.col(COUNT).cast(pl.Int64).sum()).sort(GROUP)
        agree = values.width == 3 and sizes.rows() == data[GROUP].value_counts().sort(GROUP).rows()
    except (pl.exceptions.PolarsError, KeyError):
        agree = False
    if not agree or name in data.columns:
        raise RuleNotMet("does not match the groups of the data file.", where=SENSITIVE)
    dealt = counts.filter(pl.col(COUNT) > 0).select(GROUP, pl.col(name).repeat_by(COUNT)).explode(name).sort(GROUP)
    places = data[GROUP].rank("ordinal") - 1
    return data.with_columns([dealt[name].gather(places)])
