"""The steps of HIPAA's Safe Harbor, 45 CFR 164.514(b)(2), that a program can take, and a list of those it cannot."""

import datetime
import json
import re
from typing import Any

import polars as pl

from cohortveil.cohort import Table
from cohortveil.cohort.dates import read_dates
from cohortveil.grouping import Groups, Recoding, Rewrite, untouched
from cohortveil.guarantees.safe_harbor import CUT_SHORT
from cohortveil.methods.base import Method, Options, Randomness
from cohortveil.runtime import BadInput, quoted
from cohortveil.spec import TablePlan, role_of
from cohortveil.spec.fields import Count, Texts
from cohortveil.spec.safe_harbor import EARLY_YEARS, OLDEST, OLDEST_LABEL, RESTRICTED_ZIPS, VOUCHED
from cohortveil.spec.time import TIME_ACTIONS
from cohortveil.text.notation import MONTH_NAME, natural_key
from cohortveil.vocabulary.identifiers import DATES, KINDS, OTHER_NUMBERS, PLACES, looks_like
from cohortveil.vocabulary.safe_harbor import filled_cells, recognize_cut, refuse_unknown_columns

_TIME = r"(?:[ T]\d\d?:\d\d[\d:.+\- APMZ]*)?"
_YEAR = (
    rf"^([12][01789]\d\d)(?:[-/.]\d\d?(?:[-/.]\d\d?)?{_TIME}|(?:(?:0[1-9]|1[0-2])[0-3]\d(?:T?\d{{4,6}})?)?(?:\.0)?)$"
    rf"|^(?:\d\d?[-/. ]?)?(?:\d\d?[-/.]|{MONTH_NAME}[- ]?(?:\d\d?(?:st|nd|rd|th)?,? )?)([12][01789]\d\d){_TIME}$"
)
_YEARS = r"\d{1,3}(?:\.\d+)?"
_AGE = (
    rf"(?i)^[\[(]?(?:[<>]=?|under|over)? ?{_YEARS}(?: ?(?:-|,|to) ?{_YEARS})?[\])+]?"
    r" ?(?:y|yrs?|years?)?(?: ?(?:or|and) (?:older|over))?$"
)
_LONGEST_LIFE = 130
_LOWEST_ZIP = "500"
_CHANGES = {
    "date": "The year alone. Years that could imply an age over 89 are pooled.",
    "age": f"As written, but ages over 89 are {OLDEST_LABEL}.",
    "zip": "The first three digits, or 000 where that area has few people.",
}
_ALWAYS_CONFIRM = (
    "No kept column holds any of the 18 kinds, of the patient or of relatives, employers or household members.",
    "You do not know of any way in which what is left could identify someone, alone or with other information.",
    "The list of restricted ZIP areas matches the current census.",
    "No age, taken with the years in the same or a linked row, implies an age over 89.",
)


class SafeHarborOptions(Options):
    reference_year: Count | None = None
    """Years up to 90 before it are pooled. By default it is this year, or the latest in the data if that is later."""
    restricted_zips: Texts = RESTRICTED_ZIPS
    """By default the 23 areas of 20,000 people or fewer in the 2000 or 2010 census. The rule asks for the current
    census."""
    zip_areas: Texts = ()
    """The columns that hold only the first three digits of ZIP codes."""


def safe_harbor(table: Table, options: SafeHarborOptions, randomness: Randomness) -> Recoding:
    """Cut ZIP codes to three digits and dates to years, and pool ages over 89, in every released column.

    Guarantees: nothing formal. Safe Harbor does not give k-anonymity.
    Assumes: every other column has passed `vocabulary.safe_harbor.refuse_unknown_columns`.
    Leaves open: the items of the checklist, which only a person can confirm.
    """
    cells = {name: filled_cells(table, name) for name in table.plan.roles.shared}
    found = {name: recognize_cut(table, cells[name]) for name in cells}
    years = {name: _years(table, cells[name]) for name in cells if found[name] == "date"}
    latest = (int(column.fill_null(0).to_numpy().max()) for column in years.values())
    reference = options.reference_year or max([datetime.date.today().year, *latest])
    last = reference - OLDEST
    if years and options.reference_year:
        _refuse_years_far_apart(table, years, last)

    rewrites = {column.name: untouched(column) for column in table.quasi}
    for name, kind in found.items():
        if kind == "date":
            text = years[name].cast(pl.String).set((years[name] <= last).fill_null(False), EARLY_YEARS.format(last))
        elif kind == "age":
            text = _ages(table, cells[name])
        elif kind == "zip":
            text = _zip_areas(table, cells[name], options)
        else:
            continue
        rewrites[name] = Rewrite(text.fill_null(""), _CHANGES[kind])
    changed = {name: {"contains": kind} for name, kind in found.items() if kind in _CHANGES}
    future = (
        f"Some dates are in the future, so ages are reckoned as of {reference}. If that is wrong, set reference_year."
    )
    notes = (future,) if reference > datetime.date.today().year and not options.reference_year else ()
    figures = {"checklist": _checklist(table, found), "to_confirm": _to_confirm(found)}
    areas = [name for name in cells if found[name] == "zip" and _is_cut_already(cells[name], options)]
    settled = {"reference_year": reference, "zip_areas": areas}
    return Recoding(Groups(table.classes), rewrites, figures, notes, {"method": settled, "columns": changed})


def _vet(table: Table, stated: TablePlan) -> None:
    refuse_unknown_columns(table, stated)
    for name, settings in table.plan.columns.items():
        if settings.action in ("pseudonymize", "mask", *TIME_ACTIONS):
            raise table.plan.refuse(
                f"columns.{name}.action",
                "Safe Harbor allows nothing derived from an identifier: no keyed hash, masked number or moved date.",
                'Use action = "code" for a random code, or remove the action.',
            )


def _require(table: Table, cells: pl.Series, read: pl.Series, what: str, remedy: str = "") -> pl.Series:
    remedy = remedy or "Correct the cell or list it under missing, or list the column under identifier."
    table.origin.refuse_any(cells.is_not_null() & read.is_null(), f"not {what}.", remedy)
    return read


def _years(table: Table, cells: pl.Series) -> pl.Series:
    settings = table.plan.column(cells.name)
    if "%y" in (settings.format or ""):
        raise BadInput(
            "a year of two digits cannot show who is over 89.",
            where=table.origin.locate(cells.name),
            remedy="Export the dates with four-digit years, or list the column under identifier.",
        )
    text = read_dates(cells, settings, table.origin).text() if settings.format else cells
    years = text.str.extract_groups(_YEAR).struct.unnest().select(pl.coalesce(pl.all())).to_series().cast(pl.Int64)
    return _require(table, cells, years, "a date with a four-digit year, in a usual spelling or the column's format")


def _ages(table: Table, cells: pl.Series) -> pl.Series:
    """A band counts by its lower end, and ">89" as 90. "<95" could be either, so it is no age."""
    labels = (label for label in cells.drop_nulls().unique() if re.search(_AGE, label, re.ASCII))
    read = {label: natural_key(label.replace(",", ", ")) for label in labels}  # [90,100) holds no thousands.
    keys = {label: key for label, key in read.items() if key and key[0] <= _LONGEST_LIFE}
    _refuse_bands_past_oldest(table, cells, keys)
    old = {
        label: key[0] >= OLDEST or key[:2] == (OLDEST - 1, 1)
        for label, key in keys.items()
        if not (key[0] >= OLDEST and key[1] < 0)
    }
    pooled = _require(table, cells, cells.replace_strict(old, default=None, return_dtype=pl.Boolean), "an age in years")
    return cells.set(pooled.fill_null(False), OLDEST_LABEL)


def _refuse_bands_past_oldest(table: Table, cells: pl.Series, keys: dict[str, tuple[float, ...]]) -> None:
    """Beside a band of 85 to 94, the pooled ages would be known to be 95 or more."""
    if any(key[0] >= OLDEST for key in keys.values()):
        table.origin.refuse_any(
            cells.is_in([label for label, key in keys.items() if key[0] < OLDEST < key[-1]]),
            "a band runs past 90, so the band above it would tell ages over 89 apart.",
            "Merge the two bands, or list the column under identifier.",
        )


def _refuse_years_far_apart(table: Table, years: dict[str, pl.Series], last: int) -> None:
    """A `reference_year` before a patient's latest date would leave her year of birth unpooled at 90 or more."""
    rows = pl.concat(pl.DataFrame({"person": table.person, "year": each}) for each in years.values())
    year = pl.col("year")
    spans = rows.filter(year > last).group_by("person").agg(span=year.max() - year.min())
    if (spans["span"] >= OLDEST).any():
        raise table.plan.refuse(
            "method.reference_year",
            "is so early that a patient's years would show an age over 89.",
            "Remove it, or list the column with the late dates under identifier.",
        )


def _is_cut_already(cells: pl.Series, options: SafeHarborOptions) -> bool:
    """Whether codes of three digits are areas. Puerto Rico's whole codes, stored as numbers, have three digits too."""
    named = re.search(r"(?i)3|three|prefix", cells.name)
    shown = cells.str.starts_with("0").any() or (cells < _LOWEST_ZIP).all()
    return (cells.str.len_chars() == 3).all() and bool(named or shown or cells.name in options.zip_areas)


def _zip_areas(table: Table, cells: pl.Series, options: SafeHarborOptions) -> pl.Series:
    rest = "" if _is_cut_already(cells, options) else r"[0-9]{2}(?:[- ]?[0-9]{4}|\.0)?"
    areas = cells.str.extract(rf"^([0-9]{{3}}){rest}$")
    remedy = (
        "Export the codes as text, with all five digits. If the column holds only their first three, add "
        f"zip_areas = [{json.dumps(cells.name, ensure_ascii=False)}] under [method]."
    )
    _require(table, cells, areas, "a ZIP code of five or nine digits (leading zeros may have been lost)", remedy)
    return areas.set(areas.is_in([area.zfill(3) for area in options.restricted_zips]).fill_null(False), "000")


def _checklist(table: Table, found: dict[str, str | None]) -> list[dict[str, Any]]:
    roles = role_of(table.plan.roles)
    done: dict[str, list[str]] = {kind: [] for kind in KINDS}
    for name, role in roles.items():
        if role in ("identifier", "person"):
            kind, coded = looks_like(table.cells[name], most=500), table.plan.column(name).action == "code"
            done[kind if kind in done else OTHER_NUMBERS].append(f"{name}: {'random codes' if coded else 'left out'}")
        elif found[name] in _CHANGES:
            what = {"zip": "three digits", "date": "years", "age": "pooled over 89"}[str(found[name])]
            done[PLACES if found[name] == "zip" else DATES].append(f"{name}: {what}")
    return [{"kind": kind, "done": steps} for kind, steps in done.items()]


def _to_confirm(found: dict[str, str | None]) -> list[str]:
    vouched = [
        f'"{name}" identifies nobody: the spec says so, and it was not checked.'
        for name in found
        if found[name] == VOUCHED
    ]
    uncut = [name for name in found if found[name] is None]
    recognized = [f"These hold findings or traits, and nothing else: {quoted(uncut, len(uncut))}."] if uncut else []
    return [*vouched, *recognized, *_ALWAYS_CONFIRM]


SAFE_HARBOR = Method(
    "safe-harbor",
    safe_harbor,
    SafeHarborOptions,
    meets=frozenset(),
    needs=None,
    guarantee=CUT_SHORT,
    writes_labels=False,
    vet=_vet,
    description="The listed identifiers were removed, and the columns taken for dates, ages or ZIP codes cut short.",
    offer=(
        "Safe Harbor's list",
        "Removes the identifiers on the US list, and cuts dates and ZIP codes short. It promises no crowd.",
    ),
)
