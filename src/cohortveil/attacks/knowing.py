"""The true tables as an attacker knows them. She knows the method, and so treats her own knowledge as it did."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import isfinite

import polars as pl

from cohortveil.attacks.scenario import People
from cohortveil.cohort import Cohort, Table
from cohortveil.cohort.people import respell_ids
from cohortveil.methods import guarantee_of
from cohortveil.methods.actions import mask_column
from cohortveil.methods.keys import Key
from cohortveil.methods.time.moving import count_days
from cohortveil.reading.table import read_table
from cohortveil.releases.draft import draft_rerun
from cohortveil.releases.opened import Opened
from cohortveil.runtime import BadInput, quoted, suggest
from cohortveil.sources.figures import for_any_file
from cohortveil.sources.source import Source
from cohortveil.spec import FIRST, MethodSpec, Plan, Sections, TablePlan, role_of
from cohortveil.storage.cells import Cells

_OF_THE_METHOD = ("table", "roles", "columns", "privacy", "context", "time", "release", "method", "task")


def plan_method(opened: Opened) -> Plan:
    """The plan for rows that were already chosen: whatever chose them, or was measured on them, is left out.

    So is the key: a rerun is a release of its own, and no refresh.
    """
    others = {
        name: field.get_default(call_default_factory=True)
        for name, field in Sections.model_fields.items()
        if name not in _OF_THE_METHOD
    }

    def alone(plan: TablePlan) -> TablePlan:
        # The accounts of differential privacy may rest on the sample.
        options = plan.method.model_dump(exclude=None if plan.privacy.epsilon else {"sample"})
        privacy = plan.privacy.model_copy(update={"key_file": None})
        if privacy.max_population_risk:
            k = (opened.summary.method_figures if opened.summary else {}).get("k_used", privacy.k)
            privacy = privacy.model_copy(update={"max_population_risk": None, "k": k})
        return plan.model_copy(
            update=others | {"method": MethodSpec(**options), "privacy": privacy, "input": for_any_file(plan.input)}
        )

    return replace(opened.plan, tables={name: alone(own) for name, own in opened.plan.tables.items()})


def fit_plan(plan: TablePlan, header: Sequence[str]) -> TablePlan:
    """The plan of a table with these columns. Those that it does not name are left out as identifiers."""
    named, person = role_of(plan.roles), plan.roles.person if plan.roles.person in header else None
    left_out = tuple(name for name in header if named.get(name, "identifier") == "identifier")
    roles = plan.roles.where(header.__contains__).replace(identifier=left_out, person=person)
    columns = {
        name: own if own.goes_with in (None, *header) else own.replace(goes_with=None)
        for name, own in plan.columns.items()
        if name in header
    }
    return plan.model_copy(update={"roles": roles, "columns": columns, "task": None})


def read_known(cells: pl.DataFrame, plan: TablePlan) -> Table:
    """One table, cut and masked."""
    if cut := [name for name, settings in plan.columns.items() if settings.is_cut]:
        rewrites = draft_rerun(Source({FIRST: cells}), Plan({FIRST: plan}), None).first.recoding.columns
        cells = cells.with_columns(rewrites[name].text.alias(name) for name in cut)
    table = read_table(cells, guarantee_of(plan).plan_written(plan) if cut else plan, need_quasi=False)
    if masks := [name for name, settings in plan.columns.items() if settings.action == "mask"]:
        masked = (mask_column(table, name, plan).text.alias(name) for name in masks)
        return replace(table, cells=Cells.of(cells).with_columns(masked))
    return table


def read_known_cohort(cells: Mapping[str, pl.DataFrame], plan: Plan, seed: int) -> dict[str, Table]:
    """With one numbering of the people in all the tables, and with days in place of dates if the release has those."""
    tables = {FIRST: read_known(cells[FIRST], plan.first)}
    for name in (name for name in cells if name != FIRST):
        own = plan.tables[name]
        people = respell_ids(cells[name][own.roles.person or ""], tables[FIRST].names_of_people())
        tables[name] = read_known(cells[name].with_columns(people.alias(own.roles.person or "")), own)
    cohort = Cohort(tables)
    if plan.time_action == "days" and all(name in tables for name, _ in cohort.plan.list_anchoring()):
        cohort = count_days(cohort, Key(str(seed).encode())).cohort
    return {name: replace(table, person=cohort.owners[name]) for name, table in cohort.tables.items()}


def read_knowledge(entries: Sequence[str], people: Mapping[str, People], opened: Opened) -> Mapping[str, float]:
    """Each entry is a column, or a column and an error, as in `age~2`."""
    usable = {
        own.table.plan.qualify(name): column
        for table, own in people.items()
        for name, column in own.columns.items()
        if name in opened.tables[table].released.columns
        and not (opened.split and name in own.table.plan.roles.sensitive)
    }
    quasi = [own.qualify(name) for own in opened.plan.tables.values() for name in own.roles.quasi]
    known = {}
    for entry in entries or [name for name in quasi if name in usable]:
        name, _, error = (entry, "", "") if entry in usable or "~" not in entry else entry.rpartition("~")
        if (name := name.strip()) not in usable:
            remedy = suggest(name, usable) or f"It can know {quoted(usable)}."
            raise BadInput(f'"{name}" is no released column that an attacker could know.', where="known", remedy=remedy)
        try:
            known[name] = float(error or 0)
        except ValueError:
            known[name] = -1
        if known[name] < 0 or not isfinite(known[name]) or (known[name] and not usable[name].ordered):
            raise BadInput(
                f'"{name}" cannot be known to within "{error}".',
                where="known",
                remedy="An error is a number of 0 or more, for a number, a date (in days) or an ordinal (in steps).",
            )
    return known
