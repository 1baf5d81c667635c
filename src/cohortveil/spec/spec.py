"""The spec: what each column is, the privacy rule, and how to meet it. A stored format, version 1."""

import os
import tomllib
from collections.abc import Mapping, Sequence
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import Annotated, Any, Self

import tomlkit
from pydantic import AfterValidator, Field, model_validator

from cohortveil.runtime import BadInput
from cohortveil.spec.columns import BUILT_IN_HIERARCHIES, ColumnSpec, Roles
from cohortveil.spec.fields import FIRST, Name, file_stem, table_name
from cohortveil.spec.input import Input
from cohortveil.spec.output import Output
from cohortveil.spec.sections import MethodSpec, Sections, Through, beside_spec, with_path
from cohortveil.spec.settings import Settings, Versioned, read_toml, validate
from cohortveil.storage.files import PathLike

SPEC_VERSION = 1

_FILE_KEYS = {"privacy": ("key_file",), "population": ("table",), "consent": ("table", "folder", "exclude", "study")}


class LinkedTable(Settings):
    """Another table about the first one's people."""

    file: str | None = Field(default=None, min_length=1)
    """The table's file, relative to the spec."""
    table: str | None = Field(default=None, min_length=1)
    """In place of `file`: its name within a folder, a workbook or a database."""
    roles: Roles
    """It needs no quasi-identifier, and `person` only where that column has another name."""
    columns: dict[Name, ColumnSpec] = Field(default_factory=dict)
    method: MethodSpec | None = None
    """With no facts, the table's own method and options. By default it has the first table's."""
    input: Input = Field(default_factory=Input)
    drop_unmatched: bool = False
    """Rows of people whom the first table lacks are left out. Otherwise they are an error."""
    through: Through | None = None

    @model_validator(mode="after")
    def _is_in_one_place(self) -> Self:
        if (self.file is None) == (self.table is None):
            raise ValueError("needs either file, for a file of its own, or table, for its name within the extract")
        return self


class Spec(Sections, Versioned):
    """A release's whole configuration. Build one with `Spec.load(path)` or `Spec.from_dict(values)`."""

    version: int = SPEC_VERSION
    tables: dict[Annotated[str, AfterValidator(table_name)], LinkedTable] = Field(default_factory=dict)
    """Other tables about the same people. Each key is a short name of your choice."""

    @model_validator(mode="after")
    def _names_its_tables_apart(self) -> Self:
        if self.table is None and any(linked.table for linked in self.tables.values()):
            raise ValueError('with table under [tables], the first table needs table = "NAME" too, on the first line')
        taken = {file_stem(self.table or FIRST).casefold()}
        for name, linked in self.tables.items():
            if (stem := file_stem(linked.table or name)).casefold() in taken or name == self.table:
                raise ValueError(f"tables.{name} and another table would both be released as {stem}.csv")
            taken.add(stem.casefold())
        return self

    @property
    def has_facts(self) -> bool:
        return bool(self.roles.facts) or any(table.roles.facts for table in self.tables.values())

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read a TOML file. Raises `BadInput`, naming the line or the key."""
        return with_path(validate(cls, read_toml(file := Path(path)), str(file)), file)

    @classmethod
    def from_dict(cls, values: Mapping[str, Any]) -> Self:
        """Build a spec from the tables that a TOML file would hold. Raises `BadInput`, naming the key."""
        return validate(cls, values, "the spec")

    def to_toml(self) -> str:
        """The spec as a file that `load` reads back."""

        values = self.model_dump(exclude_defaults=True, exclude_none=True)
        values["method"] = self.method.model_dump(exclude_none=True)
        ordered = {key: values[key] for key in type(self).model_fields if values.get(key)}
        return tomlkit.dumps({"version": self.version, **ordered})


def list_files(spec: Spec) -> dict[tuple[str, ...], Path]:
    """Every file that the spec names, by the keys that lead to it."""
    columns = {(): spec.columns} | {("tables", name): table.columns for name, table in spec.tables.items()}
    names = {
        (*within, "columns", name, "hierarchy"): column.hierarchy
        for within, settings in columns.items()
        for name, column in settings.items()
        if column.hierarchy not in BUILT_IN_HIERARCHIES
    }
    named: dict[tuple[str, ...], str | None] = {
        (table, key): getattr(getattr(spec, table), key, None) for table, keys in _FILE_KEYS.items() for key in keys
    }
    named |= {("tables", name, "file"): table.file for name, table in spec.tables.items()}
    return {keys: beside_spec(spec, name) for keys, name in (*names.items(), *named.items()) if name}


def with_full_paths(spec: Spec) -> Spec:
    """The same spec, fit to be saved in another folder."""
    values = tomllib.loads(spec.to_toml())
    for (*tables, key), path in list_files(spec).items():
        reduce(getitem, tables, values)[key] = str(path.resolve())
    return Spec.from_dict(values)


SpecLike = Spec | Mapping[str, Any] | PathLike


def as_spec(spec: SpecLike) -> Spec:
    if isinstance(spec, Spec):
        return spec
    if isinstance(spec, Mapping):
        return Spec.from_dict(spec)
    if isinstance(spec, str | os.PathLike):
        return Spec.load(spec)
    raise BadInput(f"A {type(spec).__name__} is not a spec.", remedy="Give a path, a Spec or a dict.")


def with_formats(spec: Spec, formats: str | Sequence[str]) -> Spec:
    try:
        output = validate(Output, spec.output.model_dump() | {"formats": formats}, "")
    except BadInput as error:
        raise BadInput(error.problem, where="--format", remedy="Give one of those, and repeat it for more.") from None
    return spec.model_copy(update={"output": output})
