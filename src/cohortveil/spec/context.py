"""The spec's [context]: how likely it is that anyone tries to identify a patient."""

from typing import Literal, Self

from pydantic import Field, model_validator

from cohortveil.spec.fields import Number
from cohortveil.spec.settings import Settings

USUAL_BREACH = 0.27
ACQUAINTANCES = 150


class Context(Settings):
    setting: Literal["public", "agreement"]
    """Whether anyone can get the file, or one recipient under a contract."""
    attempt: Number | None = Field(default=None, ge=0, le=1)
    """The chance that the recipient tries. An agreement needs it."""
    prevalence: Number | None = Field(default=None, ge=0, le=1)
    """The share of the recipient's acquaintances who would be such patients. An agreement needs it."""
    breach: Number = Field(default=USUAL_BREACH, ge=0, le=1)
    """The chance that the file gets out: 0.27 by default. A lower one needs a `reason` under `[release]`."""

    @model_validator(mode="after")
    def _has_its_factors(self) -> Self:
        if not self.is_public and (self.attempt is None or self.prevalence is None):
            raise ValueError("an agreement needs attempt and prevalence")
        return self

    @property
    def is_public(self) -> bool:
        return self.setting == "public"

    @property
    def acquaintance(self) -> float | None:
        """The chance that the recipient knows one of the patients."""
        return None if self.prevalence is None else 1 - (1 - self.prevalence) ** ACQUAINTANCES

    @property
    def chance_of_attempt(self) -> float:
        return 1.0 if self.is_public else max(self.attempt or 0, self.acquaintance or 0, self.breach)
