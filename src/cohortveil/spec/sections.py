"""What a spec and the plan of one table have in common."""

import datetime
from pathlib import Path
from typing import Annotated, Any, Self, TypeVar

from pydantic import BeforeValidator, ConfigDict, Field, PrivateAttr, model_validator

from cohortveil.runtime import BadInput
from cohortveil.runtime.system import portable_path
from cohortveil.spec.columns import ColumnSpec, Derived, Roles
from cohortveil.spec.consent import ConsentSpec
from cohortveil.spec.context import USUAL_BREACH, Context
from cohortveil.spec.fields import Name
from cohortveil.spec.input import Input
from cohortveil.spec.output import Output
from cohortveil.spec.population import Population
from cohortveil.spec.privacy import Privacy
from cohortveil.spec.settings import BACKSLASHES, Settings
from cohortveil.spec.task import Compare, Task
from cohortveil.spec.thresholds import PRESETS, with_preset
from cohortveil.spec.time import Time


class MethodSpec(Settings):
    """The method's name and its options, which the method itself validates."""

    model_config = ConfigDict(extra="allow")

    name: str = "cluster"
    """Each method's own options go beside it."""


class Through(Settings):
    """How a table with no person column finds whose each row is."""

    column: Name
    table: Name
    key: Name


class Recipient(Settings):
    recipient: str | None = None
    purpose: str | None = None
    reason: str | None = None
    """Why the threshold is enough."""
    review_by: datetime.date | None = None
    """The day on which a sign-off lapses."""


class Sections(Settings):
    table: str | None = Field(default=None, min_length=1)
    """Its name within an extract."""
    roles: Roles
    """What each column is. Every column needs a role."""
    columns: dict[Name, ColumnSpec] = Field(default_factory=dict)
    """Settings for single columns, under each one's name."""
    derived: dict[Name, Derived] = Field(default_factory=dict)
    """Columns that are worked out from others as the table is read. Each then needs a role."""
    privacy: Annotated[Privacy, BeforeValidator(with_preset)] = Field(default_factory=Privacy)
    """The rule that the release must meet."""
    context: Context | None = None
    """How likely it is that anyone tries to identify a patient."""
    time: Time = Field(default_factory=Time)
    """Where days are counted from, and where the extract starts and ends."""
    method: MethodSpec = Field(default_factory=MethodSpec)
    """The method's name and its options."""
    task: Task | None = None
    """What the researcher will predict."""
    compare: Compare = Field(default_factory=Compare)
    """What `compare` tries, and how it judges."""
    population: Population | None = None
    """What the table was drawn from."""
    release: Recipient = Field(default_factory=Recipient)
    """Who gets the release and why, for the report."""
    consent: ConsentSpec | None = None
    """Whose rows and which columns may be released."""
    input: Input = Field(default_factory=Input)
    """How the table is read."""
    output: Output = Field(default_factory=Output)
    """What is written beside the CSV files."""

    _path: Path | None = PrivateAttr(None)

    @model_validator(mode="after")
    def _has_its_context(self) -> Self:
        if self.privacy.max_overall_risk and not self.context:
            raise ValueError("privacy.max_overall_risk needs a [context]")
        if self.context and self.context.breach < USUAL_BREACH and not (self.release.reason or "").strip():
            raise ValueError(f"a context.breach under {USUAL_BREACH} needs a reason under [release]")
        return self

    @property
    def knows(self) -> int:
        """How many facts the attacker is taken to know."""
        preset = PRESETS.get(self.privacy.preset or "")
        return (self.privacy.knows or (preset.knows if preset else 1)) if self.has_facts else 0

    @property
    def has_facts(self) -> bool:
        """In any of the cohort's tables."""
        return bool(self.roles.facts)

    def column(self, name: str) -> ColumnSpec:
        """One column's settings; the defaults if it has none."""
        return self.columns.get(name) or ColumnSpec()

    @property
    def released_identifiers(self) -> tuple[str, ...]:
        """The identifiers, and the person column, that an action lets into the release."""
        names = (*self.roles.identifier, *([self.roles.person] if self.roles.person else []))
        return tuple(name for name in names if self.column(name).acts)

    def t_distance(self, name: str) -> str:
        """The ground distance by which t is measured in one sensitive column, once that has a type."""
        if self.privacy.t_distance != "auto":
            return self.privacy.t_distance
        return "equal" if self.column(name).type == "category" else "ordered"

    def refuse(self, key: str, problem: str, remedy: str) -> BadInput:
        """The error for one of its keys."""
        return BadInput(problem, where=locate(self, key), remedy=remedy)

    def within(self, key: str) -> tuple[str, ...]:
        """The TOML tables that hold this key in the spec's file."""
        return ()


S = TypeVar("S", bound=Sections)


def with_privacy(sections: S, **changes: Any) -> S:
    return sections.model_copy(update={"privacy": sections.privacy.model_copy(update=changes)})


def with_path(sections: S, path: Path | None) -> S:
    """The same, as if it had been read from this file."""
    moved = sections.model_copy()
    moved._path = path
    return moved


def spec_path(sections: Sections) -> Path | None:
    """The file that the spec came from, if any."""
    return sections._path


def beside_spec(sections: Sections, name: str) -> Path:
    """A file that the spec names, relative to the spec."""
    if any(letter < " " for letter in name):
        raise BadInput(
            "a file's name holds a tab, a line break or the like.", where=locate(sections), remedy=BACKSLASHES
        )
    return (sections._path.parent if sections._path else Path()) / portable_path(name)


def locate(sections: Sections, key: str = "") -> str:
    """Where a key of the spec is, for an error."""
    return f"{sections._path or 'the spec'}, {'.'.join([*sections.within(key), key])}".removesuffix(", ")
