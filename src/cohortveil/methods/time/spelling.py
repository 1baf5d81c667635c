"""Writes a shifted date as finely as it was given, and with its time as that was spelt."""

import numpy as np
import polars as pl

from cohortveil.cohort import Column, Floats
from cohortveil.cohort.column import write_dates
from cohortveil.cohort.partial_dates import read_spans
from cohortveil.spec import TablePlan

_CLOCK = r"([ T:]\d\d?:\d\d.*)$"
_ZONE = r" ?((?:UTC|GMT)?[+-]\d\d?(?::?\d\d)?|[A-Z]{2,3}T|UTC|Z)(?: [A-Z]{3,4}|\[.+\])?$"
_LONGEST_MONTH = 31


def spell_like(days: Floats, cells: pl.Series, true: Column) -> pl.Series:
    """In ISO 8601's order. `cells` are the true dates as they were written, and `true` as they were read."""
    cells, dates = cells.str.strip_chars(), write_dates(pl.Series(days).fill_nan(None), timed=False)
    lengths = read_spans(cells)["days"]
    clock = cells.str.extract(_CLOCK).str.replace("^:", " ")
    if clock.str.extract(_ZONE).drop_nulls().n_unique() > 1:  # Summer time would give the season.
        clock = clock.str.replace(_ZONE, "")
    if true.timed:  # Digits alone, or a spreadsheet's number, have no spelling to keep.
        clock = clock.fill_null(true.text().str.slice(10).replace(" 00:00:00", ""))
    width = pl.when(lengths > _LONGEST_MONTH).then(4).when(lengths.is_not_null()).then(7).otherwise(10)
    text = pl.select(pl.lit(dates).str.head(width) + clock.fill_null("")).to_series()
    return text.set(pl.Series(np.isnan(days)), "").alias(cells.name)


def say_moved(plan: TablePlan) -> str:
    """What was done to its dates, for the researcher."""
    if plan.column(plan.dates[0]).action == "days":
        anchor = f"earliest {plan.time.anchor}" if plan.time.anchor else "first event"
        return f"Whole days since the patient's {anchor}{', which is day 1' * plan.time.first_day}."
    return (
        f"Moved forward by 1 to {plan.privacy.max_shift_days:,} days, alike for all of a patient's dates; blank where "
        "that takes it too near the extract's start, or past its end."
    )
