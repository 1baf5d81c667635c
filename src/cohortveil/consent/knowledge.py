"""The knowledge file: what an attacker believes of the sensitive values. A stored format, version 1."""

from typing import Any

import numpy as np
from pydantic import Field, field_validator

from cohortveil.cohort import Bools, Column, Table
from cohortveil.consent.maxent import Fact
from cohortveil.consent.model import Probability
from cohortveil.consent.stored import Stored
from cohortveil.runtime import BadInput, quoted
from cohortveil.spec import Name, Number, Settings
from cohortveil.spec.fields import Texts


class Match(Settings):
    values: Texts | None = None
    min: Number | None = None
    max: Number | None = None


class Belief(Settings):
    given: dict[Name, Match] = Field(default_factory=dict)
    value: Texts
    probability: Probability

    @field_validator("given", mode="before")
    @classmethod
    def _bare_values(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        return {name: match if isinstance(match, dict) else {"values": match} for name, match in given.items()}


class Knowledge(Stored):
    fact: tuple[Belief, ...] = ()

    def facts(self, table: Table, sensitive: Column, origin: str) -> list[Fact]:
        """A fact that speaks of no row or value would be dropped in silence, so it is refused."""
        quasi, facts = {column.name: column for column in table.quasi}, []
        for number, belief in enumerate(self.fact, start=1):
            where, rows = f"{origin}, fact {number}", np.ones(table.rows, bool)
            for name, match in belief.given.items():
                if name not in quasi:
                    raise BadInput(f'"{name}" is no quasi-identifier.', where=where, remedy=f"Use {quoted(quasi)}.")
                rows &= _codes(quasi[name], match, where)[quasi[name].codes]
            if not rows.any():
                raise BadInput("fits no released row.", where=where, remedy="Correct or remove it.")
            facts.append(Fact(rows, _codes(sensitive, Match(values=belief.value), where), belief.probability))
        return facts


def _codes(column: Column, match: Match, where: str) -> Bools:
    found = np.ones(len(column.values), bool) if match.values is None else column.among(match.values)
    if not found.any() or not all(column.among((value,)).any() for value in match.values or ()):
        raise BadInput(
            f'names a value that "{column.name}" does not have.', where=where, remedy="Spell it as the original does."
        )
    if column.kind != "number" and (match.min, match.max) != (None, None):
        raise BadInput(f'"{column.name}" is not a number.', where=where, remedy="List its values instead.")
    if match.min is not None:
        found = found & (column.values >= match.min)
    return found if match.max is None else found & (column.values <= match.max)
