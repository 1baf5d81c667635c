"""Writes times of day and durations alike, so that 36 hours never become 12."""

import polars as pl


def write_clock(microseconds: int, hour_digits: int = 2) -> str:
    """Hours, minutes and seconds, with as many decimals as there are."""
    seconds, rest = divmod(abs(microseconds), 10**6)
    decimals = f".{rest:06}".removesuffix("000") if rest else ""
    sign = "-" * (microseconds < 0)
    return f"{sign}{seconds // 3600:0{hour_digits}}:{seconds // 60 % 60:02}:{seconds % 60:02}{decimals}"


def write_durations(microseconds: pl.Series) -> pl.Series:
    distinct = microseconds.drop_nulls().unique()
    texts = pl.Series(map(write_clock, distinct), dtype=pl.String)
    return microseconds.replace_strict(distinct, texts, default=None, return_dtype=pl.String)
