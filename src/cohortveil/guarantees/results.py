"""A release's verdict."""

from cohortveil.check.results import Check
from cohortveil.runtime import Result


class Verdict(Result):
    kind: str
    statement: str
    checks: tuple[Check, ...]
    limits: tuple[str, ...]
    epsilon: float | None = None
    delta: float | None = None
    hides_presence: bool | None = None
    conditional_epsilon: float | None = None
    too_little_left: bool = False
    """Whether the statement opens by saying that the release is of little use."""
