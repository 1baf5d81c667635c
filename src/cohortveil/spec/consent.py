"""The spec's [consent] table."""

import datetime
import re
from typing import Annotated, Literal, Self

from pydantic import Field, StringConstraints, model_validator

from cohortveil.spec.settings import Settings

POOLED = "(the others, pooled)"
"""The band of those whose own bands cannot be shown."""

Word = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Words = Annotated[tuple[Word, ...], Field(min_length=1)]
REFERENCE = re.compile(r"(?:https?://\S+/)?([A-Z][A-Za-z]+)/([A-Za-z0-9._-]+)(?:/_history/[A-Za-z0-9.-]+)?")
"""A FHIR reference: the kind of resource, and its id."""


class ConsentSpec(Settings):
    table: Word | None = None
    """Decisions, with the columns `person`, `purpose`, `decision`, `start` and `end`, and perhaps `resource` and
    `researcher`, with `;` between names."""
    folder: Word | None = None
    """FHIR resources and consent files, at any depth. Any other file is an error."""
    exclude: Word | None = None
    """A file with one id on each line. By itself, it lets everyone else in."""
    purpose: Word | None = None
    """What the release is for: `research`, a code such as `HMB`, or your own words."""
    date: Annotated[datetime.date, Field(strict=True)] | None = None
    """The day that permits must cover; by default today. A deny counts if it holds at any time from then until now."""
    researchers: tuple[Word, ...] = ()
    """Everyone who will receive it. A permit that names researchers must name them all."""
    resources: dict[Word, Words] = Field(default_factory=dict)
    """The columns that each resource stands for. A column's own name needs no entry."""
    permit_codes: Words | None = None
    """The codes in FHIR resources that allow this release; by default the German Broad Consent's."""
    unrelated: tuple[Word, ...] = ()
    """Purposes, researchers, resources and codes that have nothing to do with this release. It settles a doubt, and
    never lifts a deny that plainly applies."""
    opt_out: bool = Field(default=False, strict=True)
    """Having no record counts as consent. A permit that has expired or is narrower still limits her."""
    partial: Literal["drop-person", "drop-column"] = "drop-person"
    """For people who allow only some columns: leave them out, or remove each column that any of them refuses."""
    fhir_id: Literal["reference", "identifier"] = "reference"
    """Which element of a resource's `patient` holds the id."""
    study: Word | None = None
    """A consent file with `[study]` and `[preferences]`, from which each patient gets a score."""

    @model_validator(mode="after")
    def _agrees_with_itself(self) -> Self:
        if not (self.has_records or self.exclude):
            raise ValueError("needs a table, a folder or a list to exclude")
        if self.has_records and not self.purpose:
            raise ValueError("needs a purpose")
        if not self.has_records and (self.date or self.researchers or self.resources or self.partial != "drop-person"):
            raise ValueError("date, researchers, resources and partial need a table or a folder")
        if not self.has_records and "opt_out" in self.model_fields_set and not self.opt_out:
            raise ValueError("opt_out = false needs a table or a folder")
        if self.unrelated and not self.has_records:
            raise ValueError("unrelated needs a table or a folder")
        if self.fhir_id != "reference" and not self.folder:
            raise ValueError("fhir_id needs a folder")
        if self.permit_codes and not self.folder:
            raise ValueError("permit_codes needs a folder")
        return self

    @property
    def has_records(self) -> bool:
        return bool(self.table or self.folder)
