"""What each column is under Safe Harbor. The rule is closed: one that is not cut, recognized or vouched for stops."""

import json
import re

import polars as pl

from cohortveil.cohort import Table, name_words
from cohortveil.spec import TablePlan, role_of
from cohortveil.spec.safe_harbor import VOUCHED
from cohortveil.text.notation import DATE_ANYWHERE, looks_blank
from cohortveil.vocabulary.direct import direct_identifier
from cohortveil.vocabulary.findings import UNRECOGNIZED, object_to_finding
from cohortveil.vocabulary.identifiers import FREE_TEXT, looks_like

_EVENT = "(adm|admit|admission|dx|diagnosis|death|discharge|visit|onset|baseline|index|surgery|enroll?ment|entry|event)"
_AGE_IN_YEARS = (
    rf"(pt|pat|patient|current|anchor|{_EVENT})?age((at)?{_EVENT}|(in)?(years?|yrs?|y))*"
    r"(?P<bands>group|grp|band|range|bracket|cat|category)?"
)
_MOST_BANDS = 30
_BY_PATTERN = "is taken by a pattern"
_NAMED_LIKE = {
    "an age, but may not be in years": r"\bage(?!n)",
    "dates, or parts of dates": r"birth|born|date\b|\b(dob|yob|date|dt|time|timestamp|(mo|mon|mth|wk|qtr|dow|doy)\b"
    r"|month|week|quarter|season|days?\b)",
    "places smaller than a state": r"\b(residence|place|location|area|region|district|ward|site|facility|clinic)\b",
    "an identifying number": r"\b(id|no|nr|nbr|num|number|key)$",
}


def filled_cells(table: Table, name: str) -> pl.Series:
    """Trimmed, and null where they look blank."""
    cells = table.cells[name].str.strip_chars()
    return cells.set(looks_blank(cells, table.plan.column(name).missing), None)


def recognize_cut(table: Table, cells: pl.Series) -> str | None:
    """The column's `contains`: as the spec gives it, or else "date", "zip" or "age" if it plainly holds those."""
    settings, filled = table.plan.column(cells.name), cells.drop_nulls()
    words = " ".join(name_words(cells.name))
    if settings.contains:
        return settings.contains
    if settings.kind == "date" or (filled.str.contains(DATE_ANYWHERE).any() and looks_like(filled) != FREE_TEXT):
        return "date"
    if settings.hierarchy == "zip" or re.search(r"zip|zcta|post ?(al|code)", words):
        return "zip"
    if settings.hierarchy == "age" or _holds_ages(filled):
        return "age"
    named = re.search(r"birth|born|\b(dob|yob|date)|year|yr", words)
    return "date" if named and _mostly(filled, r"^[12][0189]\d\d(\.0)?$") else None


def refuse_unknown_columns(table: Table, plan: TablePlan) -> None:
    """`plan` has the roles as the steward wrote them. All the columns are named at once, with what to write."""
    named = role_of(plan.roles)
    objections = {
        name: objection
        for name in table.plan.roles.shared
        if not table.plan.column(name).contains
        and (objection := _object_to(table, name) or (None if name in named else _BY_PATTERN))
    }
    if not objections:
        return
    remedy = []
    if _BY_PATTERN in objections.values():
        remedy.append("Name each column that a pattern takes under its role.")
    if {*objections.values()} - {_BY_PATTERN}:
        remedy.append(
            f"List {'the others' if remedy else 'each'} under identifier to leave it out. Or say under [columns] what "
            f'it holds: contains = "date", "zip" or "age" (in years) has it cut short, and "{VOUCHED}" releases it as '
            "written, on your word."
        )
    if lines := [
        f'{_as_key(n)}.contains = "{VOUCHED}"' for n, objection in objections.items() if objection == UNRECOGNIZED
    ]:
        remedy.append("Write these only for columns that hold no part of a date, age, place or identifying number:")
    listed = "".join(f'\n  "{name}" {objection}.' for name, objection in objections.items())
    raise plan.refuse(
        "roles",
        f"Safe Harbor releases only columns that are named in the spec, and whose contents are known.{listed}",
        "\n  ".join([" ".join(remedy), *lines]),
    )


def _object_to(table: Table, name: str) -> str | None:
    cells = filled_cells(table, name)
    if name in table.plan.derived or recognize_cut(table, cells):
        return None
    text, filled = cells.fill_null(""), cells.drop_nulls()
    if kind := looks_like(text) or direct_identifier(text, table.origin.variables.get(name)):
        return f"looks like {kind}"
    words = " ".join(name_words(name))
    if _mostly(filled, r"^\d{5}(-\d{4})?$") and not re.search(r"\b(cpt|icd|cost|charge|income|salary)", words):
        return "looks like ZIP codes, record numbers or counts of days"
    objection = object_to_finding(filled, table.plan.column(name))
    kinds = (kind for kind, pattern in _NAMED_LIKE.items() if objection == UNRECOGNIZED and re.search(pattern, words))
    return next((f"is named like {kind}" for kind in kinds), objection)


def _holds_ages(filled: pl.Series) -> bool:
    """Bands that are numbered 1, 2, 3 could tell 90 from 95 unseen."""
    named = re.fullmatch(_AGE_IN_YEARS, re.sub(r"[\W_]", "", filled.name.lower()))
    numbers = filled.cast(pl.Float64, strict=False).drop_nulls()
    return bool(named and not (named["bands"] and len(numbers) and (numbers <= _MOST_BANDS).all()))


def _mostly(filled: pl.Series, pattern: str) -> bool:
    return bool(filled.str.contains(pattern).sum() > len(filled) / 2)


def _as_key(name: str) -> str:
    return name if re.fullmatch(r"[\w-]+", name, re.ASCII) else json.dumps(name, ensure_ascii=False)
