"""Reads a spec's linked tables, for the people of the first."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from cohortveil.core.accounts import released_columns
from cohortveil.core.errors import BadInput, RuleNotMet, quoted, suggest
from cohortveil.core.layout import FIRST
from cohortveil.core.linked import LINKING_ACTIONS, about_table, table_specs
from cohortveil.core.roles import resolve_roles
from cohortveil.core.spec import Spec, beside_spec, locate
from cohortveil.core.store import blank_column
from cohortveil.study.consent import Consented, consented
from cohortveil.study.inputs import read, read_against
from cohortveil.table.codes import Ints
from cohortveil.table.people import read_people, respell_ids
from cohortveil.table.source import Text
from cohortveil.table.table import Table, text_under


def read_tables(data: Any, spec: Spec) -> tuple[dict[str, Table], Consented]:
    """Each table by name, with only the people who have consent. A person has one spelling in all of them."""
    specs = table_specs(spec)
    first = read(data, specs[FIRST])
    if not spec.tables:
        consent = consented(first, spec)
        return {FIRST: consent.table}, consent
    if spec.population:
        raise BadInput(
            "is not measured across linked tables.",
            where=locate(spec, "population"),
            remedy="Remove it, or join the tables into one.",
        )
    texts, released = {}, set()
    for name in spec.tables:
        with about_table(spec, name):
            text = text_under(beside_spec(spec, spec.tables[name].file), specs[name])
            roles = resolve_roles(specs[name], text.cells.columns, text.source.name, need_quasi=False)
            texts[name] = _matched(text, specs[name], first, spec.tables[name].drop_unmatched)
            released |= {*released_columns(specs[name].model_copy(update={"roles": roles}))} - {roles.person}
    consent = _consented(_with_one_spelling(first), specs[FIRST], released)
    tables = {FIRST: consent.table}
    for name, text in texts.items():
        with about_table(spec, name):
            tables[name] = _linked(text, specs[name], consent.table)
    _require_target(spec, [column for table in tables.values() for column in table.cells.columns])
    return _with_keys_alike(tables), consent


def _matched(text: Text, spec: Spec, first: Table, drop: bool) -> Text:
    """Refuses the people whom the first table lacks, or notes that they will be left out."""
    person = spec.roles.person or ""
    read_people(text.cells, spec, text.source)  # Refuses a blank.
    unmatched = respell_ids(text.cells[person], first.person_names()).is_null()
    if not unmatched.any():
        return text
    if not drop or unmatched.all():
        raise BadInput(
            f"this person is not in {first.source.name} (rows like it: {unmatched.sum():,}).",
            where=text.source.locate(person, unmatched.arg_true()[0]),
            remedy="Spell the ids alike, or leave such rows out with drop_unmatched = true.",
        )
    return text.guessed(f"Rows left out, as the first table lacks their person: {unmatched.sum():,}.")


def _linked(text: Text, spec: Spec, first: Table) -> Table:
    """Only these people's rows are typed, so that types and labels owe nothing to anyone else's."""
    names = respell_ids(text.cells[spec.roles.person or ""], first.person_names())
    rows = np.flatnonzero(names.is_not_null())
    if not len(rows):
        raise RuleNotMet("Nobody in this table has consent.", remedy="Leave the table out.")
    source = text.source.take(rows)
    cells = text.cells.with_columns([names]).take(rows)
    table = read_against(Text(cells, source, text.notes), spec, need_quasi=False)
    return _with_one_spelling(replace(table, taken=rows[table.input_rows - 1]))


def _with_one_spelling(table: Table) -> Table:
    return replace(table, cells=table.cells.with_columns([table.person_names()]))


def _with_keys_alike(tables: Mapping[str, Table]) -> dict[str, Table]:
    """Every table spells a key as the first that has it does: 142345.0 must still join 142345."""
    spelt: dict[str, pl.Series] = {}
    found = {}
    for name, table in tables.items():
        keys = [key for key in table.spec.roles.identifier if table.spec.column(key).action in LINKING_ACTIONS]
        cells = [table.cells[key].str.replace(r"^\s*(\d+)\.0\s*$", "$1") for key in keys]
        spelt |= {
            own.name: pl.concat([own, spelt.get(own.name, own.clear())]).unique(maintain_order=True) for own in cells
        }
        found[name] = replace(table, cells=table.cells.with_columns(respell_ids(own, spelt[own.name]) for own in cells))
    return found


def _consented(first: Table, spec: Spec, released: set[str]) -> Consented:
    """Consent is asked for the other tables' columns too: for that, the first table keeps columns of their names."""
    if spec.consent is None:
        return Consented(first)
    roles, others = first.spec.roles, sorted(released - {*released_columns(first.spec), first.spec.roles.person})
    absent = [name for name in others if name not in first.cells.columns]
    identifier = tuple(name for name in roles.identifier if name not in others)
    asked = {
        "roles": roles.model_copy(update={"identifier": identifier, "keep": (*roles.keep, *others)}),
        "columns": {name: column for name, column in spec.columns.items() if name not in others},
    }
    cells = first.cells.with_columns(blank_column(name, first.rows) for name in absent)
    found = consented(
        replace(first, cells=cells, spec=first.spec.model_copy(update=asked)), spec.model_copy(update=asked)
    )
    if found.summary and (removed := found.summary.removed_columns):
        raise RuleNotMet(
            f"Nobody's consent covers {quoted(removed)}.",
            remedy="Name each under the resources that were permitted, or leave it out by listing it under identifier.",
        )
    part = found.table
    return replace(
        found, table=replace(part, cells=part.cells.drop(*absent), spec=part.spec.model_copy(update={"roles": roles}))
    )


def _require_target(spec: Spec, columns: list[str]) -> None:
    if spec.task and spec.task.target not in columns:
        raise BadInput(
            f'no table has a column "{spec.task.target}".',
            where=locate(spec, "task.target"),
            remedy=suggest(spec.task.target, columns) or "Check the spelling.",
        )


def rows_of_people(table: Table, first: Table) -> Ints:
    """The rows of a linked table whose people are in `first`."""
    rows = np.flatnonzero(table.person_names().is_in(first.person_names().implode()))
    if not len(rows):
        raise RuleNotMet("Nobody in this table was drawn.", remedy="Draw a larger sample, or leave the table out.")
    return rows


def with_tables(first: Spec, given: Spec, linked: Mapping[str, Spec]) -> Spec:
    """The whole spec again, from each table's resolved one."""
    tables = {
        name: given.tables[name].model_copy(
            update={
                "file": str(beside_spec(given, given.tables[name].file).resolve()),
                "roles": own.roles,
                "columns": own.columns,
                "input": own.input,
                "method": own.method if own.roles.quasi else None,
            }
        )
        for name, own in linked.items()
    }
    return first.model_copy(update={"tables": tables, "task": given.task}) if tables else first
