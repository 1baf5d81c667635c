"""A release's verdict."""

from cohortveil.check.results import Check
from cohortveil.runtime import Result


class Verdict(Result):
    kind: str
    """`k-anonymity`, `anatomy`, `dp`, `noise` or `safe-harbor`. The last two promise nothing formal."""
    statement: str
    """The promise in words."""
    checks: tuple[Check, ...]
    limits: tuple[str, ...]
    """What it does not cover."""
    epsilon: float | None = None
    """For the whole of share/; null unless the kind is `dp`."""
    delta: float | None = None
    hides_presence: bool | None = None
    """True for a person added or removed, and false for a person's values replaced."""
    conditional_epsilon: float | None = None
    """The hybrid's: for the noised values, given the rest of the file."""
    too_little_left: bool = False
    """Whether the statement opens by saying that the release is of little use."""
