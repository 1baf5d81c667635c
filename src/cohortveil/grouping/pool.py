"""The rows that a greedy method has yet to place, laid out so that distances to all of them vectorize."""

from typing import NamedTuple

import numpy as np

from cohortveil.cohort import Floats, Ints, Table
from cohortveil.grouping.points import Codes, Points
from cohortveil.runtime import announce
from cohortveil.runtime.jit import helper

# Fields of `Pool.state`: places in use, rows among them that are still free, and groups made.
PLACES, FREE, GROUPS = range(3)
GROUPS_A_CALL = 500  # Between calls the progress shows and an interrupt is heard.

_CHUNK = 64
_MOST_WORK = 4e11  # Cells compared: a few minutes.
_INFINITY_BITS = 0x7FF0000000000000


class Pool(NamedTuple):
    """Column-major, in the rows' own order, so that ties go to the first row."""

    numbers: Floats
    codes: Codes
    prices: Floats
    rows: Ints
    taken: Floats
    """0 for a free place and infinity for a taken one."""
    distances: Floats
    keys: Ints
    """The distances seen as integers, which sort alike and whose minimum vectorizes."""
    chunk_minima: Ints
    centre: Floats
    mode: Codes
    labels: Ints
    state: Ints


def require_affordable(table: Table, passes: float) -> None:
    """A greedy method makes so many passes over the free rows, so its time grows with the square of the rows."""
    if (work := passes * table.rows * len(table.quasi)) > _MOST_WORK:
        most = float(f"{table.rows * (_MOST_WORK / work) ** 0.5:.2g}")
        raise table.plan.refuse(
            "method",
            f"this method's time grows with the square of the rows. With these quasi-identifiers it takes up to about "
            f"{most:,.0f} rows, and the table has {table.rows:,}.",
            'Use "cluster", whose time grows in step with the rows, or draw fewer people with sample.',
        )


def pool_of(points: Points) -> Pool:
    rows = len(points.numbers)
    distances = np.zeros(rows)
    return Pool(
        numbers=points.numbers.T.copy(),
        codes=points.codes.T.copy(),
        prices=points.prices,
        rows=np.arange(rows),
        taken=np.zeros(rows),
        distances=distances,
        keys=distances.view(np.int64),
        chunk_minima=np.zeros(rows // _CHUNK + 1, np.int64),
        centre=np.zeros(len(points.steps)),
        mode=np.zeros(len(points.prices), np.int32),
        labels=np.full(rows, -1),
        state=np.array([rows, rows, 0]),
    )


def announce_placed(pool: Pool) -> None:
    rows = len(pool.labels)
    announce("Grouping rows", rows**2 - int(pool.state[FREE]) ** 2, rows**2)


@helper
def centre_on(pool: Pool, place: int) -> None:
    for j in range(len(pool.centre)):
        pool.centre[j] = pool.numbers[j, place]
    for j in range(len(pool.mode)):
        pool.mode[j] = pool.codes[j, place]


@helper
def measure_numbers(pool: Pool, weight: float) -> None:
    """Set each free place's distance to `weight` times its squared distance from the centre, over numbers alone."""
    places, distances, numbers = pool.state[PLACES], pool.distances, pool.numbers
    for place in range(places):
        distances[place] = pool.taken[place]
    for j in range(len(pool.centre)):
        centre = pool.centre[j]
        for place in range(places):
            gap = numbers[j, place] - centre
            distances[place] += weight * (gap * gap)


@helper
def measure(pool: Pool) -> None:
    """Set each free place's distance from the centre and mode."""
    measure_numbers(pool, 1.0)
    places, distances, codes = pool.state[PLACES], pool.distances, pool.codes
    for j in range(len(pool.mode)):
        mode, price = pool.mode[j], pool.prices[j]
        for place in range(places):
            distances[place] += price if codes[j, place] != mode else 0.0


@helper
def farthest(pool: Pool) -> int:
    """The farthest free place. There must be one."""
    keys, top = pool.keys, -1
    for place in range(pool.state[PLACES]):
        top = max(top, keys[place] if keys[place] < _INFINITY_BITS else -1)
    place = 0
    while keys[place] != top:
        place += 1
    return place


@helper
def _index_chunk(pool: Pool, chunk: int) -> None:
    least = _INFINITY_BITS
    for offset in range(min(_CHUNK, pool.state[PLACES] - chunk * _CHUNK)):
        least = min(least, pool.keys[np.uint64(chunk * _CHUNK + offset)])
    pool.chunk_minima[chunk] = least


@helper
def index(pool: Pool) -> None:
    """Call between a change of the distances and `nearest`."""
    for chunk in range(pool.state[PLACES] // _CHUNK + 1):
        _index_chunk(pool, chunk)


@helper
def nearest(pool: Pool) -> int:
    """The nearest place at a finite distance, or -1."""
    best, least = -1, _INFINITY_BITS
    for chunk in range(pool.state[PLACES] // _CHUNK + 1):
        if pool.chunk_minima[chunk] < least:
            best, least = chunk * _CHUNK, pool.chunk_minima[chunk]
    while best >= 0 and pool.keys[best] != least:
        best += 1
    return best


@helper
def take(pool: Pool, place: int) -> int:
    """Put the row at this place in the group being built, and return the row."""
    pool.taken[place] = pool.distances[place] = np.inf
    _index_chunk(pool, place // _CHUNK)
    pool.labels[pool.rows[place]] = pool.state[GROUPS]
    pool.state[FREE] -= 1
    return int(pool.rows[place])


@helper
def tidy(pool: Pool) -> None:
    """Close the gaps, once there are enough to be worth it. Distances must then be measured again."""
    if 32 * (pool.state[PLACES] - pool.state[FREE]) < pool.state[PLACES]:
        return
    used = 0
    for place in range(pool.state[PLACES]):
        if not pool.taken[place]:
            for j in range(len(pool.centre)):
                pool.numbers[j, used] = pool.numbers[j, place]
            for j in range(len(pool.mode)):
                pool.codes[j, used] = pool.codes[j, place]
            pool.rows[used] = pool.rows[place]
            used += 1
    for place in range(used):
        pool.taken[place] = 0.0
    pool.state[PLACES] = used
