"""Proposes the roles of one table's columns, as a release would read them."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import polars as pl

from cohortveil.cohort import read_column
from cohortveil.cohort.table import TYPED_ROLES
from cohortveil.cohort.validation import check_quasi, list_sensitive_caveats, may_be_codes, require_one_unit
from cohortveil.proposal.person import find_person, may_be_person
from cohortveil.proposal.results import ProposedColumn
from cohortveil.proposal.signs import Profile, propose_column
from cohortveil.reading.typed import type_table
from cohortveil.runtime import BadInput, quoted
from cohortveil.screening.twins import Exposure, Twin, find_twins
from cohortveil.sources.text import Text
from cohortveil.spec import FIRST, ColumnSpec, Plan
from cohortveil.spec.spec import Spec
from cohortveil.text.mask import SMALL_GROUP
from cohortveil.text.notation import NUMBER_BLANKS
from cohortveil.vocabulary.identifiers import NAMES


def propose_table(text: Text) -> tuple[tuple[ProposedColumn, ...], list[str]]:
    profiles = [Profile.of(cells, text.origin.variables.get(cells.name)) for cells in text.cells]
    person, reason = find_person(profiles) or (None, "")
    notes = []
    people = pl.int_range(text.cells.height, eager=True) if person is None else person.cells.fill_null("")
    if person is None:
        notes.append("No column was found that says whose each row is, so each row counts as one person.")
        if repeating := [
            each.cells.name for each in profiles if each.identifies not in (None, NAMES) and may_be_person(each)
        ]:
            notes.append(f"Values repeat in {quoted(repeating)}. If one is the patient, make it the person.")
    elif person.cells.has_nulls():
        notes.append(f'"{person.cells.name}" has blanks. Fill them in or remove those rows before a release.')
    columns = [
        column.given("person", reason) if column is person else _try(propose_column(column, people), text)
        for column in profiles
    ]
    _leave_twins_undecided(columns, text)
    labels = {name: variable.label for name, variable in text.origin.variables.items()}
    if not any(column.role == "quasi" for column in columns):
        notes.append("No quasi-identifier was found. Move to quasi what someone could know about a patient.")
    if people.n_unique() < SMALL_GROUP:
        notes.append(f"The table has fewer than k = {SMALL_GROUP} people, so no release can meet the rule.")
    return tuple(replace(column, label=labels.get(column.name, "")) for column in columns), notes


def _try(proposed: ProposedColumn, text: Text) -> ProposedColumn:
    """The proposal as `release` would read it. One that cannot be read is left undecided."""
    if proposed.role not in TYPED_ROLES:
        return proposed
    cells, settings = text.cells[proposed.name], dict(proposed.settings)
    labels = cells.unique().str.strip_chars()
    marks = sorted({label for label in labels if label and label.lower() in NUMBER_BLANKS})
    if marks and ("hierarchy" in settings or settings.get("type") == "ordinal"):
        settings["missing"] = marks
    try:
        column, _ = read_column(
            cells, ColumnSpec(**settings), text.origin, "sensitive" if proposed.role == "sensitive" else "quasi"
        )
        if proposed.role == "quasi":
            check_quasi(column, ColumnSpec(**settings), text.origin)
        if proposed.roles != ("sensitive",):
            require_one_unit([column], text.cells, text.origin)
        if proposed.role == "sensitive":
            list(list_sensitive_caveats(column, ColumnSpec(**settings), text.origin))
    except BadInput as error:
        if settings.get("type") == "ordinal":
            return _try(replace(proposed, settings={"type": "category"}), text)
        reason = f"{proposed.reason} But {error.problem} {error.remedy} Then move to {proposed.role}."
        return ProposedColumn(proposed.name, "identifier", reason, undecided=True)
    if "facts" in proposed.roles and may_be_codes(column):
        settings["truthful"] = True
    return replace(proposed, settings={"type": column.kind, **settings, **column.guessed})


def _leave_twins_undecided(columns: list[ProposedColumn], text: Text) -> None:
    """Those are the columns that would stop a release. Leaving one out may expose another."""
    with suppress(BadInput):  # No release is made of such a table until it is mended.
        while twins := {twin.column: twin for twin in _proposed_twins(columns, text)}:
            for at, column in enumerate(columns):
                if column.name in twins and twins[column.name].role == "facts":
                    columns[at] = _try(_as_fact(column, twins[column.name]), text)
                elif column.name in twins:
                    reason = f"{twins[column.name]}. Move to quasi if it is needed."
                    columns[at] = ProposedColumn(column.name, "identifier", reason, undecided=True)


def _as_fact(column: ProposedColumn, twin: Twin) -> ProposedColumn:
    sensitive = column.role == "sensitive"
    return replace(column, role="sensitive" if sensitive else "facts", also_fact=sensitive, reason=f"{twin}.")


def _proposed_twins(columns: Sequence[ProposedColumn], text: Text) -> list[Twin]:
    roles: dict[str, Any] = {}
    for column in columns:
        for role in column.roles:
            roles.setdefault(role, []).append(column.name)
    roles["person"] = roles.get("person", [None])[0]
    spec = Spec.from_dict({"roles": roles, "columns": {column.name: column.settings for column in columns}})
    return find_twins({FIRST: Exposure.of(type_table(text, Plan.of(spec).first, need_quasi=False))})[FIRST]
