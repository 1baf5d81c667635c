"""The privacy rules, written once for every method: a running count of one class, and how far it is from passing."""

from math import log
from typing import NamedTuple

import numpy as np

from cohortveil.cohort import Floats, Ints
from cohortveil.runtime.jit import by_reference, helper, inlined, kernel

DISTINCT, ENTROPY, RECURSIVE = range(3)
OFF = -1.0
ROUNDING = 1e-10

# Fields of `Tally.columns`. A column's values take up consecutive slots. LEVELS says how many columns, from this one
# on, make up its hierarchy: the later ones hold its ancestors, and serve only t.
FIRST_SLOT, BLANK_SLOT, ORDERED_SLOTS, LEVELS, IS_NUMBER, SEEN = range(6)
# Fields of `Tally.slots`: the table's share, the share of known values up to the slot, and the sum of those before it.
SHARE, SHARE_UP_TO, SUM_BEFORE, VALUE, DISCLOSES = range(5)
# Fields of `Tally.counts` and `Tally.totals`.
COUNT, LISTED_SLOT = range(2)
ROWS, PEOPLE, NOW = range(3)


class Limits(NamedTuple):
    k: int
    l: float = OFF
    l_kind: int = DISTINCT
    c: float = OFF
    t: float = OFF
    e: float = OFF
    no_homogeneity: int = 0
    entropy: float = 0.0
    """The least sum of the sensitive columns' entropies, in nats."""


class Tally(NamedTuple):
    limits: Limits
    person: Ints
    """Each row's person; empty where each row is one."""
    values: Ints
    """Each row's slot in each column."""
    columns: Ints
    slots: Floats
    counts: Ints
    visits: Ints
    totals: Ints


@inlined
def clear(tally: Tally) -> None:
    counts, columns = tally.counts, tally.columns
    for column in range(len(columns)):
        first = columns[column, FIRST_SLOT]
        for at in range(first, first + columns[column, SEEN]):
            counts[counts[at, LISTED_SLOT], COUNT] = 0
        columns[column, SEEN] = 0
    tally.totals[ROWS] = tally.totals[PEOPLE] = 0
    tally.totals[NOW] += 1  # A person counts as seen only if `visits` holds this number.


@inlined
def add(tally: Tally, row: int | np.uint32, weight: int) -> None:
    """Count a row in, this many times."""
    tally.totals[ROWS] += weight
    people = weight  # Added once, below: numba cannot drop the reference counts of a line that both branches end in.
    if len(tally.person):
        person = tally.person[row]
        people = int(tally.visits[person] != tally.totals[NOW])
        tally.visits[person] = tally.totals[NOW]
    tally.totals[PEOPLE] += people
    for column in range(len(tally.columns)):
        slot = tally.values[row, column]
        tally.counts[slot, COUNT] += weight
        if tally.counts[slot, COUNT] == weight:
            tally.counts[tally.columns[column, FIRST_SLOT] + tally.columns[column, SEEN], LISTED_SLOT] = slot
            tally.columns[column, SEEN] += 1


@helper
def fill(tally: Tally, rows: Ints, start: int, end: int) -> None:
    clear(tally)
    for at in range(start, end):
        add(tally, rows[at], 1)


@inlined
def seen(tally: Tally, column: int) -> tuple[int, int]:
    """Where the column's slots in this class are listed."""
    first = tally.columns[column, FIRST_SLOT]
    return first, first + tally.columns[column, SEEN]


@helper
def diversity(tally: Tally, column: int) -> tuple[int, int, int, int]:
    """The rows that are not blank, their distinct values, and the lowest and highest of their slots."""
    known, distinct, lowest, highest = 0, 0, len(tally.slots), -1
    first, end = seen(tally, column)
    for at in range(first, end):
        slot = tally.counts[at, LISTED_SLOT]
        if slot != tally.columns[column, BLANK_SLOT]:
            known += tally.counts[slot, COUNT]
            distinct += 1
            lowest, highest = min(lowest, slot), max(highest, slot)
    return known, distinct, lowest, highest


@helper
def entropy(tally: Tally, column: int, known: int) -> float:
    """Of the known values, in nats."""
    total = 0.0
    first, end = seen(tally, column)
    for at in range(first, end):
        slot = tally.counts[at, LISTED_SLOT]
        if slot != tally.columns[column, BLANK_SLOT]:
            share = tally.counts[slot, COUNT] / known
            total -= share * log(share)
    return total


@helper
def _sort_listed(tally: Tally, column: int, by_count: int) -> None:
    """By slot, or by falling count. A shell sort, as the list is short or already nearly in order."""
    counts = tally.counts
    first, end = seen(tally, column)
    gap = end - first
    while gap > 1:
        gap = max(1, gap * 4 // 9)
        for at in range(first + gap, end):
            slot = counts[at, LISTED_SLOT]
            while at - gap >= first:
                other = counts[at - gap, LISTED_SLOT]
                if counts[other, COUNT] >= counts[slot, COUNT] if by_count else other < slot:
                    break
                counts[at, LISTED_SLOT] = other
                at -= gap
            counts[at, LISTED_SLOT] = slot


@helper
def _recursive_excess(tally: Tally, column: int, known: int) -> float:
    """Zero if the commonest value's count is below c times the counts from the l-th value on."""
    _sort_listed(tally, column, 1)
    top, tail, rank = 0, known, 1
    first, end = seen(tally, column)
    for at in range(first, end):
        slot = tally.counts[at, LISTED_SLOT]
        if slot != tally.columns[column, BLANK_SLOT]:
            top = max(top, tally.counts[slot, COUNT])
            tail -= tally.counts[slot, COUNT] if rank < tally.limits.l else 0
            rank += 1
    return 0.0 if top < tally.limits.c * tail - ROUNDING else 1.0


@helper
def _ordered_distance(tally: Tally, column: int, known: int) -> float:
    """The earth mover's distance over ranks, a run of absent values at a time: ordered columns may have very many."""
    slots, ranks = tally.slots, tally.columns[column, ORDERED_SLOTS]
    if known == 0 or ranks == 1:
        return 0.0
    _sort_listed(tally, column, 0)
    first, end = seen(tally, column)
    total, below, start, last = 0.0, 0, first, first + ranks - 1
    for at in range(first, end + 1):
        stop = min(tally.counts[at, LISTED_SLOT], last) if at < end else last
        share = below / known
        low, high = start, stop
        while low < high:  # Where the table's running share overtakes the class's.
            middle = (low + high) // 2
            if slots[middle, SHARE_UP_TO] < share:
                low = middle + 1
            else:
                high = middle
        total += share * (2 * low - start - stop)
        total += slots[start, SUM_BEFORE] + slots[stop, SUM_BEFORE] - 2 * slots[low, SUM_BEFORE]
        below += tally.counts[stop, COUNT]
        start = stop
    return total / (ranks - 1)


@helper
def distance(tally: Tally, column: int, known: int) -> float:
    """The class's t. Li et al.'s hierarchical distance equals the mean total variation over the levels."""
    if tally.columns[column, ORDERED_SLOTS]:
        # Blanks have no rank, but a class with unusually few or many of them gives something away too.
        blank = tally.columns[column, FIRST_SLOT] + tally.columns[column, ORDERED_SLOTS]
        usual = 0.0
        if blank < (tally.columns[column + 1, FIRST_SLOT] if column + 1 < len(tally.columns) else len(tally.slots)):
            usual = tally.slots[blank, SHARE]
        return max(_ordered_distance(tally, column, known), abs(1 - known / tally.totals[ROWS] - usual))
    total, levels = 0.0, tally.columns[column, LEVELS]
    for level in range(column, column + levels):
        first, end = seen(tally, level)
        for at in range(first, end):
            slot = tally.counts[at, LISTED_SLOT]
            total += max(0.0, tally.counts[slot, COUNT] / tally.totals[ROWS] - tally.slots[slot, SHARE])
    return total / levels


@helper
def passes(tally: Tally) -> bool:
    """Whether the counted class meets every limit. A class that is all blank in a column discloses nothing there."""
    limits, entropies = tally.limits, 0.0
    if tally.totals[PEOPLE] < limits.k:
        return False
    for column in range(len(tally.columns)):
        if not tally.columns[column, LEVELS]:
            continue
        known, distinct, lowest, highest = diversity(tally, column)
        if known:
            if entropies < limits.entropy and distinct > 1:
                entropies += entropy(tally, column, known)
            if limits.l_kind == ENTROPY:
                if entropy(tally, column, known) < log(limits.l) - ROUNDING:
                    return False
            elif distinct < limits.l or (limits.l_kind == RECURSIVE and _recursive_excess(tally, column, known)):
                return False
            if limits.no_homogeneity and distinct == 1 and tally.slots[lowest, DISCLOSES]:
                return False
            span = tally.slots[highest, VALUE] - tally.slots[lowest, VALUE]
            if (
                limits.e != OFF
                and tally.columns[column, IS_NUMBER]
                and (distinct < limits.k or span < limits.e - ROUNDING)
            ):
                return False
        if limits.t != OFF and distance(tally, column, known) > limits.t + ROUNDING:
            return False
    return entropies >= limits.entropy - ROUNDING


@helper
def holds(tally: Tally, rows: Ints, start: int, end: int) -> bool:
    fill(tally, rows, start, end)
    return passes(tally)


@helper
def _fill_weighted(tally: Tally, rows: Ints, weights: Ints, start: int, end: int) -> None:
    clear(tally)
    for at in range(start, end):
        add(tally, rows[at], weights[rows[at]] if len(weights) else 1)


@kernel
def mark_passing(tally: Tally, order: Ints, weights: Ints, starts: Ints, passing: np.ndarray) -> int:
    tally = by_reference(tally)
    for group in range(len(passing)):
        _fill_weighted(tally, order, weights, starts[group], starts[group + 1])
        passing[group] = passes(tally)
    return 0


# Fields of the figures that `measure` writes for each class and column.
DISTINCT_VALUES, ENTROPY_NATS, DISTANCE, HOMOGENEOUS = range(4)


@kernel
def measure(tally: Tally, order: Ints, weights: Ints, starts: Ints, figures: Floats) -> int:
    tally = by_reference(tally)
    for group in range(len(figures)):
        _fill_weighted(tally, order, weights, starts[group], starts[group + 1])
        for column in range(len(tally.columns)):
            if tally.columns[column, LEVELS]:
                known, distinct, lowest, _ = diversity(tally, column)
                figures[group, column, DISTINCT_VALUES] = distinct
                figures[group, column, ENTROPY_NATS] = entropy(tally, column, known)
                figures[group, column, DISTANCE] = distance(tally, column, known)
                figures[group, column, HOMOGENEOUS] = distinct == 1 and tally.slots[lowest, DISCLOSES] > 0
    return 0
