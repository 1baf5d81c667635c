"""The cases in which the best partition can be had outright: one number, or a handful of rows."""

from collections.abc import Callable

import numpy as np

from cohortveil.cohort import Floats, Ints
from cohortveil.grouping.partition import SUPPRESSED, Groups
from cohortveil.grouping.rule import Rule
from cohortveil.runtime.jit import kernel

MOST_ROWS = 11


def best_runs(numbers: Floats, step: float, k: int) -> Groups:
    """The optimum for one number: runs of k to 2k - 1 sorted values, by Hansen and Mukherjee's shortest path."""
    order = np.argsort(numbers, kind="stable")
    labels = np.zeros(len(order), np.int64)
    _best_runs(
        numbers[order], float(step), k, np.full(len(order) + 1, np.inf), np.zeros(len(order) + 1, np.int64), labels
    )
    return Groups(labels[np.argsort(order)])


@kernel
def _best_runs(values: Floats, step: float, k: int, least: Floats, run_start: Ints, labels: Ints) -> int:
    least[0] = 0.0
    for end in range(k, len(values) + 1):
        origin, total, squares = values[end - 1], 0.0, 0.0  # A near origin keeps the sums accurate. It is on the grid.
        for size in range(1, min(2 * k - 1, end) + 1):
            gap = values[end - size] - origin
            total, squares = total + gap, squares + gap * gap
            centre = np.rint(total / size / step) * step if step else total / size
            cost = least[end - size] + squares + centre * (size * centre - 2 * total)
            if size >= k and cost < least[end]:
                least[end], run_start[end] = cost, end - size
    end, runs = len(values), 0
    while end:
        for at in range(run_start[end], end):
            labels[at] = runs
        end, runs = run_start[end], runs + 1
    return runs


def best_of_all(
    rule: Rule, price: Callable[[Ints, Groups], Floats], price_of_dropping: Floats, person: Ints, budget: int
) -> Groups:
    """The optimum over every partition and every allowed suppression, by dynamic programming over subsets.

    `price(rows, groups)` gives the loss of each of `rows` when they are grouped so.
    """
    rows = len(person)
    member = (np.arange(2**rows)[:, None] >> np.arange(rows) & 1).astype(bool)
    subset, stacked = np.nonzero(member[1:])
    every = Groups(subset)
    cost = [0.0, *np.where(rule.take(stacked).passing(every), every.total(price(stacked, every)), np.inf).tolist()]
    least, first = list(cost), list(range(2**rows))
    for whole in range(1, 2**rows):
        part = whole
        while part := (part - 1) & whole:
            if cost[part] + least[whole ^ part] < least[whole]:
                least[whole], first[whole] = cost[part] + least[whole ^ part], part
    allowed = [kept for kept in range(2**rows - 1, 0, -1) if len(set(person[~member[kept]])) <= budget]
    left = min(allowed, key=lambda kept: least[kept] + (price_of_dropping[~member[kept]] + 1e-12).sum())
    labels = np.full(rows, SUPPRESSED)
    while left:
        labels[member[first[left]]] = labels.max() + 1
        left ^= first[left]
    return Groups(labels)
