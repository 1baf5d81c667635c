"""What a standard says of an extract."""

from collections.abc import Mapping
from typing import Any, NamedTuple

STAYS: dict[str, Any] = {"weight": 2.0}
GIVES_WAY: dict[str, Any] = {"weight": 0.25}
"""In a small study, classes by more than sex would leave little of the events that it is shared for."""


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
