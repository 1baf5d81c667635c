"""What a release made untrue, and whom it no longer shows, in the verdict's words."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from cohortveil.releases.results import ColumnChange, Summary
from cohortveil.runtime import quoted
from cohortveil.text.mask import SMALL_GROUP, SMALL_GROUPS, Mask

_MOST_NAMED = 5


def with_damage(summary: Summary) -> Summary:
    """These come first among its limits."""
    limits = (*say_vanished(summary.columns), *say_falsified(summary), *summary.guarantee.limits)
    return replace(summary, guarantee=replace(summary.guarantee, limits=limits))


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
