"""Searches the lattice of full-domain generalizations, depth first, rolling rows up as it goes.

Columns take their level one after another. After each, rows that no later choice can tell apart are merged, so deep
nodes cost little. Two prunings are used, and both are sound:

- Classes over the columns so far only split further. If too many people are in classes that already fail, no node below
  is feasible. With suppression that is so of k alone: under the other rules a failing class can have passing parts.
- Under ARX's loss, the cost of generalizing alone is a floor under the score, and it rises with each level.
"""

from math import log
from typing import NamedTuple

import numpy as np

from cohortveil.cohort import Bools, Floats, Ints
from cohortveil.grouping.points import Points
from cohortveil.grouping.tally import OFF, PEOPLE, ROWS, Tally, add, clear, passes
from cohortveil.runtime.jit import by_reference, helper, kernel

ARX_LOSS, DISCERNIBILITY, SQUARED_ERROR = range(3)
DONE, PAUSED, TO_SETTLE = range(3)
# Fields of `Walk.state`.
DEPTH, STAMP, NODES = range(3)

_WORK_A_CALL = 20_000_000
_BETTER = 1 - 1e-13


class Lattice(NamedTuple):
    """Items are distinct rows. The columns are in the order of the search."""

    leaves: Ints
    """For each column and item."""
    first: Ints
    """For each column and level, where its leaves start in `nodes` and `cover`."""
    nodes: Ints
    cover: Floats
    mean_cover: Floats
    """For each column and level, over all rows."""
    column_weights: Floats
    rest: Ints
    """For each column and item, a number for all that later columns, the rule and the metric see of it."""
    points: Points
    known: Bools
    overall_modes: Ints
    metric: int
    rows: int
    budget: int
    most_risk: float


class Walk(NamedTuple):
    low: Ints
    high: Ints
    levels: Ints
    best_levels: Ints
    best: Floats
    items: Ints
    """For each depth, one item for each merged set, class after class."""
    weights: Ints
    starts: Ints
    classes: Ints
    passing: Bools
    sorted_places: Ints
    marks: Ints
    """A stamp and a number for each label or `rest`, in turn."""
    present: Ints
    lost: Ints
    state: Ints


@kernel
def walk_on(lattice: Lattice, walk: Walk, rule: Tally, k_only: Tally) -> int:
    """Go on from where the last call stopped. `TO_SETTLE`: `levels` may be best, but suppression has moved t."""
    lattice, walk, rule, k_only = by_reference(lattice), by_reference(walk), by_reference(rule), by_reference(k_only)
    columns, levels, state, work = len(walk.levels), walk.levels, walk.state, 0
    while state[DEPTH] >= 0 and work < _WORK_A_CALL:
        depth = state[DEPTH]
        levels[depth] += 1
        if levels[depth] > walk.high[depth] or _floor(lattice, walk, depth) >= walk.best[0] * _BETTER:
            state[DEPTH] -= 1
            continue
        work += walk.starts[depth, walk.classes[depth]] + 100
        _refine(lattice, walk, depth)
        last = depth + 1 == columns
        state[NODES] += last
        suppressed, risk = _judge(lattice, walk, rule if last or not lattice.budget else k_only, depth + 1)
        if suppressed < 0:
            continue
        if not last:
            state[DEPTH], levels[depth + 1] = depth + 1, walk.low[depth + 1] - 1
            continue
        score = _score(lattice, walk)
        if score < walk.best[0] * _BETTER:
            if suppressed and rule.limits.t != OFF:
                return TO_SETTLE
            if risk <= lattice.most_risk:
                walk.best[0] = score
                for column in range(columns):
                    walk.best_levels[column] = levels[column]
    return PAUSED if state[DEPTH] >= 0 else DONE


@helper
def _floor(lattice: Lattice, walk: Walk, depth: int) -> float:
    total = 0.0
    for column in range(len(walk.levels) if lattice.metric == ARX_LOSS else 0):
        level = walk.levels[column] if column <= depth else walk.low[column]
        total += lattice.column_weights[column] * log(1 + lattice.mean_cover[column, level])
    return total


@helper
def _refine(lattice: Lattice, walk: Walk, depth: int) -> None:
    """Split each class by the column's label, and merge the items that agree in all that is left."""
    items, weights, marks, present = walk.items[depth], walk.weights[depth], walk.marks, walk.present
    new_items, new_weights, new_starts = walk.items[depth + 1], walk.weights[depth + 1], walk.starts[depth + 1]
    leaves, rest, first = lattice.leaves[depth], lattice.rest[depth], lattice.first[depth, walk.levels[depth]]
    made, classes, stamp = 0, 0, walk.state[STAMP]
    for parent in range(walk.classes[depth]):
        start, end = np.uint64(walk.starts[depth, parent]), np.uint64(walk.starts[depth, parent + 1])
        stamp, labels = stamp + 1, 0
        # Chain each label's places together, last first.
        for place in range(start, end):
            label = np.uint64(lattice.nodes[np.uint64(first + leaves[np.uint64(items[place])])])
            if marks[label, 0] != stamp:
                marks[label, 0], marks[label, 1], present[labels] = stamp, -1, label
                labels += 1
            walk.sorted_places[place], marks[label, 1] = marks[label, 1], place
        for at in range(labels):
            present[at] = marks[present[at], 1]
        for at in range(labels):
            stamp, link = stamp + 1, present[at]
            new_starts[classes] = made
            classes += 1
            while link >= 0:
                item, weight = items[np.uint64(link)], weights[np.uint64(link)]
                key = np.uint64(rest[np.uint64(item)])
                if marks[key, 0] == stamp:
                    new_weights[np.uint64(marks[key, 1])] += weight
                else:
                    marks[key, 0], marks[key, 1] = stamp, made
                    new_items[np.uint64(made)], new_weights[np.uint64(made)] = item, weight
                    made += 1
                link = walk.sorted_places[np.uint64(link)]
    new_starts[classes], walk.classes[depth + 1], walk.state[STAMP] = made, classes, stamp


@helper
def _judge(lattice: Lattice, walk: Walk, tally: Tally, depth: int) -> tuple[int, float]:
    """Mark the passing classes. Returns the rows of the others, or -1 if they are too many, and the average risk."""
    items, weights, starts = walk.items[depth], walk.weights[depth], walk.starts[depth]
    walk.state[STAMP] += 1
    rows, people, risk = 0, 0, 0.0
    for group in range(walk.classes[depth]):
        clear(tally)
        for place in range(np.uint64(starts[group]), np.uint64(starts[group + 1])):
            add(tally, np.uint32(items[place]), weights[place])
        walk.passing[group] = passes(tally)
        if walk.passing[group]:
            risk += tally.totals[ROWS] / tally.totals[PEOPLE]
            continue
        rows += tally.totals[ROWS]
        for place in range(starts[group], starts[group + 1] if len(tally.person) else 0):
            person = tally.person[items[place]]
            people += walk.lost[person] != walk.state[STAMP]
            walk.lost[person] = walk.state[STAMP]
        if (people if len(tally.person) else rows) > lattice.budget or rows == lattice.rows:
            return -1, 0.0
    return rows, risk / (lattice.rows - rows)


@helper
def _score(lattice: Lattice, walk: Walk) -> float:
    depth, total = len(walk.levels), 0.0
    items, weights, starts = walk.items[depth], walk.weights[depth], walk.starts[depth]
    if lattice.metric == ARX_LOSS:  # The weighted sum of log(1 + L); a suppressed cell costs 1.
        for column in range(depth):
            extra, first = 0.0, lattice.first[column, walk.levels[column]]
            for group in range(walk.classes[depth]):
                for place in range(starts[group], starts[group] if walk.passing[group] else starts[group + 1]):
                    extra += weights[place] * (1 - lattice.cover[first + lattice.leaves[column, items[place]]])
            cover = lattice.mean_cover[column, walk.levels[column]] + extra / lattice.rows
            total += lattice.column_weights[column] * log(1 + cover)
        return total
    for group in range(walk.classes[depth]):
        size = 0
        for place in range(starts[group], starts[group + 1]):
            size += weights[place]
        if lattice.metric == DISCERNIBILITY:
            total += size * (size if walk.passing[group] else lattice.rows)
        else:
            total += _squared_error(lattice, walk, group, size)
    return total


@helper
def _squared_error(lattice: Lattice, walk: Walk, group: int, size: int) -> float:
    """The class's loss about its own mean and mode, or about the table's if it is suppressed."""
    depth, points, marks, total = len(walk.levels), lattice.points, walk.marks, 0.0
    items, weights, start, end = (
        walk.items[depth],
        walk.weights[depth],
        walk.starts[depth, group],
        walk.starts[depth, group + 1],
    )
    for j in range(len(points.steps)):
        known, sums = 0, 0.0
        for place in range(start, end):
            value = points.numbers[items[place], j]
            known, sums = known + weights[place] * lattice.known[items[place], j], sums + weights[place] * value
            total += weights[place] * value * value
        total -= sums * sums / known if walk.passing[group] and 2 * known >= size else 0.0
    for j in range(len(points.prices)):
        walk.state[STAMP] += 1
        top = 0
        for place in range(start, end):
            code = points.codes[items[place], j]
            marks[code, 1] = weights[place] + (marks[code, 1] if marks[code, 0] == walk.state[STAMP] else 0)
            marks[code, 0] = walk.state[STAMP]
            top = max(top, marks[code, 1]) if walk.passing[group] or code == lattice.overall_modes[j] else top
        total += points.prices[j] * (size - top)
    return total
