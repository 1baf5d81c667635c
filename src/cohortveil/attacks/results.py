"""What `attack` returns: evidence/attacks.json."""

from dataclasses import field, fields
from typing import Any

from cohortveil.runtime import Result

TARGETS = 2000
"""The people whom an attack tries, by default."""
ATTACKS_VERSION = 1


class Rates(Result):
    """Wilson's rates among targets and in the control, and the excess risk with its 95% interval."""

    success: float
    """Wilson's rate, so 0 of 500 is 0.4%."""
    control: float
    """The same on the control."""
    risk: float
    """(success - control) / (1 - control), and at least 0."""
    interval: tuple[float, float]
    """The 95% interval of `risk`."""
    targets: int
    successes: float
    """A guess among f people who fit equally well counts as 1/f."""
    control_targets: int
    """0 where the control cannot succeed, and so was not tried."""
    control_successes: float


class BandRates(Rates):
    column: str
    band: str


class Attack(Rates):
    name: str
    secret: str | None = field(default=None, kw_only=True)
    """The column that is guessed, where the attack runs once for each."""
    table: str | None = field(default=None, kw_only=True)
    """The table whose rows are attacked, where the release has several. None for an attack on whole patients."""
    knows: str
    control_is: str
    rerun: bool = False
    """Whether it measured a rerun of the method, and not the released file itself."""
    allowed: float | None = None
    """The success that is no leak: 1/k where the rule covers this attacker, or else that of a blind guess."""
    earlier: str | None = None
    figures: dict[str, Any] = field(default_factory=dict)
    """The attack's own, such as `unique_success`, `by_labels_alone`, `most_telling`, `auroc` or `unique_in_order`."""
    subgroups: tuple[BandRates, ...] = ()
    """Those of 11 targets or more."""
    beyond_rule: bool = False
    """Whether she draws on more columns than the rule of k covers, so that a leak does not break it."""

    @property
    def leaks(self) -> bool:
        return self.interval[0] > (self.allowed or 0)


class NotRun(Result):
    name: str
    why: str
    table: str | None = None


class TellingColumn(Rates):
    """Linkage with one kept column known too. The control is the same linkage without it."""

    column: str


class StandIn(Rates):
    """Guessing a dropped column from a released one. The control guesses the commonest value."""

    dropped: str
    column: str
    correlation: float | None


class GroupShare(Result):
    group: str
    share: float
    public_share: float
    outcome_rate: float | None


class ChiSquare(Result):
    statistic: float
    degrees: int
    p: float


class Facility(Result):
    facility: str
    subgroup_share: float | None
    subgroup_outcome_rate: float | None
    areas: tuple[str, ...]
    """The likeliest first."""
    true_rank: int | None


class Located(Result):
    """What one table, the original or the release, shows of where its patients are."""

    groups: tuple[GroupShare, ...]
    resemblance: ChiSquare | None
    """Of the people against the public shares, with cells that expect fewer than 5 pooled."""
    facilities: tuple[Facility, ...]
    """Those of 11 people or more, the subgroup's busiest first."""
    ranked_first: Rates | None
    """How often the true area is first. The control always guesses the most populous."""


class Geography(Result):
    subgroup: str
    proposed: bool
    """Whether the subgroup was proposed: the minority whose outcome is surest to be common, or else the largest."""
    before: Located
    after: Located
    posterior: dict[str, float]
    """Each area's chance given the subgroup and the disease, the likeliest first."""
    unknown_areas: tuple[str, ...]
    """Those with a blank rate, which is unknown and not zero."""
    notes: tuple[str, ...]


class Attacks(Result):
    """Every attack on one release. Finding no leak does not show that there is none."""

    attacks: tuple[Attack, ...]
    not_run: tuple[NotRun, ...]
    """Each attack that does not apply, and why."""
    telling_columns: tuple[TellingColumn, ...]
    stand_ins: tuple[StandIn, ...]
    geography: Geography | None
    not_measured: tuple[str, ...]
    notes: tuple[str, ...]
    sha256: str
    seeded: bool
    version: int = ATTACKS_VERSION

    def __repr__(self) -> str:
        return f"<Attacks: {sum(attack.leaks for attack in self.attacks)} of {len(self.attacks)} found a leak>"

    def to_dict(self) -> dict[str, Any]:
        """The object that `attack --json` prints. Linkage is always listed: with nulls where it does not apply."""
        plain = super().to_dict()
        listed = [{"name": attack.name, "leaks": attack.leaks} | attack.to_dict() for attack in self.attacks]
        if all(attack.name != "linkage" for attack in self.attacks):
            listed.insert(0, dict.fromkeys(["leaks", *(each.name for each in fields(Attack))]) | {"name": "linkage"})
        return plain | {"attacks": listed}
