"""What `init` proposes. It holds names, counts and reasons, and never a patient's cell."""

from collections.abc import Mapping
from dataclasses import field
from typing import Any

from cohortveil.runtime import Result

PROPOSAL_VERSION = 1


class ProposedColumn(Result):
    name: str
    role: str
    reason: str
    undecided: bool = False
    """Such a column is under identifier, and so is not released, until someone gives it another role."""
    settings: Mapping[str, Any] = field(default_factory=dict)
    """Its `[columns.NAME]` table: `type`, `hierarchy`, `missing` and the like."""
    label: str = ""
    """What the file or its dictionary calls it."""
    also_fact: bool = False
    """Whether a sensitive column is under facts too."""

    table: str | None = None
    """Its table, in an extract of several."""

    @property
    def roles(self) -> tuple[str, ...]:
        return (self.role, "facts") if self.also_fact else (self.role,)


class ProposedTable(Result):
    """One table of an extract. One that is left out has no `key`, and a `reason`."""

    name: str
    rows: int | None
    key: str | None = None
    """What the spec calls it."""
    reason: str = ""
    settings: Mapping[str, Any] = field(default_factory=dict)
    """Its keys beside roles and columns, such as `input` and `through`."""


class Proposal(Result):
    rows: int
    columns: tuple[ProposedColumn, ...]
    input: Mapping[str, Any]
    """The spec's `[input]` table."""
    notes: tuple[str, ...]
    toml: str
    """The spec, with the reasons as comments."""
    tables: tuple[ProposedTable, ...] = ()
    """For an extract of several tables. The patients' comes first."""
    standard: str | None = None
    version: int = PROPOSAL_VERSION
