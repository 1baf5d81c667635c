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
    """A k with a source: `public` gives k = 11 and `knows = 2`, and `agreement` gives k = 5."""
    k: Count | None = None
    """Every class has at least so many people."""
    knows: int | None = Field(default=None, strict=True, ge=1, le=MOST_FACTS)
    """k people also share any so many facts of a patient. With facts, it is 1 by default."""
    l: Number | None = Field(default=None, ge=1, le=1e9)
    """Every class has at least so many different values of each sensitive column."""
    l_kind: Literal["distinct", "entropy", "recursive"] = "distinct"
    """With `entropy`, the exponential of the entropy is at least l. With `recursive`, the commonest value's count is
    under c times the counts from the l-th value on."""
    c: Number | None = Field(default=None, gt=0)
    """For recursive l."""
    t: Number | None = Field(default=None, ge=0, le=1)
    """Every class's sensitive values are within this distance of the whole release's."""
    t_distance: Literal["auto", "equal", "ordered", "hierarchical"] = "auto"
    """`auto` is `ordered` for numbers, dates and ordinals, and `equal` for categories. `hierarchical` needs a
    hierarchy."""
    e: Number | None = Field(default=None, ge=0)
    """In each sensitive number, every class has k different values that span at least this much."""
    no_homogeneity: bool = False
    """No class has one disclosing value throughout."""
    max_average_risk: Number | None = Field(default=None, gt=0, le=1)
    """The most that the mean over rows of 1 / the class's size may be."""
    max_overall_risk: Number | None = Field(default=None, gt=0, le=1)
    """The most that the risk in its `[context]` may be. It needs a k of at least 2."""
    max_population_risk: Number | None = Field(default=None, ge=1e-9, le=1)
    """The most that any row's risk in the `[population]` may be."""
    kappa: Number | None = Field(default=None, ge=0, le=1)
    """The least `privacy` to accept. It is checked, and not aimed for."""
    nu: Number | None = Field(default=None, ge=0, le=1)
    """The least `usefulness` to accept. It is checked, and not aimed for."""
    allow_linked_rows: bool = False
    """Lets a pseudonym link a patient's rows although nothing protects her history."""
    key_file: str | None = None
    """A key of your own for pseudonyms and shifts. By default each release has a new one."""
    max_shift_days: int = Field(default=365, strict=True, ge=1, le=36_500)
    """The longest shift of dates."""
    epsilon: Number | None = Field(default=None, gt=0)
    """The budget of differential privacy, for one person."""
    delta: Number | None = Field(default=None, ge=0, lt=1)
    """The chance with which that bound may fail. `synthetic` and `sample-k` take 1e-9 by default."""
    max_suppression: Number = Field(default=0.0, ge=0, le=1)
    """The share of the people who may lose a row."""
    max_rows_per_person: Count | None = None
    """Under ε, how many of each person's rows are used. The noise grows with it."""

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
