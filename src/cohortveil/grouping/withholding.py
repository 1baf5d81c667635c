"""How a withheld cell is written where a standard has no room for `*`."""

import polars as pl

from cohortveil.spec import ColumnSpec
from cohortveil.text.notation import ANY


def spell_withheld(texts: pl.Series, settings: ColumnSpec) -> pl.Series:
    """That only merges labels, so every crowd stays at least as large."""
    if settings.withheld is None:
        return texts
    ranges = texts.str.starts_with("[") & (settings.type == "number" or settings.is_dated)
    return texts.set((texts == ANY) | ranges, settings.withheld)
