"""The spec's [privacy] table."""

from collections.abc import Iterable
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from cohortveil.spec.fields import Count, Number
from cohortveil.spec.settings import Settings
from cohortveil.spec.thresholds import PresetName

MOST_FACTS = 3
_GOES_WITH = {"k": ("preset",), "l": ("l_kind", "c"), "t": ("t_distance",)}


class Privacy(Settings):
    preset: PresetName | None = None
    k: Count | None = None
    knows: int | None = Field(default=None, strict=True, ge=1, le=MOST_FACTS)
    l: Number | None = Field(default=None, ge=1, le=1e9)
    l_kind: Literal["distinct", "entropy", "recursive"] = "distinct"
    c: Number | None = Field(default=None, gt=0)
    t: Number | None = Field(default=None, ge=0, le=1)
    t_distance: Literal["auto", "equal", "ordered", "hierarchical"] = "auto"
    e: Number | None = Field(default=None, ge=0)
    no_homogeneity: bool = False
    max_average_risk: Number | None = Field(default=None, gt=0, le=1)
    max_overall_risk: Number | None = Field(default=None, gt=0, le=1)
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
        if self.max_overall_risk and (self.k or 1) < 2:
            raise ValueError("max_overall_risk needs a k of at least 2, as a floor")
        return self

    @property
    def rules(self) -> tuple[str, ...]:
        """The keys that a release must enforce."""
        keys: tuple[str, ...] = (
            "k",
            "l",
            "t",
            "e",
            "no_homogeneity",
            "max_average_risk",
            "epsilon",
            "delta",
            "max_rows_per_person",
        )
        keys += ("knows", "max_overall_risk")
        return tuple(key for key in keys if getattr(self, key) is not None and getattr(self, key) is not False)

    def values_without(self, rules: Iterable[str]) -> dict[str, Any]:
        """The settings that differ from their defaults, less these rules and the keys that go with them."""
        gone = {key for rule in rules for key in (rule, *_GOES_WITH.get(rule, ()))}
        return self.model_dump(exclude_defaults=True, exclude=gone)
