"""What a method did to a part, and what is then true of several parts together."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from cohortveil.grouping.recode import LOWEST_LABEL, UNTOUCHED
from cohortveil.utility.costs import Costs, add_costs

Changes = Mapping[str, tuple[str, bool]]
Figures = Mapping[str, Any]


class Recoded(NamedTuple):
    costs: Costs
    changes: Changes
    figures: Figures
    notes: tuple[str, ...]
    parts: int = 1
    pooled_rows: int = 0
    pooled_risk: float = 0.0


def merge_recoded(one: Recoded, other: Recoded) -> Recoded:
    """Parts may have chosen different sizes for their classes, and needed different k for an average risk."""
    return Recoded(
        add_costs([one.costs, other.costs]),
        merge_changes(one.changes, other.changes),
        min(one.figures, other.figures, key=lambda each: (each.get("class_size", 0), each.get("k_used", 0))),
        tuple(dict.fromkeys((*one.notes, *other.notes))),
        one.parts + other.parts,
        one.pooled_rows + other.pooled_rows,
        one.pooled_risk + other.pooled_risk,
    )


def merge_changes(one: Changes, other: Changes) -> Changes:
    """Parts may have needed different levels of a hierarchy."""
    return {name: _either(change, other[name]) for name, change in one.items()}


def _either(one: tuple[str, bool], other: tuple[str, bool]) -> tuple[str, bool]:
    """What is true of a column that two parts changed in these ways."""
    if len(changed := [each for each in dict.fromkeys((one, other)) if each != (UNTOUCHED, True)]) < 2:
        return changed[0] if changed else one
    return next(((change, true) for change, true in changed if not true), (LOWEST_LABEL, True))
