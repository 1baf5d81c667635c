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
    folder: Word | None = None
    exclude: Word | None = None
    purpose: Word | None = None
    date: Annotated[datetime.date, Field(strict=True)] | None = None
    researchers: tuple[Word, ...] = ()
    resources: dict[Word, Words] = Field(default_factory=dict)
    permit_codes: Words | None = None
    unrelated: tuple[Word, ...] = ()
    opt_out: bool = Field(default=False, strict=True)
    partial: Literal["drop-person", "drop-column"] = "drop-person"
    fhir_id: Literal["reference", "identifier"] = "reference"
    study: Word | None = None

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
