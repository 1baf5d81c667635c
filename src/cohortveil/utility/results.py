"""What a release is still good for."""

from cohortveil.runtime import Result

ALPHA = 0.05
Interval = tuple[float, float]


class SubgroupCost(Result):
    """What one band paid: its mean loss, the rows moved out of the band, and the rows left out."""

    column: str
    band: str
    rows: int
    people: int
    loss: float
    """On the whole table's scale, so a band far from the average can have more than 1."""
    relabelled_rows: int
    """The rows that are no longer shown as in this band."""
    suppressed_rows: int
    share_lost: float | None = None
    """`loss` on a scale that ends at 1. See `scale_loss`."""

    @property
    def shown_loss(self) -> float:
        return scale_loss(self.loss, 1) if self.share_lost is None else self.share_lost


def scale_loss(loss: float, erased: float) -> float:
    """A subgroup far from the average has more than the table's 100% to lose: `erased`, were its rows all left out."""
    return min(loss / max(erased, 1), 1)


class Distortion(Result):
    """How far one released column is from the input's."""

    column: str
    variance_ratio: float | None
    """Equation 8 of Gál et al."""
    frequency_error: float
    """Equation 10."""
    total_variation: float
    """Equation 13."""


class Utility(Result):
    columns: tuple[Distortion, ...]
    generalization_height: float | None
    """Equation 11 of Gál et al., with a suppressed row at 1. Null unless cells are a hierarchy's labels."""
    generalization_cover: float | None
    """Equation 12. Null where cells are means or modes."""
    completeness: float
    """The share of known quasi-identifier cells that were not suppressed, blanked or made `*`."""
    consistency: float | None
    """1 less half the mean change of correlation between quasi-identifiers."""
    usefulness: float | None
    """RV of equation 4, which is held against `nu`: the share of naive Bayes's AUROC above 0.5 that is kept. It needs a
    task of two outcomes."""


class Spread(Result):
    """One column in a data set, beside the original. Only an ordered column has means and deviations."""

    column: str
    total_variation: float
    mean_before: float | None
    mean: float | None
    deviation_before: float | None
    deviation: float | None


class Queries(Result):
    """Errors in the answers to counts and mean outcomes, by one and by two quasi-identifiers."""

    asked: int
    median_count_error: float
    worst_tenth_count_error: float
    median_outcome_error: float | None


class Contrast(Result):
    """A line of a baseline or balance table: one term's mean among cases and among controls."""

    term: str
    cases: float | None
    controls: float | None
    standardized_difference: float | None
    p: float | None


class Effect(Result):
    """An odds ratio, hazard ratio or slope, and how it stands to the original's. None where it cannot be estimated."""

    term: str
    estimate: float | None
    low: float | None
    high: float | None
    overlap: float | None
    """The mean share of each interval, this and the original's, that lies in the other."""
    sign_changed: bool
    significance_changed: bool


class Curve(Result):
    """One band's Kaplan-Meier curve, and its widest gap from the original's."""

    column: str
    band: str
    times: tuple[float, ...]
    survival: tuple[float, ...]
    widest_gap: float


class Conclusions(Result):
    columns: tuple[Spread, ...]
    queries: Queries | None
    baseline: tuple[Contrast, ...] = ()
    effects: tuple[Effect, ...] = ()
    """Adjusted odds ratios, or for a number slopes, taking rows as independent."""
    hazard_ratios: tuple[Effect, ...] = ()
    """Cox's."""
    survival: tuple[Curve, ...] = ()


class Dot(Result):
    """One column's SHAP value for one test row, and the third of the column's values that the row's lies in."""

    column: str
    shap: float
    level: str
