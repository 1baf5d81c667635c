"""The steps of HIPAA's Safe Harbor, 45 CFR 164.514(b)(2), that a program can take, and a list of those it cannot."""

import datetime
import re
from typing import Any

import polars as pl

from cohortveil.clinical.identifiers import DATES, FREE_TEXT, KINDS, OTHER_NUMBERS, PLACES, looks_like
from cohortveil.core.cells import DATE_ANYWHERE, MONTH_NAME, looks_blank, natural_key
from cohortveil.core.errors import BadInput
from cohortveil.core.fields import Count, Texts
from cohortveil.core.roles import role_of
from cohortveil.core.safe_harbor import EARLY_YEARS, OLDEST, OLDEST_LABEL, RESTRICTED_ZIPS
from cohortveil.core.spec import locate
from cohortveil.groups.partition import Groups
from cohortveil.groups.recode import Recoding, Rewrite, untouched
from cohortveil.methods.base import Chance, Method, Options
from cohortveil.table.dates import read_dates
from cohortveil.table.kinds import name_words
from cohortveil.table.table import Table

_CLEAR = "nothing-identifying"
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
_MOST = 0.5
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
    restricted_zips: Texts = RESTRICTED_ZIPS


def safe_harbor(table: Table, options: SafeHarborOptions, chance: Chance) -> Recoding:
    """Cut ZIP codes to three digits and dates to years, and pool ages over 89, in every released column.

    Guarantees: nothing formal. Safe Harbor does not give k-anonymity.
    Assumes: the spec lists the direct identifiers. A column that looks like one, or like free text, stops the work.
    Leaves open: the items of the checklist, which only a person can confirm.
    """
    spec, roles = table.spec, role_of(table.spec.roles)
    _refuse_derived_codes(table)
    released = [name for name in table.cells.columns if roles[name] in ("quasi", "sensitive", "keep")]
    cells = {name: _filled(table, name) for name in released}
    found = {name: spec.column(name).contains or _recognize(table, cells[name]) for name in released}
    years = {name: _years(table, cells[name]) for name in released if found[name] == "date"}
    latest = (int(column.fill_null(0).to_numpy().max()) for column in years.values())
    reference = options.reference_year or max([datetime.date.today().year, *latest])

    rewrites = {column.name: untouched(column) for column in table.quasi}
    for name, kind in found.items():
        if kind == "date":
            last = reference - OLDEST
            text = years[name].cast(pl.String).set((years[name] <= last).fill_null(False), EARLY_YEARS.format(last))
        elif kind == "age":
            text = _ages(table, cells[name])
        elif kind == "zip":
            text = _zip_areas(table, cells[name], options.restricted_zips)
        else:
            continue
        rewrites[name] = Rewrite(text.fill_null(""), _CHANGES[kind])
    changed = {name: {"contains": kind} for name, kind in found.items() if kind in _CHANGES}
    future = (
        f"Some dates are in the future, so ages are reckoned as of {reference}. If that is wrong, set reference_year."
    )
    notes = (future,) if reference > datetime.date.today().year and not options.reference_year else ()
    figures = {"checklist": _checklist(table, found), "to_confirm": _to_confirm(table, found)}
    return Recoding(
        Groups(table.classes),
        rewrites,
        figures,
        notes,
        decided={"method": {"reference_year": reference}, "columns": changed},
    )


def _refuse_derived_codes(table: Table) -> None:
    for name, settings in table.spec.columns.items():
        if settings.action in ("pseudonymize", "mask", "shift"):
            raise BadInput(
                "Safe Harbor allows nothing derived from an identifier: no keyed hash, masked number or shifted date.",
                where=locate(table.spec, f"columns.{name}.action"),
                remedy='Use action = "code" for a random code, or remove the action.',
            )


def _filled(table: Table, name: str) -> pl.Series:
    cells = table.cells[name].str.strip_chars()
    return cells.set(looks_blank(cells, table.spec.column(name).missing), None)


def _recognize(table: Table, cells: pl.Series) -> str | None:
    """What a column holds. Where that is unclear but worrying, the work stops."""
    settings, words, filled = table.spec.column(cells.name), " ".join(name_words(cells.name)), cells.drop_nulls()
    suspect = looks_like(cells.fill_null(""))

    def mostly(pattern: str) -> bool:
        return bool(filled.str.contains(pattern).sum() > _MOST * len(filled))

    if settings.kind == "date" or (suspect != FREE_TEXT and filled.str.contains(DATE_ANYWHERE).any()):
        return "date"
    if settings.hierarchy == "zip" or re.search(r"zip|zcta|post ?(al|code)", words):
        return "zip"
    if settings.hierarchy == "age" or re.search(r"\bage(?!n)", words):
        return "age"
    if re.search(r"birth|born|\b(dob|yob|date)|year|yr", words) and mostly(r"^[12][0189]\d\d(\.0)?$"):
        return "date"
    if not suspect and mostly(r"^\d{5}(-\d{4})?$"):
        suspect = "ZIP codes"
    if not suspect and len(filled) and re.search(r"birth|born|\b(dob|yob|date|timestamp|month\b)|date\b", words):
        suspect = "dates, or parts of dates"
    if suspect:
        raise BadInput(
            f"looks like {suspect}, which Safe Harbor does not let through.",
            where=table.source.locate(cells.name),
            remedy=f'List it under identifier. Or say what it holds: contains = "zip", "date", "age" or "{_CLEAR}".',
        )
    return None


def _require(table: Table, cells: pl.Series, read: pl.Series, what: str) -> pl.Series:
    unread = cells.is_not_null() & read.is_null()
    if unread.any():
        raise BadInput(
            f"not {what}.",
            where=table.source.locate(cells.name, unread.arg_true()[0]),
            remedy=f'Correct the cell or list it under missing, or give the column contains = "{_CLEAR}".',
        )
    return read


def _years(table: Table, cells: pl.Series) -> pl.Series:
    settings = table.spec.column(cells.name)
    if "%y" in (settings.format or ""):
        raise BadInput(
            "a year of two digits cannot show who is over 89.",
            where=table.source.locate(cells.name),
            remedy="Export the dates with four-digit years, or list the column under identifier.",
        )
    text = read_dates(cells, settings, table.source).text() if settings.format else cells
    years = text.str.extract_groups(_YEAR).struct.unnest().select(pl.coalesce(pl.all())).to_series().cast(pl.Int64)
    return _require(table, cells, years, "a date with a four-digit year, in a usual spelling or the column's format")


def _ages(table: Table, cells: pl.Series) -> pl.Series:
    """A band counts by its lower end, and ">89" as 90. "<95" could be either, so it is no age."""
    keys = {label: natural_key(label) for label in cells.drop_nulls().unique() if re.search(_AGE, label, re.ASCII)}
    old = {
        label: key[0] >= OLDEST or key[:2] == (OLDEST - 1, 1)
        for label, key in keys.items()
        if key and not (key[0] >= OLDEST and key[1] < 0)
    }
    pooled = _require(table, cells, cells.replace_strict(old, default=None, return_dtype=pl.Boolean), "an age in years")
    return cells.set(pooled.fill_null(False), OLDEST_LABEL)


def _zip_areas(table: Table, cells: pl.Series, restricted: tuple[str, ...]) -> pl.Series:
    # Among longer codes, one of three digits has lost its leading zeros.
    rest = "" if (cells.str.len_chars() == 3).all() else r"[0-9]{2}(?:[- ]?[0-9]{4}|\.0)?"
    areas = cells.str.extract(rf"^([0-9]{{3}}){rest}$")
    _require(table, cells, areas, "a ZIP code as long as the others (leading zeros may have been lost)")
    return areas.set(areas.is_in([area.zfill(3) for area in restricted]).fill_null(False), "000")


def _checklist(table: Table, found: dict[str, str | None]) -> list[dict[str, Any]]:
    roles = role_of(table.spec.roles)
    done: dict[str, list[str]] = {kind: [] for kind in KINDS}
    for name, role in roles.items():
        if role in ("identifier", "person"):
            kind, coded = looks_like(table.cells[name], most=500), table.spec.column(name).action == "code"
            done[kind if kind in done else OTHER_NUMBERS].append(f"{name}: {'random codes' if coded else 'left out'}")
        elif found[name] in _CHANGES:
            what = {"zip": "three digits", "date": "years", "age": "pooled over 89"}[str(found[name])]
            done[PLACES if found[name] == "zip" else DATES].append(f"{name}: {what}")
    return [{"kind": kind, "done": steps} for kind, steps in done.items()]


def _to_confirm(table: Table, found: dict[str, str | None]) -> list[str]:
    vouched = [
        f'"{name}" identifies nobody: the spec says so, and it was not checked.'
        for name in found
        if found[name] == _CLEAR
    ]
    return [*vouched, *_ALWAYS_CONFIRM]


SAFE_HARBOR = Method(
    "safe-harbor",
    safe_harbor,
    SafeHarborOptions,
    meets=frozenset(),
    needs=None,
    kind="safe-harbor",
    writes_labels=False,
)
