"""Splits each fact of a class into blocks, from the top down, so that every crowd keeps to the rule.

A *unit* is what is seen together: a row, or a whole patient. It has *entries* of each fact, and a block is the entries
that will share one label. The blocks that a class starts with are safe. A part of a block is split off only if, among
the units that hold each set of `knows - 1` other blocks (a *cell*), those with the part and those with the rest are
none or pass. A patient may have both, and then those who do must pass too. Entries that stand in the way stay behind.
So the promise holds at every step.

With two facts or more, a small block narrows what every other fact may tell of its units. So all facts are split in
step, into ever smaller blocks.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cohortveil.cohort.codes import Floats, Ints
from cohortveil.runtime.jit import by_reference, helper, inlined, kernel

Codes = NDArray[np.int32]

MOST_ROWS_OF_A_PERSON = 32
"""Her further rows in a class need a crowd too, but add nobody to one. That bounds the work."""
BY_NODE, ANYWHERE, IN_STEPS = range(3)
"""How a fact's last layer is cut. In steps, an entry that stays behind takes the leaf below the cut, so that the
blocks stay in order."""

# As numpy's numbers: numba would compile a helper anew for each plain constant that it is given.
_NOWHERE, _REST, _PART, _BOTH, _IN, _OUT = np.array([-1, 0, 1, 2, 1, -1])
# A cell's counts. For each sensitive column follow: its units with any value, and those with each.
_UNITS, _PEOPLE, _IN_USE, _FIRST_WATCHED = range(4)
_FACT, _START, _END, _UNIVERSAL = range(4)
_BLOCKS, _STAMP, _CELLS, _FEWER = range(4)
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
    """Unit after unit, its places in `discloses`, counted through all the columns."""
    value_ends: Ints
    discloses: Codes
    """For each column and value. A column's value 0 is held by every unit that has another."""
    fact: Ints
    """Which fact each column is, or -1. A crowd that is found by a column is not asked to be diverse in it."""


class Trees(NamedTuple):
    nodes: Codes
    """For each layer, from the broadest, and each leaf of any fact. The leaves under a node are next to each other."""
    cut: Ints
    weight: Floats
    smallest: Ints
    """For each fact, the fewest entries of a block that may be cut in its last layer."""


class Batch(NamedTuple):
    """Whole classes, with each person's units together. The entries come unit after unit."""

    leaf: Codes
    unit: Codes
    ends: Ints
    """Where each unit's entries start, and where the last one's end."""
    first: Codes
    """For each unit, its person's first in the class; or -1 if it is one too many."""
    order: Codes
    """The entries of each root, by leaf. It is reordered by block."""
    roots: Ints
    """The blocks to start with, class after class: their fact, their places in `order`, and whether all hold them."""
    block: Codes
    """For each entry. This is the result; blocks are numbered within their class."""


class _Work(NamedTuple):
    """Flat, as numba would copy an inner tuple at each use. It starts with the fields of the four above."""

    k: int
    knows: int
    l: int
    no_homogeneity: int
    values: Codes
    value_ends: Ints
    discloses: Codes
    fact: Ints
    nodes: Codes
    cut: Ints
    weight: Floats
    smallest: Ints
    leaf: Codes
    unit: Codes
    ends: Ints
    first: Codes
    order: Codes
    roots: Ints
    block: Codes
    counts: Codes
    """By side and cell."""
    held: Codes
    """For each unit, its entries on each side."""
    in_part: NDArray[np.int8]
    blocks: Ints
    tried: Floats
    """For each block, the size from which its splits have been tried."""
    listed: Ints
    cells: Ints
    marks: Ints
    spare: Codes
    used: Ints
    state: Ints


def specialize(promise: Promise, trees: Trees, batch: Batch, watched: Watched, starts: Ints) -> None:
    """Fills `batch.block`. `starts` has where each class's roots start, and where the last one's end."""
    slots, roots = _FIRST_WATCHED + watched.discloses.size, int(np.diff(starts).max())
    entries = np.add.reduceat(batch.roots[:, _END] - batch.roots[:, _START], starts[:-1])
    blocks = roots + int(entries.max()) // promise.k
    if promise.knows > 1:  # Where there is no room for another block, the labels stay as they are.
        blocks = min(blocks, max(int((2**24 / slots) ** (1 / (promise.knows - 1))), 2 * roots))
    cells = (blocks + 1) ** (promise.knows - 1)
    work = _Work(
        **promise._asdict(),
        **watched._asdict(),
        **trees._asdict(),
        **batch._asdict(),
        counts=np.zeros((3, cells, slots), np.int32),
        held=np.zeros((len(batch.first), 2), np.int32),
        in_part=np.zeros(len(batch.leaf), np.int8),
        blocks=np.zeros((blocks, 4), np.int64),
        tried=np.zeros(blocks),
        listed=np.zeros(blocks, np.int64),
        cells=np.zeros((min(int(np.diff(batch.ends).max()), blocks) + 1) ** (promise.knows - 1), np.int64),
        marks=np.zeros(cells, np.int64),
        spare=np.zeros(len(batch.leaf), np.int32),
        used=np.zeros(cells, np.int64),
        state=np.zeros(4, np.int64),
    )
    _specialize(work, starts)


@kernel
def _specialize(work: _Work, starts: Ints) -> int:
    work = by_reference(work)
    for group in range(len(starts) - 1):
        work.state[_BLOCKS], least = 0, 0.0
        for root in range(starts[group], starts[group + 1]):
            fact, start, end = work.roots[root, _FACT], work.roots[root, _START], work.roots[root, _END]
            for at in range(start, end):
                work.block[work.order[at]] = work.state[_BLOCKS]
            work.blocks[_add_block(work, fact, start, end), _UNIVERSAL] = work.roots[root, _UNIVERSAL]
            least = max(least, (end - start) / 2 * work.weight[fact] * (work.knows > 1))
        while least >= 0:
            block = 0
            while block < work.state[_BLOCKS]:
                if not _split(work, block, least / work.weight[work.blocks[block, _FACT]]):
                    block += 1
            least = -1.0 if not least else _SHRINK * least if least > work.k else 0.0
    return 0


@inlined
def _add_block(work: _Work, fact: int, start: int, end: int) -> int:
    block = work.state[_BLOCKS]
    work.state[_BLOCKS] += 1
    work.blocks[block, _FACT], work.blocks[block, _START], work.blocks[block, _END] = fact, start, end
    work.blocks[block, _UNIVERSAL], work.tried[block] = 0, np.inf
    return int(block)


@inlined
def _node(work: _Work, layer: int, at: int) -> int:
    return int(work.nodes[layer, work.leaf[work.order[at]]])


@helper
def _split(work: _Work, block: int, least: float) -> bool:
    """Splits off what it can, where both sides have at least so many entries. Returns whether the block changed."""
    fact, start, end = work.blocks[block, _FACT], work.blocks[block, _START], work.blocks[block, _END]
    last, layer, tried = len(work.nodes) - 1, 0, work.tried[block]
    if end - start < 2 * max(work.k, least) or tried <= least:
        return False
    while layer <= last and _node(work, layer, start) == _node(work, layer, end - 1):
        layer += 1
    work.tried[block] = least
    if layer > last or (layer == last and end - start < work.smallest[fact]):
        return False
    before, counted, cut = work.state[_BLOCKS], False, work.cut[fact] * (layer == last)
    # The commonest label goes last, so that it gives the entries which the rare ones need to hide among.
    first, stop = _largest_part(work, cut, layer, start, end)
    at = end if cut else start
    while at <= end and work.state[_BLOCKS] < len(work.tried):
        low, high = (first, stop) if at == end else (at, _end_of_run(work, layer, at, end))
        size = high - low
        if size >= work.k and least <= min(size, end - start - size) < tried and (at == end or low != first):
            _put(work, block, start, start if counted else end, _NOWHERE, _REST)
            counted = True
            _split_off(work, block, low, high, cut > 0 and low == start)
        at = end + 1 if at == end else high
    _clear(work, start, end if counted else start, _REST)
    work.state[_CELLS] = 0
    lowered = cut == IN_STEPS and (counted or stop - first < work.k)
    for place in range(first, stop if lowered else first):
        if work.block[work.order[place]] == block:
            work.leaf[work.order[place]] = work.leaf[work.order[first - 1]]
    if work.state[_BLOCKS] == before and not lowered:
        return False
    _regroup(work, block, before)
    return True


@inlined
def _end_of_run(work: _Work, layer: int, at: int, end: int) -> int:
    node = _node(work, layer, at)
    while at < end and _node(work, layer, at) == node:
        at += 1
    return at


@helper
def _largest_part(work: _Work, cut: int, layer: int, start: int, end: int) -> tuple[int, int]:
    """The entries of the commonest node; or a side of the most even cut: the larger one, or in steps the upper."""
    low, high, middle, at = start, start, start, start
    while at < end:
        stop = _end_of_run(work, layer, at, end)
        if stop - at > high - low:
            low, high = at, stop
        if abs(2 * at - start - end) < abs(2 * middle - start - end):
            middle = at
        at = stop
    if cut:
        return (start, middle) if cut == ANYWHERE and 2 * middle > start + end else (middle, end)
    return low, high


@helper
def _split_off(work: _Work, block: int, low: int, high: int, from_above: bool) -> None:
    """Makes a block of as many of these entries as can leave the rest."""
    _put(work, block, low, high, _REST, _PART)
    changed = True
    while changed and _may_fail(work, block):
        changed = False
        for step in range(high - low):  # Of numbers, those next to the rest stay with it first.
            entry = work.order[high - 1 - step if from_above else low + step]
            unit = work.unit[entry]
            if not (work.in_part[entry] and _is_in_the_way(work, block, unit)):
                continue
            changed = True
            # A patient with entries on both sides would show a new pair of facts, so hers stay together.
            for own in range(work.ends[unit], work.ends[unit + 1]):
                if work.in_part[own] and (own == entry or work.knows > 1):
                    _move(work, block, own, _PART, _REST)
    if work.counts[_PART, 0, _UNITS] and work.counts[_REST, 0, _UNITS]:
        _name_part(work, block, low, high)
    _clear(work, low, high, _PART)


@helper
def _name_part(work: _Work, block: int, low: int, high: int) -> None:
    """The new block is one more cell for those of its units that are in the rest too."""
    new = _add_block(work, work.blocks[block, _FACT], low, low)
    for at in range(low, high):
        entry = work.order[at]
        if work.in_part[entry]:
            counted = work.knows > 1 and work.held[work.unit[entry], _REST] > 0
            if counted:
                _count(work, block, work.unit[entry], _REST, _OUT)
            work.block[entry] = new
            if counted:
                _count(work, block, work.unit[entry], _REST, _IN)


@helper
def _regroup(work: _Work, block: int, first_new: int) -> None:
    """Puts the entries of each new block together, and then those that stayed, all in their order."""
    start, end = work.blocks[block, _START], work.blocks[block, _END]
    kept, stayed, current = start, 0, -1
    for at in range(start, end):
        entry = work.order[at]
        new = work.block[entry]
        if new < first_new:
            work.spare[stayed], stayed = entry, stayed + 1
            continue
        if new != current:
            work.blocks[new, _START], current = kept, new
        work.order[kept], kept = entry, kept + 1
        work.blocks[new, _END] = kept
    for at in range(stayed):
        work.order[kept + at] = work.spare[at]
    work.blocks[block, _START], work.blocks[block, _UNIVERSAL], work.tried[block] = kept, 0, np.inf


@inlined
def _list_cells(work: _Work, block: int, unit: int) -> int:
    """Puts the unit's cells in `cells`, and returns how many. A cell's digits are its blocks, counted from 1.

    Those of fewer than `knows - 1` blocks come first, and `_FEWER` says how many they are.
    """
    count = 1
    work.state[_STAMP] += 1
    for entry in range(work.ends[unit], work.ends[unit + 1] if work.knows > 1 else 0):
        other = work.block[entry]
        if other != block and not work.blocks[other, _UNIVERSAL] and work.listed[other] != work.state[_STAMP]:
            work.cells[count], work.listed[other] = other + 1, work.state[_STAMP]
            count += 1
    singles = count
    for one in range(1, singles if work.knows > 2 else 0):
        for two in range(1, one):
            low, high = min(work.cells[one], work.cells[two]), max(work.cells[one], work.cells[two])
            work.cells[count] = high * (len(work.tried) + 1) + low
            count += 1
    work.state[_FEWER] = singles if work.knows > 2 else work.knows - 1
    return count


@helper
def _put(work: _Work, block: int, low: int, high: int, source: int, side: int) -> None:
    """Moves the entries at these places from one side, or from nowhere, to another."""
    for place in range(low, high):
        _move(work, block, work.order[place], source, side)


@helper
def _move(work: _Work, block: int, entry: int, source: int, side: int) -> None:
    unit = work.unit[entry]
    work.in_part[entry], both = side == _PART, work.held[unit, _REST] > 0 and work.held[unit, _PART] > 0
    if source != _NOWHERE:
        work.held[unit, source] -= 1
        if not work.held[unit, source]:
            _count(work, block, unit, source, _OUT)
    work.held[unit, side] += 1
    if work.held[unit, side] == 1:
        _count(work, block, unit, side, _IN)
    if work.knows > 1 and both != (work.held[unit, _REST] > 0 and work.held[unit, _PART] > 0):
        _count(work, block, unit, _BOTH, _OUT if both else _IN)


@helper
def _count(work: _Work, block: int, unit: int, side: int, step: int) -> None:
    """Adds a unit to a side, or with a step of -1 takes it from there."""
    first, other, stamp = work.first[unit], work.first[unit], work.state[_STAMP] + 1
    # Her person is counted already in the cells where another of her units is on this side.
    while side != _BOTH and 0 <= other < len(work.first) and work.first[other] == first:
        if other != unit and work.held[other, side]:
            for at in range(_list_cells(work, block, other)):
                work.marks[work.cells[at]] = stamp
        other += 1
    count = _list_cells(work, block, unit)
    for at in range(work.state[_FEWER] if side == _BOTH else count):
        cell = work.cells[at]
        if not work.counts[_REST, cell, _IN_USE]:
            work.counts[_REST, cell, _IN_USE], work.used[work.state[_CELLS]] = 1, cell
            work.state[_CELLS] += 1
        work.counts[side, cell, _UNITS] += step
        work.counts[side, cell, _PEOPLE] += step * (first >= 0 and work.marks[cell] != stamp)
        for value in range(work.value_ends[unit], work.value_ends[unit + 1]):
            work.counts[side, cell, _FIRST_WATCHED + work.values[value]] += step


@helper
def _clear(work: _Work, low: int, high: int, side: int) -> None:
    """Empties a side, whose entries are all at these places. Nobody is then on both."""
    for place in range(low, high):
        work.in_part[work.order[place]], work.held[work.unit[work.order[place]], side] = 0, 0
    for at in range(work.state[_CELLS]):
        for slot in range(work.counts.shape[2]):
            work.counts[side, work.used[at], slot], work.counts[_BOTH, work.used[at], slot] = 0, 0


@helper
def _is_in_the_way(work: _Work, block: int, unit: int) -> bool:
    """Whether one of this unit's cells fails on a side that her staying behind would change."""
    in_rest = work.held[unit, _REST] > 0
    for at in range(_list_cells(work, block, unit)):
        cell = work.cells[at]
        if _fails(work, block, _PART, cell) or _fails(work, block, _BOTH if in_rest else _REST, cell):
            return True
    return False


@helper
def _may_fail(work: _Work, block: int) -> bool:
    for at in range(work.state[_CELLS]):
        for side in range(3):
            if _fails(work, block, side, work.used[at]):
                return True
    return False


@inlined
def _fails(work: _Work, block: int, side: int, cell: int) -> bool:
    fails = work.counts[side, cell, _UNITS] > 0 and work.counts[side, cell, _PEOPLE] < work.k
    for column in range(len(work.fact)):
        slot, present, shared = _FIRST_WATCHED + column * work.discloses.shape[1], 0, 0
        holders = work.counts[side, cell, slot]
        for value in range(1, work.discloses.shape[1] if holders else 0):
            present += work.counts[side, cell, slot + value] > 0
            shared += work.discloses[column, value] * (work.counts[side, cell, slot + value] == holders)
        if 0 < present < work.l or (work.no_homogeneity and shared):
            fails |= not _is_found_by(work, work.fact[column], work.blocks[block, _FACT], cell)
    return fails


@inlined
def _is_found_by(work: _Work, watched: int, fact: int, cell: int) -> bool:
    found = watched == fact
    while cell:
        found |= work.blocks[cell % (len(work.tried) + 1) - 1, _FACT] == watched
        cell //= len(work.tried) + 1
    return found
