"""The spec's [population] table."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from cohortveil.spec.fields import Name
from cohortveil.spec.settings import Settings

_Name = Annotated[Name, Field(min_length=1)]


class Population(Settings):
    """What is known of the population that the table was drawn from: one of `fraction`, `weight` and `table`."""

    fraction: float | None = Field(default=None, strict=True, ge=1e-9, le=1)
    """The table is a random sample of this share. Give one of `fraction`, `weight` and `table`."""
    weight: _Name | None = None
    """A column that says how many people each patient stands for."""
    table: _Name | None = None
    """The population itself, patients included, with every quasi-identifier. It is relative to the spec."""
    count: _Name | None = None
    """That table's column of counts. By default each row is one person."""
    household: _Name | None = None
    """The column of households."""

    @model_validator(mode="after")
    def _agrees_with_itself(self) -> Self:
        if sum(given is not None for given in (self.fraction, self.weight, self.table)) > 1:
            raise ValueError("give only one of fraction, weight and table")
        if self.count and not self.table:
            raise ValueError("count needs table")
        if self.household and not self.basis:
            raise ValueError("household needs fraction, weight or table")
        return self

    @property
    def basis(self) -> str | None:
        return next((key for key in ("fraction", "weight", "table") if getattr(self, key) is not None), None)
