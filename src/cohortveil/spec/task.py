"""The spec's `[task]` and `[compare]` tables."""

from typing import Annotated, Any, Literal, Self, get_args

from pydantic import Field, model_validator

from cohortveil.spec.fields import Count, Name, Number, Several, Texts
from cohortveil.spec.privacy import MOST_FACTS
from cohortveil.spec.settings import Settings

Model = Literal["lr", "dt", "nb", "rf", "nn", "svm"]


class Task(Settings):
    target: Name
    """The column to predict. Two values are two outcomes, more categories are many classes, and a number is a
    number."""
    positive: Texts | None = None
    """The values that count as the outcome. Of two values, it is by default 1, true or yes, or else the rarer."""
    features: Texts | None = None
    """What it is predicted from; by default every released column. A linked table's are `TABLE.COLUMN` or `TABLE.*`."""
    exclude: Texts = ()
    """Columns to leave out of those, such as any that give the outcome away."""
    time: Name | None = None
    """A number: the time to the outcome, or to the end of follow-up. It adds survival curves and hazard ratios."""


class SweepSpec(Settings):
    """The distribution by whose divergence epsilon is chosen."""

    over: Name
    """The column over whose bands the divergence is measured."""
    subgroup: dict[Name, Texts] = Field(default_factory=dict)
    """The rows that count, as in `{ race = "Black" }`."""
    kl: tuple[Number, Number] | None = None
    """The lowest and highest divergence that may be chosen."""

    @model_validator(mode="after")
    def _agrees_with_itself(self) -> Self:
        if self.kl and not 0 <= self.kl[0] <= self.kl[1]:
            raise ValueError("kl should be [lowest, highest], from 0 up")
        return self


class Compare(Settings):
    """What `compare` tries, and how it judges."""

    methods: Several[Name] | None = None
    """By default all that can enforce the rule. Any other is tried under the part that it can, and never
    recommended."""
    k: Several[Count] | None = None
    """By default 5, 10, 15, 20 and the spec's own."""
    knows: Several[Annotated[Count, Field(le=MOST_FACTS)]] | None = None
    """By default 1, 2 and the spec's own, at the spec's k. If `k` or `knows` is given, every pair is tried."""
    epsilon: Several[Annotated[Number, Field(gt=0)]] | None = None
    """By default 0.1, 0.5, 1 and the spec's own."""
    options: dict[str, dict[str, Any]] = Field(default_factory=dict)
    """Each method's options, as in `options.cluster = { effort = "best" }`."""
    models: Several[Model] = get_args(Model)
    """Regression, a tree, naive Bayes, a forest, a network and a linear support vector machine."""
    layers: Several[Annotated[Count, Field(le=4096)]] | None = None
    """The network's hidden layers: by default one of 16, or 64 and 32 with `--thorough`."""
    protocol: Literal["held-out", "paper"] = "held-out"
    """Whether models are tested on held-out people's true rows, or as in Wei et al."""
    splits: int | None = Field(default=None, strict=True, ge=2, le=1000)
    """By default 5; 10 with `--thorough`; 100 under the paper's protocol."""
    max_rows: int | None = Field(default=None, strict=True, ge=100)
    """The sample of people to train on, and to test on: 16,000 by default. It grows for a rare outcome."""
    without_vulnerable: Literal["lowest-k", "all", "none"] | None = None
    """Which candidates are also tried without their vulnerable patients; by default those of the lowest k."""
    match_on: Texts = ()
    """Columns for propensity-score matching, within the quintiles of the cases' scores and without replacement."""
    match_ratio: int = Field(default=5, strict=True, ge=1, le=100)
    """The controls for each case."""
    impute: Literal["median", "forward"] = "median"
    """With `forward`, a blank first takes the same person's last value. A release is shuffled, so it cannot be
    filled."""
    smote: bool = False
    """Oversamples the rarer outcomes. It needs the `explain` extra."""
    top_features: Count | None = None
    """Keeps so many columns: those of the highest point-biserial correlation in the training rows."""
    dp_sgd: bool = False
    """Also trains the network under each ε with Opacus, on one true row of each person. It needs the `train` extra."""
    sweep: SweepSpec | None = None
    covariates: Several[Name] | None = None
    """The terms of the baseline table and of the odds and hazard ratios; by default the quasi-identifiers."""
