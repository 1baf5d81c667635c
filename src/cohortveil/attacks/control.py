"""Reads the people of a control file, with their rows in every table."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from cohortveil.attacks.knowing import fit_plan
from cohortveil.reading.table import read_table
from cohortveil.releases.original import find_beside
from cohortveil.runtime import BadInput
from cohortveil.sources.figures import for_any_file, read_alongside, require_columns
from cohortveil.sources.source import read_within
from cohortveil.spec import FIRST, Plan, TablePlan
from cohortveil.text.identity import person_keys

_MOST_COPIES = 0.5
_BESIDE = "Keep the control's tables in a folder of their own, named as the original's, and give the first one."


def read_control(data: Any, plan: Plan, given: Mapping[str, pl.DataFrame]) -> dict[str, pl.DataFrame]:
    """`data` is an extract like the original; or their first table, and the others lie beside it."""
    plans = [plan.tables[table] for table in given]
    within = read_within(data, [own.replace(input=for_any_file(own.input)) for own in plans if not own.file])
    name, first = _read(within.get(FIRST, data), plan.first, given[FIRST])
    _refuse_members(name, first, plan.first, given[FIRST])
    found = {FIRST: first}
    for own in (own for own in plans if own.is_linked):
        path = find_beside(data, own) if own.file else None
        if own.name not in within and not (path and path.exists()):
            raise BadInput(f'has no table "{own.name}" beside it.', where=name, remedy=_BESIDE)
        where, cells = _read(within.get(own.name, path), own, given[own.name])
        people = person_keys(first[plan.first.roles.person or ""])
        found[own.name] = cells.filter(person_keys(cells[own.roles.person or ""]).is_in(people.implode()))
        if found[own.name].is_empty():
            raise BadInput(f"has no row of anyone in {name}.", where=where, remedy=_BESIDE)
    return found


def _read(data: Any, plan: TablePlan, given: pl.DataFrame) -> tuple[str, pl.DataFrame]:
    text, roles = read_alongside(data, plan), plan.roles
    masked = [name for name, settings in plan.columns.items() if settings.action == "mask"]
    needed = [*roles.shared, *masked, *filter(None, [roles.person])]
    require_columns(text, needed, "A control file needs the original's columns.")
    read_table(data, fit_plan(plan, text.cells.columns), False)  # So that a bad cell is placed in its own file.
    return text.origin.name, text.cells.select(*(name for name in given.columns if name in text.cells.columns)).frame()


def _refuse_members(name: str, cells: pl.DataFrame, plan: TablePlan, given: pl.DataFrame) -> None:
    """A control that holds members would succeed as often as they do, and hide every leak."""
    person = plan.roles.person
    # Under other ids, a member is still known by her cells.
    names = list(plan.roles.shared) if person else cells.columns
    mine, theirs = given[names].hash_rows(), cells[names].hash_rows()
    # By chance, about as many rows would equal a member's as members equal one another.
    chance = float(mine.is_duplicated().to_numpy().mean())
    copied = theirs.is_in(mine.implode()).to_numpy().mean() > chance + (1 - chance) * _MOST_COPIES
    if copied or (person and person_keys(cells[person]).is_in(person_keys(given[person]).implode()).any()):
        raise BadInput(
            "holds people who are in the original, and would hide every leak.",
            where=name,
            remedy="Give patients of the same kind who were never in the input, or leave the control out.",
        )
