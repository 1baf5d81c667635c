"""Who the kept and sensitive columns single out, which k does not cover."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cohortveil.cohort import Column, Ints, Table
from cohortveil.cohort.codes import Packed
from cohortveil.grouping import Groups
from cohortveil.runtime.jit import kernel
from cohortveil.spec.roles import outside_the_rule

_SEVERAL = -1
_ODD = np.uint64(0x9E3779B97F4A7C15)


class SingledOut(NamedTuple):
    """Rows that belong to one person given the quasi-identifiers and all other columns; and given each one alone."""

    together: int
    by_column: dict[str, int]


def count_singled_out(table: Table, classes: Groups, sensitive: Sequence[Column]) -> SingledOut:
    """A 64-bit hash stands in for a row's cells together, and is compared only within its class."""
    order, starts, person = classes.order, classes.starts, table.person[classes.order]
    typed = {column.name: column.packed for column in sensitive}
    together, by_column = np.zeros(table.rows, np.uint64), {}

    def count_alone(codes: Packed) -> int:
        owners = np.zeros(int(codes.max(initial=0)) + 1, np.int64)
        return _count_alone(codes.astype(np.uint32), person, starts, owners, together)

    facts = (name for name in table.plan.roles.facts if name not in typed)
    for name in (*outside_the_rule(table.plan), *facts, *typed):
        codes = typed[name] if name in typed else table.cells.coded(name).distinct()[1]
        by_column[name] = count_alone(codes.take(order))
    return SingledOut(count_alone(np.unique(together, return_inverse=True)[1]), by_column)


@kernel
def _count_alone(
    codes: NDArray[np.uint32], person: Ints, starts: Ints, owners: Ints, hashes: NDArray[np.uint64]
) -> int:
    """Rows come class after class. Each row's code also joins its hash.

    `owners` holds the one person, counted from 1, who has each code in the class at hand.
    """
    alone = 0
    for group in range(len(starts) - 1):
        first, end = np.uint64(starts[group]), np.uint64(starts[group + 1])
        for row in range(first, end):
            owner = owners[codes[row]]
            owners[codes[row]] = person[row] + 1 if (owner == 0) | (owner == person[row] + 1) else _SEVERAL
            mixed = (hashes[row] ^ np.uint64(codes[row])) * _ODD
            hashes[row] = mixed ^ (mixed >> np.uint64(32))
        for row in range(first, end):
            alone += owners[codes[row]] != _SEVERAL
        for row in range(first, end):
            owners[codes[row]] = 0
    return alone
