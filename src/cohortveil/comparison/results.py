"""What `compare` returns."""

from dataclasses import field

from cohortveil.check.results import Known
from cohortveil.guarantees.results import Verdict
from cohortveil.risk.results import Assessment
from cohortveil.runtime import Result
from cohortveil.utility.results import Conclusions, Contrast, Dot, Interval

COMPARISON_VERSION = 1

ORIGINAL = "OR"
VULNERABLE = "(vulnerable)"
"""The column under which the rows with a risk above 10% are listed as a subgroup."""
WORSE, BETTER, UNCLEAR = "worse", "better", "no clear change"


class Burden(Result):
    """What one subgroup gained and paid in one candidate. `change` is in the lead model's main measure."""

    column: str
    band: str
    rows: int
    at_risk_before: int
    at_risk: int | None = None
    decrease_percent: float | None = None
    loss: float | None = None
    left_out_rows: int | None = None
    score: float | None = None
    change: float | None = None
    change_interval: Interval | None = None
    share_lost: float | None = None


class Candidate(Result):
    """One data set that could be shared. `without` is what its left-out rows were vulnerable to."""

    name: str
    method: str
    data: str
    """`OR` is the original and `FA` a release. `OR-NV` and `FA-NV` lack the rows that are vulnerable in them."""
    without: str | None
    """What those rows are vulnerable to: a threshold of risk, or homogeneity."""
    k: int | None
    epsilon: float | None
    meets_rule: bool
    """Whether it has the spec's kind of guarantee, is at least as strict, and passes the checker on the whole table."""
    guarantee: Verdict | None
    risk: Assessment
    loss: float | None
    """As for a release. A dropped row is scored as a suppressed one."""
    share_meeting_k: float
    """The share of the input's rows that are shared in a class of the spec's k, or of 11."""
    subgroups: tuple[Burden, ...]
    """For the vulnerable, and for each column's 12 largest bands."""
    conclusions: Conclusions
    models: dict[str, dict[str, float]] = field(default_factory=dict)
    """AUROC, AUPRC, accuracy, precision, recall, F1, the Brier score and calibration error; for a number, R², RMSE and
    MAE."""
    intervals: dict[str, dict[str, Interval]] = field(default_factory=dict)
    verdict: str | None = None
    roc: dict[str, tuple[float, ...]] = field(default_factory=dict)
    confusion: dict[str, list[list[float]]] = field(default_factory=dict)
    importance: dict[str, float] = field(default_factory=dict)
    """Mean absolute SHAP with the `explain` extra, and otherwise permutation importance."""
    ranking_agreement: float | None = None
    """Spearman's correlation of that with the original's."""
    shares: tuple[float, ...] = ()
    """The distribution that the sweep watches."""
    knows: int | None = None
    information_kept: float | None = None
    with_facts: tuple[Known, ...] = ()
    """Where the spec has facts: `known` over those columns alone, and under the spec's k."""
    removed_rows: int = 0
    """Those that its release truncates or cuts from long histories, in all the tables."""

    @property
    def cost(self) -> float | None:
        """What candidates are ranked by. `loss` is of the quasi-identifiers alone, so with facts it will not do."""
        return 1 - self.information_kept if self.with_facts and self.information_kept is not None else self.loss

    def average_risk(self, knows: int) -> float:
        return (self.with_facts[knows] if self.with_facts else self.risk).average_risk


class Failure(Result):
    name: str
    reason: str


class Difference(Result):
    """The second candidate's score less the first's."""

    pair: str
    first: str
    second: str
    model: str
    measure: str
    change: float
    change_percent: float | None
    interval: Interval
    test: str
    p: float
    p_holm: float
    """Corrected over all the pairs of one model and measure."""
    verdict: str
    """`worse` or `better` where that is under 0.05, and also `worse` where the whole interval lies below -0.01."""


class Anova(Result):
    """Whether one method's settings score alike. `f` is None where no score varies within a setting."""

    method: str
    model: str
    measure: str
    f: float | None
    p: float


class OutcomeRate(Result):
    """How often the vulnerable rows have the outcome. None where a group is too small to name."""

    vulnerable_to: str
    rows: int
    rate: float | None
    rate_of_rest: float | None
    rate_of_everyone: float
    z: float | None
    p: float | None


class Balance(Result):
    cases: int
    controls_before: int
    controls: int
    before: tuple[Contrast, ...]
    after: tuple[Contrast, ...]


class SweepPoint(Result):
    """One epsilon, with the lead model's scores; for `dp-sgd`, the network's."""

    name: str
    method: str
    epsilon: float
    scores: dict[str, float]
    confusion: list[list[float]]
    shares: tuple[float, ...]
    kl: float | None = None
    """KL(original ‖ released), with 0.5 added to every count. It is of one draw of the noise, and bounds no risk."""


class Sweep(Result):
    """`shares` are the original's, of the `subgroup` over the `bands` of `column`."""

    points: tuple[SweepPoint, ...]
    subgroup: str | None = None
    rows: int = 0
    column: str | None = None
    bands: tuple[str, ...] = ()
    shares: tuple[float, ...] = ()
    limits: Interval | None = None
    chosen: str | None = None
    """The most useful setting within the limits."""


class Design(Result):
    """How the models were tried."""

    target: str
    kind: str
    classes: tuple[str, ...]
    protocol: str
    splits: int
    lead_model: str
    measure: str
    models: dict[str, str]
    features: int
    sampled: bool
    training_rows: int
    test_rows: int
    baseline_accuracy: float | None
    importance_by: str
    top_features: tuple[str, ...]
    """Those chosen on the first split of the original, if only some were."""


class Comparison(Result):
    """Methods and settings side by side: comparison.json."""

    recommended: str | None
    reason: str
    tied: tuple[str, ...]
    spec: str | None
    """The recommended candidate's spec, as TOML."""
    findings: tuple[str, ...]
    candidates: tuple[Candidate, ...]
    failed: tuple[Failure, ...]
    design: Design | None
    k: int
    """The k that `share_meeting_k` is about."""
    differences: tuple[Difference, ...]
    """The four comparisons of Wei et al., for every model."""
    anova: tuple[Anova, ...]
    """Kareem's one-way test across each method's settings."""
    outcome_rates: tuple[OutcomeRate, ...]
    """The outcome among the vulnerable against the rest, by a two-proportion z-test."""
    balance: Balance | None
    """The baseline table before and after matching."""
    sweep: Sweep | None
    beeswarm: tuple[Dot, ...]
    """With the `explain` extra, SHAP values of some test rows on the original."""
    seeded: bool
    notes: tuple[str, ...]
    knows: int = 0
    """The spec's own; 0 where it has no facts."""
    whole_patients: bool = False
    """Whether risk is that of whole patients. Its rows, and those of the subgroups, are then the first table's."""
    version: int = COMPARISON_VERSION

    def __repr__(self) -> str:
        return f"<Comparison of {len(self.candidates):,} candidates; recommended: {self.recommended}>"

    def candidate(self, name: str) -> Candidate:
        return {candidate.name: candidate for candidate in self.candidates}[name]
