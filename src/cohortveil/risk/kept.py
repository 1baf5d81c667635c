"""Who the kept columns single out, which k does not cover."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from cohortveil.groups.jit import kernel
from cohortveil.groups.partition import Groups
from cohortveil.table.column import Ints
from cohortveil.table.table import Table

_KEY, _PERSON, _ROWS = range(3)
_SEVERAL = -1


def singled_out(table: Table, classes: Groups) -> tuple[int, dict[str, int]]:
    """Rows that belong to one person given the quasi-identifiers and all kept columns; and given each one alone."""
    spec = table.spec
    kept = (*spec.roles.keep, *(name for name in spec.released_identifiers if spec.column(name).action == "mask"))
    slots = np.zeros((4 * int(classes.sizes.max()), 3), np.int64)

    def alone(names: Sequence[str]) -> int:
        # 64-bit hashes stand in for the cells, and are compared only within a class.
        hashes = pl.DataFrame([table.cells[name] for name in names] or {"": table.classes}).hash_rows()
        return _count_alone(hashes.to_numpy().view(np.int64), table.person, classes.order, classes.starts, slots)

    together = alone(kept)
    return together, {name: alone([name]) if len(kept) > 1 else together for name in kept}


@kernel
def _count_alone(keys: Ints, person: Ints, order: Ints, starts: Ints, slots: Ints) -> int:
    """`slots` is a hash table for one class at a time, empty between classes."""
    alone = 0
    for group in range(len(starts) - 1):
        size = 2
        while size < 2 * (starts[group + 1] - starts[group]):
            size *= 2
        for at in range(starts[group], starts[group + 1]):
            row = order[at]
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
