"""Reads every table of a source, for the people of the first who have consent."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from cohortveil.cohort import Cohort, Table
from cohortveil.cohort.people import read_people, respell_ids
from cohortveil.reading.consent import Consented, apply_consent
from cohortveil.reading.dates import settle_dates
from cohortveil.reading.derived import read_with_derived
from cohortveil.reading.table import read_table
from cohortveil.runtime import BadInput, RuleNotMet, suggest
from cohortveil.sources.source import Source
from cohortveil.sources.text import Text
from cohortveil.spec import FIRST, Plan, TablePlan, about_table, released_columns, resolve_roles
from cohortveil.spec.plan import is_seen_whole
from cohortveil.standards.omop import ANCESTORS
from cohortveil.storage.cells import Cells
from cohortveil.text.identity import person_keys
from cohortveil.vocabulary.concepts import of_concepts

_NOBODY = "(no such row)"


def read_cohort(source: Source, plan: Plan) -> tuple[Cohort, Consented]:
    cohort, consent = read_tables(source, plan)
    return settle_dates(cohort), consent


def read_tables(source: Source, plan: Plan) -> tuple[Cohort, Consented]:
    """A person has one spelling in all the tables. Consent is asked for the columns of them all."""
    first = read_table(source.tables[FIRST], plan.first)
    texts, released, earlier = {}, set[str](), {FIRST: (first.cells, plan.first.roles.person or "")}
    for own in (own for own in plan.tables.values() if own.name != FIRST):
        with about_table(own):
            text = with_people(read_with_derived(source.read(own), own), own, earlier)
            earlier[own.name] = text.cells, own.roles.person or ""
            roles = resolve_roles(own, text.cells.columns, text.origin.name, need_quasi=False)
            texts[own.name] = _match_people(text, own, first)
            released |= {*released_columns(own.model_copy(update={"roles": roles}))} - {roles.person}
    consent = apply_consent(_spell_people_alike(first), plan.first, frozenset(released - {first.plan.roles.person}))
    tables = {FIRST: consent.table if plan.has_joins else _settle_unit(consent.table)}
    for name, text in texts.items():
        with about_table(plan.tables[name]):
            tables[name] = _read_linked(text, plan.tables[name], consent.table)
    _require_target(plan, [column for table in tables.values() for column in table.cells.columns])
    tables = {name: _with_concepts(table, source.tables.get(ANCESTORS)) for name, table in tables.items()}
    return Cohort(_spell_keys_alike(tables), plan.joined_task), consent


def open_source(data: Any, plan: Plan) -> Source:
    """With the vocabulary that its hierarchies are made from."""
    columns = (column for own in plan.tables.values() for column in own.columns.values())
    return Source.of(data, plan, [ANCESTORS] * any(column.hierarchy == "omop" for column in columns))


def add_people(text: Text, column: str, keys: pl.Series, people: pl.Series) -> Text:
    """With a person column: that of the row among `keys` which each row's `column` names, or else one who is nobody."""
    parents = pl.DataFrame({"key": person_keys(keys), "person": people}).unique("key", keep="first")
    found = person_keys(text.cells[column]).replace_strict(parents["key"], parents["person"], default=_NOBODY)
    return replace(text, cells=text.cells.with_columns([found.alias(people.name)]))


def with_people(text: Text, plan: TablePlan, earlier: Mapping[str, tuple[Cells, str]]) -> Text:
    """`earlier` has the cells and the person column of each table that is named before it."""
    if (through := plan.through) is None or plan.roles.person in text.cells.columns:
        return text
    cells, person = earlier.get(through.table, (None, ""))
    if cells is None or through.key not in cells.columns or through.column not in text.cells.columns:
        raise plan.refuse(
            f"tables.{plan.name}.through",
            "names a table or a column that is not there.",
            "Give its own column, a table that the spec lists before it, and that table's key.",
        )
    return add_people(text, through.column, cells[through.key], cells[person].alias(plan.roles.person or ""))


def _with_concepts(table: Table, ancestors: Text | None) -> Table:
    """With no ancestors, a concept is exact or withheld."""
    columns = [column for column in table.typed.values() if table.plan.column(column.name).hierarchy == "omop"]
    found = {column.name: of_concepts(column, ancestors) for column in columns if ancestors}
    return replace(table, hierarchies={**table.hierarchies, **found}) if found else table


def _settle_unit(table: Table) -> Table:
    """Where everyone has one row, to protect the rows' facts is to protect the patients'."""
    whole = is_seen_whole(table.plan) and bool(table.plan.dated_facts or table.people < table.rows)
    return replace(table, plan=table.plan.model_copy(update={"whole_patients": whole}))


def _spell_people_alike(table: Table) -> Table:
    return replace(table, cells=table.cells.with_columns([table.person_names()])) if table.plan.join_keys else table


def _match_people(text: Text, plan: TablePlan, first: Table) -> Text:
    """Refuses the people whom the first table lacks, or notes that they will be left out."""
    if plan.population:
        raise plan.refuse(
            "population", "is not measured across linked tables.", "Remove it, or join the tables into one."
        )
    person = plan.roles.person or ""
    unmatched = respell_ids(text.cells[person], first.names_of_people()).is_null()
    if not unmatched.any():
        return text
    read_people(text.cells, plan, text.origin)  # Refuses a blank.
    if not plan.drop_unmatched or unmatched.all():
        raise BadInput(
            f"this person is not in {first.origin.name} (rows like it: {unmatched.sum():,}).",
            where=text.origin.locate(person, unmatched.arg_true()[0]),
            remedy="Spell the ids alike, or leave such rows out with drop_unmatched = true.",
        )
    return text.guessed(f"Rows left out, as the first table lacks their person: {unmatched.sum():,}.")


def _read_linked(text: Text, plan: TablePlan, first: Table) -> Table:
    """Only these people's rows are typed, so that types and labels owe nothing to anyone else's."""
    names = respell_ids(text.cells[plan.roles.person or ""], first.names_of_people())
    rows = np.flatnonzero(names.is_not_null())
    if not len(rows):
        raise RuleNotMet("Nobody in this table has consent.", remedy="Leave the table out.")
    origin = text.origin.take(rows)
    cells = text.cells.with_columns([names]).take(rows)
    table = read_table(Text(cells, origin, text.notes), plan, need_quasi=False)
    return _spell_people_alike(replace(table, taken=rows[table.input_rows - 1]))


def _spell_keys_alike(tables: Mapping[str, Table]) -> dict[str, Table]:
    """Every table spells a key as the first that has it does: 142345.0 must still join 142345."""
    spelt: dict[str, pl.Series] = {}
    found = {}
    for name, table in tables.items():
        keys = table.plan.join_keys[1:]
        cells = [table.cells[key].str.replace(r"^\s*(\d+)\.0\s*$", "$1") for key in keys]
        spelt |= {
            own.name: pl.concat([own, spelt.get(own.name, own.clear())]).unique(maintain_order=True) for own in cells
        }
        found[name] = replace(table, cells=table.cells.with_columns(respell_ids(own, spelt[own.name]) for own in cells))
    return found


def _require_target(plan: Plan, columns: list[str]) -> None:
    if (task := plan.joined_task) and task.target not in columns:
        raise plan.first.refuse(
            "task.target",
            f'no table has a column "{task.target}".',
            suggest(task.target, columns) or "Check the spelling.",
        )
