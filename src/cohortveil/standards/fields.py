"""What a standard says of an extract."""

from collections.abc import Mapping
from typing import Any, NamedTuple


class Field(NamedTuple):
    role: str
    reason: str
    settings: Mapping[str, Any] = {}


class Recognized(NamedTuple):
    name: str
    first: str
    """The table that lists the patients."""
    tables: Mapping[str, Mapping[str, Field]]
    """The standard fields of each table that is released, and any that are added to it."""
    left_out: Mapping[str, str]
    """The standard's other tables, each with the reason."""
    sections: Mapping[str, Mapping[str, Any]]
    """Further tables of the spec."""


def emptied(reason: str) -> Field:
    return Field("identifier", f"{reason} The column stays, empty.", {"action": "blank"})
