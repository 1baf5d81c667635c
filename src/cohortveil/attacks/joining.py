"""A linked table as an attacker reads it: each row beside its patient's columns from the first table."""

from dataclasses import replace
from typing import Any

import polars as pl

from cohortveil.attacks.scenario import Scenario
from cohortveil.cohort import Ints, Table, row_with_each
from cohortveil.cohort.table import TYPED_ROLES
from cohortveil.spec import Roles

_LISTED_ROLES = ("identifier", "quasi", "facts", "sensitive", "keep")


def find_rows(names: pl.Series, among: pl.Series) -> Ints:
    """For each name, the first row that has it; -1 if none does."""
    first = among.arg_unique()
    return names.replace_strict(among.gather(first), first, default=-1, return_dtype=pl.Int64).to_numpy()


def qualify_columns(scenario: Scenario) -> Scenario:
    """With the columns named as the whole cohort's figures name them."""
    table, released = scenario.people.table, scenario.released
    plan, new = table.plan, table.plan.qualify
    if not plan.is_linked:
        return scenario
    roles = {role: tuple(map(new, getattr(plan.roles, role))) for role in _LISTED_ROLES}
    settings = {
        new(name): own.model_copy(update={"goes_with": own.goes_with and new(own.goes_with)})
        for name, own in plan.columns.items()
    }
    typed: dict[str, Any] = {
        role: tuple(replace(column, name=new(column.name)) for column in getattr(table, role)) for role in TYPED_ROLES
    }
    person = plan.roles.person and new(plan.roles.person)
    renamed = replace(
        table,
        cells=table.cells.rename({name: new(name) for name in table.cells.columns}),
        plan=plan.model_copy(update={"roles": Roles(person=person, **roles), "columns": settings}),
        hierarchies={new(name): own for name, own in table.hierarchies.items()},
        **typed,
    )
    return replace(scenario, people=replace(scenario.people, table=renamed), released=released.rename(new))


def join_to_first(own: Scenario, first: Scenario, whose: pl.Series, patients: pl.Series) -> Scenario:
    """`whose` and `patients` are the pseudonyms in the two released tables.

    A column in which a patient's rows of the first table differ is left out: no reader could say which one to join.
    """
    table, alike = first.people.table, find_rows(patients, patients)
    steady = [cells.name for cells in first.released if cells.equals(cells.gather(alike))]
    shown = [name for name in steady if name in first.people.columns]
    carried = [name for name in table.cells.columns if name in shown or name not in first.released.columns]
    rows = row_with_each(table.person)
    if first.source is not None:
        rows[first.owner] = first.source  # A row that was removed may have other values than those released.
    joined = _add_columns(own.people.table, table, carried, rows[own.people.table.person])
    beside = [first.released[name].gather(find_rows(whose, patients)) for name in shown]
    return replace(
        own,
        people=replace(own.people, table=joined),
        released=own.released.with_columns(beside),
        carried=tuple(carried),
    )


def _add_columns(own: Table, first: Table, names: list[str], rows: Ints) -> Table:
    """Under the first table's rule, which is the one that the verdict states."""
    roles = {
        role: (*(name for name in getattr(first.plan.roles, role) if name in names), *getattr(own.plan.roles, role))
        for role in _LISTED_ROLES
    }
    settings = {name: each for name, each in first.plan.columns.items() if name in names} | own.plan.columns
    changes = {"roles": own.plan.roles.replace(**roles), "columns": settings, "privacy": first.plan.privacy}
    typed: dict[str, Any] = {
        role: (*(column.take(rows) for column in getattr(first, role) if column.name in names), *getattr(own, role))
        for role in TYPED_ROLES
    }
    return replace(
        own,
        cells=own.cells.with_columns(first.cells.take(rows).select(*names)),
        plan=own.plan.model_copy(update=changes),
        hierarchies={**first.hierarchies, **own.hierarchies},
        **typed,
    )
