"""Proposes a spec from a table's names and contents."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from cohortveil.clinical.direct import direct_identifier
from cohortveil.clinical.identifiers import BY_CELL, NAMES
from cohortveil.clinical.names import COMMON_NAMES
from cohortveil.clinical.person import find_person, may_be_person
from cohortveil.clinical.signs import Profile, propose_column
from cohortveil.core import memory
from cohortveil.core.cells import DATE_ANYWHERE, NUMBER_BLANKS
from cohortveil.core.errors import BadInput, quoted
from cohortveil.core.files import PathLike, local_path, writing
from cohortveil.core.input import Input
from cohortveil.core.progress import announce
from cohortveil.core.proposal import Proposal, ProposedColumn
from cohortveil.core.results import SMALL_GROUP
from cohortveil.core.settings import validate
from cohortveil.core.spec import ColumnSpec
from cohortveil.report.proposal import proposed_spec
from cohortveil.study.outputs import write_files
from cohortveil.study.screening import without_twins
from cohortveil.table.doubts import check_quasi, sensitive_doubts
from cohortveil.table.kinds import read_column
from cohortveil.table.patients import read_patients, refuse_header
from cohortveil.table.source import RepeatedName, Text

# Next month's extract may differ in these, so they are left to be guessed again.
_GUESSED_EACH_TIME = {
    "separator",
    "encoding",
    "member",
    "header_line",
    "footer_rows",
    "label_rows",
    "subtotals",
    "row_names",
    "dictionary",
}


def init(
    data: Any, out: PathLike | None = None, *, input: Mapping[str, Any] | None = None, force: bool = False
) -> Proposal:
    """Propose a spec for a path or a frame, and write it to `out`. `input` is as `[input]`. Raises `BadInput`."""
    path = None if out is None else local_path(out)
    asked = validate(Input, input or {}, "the settings", ("input",))
    announce("Reading the table")
    text = _read(data, asked)
    memory.require_room(sum(map(text.cells.bytes_of, text.cells.columns)), "", "Holding the whole table")
    announce("Looking at each column")
    columns, notes = _propose(text)
    settings = text.source.input.model_dump(exclude_defaults=True, exclude=_GUESSED_EACH_TIME - asked.model_fields_set)
    if not any(variable.value_labels for variable in text.source.variables.values()):
        settings.pop("labels", None)
    notes = [*text.notes, *notes]
    proposal = Proposal(text.cells.height, columns, settings, tuple(notes), proposed_spec(columns, settings, notes))
    if path:
        _write(path, proposal.toml, force, text.source.path)
    return proposal


def _read(data: Any, asked: Input) -> Text:
    settings = asked if "labels" in asked.model_fields_set else asked.model_copy(update={"labels": True})
    try:
        text = read_patients(data, settings)
    except RepeatedName:
        text = read_patients(data, settings.model_copy(update={"number_repeated_names": True}))
        text = text.guessed("Some columns share a name; the second is called NAME_2, and so on.")
    if text.source.path and asked.header_line is None and any(map(_may_be_a_cell, text.cells)):
        raise refuse_header(text)
    return text


def _may_be_a_cell(column: pl.Series) -> bool:
    name = column.name
    shaped = re.fullmatch(DATE_ANYWHERE, name) or any(re.search(pattern, name) for pattern in BY_CELL.values())
    someone = not COMMON_NAMES.isdisjoint(name.lower().split()) and direct_identifier(column) == NAMES
    return bool(shaped or someone)


def _propose(text: Text) -> tuple[tuple[ProposedColumn, ...], list[str]]:
    profiles = [Profile.of(cells, text.source.variables.get(cells.name)) for cells in text.cells]
    person, reason = find_person(profiles) or (None, "")
    notes = []
    people = pl.int_range(text.cells.height, eager=True) if person is None else person.cells.fill_null("")
    if person is None:
        notes.append("No column was found that says whose each row is, so each row counts as one person.")
        if repeating := [column.cells.name for column in profiles if _may_number_people(column)]:
            notes.append(f"Values repeat in {quoted(repeating)}. If one is the patient, make it the person.")
    elif person.cells.has_nulls():
        notes.append(f'"{person.cells.name}" has blanks. Fill them in or remove those rows before a release.')
    columns = tuple(
        column.given("person", reason) if column is person else _tried(propose_column(column, people), text)
        for column in profiles
    )
    columns = without_twins(columns, text)
    labels = {name: variable.label for name, variable in text.source.variables.items()}
    columns = tuple(replace(column, label=labels.get(column.name, "")) for column in columns)
    if not any(column.role == "quasi" for column in columns):
        notes.append("No quasi-identifier was found. Move to quasi what someone could know about a patient.")
    if people.n_unique() < SMALL_GROUP:
        notes.append(f"The table has fewer than k = {SMALL_GROUP} people, so no release can meet the rule.")
    return columns, notes


def _may_number_people(column: Profile) -> bool:
    return column.identifies not in (None, NAMES) and may_be_person(column)


def _tried(proposed: ProposedColumn, text: Text) -> ProposedColumn:
    """The proposal as `release` would read it. One that cannot be read is left undecided."""
    if proposed.role not in ("quasi", "sensitive"):
        return proposed
    cells, settings = text.cells[proposed.name], dict(proposed.settings)
    labels = cells.unique().str.strip_chars()
    marks = sorted({label for label in labels if label and label.lower() in NUMBER_BLANKS})
    if marks and ("hierarchy" in settings or settings.get("type") == "ordinal"):
        settings["missing"] = marks
    try:
        column, _ = read_column(cells, ColumnSpec(**settings), text.source, proposed.role)
        if proposed.role == "quasi":
            check_quasi(column, ColumnSpec(**settings), text.source)
        else:
            list(sensitive_doubts(column, ColumnSpec(**settings), text.source))
    except BadInput as error:
        if settings.get("type") == "ordinal":
            return _tried(replace(proposed, settings={"type": "category"}), text)
        reason = f"{proposed.reason} But {error.problem} {error.remedy} Then move to {proposed.role}."
        return ProposedColumn(proposed.name, "identifier", reason, undecided=True)
    return replace(proposed, settings={"type": column.kind, **settings, **column.guessed})


def _write(path: Path, toml: str, force: bool, data: Path | None) -> None:
    with writing(path, "Check the path and its permissions."):
        if data and path.exists() and path.samefile(data):
            raise BadInput("is the table itself.", where=str(path), remedy="Give the spec another name.")
    write_files({path: toml}, 0o666, force, "Give another name, or add --force.")
