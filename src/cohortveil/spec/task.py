"""The spec's `[task]` and `[compare]` tables."""

from typing import Annotated, Any, Literal, Self, get_args

from pydantic import Field, model_validator

from cohortveil.spec.fields import Count, Name, Number, Several, Texts
from cohortveil.spec.privacy import MOST_FACTS
from cohortveil.spec.settings import Settings

Model = Literal["lr", "dt", "nb", "rf", "nn", "svm"]


class Task(Settings):
    target: Name
    positive: Texts | None = None
    features: Texts | None = None
    exclude: Texts = ()
    time: Name | None = None


class SweepSpec(Settings):
    """The distribution by whose divergence epsilon is chosen."""

    over: Name
    subgroup: dict[Name, Texts] = Field(default_factory=dict)
    kl: tuple[Number, Number] | None = None

    @model_validator(mode="after")
    def _agrees_with_itself(self) -> Self:
        if self.kl and not 0 <= self.kl[0] <= self.kl[1]:
            raise ValueError("kl should be [lowest, highest], from 0 up")
        return self


class Compare(Settings):
    """What `compare` tries, and how it judges."""

    methods: Several[Name] | None = None
    k: Several[Count] | None = None
    knows: Several[Annotated[Count, Field(le=MOST_FACTS)]] | None = None
    epsilon: Several[Annotated[Number, Field(gt=0)]] | None = None
    options: dict[str, dict[str, Any]] = Field(default_factory=dict)
    models: Several[Model] = get_args(Model)
    layers: Several[Annotated[Count, Field(le=4096)]] | None = None
    protocol: Literal["held-out", "paper"] = "held-out"
    splits: int | None = Field(default=None, strict=True, ge=2, le=1000)
    max_rows: int | None = Field(default=None, strict=True, ge=100)
    without_vulnerable: Literal["lowest-k", "all", "none"] | None = None
    match_on: Texts = ()
    match_ratio: int = Field(default=5, strict=True, ge=1, le=100)
    impute: Literal["median", "forward"] = "median"
    smote: bool = False
    top_features: Count | None = None
    dp_sgd: bool = False
    sweep: SweepSpec | None = None
    covariates: Several[Name] | None = None
