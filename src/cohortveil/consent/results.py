"""What the consent commands return. docs/consent.md defines each field."""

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
    left_out_rows: int
    reasons: dict[str, int]
    removed_columns: tuple[str, ...]
    unmatched_refusals: int
    subgroups: tuple[Skew, ...]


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
    stored_exposure: float
    published_exposure: float
    leak_risk: float
    publication_risk: float
    jurisdiction_risk: float
    total_risk: float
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
    true_value: float
    certain_rows: int


class Inference(Result):
    column: str
    rows: int
    groups: int
    facts: int
    before: Guesses
    after: Guesses
    largest_rise: float
    limits: tuple[str, ...]


class Holding(Result):
    """`status` is "released", "used", "absent" or "unknown"."""

    folder: str
    status: str
    released_rows: int | None = None
    recipient: str | None = None
    why: str | None = None


class Holdings(Result):
    releases: tuple[Holding, ...]
