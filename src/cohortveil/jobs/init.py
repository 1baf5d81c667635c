"""Proposes a spec from a table's names and contents."""

import os
from collections.abc import Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from cohortveil.folder.single_files import write_files
from cohortveil.jobs.init_extract import propose_extract
from cohortveil.jobs.init_reading import list_guesses, read_unknown
from cohortveil.jobs.init_table import propose_table
from cohortveil.proposal.results import Proposal
from cohortveil.proposal.writing import write_lines
from cohortveil.runtime import BadInput, announce, memory, quoted
from cohortveil.sources.extract import open_extract, open_for
from cohortveil.spec import Input, validate
from cohortveil.storage.files import PathLike, local_path, writing


def init(
    data: Any, out: PathLike | None = None, *, input: Mapping[str, Any] | None = None, force: bool = False
) -> Proposal:
    """Propose a spec for a table or an extract, and write it to `out`. `input` is as `[input]`. Raises `BadInput`."""
    path = None if out is None else local_path(out)
    asked = validate(Input, input or {}, "the settings", ("input",))
    announce("Reading the table")
    with open_extract(data) if not (asked.sheet or asked.member) else nullcontext() as extract:
        found = propose_extract(extract, asked) if extract and extract.names[1:] else None
    if found is None:
        with open_for(data, None, asked) as extract:
            if extract and extract.names[1:]:
                raise BadInput(
                    f"nothing shows how its tables join, or which of {quoted(extract.names)} lists the patients.",
                    where=extract.name,
                    remedy="Give the patients' id one name in all of them, such as patient_id; or give one table.",
                )
            found = _propose_one(extract.locate_only() if extract else data, asked)
    if path:
        _write(path, found.toml, force, data)
    return found


def _propose_one(data: Any, asked: Input) -> Proposal:
    text = read_unknown(data, asked)
    memory.require_room(sum(map(text.cells.bytes_of, text.cells.columns)), "", "Holding the whole table")
    announce("Looking at each column")
    (columns, notes), settings = propose_table(text), list_guesses(text, asked)
    notes = [*text.notes, *notes]
    toml = "\n".join(write_lines(columns, {"input": settings}, notes))
    return Proposal(text.cells.height, columns, settings, tuple(notes), toml)


def _write(path: Path, toml: str, force: bool, data: Any) -> None:
    with writing(path, "Check the path and its permissions."):
        if isinstance(data, str | os.PathLike) and path.exists() and Path(data).exists() and path.samefile(data):
            raise BadInput("is the table itself.", where=str(path), remedy="Give the spec another name.")
    write_files({path: toml}, 0o666, force, "Give another name, or add --force.")
