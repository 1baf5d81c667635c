"""Mondrian, cutting where the loss falls most rather than at the median.

LeFevre, DeWitt and Ramakrishnan, "Mondrian multidimensional k-anonymity".
"""

from typing import NamedTuple

import numpy as np

from cohortveil.cohort import Column, Floats, Ints, Table, combine
from cohortveil.grouping import Groups, Points, Recoding, Rule, require_possible, to_points
from cohortveil.grouping.points import Codes
from cohortveil.grouping.recode import recode
from cohortveil.grouping.tally import SEEN, Tally, add, clear, fill, holds, passes
from cohortveil.methods.base import ClassOptions, Method, Randomness, within_average_risk
from cohortveil.methods.facts import with_facts
from cohortveil.runtime import announce
from cohortveil.runtime.jit import by_reference, helper, inlined, kernel

# In a large part, a cut that peels off a sliver is a last resort: a run of them would take quadratic time.
_LARGE, _SLIVER = 4096, 256
# Testing one cut against the rule takes a step for each different sensitive value. A column's search for an allowed cut
# may take this many steps for each row. And in a very wide table, so many columns with an allowed cut are compared.
_STEPS_A_ROW, _MOST_COLUMNS = 32, 64
_BARRED = -1.0
LEAF = -1


class _Cuts(NamedTuple):
    order: Ints
    """For each column, the rows in its order, part after part."""
    layers: Codes
    """Each column's labels for each row, broadest first. A cut runs between the broadest labels that differ."""
    first_layer: Ints
    kept: Floats
    """For each place, the information that a cut before it keeps; `_BARRED` if it is known not to be allowed."""
    sums: Floats
    counts: Ints
    tops: Ints
    goes_left: Ints
    spare: Ints
    ends: Ints
    steps: Ints
    """Empty, or filled with each cut before its sides: its column and the last row on its left; or `LEAF`."""


def mondrian(table: Table, options: ClassOptions, randomness: Randomness) -> Recoding:
    """Cut the table along one column at a time while both sides meet the rule, and write ranges and labels.

    Guarantees: every class meets the whole rule, and every cell is true.
    Assumes: an attacker knows one row's quasi-identifiers and no other column.
    Leaves open: the ends of a range are real patients' values.
    """
    require_possible(table)
    announce("Cutting the table")
    groups, _ = cut_table(table, Rule.of(table))
    return Recoding(groups, recode(table, groups, "range"))


def cut_table(table: Table, rule: Rule, traced: bool = False) -> tuple[Groups, Ints]:
    """The groups, numbered from the left; and if `traced`, the steps that made them."""
    points, layers = to_points(table), [_layers(table, column) for column in table.quasi]
    order, labels_of_rows = np.empty((len(layers), table.rows), np.int64), []
    for at, column in enumerate(table.quasi):
        order[at] = Groups(ranks_of(table, column)[column.packed]).order
        labels_of_rows += [labels.astype(np.int32)[column.packed] for labels in layers[at]]
    cuts = _Cuts(
        order=order,
        layers=np.array(labels_of_rows),
        first_layer=np.cumsum([0, *map(len, layers)]),
        kept=np.zeros(table.rows),
        sums=np.zeros(len(points.steps)),
        counts=np.zeros((len(points.prices), points.codes.max(initial=0) + 1), np.int64),
        tops=np.zeros(len(points.prices), np.int64),
        goes_left=np.zeros(table.rows, np.int64),
        spare=np.zeros(table.rows, np.int64),
        ends=np.zeros(table.rows + 1, np.int64),
        steps=np.zeros((2 * table.rows * traced, 2), np.int64),
    )
    labels = np.zeros(table.rows, np.int64)
    groups = _mondrian(points, rule.tally(), cuts, labels)
    return Groups(labels), cuts.steps[: 2 * groups - 1]


def ranks_of(table: Table, column: Column) -> Ints:
    """Each code's place in the order that the column is cut in."""
    return combine(_layers(table, column))


def _layers(table: Table, column: Column) -> list[Ints]:
    """Each code's labels, broadest first. Labels without an order of their own are ranked by how common they are."""
    hierarchy = table.hierarchies.get(column.name)
    levels = list(hierarchy.nodes[-2::-1, hierarchy.leaf]) if hierarchy else [np.arange(len(column.values))]
    if column.ordered:
        return levels
    return [np.argsort(np.argsort(-np.bincount(labels, column.counts), kind="stable"))[labels] for labels in levels]


@kernel
def _mondrian(points: Points, tally: Tally, cuts: _Cuts, labels: Ints) -> int:
    tally, cuts = by_reference(tally), by_reference(cuts)
    start, depth, groups, step = 0, 0, 0, 0
    columns, first, wide = len(cuts.order), 0, len(cuts.order) > _MOST_COLUMNS
    cuts.ends[0] = len(labels)
    while depth >= 0:
        end, chosen, cut, most, compared = cuts.ends[depth], 0, 0, _BARRED, 0
        for turn in range(columns if end - start >= 2 * tally.limits.k else 0):
            column = (first + turn) % columns
            if not _mark_boundaries(cuts, column, start, end, tally.limits.k):
                continue
            if wide and not _bar_failing(tally, cuts, cuts.order[column], start, end):  # It costs less than weighing.
                continue
            place = _best_cut(points, tally, cuts, cuts.order[column], start, end, most)
            if place:
                chosen, cut, most = column, place, cuts.kept[place]
            compared += 1
            if wide and compared == _MOST_COLUMNS:
                first = column + 1
                break
        if len(cuts.steps):
            cuts.steps[step, 0], cuts.steps[step, 1] = chosen if cut else LEAF, cuts.order[chosen, max(cut - 1, 0)]
            step += 1
        if cut:
            _split(cuts, chosen, start, cut, end)
            depth += 1
            cuts.ends[depth] = cut
        else:
            for at in range(start, end):
                labels[cuts.order[0, at]] = groups
            groups, start, depth = groups + 1, end, depth - 1
    return groups


@helper
def _mark_boundaries(cuts: _Cuts, column: int, start: int, end: int, k: int) -> int:
    """Bar every place but those between two labels with k rows on each side. Returns how many are left."""
    order, layer = cuts.order[column], cuts.first_layer[column]
    while cuts.layers[layer, order[start]] == cuts.layers[layer, order[end - 1]]:
        layer += 1
        if layer == cuts.first_layer[column + 1]:
            return 0
    labels, left = cuts.layers[layer], 0
    for place in range(start + 1, end):
        allowed = start + k <= place <= end - k and labels[order[place - 1]] != labels[order[place]]
        cuts.kept[place] = 0.0 if allowed else _BARRED
        left += allowed
    return left


@helper
def _best_cut(points: Points, tally: Tally, cuts: _Cuts, order: Ints, start: int, end: int, to_beat: float) -> int:
    """The allowed cut that keeps most information, if that is more than `to_beat`; or else 0."""
    _weigh(points, cuts, order, start, end)
    for place in range(start + 1, end):
        if end - start > _LARGE and _SLIVER * min(place - start, end - place) < end - start:
            cuts.kept[place] = min(cuts.kept[place], 0.0)
        if cuts.kept[place] <= to_beat:
            cuts.kept[place] = _BARRED
    best = _most_kept(cuts, start, end)
    if not best or (holds(tally, order, start, best) and holds(tally, order, best, end)):
        return best
    cuts.kept[best] = _BARRED
    _bar_failing(tally, cuts, order, start, end)
    return _most_kept(cuts, start, end)


@helper
def _most_kept(cuts: _Cuts, start: int, end: int) -> int:
    best, most = 0, _BARRED
    for place in range(start + 1, end):
        if cuts.kept[place] > most:
            best, most = place, cuts.kept[place]
    return best


@helper
def _bar_failing(tally: Tally, cuts: _Cuts, order: Ints, start: int, end: int) -> int:
    """Bar each cut with a side that fails the rule. Returns how many are left.

    Where the cuts are too many to test, some that are evenly spread are tested, and the others are barred.
    """
    fill(tally, order, start, end)
    values, left = 1, 0
    for column in range(len(tally.columns)):
        values = max(values, tally.columns[column, SEEN])
    for place in range(start + 1, end):
        left += cuts.kept[place] != _BARRED
    stride, passed = (left * values - 1) // (_STEPS_A_ROW * (end - start)) + 1, 0
    for place in range(start + 1, end if stride > 1 else 0):
        if cuts.kept[place] != _BARRED:
            if passed % stride != stride // 2:
                cuts.kept[place], left = _BARRED, left - 1
            passed += 1
    for backwards in range(2):
        clear(tally)
        for size in range(1, end - start if left else 0):
            place = end - size if backwards else start + size
            add(tally, order[place if backwards else place - 1], 1)
            if cuts.kept[place] != _BARRED and not passes(tally):
                cuts.kept[place], left = _BARRED, left - 1
    return left


@helper
def _weigh(points: Points, cuts: _Cuts, order: Ints, start: int, end: int) -> None:
    """Add up what the two sides of each cut keep."""
    for backwards in range(2):
        _restart(points, cuts, order, start, end)
        for size in range(1, end - start):
            place = end - size if backwards else start + size
            _count(points, cuts, order[place if backwards else place - 1])
            if cuts.kept[place] != _BARRED:
                cuts.kept[place] += _kept(points, cuts, size)


@helper
def _restart(points: Points, cuts: _Cuts, order: Ints, start: int, end: int) -> None:
    for j in range(len(cuts.sums)):
        cuts.sums[j] = 0.0
    for j in range(len(cuts.tops)):
        cuts.tops[j] = 0
        for at in range(start, end):
            cuts.counts[j, points.codes[order[at], j]] = 0


@inlined
def _count(points: Points, cuts: _Cuts, row: int) -> None:
    for j in range(len(cuts.sums)):
        cuts.sums[j] += points.numbers[row, j]
    for j in range(len(cuts.tops)):
        cuts.counts[j, points.codes[row, j]] += 1
        cuts.tops[j] = max(cuts.tops[j], cuts.counts[j, points.codes[row, j]])


@inlined
def _kept(points: Points, cuts: _Cuts, size: int) -> float:
    """A side's loss is a constant less this."""
    total = 0.0
    for j in range(len(cuts.sums)):
        total += cuts.sums[j] * cuts.sums[j] / size
    for j in range(len(cuts.tops)):
        total += points.prices[j] * cuts.tops[j]
    return total


@helper
def _split(cuts: _Cuts, chosen: int, start: int, cut: int, end: int) -> None:
    for at in range(start, end):
        cuts.goes_left[cuts.order[chosen, at]] = at < cut
    for column in range(len(cuts.order)):
        left, right = start, cut
        for at in range(start, end):
            row = cuts.order[column, at]
            cuts.spare[left if cuts.goes_left[row] else right] = row
            left, right = left + cuts.goes_left[row], right + 1 - cuts.goes_left[row]
        for at in range(start, end):
            cuts.order[column, at] = cuts.spare[at]


MONDRIAN = with_facts(
    Method(
        "mondrian",
        within_average_risk(mondrian),
        ClassOptions,
        regroups=lambda options: True,
        quick=True,
        description="The table was cut into ever smaller groups for as long as each met the rule.",
        offer=("True ranges", "Values become ranges, narrow where patients are many. No value is false."),
    )
)
