"""Finds the column that says whose each row is."""

from collections.abc import Sequence

import polars as pl

from cohortveil.proposal.signs import Profile
from cohortveil.proposal.traits import find_trait

_NAMED = (
    r"^(patient|subject|person|participant|member|client|respondent) ?(id|no|nbr|(sequence )?number|key|code)?$"
    r"|(patient|subject|person) ?(id|nbr)$|^(mrn( number)?|medical record (no|number)|nhs (no|number))$"
)
_LOOSELY_NAMED = r"^(study|record) ?id$"
_FEWEST_REPEATED = 10
_STEADY = 0.97


def find_person(columns: Sequence[Profile]) -> tuple[Profile, str] | None:
    """The column, and the reason."""
    for pattern in (_NAMED, _LOOSELY_NAMED):
        # Of two, the one with fewer values counts fewer people, which is the safe side.
        if named := [column for column in columns if column.named(pattern) and len(column.values) > 2]:
            return min(named, key=lambda column: len(column.values)), "Named like a patient's number."
    repeating = [column for column in columns if may_be_person(column)]
    traits = [column for column in columns if len(column.values) > 1 and _never_changes(column)]
    steady = [column for column in repeating if traits and all(_fixes(column, trait) for trait in traits)]
    if steady:
        found = min(steady, key=lambda column: (not column.identifies, len(column.values)))
        return found, "Its values repeat, and rows that share one agree on sex or date of birth."
    return None


def may_be_person(column: Profile) -> bool:
    """Whether it holds many numbers or codes, some of them repeated."""
    many = _FEWEST_REPEATED <= len(column.values) < len(column.filled)
    return (
        many
        and not column.cells.has_nulls()
        and not column.coded
        and column.mostly(r"^[\w-]*\d[\w-]*$")
        and not column.mostly(r"^\d{4}-\d\d-\d\d")
    )


def _never_changes(column: Profile) -> bool:
    return (trait := find_trait(column)) is not None and trait.kind in ("sex", "birth") and trait.own


def _fixes(column: Profile, trait: Profile) -> bool:
    groups = pl.DataFrame({"key": column.cells, "trait": trait.cells}).drop_nulls().group_by("key")
    values = groups.agg(pl.col("trait").n_unique(), rows=pl.len()).filter(pl.col("rows") > 1)["trait"]
    return len(values) >= _FEWEST_REPEATED and (values == 1).sum() >= _STEADY * len(values)
