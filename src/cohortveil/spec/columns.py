"""The spec's [roles], [columns] and [derived]."""

import datetime
import re
from collections.abc import Callable
from itertools import pairwise
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from cohortveil.spec.fields import Count, Name, Number, Texts
from cohortveil.spec.settings import Settings
from cohortveil.spec.time import TIME_ACTIONS

Kind = Literal["number", "category", "ordinal", "date"]
BUILT_IN_HIERARCHIES: dict[str, Kind] = {
    "age": "number",
    "zip": "category",
    "icd9": "category",
    "icd10": "category",
    "omop": "category",
}
EPOCH = datetime.date(1970, 1, 1)
Limit = Number | Annotated[datetime.date, Field(strict=True)]


def _with_dates(given: Any) -> Any:
    """A date may be in quotes, as JSON has it."""
    if not isinstance(given, list | tuple):
        return given
    dated = (isinstance(each, str) and re.fullmatch(r"\d{4}-\d\d-\d\d", each) for each in given)
    return list(map(datetime.date.fromisoformat, given)) if all(dated) else given


class Roles(Settings):
    """Column names or globs. An exact name beats a glob."""

    identifier: Texts = ()
    """Columns that name the patient or are not needed. They are left out, unless they have an `action`."""
    person: Name | None = None
    """The column that says whose each row is. Without it, each row counts as a person."""
    quasi: Texts = ()
    """Quasi-identifiers: what someone could know about any patient. The method changes them."""
    facts: Texts = ()
    """What someone could know a few of. They are broadened or withheld where they are rare."""
    sensitive: Texts = ()
    """What nobody must learn. They stay true. A sensitive column may be named under `facts` too."""
    keep: Texts = ()
    """Columns that are released as written, and that the rule does not cover."""

    @property
    def shared(self) -> tuple[str, ...]:
        """Those that a release holds with no action."""
        return tuple(dict.fromkeys((*self.quasi, *self.facts, *self.sensitive, *self.keep)))

    @property
    def sensitive_facts(self) -> tuple[str, ...]:
        return tuple(name for name in self.sensitive if name in self.facts)

    def where(self, chosen: Callable[[str], bool]) -> "Roles":
        """With only the chosen ones among the shared columns."""
        roles = ("quasi", "facts", "sensitive", "keep")
        return self.replace(**{role: tuple(filter(chosen, getattr(self, role))) for role in roles})


class ColumnSpec(Settings):
    type: Kind | None = None
    """By default it is guessed from the cells."""
    order: Texts | None = None
    """An ordinal's labels, lowest first. Labels that sort by their numbers, such as `<5` and `[5-10)`, need none."""
    format: str | None = None
    """A date's spelling, such as `"%d/%m/%Y"`; or `"excel"` for a spreadsheet's day numbers."""
    last_year: int | None = Field(default=None, strict=True, ge=1100, le=9000)
    """The latest year that a year of two digits can mean. With 2010, 10 is 2010 and 11 is 1911."""
    decimal: Literal[".", ","] | None = None
    """A number's decimal mark."""
    missing: Texts = ()
    """Spellings of a blank beside the empty cell. Numbers and dates also know `NA`, `null`, `?` and the like."""
    bounds: Annotated[tuple[Limit, Limit], BeforeValidator(_with_dates)] | None = None
    """The lowest and highest number or date, for differential privacy. A number within them is never taken for a code
    for missing."""
    precision: int | None = Field(default=None, strict=True, ge=0, le=15)
    """Under differential privacy, the digits after the point. By default those of the bounds, or enough for 100 steps
    where they are under 2 apart."""
    values: Texts | None = None
    """Every value that a category can have, for differential privacy. A listed value is never taken for a blank."""
    disclosing: Texts | None = None
    """The sensitive values that give something away. By default all do, but for the 0 of a rare flag."""
    truthful: bool | None = None
    """With `true` the column is never given a mean or a mode, and with `false` it may be. By default the method
    decides."""
    weight: Number = Field(default=1.0, gt=0, le=1e6)
    """How much this column's loss counts in the search. The reported loss is unweighted."""
    hierarchy: str | None = Field(default=None, min_length=1)
    """Broader labels: `"age"`, `"zip"`, `"icd9"`, `"icd10"`, `"omop"`, or a file in ARX's layout, relative to the
    spec."""
    widths: tuple[Annotated[Number, Field(gt=0, le=1e100)], ...] | None = None
    """Bands of these widths, each a multiple of the one before. For dates they are years."""
    top: Limit | None = None
    """Values from this one on are pooled. It works on a kept column too."""
    bottom: Limit | None = None
    """Values below this one are pooled."""
    action: Literal["drop", "blank", "pseudonymize", "code", "mask", "pool", "days", "shift"] | None = None
    """What is written in place of an identifier, a kept value or a date."""
    goes_with: Name | None = None
    """Another fact of its table, with which it makes one fact, as a result does with its test."""
    key: Name | None = None
    """Its pseudonyms are equal only to those of the columns that have the same."""
    per_person: bool = False
    """Whether its values number a patient's rows, so that two patients' equal ones get different pseudonyms."""
    withheld: str | None = None
    """What is written in place of `*`; among numbers, in place of a range too."""
    required: bool = False
    """Whether a moved date must be written even where it would be blank or withheld."""
    only: Texts | None = None
    """The cells that may be released. Any other is read as a blank."""
    copy_of: Name | None = None
    """The column whose cells it is read from, in place of any of its own."""
    show_first: int = Field(default=0, strict=True, ge=0)
    """The characters that a mask shows at the start."""
    show_last: int = Field(default=0, strict=True, ge=0)
    """The characters that a mask shows at the end."""
    pool_below: Count | None = None
    """Under `pool`, values that fewer people have become `(other)`. By default it is k, or else 11."""
    contains: Literal["zip", "date", "age", "nothing-identifying"] | None = None
    """What Safe Harbor should take it for. With any method, `"nothing-identifying"` is your word that it is safe as
    written."""

    @model_validator(mode="after")
    def _agrees_with_itself(self) -> Self:
        if self.order is not None and len(set(self.order)) < len(self.order):
            raise ValueError("order lists a label twice")
        if self.bounds and not any(ends and ends[0] <= ends[1] for ends in (self.number_bounds, self.day_bounds)):
            raise ValueError("bounds should be [lowest, highest], as two numbers or two dates")
        if self.day_bounds and self.is_dated:
            raise ValueError('bounds do not go with action = "days" or "shift"')
        if self.precision is not None and not self.number_bounds:
            raise ValueError("precision needs bounds")
        for key, kind in self._implied_kinds():
            if self.kind != kind:
                raise ValueError(f'{key} needs type = "{kind}"')
        for key, action in (("show_first", "mask"), ("show_last", "mask"), ("pool_below", "pool")):
            if getattr(self, key) and self.action != action:
                raise ValueError(f'{key} needs action = "{action}"')
        if (self.key or self.per_person) and self.action not in ("pseudonymize", "code"):
            raise ValueError('key and per_person need action = "pseudonymize" or "code"')
        if self.required and not self.is_dated:
            raise ValueError('required needs action = "days" or "shift"')
        if any(
            abs(wider / width - round(wider / width)) > 1e-9 or wider <= width
            for width, wider in pairwise(self.widths or ())
        ):
            raise ValueError("each of the widths should be a multiple of the one before")
        if (self.widths or self.pools_ends) and (
            self.hierarchy not in (None, "age") or self.action not in (None, "shift")
        ):
            raise ValueError("widths, top and bottom do not go with an action or another hierarchy")
        if self.top is not None and self.bottom is not None and self.top < self.bottom:  # type: ignore[operator]
            raise ValueError("top should not be below bottom")
        return self

    @property
    def kind(self) -> Kind | None:
        """The stated type, or the one that another key implies."""
        return self.type or next((kind for _, kind in self._implied_kinds()), None)

    @property
    def number_bounds(self) -> tuple[float, float] | None:
        match self.bounds:
            case (float() | int() as low, float() | int() as high):
                return low, high
        return None

    @property
    def day_bounds(self) -> tuple[int, int] | None:
        """Of dates, in days since 1970."""
        match self.bounds:
            case (datetime.date() as low, datetime.date() as high):
                return (low - EPOCH).days, (high - EPOCH).days
        return None

    @property
    def pools_ends(self) -> bool:
        return self.top is not None or self.bottom is not None

    @property
    def acts(self) -> bool:
        """Whether an action writes the column anew."""
        return self.action not in (None, "drop", "blank")

    @property
    def is_dated(self) -> bool:
        """Whether an action takes its dates off the calendar."""
        return self.action in TIME_ACTIONS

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
            "bounds": "date" if self.day_bounds else None,
            "hierarchy": BUILT_IN_HIERARCHIES.get(self.hierarchy or ""),
            "action": "date" if self.is_dated else None,
            "top": "date" if isinstance(self.top, datetime.date) else "number",
            "bottom": "date" if isinstance(self.bottom, datetime.date) else "number",
        }
        return [(key, kind) for key, kind in implied.items() if kind and getattr(self, key) is not None]


class Derived(Settings):
    charlson: Texts = Field(min_length=1)
    """The columns of diagnosis codes."""
    system: Literal["icd9", "icd10"]
    """The coding system. Codes are matched with conditions as Quan et al. list them."""
    gives: Literal["score", "category"] = "score"
    """Charlson's index, or its category: `healthy` for 0, `mild` from 1, `moderate` from 3 and `severe` from 5."""
    weights: Literal[1987, 2011] = 1987
    """The year of the conditions' weights."""
