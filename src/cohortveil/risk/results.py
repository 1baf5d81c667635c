"""Who can be singled out."""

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
    """The `table`; `pitman` up to a fraction of 0.1, if it converges; or else `zayatz`."""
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
    """The worst 1/f, for f people in a row's class."""
    prosecutor_average: float
    """Its mean."""
    journalist: float | None
    """The worst row's risk in the population: from a table 1/F, and otherwise its expectation by Benedetti and
    Franconi."""
    marketer: float | None
    """The mean of that risk over the rows."""
    expected_matches: float | None
    """Its sum."""
    household: float | None
    """The mean over rows of the chance that some row of the household is matched."""
    uniqueness: Uniqueness | None
    drivers: tuple[Driver, ...]
    """Each quasi-identifier, and then the five worst pairs and triples."""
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
    """Of the column given the class, in bits."""
    leakage: float
    """Equation 6: 1 less 2 to the power of minus the mutual information."""
    candidates: float
    """Equation 7: 2 to the power of the conditional entropy."""
    belief_distance: float
    """Equation 9: the greatest total variation from the table's shares to a class's."""
    log_odds_rise: float | None
    """The greatest rise in the log-odds of a disclosing value; null where a class makes one certain."""
    skewness: float
    """The greatest relative rise in the share of a disclosing value."""
    entropy_l: float
    """The least over the classes."""
    e: float | None
    """A number's least span in a class."""
    guess_accuracy: float
    """Of guessing each class's commonest value."""
    baseline_accuracy: float
    """Of guessing the table's."""
    breach: bool
    """Whether the first is higher. Any gain is a breach in the survey's sense, so read its size."""


class Assessment(Result):
    """Who can be singled out."""

    rows: int
    people: int
    unit: str
    """Whether k counts `people` or `rows`."""
    classes: int
    k: int
    """The size of the smallest class."""
    uniques: int
    """The classes of one person."""
    at_risk: dict[str, int]
    """For the thresholds 0.05, 0.075 and 0.1 of Wei et al.: the rows whose 1 / class size is above it."""
    average_risk: float
    """The mean over rows of 1 / class size."""
    homogeneous: int
    """The rows in a class where some sensitive column has one disclosing value throughout."""
    l: int | None
    """The fewest different values, over classes and sensitive columns. A blank is none."""
    t: float | None
    """The greatest distance of a class's sensitive values from the table's."""
    unique_with_kept: int
    """The rows that all released columns together narrow to one person."""
    unique_with_column: dict[str, int]
    """The same for the quasi-identifiers and each other column alone."""
    largest_share: float
    """The most of any class's rows that one person holds. Above 1/k, her row is easier to guess than k suggests."""
    privacy: float
    """PP of equation 4 in Gál et al., which is held against `kappa`: 1 less `average_risk`."""
    disclosure: tuple[Disclosure, ...]
    subgroups: tuple[Subgroup, ...]
    notes: tuple[str, ...] = ()
    """What was guessed or doubted in reading."""
    population: PopulationRisk | None = None
    joined: JoinedRisk | None = None
    known: tuple[Known, ...] = ()
    """For 0 to 3 further facts. Here every released column that is no quasi-identifier or key is a fact."""
    crowd: int = SMALL_GROUP
    """The k under which `known` counts a crowd as too small."""
    exposed_by: dict[str, int] = field(default_factory=dict)
    """For each column, the people whom it alone takes into too small a crowd."""
    context: ContextRisk | None = None
    overall_risk: float | None = None
    """Null without `[context]`, and after noise or synthesis."""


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
