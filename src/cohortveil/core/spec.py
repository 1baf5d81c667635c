"""The spec: what each column is, the privacy rule, and how to meet it. A stored format, version 1."""

import datetime
import tomllib
from collections.abc import Iterable, Mapping
from functools import reduce
from itertools import pairwise
from operator import getitem
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, PrivateAttr, model_validator

from cohortveil.core.consent import ConsentSpec
from cohortveil.core.derived import Derived
from cohortveil.core.fields import Count, Name, Number, Texts
from cohortveil.core.files import PathLike
from cohortveil.core.input import Input
from cohortveil.core.layout import table_name
from cohortveil.core.output import Output
from cohortveil.core.population_spec import Population
from cohortveil.core.presets import PresetName, with_preset
from cohortveil.core.settings import Settings, validate
from cohortveil.core.stored import Versioned, read_toml
from cohortveil.core.task import Compare, Task

SPEC_VERSION = 1

Kind = Literal["number", "category", "ordinal", "date"]
BUILT_IN_HIERARCHIES: dict[str, Kind] = {"age": "number", "zip": "category", "icd9": "category", "icd10": "category"}
_GOES_WITH = {"k": ("preset",), "l": ("l_kind", "c"), "t": ("t_distance",)}
_FILE_KEYS = {"privacy": ("key_file",), "population": ("table",), "consent": ("table", "folder", "exclude", "study")}


Limit = Number | Annotated[datetime.date, Field(strict=True)]


class Roles(Settings):
    """Column names or globs. An exact name beats a glob."""

    identifier: Texts = ()
    person: Name | None = None
    quasi: Texts = ()
    sensitive: Texts = ()
    keep: Texts = ()


class ColumnSpec(Settings):
    type: Kind | None = None
    order: Texts | None = None
    format: str | None = None
    last_year: int | None = Field(default=None, strict=True, ge=1100, le=9000)
    decimal: Literal[".", ","] | None = None
    missing: Texts = ()
    bounds: tuple[Number, Number] | None = None
    precision: int | None = Field(default=None, strict=True, ge=0, le=15)
    values: Texts | None = None
    disclosing: Texts | None = None
    truthful: bool | None = None
    """Unless it is given, the method decides."""
    weight: Number = Field(default=1.0, gt=0, le=1e6)
    hierarchy: str | None = Field(default=None, min_length=1)
    widths: tuple[Annotated[Number, Field(gt=0, le=1e100)], ...] | None = None
    top: Limit | None = None
    bottom: Limit | None = None
    action: Literal["drop", "pseudonymize", "code", "mask", "pool", "shift"] | None = None
    show_first: int = Field(default=0, strict=True, ge=0)
    show_last: int = Field(default=0, strict=True, ge=0)
    pool_below: Count | None = None
    contains: Literal["zip", "date", "age", "nothing-identifying"] | None = None

    @model_validator(mode="after")
    def _agrees_with_itself(self) -> Self:
        if self.order is not None and len(set(self.order)) < len(self.order):
            raise ValueError("order lists a label twice")
        if self.bounds and self.bounds[0] > self.bounds[1]:
            raise ValueError("bounds should be [lowest, highest]")
        if self.precision is not None and not self.bounds:
            raise ValueError("precision needs bounds")
        for key, kind in self._implied_kinds():
            if self.kind != kind:
                raise ValueError(f'{key} needs type = "{kind}"')
        for key, action in (("show_first", "mask"), ("show_last", "mask"), ("pool_below", "pool")):
            if getattr(self, key) and self.action != action:
                raise ValueError(f'{key} needs action = "{action}"')
        if any(
            abs(wider / width - round(wider / width)) > 1e-9 or wider <= width
            for width, wider in pairwise(self.widths or ())
        ):
            raise ValueError("each of the widths should be a multiple of the one before")
        if (self.widths or self.pools_ends) and (self.hierarchy not in (None, "age") or self.action):
            raise ValueError("widths, top and bottom do not go with an action or another hierarchy")
        if self.top is not None and self.bottom is not None and self.top < self.bottom:  # type: ignore[operator]
            raise ValueError("top should not be below bottom")
        return self

    @property
    def kind(self) -> Kind | None:
        """The stated type, or the one that another key implies."""
        return self.type or next((kind for _, kind in self._implied_kinds()), None)

    @property
    def pools_ends(self) -> bool:
        return self.top is not None or self.bottom is not None

    @property
    def acts(self) -> bool:
        """Whether an action writes the column anew."""
        return self.action not in (None, "drop")

    @property
    def is_cut(self) -> bool:
        """Whether it holds what Safe Harbor cuts short. Any other method refuses such a column."""
        return self.contains in ("zip", "date", "age")

    def _implied_kinds(self) -> list[tuple[str, Kind]]:
        implied: dict[str, Kind | None] = {
            "order": "ordinal",
            "format": "date",
            "last_year": "date",
            "decimal": "number",
            "hierarchy": BUILT_IN_HIERARCHIES.get(self.hierarchy or ""),
            "action": "date" if self.action == "shift" else None,
            "top": "date" if isinstance(self.top, datetime.date) else "number",
            "bottom": "date" if isinstance(self.bottom, datetime.date) else "number",
        }
        return [(key, kind) for key, kind in implied.items() if kind and getattr(self, key) is not None]


class Privacy(Settings):
    preset: PresetName | None = None
    k: Count | None = None
    l: Number | None = Field(default=None, ge=1, le=1e9)
    l_kind: Literal["distinct", "entropy", "recursive"] = "distinct"
    c: Number | None = Field(default=None, gt=0)
    t: Number | None = Field(default=None, ge=0, le=1)
    t_distance: Literal["auto", "equal", "ordered", "hierarchical"] = "auto"
    e: Number | None = Field(default=None, ge=0)
    no_homogeneity: bool = False
    max_average_risk: Number | None = Field(default=None, gt=0, le=1)
    max_population_risk: Number | None = Field(default=None, ge=1e-9, le=1)
    kappa: Number | None = Field(default=None, ge=0, le=1)
    nu: Number | None = Field(default=None, ge=0, le=1)
    allow_linked_rows: bool = False
    key_file: str | None = None
    max_shift_days: int = Field(default=365, strict=True, ge=1, le=36_500)
    epsilon: Number | None = Field(default=None, gt=0)
    delta: Number | None = Field(default=None, ge=0, lt=1)
    max_suppression: Number = Field(default=0.0, ge=0, le=1)
    max_rows_per_person: Count | None = None

    @model_validator(mode="after")
    def _agrees_with_itself(self) -> Self:
        if self.l is None and self.l_kind != "distinct":
            raise ValueError("l_kind needs l")
        if self.l is not None and self.l_kind != "entropy" and self.l % 1:
            raise ValueError('l should be a whole number unless l_kind = "entropy"')
        if (self.c is not None) != (self.l_kind == "recursive"):
            raise ValueError('c and l_kind = "recursive" go together')
        if self.t is None and self.t_distance != "auto":
            raise ValueError("t_distance needs t")
        if self.e is not None and self.k is None:
            raise ValueError("e needs k")
        return self

    @property
    def rules(self) -> tuple[str, ...]:
        """The keys that a release must enforce."""
        keys = ("k", "l", "t", "e", "no_homogeneity", "max_average_risk", "epsilon", "delta", "max_rows_per_person")
        return tuple(key for key in keys if getattr(self, key) is not None and getattr(self, key) is not False)

    def values_without(self, rules: Iterable[str]) -> dict[str, Any]:
        """The settings that differ from their defaults, less these rules and the keys that go with them."""
        gone = {key for rule in rules for key in (rule, *_GOES_WITH.get(rule, ()))}
        return self.model_dump(exclude_defaults=True, exclude=gone)


class MethodSpec(Settings):
    """The method's name and its options, which the method itself validates."""

    model_config = ConfigDict(extra="allow")

    name: str = "cluster"


class LinkedTable(Settings):
    """Another table about the first one's people."""

    file: str = Field(min_length=1)
    roles: Roles
    columns: dict[Name, ColumnSpec] = Field(default_factory=dict)
    method: MethodSpec | None = None
    input: Input = Field(default_factory=Input)
    drop_unmatched: bool = False


class Recipient(Settings):
    recipient: str | None = None
    purpose: str | None = None
    reason: str | None = None
    review_by: datetime.date | None = None


class Spec(Versioned):
    """A release's whole configuration. Build one with `Spec.load(path)` or `Spec.from_dict(values)`."""

    version: int = SPEC_VERSION
    roles: Roles
    columns: dict[Name, ColumnSpec] = Field(default_factory=dict)
    derived: dict[Name, Derived] = Field(default_factory=dict)
    privacy: Annotated[Privacy, BeforeValidator(with_preset)] = Field(default_factory=Privacy)
    method: MethodSpec = Field(default_factory=MethodSpec)
    task: Task | None = None
    compare: Compare = Field(default_factory=Compare)
    population: Population | None = None
    release: Recipient = Field(default_factory=Recipient)
    consent: ConsentSpec | None = None
    input: Input = Field(default_factory=Input)
    output: Output = Field(default_factory=Output)
    tables: dict[Annotated[str, AfterValidator(table_name)], LinkedTable] = Field(default_factory=dict)

    _path: Path | None = PrivateAttr(None)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read a TOML file. Raises `BadInput`, naming the line or the key."""
        file = Path(path)
        spec = validate(cls, read_toml(file), str(file))
        spec._path = file
        return spec

    @classmethod
    def from_dict(cls, values: Mapping[str, Any]) -> Self:
        """Build a spec from the tables that a TOML file would hold. Raises `BadInput`, naming the key."""
        return validate(cls, values, "the spec")

    def to_toml(self) -> str:
        """The spec as a file that `load` reads back."""
        import tomlkit

        values = self.model_dump(exclude_defaults=True, exclude_none=True)
        values["method"] = self.method.model_dump(exclude_none=True)
        ordered = {key: values[key] for key in type(self).model_fields if values.get(key)}
        return tomlkit.dumps({"version": self.version, **ordered})

    def column(self, name: str) -> ColumnSpec:
        """One column's settings; the defaults if it has none."""
        return self.columns.get(name) or ColumnSpec()

    @property
    def released_identifiers(self) -> tuple[str, ...]:
        """The identifiers, and the person column, that an action lets into the release."""
        names = (*self.roles.identifier, *([self.roles.person] if self.roles.person else []))
        return tuple(name for name in names if self.column(name).acts)

    def as_released(self) -> Self:
        """The spec of the written file, in which cut columns, and sample-k's sensitive ones, hold mere labels."""
        banded = self.roles.sensitive if self.method.name == "sample-k" else ()
        cut = {n: ColumnSpec(type="category", contains=c.contains) for n, c in self.columns.items() if c.is_cut}
        labels = {name: ColumnSpec(type="category", disclosing=self.column(name).disclosing) for name in banded}
        return self.model_copy(update={"columns": self.columns | cut | labels})

    def t_distance(self, name: str) -> str:
        """The ground distance by which t is measured in one sensitive column, once that has a type."""
        if self.privacy.t_distance != "auto":
            return self.privacy.t_distance
        return "equal" if self.column(name).type == "category" else "ordered"


def with_privacy(spec: Spec, **changes: Any) -> Spec:
    """The changes are not checked."""
    return spec.model_copy(update={"privacy": spec.privacy.model_copy(update=changes)})


def load_evidence_spec(path: Path) -> Spec:
    """A release's spec, which spells out every option. One with no `categories` is from when `cluster` wrote modes."""
    spec = Spec.load(path)
    method = spec.method.model_dump()
    if "cluster" not in (method["name"], method.get("grouping")):
        return spec
    return spec.model_copy(update={"method": MethodSpec.model_validate({"categories": "mode"} | method)})


def spec_path(spec: Spec) -> Path | None:
    """The file that the spec came from, if any."""
    return spec._path


def beside_spec(spec: Spec, name: str) -> Path:
    """A file that the spec names, relative to the spec."""
    return (spec._path.parent if spec._path else Path()) / name


def files_named(spec: Spec) -> dict[tuple[str, ...], Path]:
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
    for (*tables, key), path in files_named(spec).items():
        reduce(getitem, tables, values)[key] = str(path.resolve())
    return Spec.from_dict(values)


def locate(spec: Spec, key: str = "") -> str:
    """Where a key of this spec is, for an error."""
    return f"{spec._path or 'the spec'}, {key}".removesuffix(", ")
