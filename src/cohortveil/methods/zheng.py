"""Diverse k-anonymous clusters, after Zheng et al. as Wei et al. describe them. The steps are ours."""

from math import ceil

import numpy as np

from cohortveil.cohort import Floats, Ints, Table
from cohortveil.grouping import Groups, Points, Recoding, Rule, require_possible, to_points
from cohortveil.grouping import pool as free
from cohortveil.grouping.pool import FREE, GROUPS, GROUPS_A_CALL, PLACES, Pool
from cohortveil.grouping.recode import recode
from cohortveil.grouping.repair import adopt, merge_failing
from cohortveil.grouping.tally import (
    BLANK_SLOT,
    COUNT,
    DISCLOSES,
    LEVELS,
    OFF,
    PEOPLE,
    ROWS,
    Tally,
    add,
    clear,
    diversity,
)
from cohortveil.methods.base import GroupingOptions, Randomness, grouping_method, note_merged
from cohortveil.runtime.jit import by_reference, helper, kernel

_DEFAULT_L = 2


def zheng(table: Table, options: GroupingOptions, randomness: Randomness) -> Recoding:
    """Greedy clusters that gather l sensitive values and k people, in O(n²). With no l, none is left homogeneous.

    Guarantees: every class meets the whole rule; what the steps do not give is met by merging.
    Assumes: an attacker knows one row's quasi-identifiers and no other column.
    Leaves open: under l = 2, a flag set on r rows allows at most r clusters, so rare flags make large ones.
    """
    require_possible(table)
    free.require_affordable(table, table.rows)
    points, rule = to_points(table), Rule.of(table, watch_sensitive=True)
    wanted = np.zeros(len(rule.columns), np.int64)
    available = [np.count_nonzero(column.counts[~np.isnan(column.values)]) for column in table.sensitive]
    wanted[rule.columns[:, LEVELS] > 0] = np.minimum(available, ceil(table.plan.privacy.l or _DEFAULT_L))
    rule = rule.without_homogeneity()
    pool, tally = free.pool_of(points), rule.tally()
    counts = np.zeros((len(points.prices), points.codes.max(initial=0) + 1), np.int64)
    pool.mode[:] = points.centres(Groups(np.zeros(table.rows, np.int64))).codes[0]
    while _zheng(points, pool, tally, wanted, counts, np.zeros(table.rows)):
        free.announce_placed(pool)
    whole = Groups(np.where(pool.labels < pool.state[GROUPS], pool.labels, -1))
    groups, failed = merge_failing(points, rule, adopt(points, whole))
    return Recoding(groups, recode(table, groups, options.values, options.categories), notes=note_merged(failed))


@kernel
def _zheng(points: Points, pool: Pool, tally: Tally, wanted: Ints, counts: Ints, barred: Floats) -> int:
    """Returns 0 when no further cluster can be completed. `counts` holds the growing cluster's categories."""
    pool, tally = by_reference(pool), by_reference(tally)
    for _ in range(GROUPS_A_CALL // tally.limits.k + 1):
        if not pool.state[FREE]:
            return 0
        free.tidy(pool)
        free.measure(pool)
        place = free.farthest(pool)
        clear(tally)
        for j in range(len(counts)):
            for code in range(counts.shape[1]):
                counts[j, code] = 0
        while True:
            _join(points, pool, tally, counts, free.take(pool, place))
            lacking = _bar_the_familiar(pool, tally, wanted, barred)
            if not lacking and tally.totals[PEOPLE] >= tally.limits.k:
                break
            _measure_rises(pool, tally.totals[ROWS], counts)
            for other in range(pool.state[PLACES] if lacking else 0):
                pool.distances[other] += barred[other]
            free.index(pool)
            place = free.nearest(pool)
            if place < 0:
                return 0
        pool.state[GROUPS] += 1
    return 1


@helper
def _join(points: Points, pool: Pool, tally: Tally, counts: Ints, row: int) -> None:
    add(tally, row, 1)
    for j in range(len(pool.centre)):
        pool.centre[j] += (points.numbers[row, j] - pool.centre[j]) / tally.totals[ROWS]
    for j in range(len(counts)):
        code = points.codes[row, j]
        counts[j, code] += 1
        pool.mode[j] = code if counts[j, code] > counts[j, pool.mode[j]] else pool.mode[j]


@helper
def _measure_rises(pool: Pool, size: int, counts: Ints) -> None:
    """What each free row would add to the loss. A category is free if it is, or ties with, the cluster's mode."""
    free.measure_numbers(pool, size / (size + 1))
    places, distances, codes = pool.state[PLACES], pool.distances, pool.codes
    for j in range(len(counts)):
        mode, top, price = pool.mode[j], counts[j, pool.mode[j]], pool.prices[j]
        if 2 * top > size:  # No tie is possible, and this loop vectorizes.
            for place in range(places):
                distances[place] += price if codes[j, place] != mode else 0.0
        else:
            for place in range(places):
                distances[place] += price * (counts[j, np.uint32(codes[j, place])] < top)


@helper
def _bar_the_familiar(pool: Pool, tally: Tally, wanted: Ints, barred: Floats) -> bool:
    """If some column lacks values, bar each row that brings none of them, and return true."""
    lacking, rows, values, counts = False, pool.rows, tally.values, tally.counts
    is_full = tally.totals[PEOPLE] + 1 >= tally.limits.k
    for column in range(len(wanted)):
        _, distinct, lowest, _ = diversity(tally, column)
        # With no l, only a value that gives something away needs another beside it, and only in the last place.
        asked = tally.limits.l != OFF or (distinct > 0 and tally.slots[lowest, DISCLOSES] > 0 and is_full)
        if distinct < wanted[column] and asked:
            blank = tally.columns[column, BLANK_SLOT]
            for place in range(pool.state[PLACES]):
                slot = values[np.uint64(rows[place]), column]
                useless = (counts[np.uint64(slot), COUNT] > 0) | (slot == blank)
                barred[place] = (barred[place] if lacking else np.inf) if useless else 0.0
            lacking = True
    return lacking


ZHENG = grouping_method(
    "zheng",
    zheng,
    GroupingOptions,
    offer=("Zheng's clustering", "A published way to group patients. It loses somewhat more than the usual choice."),
)
