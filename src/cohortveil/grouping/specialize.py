"""Splits a class's rows into blocks for each fact, from the top down, so that every crowd keeps to the rule.

A block is the rows that will share one label of a fact. Each fact starts as one block, which is safe because the class
is. A part of a block is split off only if, among the rows of each set of `knows - 1` other blocks (a *cell*), both the
part and the rest are empty or pass. Rows that stand in the way of that stay behind. So the promise holds at every step.

With two facts or more, a small block narrows what every other fact may tell of its rows. So all facts are split in
step, into ever smaller blocks.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cohortveil.cohort import Floats, Ints
from cohortveil.grouping.jit import by_reference, helper, inlined, kernel

Codes = NDArray[np.int32]

MOST_ROWS_OF_A_PERSON = 32
"""Her further rows in a class need a crowd too, but add nobody to one. That bounds the work."""
# As numpy's numbers: numba would compile a helper anew for each plain constant that it is given.
_NOWHERE, _REST, _PART, _IN, _OUT = np.array([-1, 0, 1, 1, -1])
# A cell's counts. For each sensitive column follow: its values present, those that disclose, its rows by value.
_ROWS, _PEOPLE, _IN_USE, _FIRST_WATCHED = range(4)
_PRESENT, _DISCLOSING, _FIRST_VALUE = range(3)
_FACT, _START, _END = range(3)
_BLOCKS, _SPLIT_FACTS, _STAMP, _CELLS = range(4)
_SHRINK = 0.8


class Promise(NamedTuple):
    k: int
    knows: int
    l: int
    no_homogeneity: int

    @property
    def asks_diversity(self) -> bool:
        return self.l > 1 or bool(self.no_homogeneity)


class Watched(NamedTuple):
    """The sensitive columns whose diversity every crowd must have."""

    values: Codes
    """For each column and row; -1 for a blank."""
    discloses: Codes
    """For each column and value."""
    fact: Ints
    """Which fact each column is, or -1. A crowd that is found by a column is not asked to be diverse in it."""


class Facts(NamedTuple):
    """Whole classes, one after another, with each person's rows together."""

    leaf: Codes
    """For each fact and row, its place among the leaves of all the facts' trees."""
    nodes: Codes
    """For each layer, from the broadest, and each leaf. The leaves under one node are next to each other."""
    ordered: Ints
    """Whether a fact's last layer may be cut anywhere, as numbers may."""
    weight: Floats
    """The weightiest fact comes first."""
    order: Codes
    """For each fact, the rows by class and leaf. It is reordered by block."""
    first: Codes
    """For each row, its person's first row in the class; or -1 if it is one too many."""
    block: Codes
    """For each row and fact. This is the result; blocks are numbered within their class."""


class _Work(NamedTuple):
    """Flat, as numba would copy an inner tuple at each use. It starts with the fields of the three above."""

    k: int
    knows: int
    l: int
    no_homogeneity: int
    values: Codes
    discloses: Codes
    fact: Ints
    leaf: Codes
    nodes: Codes
    ordered: Ints
    weight: Floats
    order: Codes
    first: Codes
    block: Codes
    counts: Codes
    """By side and cell."""
    blocks: Ints
    tried: Floats
    """For each block, the size from which its splits have been tried."""
    split_facts: Ints
    side: NDArray[np.int8]
    cells: Ints
    marks: Ints
    spare: Codes
    used: Ints
    state: Ints


def specialize(promise: Promise, facts: Facts, watched: Watched, starts: Ints) -> None:
    """Fills `facts.block`. `starts` has where each class starts, and where the last one ends."""
    count, rows = facts.leaf.shape
    slots = _FIRST_WATCHED + len(watched.fact) * (_FIRST_VALUE + watched.discloses.shape[1])
    blocks = count * (int(np.diff(starts).max()) // promise.k + 1)
    if promise.knows > 1:  # Where there is no room for another block, the labels stay as they are.
        blocks = min(blocks, max(int((2**24 / slots) ** (1 / (promise.knows - 1))), 2 * count))
    cells = (blocks + 1) ** (promise.knows - 1)
    work = _Work(
        **promise._asdict(),
        **watched._asdict(),
        **facts._asdict(),
        counts=np.zeros((2, cells, slots), np.int32),
        blocks=np.zeros((blocks, 3), np.int64),
        tried=np.zeros(blocks),
        split_facts=np.zeros(count, np.int64),
        side=np.full(rows, _NOWHERE, np.int8),
        cells=np.zeros((count + 1) ** (promise.knows - 1), np.int64),
        marks=np.zeros(cells, np.int64),
        spare=np.zeros(rows, np.int32),
        used=np.zeros(cells, np.int64),
        state=np.zeros(4, np.int64),
    )
    _specialize(work, starts)


@kernel
def _specialize(work: _Work, starts: Ints) -> int:
    work = by_reference(work)
    for group in range(len(starts) - 1):
        start, end = starts[group], starts[group + 1]
        work.state[_BLOCKS], work.state[_SPLIT_FACTS] = 0, 0
        for fact in range(len(work.split_facts)):
            _add_block(work, fact, start, end)
        least = (end - start) / 2 * work.weight[0] if work.knows > 1 else 0.0
        while least >= 0:
            block = 0
            while block < work.state[_BLOCKS]:
                if not _split(work, block, least / work.weight[work.blocks[block, _FACT]]):
                    block += 1
            least = -1.0 if not least else _SHRINK * least if least > work.k else 0.0
    return 0


@inlined
def _add_block(work: _Work, fact: int, start: int, end: int) -> None:
    block = work.state[_BLOCKS]
    work.state[_BLOCKS] += 1
    work.blocks[block, _FACT], work.blocks[block, _START], work.blocks[block, _END] = fact, start, end
    work.tried[block] = np.inf
    for at in range(start, end):
        work.block[work.order[fact, at], fact] = block


@inlined
def _node(work: _Work, fact: int, layer: int, at: int) -> int:
    return int(work.nodes[layer, work.leaf[fact, work.order[fact, at]]])


@helper
def _split(work: _Work, block: int, least: float) -> bool:
    """Splits off what it can, where both sides have at least so many rows. Returns whether it did."""
    fact, start, end = work.blocks[block, _FACT], work.blocks[block, _START], work.blocks[block, _END]
    last, layer, tried = len(work.nodes) - 1, 0, work.tried[block]
    if end - start < 2 * max(work.k, least) or tried <= least:
        return False
    while layer <= last and _node(work, fact, layer, start) == _node(work, fact, layer, end - 1):
        layer += 1
    work.tried[block] = least
    if layer > last:
        return False
    before, counted = work.state[_BLOCKS], False
    # The commonest label goes last, so that it gives the rows which the rare ones need to hide among.
    first, stop = _largest_part(work, fact, layer, start, end)
    at = end if layer == last and work.ordered[fact] else start
    while at <= end and work.state[_BLOCKS] < len(work.tried):
        low, high = (first, stop) if at == end else (at, _end_of_run(work, fact, layer, at, end))
        size = high - low
        wanted = size >= work.k and least <= min(size, end - start - size) < tried
        if wanted and (at == end or low != first):
            _count(work, fact, start, start if counted else end, _REST, _IN)
            counted = True
            _split_off(work, fact, low, high, start)
        at = end + 1 if at == end else high
    _clear(work, fact, start, end, _REST)
    work.state[_CELLS] = 0
    if work.state[_BLOCKS] == before:
        return False
    _regroup(work, block, before)
    return True


@inlined
def _end_of_run(work: _Work, fact: int, layer: int, at: int, end: int) -> int:
    node = _node(work, fact, layer, at)
    while at < end and _node(work, fact, layer, at) == node:
        at += 1
    return at


@helper
def _largest_part(work: _Work, fact: int, layer: int, start: int, end: int) -> tuple[int, int]:
    """The rows of the commonest node; or of numbers, the larger side of the most even cut."""
    low, high, cut, at = start, start, start, start
    while at < end:
        stop = _end_of_run(work, fact, layer, at, end)
        if stop - at > high - low:
            low, high = at, stop
        if abs(2 * at - start - end) < abs(2 * cut - start - end):
            cut = at
        at = stop
    if layer == len(work.nodes) - 1 and work.ordered[fact]:
        return (start, cut) if 2 * cut > start + end else (cut, end)
    return low, high


@helper
def _split_off(work: _Work, fact: int, low: int, high: int, start: int) -> None:
    """Makes a block of as many of these rows as can leave the rest."""
    _count(work, fact, low, high, _REST, _OUT)
    _count(work, fact, low, high, _PART, _IN)
    left, changed = high - low, True
    while changed and _may_fail(work, fact):
        changed = False
        for step in range(high - low):  # Of numbers, those next to the rest stay with it first.
            at = high - 1 - step if low == start else low + step
            if work.side[work.order[fact, at]] == _PART and _is_in_the_way(work, fact, work.order[fact, at]):
                _count(work, fact, at, at + 1, _PART, _OUT)
                _count(work, fact, at, at + 1, _REST, _IN)
                left, changed = left - 1, True
    if left and work.counts[_REST, 0, _ROWS]:
        for at in range(low, high):
            if work.side[work.order[fact, at]] == _PART:
                work.block[work.order[fact, at], fact] = work.state[_BLOCKS]
        _add_block(work, fact, start, start)
    _clear(work, fact, low, high, _PART)


@helper
def _regroup(work: _Work, block: int, first_new: int) -> None:
    """Puts the rows of each new block together, and then those that stayed, all in their order."""
    fact, start, end = work.blocks[block, _FACT], work.blocks[block, _START], work.blocks[block, _END]
    kept, stayed, current = start, 0, -1
    for at in range(start, end):
        row = work.order[fact, at]
        new = work.block[row, fact]
        if new < first_new:
            work.spare[stayed], stayed = row, stayed + 1
            continue
        if new != current:
            work.blocks[new, _START], current = kept, new
        work.order[fact, kept], kept = row, kept + 1
        work.blocks[new, _END] = kept
    for at in range(stayed):
        work.order[fact, kept + at] = work.spare[at]
    work.blocks[block, _START], work.tried[block] = kept, np.inf
    for at in range(work.state[_SPLIT_FACTS]):
        if work.split_facts[at] == fact:
            return
    work.split_facts[work.state[_SPLIT_FACTS]] = fact
    work.state[_SPLIT_FACTS] += 1


@inlined
def _list_cells(work: _Work, fact: int, row: int) -> int:
    """Puts the row's cells in `cells`, and returns how many. A cell's digits are its blocks, counted from 1."""
    count = 1
    for at in range(work.state[_SPLIT_FACTS] if work.knows > 1 else 0):
        if work.split_facts[at] != fact:
            work.cells[count] = work.block[row, work.split_facts[at]] + 1
            count += 1
    singles = count
    for one in range(1, singles if work.knows > 2 else 0):
        for other in range(1, one):
            work.cells[count] = work.cells[one] * (len(work.tried) + 1) + work.cells[other]
            count += 1
    return count


@helper
def _count(work: _Work, fact: int, low: int, high: int, side: int, step: int) -> None:
    """Adds the rows at these places to a side, or with a step of -1 takes them from it."""
    for place in range(low, high):
        row = work.order[fact, place]
        first, other, stamp = work.first[row], work.first[row], work.state[_STAMP] + 1
        work.side[row], work.state[_STAMP] = _NOWHERE, stamp
        # She is counted already in the cells where another of her rows is on this side.
        while 0 <= other < len(work.side) and work.first[other] == first:
            if work.side[other] == side:
                for at in range(_list_cells(work, fact, other)):
                    work.marks[work.cells[at]] = stamp
            other += 1
        for at in range(_list_cells(work, fact, row)):
            cell = work.cells[at]
            if not work.counts[_REST, cell, _IN_USE]:
                work.counts[_REST, cell, _IN_USE], work.used[work.state[_CELLS]] = 1, cell
                work.state[_CELLS] += 1
            work.counts[side, cell, _ROWS] += step
            work.counts[side, cell, _PEOPLE] += step * (first >= 0 and work.marks[cell] != stamp)
            for column in range(len(work.fact)):
                _count_value(work, side, cell, column, work.values[column, row], step)
        work.side[row] = side if step > 0 else _NOWHERE


@helper
def _clear(work: _Work, fact: int, low: int, high: int, side: int) -> None:
    """Empties a side, whose rows are all at these places."""
    for place in range(low, high):
        if work.side[work.order[fact, place]] == side:
            work.side[work.order[fact, place]] = _NOWHERE
    for at in range(work.state[_CELLS]):
        for slot in range(work.counts.shape[2]):
            work.counts[side, work.used[at], slot] = 0


@inlined
def _count_value(work: _Work, side: int, cell: int, column: int, value: int, step: int) -> None:
    if value >= 0:
        slot = _FIRST_WATCHED + column * (_FIRST_VALUE + work.discloses.shape[1])
        work.counts[side, cell, slot + _FIRST_VALUE + value] += step
        if work.counts[side, cell, slot + _FIRST_VALUE + value] == (step > 0):
            work.counts[side, cell, slot + _PRESENT] += step
            work.counts[side, cell, slot + _DISCLOSING] += step * work.discloses[column, value]


@helper
def _is_in_the_way(work: _Work, fact: int, row: int) -> bool:
    """Whether one of this row's cells fails."""
    for at in range(_list_cells(work, fact, row)):  # noqa: SIM110 (numba has no `any`)
        if _fails(work, fact, work.cells[at]):
            return True
    return False


@helper
def _may_fail(work: _Work, fact: int) -> bool:
    for at in range(work.state[_CELLS]):  # noqa: SIM110
        if _fails(work, fact, work.used[at]):
            return True
    return False


@inlined
def _fails(work: _Work, fact: int, cell: int) -> bool:
    fails = False
    for side in range(2):
        fails |= work.counts[side, cell, _ROWS] > 0 and work.counts[side, cell, _PEOPLE] < work.k
        for column in range(len(work.fact)):
            slot = _FIRST_WATCHED + column * (_FIRST_VALUE + work.discloses.shape[1])
            present, disclosing = work.counts[side, cell, slot + _PRESENT], work.counts[side, cell, slot + _DISCLOSING]
            if 0 < present < work.l or (work.no_homogeneity and present == disclosing == 1):
                fails |= not _is_found_by(work, work.fact[column], fact, cell)
    return fails


@inlined
def _is_found_by(work: _Work, watched: int, fact: int, cell: int) -> bool:
    found = watched == fact
    while cell:
        found |= work.blocks[cell % (len(work.tried) + 1) - 1, _FACT] == watched
        cell //= len(work.tried) + 1
    return found
