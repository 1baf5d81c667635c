"""A column's public domain: what a cell may hold under differential privacy. It comes from the spec alone."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from math import ceil, floor

from cohortveil.runtime import quoted
from cohortveil.spec.columns import EPOCH, ColumnSpec
from cohortveil.spec.plan import TablePlan
from cohortveil.text.code_lists import CODE_SYSTEMS, list_categories
from cohortveil.text.notation import has_short_year, natural_key

_MOST_STEPS = 10**15  # Floats count exactly this far.
_NARROW, _STEPS_IF_NARROW = 2, 100
_EXAMPLES = 3
_ANY_DAYS = (date(1900, 1, 1) - EPOCH).days, (date(2099, 12, 31) - EPOCH).days
BOUNDS, VALUES = "bounds = [LOWEST, HIGHEST]", 'values = ["FIRST", "SECOND"]'


@dataclass(frozen=True)
class Domain:
    """A list of labels, or a run of numbers or days. Either way its values have the codes 0 to `size` - 1."""

    name: str
    size: int
    blank: bool
    """Whether the spec says that cells may be blank. The blank's code is `size`."""
    labels: tuple[str, ...] | None = None
    first: int = 0
    """The lowest number, in units of its last digit; or the first day, since 1970."""
    precision: int = 0
    dates: bool = False
    built_in: bool = False
    """Whether it stands in for a list of codes, or for bounds of dates, that the spec does not give."""
    families: tuple[str, ...] = ()
    """Of a built-in list, each label's chapter."""

    @property
    def states(self) -> int:
        return self.size + self.blank


def built_in_system(settings: ColumnSpec) -> str | None:
    """The system of codes whose categories are the column's list, if it has none of its own."""
    return settings.hierarchy if settings.hierarchy in CODE_SYSTEMS and not settings.values else None


def listed(settings: ColumnSpec) -> tuple[str, ...]:
    """The column's public list, each entry once. With no order, an ordinal's values sort naturally if they can."""
    if system := built_in_system(settings):
        return *list_categories(system), ""
    labels = list(dict.fromkeys(settings.order or settings.values or ()))
    known = (label for label in labels if label and label not in settings.missing)
    if settings.kind == "ordinal" and not settings.order and all(map(natural_key, known)):
        labels.sort(key=lambda label: natural_key(label) or ())
    return tuple(labels)


def domain_of(plan: TablePlan, name: str) -> Domain | None:
    """None if the spec gives the column none."""
    settings = plan.column(name)
    blank = bool(settings.missing) or "" in (*listed(settings), *(settings.values or ()))
    if settings.kind == "date":
        return _of_dates(plan, name, blank)
    if (bounds := settings.number_bounds) and settings.kind in (None, "number"):
        precision = _precision(bounds) if settings.precision is None else settings.precision
        low, high = (Decimal(repr(bound)).scaleb(precision) for bound in bounds)
        if max(-low, high) > _MOST_STEPS or ceil(low) > floor(high):
            raise plan.refuse(
                f"columns.{name}.bounds",
                "at the column's precision, these hold no number or numbers of over 15 digits.",
                "Change the bounds, or set precision, the number of digits after the point.",
            )
        return Domain(name, floor(high) - ceil(low) + 1, blank, None, ceil(low), precision)
    labels = tuple(label for label in listed(settings) if label and label not in settings.missing)
    if system := built_in_system(settings):
        chapters = tuple((CODE_SYSTEMS[system](label) or ("",))[-1] for label in labels)
        return Domain(name, len(labels), blank, labels, built_in=True, families=chapters)
    return Domain(name, len(labels), blank, labels) if labels else None


def _of_dates(plan: TablePlan, name: str, blank: bool) -> Domain | None:
    """Only synthesis can do without bounds, as it finds the years that have rows with a part of its budget."""
    settings = plan.column(name)
    if not settings.day_bounds and plan.method.name != "synthetic":
        return None
    if has_short_year(settings.format or "") and not settings.last_year:
        raise plan.refuse(
            f"columns.{name}.format",
            "has years of two digits, and with epsilon their century is not guessed.",
            "Give the column last_year, the latest year that it can hold.",
        )
    first, last = settings.day_bounds or _ANY_DAYS
    built_in = not settings.day_bounds
    return Domain(name, last - first + 1, blank or built_in, first=first, dates=True, built_in=built_in)


def domains_of(plan: TablePlan, names: Sequence[str]) -> list[Domain]:
    """Raises `BadInput` that shows what to add. Nothing is proposed from the data: its extremes are patients'."""
    found = {name: domain_of(plan, name) for name in names}
    if lacking := [name for name, domain in found.items() if domain is None]:
        lines = [f'"{name}" = {{ {_needed(plan.column(name))} }}' for name in lacking[:_EXAMPLES]]
        raise plan.refuse(
            "columns",
            f"differential privacy needs public bounds or values for {quoted(lacking)}.",
            "Give each from what is known without the data, or list it under identifier.\nAs in, under [columns]: "
            + "\n  ".join(lines)
            + '\nDiagnosis codes need only hierarchy = "icd9" or "icd10".',
        )
    return [domain for domain in found.values() if domain]


def _needed(settings: ColumnSpec) -> str:
    if settings.kind is None:
        return f"{VALUES} }} or {{ {BOUNDS}"
    return {"number": BOUNDS, "date": "bounds = [2015-01-01, 2024-12-31]"}.get(settings.kind, VALUES)


def _precision(bounds: tuple[float, float]) -> int:
    """That of the bounds themselves; where they are close together, enough for a hundred steps."""
    low, high = (Decimal(repr(bound)).normalize() for bound in bounds)
    digits = max(0, *(-int(bound.as_tuple().exponent) for bound in (low, high)))
    return max(digits, ceil((_STEPS_IF_NARROW / (high - low)).log10())) if 0 < high - low < _NARROW else digits
