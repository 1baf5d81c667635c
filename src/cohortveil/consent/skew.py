"""How leaving people out shifts each subgroup."""

from collections.abc import Iterator

import numpy as np

from cohortveil.cohort import Bools, Column, Ints, Table, bands_of
from cohortveil.consent.results import Skew
from cohortveil.spec.consent import POOLED
from cohortveil.text.mask import SMALL_GROUP, SMALL_GROUPS


def measure_skew(table: Table, column: Column, allowed: Bools) -> Iterator[Skew]:
    """`allowed` is for each row. Bands are pooled until no count of 1 to 10 people is shown or can be worked out."""
    bands = bands_of(table, column)

    def count(labels: Ints, size: int) -> tuple[Ints, Ints]:
        both = table.count_people(2 * labels + allowed, 2 * size)
        return both[0::2], both[1::2]

    gone, stay = count(bands.of_row, len(bands.names))
    pooled = _few(gone) | _few(stay) | (np.array(bands.names) == SMALL_GROUPS)
    while not pooled.all():
        pool_gone, pool_stay = (counts[1] for counts in count(pooled[bands.of_row].astype(np.int64), 2))
        if not (_few(pool_gone) or _few(pool_stay)):
            break
        helpful = ~pooled & ((gone if _few(pool_gone) else stay) > 0)
        if not helpful.any():
            return
        pooled[np.argmin(np.where(helpful, gone + stay, table.people + 1))] = True
    else:
        return
    shown = [(name, gone[at], stay[at]) for at, name in enumerate(bands.names) if not pooled[at]]
    remaining = max(table.people_among(allowed), 1)
    for name, left_out, left in [*shown, (POOLED, pool_gone, pool_stay)]:
        if people := int(left_out + left):
            yield Skew(column.name, name, people, int(left_out), people / table.people, int(left) / remaining)


def _few(people: Ints) -> Bools:
    return (people > 0) & (people < SMALL_GROUP)
