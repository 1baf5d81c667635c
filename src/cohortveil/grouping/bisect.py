"""Cuts a table in two, again and again, for as long as both halves meet the rule. O(n log n)."""

from math import sqrt
from typing import NamedTuple

import numpy as np

from cohortveil.cohort import Floats, Ints, combine
from cohortveil.grouping.partition import Groups
from cohortveil.grouping.points import Points
from cohortveil.grouping.rule import Rule
from cohortveil.grouping.splitmix import Stream, below, seed_stream, uniform
from cohortveil.grouping.tally import OFF, Tally, add, clear, holds, passes
from cohortveil.runtime import parallel_map
from cohortveil.runtime.jit import by_reference, helper, kernel

_CACHED_ROWS, _PARTS = 2**18, 3
_SAMPLE = 128
_ROOM = 0.85
_LEAST_BUCKETS = 64
_MENDING_STEPS = 8
_TRUTHFUL, _CATEGORY, _NUMBERS = range(3)  # What a cut may go by, in the order that they are tried.


class _Work(NamedTuple):
    order: Ints
    spare: Ints
    saved: Ints
    keys: Floats
    marks: Ints
    buckets: Ints
    counts: Ints
    """Two fields for each category or stratum; zero between uses."""
    vectors: Floats
    stream: Stream


def bisect(points: Points, rule: Rule, rng: np.random.Generator, walls: float = 1.0, jitter: float = 0.0) -> Groups:
    """Small groups of near rows that each meet the rule, given that the whole table does.

    A category is cut before the numbers where changing it costs more than their variance over `walls`. That keeps a
    rare category together. A truthful one is cut first, with as few other rows beside its odd ones as the rule needs.
    `jitter` moves each cut off the middle by up to that share of the rows.
    """
    rows = len(points.numbers)
    if rows <= _CACHED_ROWS:
        return _down_to(1, points, rule, rng, walls, jitter)
    # Parts are copied out and cut side by side. Scattered over a large table, their rows would miss the cache.
    parts = _down_to(rows // _PARTS, points, rule, rng, walls, jitter)
    jobs = list(zip(map(parts.members, range(parts.count)), rng.spawn(parts.count), strict=True))

    def cut(job: tuple[Ints, np.random.Generator]) -> Groups:
        part, chance = job
        if len(part) > rows // _PARTS:  # No cut of it was found.
            return Groups(np.zeros(len(part), np.int64))
        return bisect(points.take(part), rule.take(part), chance, walls, jitter)

    labels, used = np.empty(rows, np.int64), 0
    for (part, _), groups in zip(jobs, parallel_map(cut, jobs, rows // _PARTS), strict=True):
        labels[part], used = groups.labels + used, used + groups.count
    return Groups(labels)


def _down_to(size: int, points: Points, rule: Rule, rng: np.random.Generator, walls: float, jitter: float) -> Groups:
    """A group of this size or less is cut no further."""
    rows = len(points.numbers)
    strata = combine(list(rule.values.T)) if rule.values.size else np.zeros(0, np.int64)
    # A part that only just meets t cannot be cut again, so cuts along the data must leave room.
    tally = rule.tally()
    roomy = tally._replace(limits=rule.limits._replace(t=OFF if rule.limits.t == OFF else rule.limits.t * _ROOM))
    work = _Work(
        order=np.arange(rows),
        spare=np.zeros(rows, np.int64),
        saved=np.zeros(rows, np.int64),
        keys=np.zeros(rows),
        marks=np.zeros(rows + 1, np.int64),
        buckets=np.zeros(rows + _LEAST_BUCKETS + 1, np.int64),
        counts=np.zeros((max(rows, points.codes.max(initial=0)) + 1, 2), np.int64),
        vectors=np.zeros((3, len(points.steps))),
        stream=seed_stream(rng),
    )
    labels = np.zeros(rows, np.int64)
    _bisect(
        points,
        tally,
        roomy,
        strata,
        work,
        max(size + 1, 2 * rule.limits.k),
        float(walls),
        float(jitter),
        np.zeros(rows + 1, np.int64),
        labels,
    )
    return Groups(labels)


@kernel
def _bisect(
    points: Points,
    tally: Tally,
    roomy: Tally,
    strata: Ints,
    work: _Work,
    least: int,
    walls: float,
    jitter: float,
    ends: Ints,
    labels: Ints,
) -> int:
    tally, roomy, work = by_reference(tally), by_reference(roomy), by_reference(work)
    k, start, depth, groups = tally.limits.k, 0, 0, 0
    ends[0] = len(labels)
    while depth >= 0:
        end, cut = ends[depth], 0
        if end - start >= least:
            variance = _project(points, work, start, end)
            for by in range(_TRUTHFUL, _NUMBERS + 1):
                if by == _NUMBERS:
                    _sort(work, start, end)
                    aim = _middle(work, start, end, k, jitter)
                    cut = _cut_near(roomy, work, start, end, aim, (end - start) // 5)
                elif by == _TRUTHFUL:
                    column = _dearest_truthful(points, work, start, end, k, variance / (walls * k))
                    aim = _share_out(points, work, start, end, column, k)
                    cut = _cut_near(roomy, work, start, end, aim, 0) if aim else 0
                else:
                    column = _dearest_category(points, work, start, end, k, variance / walls)
                    aim = _share_out(points, work, start, end, column, 0)
                    cut = aim if aim and _both_hold(roomy, work, start, aim, end) else 0
                if not cut and len(strata) and start + k <= aim <= end - k:
                    cut = _cut_strata(tally, roomy, strata, work, start, aim, end)
                if cut:
                    break
        if cut:
            depth += 1
            ends[depth] = cut
        else:
            for at in range(start, end):
                labels[work.order[at]] = groups
            groups, start, depth = groups + 1, end, depth - 1
    return groups


@helper
def _project(points: Points, work: _Work, start: int, end: int) -> float:
    """Key each row by its place along the direction of most spread, roughly, and return the variance there."""
    numbers, vectors, width = points.numbers, work.vectors, len(points.steps)
    mean, direction, pull = 0, 1, 2
    stride = 1 + (end - start) // _SAMPLE
    taken = (end - start) // stride
    first = start + below(work.stream, stride)
    for j in range(width):
        vectors[mean, j], vectors[direction, j] = 0.0, uniform(work.stream) - 0.5
    for at in range(taken):
        for j in range(width):
            vectors[mean, j] += numbers[work.order[first + at * stride], j] / taken
    for _ in range(3):  # Power iteration.
        for j in range(width):
            vectors[pull, j] = 0.0
        for at in range(taken):
            row, along = work.order[first + at * stride], 0.0
            for j in range(width):
                along += (numbers[row, j] - vectors[mean, j]) * vectors[direction, j]
            for j in range(width):
                vectors[pull, j] += along * (numbers[row, j] - vectors[mean, j])
        length = 0.0
        for j in range(width):
            length += vectors[pull, j] * vectors[pull, j]
        for j in range(width if length > 1e-200 else 0):
            vectors[direction, j] = vectors[pull, j] / sqrt(length)
    squares = 0.0
    for at in range(start, end):
        row, along = work.order[at], 0.0
        for j in range(width):
            along += (numbers[row, j] - vectors[mean, j]) * vectors[direction, j]
        work.keys[row] = along
        squares += along * along
    variance = squares / (end - start)
    scale = 1 / sqrt(variance) if variance > 0 else 0.0
    for at in range(start, end):
        work.keys[work.order[at]] *= scale
    return variance


@helper
def _sort(work: _Work, start: int, end: int) -> None:
    """By key, to within a bucket, in linear time."""
    buckets = end - start + _LEAST_BUCKETS
    for at in range(start, end):
        key = work.keys[work.order[at]]
        work.marks[at] = min(int((0.5 + 0.5 * key / (1 + abs(key))) * buckets), buckets - 1)
    _order_by_marks(work, start, end, buckets)


@helper
def _order_by_marks(work: _Work, start: int, end: int, buckets: int) -> int:
    """A stable counting sort. Returns where the rows marked 0 end."""
    for bucket in range(buckets + 1):
        work.buckets[bucket] = 0
    for at in range(start, end):
        work.buckets[work.marks[at] + 1] += 1
        work.spare[at] = work.order[at]
    for bucket in range(buckets):
        work.buckets[bucket + 1] += work.buckets[bucket]
    for at in range(start, end):
        work.order[start + work.buckets[work.marks[at]]] = work.spare[at]
        work.buckets[work.marks[at]] += 1
    return start + work.buckets[0]


@helper
def _dearest_truthful(points: Points, work: _Work, start: int, end: int, k: int, least_price: float) -> int:
    """The truthful category to cut by, or -1.

    One with under k odd rows waits, so that they borrow rows that are like them otherwise; but not where it would
    cost more to have them scattered by then than to withhold every category of one class.
    """
    codes, counts, order = points.codes, work.counts, work.order
    chosen, waits, total = -1, True, 0.0
    for column in range(points.truthful):
        total += points.prices[column]
    for column in range(points.truthful):
        top = 0
        for at in range(start, end):
            counts[codes[order[at], column], 0] += 1
            top = max(top, counts[codes[order[at], column], 0])
        for at in range(start, end):
            counts[codes[order[at], column], 0] = 0
        odd, price = end - start - top, points.prices[column]
        few = odd < k and odd * price <= total
        ahead = chosen < 0 or few < waits or (few == waits and price > points.prices[chosen])
        if ahead and odd and top >= k and price > least_price:
            chosen, waits = column, few
    return chosen


@helper
def _dearest_category(points: Points, work: _Work, start: int, end: int, k: int, least_price: float) -> int:
    """Of the other categories, the one to cut by, or -1."""
    codes, counts, order = points.codes, work.counts, work.order
    chosen = -1
    for column in range(points.truthful, len(points.prices)):
        if points.prices[column] > least_price:
            top, pairs = 0, 0
            for at in range(start, end):
                code = codes[order[at], column]
                pairs += counts[code, 0]
                counts[code, 0] += 1
                top = max(top, counts[code, 0])
            for at in range(start, end):
                counts[codes[order[at], column], 0] = 0
            # Values that seldom repeat will be changed wherever they go.
            if end - start - top >= (k + 1) // 2 and 2 * pairs >= end - start:
                chosen, least_price = column, points.prices[column]
    return chosen


@helper
def _share_out(points: Points, work: _Work, start: int, end: int, chosen: int, rare: int) -> int:
    """Share a category's values out between two sides. Returns where the first ends, or 0.

    Values with fewer than `rare` rows stay together, since they will be withheld wherever they go.
    """
    if chosen < 0:
        return 0
    codes, counts, order, balance = points.codes, work.counts, work.order, 0
    _sort(work, start, end)
    for at in range(start, end):
        counts[codes[order[at], chosen], 0] += 1
    for at in range(start, end if rare else start):
        code = codes[order[at], chosen]
        if counts[code, 0] < rare:
            counts[code, 0], counts[code, 1], balance = 0, 1, balance - 1
    for at in range(start, end):
        code = codes[order[at], chosen]
        if counts[code, 0]:
            counts[code, 1] = balance > 0
            balance += -counts[code, 0] if balance > 0 else counts[code, 0]
            counts[code, 0] = 0
        work.marks[at] = counts[code, 1]
    for at in range(start, end):
        counts[codes[order[at], chosen], 1] = 0
    cut = _order_by_marks(work, start, end, 2)
    return cut if cut < end else 0


@helper
def _middle(work: _Work, start: int, end: int, k: int, jitter: float) -> int:
    """Where to cut: at a multiple of k, so that no rows are left over, unless the cut is to wander."""
    if jitter:
        share = 0.5 + jitter * (2 * uniform(work.stream) - 1)
        return min(max(start + int((end - start) * share), start + k), end - k)
    return start + k * (((end - start) // k + below(work.stream, 2)) // 2)


@helper
def _both_hold(tally: Tally, work: _Work, start: int, cut: int, end: int) -> bool:
    return holds(tally, work.order, start, cut) and holds(tally, work.order, cut, end)


@helper
def _cut_near(tally: Tally, work: _Work, start: int, end: int, aim: int, margin: int) -> int:
    """The cut nearest to `aim`, and not within `margin` of either end, that leaves two passing sides; or 0."""
    if _both_hold(tally, work, start, aim, end):
        return aim
    stride = 1 + (end - start) // _SAMPLE
    clear(tally)
    for at in range(start, end):
        add(tally, work.order[at], 1)
        work.marks[at + 1] = start + margin <= at < end - margin and at % stride == 0 and passes(tally)
    clear(tally)
    best = 0
    for at in range(end - 1, start, -1):
        add(tally, work.order[at], 1)
        if work.marks[at] and (not best or abs(at - aim) < abs(best - aim)) and passes(tally):
            best = at
    return best


@helper
def _cut_strata(tally: Tally, roomy: Tally, strata: Ints, work: _Work, start: int, aim: int, end: int) -> int:
    """Mend a failing cut: even out each sensitive value between the sides, no further than it takes. Or return 0."""
    counts, order = work.counts, work.order
    for at in range(start, end):
        work.saved[at] = order[at]
    for step in range(1, _MENDING_STEPS + 1):
        for at in range(start, end):
            order[at] = work.saved[at]
            counts[strata[order[at]], 0] += 1
            counts[strata[order[at]], 1] += at < aim
        for at in range(start, end):
            stratum = strata[order[at]]
            if counts[stratum, 0]:  # The first of its rows: turn the count on the left into the count wanted there.
                fair = counts[stratum, 0] * (aim - start) / (end - start)
                shift = (fair - counts[stratum, 1]) * step / _MENDING_STEPS
                counts[stratum, 1] += int(np.rint(shift * (1 - 1e-9)))
                counts[stratum, 0] = 0
            work.marks[at] = counts[stratum, 1] == 0
            counts[stratum, 1] = max(counts[stratum, 1] - 1, 0)
        cut = _order_by_marks(work, start, end, 2)
        if _both_hold(roomy, work, start, cut, end):
            return cut
    return cut if _both_hold(tally, work, start, cut, end) else 0
