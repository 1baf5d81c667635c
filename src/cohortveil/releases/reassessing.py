"""Reads a release under the spec of its original, as its recipient sees it."""

import os
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from cohortveil.check.read import parse
from cohortveil.cohort import Column, Origin, Table
from cohortveil.folder.manifest import read_hashes
from cohortveil.methods import guarantee_of
from cohortveil.releases.stored import name_first_file
from cohortveil.runtime import suggest
from cohortveil.sources.formats import respell_header
from cohortveil.sources.patients import read_patients
from cohortveil.sources.text import Text
from cohortveil.spec import ColumnSpec, Input, Roles, TablePlan, resolve_roles
from cohortveil.spec.plan import LINKING_ACTIONS
from cohortveil.spec.roles import named_in
from cohortveil.spec.spec import list_files
from cohortveil.storage.files import read_blocks, read_bytes
from cohortveil.text.notation import as_before_defusing, name_before_defusing
from cohortveil.vocabulary.identifiers import looks_like

_BROAD = r"\*$|^\[.+, .+[\])]$"
_BROADER = {"number": r"^<\d|\d\+$", "date": r"^\d{4}(-\d\d|-Q\d)?$", "ordinal": r". to ."}
_CODE_RANGE = r"^[A-Z]?\d+-[A-Z]?\d"
_ISO = r"^(\d{4}-\d\d-\d\d( \d\d:\d\d:\d\d)?)?$"
_ANY_NUMBER = (-1e100, 1e100)


def in_a_release(data: Any) -> bool:
    """Whether this is the first table of a release folder, or one of its copies."""
    if not isinstance(data, str | os.PathLike):
        return False
    path = Path(data).resolve()
    name, folder = f"{path.parent.name}/{path.name}", path.parent.parent
    listed = name.startswith("share/") and name in (read_hashes(folder) or ())
    return listed and name.startswith(name_first_file(folder).removesuffix("csv"))


def group_column(data: Any, plan: TablePlan) -> str | None:
    """The column by which this release has put its sensitive values in a second file, if it has."""
    return guarantee_of(plan).group_column if in_a_release(data) and Path(data).suffix == ".csv" else None


def read_as_released(data: Any, plan: TablePlan) -> tuple[Text, TablePlan]:
    """The release's text, and the plan for it: its quasi-identifiers are bare labels, and it lacks what was dropped."""
    text = respell_header(_read_release(data, plan), named_in(plan))
    header, person = text.cells.columns, plan.roles.person
    linked = person in header and plan.column(person or "").action in LINKING_ACTIONS
    dropped = (*plan.roles.identifier, *([person] if person and not linked else []))
    left = tuple(entry for entry in dropped if any(entry == name or fnmatchcase(name, entry) for name in header))
    left += tuple(filter(None, [group_column(data, plan)]))
    roles = plan.roles.model_copy(update={"identifier": left, "person": person if linked else None})
    bare = plan.replace(
        roles=roles,
        columns={},
        derived={},
        join_keys=(),
        table=None,
        input=text.origin.input,
        task=None,
        consent=None,
        population=None,
    )
    columns = _columns(plan, resolve_roles(bare, header, text.origin.name), vouched=in_a_release(data))
    notes = ["Read as a release: each quasi-identifier counts as the text that was written."]
    if person and not linked:
        notes.append(f'A release does not show "{person}", so each row counts as a person, and k may be overstated.')
    if plan.join_keys or plan.population:
        notes.append("Only this table is measured, with no linked table or population.")
    return text.guessed(*notes), bare.model_copy(update={"columns": columns})


def _read_release(data: Any, plan: TablePlan) -> Text:
    settings = Input(fold_case=False, rows_are_patients=plan.input.rows_are_patients or in_a_release(data))
    if in_a_release(data) and (path := Path(data)).suffix == ".csv":
        guarantee = guarantee_of(plan)
        files = [path, *(path.with_name(Path(name).name) for name in guarantee.list_files(plan)[1:])]
        cells = guarantee.rejoin([parse(read_blocks(file), str(file)) for file in files])
        text = Text(cells, Origin.of_rows(str(path), settings))
    else:
        text = read_patients(data, settings, named_in(plan))
    names = {name: name_before_defusing(name) for name in text.cells.columns}
    return Text(text.cells.rename(names).mapped(as_before_defusing), replace(text.origin, input=settings))


def _columns(plan: TablePlan, roles: Roles, vouched: bool) -> dict[str, ColumnSpec]:
    """A release has no local habits. In one that is `vouched` for, noise may have given what looks like a code."""
    banded = guarantee_of(plan).plan_written(plan.model_copy(update={"roles": roles}))

    def sensitive(settings: ColumnSpec) -> ColumnSpec:
        bounds = _ANY_NUMBER if vouched else settings.number_bounds
        return settings.replace(type=settings.kind, format=None, last_year=None, decimal=None, bounds=bounds)

    kept = {name: ColumnSpec(contains=plan.column(name).contains) for name in roles.keep}
    quasi = dict.fromkeys((*roles.quasi, *roles.facts), ColumnSpec(type="category", missing=("",)))
    return kept | {name: sensitive(banded.column(name)) for name in roles.sensitive} | quasi


def is_like_a_release(table: Table, plan: TablePlan) -> bool:
    """Whether it meets the original's k, has none of its dropped columns, and shows that a method has written it."""
    dropped = [name for name in (*plan.roles.identifier, plan.roles.person) if name and not plan.column(name).acts]
    present = (*table.plan.roles.identifier, table.plan.roles.person)
    if any(name in present for name in dropped) or table.count_people(table.classes).min() < (plan.privacy.k or 1):
        return False
    if any(_is_rewritten(column, plan) for column in table.typed.values()):
        return True
    # A glob may have caught a dropped column whose name the spec misspells.
    caught = (table.cells[name] for name in table.kept_by_glob)
    misspelt = any(suggest(name, table.kept_by_glob) for name in dropped) or any(map(looks_like, caught))
    return bool(dropped and plan.privacy.k and not misspelt)


def _is_rewritten(column: Column, plan: TablePlan) -> bool:
    labels, settings = column.labels, plan.column(column.name)
    if labels.str.contains(_BROAD).any() or (settings.format and labels.str.contains(_ISO).all()):
        return True
    if path := list_files(plan.to_spec()).get(("columns", column.name, "hierarchy")):
        listed = read_bytes(path)
        return column.name in plan.roles.quasi and all(label.encode() in listed for label in labels)
    broader = _CODE_RANGE if settings.hierarchy in ("icd9", "icd10") else _BROADER.get(settings.kind or "")
    return bool(broader and labels.str.contains(broader).any())
