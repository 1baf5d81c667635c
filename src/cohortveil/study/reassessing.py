"""Reads a release under the spec of its original, as its recipient sees it."""

import os
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from cohortveil.check.anatomy import joined
from cohortveil.check.manifest import recorded_hashes
from cohortveil.check.read import parse
from cohortveil.clinical.identifiers import looks_like
from cohortveil.core.cells import as_before_defusing, name_before_defusing
from cohortveil.core.errors import suggest
from cohortveil.core.files import read_blocks, read_bytes
from cohortveil.core.input import Input
from cohortveil.core.layout import DATA, GROUP, SENSITIVE
from cohortveil.core.linked import LINKING_ACTIONS
from cohortveil.core.roles import resolve_roles
from cohortveil.core.spec import ColumnSpec, Roles, Spec, files_named
from cohortveil.table.column import Column
from cohortveil.table.patients import read_patients
from cohortveil.table.reading import spelt_as
from cohortveil.table.source import Source, Text
from cohortveil.table.table import Table, named_in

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
    name = f"{path.parent.name}/{path.name}"
    return name.startswith(DATA.removesuffix("csv")) and name in (recorded_hashes(path.parent.parent) or ())


def is_split(data: Any, spec: Spec) -> bool:
    """Whether anatomy has put the sensitive values in a second file, by group."""
    return spec.method.name == "anatomy" and in_a_release(data) and Path(data).suffix == ".csv"


def as_released(data: Any, spec: Spec) -> tuple[Text, Spec]:
    """The release's text, and the spec for it: its quasi-identifiers are bare labels, and it lacks what was dropped."""
    text = spelt_as(_read_release(data, spec), named_in(spec))
    header, person = text.cells.columns, spec.roles.person
    linked = person in header and spec.column(person or "").action in LINKING_ACTIONS
    dropped = (*spec.roles.identifier, *([person] if person and not linked else []))
    left = tuple(entry for entry in dropped if any(entry == name or fnmatchcase(name, entry) for name in header))
    left += (GROUP,) * is_split(data, spec)
    roles = spec.roles.model_copy(update={"identifier": left, "person": person if linked else None})
    bare = spec.model_copy(
        update={"roles": roles, "columns": {}, "derived": {}, "tables": {}, "input": text.source.input}
        | dict.fromkeys(("task", "consent", "population"))
    )
    columns = _columns(spec, resolve_roles(bare, header, text.source.name), vouched=in_a_release(data))
    notes = ["Read as a release: each quasi-identifier counts as the text that was written."]
    if person and not linked:
        notes.append(f'A release does not show "{person}", so each row counts as a person, and k may be overstated.')
    if spec.tables or spec.population:
        notes.append("Only this table is measured, with no linked table or population.")
    return text.guessed(*notes), bare.model_copy(update={"columns": columns})


def _read_release(data: Any, spec: Spec) -> Text:
    settings = Input(fold_case=False, rows_are_patients=spec.input.rows_are_patients or in_a_release(data))
    if in_a_release(data) and (path := Path(data)).suffix == ".csv":
        cells = parse(read_blocks(path), str(path))
        if is_split(data, spec):
            values = parse(read_blocks(path.with_name(Path(SENSITIVE).name)), SENSITIVE)
            cells = joined(cells, values, values.columns[1])
        text = Text(cells, Source.of_rows(str(path), settings))
    else:
        text = read_patients(data, settings, named_in(spec))
    names = {name: name_before_defusing(name) for name in text.cells.columns}
    return Text(text.cells.rename(names).mapped(as_before_defusing), replace(text.source, input=settings))


def _columns(spec: Spec, roles: Roles, vouched: bool) -> dict[str, ColumnSpec]:
    """A release has no local habits. In one that is `vouched` for, noise may have given what looks like a code."""
    banded = spec.model_copy(update={"roles": roles}).as_released()

    def sensitive(settings: ColumnSpec) -> ColumnSpec:
        plain = {"type": settings.kind, "format": None, "last_year": None, "decimal": None}
        return settings.model_copy(update=plain | ({"bounds": _ANY_NUMBER} if vouched else {}))

    kept = {name: ColumnSpec(contains=spec.column(name).contains) for name in roles.keep}
    quasi = dict.fromkeys(roles.quasi, ColumnSpec(type="category", missing=("",)))
    return kept | quasi | {name: sensitive(banded.column(name)) for name in roles.sensitive}


def is_like_a_release(table: Table, spec: Spec) -> bool:
    """Whether it meets the original's k, has none of its dropped columns, and shows that a method has written it."""
    dropped = [name for name in (*spec.roles.identifier, spec.roles.person) if name and not spec.column(name).acts]
    present = (*table.spec.roles.identifier, table.spec.roles.person)
    if any(name in present for name in dropped) or table.count_people(table.classes).min() < (spec.privacy.k or 1):
        return False
    if any(_is_rewritten(column, spec) for column in (*table.quasi, *table.sensitive)):
        return True
    # A glob may have caught a dropped column whose name the spec misspells.
    caught = (table.cells[name] for name in table.kept_by_glob)
    misspelt = any(suggest(name, table.kept_by_glob) for name in dropped) or any(map(looks_like, caught))
    return bool(dropped and spec.privacy.k and not misspelt)


def _is_rewritten(column: Column, spec: Spec) -> bool:
    labels, settings = column.labels, spec.column(column.name)
    if labels.str.contains(_BROAD).any() or (settings.format and labels.str.contains(_ISO).all()):
        return True
    if path := files_named(spec).get(("columns", column.name, "hierarchy")):
        listed = read_bytes(path)
        return column.name in spec.roles.quasi and all(label.encode() in listed for label in labels)
    broader = _CODE_RANGE if settings.hierarchy in ("icd9", "icd10") else _BROADER.get(settings.kind or "")
    return bool(broader and labels.str.contains(broader).any())
