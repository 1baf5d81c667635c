"""The released rows that fit what is known of a target best, with every tie. The search is exact."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from cohortveil.attacks.traits import Trait
from cohortveil.cohort import Floats, Ints, combine
from cohortveil.grouping import Groups
from cohortveil.runtime import Record, cores, parallel_map
from cohortveil.runtime.jit import helper, kernel

T = TypeVar("T")

_BLOCK = 64
_COLUMNS_A_LOOK = 4
_TIE, _TIE_BREAK, _LAST_TIE_BREAK = 1e-13, 1e-5, 1e-7
_BROADEST = 100
_ROWS_TRIED = 500


class Nearest(Record):
    distance: Floats
    """Gower's, for each target."""
    crowd: Ints
    """Which of the crowds is each target's."""
    crowds: list[Ints]
    """Sets of released rows that tie."""

    def each(self, read: Callable[[Ints], T]) -> list[T]:
        """For each target, what `read` makes of her crowd."""
        found = [read(rows) for rows in self.crowds]
        return [found[at] for at in self.crowd]


class _Blocks(NamedTuple):
    """Distinct rows in sorted blocks, by block, column and row; and the box around each block, by column and block."""

    low: Floats
    high: Floats
    box_low: Floats
    box_high: Floats
    weights: Floats
    rows: int


def find_nearest(traits: Sequence[Trait], low: Floats, high: Floats, true: Sequence[bool]) -> Nearest:
    """`low` and `high` bound what is known, by target and trait.

    An attacker who knows the method trusts the columns that it leaves `true`, so the others only break their ties.
    Of rows that fit equally she takes the narrowest, or else one class of `*` would seem to hide everyone.
    """
    weights = np.where(true, 1.0, _TIE_BREAK if any(true) else 1.0)
    order = np.argsort(-weights * [_typical_gap(trait) for trait in traits], kind="stable")
    traits = [traits[at] for at in order]
    alike = Groups(combine([trait.label for trait in traits]))
    first = alike.order[alike.starts[:-1]]
    first = np.pad(first, (0, -len(first) % _BLOCK), mode="edge").reshape(-1, _BLOCK)
    # Breadth is one more column, in which every target is at 0.
    breadth = sum(trait.breadth[trait.label[first]] for trait in traits) / _BROADEST
    lows = np.stack([*(trait.low[trait.label[first]] for trait in traits), breadth], axis=1)
    highs = np.stack([*(trait.high[trait.label[first]] for trait in traits), breadth], axis=1)
    boxes = lows.min(axis=2).T.copy(), highs.max(axis=2).T.copy()
    blocks = _Blocks(lows, highs, *boxes, np.append(weights[order], _LAST_TIE_BREAK), alike.count)
    distance = np.zeros(len(low))
    low, high = (np.pad(end[:, order], ((0, 0), (0, 1))).copy() for end in (low, high))

    def search(part: Ints) -> list[bytes]:
        ties: list[bytes] = []
        found, ends = np.zeros(2 * alike.count + len(part), np.int64), np.zeros(len(part) + 1, np.int64)
        while len(ties) < len(part):
            left = slice(part[len(ties)], part[-1] + 1)
            done = _search(
                blocks, low[left], high[left], np.zeros(len(lows)), np.zeros(_BLOCK), distance[left], ends, found
            )
            ties += [found[ends[at] : ends[at + 1]].tobytes() for at in range(done)]
        return ties

    numbered: dict[bytes, int] = {}
    parts = parallel_map(search, np.array_split(np.arange(len(low)), cores()))
    crowd = np.array([numbered.setdefault(ties, len(numbered)) for part in parts for ties in part], np.int64)
    tied = [np.frombuffer(ties, np.int64) for ties in numbered]
    distance -= _LAST_TIE_BREAK * np.ravel(breadth)[np.array([ties[0] for ties in tied], np.int64)[crowd]]
    return Nearest(distance / len(traits), crowd, [rows_of(alike, ties) for ties in tied])


def rows_of(groups: Groups, chosen: Ints) -> Ints:
    if len(chosen) == 1:
        return groups.members(chosen[0])
    sizes = groups.sizes[chosen]
    return groups.order[np.repeat(groups.starts[chosen + 1] - np.cumsum(sizes), sizes) + np.arange(sizes.sum())]


def _typical_gap(trait: Trait) -> float:
    """Columns in which rows differ most come first, as they rule out a block soonest."""
    return float(np.minimum(np.abs(np.diff(trait.low[trait.label[:_ROWS_TRIED]])), 1).sum())


@kernel
def _search(
    blocks: _Blocks, low: Floats, high: Floats, bounds: Floats, sums: Floats, distance: Floats, ends: Ints, found: Ints
) -> int:
    """Lists the ties of one target after another while `found` has room, and returns how many targets that was."""
    for target in range(len(low)):
        if ends[target] + blocks.rows > len(found):
            return target
        for block in range(len(bounds)):
            bounds[block] = 0
        for column in range(low.shape[1]):
            box = blocks.box_low[column], blocks.box_high[column]
            _add(box[0], box[1], low[target, column], high[target, column], blocks.weights[column], bounds)
        likeliest = 0
        for block in range(len(bounds)):
            if bounds[block] < bounds[likeliest]:
                likeliest = block
        best, end = np.inf, ends[target]
        for turn in range(len(bounds)):
            block = turn + likeliest - (len(bounds) if turn + likeliest >= len(bounds) else 0)
            if bounds[block] > best + _TIE or not _measure(blocks, block, low[target], high[target], best, sums):
                continue
            for at in range(min(_BLOCK, blocks.rows - block * _BLOCK)):
                if sums[at] < best - _TIE:
                    best, end = sums[at], ends[target]
                if sums[at] <= best + _TIE:
                    found[end] = block * _BLOCK + at
                    end += 1
        distance[target], ends[target + 1] = best, end
    return len(low)


@helper
def _measure(blocks: _Blocks, block: int, low: Floats, high: Floats, best: float, sums: Floats) -> bool:
    """False as soon as no row of the block can be as near as `best`."""
    for at in range(len(sums)):
        sums[at] = 0
    for column in range(len(low)):
        _add(
            blocks.low[block, column],
            blocks.high[block, column],
            low[column],
            high[column],
            blocks.weights[column],
            sums,
        )
        if column % _COLUMNS_A_LOOK == _COLUMNS_A_LOOK - 1:
            near = 0
            for at in range(len(sums)):
                near += sums[at] <= best + _TIE
            if not near:
                return False
    return True


@helper
def _add(lows: Floats, highs: Floats, low: float, high: float, weight: float, sums: Floats) -> None:
    for at in range(len(sums)):
        below, above = lows[at] - high, low - highs[at]
        gap = below if below > above else above
        gap = gap if gap > 0 else 0.0
        sums[at] += weight * (gap if gap < 1 else 1.0)
