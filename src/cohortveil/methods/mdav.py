"""MDAV-generic.

Domingo-Ferrer and Torra, "Ordinal, continuous and heterogeneous k-anonymity through microaggregation".
"""

import numpy as np

from cohortveil.cohort import Floats, Ints, Table
from cohortveil.grouping import Groups, Points, Recoding, Rule, require_possible, to_points
from cohortveil.grouping import pool as free
from cohortveil.grouping.pool import FREE, GROUPS, GROUPS_A_CALL, Pool
from cohortveil.grouping.recode import recode
from cohortveil.grouping.repair import merge_failing
from cohortveil.grouping.tally import PEOPLE, Tally, add, clear
from cohortveil.methods.base import GroupingOptions, Randomness, grouping_method, note_merged
from cohortveil.runtime.jit import by_reference, helper, kernel


def mdav(table: Table, options: GroupingOptions, randomness: Randomness) -> Recoding:
    """Clusters of k people around the most distant rows, in O(n²).

    Guarantees: every class meets the whole rule. MDAV itself knows only k, so failing clusters are merged afterwards.
    Assumes: an attacker knows one row's quasi-identifiers and no other column.
    Differs from the paper: ordinals take the mean rank, not the median, and variances are not restored.
    """
    require_possible(table)
    free.require_affordable(table, table.rows / (table.plan.privacy.k or 1))
    points, rule = to_points(table), Rule.of(table)
    pool, tally = free.pool_of(points), rule.tally()
    sums = points.numbers.sum(axis=0)
    counts = np.zeros((len(points.prices), points.codes.max(initial=0) + 1), np.int64)
    for column, codes in zip(counts, points.codes.T, strict=True):
        column += np.bincount(codes, minlength=len(column))
    while _mdav(points, pool, tally, sums, counts):
        free.announce_placed(pool)
    groups, failed = merge_failing(points, rule, Groups.of(np.where(pool.labels < 0, table.rows, pool.labels)))
    return Recoding(groups, recode(table, groups, options.values, options.categories), notes=note_merged(failed))


@kernel
def _mdav(points: Points, pool: Pool, tally: Tally, sums: Floats, counts: Ints) -> int:
    """Returns 0 when fewer than 2k rows are left. `sums` and `counts` describe the free rows."""
    pool, tally = by_reference(pool), by_reference(tally)
    k = tally.limits.k
    for _ in range(GROUPS_A_CALL // 2):
        if pool.state[FREE] < 2 * k:
            return 0
        free.tidy(pool)
        for j in range(len(sums)):
            pool.centre[j] = sums[j] / pool.state[FREE]
        for j in range(len(counts)):
            pool.mode[j] = 0
            for code in range(counts.shape[1]):
                pool.mode[j] = code if counts[j, code] > counts[j, pool.mode[j]] else pool.mode[j]
        free.measure(pool)
        _cluster_farthest(points, pool, tally, sums, counts)
        if pool.state[FREE] >= 2 * k:  # The distances are now from the first cluster's seed.
            _cluster_farthest(points, pool, tally, sums, counts)
    return 1


@helper
def _cluster_farthest(points: Points, pool: Pool, tally: Tally, sums: Floats, counts: Ints) -> None:
    place = free.farthest(pool)
    free.centre_on(pool, place)
    free.measure(pool)
    free.index(pool)
    clear(tally)
    while place >= 0 and tally.totals[PEOPLE] < tally.limits.k:
        row = free.take(pool, place)
        add(tally, row, 1)
        for j in range(len(sums)):
            sums[j] -= points.numbers[row, j]
        for j in range(len(counts)):
            counts[j, points.codes[row, j]] -= 1
        place = free.nearest(pool)
    pool.state[GROUPS] += 1


MDAV = grouping_method(
    "mdav", mdav, GroupingOptions, offer=("Classic averaging", "Groups of one size share their average.")
)
