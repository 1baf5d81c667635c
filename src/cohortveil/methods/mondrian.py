"""Mondrian, cutting where the loss falls most rather than at the median.

LeFevre, DeWitt and Ramakrishnan, "Mondrian multidimensional k-anonymity".
"""

from typing import NamedTuple

import numpy as np

from cohortveil.core.progress import announce
from cohortveil.groups.jit import helper, kernel
from cohortveil.groups.partition import Groups
from cohortveil.groups.points import Codes, Points, to_points
from cohortveil.groups.recode import Recoding, recode
from cohortveil.groups.rule import Rule, require_possible
from cohortveil.groups.tally import Tally, add, clear, passes
from cohortveil.methods.base import Chance, ClassOptions, Method, within_average_risk
from cohortveil.table.codes import Floats, Ints, combine
from cohortveil.table.column import Column
from cohortveil.table.table import Table

# In a large part, a cut that peels off a sliver is a last resort: a run of them would take quadratic time.
_LARGE, _SLIVER = 4096, 256
LEAF = -1


class _Cuts(NamedTuple):
    order: Ints
    """For each column, the rows in its order, part after part."""
    layers: Codes
    """Each column's labels for each row, broadest first. A cut runs between the broadest labels that differ."""
    first_layer: Ints
    kept_right: Floats
    sums: Floats
    counts: Ints
    tops: Ints
    goes_left: Ints
    spare: Ints
    ends: Ints
    steps: Ints
    """Empty, or filled with each cut before its sides: its column and the last row on its left; or `LEAF`."""


def mondrian(table: Table, options: ClassOptions, chance: Chance) -> Recoding:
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
        kept_right=np.zeros(table.rows),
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
    start, depth, groups, step = 0, 0, 0, 0
    cuts.ends[0] = len(labels)
    while depth >= 0:
        end, chosen, cut, most = cuts.ends[depth], 0, 0, -1.0
        for column in range(len(cuts.order) if end - start >= 2 * tally.limits.k else 0):
            place, kept = _best_cut(points, tally, cuts, column, start, end)
            if kept > most:
                chosen, cut, most = column, place, kept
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
def _best_cut(points: Points, tally: Tally, cuts: _Cuts, column: int, start: int, end: int) -> tuple[int, float]:
    """The allowed cut that keeps most information, and how much; (0, -1) if there is none."""
    order, layer = cuts.order[column], cuts.first_layer[column]
    while cuts.layers[layer, order[start]] == cuts.layers[layer, order[end - 1]]:
        layer += 1
        if layer == cuts.first_layer[column + 1]:
            return 0, -1.0
    labels, best, most = cuts.layers[layer], 0, -1.0
    for backwards in range(1, -1, -1):
        _restart(points, tally, cuts, order, start, end)
        for size in range(1, end - start):
            place = end - size if backwards else start + size
            _count(points, tally, cuts, order[place if backwards else place - 1])
            allowed = labels[order[place - 1]] != labels[order[place]] and (backwards or cuts.kept_right[place] >= 0)
            kept = _kept(points, cuts, size) if allowed and passes(tally) else -1.0
            if backwards:
                cuts.kept_right[place] = kept
            elif kept >= 0:
                kept += cuts.kept_right[place]
                if end - start > _LARGE and _SLIVER * min(size, end - place) < end - start:
                    kept = 0.0
                if kept > most:
                    best, most = place, kept
    return best, most


@helper
def _restart(points: Points, tally: Tally, cuts: _Cuts, order: Ints, start: int, end: int) -> None:
    clear(tally)
    for j in range(len(cuts.sums)):
        cuts.sums[j] = 0.0
    for j in range(len(cuts.tops)):
        cuts.tops[j] = 0
        for at in range(start, end):
            cuts.counts[j, points.codes[order[at], j]] = 0


@helper
def _count(points: Points, tally: Tally, cuts: _Cuts, row: int) -> None:
    add(tally, row, 1)
    for j in range(len(cuts.sums)):
        cuts.sums[j] += points.numbers[row, j]
    for j in range(len(cuts.tops)):
        cuts.counts[j, points.codes[row, j]] += 1
        cuts.tops[j] = max(cuts.tops[j], cuts.counts[j, points.codes[row, j]])


@helper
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


MONDRIAN = Method("mondrian", within_average_risk(mondrian), ClassOptions)
