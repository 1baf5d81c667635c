"""Safe Harbor's steps: what they should have removed from the written file, and what rests on the steward's word."""

from collections.abc import Iterator

import polars as pl

from cohortveil.check.results import Check
from cohortveil.guarantees.base import Guarantee, WrittenTable
from cohortveil.risk.results import Assessment
from cohortveil.runtime import quoted
from cohortveil.spec import ColumnSpec, TablePlan
from cohortveil.spec.safe_harbor import EARLY_YEARS, OLDEST, OLDEST_LABEL, VOUCHED, columns_holding
from cohortveil.storage.cells import Cells
from cohortveil.text.notation import DATE_ANYWHERE

_CUTS = {
    "date": "dates were cut to years in {}",
    "age": "ages over 89 were pooled in {}",
    "zip": "ZIP codes were cut to three digits in {}",
}


class SafeHarbor(Guarantee):
    kind = "safe-harbor"
    cuts_identifiers = True

    def plan_written(self, plan: TablePlan) -> TablePlan:
        """A column that was cut holds mere labels."""
        cut = {n: ColumnSpec(type="category", contains=c.contains) for n, c in plan.columns.items() if c.is_cut}
        return plan.with_columns(cut)

    def check(self, table: WrittenTable) -> Iterator[Check]:
        yield from super().check(table)
        yield from _check_cuts(table.cells, table.plan)

    def state(self, plan: TablePlan, after: Assessment) -> str:
        steps = [words.format(quoted(names)) for kind, words in _CUTS.items() if (names := columns_holding(plan, kind))]
        done = "; ".join(steps) or "no column was taken for dates, ages or ZIP codes, so none was cut"
        return f"Under Safe Harbor, {done}. A person must confirm the rest."

    def list_limits(self, plan: TablePlan, after: Assessment) -> Iterator[str]:
        if vouched := columns_holding(plan, VOUCHED):
            yield (
                "Released on the steward's word alone, and not checked for dates, ages, places or identifiers: "
                f"{quoted(vouched, len(vouched))}."
            )
        if recognized := columns_holding(plan, None):
            yield (
                "Released uncut, as they look like findings or traits. That they hold nothing else rests on the "
                f"steward's word: {quoted(recognized, len(recognized))}."
            )
        if columns_holding(plan, "age") and columns_holding(plan, "date"):
            yield "Ages were not held against years. An age, with an earlier and a later year, can imply one over 89."
        yield "This is no finding of compliance."
        yield from super().list_limits(plan, after)


CUT_SHORT = SafeHarbor()


def _check_cuts(file: Cells, plan: TablePlan) -> Iterator[Check]:
    options = plan.method.model_extra or {}
    last = options["reference_year"] - OLDEST
    restricted = [area.zfill(3) for area in options["restricted_zips"]]
    dates = ages = zips = 0
    for name in plan.roles.shared:
        cells, contains = file[name].filter(file[name] != ""), plan.column(name).contains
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
    years = _say(plan, "date", "dates", f"every cell is a year, and years up to {last} are pooled")
    spelt = "No cell of a column that is not vouched for is spelt like a date with its month."
    yield Check("dates", 0, dates, not dates, f"{years} {spelt}")
    yield Check("ages", 0, ages, not ages, _say(plan, "age", "ages", "every age over 89 is pooled"))
    yield Check("zips", 0, zips, not zips, _say(plan, "zip", "ZIP codes", "every cell is 000 or an unrestricted area"))


def _say(plan: TablePlan, contains: str, what: str, checked: str) -> str:
    names = columns_holding(plan, contains)
    return f"In {quoted(names)}, {checked}." if names else f"No column was taken for {what}."
