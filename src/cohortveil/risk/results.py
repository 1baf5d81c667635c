"""Who can be singled out. docs/figures.md and docs/population.md define each field."""

from dataclasses import field

from cohortveil.check.results import JoinedRisk, Known
from cohortveil.runtime import Result
from cohortveil.spec import THRESHOLDS
from cohortveil.text.mask import FEW, MIDWAY, SMALL_GROUP, Count, Mask


class Uniqueness(Result):
    """The share of the population that is unique. An estimate is None where it cannot be made, and a note says why."""

    sample: float
    estimate: float | None
    by: str
    zayatz: float | None = None
    pitman: float | None = None


class Driver(Result):
    """The risk of someone who knows only these columns; and for one column, of someone who knows all the others."""

    columns: tuple[str, ...]
    average_risk: float
    uniques: int
    average_risk_without: float | None


class PopulationRisk(Result):
    basis: str | None
    """What is known of the population: "table", "weight", "fraction", or nothing."""
    size: float | None
    prosecutor: float
    prosecutor_average: float
    journalist: float | None
    marketer: float | None
    expected_matches: float | None
    household: float | None
    uniqueness: Uniqueness | None
    drivers: tuple[Driver, ...]
    notes: tuple[str, ...]


class ContextRisk(Result):
    """Each factor of the overall risk."""

    setting: str
    attempt: float | None
    acquaintance: float | None
    breach: float
    chance_of_attempt: float
    facts: int
    data_risk: float
    overall_risk: float


class Subgroup(Result):
    """One band of one quasi-identifier, by the rows' original values. `at_risk` is at the threshold 0.1."""

    column: str
    band: str
    rows: int
    people: int
    at_risk: int
    at_risk_by_threshold: dict[str, int]
    homogeneous: int
    known: tuple[int, ...] = ()
    """Its people in too small a crowd, with 0, 1 and 2 facts."""


class Disclosure(Result):
    """What the classes give away about one sensitive column."""

    column: str
    conditional_entropy: float
    leakage: float
    candidates: float
    belief_distance: float
    log_odds_rise: float | None
    skewness: float
    entropy_l: float
    e: float | None
    guess_accuracy: float
    baseline_accuracy: float
    breach: bool


class Assessment(Result):
    """Who can be singled out. docs/figures.md defines each field."""

    rows: int
    people: int
    unit: str
    classes: int
    k: int
    uniques: int
    at_risk: dict[str, int]
    average_risk: float
    homogeneous: int
    l: int | None
    t: float | None
    unique_with_kept: int
    unique_with_column: dict[str, int]
    largest_share: float
    privacy: float
    disclosure: tuple[Disclosure, ...]
    subgroups: tuple[Subgroup, ...]
    notes: tuple[str, ...] = ()
    population: PopulationRisk | None = None
    joined: JoinedRisk | None = None
    known: tuple[Known, ...] = ()
    crowd: int = SMALL_GROUP
    """The k under which `known` counts a crowd as too small."""
    exposed_by: dict[str, int] = field(default_factory=dict)
    """For each column, the people whom it alone takes into too small a crowd."""
    context: ContextRisk | None = None
    overall_risk: float | None = None


def rows_mask(found: Assessment) -> Mask:
    """A verdict's sentences and the page around them both start from this, so that they agree on what is exact."""
    return Mask(found.rows, found.at_risk[THRESHOLDS[-1]], found.homogeneous)


def people_mask(found: Assessment) -> Mask:
    """The same for counts of people."""
    mask = Mask(found.people) if found.unit == "people" else rows_mask(found)
    for known in found.known:
        mask(known.at_risk)
    return mask


def mask_exposed(found: Assessment, mask: Mask, *only: str) -> dict[str, Count]:
    """The original's rows at risk, by threshold and by field; or, asked for "facts", its people at risk with none.

    Where one count is a few, a zero reads as a few too: which thresholds a rare class crosses would tell its size.
    """
    rows = found.at_risk | {"homogeneous": found.homogeneous}
    counts = rows | {"facts": found.known[0].at_risk if found.known else 0}
    hidden = any(0 < count < SMALL_GROUP for count in counts.values())
    return {
        key: Count(MIDWAY, FEW) if hidden and counts[key] < SMALL_GROUP else mask(counts[key]) for key in only or rows
    }
