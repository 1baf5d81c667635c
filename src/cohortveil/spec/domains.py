"""A column's public domain: what a cell may hold under differential privacy. It comes from the spec alone."""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from math import ceil, floor

from cohortveil.runtime import quoted
from cohortveil.spec.columns import ColumnSpec
from cohortveil.spec.plan import TablePlan
from cohortveil.text.notation import natural_key

_MOST_STEPS = 10**15  # Floats count exactly this far.
_NARROW, _STEPS_IF_NARROW = 2, 100
_EXAMPLES = 3
BOUNDS, VALUES = "bounds = [LOWEST, HIGHEST]", 'values = ["FIRST", "SECOND"]'


@dataclass(frozen=True)
class Domain:
    """A list of labels, or a run of numbers. Either way its values have the codes 0 to `size` - 1."""

    name: str
    size: int
    blank: bool
    """Whether the spec says that cells may be blank. The blank's code is `size`."""
    labels: tuple[str, ...] | None = None
    first: int = 0
    """The lowest number, in units of its last digit."""
    precision: int = 0

    @property
    def states(self) -> int:
        return self.size + self.blank


def listed(settings: ColumnSpec) -> tuple[str, ...]:
    """The column's public list, each entry once. With no order, an ordinal's values sort naturally if they can."""
    labels = list(dict.fromkeys(settings.order or settings.values or ()))
    known = (label for label in labels if label and label not in settings.missing)
    if settings.kind == "ordinal" and not settings.order and all(map(natural_key, known)):
        labels.sort(key=lambda label: natural_key(label) or ())
    return tuple(labels)


def domain_of(plan: TablePlan, name: str) -> Domain | None:
    """None if the spec gives the column none."""
    settings = plan.column(name)
    blank = bool(settings.missing) or "" in (*listed(settings), *(settings.values or ()))
    if settings.bounds and settings.kind in (None, "number"):
        precision = _precision(settings.bounds) if settings.precision is None else settings.precision
        low, high = (Decimal(repr(bound)).scaleb(precision) for bound in settings.bounds)
        if max(-low, high) > _MOST_STEPS or ceil(low) > floor(high):
            raise plan.refuse(
                f"columns.{name}.bounds",
                "at the column's precision, these hold no number or numbers of over 15 digits.",
                "Change the bounds, or set precision, the number of digits after the point.",
            )
        return Domain(name, floor(high) - ceil(low) + 1, blank, None, ceil(low), precision)
    labels = tuple(label for label in listed(settings) if label and label not in settings.missing)
    return Domain(name, len(labels), blank, labels) if labels and settings.kind != "date" else None


def domains_of(plan: TablePlan, names: Sequence[str]) -> list[Domain]:
    """Raises `BadInput` that shows what to add. Nothing is proposed from the data: its extremes are patients'."""
    found = {name: domain_of(plan, name) for name in names}
    if lacking := [name for name, domain in found.items() if domain is None]:
        dates = any(plan.column(name).kind == "date" for name in lacking)
        lines = [f'"{name}" = {{ {_needed(plan.column(name))} }}' for name in lacking[:_EXAMPLES]]
        raise plan.refuse(
            "columns",
            f"differential privacy needs public bounds or values for {quoted(lacking)}.",
            "Give each from what is known without the data, or list it under identifier.\nAs in, under [columns]: "
            + "\n  ".join(lines)
            + ("\nA date cannot have bounds: turn it into a number first, such as its year." if dates else ""),
        )
    return [domain for domain in found.values() if domain]


def _needed(settings: ColumnSpec) -> str:
    if settings.kind is None:
        return f"{VALUES} }} or {{ {BOUNDS}"
    return BOUNDS if settings.kind in ("number", "date") else VALUES


def _precision(bounds: tuple[float, float]) -> int:
    """That of the bounds themselves; where they are close together, enough for a hundred steps."""
    low, high = (Decimal(repr(bound)).normalize() for bound in bounds)
    digits = max(0, *(-int(bound.as_tuple().exponent) for bound in (low, high)))
    return max(digits, ceil((_STEPS_IF_NARROW / (high - low)).log10())) if 0 < high - low < _NARROW else digits
