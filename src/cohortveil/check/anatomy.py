"""Measures an anatomy release on both of its files."""

import polars as pl

from cohortveil.core.errors import RuleNotMet
from cohortveil.core.layout import COUNT, GROUP, SENSITIVE


def joined(data: pl.DataFrame, values: pl.DataFrame, name: str) -> pl.DataFrame:
    """The data with each group's values dealt out among its rows, provided that the two files agree."""
    try:
        counts = values.select(GROUP, name, pl.col(COUNT).cast(pl.UInt32))
        sizes = counts.group_by(GROUP).agg(pl.col(COUNT).cast(pl.Int64).sum()).sort(GROUP)
        agree = values.width == 3 and sizes.rows() == data.group_by(GROUP).len().sort(GROUP).rows()
    except pl.exceptions.PolarsError:
        agree = False
    if not agree or name in data.columns:
        raise RuleNotMet("does not match the groups of the data file.", where=SENSITIVE)
    dealt = counts.filter(pl.col(COUNT) > 0).select(GROUP, pl.col(name).repeat_by(COUNT)).explode(name).sort(GROUP)
    places = data[GROUP].rank("ordinal") - 1
    return data.with_columns(dealt[name].gather(places))


def best_guess(counts: pl.DataFrame) -> float:
    """The largest share that one value has of a group's known values."""
    shares = counts.drop_nulls().group_by("class").agg(pl.col("rows").max() / pl.col("rows").sum())
    return float(shares["rows"].to_numpy().max(initial=0.0))
