"""A column's hierarchy as lines of labels, for its steward to read and edit. They hold patients' values."""

from dataclasses import field
from typing import Any

from cohortveil.cohort.intervals import generate
from cohortveil.jobs.read import read
from cohortveil.runtime import BadInput, Result
from cohortveil.spec.spec import Spec

_MOST_LINES = 5000


class HierarchyLines(Result):
    column: str
    lines: tuple[tuple[str, ...], ...] = field(repr=False)
    in_use: bool
    """Otherwise it is only a start: the one that `lattice` would make."""
    fixed: str | None
    """Why these lines cannot be saved as a file, if they cannot."""


def list_hierarchy(data: Any, spec: Spec, name: str) -> HierarchyLines:
    table, settings = read(data, spec), spec.column(name)
    column = table.typed.get(name)
    if column is None:
        raise BadInput(
            "has no hierarchy.", where=f'column "{name}"', remedy="Make it a quasi-identifier or a fact first."
        )
    hierarchy = table.hierarchies.get(name) or generate(column, settings)
    lines, fixed = tuple(dict.fromkeys(zip(*hierarchy.labels, strict=True))), None
    if settings.pools_ends or settings.hierarchy == "age":
        fixed = "It pools the highest or lowest values at every level, which a file cannot do."
    elif len(lines) > _MOST_LINES:
        fixed = f"Only the first {_MOST_LINES:,} of its {len(lines):,} lines are shown."
    return HierarchyLines(name, lines[:_MOST_LINES], name in table.hierarchies, fixed)
