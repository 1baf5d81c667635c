"""Reads people's decisions from a table, a folder or a plain list."""

import datetime
import os
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import field
from pathlib import Path
from typing import NoReturn

import polars as pl
from pydantic import ValidationError

from cohortveil.cohort import Origin
from cohortveil.cohort.dates import read_dates
from cohortveil.cohort.people import refuse_rounded
from cohortveil.consent import fhir
from cohortveil.consent.model import ConsentFile, Policy, Preferences
from cohortveil.runtime import BadInput, Record
from cohortveil.runtime.system import is_litter
from cohortveil.sources.formats import read_text
from cohortveil.sources.text import Text
from cohortveil.spec import ColumnSpec, Input, TablePlan, beside_spec
from cohortveil.spec.consent import ConsentSpec
from cohortveil.storage.cells import Cells
from cohortveil.storage.files import read_utf8
from cohortveil.text.identity import person_keys
from cohortveil.text.notation import NUMBER_BLANKS

_REFUSAL = (Policy(decision="deny"),)
_ZONE = r"(:\d\d(?:\.\d+)?)(Z|[+-]\d\d:\d\d)$"
_TIME_OR_NONE = r"^[^:]*$|^[^:]*(:\d\d){1,3}(\.\d+)?( [AaPp][Mm])?$"
_DATES = "Write dates as 2030-12-31, and leave the cell empty where there is no limit."
_NO_DATE = ["", "na", "n/a", "nan", "nat", "null", "none"]


class Records(Record):
    people: list[str]
    policies: list[tuple[Policy, ...]]
    """What each of `people` decided. A person may come more than once."""
    preferences: dict[str, Preferences] = field(default_factory=dict)
    from_fhir: bool = False
    unsupported: Counter[str] = field(default_factory=Counter)
    """The FHIR elements for which resources were taken as refusals."""


class _Entry(Record):
    where: str
    person: str
    policies: tuple[Policy, ...]
    from_fhir: bool = False
    unsupported: str | None = None
    version: tuple[str, int] | None = None


def read_all(plan: TablePlan, settings: ConsentSpec) -> dict[str, Records]:
    """Each source that the spec names, by its key."""
    readers: dict[str, Callable[[Path], Records]] = {
        "table": read_table,
        "folder": lambda path: read_folder(path, settings),
        "exclude": read_list,
    }
    return {key: read(beside_spec(plan, name)) for key, read in readers.items() if (name := getattr(settings, key))}


def read_columns(path: Path, required: tuple[str, ...], optional: tuple[str, ...]) -> Text:
    """A table of just these columns, trimmed. Any other may hold a condition, so it is refused."""
    try:  # No line is taken for a note, a label or a total: it may be a deny.
        text = read_text(path, Input(footer_rows=0, label_rows=0, subtotals=False, rows_are_patients=True))
    except BadInput as error:
        if "[input]" in error.remedy:  # That is about the patients' table.
            error.remedy = "Save the records as a plain CSV file in UTF-8, with the header first and no row hidden."
        raise
    if (guessed := text.origin.input).sheet or guessed.header_line:
        what = "more than one sheet" if guessed.sheet else "lines above its header"
        raise BadInput(
            f"has {what}, and what is not read may hold a refusal or a condition.",
            where=str(path),
            remedy="Put every record in one table, with the header first, and remove the rest.",
        )
    known = (*required, *optional)
    names = [name.lower() for name in text.cells.columns]
    remedy = f"Its first line should name {', '.join(required)}, and may name {', '.join(optional)}."
    if lacking := [name for name in required if name not in names]:
        raise BadInput(f'has no column "{lacking[0]}".', where=str(path), remedy=remedy)
    if strange := [at for at, name in enumerate(names) if name not in known or name in names[:at]]:
        raise BadInput(f"column {strange[0] + 1} is not understood.", where=str(path), remedy=remedy)
    cells = text.cells.frame().select(pl.all().str.strip_chars().name.to_lowercase())
    cells = cells.with_columns(pl.lit("").alias(name) for name in optional if name not in names)
    return Text(Cells.of(cells.select(known)), text.origin)


def read_table(path: Path) -> Records:
    text = read_columns(path, ("person", "purpose", "decision"), ("start", "end", "resource", "researcher"))
    cells, origin = text.cells.frame().with_columns(pl.col("decision").str.to_lowercase()), text.origin
    blank = cells["person"].str.to_lowercase().is_in(NUMBER_BLANKS) | (person_keys(cells["person"]) == "")
    origin.refuse_any(blank, "the person is blank.", "Fill in whose decision it is.")
    refuse_rounded(cells["person"], origin)
    origin.refuse_any(~cells["decision"].is_in(["permit", "deny"]), "neither permit nor deny.", "Write one of them.")
    unstated = cells["purpose"].str.to_lowercase().is_in(NUMBER_BLANKS)
    bare = unstated & (cells["decision"] == "permit")
    origin.refuse_any(bare, "a permit has no purpose.", "Name it, or write * for every purpose.")
    cells = cells.with_columns(cells["purpose"].set(unstated, ""), *(_iso(cells[n], origin) for n in ("start", "end")))

    known: dict[tuple[str, ...], tuple[Policy, ...]] = {}
    policies = []
    for at, row in enumerate(cells.drop("person").iter_rows()):
        if row not in known:
            purpose, decision, start, end, resource, researcher = row
            try:
                policy = Policy(
                    decision=decision,
                    purposes=(purpose,) if purpose else None,
                    resources=_split(resource),
                    researchers=_split(researcher),
                    start=_moment(start),
                    end=_moment(end),
                )
            except ValidationError:
                raise BadInput("is before the start.", where=origin.locate("end", at), remedy="Correct it.") from None
            known[row] = (policy,)
        policies.append(known[row])
    return Records(cells["person"].to_list(), policies)


def _split(cell: str) -> tuple[str, ...] | None:
    if cell in ("", "*"):
        return None
    return tuple(name for name in cell.split(";") if name.strip()) or (cell,)


def _iso(cells: pl.Series, origin: Origin) -> pl.Series:
    """Each cell in ISO 8601, with its own zone. One with no time of day is a whole day, whatever the others have."""
    known = cells.set(cells.str.to_lowercase().is_in(_NO_DATE), None).str.replace(_ZONE, "$1")
    origin.refuse_any(~known.str.contains(r"\d{4}"), "not a date with a year of four digits.", _DATES)
    origin.refuse_any(~known.str.contains(_TIME_OR_NONE), "has a time or a zone that is not understood.", _DATES)
    try:
        dates = read_dates(known, ColumnSpec(), origin)
    except BadInput as error:
        error.remedy = _DATES
        raise
    iso, timed = dates.text(), cells.str.contains(":", literal=True) & dates.timed
    return (iso + cells.str.extract(_ZONE, 2).fill_null("")).zip_with(timed, iso.str.head(10))


def _moment(iso: str) -> datetime.date | None:
    return (datetime.datetime if ":" in iso else datetime.date).fromisoformat(iso) if iso else None


def read_list(path: Path) -> Records:
    """One id on each line."""
    lines = pl.Series("person", re.split(r"\r\n|\r|\n", read_utf8(path))).str.strip_chars(" \t,;")
    origin = Origin(str(path), lambda row: f"line {row + 1}", Input())
    origin.refuse_any(lines.str.contains(r"[,;|\t]|\s#"), "holds more than an id.", "Give one id on each line.")
    refuse_rounded(lines, origin)
    people = lines.filter(lines != "").to_list()
    if not people:  # A failed export looks the same.
        raise BadInput("is empty.", where=str(path), remedy="If nobody is to be excluded, leave the key out.")
    return Records(people, [_REFUSAL] * len(people))


def read_folder(folder: Path, settings: ConsentSpec) -> Records:
    """FHIR resources and consent files, at any depth. No file is passed over, as it might hold a withdrawal."""
    found: list[_Entry] = []
    preferences: dict[str, Preferences] = {}
    for path in _files(folder):
        if path.suffix.lower() == ".toml":
            file = ConsentFile.load(path)
            if not file.subject or not file.policy:
                raise BadInput("needs a [subject] and a [[policy]].", where=str(path), remedy="Add them, or move it.")
            found.append(_Entry(path.name, file.subject.person, file.policy))
            preferences |= {file.subject.person: file.preferences} if file.preferences else {}
        elif path.suffix.lower() in fhir.SUFFIXES:
            found += (_read_resource(resource, where, settings) for where, resource in fhir.consents_in(path))
        else:
            problem = "is not .json, .ndjson, .xml or .toml."
            raise BadInput(problem, where=str(path), remedy="Convert it, or move it away.")
    if not found:
        raise BadInput("holds no consent.", where=str(folder), remedy="Give the folder of Consent resources.")
    found = _drop_replaced(found)
    people = pl.Series("patient", [entry.person for entry in found])
    refuse_rounded(people, Origin(str(folder), lambda at: found[at].where, Input()))
    return Records(
        people.to_list(),
        [entry.policies for entry in found],
        preferences,
        any(entry.from_fhir for entry in found),
        Counter(entry.unsupported for entry in found if entry.unsupported),
    )


def _read_resource(resource: fhir.Json, where: str, settings: ConsentSpec) -> _Entry:
    person, unsupported = fhir.person_of(resource, where, settings.fhir_id), None
    try:
        policies = fhir.policies_of(resource, settings.permit_codes or ())
    except fhir.Unsupported as element:
        policies, unsupported = fhir.refusal_of(resource), str(element)
    return _Entry(where, person, policies, True, unsupported, fhir.version_of(resource))


def _drop_replaced(entries: list[_Entry]) -> list[_Entry]:
    """A resource's earlier version permits nothing, as the later one may have shortened or narrowed it."""
    latest = dict(sorted(((entry.person, entry.version[0]), entry.version[1]) for entry in entries if entry.version))
    return [
        entry
        for entry in entries
        if not entry.version
        or entry.version[1] == latest[entry.person, entry.version[0]]
        or all(inner.decision == "deny" for policy in entry.policies for inner in policy.walk())
    ]


def _files(folder: Path) -> list[Path]:
    def unreadable(error: OSError) -> NoReturn:
        raise BadInput(f"cannot be read ({error.strerror}).", where=error.filename, remedy="Check the folder's path.")

    if folder.is_file():
        return [folder]
    walked = os.walk(folder, onerror=unreadable, followlinks=True)
    files = (Path(parent, name) for parent, _, names in walked for name in names)
    return sorted(file for file in files if not is_litter(file))
