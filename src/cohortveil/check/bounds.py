"""A measured figure against its limit, with room for rounding."""

from cohortveil.core.results import Check

_ROUNDING = 1e-9


def at_least(rule: str, required: float, measured: float | None, statement: str) -> Check:
    """A figure is None where every cell is blank, which discloses nothing."""
    return Check(rule, required, measured, measured is None or measured >= required * (1 - _ROUNDING), statement)


def at_most(rule: str, required: float, measured: float | None, statement: str) -> Check:
    return Check(rule, required, measured, measured is None or measured <= required + _ROUNDING, statement)
