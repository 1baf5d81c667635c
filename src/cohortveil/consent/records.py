"""Reads people's decisions from a table, a folder or a plain list."""

import datetime
import os
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NoReturn

import polars as pl
from pydantic import ValidationError

from cohortveil.consent import fhir, ids
from cohortveil.consent.model import ConsentFile, Policy, Preferences
from cohortveil.core.cells import NUMBER_BLANKS
from cohortveil.core.consent import ConsentSpec
from cohortveil.core.errors import BadInput
from cohortveil.core.files import DESKTOP_LITTER, read_utf8
from cohortveil.core.input import Input
from cohortveil.core.spec import ColumnSpec, Spec, beside_spec
from cohortveil.core.store import Cells
from cohortveil.table.dates import read_dates
from cohortveil.table.reading import read_text
from cohortveil.table.source import Source, Text

_REFUSAL = (Policy(decision="deny"),)
_NO_DATE = ["", "na", "n/a", "nan", "nat", "null", "none"]


@dataclass(frozen=True, repr=False, eq=False)
class Records:
    people: list[str]
    policies: list[tuple[Policy, ...]]
    """What each of `people` decided. A person may come more than once."""
    preferences: dict[str, Preferences] = field(default_factory=dict)
    from_fhir: bool = False
    unsupported: Counter[str] = field(default_factory=Counter)
    """The FHIR elements for which resources were taken as refusals."""


def read_all(spec: Spec, settings: ConsentSpec) -> dict[str, Records]:
    """Each source that the spec names, by its key."""
    readers: dict[str, Callable[[Path], Records]] = {
        "table": read_table,
        "folder": lambda path: read_folder(path, settings.fhir_id),
        "exclude": read_list,
    }
    return {key: read(beside_spec(spec, name)) for key, read in readers.items() if (name := getattr(settings, key))}


def read_columns(path: Path, required: tuple[str, ...], optional: tuple[str, ...]) -> Text:
    """A table of just these columns, trimmed. Any other may hold a condition, so it is refused."""
    text = read_text(path, Input(footer_rows=0))  # A last line is never taken for a note: it may be a deny.
    if (guessed := text.source.input).sheet or guessed.header_line:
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
    return Text(Cells.of(cells.select(known)), text.source)


def refuse_any(bad: pl.Series, source: Source, problem: str, remedy: str) -> None:
    """`bad` marks cells of the column whose name it has."""
    if bad.any():
        raise BadInput(problem, where=source.locate(bad.name, bad.arg_true()[0]), remedy=remedy)


def refuse_rounded(people: pl.Series, source: Source) -> None:
    problem = "a spreadsheet has rounded this id, so it cannot be matched."
    refuse_any(people.str.contains(ids.ROUNDED), source, problem, "Export the ids again, as text.")


def read_table(path: Path) -> Records:
    text = read_columns(path, ("person", "purpose", "decision"), ("start", "end", "resource", "researcher"))
    cells, source = text.cells.frame().with_columns(pl.col("decision").str.to_lowercase()), text.source
    blank = cells["person"].str.to_lowercase().is_in(NUMBER_BLANKS)
    refuse_any(blank, source, "the person is blank.", "Fill in whose decision it is.")
    refuse_rounded(cells["person"], source)
    refuse_any(~cells["decision"].is_in(["permit", "deny"]), source, "neither permit nor deny.", "Write one of them.")
    unstated = cells["purpose"].str.to_lowercase().is_in(NUMBER_BLANKS)
    bare = unstated & (cells["decision"] == "permit")
    refuse_any(bare, source, "a permit has no purpose.", "Name it, or write * for every purpose.")
    cells = cells.with_columns(cells["purpose"].set(unstated, ""), *(_iso(cells[n], source) for n in ("start", "end")))

    known: dict[tuple[str, ...], tuple[Policy, ...]] = {}
    policies = []
    for at, row in enumerate(cells.drop("person").iter_rows()):
        if row not in known:
            purpose, decision, start, end, resource, researcher = row
            try:
                policy = Policy(
                    decision=decision,
                    purposes=(purpose,) if purpose else None,
                    resources=_listed(resource),
                    researchers=_listed(researcher),
                    start=_moment(start),
                    end=_moment(end),
                )
            except ValidationError:
                raise BadInput("is before the start.", where=source.locate("end", at), remedy="Correct it.") from None
            known[row] = (policy,)
        policies.append(known[row])
    return Records(cells["person"].to_list(), policies)


def _listed(cell: str) -> tuple[str, ...] | None:
    if cell in ("", "*"):
        return None
    return tuple(name for name in cell.split(";") if name.strip()) or (cell,)


def _iso(cells: pl.Series, source: Source) -> pl.Series:
    known = cells.set(cells.str.to_lowercase().is_in(_NO_DATE), None)
    try:
        dates = read_dates(known, ColumnSpec(), source)
    except BadInput as error:
        error.remedy = "Write dates as 2030-12-31, and leave the cell empty where there is no limit."
        raise
    # Zones were converted to UTC. A cell with no time of day is a whole day, even among cells that have one.
    iso, timed = dates.text(), cells.str.contains(":", literal=True) & dates.timed
    iso = iso.zip_with(timed, iso.str.head(10))
    return (iso + "Z").zip_with(timed & cells.str.contains(r"(Z|[+-]\d\d:\d\d)$"), iso)


def _moment(iso: str) -> datetime.date | None:
    return (datetime.datetime if ":" in iso else datetime.date).fromisoformat(iso) if iso else None


def read_list(path: Path) -> Records:
    """One id on each line."""
    lines = pl.Series("person", re.split(r"\r\n|\r|\n", read_utf8(path))).str.strip_chars(" \t,;")
    source = Source(str(path), lambda row: f"line {row + 1}", Input())
    refuse_any(lines.str.contains(r"[,;|\t]|\s#"), source, "holds more than an id.", "Give one id on each line.")
    refuse_rounded(lines, source)
    people = lines.filter(lines != "").to_list()
    if not people:  # A failed export looks the same.
        raise BadInput("is empty.", where=str(path), remedy="If nobody is to be excluded, leave the key out.")
    return Records(people, [_REFUSAL] * len(people))


def read_folder(folder: Path, fhir_id: str) -> Records:
    """FHIR resources and consent files, at any depth. No file is passed over, as it might hold a withdrawal."""
    people, policies, from_fhir, unsupported = [], [], False, Counter[str]()
    preferences: dict[str, Preferences] = {}
    for path in _files(folder):
        if path.suffix.lower() == ".toml":
            file = ConsentFile.load(path)
            if not file.subject or not file.policy:
                raise BadInput("needs a [subject] and a [[policy]].", where=str(path), remedy="Add them, or move it.")
            people.append(file.subject.person)
            policies.append(file.policy)
            preferences |= {file.subject.person: file.preferences} if file.preferences else {}
        elif path.suffix.lower() in fhir.SUFFIXES:
            for where, resource in fhir.consents_in(path):
                from_fhir = True
                people.append(fhir.person_of(resource, where, fhir_id))
                try:
                    policies.append(fhir.policies_of(resource))
                except fhir.Unsupported as element:
                    policies.append(_REFUSAL)
                    unsupported[str(element)] += 1
        else:
            raise BadInput("is not .json, .ndjson or .toml.", where=str(path), remedy="Convert it, or move it away.")
    if not people:
        raise BadInput("holds no consent.", where=str(folder), remedy="Give the folder of Consent resources.")
    return Records(people, policies, preferences, from_fhir, unsupported)


def _files(folder: Path) -> list[Path]:
    def unreadable(error: OSError) -> NoReturn:
        raise BadInput(f"cannot be read ({error.strerror}).", where=error.filename, remedy="Check the folder's path.")

    if folder.is_file():
        return [folder]
    walked = os.walk(folder, onerror=unreadable, followlinks=True)
    return sorted(Path(parent, name) for parent, _, names in walked for name in names if name not in DESKTOP_LITTER)
