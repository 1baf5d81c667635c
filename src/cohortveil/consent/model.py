"""The consent file: Appenzeller's formal model. A stored format, version 1."""

import datetime
from collections.abc import Iterator
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from cohortveil.consent.stored import Stored
from cohortveil.spec import Number, Settings
from cohortveil.spec.consent import Word, Words
from cohortveil.spec.fields import Count

Decision = Literal["permit", "deny"]
Action = Literal["collect", "access", "use", "disclose", "correct"]
Probability = Annotated[Number, Field(ge=0, le=1)]
Flag = Annotated[bool, Field(strict=True)]


def _require_date(given: Any) -> Any:
    if not isinstance(given, datetime.date):
        raise ValueError("should be a date without quotes, as in 2030-12-31")
    return given


Moment = Annotated[
    Annotated[datetime.datetime, Field(strict=True)] | Annotated[datetime.date, Field(strict=True)],
    BeforeValidator(_require_date),
]


def on_local_clock(moment: datetime.date, time: datetime.time) -> datetime.datetime:
    """A bare day gets `time`."""
    if not isinstance(moment, datetime.datetime):
        return datetime.datetime.combine(moment, time)
    far = not 1970 < moment.year < 3000  # Some systems know no zone there, and the hours do not matter.
    return (moment.astimezone() if moment.tzinfo and not far else moment).replace(tzinfo=None)


class Subject(Settings):
    person: Word
    signed_by: Literal["patient", "guardian"] = "patient"


class Policy(Settings):
    """A decision on her data. It holds where all its conditions do, unless one of its exceptions does too."""

    decision: Decision
    """The other keys are conditions, and one that is left out is no limit."""
    researchers: Words | None = None
    purposes: Words | None = None
    resources: Words | None = None
    codes: Words | None = None
    actions: Annotated[tuple[Action, ...], Field(min_length=1)] | None = None
    start: Moment | None = None
    end: Moment | None = None
    exception: tuple["Policy", ...] = ()

    @model_validator(mode="after")
    def _starts_before_it_ends(self) -> Self:
        first, last = self.period
        if first > last:
            raise ValueError("end should not be before start")
        return self

    @property
    def period(self) -> tuple[datetime.datetime, datetime.datetime]:
        """The first and last moments."""
        return (
            on_local_clock(self.start or datetime.date.min, datetime.time.min),
            on_local_clock(self.end or datetime.date.max, datetime.time.max),
        )

    def walk(self) -> Iterator["Policy"]:
        yield self
        for inner in self.exception:
            yield from inner.walk()


class Anonymity(Settings):
    k: Count | None = None
    l: Number = Field(default=1.0, ge=1, le=1e9)


class Study(Settings):
    name: Word
    purposes: tuple[Word, ...] = ()
    broad_consent: Flag = False
    personal_benefits: tuple[Word, ...] = ()
    social_benefits: tuple[Word, ...] = ()
    security: Literal["low", "medium", "high"]
    stored: Anonymity = Field(default_factory=Anonymity)
    informs_patient: Flag = False
    publishes: Flag
    published: Anonymity = Field(default_factory=Anonymity)
    gdpr_like: Flag


class Rating(Settings):
    rating: Probability
    """From 0 to 1."""
    weight: Number = Field(default=1.0, ge=0, le=1e6)


class Preferences(Settings):
    purpose: Rating
    personal_benefit: Rating
    social_benefit: Rating
    information: Rating
    publication: Rating
    trust: Rating

    @model_validator(mode="after")
    def _weighs_something(self) -> Self:
        if not any(rating.weight for _, rating in self):
            raise ValueError("some weight should be above 0")
        return self


class LeakProbability(Settings):
    low: Probability = 0.5
    medium: Probability = 0.25
    high: Probability = 0.1


class Assumptions(Settings):
    leak_probability: LeakProbability = Field(default_factory=LeakProbability)
    publication_factor: Probability = 1.0
    jurisdiction_factor: Probability = 1.0
    s: Number = Field(default=2.0, ge=1)
    tolerance: Number = Field(default=3.0, gt=0)


class Extension(Settings):
    """The patient, the data set that she would join, and public incidence."""

    cohort: Word
    """A table with a row for each person: `code`, and any of `sex`, `age` and `region`."""
    incidence: Word
    """A table of `code` (C50 or C18-C21), `incidence`, and any of `sex`, `age` (40-59 or 60+) and `region`."""
    columns: dict[Literal["code", "sex", "age", "region"], Word] = Field(default_factory=dict)
    """The cohort's own names, where they differ."""
    code: Word
    """The patient's."""
    sex: Word | None = None
    age: Number | None = Field(default=None, ge=0)
    region: Word | None = None
    added: Count = 1
    """How many such patients."""


class ConsentFile(Stored):
    subject: Subject | None = None
    policy: tuple[Policy, ...] = ()
    study: Study | None = None
    preferences: Preferences | None = None
    assumptions: Assumptions = Field(default_factory=Assumptions)
    extension: Extension | None = None

    @model_validator(mode="after")
    def _agrees_with_itself(self) -> Self:
        if self.study and not self.preferences:
            raise ValueError("[study] needs [preferences]")
        if self.extension and not self.study:
            raise ValueError("[extension] needs [study]")
        return self
