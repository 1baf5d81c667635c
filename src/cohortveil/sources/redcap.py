"""Finds and reads the data dictionary of a REDCap export."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from cohortveil.cohort import Variable
from cohortveil.runtime import BadInput
from cohortveil.sources.delimited import read_delimited
from cohortveil.spec import Input
from cohortveil.storage.files import read_bytes
from cohortveil.text.notation import fold_label

# REDCap fixes the order of a dictionary's columns; their names differ between the download and the API.
_FIRST_NAMES = ("Variable / Field Name", "field_name")
_NAME, _TYPE, _LABEL, _CHOICES, _IDENTIFIER = 0, 3, 4, 5, 10
_FIXED_CHOICES = {"yesno": "1, Yes | 0, No", "truefalse": "1, True | 0, False"}


def find_dictionary(data: Path, header: Sequence[str]) -> str | None:
    """The file beside an export that has "dictionary" in its name and describes most of its fields.

    Of several, the one that describes the most, and then the last by name.
    """
    fields = [
        name for name in header if not name.startswith("redcap_") and not name.endswith(("_complete", "_timestamp"))
    ]
    described = []
    for path in data.parent.glob("*.[Cc][Ss][Vv]"):
        with suppress(BadInput):
            if "dictionary" in path.name.lower() and path.name != data.name:
                described.append((len(read_dictionary(path, fields)), path.name))
    count, name = max(described, default=(0, None))
    return name if count > len(fields) / 2 else None


def read_dictionary(path: Path, header: Sequence[str]) -> dict[str, Variable]:
    """A column is named after its field or, in an export with labels, after the field's label."""
    cells = read_delimited(read_bytes(path), str(path), Input(header_line=1, footer_rows=0)).cells
    if cells.columns[_NAME] not in _FIRST_NAMES or cells.width <= _IDENTIFIER:
        raise BadInput("not a REDCap data dictionary.", where=str(path), remedy="Correct dictionary under [input].")
    # Of fields that share a label, an identifier stands for all.
    rows = sorted(((row, _variable(row)) for row in cells.frame().iter_rows()), key=lambda pair: pair[1].identifier)
    fields = {fold_label(row[key]): variable for key in (_LABEL, _NAME) for row, variable in rows}
    # Each box of a checkbox field is a column, named field___code or "label (choice=...)".
    found = {
        name: fields[key] for name in header if (key := fold_label(re.split(r"___| \(choice=", name)[0])) in fields
    }
    if not found:
        raise BadInput(
            "describes none of the table's columns.", where=str(path), remedy="Correct dictionary under [input]."
        )
    return found


def _variable(row: Sequence[str]) -> Variable:
    kind = row[_TYPE].strip()
    choices = row[_CHOICES] if kind in ("radio", "dropdown") else _FIXED_CHOICES.get(kind, "")
    pairs = (choice.split(",", 1) for choice in choices.split("|") if "," in choice)
    return Variable(
        label=row[_LABEL],
        value_labels={code.strip(): label.strip() for code, label in pairs},
        identifier=row[_IDENTIFIER].strip().lower() == "y",
        free_text=kind == "notes",
    )
