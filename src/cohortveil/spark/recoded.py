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
    return Recoded(
        add_costs([one.costs, other.costs]),
        merge_changes(one.changes, other.changes),
        merge_figures(one.figures, other.figures),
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


def merge_figures(one: Figures, other: Figures) -> Figures:
    """Those of the part with the smaller classes. Facts are `together` only if they are in both."""
    found = dict(min(one, other, key=lambda figures: (figures.get("class_size", 0), figures.get("k_used", 0))))
    if "together" in found:
        shared = ([name for name in own if name in theirs] for own in one["together"] for theirs in other["together"])
        found["together"] = [names for names in shared if names[1:]]
    return found
