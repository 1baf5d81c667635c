"""Looks in a written file for what Safe Harbor's steps should have removed."""

from collections.abc import Iterator

import polars as pl

from cohortveil.core.cells import DATE_ANYWHERE
from cohortveil.core.errors import quoted
from cohortveil.core.results import Check
from cohortveil.core.safe_harbor import EARLY_YEARS, OLDEST, OLDEST_LABEL, columns_holding, examined_columns
from cohortveil.core.spec import Spec
from cohortveil.core.store import Cells


def checks(file: Cells, spec: Spec) -> Iterator[Check]:
    options = spec.method.model_extra or {}
    last = options["reference_year"] - OLDEST
    restricted = [area.zfill(3) for area in options["restricted_zips"]]
    dates = ages = zips = 0
    for name in examined_columns(spec):
        cells, contains = file[name].filter(file[name] != ""), spec.column(name).contains
        if contains == "date":
            year = cells.str.extract(r"^(\d{4})$").cast(pl.Int64).fill_null(last)
            dates += int(((year <= last) & (cells != EARLY_YEARS.format(last))).sum())
        elif contains == "age":
            first_number = cells.str.extract(r"([0-9]+(?:\.[0-9]+)?)").cast(pl.Float64).fill_null(OLDEST)
            ages += int(((first_number >= OLDEST) & (cells != OLDEST_LABEL)).sum())
        elif contains == "zip":
            zips += int((~cells.str.contains(r"^\d{3}$") | (cells.is_in(restricted) & (cells != "000"))).sum())
        if contains in (None, "age"):
            dates += int(cells.str.contains(DATE_ANYWHERE).sum())
    years = _say(spec, "date", "dates", f"every cell is a year, and years up to {last} are pooled")
    spelt = "No cell of a column that is not vouched for is spelt like a date with its month."
    yield Check("dates", 0, dates, not dates, f"{years} {spelt}")
    yield Check("ages", 0, ages, not ages, _say(spec, "age", "ages", "every age over 89 is pooled"))
    yield Check("zips", 0, zips, not zips, _say(spec, "zip", "ZIP codes", "every cell is 000 or an unrestricted area"))


def _say(spec: Spec, contains: str, what: str, checked: str) -> str:
    names = columns_holding(spec, contains)
    return f"In {quoted(names)}, {checked}." if names else f"No column was taken for {what}."
