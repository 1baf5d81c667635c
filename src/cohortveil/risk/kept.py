"""Who the kept and sensitive columns single out, which k does not cover."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cohortveil.cohort import Column, Ints, Table
from cohortveil.grouping import Groups
from cohortveil.runtime.jit import kernel
from cohortveil.spec.roles import outside_the_rule
from cohortveil.storage.coded import Coded

_KEY, _PERSON, _ROWS = range(3)
_SEVERAL = -1
_ODD = np.uint64(0x9E3779B97F4A7C15)


class SingledOut(NamedTuple):
    """Rows that belong to one person given the quasi-identifiers and all other columns; and given each one alone."""

    together: int
    by_column: dict[str, int]


def count_singled_out(table: Table, classes: Groups, sensitive: Sequence[Column]) -> SingledOut:
    slots = np.zeros((4 * int(classes.sizes.max()), 3), np.int64)
    order, starts, person = classes.order, classes.starts, table.person[classes.order]
    typed = {column.name: Coded(column.labels, column.packed) for column in sensitive}

    def hashed(name: str) -> NDArray[np.uint64]:
        """64-bit hashes stand in for the cells, and are compared only within a class."""
        column = typed.get(name) or table.cells.coded(name)
        hashes = column.texts.hash().to_numpy()
        return hashes.take(order if column.at is None else column.at.take(order))

    together, by_column = np.zeros(table.rows, np.uint64), {}
    facts = (name for name in table.plan.roles.facts if name not in typed)
    for name in (*outside_the_rule(table.plan), *facts, *typed):
        by_column[name] = _count_alone((hashes := hashed(name)).view(np.int64), person, starts, slots)
        together *= _ODD
        together ^= hashes
    return SingledOut(_count_alone(together.view(np.int64), person, starts, slots), by_column)


@kernel
def _count_alone(keys: Ints, person: Ints, starts: Ints, slots: Ints) -> int:
    """Rows come class after class. `slots` is a hash table for one class at a time, empty between classes."""
    alone = 0
    for group in range(len(starts) - 1):
        size = 2
        while size < 2 * (starts[group + 1] - starts[group]):
            size *= 2
        for row in range(starts[group], starts[group + 1]):
            slot = keys[row] & (size - 1)
            while slots[slot, _ROWS] and slots[slot, _KEY] != keys[row]:
                slot = (slot + 1) & (size - 1)
            shared = slots[slot, _ROWS] and slots[slot, _PERSON] != person[row]
            slots[slot, _KEY], slots[slot, _PERSON] = keys[row], _SEVERAL if shared else person[row]
            slots[slot, _ROWS] += 1
        for slot in range(size):
            alone += slots[slot, _ROWS] * (slots[slot, _PERSON] != _SEVERAL)
            slots[slot, _ROWS] = 0
    return alone
