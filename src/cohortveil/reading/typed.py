"""Gives a table's text its roles, types and people."""

import json
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import chain

import numpy as np

from cohortveil.cohort import Column, Table, read_column
from cohortveil.cohort.disclosing import resolve_disclosing
from cohortveil.cohort.duplicates import find_repeated_rows, note_repeats
from cohortveil.cohort.people import read_people
from cohortveil.cohort.table import TYPED_ROLES
from cohortveil.cohort.validation import check_quasi, has_placeholder, list_sensitive_caveats, may_be_codes
from cohortveil.runtime import parallel_map
from cohortveil.sources.limits import require_room_for
from cohortveil.sources.text import Text
from cohortveil.spec import Roles, TablePlan, resolve_roles


def type_table(text: Text, plan: TablePlan, need_quasi: bool = True) -> Table:
    """Raises `BadInput` before any long work starts."""
    cells, origin = text.cells, text.origin
    roles = resolve_roles(plan, cells.columns, origin.name, need_quasi)
    widest = max(map(cells.bytes_of, cells.columns))
    require_room = partial(require_room_for, cells.height, origin.name, len(roles.shared) - len(roles.keep), widest)
    require_room()
    table = type_columns(
        text, plan, roles, lambda name, role: read_column(cells[name], plan.column(name), origin, role)
    )
    require_room()  # The labels are held by now, and a column of measurements may have millions.
    person, notes = read_people(cells, plan, origin)
    table = replace(table, person=person, notes=(*table.notes, *notes))
    return table if plan.input.literal else _with_duplicates_settled(table)


def type_columns(
    text: Text, plan: TablePlan, roles: Roles, typed_as: Callable[[str, str], tuple[Column, str | None]]
) -> Table:
    """A table with no people yet. `typed_as` reads a column by its name and role."""
    origin = text.origin
    role = dict.fromkeys((*roles.quasi, *roles.facts), "quasi") | dict.fromkeys(roles.sensitive, "sensitive")
    read = parallel_map(lambda name: typed_as(name, role[name]), list(role), text.cells.height)
    columns = [column for column, _ in read]
    named = dict(zip(role, columns, strict=True))
    quasi, facts, sensitive = (tuple(named[name] for name in getattr(roles, each)) for each in TYPED_ROLES)
    doubted = [column.name for column in facts if has_placeholder(column, plan.column(column.name), origin)]
    for column in (*quasi, *(column for column in facts if column.name not in doubted)):
        check_quasi(column, plan.column(column.name), origin)
    typed = {
        column.name: plan.column(column.name).model_copy(update={"type": column.kind, **column.guessed})
        for column in columns
    }
    coded = [column.name for column in facts if not plan.column(column.name).kind and may_be_codes(column)]
    typed |= {name: typed[name].replace(truthful=True) for name in (*doubted, *coded)}
    for column in sensitive:
        listed = resolve_disclosing(column, typed[column.name])
        typed[column.name] = typed[column.name].model_copy(update={"disclosing": listed})
    caveats = [caveat for column in sensitive for caveat in list_sensitive_caveats(column, typed[column.name], origin)]
    guesses = [
        f'"{column.name}" is read with {key} = {json.dumps(value)}.'
        for column in columns
        for key, value in column.guessed.items()
    ]
    guesses += [f'"{name}" may have a code for missing, so it is never averaged. If so, list it.' for name in doubted]
    return Table(
        cells=text.cells,
        plan=plan.model_copy(update={"roles": roles, "columns": {**plan.columns, **typed}, "input": origin.input}),
        origin=origin,
        quasi=quasi,
        facts=facts,
        sensitive=sensitive,
        person=np.zeros(0, np.int64),
        caveats=tuple(caveats),
        kept_by_glob=tuple(name for name in roles.keep if name not in plan.roles.keep),
        others_by_glob=tuple(
            name for name in role if name not in (*roles.quasi, *plan.roles.facts, *plan.roles.sensitive)
        ),
        notes=(*text.notes, *(note for _, note in read if note), *guesses),
    )


def _with_duplicates_settled(table: Table) -> Table:
    roles = table.plan.roles
    known = chain(
        [table.classes],
        (column.codes for column in (*table.sensitive, *table.facts)),
        [table.person] if roles.person else [],
    )
    repeats = find_repeated_rows(known, table.cells.select(*roles.identifier, *roles.keep))
    if len(repeats) and table.plan.input.drop_duplicates:
        table = table.take(np.delete(np.arange(table.rows), repeats))
    return replace(table, notes=(*table.notes, *note_repeats(len(repeats), table.plan)))
