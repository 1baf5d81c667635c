"""Keeps every file that is uploaded or named inside the workspace."""

import re
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import Any

from cohortveil.runtime import BadInput
from cohortveil.spec.spec import Spec, list_files

SPEC = "spec.toml"
OUT = "out"
PATIENT_PAGE = "patient.html"

_LONGEST = 200
_NOT_PLAIN = re.compile(r"[\x00-\x1f/\\:]|^\.|[. ]$|^(con|prn|aux|nul|com\d|lpt\d)(\.|$)", re.IGNORECASE)


def plain(name: str, where: str = "") -> str:
    """A name with no folder in it, on any system. The workspace holds no links, so such a name stays inside."""
    if not 0 < len(name.encode(errors="replace")) <= _LONGEST or _NOT_PLAIN.search(name):
        raise BadInput(
            "The workbench reads only files that you give it, by their bare names.",
            where=where or ascii(name[:_LONGEST]),
            remedy='Use a short name with no folder, such as "age.csv", and choose that file too.',
        )
    return name


def plain_path(path: str) -> Path:
    """A file's place within a folder that was chosen."""
    return Path(*map(plain, path.split("/")))


def list_companions(spec: Spec) -> list[str]:
    """The files that a spec names. Raises `BadInput` if one could lie outside the spec's own folder."""
    values: Any = spec.model_dump()
    found = []
    inputs = {(): spec.input} | {("tables", name): table.input for name, table in spec.tables.items()}
    dictionaries = [(*within, "input", "dictionary") for within, settings in inputs.items() if settings.dictionary]
    for keys in [*list_files(spec), *dictionaries]:
        found.append(plain(reduce(getitem, keys, values), f"the spec, {'.'.join(keys)}"))
    return list(dict.fromkeys(found))
