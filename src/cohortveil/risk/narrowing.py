"""The kernel that finds the fewest people who share a unit's class and any few of its items.

Within a class it counts the people who have each item. For a second item it does the same among the holders of the
first, and so on, but only where that could still narrow somebody's crowd.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cohortveil.cohort import Bools, Ints
from cohortveil.runtime.jit import by_reference, helper, kernel

Codes = NDArray[np.int32]

_UNITS, _PEOPLE, _LAST, _NEXT = range(4)
_UNIT, _FROM = range(2)


class _Work(NamedTuple):
    items: Codes
    ends: Ints
    person: Ints
    crowd: Ints
    reach: int
    counts: Codes
    """By level and item."""
    seen: Codes
    """By level: the items that were counted."""
    entries: Codes
    """By level: the units that have the items chosen so far, and where their later items start."""


def narrow(items: Codes, ends: Ints, person: Ints, starts: Ints, crowd: Ints, depth: int, reach: int) -> None:
    """Lowers each unit's `crowd` to the fewest people who share up to `depth` of its items. One of 1 or less is left.

    Units come class after class, from `starts`, with each person's together. Unit `u` has `items[ends[u]:ends[u + 1]]`,
    in rising order. The search is quickest if the rarer items have the lower numbers. Only sets that have one of a
    unit's first `reach` items are sure to be tried.
    """
    kinds = int(items[ends[starts[0]] : ends[starts[-1]]].max(initial=0)) + 1
    room = int(max(np.diff(ends[starts]).max() * (depth > 1), np.diff(starts).max()))
    counts, seen = np.zeros((depth, kinds, 4), np.int32), np.zeros((depth, kinds), np.int32)
    _narrow(_Work(items, ends, person, crowd, reach, counts, seen, np.zeros((depth, room, 2), np.int32)), starts)


@kernel
def _narrow(work: _Work, starts: Ints) -> int:
    work = by_reference(work)
    found, done, place = np.zeros(3, np.int64), np.zeros(3, np.int64), np.zeros(3, np.int64)
    for group in range(len(starts) - 1):
        base, level, low, high = work.ends[starts[group]], 0, 0, starts[group + 1] - starts[group]
        for at in range(high):
            work.entries[0, at, _UNIT] = starts[group] + at
            work.entries[0, at, _FROM] = work.ends[starts[group] + at] - base
        while level >= 0:
            if low < high:
                found[level], done[level], place[level] = _count(work, level, low, high, base), 0, 0
            low = high = 0
            if done[level] == found[level]:
                level -= 1
                continue
            item = work.seen[level, done[level]]
            if work.counts[level, item, _NEXT]:
                low, high = place[level], place[level] + work.counts[level, item, _UNITS]
                place[level] = high
            work.counts[level, item, _UNITS] = work.counts[level, item, _NEXT] = 0
            done[level] += 1
            level += low < high
    return 0


@helper
def _count(work: _Work, level: int, low: int, high: int, base: int) -> int:
    """Counts the later items of these entries, and lists the holders of each that is worth going on from."""
    counts, entries, items, found = work.counts[level], work.entries[level], work.items, 0
    for entry in range(low, high):
        unit = entries[entry, _UNIT]
        person = work.person[unit]
        for at in range(base + entries[entry, _FROM], work.ends[unit + 1]):
            item = items[at]
            if not counts[item, _UNITS]:
                work.seen[level, found], counts[item, _PEOPLE], counts[item, _LAST] = item, 0, -1
                found += 1
            counts[item, _UNITS] += 1
            counts[item, _PEOPLE] += counts[item, _LAST] != person
            counts[item, _LAST] = person
    deeper = level + 1 < len(work.entries)
    for entry in range(low, high):
        unit = entries[entry, _UNIT]
        first, end, crowd = base + entries[entry, _FROM], work.ends[unit + 1], work.crowd[unit]
        for at in range(first, end if crowd > 1 else first):
            crowd = min(crowd, counts[items[at], _PEOPLE])
        work.crowd[unit], lacking = crowd, 0
        # A later item takes from an item's people at most the units that lack it.
        for at in range(end - 1, first - 1 if deeper and crowd > 1 else end, -1):
            near = level > 0 or at < first + work.reach
            if near and lacking and counts[items[at], _PEOPLE] - (len(work.entries) - 1 - level) * lacking < crowd:
                counts[items[at], _NEXT] = 1
            lacking = max(lacking, high - low - counts[items[at], _UNITS])
    place = 1
    for at in range(found):
        item = work.seen[level, at]
        if counts[item, _NEXT]:
            counts[item, _NEXT] = place
            place += counts[item, _UNITS]
    for entry in range(low, high if place > 1 else low):
        unit = entries[entry, _UNIT]
        for at in range(base + entries[entry, _FROM], work.ends[unit + 1]):
            item = items[at]
            if counts[item, _NEXT]:
                work.entries[level + 1, counts[item, _NEXT] - 1, _UNIT] = unit
                work.entries[level + 1, counts[item, _NEXT] - 1, _FROM] = at + 1 - base
                counts[item, _NEXT] += 1
    return found


def narrow_once(items: Codes, ends: Ints, person: Ints, starts: Ints, crowd: Ints, k: int, safe: Bools) -> int:
    """As `narrow` to a depth of 1. Returns how many of the `safe` people have an item that fewer than k share."""
    counts = np.zeros((int(items.max(initial=0)) + 1, 2), np.int32)
    return _narrow_once(items, ends, person, starts, crowd, k, safe.copy(), counts)


@kernel
def _narrow_once(
    items: Codes, ends: Ints, person: Ints, starts: Ints, crowd: Ints, k: int, safe: Bools, counts: Codes
) -> int:
    """`counts` holds each item's people in the class at hand, and the last of them, counted from 1."""
    exposed = 0
    for group in range(len(starts) - 1):
        first, end = np.uint64(starts[group]), np.uint64(starts[group + 1])
        for unit in range(first, end):
            for at in range(np.uint64(ends[unit]), np.uint64(ends[unit + np.uint64(1)])):
                item = np.uint32(items[at])
                counts[item, 0] += counts[item, 1] != person[unit] + 1
                counts[item, 1] = person[unit] + 1
        for unit in range(first, end):
            for at in range(np.uint64(ends[unit]), np.uint64(ends[unit + np.uint64(1)])):
                people = counts[np.uint32(items[at]), 0]
                crowd[unit] = min(crowd[unit], people)
                if people < k and safe[np.uint64(person[unit])]:
                    safe[np.uint64(person[unit])] = False
                    exposed += 1
        for at in range(np.uint64(ends[first]), np.uint64(ends[end])):
            counts[np.uint32(items[at]), 0] = counts[np.uint32(items[at]), 1] = 0
    return exposed
