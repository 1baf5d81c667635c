"""Cell suppression: each cell keeps its exact value or becomes `*`."""

from collections.abc import Iterator
from itertools import chain, combinations
from math import comb

import numpy as np

from cohortveil.cohort import Table, combine
from cohortveil.cohort.codes import unpack
from cohortveil.grouping import SUPPRESSED, Groups, Recoding, Rule, require_possible, to_points
from cohortveil.grouping.recode import exact_or_any
from cohortveil.grouping.repair import merge_failing
from cohortveil.methods.base import ClassOptions, Method, Randomness, within_average_risk
from cohortveil.runtime import announce

_MOST_PATTERNS = 70  # For each number of hidden columns.
_MANY_COLUMNS = 32  # Only this many patterns show more columns than this, or time would grow with the cube of them.


def cell_suppression(table: Table, options: ClassOptions, randomness: Randomness) -> Recoding:
    """Rows form classes with no cell hidden if they can, then with one, and so on. Greedy, not optimal.

    Guarantees: every class meets the whole rule, with `*` a value like any other and never a wildcard.
    Assumes: an attacker knows one row's quasi-identifiers and no other column.
    Leaves open: a hidden cell is likely to have held a rare value.
    """
    require_possible(table)
    announce("Choosing cells to hide")
    rule, labels = Rule.of(table), np.full(table.rows, SUPPRESSED)
    for shown in _patterns(table):
        if not len(left := np.flatnonzero(labels == SUPPRESSED)):
            break
        found = Groups(combine(chain([np.zeros_like(left)], (unpack(table.quasi[at].packed[left]) for at in shown))))
        placed = rule.take(left).passing(found)[found.labels] | (not shown)
        labels[left[placed]] = labels.max() + 1 + found.labels[placed]
    groups = Groups.of(labels)
    if not rule.passing(groups).all():
        groups, _ = merge_failing(to_points(table), rule, _with_spare_pieces(table, rule, groups))
    return Recoding(groups, {column.name: exact_or_any(column, groups) for column in table.quasi})


def _with_spare_pieces(table: Table, rule: Rule, groups: Groups) -> Groups:
    """Split a few rows off each large class that can spare them, so that leftovers need not spoil all of it."""
    place = np.empty(table.rows, np.int64)
    place[groups.order] = np.arange(table.rows) - np.repeat(groups.starts[:-1], groups.sizes)
    pieces = Groups.of(2 * groups.labels + (place >= rule.limits.k))  # A tie goes to the first: the small one.
    spoilt = groups.total(~rule.passing(pieces)[pieces.labels]) > 0
    return Groups.of(np.where(spoilt[groups.labels], pieces.count + groups.labels, pieces.labels))


def _patterns(table: Table) -> Iterator[tuple[int, ...]]:
    """Which columns to show. Those of most weight, and then of fewest values, are the last to go."""
    quasi = table.quasi
    order = sorted(range(len(quasi)), key=lambda at: (-table.plan.column(quasi[at].name).weight, len(quasi[at].values)))
    if len(order) > _MANY_COLUMNS:
        counts = np.rint(np.geomspace(len(order), _MANY_COLUMNS + 1, _MANY_COLUMNS)).astype(int)
        yield from (tuple(order[:shown]) for shown in dict.fromkeys(counts))
    for shown in range(min(len(order), _MANY_COLUMNS), -1, -1):
        among = len(order) if comb(len(order), shown) <= _MOST_PATTERNS else shown + 1
        yield from combinations(order[:among], shown)


CELL_SUPPRESSION = Method(
    "cell-suppression",
    within_average_risk(cell_suppression),
    ClassOptions,
    writes_labels=False,
    description="Cells that made a patient stand out were blanked with a star. The others are true.",
    offer=("Hide rare cells", "A cell keeps its value or becomes *."),
)
