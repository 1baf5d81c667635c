"""Proposes a spec from a table's names and contents."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import polars as pl

from cohortveil.folder.single_files import write_files
from cohortveil.jobs.init_table import propose_table
from cohortveil.proposal.results import Proposal
from cohortveil.proposal.writing import write_lines
from cohortveil.runtime import BadInput, announce, memory
from cohortveil.sources.patients import read_patients, refuse_header
from cohortveil.sources.text import RepeatedName, Text
from cohortveil.spec import Input, validate
from cohortveil.storage.files import PathLike, local_path, writing
from cohortveil.text.notation import DATE_ANYWHERE
from cohortveil.vocabulary.direct import direct_identifier
from cohortveil.vocabulary.identifiers import BY_CELL, NAMES
from cohortveil.vocabulary.names import COMMON_NAMES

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
    columns, notes = propose_table(text)
    settings = text.origin.input.model_dump(exclude_defaults=True, exclude=_GUESSED_EACH_TIME - asked.model_fields_set)
    if not any(variable.value_labels for variable in text.origin.variables.values()):
        settings.pop("labels", None)
    notes = [*text.notes, *notes]
    toml = "\n".join(write_lines(columns, settings, notes))
    if path:
        _write(path, toml, force, text.origin.path)
    return Proposal(text.cells.height, columns, settings, tuple(notes), toml)


def _read(data: Any, asked: Input) -> Text:
    settings = asked if "labels" in asked.model_fields_set else asked.model_copy(update={"labels": True})
    try:
        text = read_patients(data, settings)
    except RepeatedName:
        text = read_patients(data, settings.model_copy(update={"number_repeated_names": True}))
        text = text.guessed("Some columns share a name; the second is called NAME_2, and so on.")
    if text.origin.path and asked.header_line is None and any(map(_may_be_a_cell, text.cells)):
        raise refuse_header(text)
    return text


def _may_be_a_cell(column: pl.Series) -> bool:
    name = column.name
    shaped = re.fullmatch(DATE_ANYWHERE, name) or any(re.search(pattern, name) for pattern in BY_CELL.values())
    someone = not COMMON_NAMES.isdisjoint(name.lower().split()) and direct_identifier(column) == NAMES
    return bool(shaped or someone)


def _write(path: Path, toml: str, force: bool, data: Path | None) -> None:
    with writing(path, "Check the path and its permissions."):
        if data and path.exists() and path.samefile(data):
            raise BadInput("is the table itself.", where=str(path), remedy="Give the spec another name.")
    write_files({path: toml}, 0o666, force, "Give another name, or add --force.")
