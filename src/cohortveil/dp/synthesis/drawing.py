"""Draws rows from a model, with far less sampling error than independent draws have.

It reads only the model, so its random numbers are not noise.
"""

from collections.abc import Sequence
from math import exp
from typing import NamedTuple

import numpy as np

from cohortveil.cohort import Floats, Ints
from cohortveil.dp.synthesis.marginals import Rows
from cohortveil.dp.synthesis.model import Conditional
from cohortveil.dp.unit import places_in_runs
from cohortveil.runtime.jit import kernel

_MOST_BALANCED = 16
_PULL = 0.15
_MOST_TILT = 4.0


def draw_rows(conditionals: Sequence[Conditional], sizes: Sequence[int], count: int, rng: np.random.Generator) -> Rows:
    """Column by column. Each keeps to its expected counts beside its parents, and beside each of the latest columns."""
    rows, done = np.zeros((len(sizes), count), np.uint8), list[int]()
    for each in conditionals:
        beside = list(dict.fromkeys((*each.parents, *done[: -_MOST_BALANCED - 1 : -1])))
        beside = beside[: max(_MOST_BALANCED, len(each.parents))]
        widths = np.array([sizes[column] for column in beside], np.int64)
        keys = _Keys(np.array(beside, np.int64), widths, np.cumsum([len(each.chances), *widths]), len(each.parents))
        owed, tilted = np.zeros((keys.starts[-1], sizes[each.column])), np.zeros(sizes[each.column])
        _draw(rows, each.column, each.chances, keys, rng.random(count), owed, tilted, np.zeros_like(keys.starts))
        done.append(each.column)
    return rows


class _Keys(NamedTuple):
    """The columns beside which a column is balanced, with its parents first."""

    columns: Ints
    sizes: Ints
    starts: Ints
    """Where each one's groups start among the lines of what is owed. Before them come the parents' combinations."""
    parents: int


@kernel
def _draw(
    rows: Rows, column: int, chances: Floats, keys: _Keys, points: Floats, owed: Floats, tilted: Floats, lines: Ints
) -> int:
    """A row's chances lean towards the groups that rows like it have so far had less of than their chances said."""
    groups = len(tilted)
    for row in range(len(points)):
        line, total = 0, 0.0
        for key in range(len(keys.columns)):
            lines[key + 1] = keys.starts[key] + rows[keys.columns[key], row]
            if key < keys.parents:
                line = line * keys.sizes[key] + rows[keys.columns[key], row]
        lines[0] = line
        for group in range(groups):
            debt = 0.0
            for key in range(len(lines)):
                owed[np.uint64(lines[key]), group] += chances[line, group]
                debt += owed[np.uint64(lines[key]), group]
            total += chances[line, group] * exp(max(min(_PULL * debt, _MOST_TILT), -_MOST_TILT))
            tilted[group] = total
        drawn = 0
        while drawn < groups - 1 and tilted[drawn] <= points[row] * total:
            drawn += 1
        rows[column, row] = drawn
        for key in range(len(lines)):
            owed[np.uint64(lines[key]), drawn] -= 1
    return 0


def deal(given: Ints, table: Floats, rng: np.random.Generator) -> Ints:
    """For each row a column of the table, in the proportions of its line `given`."""
    order = np.lexsort((rng.random(len(given)), given))
    lines = given[order]
    points = (places_in_runs(lines) + rng.random(len(table))[lines]) / np.bincount(lines)[lines]
    ends = np.cumsum(table / table.sum(axis=1, keepdims=True))
    dealt = np.empty_like(given)
    dealt[order] = np.searchsorted(ends, lines + points, side="right") - lines * table.shape[1]
    return np.clip(dealt, 0, table.shape[1] - 1)
