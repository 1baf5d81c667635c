"""Reads a table for which there is no spec yet."""

import re
from typing import Any

import polars as pl

from cohortveil.sources.patients import read_patients, refuse_header
from cohortveil.sources.text import RepeatedName, Text
from cohortveil.spec import Input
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


def read_unknown(data: Any, asked: Input, are_patients: bool = True) -> Text:
    settings = asked if "labels" in asked.model_fields_set else asked.model_copy(update={"labels": True})
    person = None if are_patients else "*"  # Counts are refused only where there is no person.
    try:
        text = read_patients(data, settings, person=person)
    except RepeatedName:
        text = read_patients(data, settings.model_copy(update={"number_repeated_names": True}), person=person)
        text = text.guessed("Some columns share a name; the second is called NAME_2, and so on.")
    if text.origin.path and asked.header_line is None and any(map(_may_be_a_cell, text.cells)):
        raise refuse_header(text)
    return text


def _may_be_a_cell(column: pl.Series) -> bool:
    name = column.name
    shaped = re.fullmatch(DATE_ANYWHERE, name) or any(re.search(pattern, name) for pattern in BY_CELL.values())
    someone = not COMMON_NAMES.isdisjoint(name.lower().split()) and direct_identifier(column) == NAMES
    return bool(shaped or someone)


def list_guesses(text: Text, asked: Input) -> dict[str, Any]:
    """The settings of [input] that the spec should state."""
    settings = text.origin.input.model_dump(exclude_defaults=True, exclude=_GUESSED_EACH_TIME - asked.model_fields_set)
    if not any(variable.value_labels for variable in text.origin.variables.values()):
        settings.pop("labels", None)
    return settings
