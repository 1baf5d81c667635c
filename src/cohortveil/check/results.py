"""What the checker measured, against its limits."""

from cohortveil.runtime import Result

_ROUNDING = 1e-9


class TableRisk(Result):
    """One table's rows: alone, and with the columns of each row that they can look up."""

    name: str
    rows: int
    people: int
    k: int | None
    """None for a table with no quasi-identifier."""
    joined_with: dict[str, str]
    """Each table that it looks up, and by which of its own columns."""
    joined_k: int
    """The smallest class of its joined rows."""
    joined_at_risk: int
    """The joined rows with a risk above 10%."""
    homogeneous: int | None = None
    unique_with_kept: int | None = None
    file: str = ""
    """Its file in share/."""


class JoinedRisk(Result):
    """A history is all that the tables' quasi-identifiers and links show of one person."""

    people: int
    unique: int
    """The people whose history nobody shares."""
    k: int
    """The fewest people who share a history."""
    tables: tuple[TableRisk, ...]


class Known(Result):
    """The crowds of someone who knows the quasi-identifiers and so many more facts."""

    facts: int
    k: int
    """The smallest crowd."""
    at_risk: int
    """The people whose crowd is under the spec's k, or 11."""
    average_risk: float
    """The mean over people of 1 / crowd."""
    estimate: bool = False
    """0 and 1 facts are always exact, and 2 up to 250,000 rows. Sets of three may be tried for a sample of patients."""


class Check(Result):
    """One part of the rule, as the checker measured it in the written file."""

    rule: str
    required: float
    measured: float | None
    holds: bool
    statement: str


class Histories(Result):
    """The sets of classes that one released column links together."""

    column: str
    histories: int
    unique: int
    k: int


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


class Verification(Result):
    """A finished release, measured again. `holds` is false if any file changed or any check fails."""

    holds: bool
    problems: tuple[str, ...]
    checks: tuple[Check, ...] = ()
    statement: str | None = None
    people_counted: bool = False
    """False without private/. `known` is then empty."""
    rows: int | None = None
    k: int | None = None
    l: int | None = None
    t: float | None = None
    limits: tuple[str, ...] = ()
    sign_offs: tuple[SignOff, ...] = ()
    """One that has lapsed does not change `holds`."""
    joined: JoinedRisk | None = None
    known: tuple[Known, ...] = ()


def at_least(rule: str, required: float, measured: float | None, statement: str) -> Check:
    """A figure is None where every cell is blank, which discloses nothing."""
    return Check(rule, required, measured, measured is None or measured >= required * (1 - _ROUNDING), statement)


def at_most(rule: str, required: float, measured: float | None, statement: str) -> Check:
    return Check(rule, required, measured, measured is None or measured <= required + _ROUNDING, statement)
