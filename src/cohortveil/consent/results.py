"""What the consent commands return."""

from cohortveil.runtime import Result


class Skew(Result):
    """One band of one quasi-identifier: its people, those left out, and its share of all people before and after."""

    column: str
    band: str
    people: int
    left_out: int
    share_before: float
    share_after: float


class ConsentSummary(Result):
    purpose: str | None
    date: str
    opt_out: bool
    people: int
    left_out_people: int
    """All other figures of the release are about the rest."""
    left_out_rows: int
    reasons: dict[str, int]
    """The people `excluded`, `refused`, `not_covered` by their permit, with `no_record`, or with `partial` consent."""
    removed_columns: tuple[str, ...]
    unmatched_refusals: int
    """The refusals that name nobody in the table."""
    subgroups: tuple[Skew, ...]
    """Bands are pooled until no count of 1 to 10 people shows or can be worked out."""


class Term(Result):
    """One input or step of the score. `source` is "paper", "ours" or "given"."""

    symbol: str
    meaning: str
    value: float | None
    source: str


class Change(Result):
    change: str
    score: float


class Score(Result):
    score: float
    acceptance: float
    """AF."""
    stored_exposure: float
    """SAEP of the stored data."""
    published_exposure: float
    """SAEP of the published data."""
    leak_risk: float
    """RPD."""
    publication_risk: float
    """RPP."""
    jurisdiction_risk: float
    """GNF."""
    total_risk: float
    """TRRP."""
    terms: tuple[Term, ...] = ()
    drivers: tuple[str, ...] = ()
    changes: tuple[Change, ...] = ()


class Share(Result):
    """A group of patients who match one line of the incidence table, and the probability that each of them gets."""

    people: int
    each: float
    hers: bool


class Addition(Result):
    """The maximum-entropy risk of adding a patient to a data set."""

    people: int
    group_size: int
    uniform: float
    constrained: float
    exposure: float
    before: tuple[Share, ...]
    after: tuple[Share, ...]


class ConsentScore(Result):
    """`cpiq` is None where the file describes no study or permits nothing."""

    policies: tuple[str, ...]
    cpiq: Score | None
    extension: Addition | None
    limits: tuple[str, ...]


class Guesses(Result):
    """How well an attacker guesses the rows' sensitive values."""

    confidence: float
    """The mean probability of the best guess."""
    true_value: float
    """The mean probability of the true value."""
    certain_rows: int
    """Those whose guess has 99% or more."""


class Inference(Result):
    column: str
    rows: int
    groups: int
    facts: int
    before: Guesses
    after: Guesses
    largest_rise: float
    """In any row's probability of its true value."""
    limits: tuple[str, ...]


class Holding(Result):
    """`status` is "released", "used", "absent" or "unknown"."""

    folder: str
    status: str
    """`released` if it holds rows of hers; `used` if her data went in but no row is hers; `absent`; or `unknown`."""
    released_rows: int | None = None
    """In all its tables."""
    recipient: str | None = None
    why: str | None = None


class Holdings(Result):
    releases: tuple[Holding, ...]
