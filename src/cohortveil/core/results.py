"""What the commands return. `to_dict` gives the object that `--json` prints."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cohortveil.core.consent_results import ConsentSummary

from cohortveil.core.joined import JoinedRisk
from cohortveil.core.population import PopulationRisk

THRESHOLDS = ("0.05", "0.075", "0.1")
"""Wei's limits on a row's chance of being linked to its person."""
HOMOGENEITY = "homogeneity"

TARGETS = 2000
"""The people whom an attack tries, by default."""

SMALL_GROUP = 11
SMALL_GROUPS = "(small groups, pooled)"

SUMMARY_VERSION = 1


class Result:
    def to_dict(self) -> dict[str, Any]:
        """Plain JSON values, in the order of the fields."""
        plain: dict[str, Any] = _plain(self)
        return plain

    def _repr_html_(self) -> str | None:
        """A notebook calls this, from above every layer, so the page is looked up by name and only then."""
        return import_module("cohortveil.report.notebook").html(self)


def _plain(value: Any) -> Any:
    if dataclasses.is_dataclass(value):
        return {field.name: _plain(getattr(value, field.name)) for field in dataclasses.fields(value)}
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    return [_plain(item) for item in value] if isinstance(value, list | tuple) else value


@dataclass(frozen=True)
class Subgroup(Result):
    """One band of one quasi-identifier, by the rows' original values. `at_risk` is at the threshold 0.1."""

    column: str
    band: str
    rows: int
    people: int
    at_risk: int
    at_risk_by_threshold: dict[str, int]
    homogeneous: int


@dataclass(frozen=True)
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


@dataclass(frozen=True)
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


@dataclass(frozen=True)
class Check(Result):
    """One part of the rule, as the checker measured it in the written file."""

    rule: str
    required: float
    measured: float | None
    holds: bool
    statement: str


@dataclass(frozen=True)
class Guarantee(Result):
    kind: str
    statement: str
    checks: tuple[Check, ...]
    limits: tuple[str, ...]
    epsilon: float | None = None
    delta: float | None = None
    hides_presence: bool | None = None
    conditional_epsilon: float | None = None


@dataclass(frozen=True)
class ColumnChange(Result):
    """What became of one input column. The last three are for quasi-identifiers."""

    name: str
    role: str
    type: str | None
    change: str
    loss: float | None = None
    false_cells: int = 0
    vanished: tuple[str, ...] = ()
    """The bands that no released row shows. Those of a few people go under one name."""


@dataclass(frozen=True)
class SubgroupCost(Result):
    """What one band paid: its mean loss, the rows moved out of the band, and the rows left out."""

    column: str
    band: str
    rows: int
    people: int
    loss: float
    relabelled_rows: int
    suppressed_rows: int


@dataclass(frozen=True)
class Distortion(Result):
    """How far one released column is from the input's."""

    column: str
    variance_ratio: float | None
    frequency_error: float
    total_variation: float


@dataclass(frozen=True)
class Utility(Result):
    columns: tuple[Distortion, ...]
    generalization_height: float | None
    generalization_cover: float | None
    completeness: float
    consistency: float | None
    usefulness: float | None


@dataclass(frozen=True)
class Histories(Result):
    """The sets of classes that one released column links together."""

    column: str
    histories: int
    unique: int
    k: int


@dataclass(frozen=True)
class Contradiction(Result):
    """Released rows that break what held in every row of the input.

    `kind` is "order" where `first`'s date is now after `second`'s, and "flag" where it stands without `second`'s flag.
    """

    kind: str
    first: str
    second: str
    rows: int


@dataclass(frozen=True)
class Summary(Result):
    """A release's figures: evidence/summary.json."""

    method: str
    guarantee: Guarantee
    holds: bool
    before: Assessment
    after: Assessment
    suppressed_rows: int
    suppressed_people: int
    unsampled_rows: int
    loss: float | None
    utility: Utility
    linked: tuple[Histories, ...]
    columns: tuple[ColumnChange, ...]
    fairness: tuple[SubgroupCost, ...]
    method_figures: dict[str, Any]
    kept_by_glob: tuple[str, ...]
    seeded: bool
    sha256: str
    notes: tuple[str, ...]
    consent: "ConsentSummary | None" = None
    contradictions: tuple[Contradiction, ...] = ()
    version: int = SUMMARY_VERSION


@dataclass(frozen=True)
class SignOff(Result):
    """A recorded approval, and whether it still covers the files. Of a damaged record, only the problem is known."""

    covers: bool
    problems: tuple[str, ...]
    by: str | None = None
    role: str | None = None
    note: str | None = None
    signed: str | None = None
    review_by: str | None = None
    flags: tuple[str, ...] | None = None
    """What the report flagged when it was signed; None where the record does not say."""


@dataclass(frozen=True)
class Verification(Result):
    """A finished release, measured again. `holds` is false if any file changed or any check fails."""

    holds: bool
    problems: tuple[str, ...]
    checks: tuple[Check, ...] = ()
    statement: str | None = None
    people_counted: bool = False
    rows: int | None = None
    k: int | None = None
    l: int | None = None
    t: float | None = None
    limits: tuple[str, ...] = ()
    sign_offs: tuple[SignOff, ...] = ()
    joined: JoinedRisk | None = None
