"""What a release made untrue, and whom it no longer shows, in the verdict's words."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from cohortveil.releases.results import ColumnChange, Summary
from cohortveil.runtime import quoted
from cohortveil.text.mask import SMALL_GROUP, SMALL_GROUPS, Mask
from cohortveil.text.words import percent

_MOST_NAMED = 5
_USEFUL_BITS, _TOO_LITTLE = 3, 1 / 3


def with_damage(summary: Summary) -> Summary:
    """With the information that is kept. What was made untrue comes first among its limits."""
    limits = (*say_vanished(summary.columns), *say_falsified(summary), *summary.guarantee.limits)
    verdict, measured = replace(summary.guarantee, limits=limits), [c for c in summary.columns if c.bits is not None]
    facts = [column for column in measured if column.role != "quasi"]
    if (left := _share_kept(facts, _USEFUL_BITS)) < _TOO_LITTLE:
        first = (
            f"Too little is left for most research: the facts keep {percent(left, 0)} of what they told, "
            "their finest detail aside. Fewer columns would keep more, and so would an agreement with the recipient "
            "([context] and max_overall_risk)."
        )
        verdict = replace(verdict, statement=f"{first} {verdict.statement}", too_little_left=True)
    return replace(summary, guarantee=verdict, information_kept=_share_kept(measured) if measured else None)


def _share_kept(columns: Sequence[ColumnChange], most: float = math.inf) -> float:
    """Of their information, with at most so many bits counted in each."""
    whole = sum(min(column.bits or 0, most) for column in columns)
    return min(sum(min(column.bits_kept or 0, most) for column in columns) / whole, 1.0) if whole else 1.0


def say_vanished(columns: Sequence[ColumnChange]) -> Iterator[str]:
    """A subgroup of a few people is not named: the report gets forwarded."""
    found = []
    for column in columns:
        if named := [band for band in column.vanished if band != SMALL_GROUPS]:
            found.append(f'{quoted(named, _MOST_NAMED)} in "{column.name}"')
    if rare := [column.name for column in columns if SMALL_GROUPS in column.vanished]:
        found.append(f"some value of {quoted(rare)} that fewer than {SMALL_GROUP} patients have")
    if found:
        yield f"A whole subgroup has vanished, so nobody can study it: no released row shows {', or '.join(found)}."


def say_falsified(summary: Summary) -> Iterator[str]:
    if false := [column for column in summary.columns if column.false_cells]:
        yield (
            f"Cells made false: {Mask()(sum(column.false_cells for column in false))}, in "
            f"{quoted(column.name for column in false)}. Each shows a category that is not its patient's."
        )
    for found in summary.contradictions:
        what = "is after" if found.kind == "order" else "has a date without the flag in"
        yield f'Impossible rows, in which "{found.first}" {what} "{found.second}": {Mask()(found.rows)}.'
