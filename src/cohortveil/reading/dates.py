"""Has all of a patient's dates treated alike. One true date beside a shifted one would give back all the others."""

from dataclasses import replace
from pathlib import Path

from cohortveil.cohort import Cohort, Table
from cohortveil.reading.true_dates import LEAVE_OUT, find_undoing
from cohortveil.runtime import suggest
from cohortveil.spec import FIRST, Plan


def settle_dates(cohort: Cohort) -> Cohort:
    """A date under quasi, such as a birth, takes the action that the others have. Raises `BadInput` for the rest."""
    plan = cohort.plan
    if (action := plan.time_action) is None:
        for key in plan.first.time.model_dump(exclude_defaults=True):
            raise plan.first.refuse(
                f"time.{key}", 'needs a date with action = "days" or "shift".', "Give it that, or remove this key."
            )
        return cohort
    tables = {name: with_quasi_dates(table, action) for name, table in cohort.tables.items()}
    cohort = _with_anchor(replace(cohort, tables=tables))
    dated = any(table.plan.dated_facts for table in tables.values())
    for table in tables.values():
        _require_alike(table, action, dated)
    for each in find_undoing(cohort, action):
        raise tables[each.table].plan.refuse(f"columns.{each.column}", each.problem, each.remedy)
    _require_time_used(cohort.plan, action, dated)
    return cohort


def with_quasi_dates(table: Table, action: str) -> Table:
    plan = table.plan
    names = [column.name for column in table.quasi if column.kind == "date" and not plan.column(column.name).action]
    settings = {name: plan.column(name).model_copy(update={"action": action}) for name in names}
    return replace(
        table, plan=plan.model_copy(update={"columns": plan.columns | settings, "shifts": action == "shift"})
    )


def _with_anchor(cohort: Cohort) -> Cohort:
    """The first table may be called by its file's name."""
    if (anchor := cohort.plan.anchor) is None or anchor[1] in cohort.tables[anchor[0]].cells.columns:
        return cohort
    first, (table, _, column) = cohort.first, anchor[1].partition(".")
    if column not in first.cells.columns or table.lower() != Path(first.origin.name).name.partition(".")[0].lower():
        every = [f"{name}.{column}" for name, table in cohort.tables.items() for column in table.cells.columns]
        remedy = suggest(first.plan.time.anchor or "", every) or f'Write TABLE.COLUMN; the first table is "{FIRST}".'
        raise first.plan.refuse("time.anchor", "names no column.", remedy)
    plan = first.plan.model_copy(update={"time": first.plan.time.replace(anchor=f"{FIRST}.{column}")})
    return replace(cohort, tables={**cohort.tables, FIRST: replace(first, plan=plan)})


def _require_alike(table: Table, action: str, as_facts: bool) -> None:
    plan = table.plan
    for name in plan.dates:
        settings, key = plan.column(name), f"columns.{name}"
        if settings.action != action:
            raise plan.refuse(
                f"{key}.action", f'differs from the "{action}" of another date.', "Give all dates one action."
            )
        if as_facts and name in plan.roles.keep:
            raise plan.refuse(
                key,
                "is kept exactly, and so would give back the dates that are broadened as facts.",
                f"Move it to facts, {LEAVE_OUT}",
            )
        if name in plan.roles.quasi and plan.privacy.epsilon:
            raise plan.refuse(key, "cannot be both noised and moved with other dates.", "Leave the other dates out.")
        if settings.hierarchy or (
            (settings.widths or settings.pools_ends) and (action, name in plan.roles.quasi) != ("shift", True)
        ):
            raise plan.refuse(
                key, f'has labels for true dates, which action = "{action}" leaves none of.', "Remove those settings."
            )
    if plan.dated_facts and table.people < table.rows and not plan.links_people:
        raise plan.refuse(
            f"columns.{plan.roles.person}.action",
            "days since a patient's anchor are protected over all her rows, so those must be linked.",
            'Give it action = "pseudonymize", or leave the dates out.',
        )


def _require_time_used(plan: Plan, action: str, as_facts: bool) -> None:
    time, anchor = plan.first.time, plan.anchor
    if action == "days" and (time.start or time.end):
        raise plan.first.refuse("time", 'start and end are for action = "shift".', "Remove them.")
    if action == "shift" and time.first_day:
        raise plan.first.refuse("time.first_day", 'is for action = "days".', "Remove it.")
    if anchor and action == "shift" and as_facts and anchor[1] not in plan.tables[anchor[0]].dated_facts:
        raise plan.first.refuse(
            "time.anchor", "must be one of the shifted facts, or no reader could count from it.", "Name one of those."
        )
