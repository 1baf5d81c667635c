"""A partition that can be changed a row at a time, priced, checked against the rule, and changed back."""

from math import log
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cohortveil.cohort import Floats, Ints
from cohortveil.grouping.points import Points
from cohortveil.grouping.tally import COUNT, LEVELS, LISTED_SLOT, ROWS, SHARE, Tally, add, clear, passes, seen
from cohortveil.runtime.jit import helper, inlined

Index = NDArray[np.uint32]  # Unsigned, so that the compiled code need not test for negative indices.

# Fields of `Classes.state`.
MOVED, TOUCHED, FREE, WORK = range(4)


class Penalties(NamedTuple):
    """Costs beside the loss. Neither is ever negative, so a change that looks too dear without them is."""

    leak: float
    """The price of one row's nat of divergence between its class's sensitive values and the table's."""
    extra: Floats
    """How much more than once each row's error counts; empty if none does."""


class Classes(NamedTuple):
    """Each class is a ring of rows. `cost` leaves out the rows' own squares, which no change affects."""

    points: Points
    penalties: Penalties
    inverse_steps: Floats
    rounds: int
    checks: int
    """Whether the rule asks for more than a number of rows."""
    label: Index
    after: Index
    before: Index
    head: Index
    size: Ints
    sums: Floats
    cost: Floats
    modes: Ints
    """For each class and category, the mode and its count."""
    new_cost: Floats
    new_modes: Ints
    moved: Index
    touched: Index
    is_touched: Index
    free: Index
    counts: Index
    state: Ints


def empty_classes(points: Points, penalties: Penalties, labels: Ints, k: int, checks: bool) -> Classes:
    """Call `link` before use."""
    rows = len(labels)
    capacity = max(rows // k, int(labels.max()) + 1) + 2

    def index(*shape: int) -> Index:
        return np.zeros(shape, np.uint32)

    return Classes(
        points=points,
        penalties=penalties,
        inverse_steps=np.divide(1, points.steps, out=np.zeros(len(points.steps)), where=points.steps > 0),
        rounds=int(points.steps.any()),
        checks=int(checks),
        label=labels.astype(np.uint32),
        after=index(rows),
        before=index(rows),
        head=index(capacity),
        size=np.zeros(capacity, np.int64),
        sums=np.zeros((capacity, len(points.steps))),
        cost=np.zeros(capacity),
        modes=np.zeros((capacity, len(points.prices), 2), np.int64),
        new_cost=np.zeros(capacity),
        new_modes=np.zeros((capacity, len(points.prices), 2), np.int64),
        moved=index(2 * rows + 2, 2),
        touched=index(capacity),
        is_touched=index(capacity),
        free=index(capacity),
        counts=index(points.codes.max(initial=0) + 1),
        state=np.zeros(4, np.int64),
    )


@helper
def link(classes: Classes, tally: Tally) -> None:
    for row in range(len(classes.label)):
        _join(classes, np.uint32(row), classes.label[row])
    for group in range(len(classes.size)):
        classes.touched[group] = group
    classes.state[TOUCHED] = len(classes.size)
    settle(classes, tally, np.inf)


@inlined
def _join(classes: Classes, row: np.uint32, group: np.uint32) -> None:
    first = classes.head[group] if classes.size[group] else row
    last = classes.before[first] if classes.size[group] else row
    classes.after[last] = classes.before[first] = classes.head[group] = row
    classes.after[row], classes.before[row], classes.label[row] = first, last, group
    classes.size[group] += 1
    for j in range(classes.sums.shape[1]):
        classes.sums[group, j] += classes.points.numbers[row, j]


@inlined
def _leave(classes: Classes, row: np.uint32) -> None:
    group, following, previous = classes.label[row], classes.after[row], classes.before[row]
    classes.after[previous], classes.before[following], classes.head[group] = following, previous, following
    classes.size[group] -= 1
    for j in range(classes.sums.shape[1]):
        classes.sums[group, j] -= classes.points.numbers[row, j]


@helper
def move(classes: Classes, row: np.uint32, group: np.uint32) -> None:
    """Provisional until `settle`."""
    state = classes.state
    classes.moved[state[MOVED], 0], classes.moved[state[MOVED], 1] = row, classes.label[row]
    state[MOVED] += 1
    for changed in (classes.label[row], group):
        if not classes.is_touched[changed]:
            classes.is_touched[changed] = 1
            classes.touched[state[TOUCHED]] = changed
            state[TOUCHED] += 1
    _leave(classes, row)
    _join(classes, row, group)


@inlined
def _centre(classes: Classes, j: int, mean: float) -> float:
    step = classes.points.steps[j]
    return np.rint(mean * classes.inverse_steps[j]) * step if step else mean


@inlined
def _category_cost(points: Points, j: int, size: int, top: int) -> float:
    """Where `top` of a class's rows have its mode."""
    return points.prices[j] * (size - top * ((j >= points.truthful) | (top >= size)))


@inlined
def estimate(
    classes: Classes, group: np.uint32, joining: np.uint32, joins: int, leaving: np.uint32, leaves: int
) -> float:
    """A floor under the class's cost if one row joins (`joins` is 1 or 0) and one leaves; mostly exact."""
    size = classes.size[group] + joins - leaves
    share, cost = 1 / size, 0.0
    for j in range(classes.sums.shape[1]):
        total = classes.sums[group, j] + joins * classes.points.numbers[joining, j]
        total -= leaves * classes.points.numbers[leaving, j]
        if classes.rounds:
            centre = _centre(classes, j, total * share)
            cost += centre * (size * centre - 2 * total)
        else:
            cost -= total * total
    cost *= 1.0 if classes.rounds else share
    for j in range(classes.points.codes.shape[1]):
        mode, top = classes.modes[group, j, 0], classes.modes[group, j, 1]
        same = top + (joins & (classes.points.codes[joining, j] == mode))
        same -= leaves & (classes.points.codes[leaving, j] == mode)
        cost += _category_cost(classes.points, j, size, max(same, min(size - same, top + joins)))
    return cost


@inlined
def _price(classes: Classes, group: np.uint32) -> float:
    """The class's exact loss, with its modes left in `new_modes`."""
    points, size, counts, cost = classes.points, classes.size[group], classes.counts, 0.0
    for j in range(len(points.steps)):
        centre = _centre(classes, j, classes.sums[group, j] / size)
        cost += centre * (size * centre - 2 * classes.sums[group, j])
    for j in range(len(points.prices)):
        row, mode, top = classes.head[group], 0, 0
        for _ in range(size):
            code = np.uint32(points.codes[row, j])
            counts[code] += 1
            if counts[code] > top:
                mode, top = points.codes[row, j], np.int64(counts[code])  # type: ignore[assignment]
            row = classes.after[row]
        for _ in range(size):
            counts[np.uint32(points.codes[row, j])] = 0
            row = classes.after[row]
        classes.new_modes[group, j, 0], classes.new_modes[group, j, 1] = mode, top
        cost += _category_cost(points, j, size, top)
    return cost


@helper
def _extra_error(classes: Classes, group: np.uint32) -> float:
    points, size, row, total = classes.points, classes.size[group], classes.head[group], 0.0
    for _ in range(size):
        if classes.penalties.extra[row]:
            error = 0.0
            for j in range(len(points.steps)):
                gap = points.numbers[row, j] - _centre(classes, j, classes.sums[group, j] / size)
                error += gap * gap
            for j in range(len(points.prices)):
                error += points.prices[j] * (points.codes[row, j] != classes.new_modes[group, j, 0])
            total += classes.penalties.extra[row] * error
        row = classes.after[row]
    return total


@helper
def _divergence(tally: Tally) -> float:
    total = 0.0
    for column in range(len(tally.columns)):
        first, end = seen(tally, column)
        for at in range(first, end if tally.columns[column, LEVELS] else first):
            slot = tally.counts[at, LISTED_SLOT]
            count = tally.counts[slot, COUNT]
            total += count * log(count / (tally.totals[ROWS] * tally.slots[slot, SHARE]))
    return total


@helper
def settle(classes: Classes, tally: Tally, allowance: float) -> bool:
    """Keep the moves made so far if every class passes and the cost rises by less than `allowance`; else undo them."""
    state, penalties, rise = classes.state, classes.penalties, 0.0
    for at in range(state[TOUCHED]):
        group, cost = classes.touched[at], 0.0
        if classes.size[group]:
            cost = _price(classes, group)
            cost += _extra_error(classes, group) if len(penalties.extra) else 0.0
        classes.new_cost[group] = cost
        rise += cost - classes.cost[group]
        state[WORK] += 2 + (classes.size[group] * (len(classes.points.prices) + classes.checks) >> 2)
    for at in range(state[TOUCHED]):
        group = classes.touched[at]
        if not classes.size[group] or not rise < allowance:
            continue
        if classes.size[group] < tally.limits.k:
            rise = np.inf
        elif classes.checks:
            clear(tally)
            row = classes.head[group]
            for _ in range(classes.size[group]):
                add(tally, row, 1)
                row = classes.after[row]
            state[WORK] += classes.size[group] * len(tally.columns) >> 2
            leak = penalties.leak * _divergence(tally) if penalties.leak else 0.0
            classes.new_cost[group] += leak
            rise += leak if passes(tally) else np.inf
    keep = rise < allowance
    for at in range(state[MOVED] - 1, state[MOVED] - 1 if keep else -1, -1):
        _leave(classes, classes.moved[at, 0])
        _join(classes, classes.moved[at, 0], classes.moved[at, 1])
    for at in range(state[TOUCHED]):
        group = classes.touched[at]
        classes.is_touched[group] = 0
        if keep:
            classes.cost[group] = classes.new_cost[group]
            for j in range(len(classes.points.prices)):
                classes.modes[group, j, 0] = classes.new_modes[group, j, 0]
                classes.modes[group, j, 1] = classes.new_modes[group, j, 1]
        if not classes.size[group]:
            classes.free[state[FREE]] = group
            state[FREE] += 1
    state[MOVED] = state[TOUCHED] = 0
    return keep
