"""Each point's nearest points within a block, by brute force in vector instructions."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cohortveil.grouping.points import Codes, Points
from cohortveil.runtime.jit import helper, inlined, kernel

Singles = NDArray[np.float32]

_LANES = 64
_INDEX_BITS = 12
_MOST_TARGETS = 1 << _INDEX_BITS
_FAR = 2**31 - 1
_COLUMNS_A_PASS = 4


class _Block(NamedTuple):
    """The points row by row, and those that can be neighbours column by column."""

    numbers: Singles
    codes: Codes
    target_numbers: Singles
    target_codes: Codes
    prices: Singles
    targets: int


def nearest(points: Points, wanted: int) -> tuple[Codes, Singles]:
    """Up to `wanted` neighbours of each point, nearest first and itself among them, and their squared distances.

    In a very large block, neighbours are drawn from an even sample, so the work stays linear.
    """
    count = len(points.numbers)
    stride = 1 + (count - 1) // _MOST_TARGETS
    numbers = np.zeros((count, -(-len(points.steps) // _COLUMNS_A_PASS) * _COLUMNS_A_PASS), np.float32)
    numbers[:, : len(points.steps)] = points.numbers - points.numbers[0]
    targets = len(numbers[::stride])
    found = np.zeros((count, min(wanted, targets, _LANES)), np.int32)
    padded = -(-targets // _LANES) * _LANES
    distances = _aligned(2, padded)
    columns = _aligned(numbers.shape[1], padded)
    columns[:, :targets] = numbers[::stride].T
    codes = np.ascontiguousarray(points.codes[::stride].T)
    block = _Block(numbers, points.codes, columns, codes, points.prices.astype(np.float32), targets)
    lanes, short = np.zeros(_LANES, np.int32), np.zeros(padded + 1, np.int32)
    _nearest(block, distances, distances.view(np.int32), lanes, short, found)
    return (found & (_MOST_TARGETS - 1)) * np.int32(stride), (found & -_MOST_TARGETS).view(np.float32)


def _aligned(rows: int, width: int) -> Singles:
    """Zeros that start on a cache line, so that no vector straddles two."""
    room = np.zeros(rows * width + 16, np.float32)
    return room[-room.ctypes.data % 64 // 4 :][: rows * width].reshape(rows, width)


@kernel
def _nearest(block: _Block, distances: Singles, keys: Codes, lanes: Codes, short: Codes, found: Codes) -> int:
    """`keys` is `distances` seen as integers, which sort alike. Points go in pairs, to halve the memory traffic."""
    for first in range(0, len(found), 2):
        second = min(first + 1, len(found) - 1)
        _measure(block, first, second, distances[0], distances[1])
        for side in range(2):
            _select(keys[side], block.targets, lanes, short, found[second if side else first])
    return 0


@helper
def _measure(block: _Block, first: int, second: int, from_first: Singles, from_second: Singles) -> None:
    numbers, columns = block.numbers, block.target_numbers
    for at in range(len(from_first)):
        from_first[at] = from_second[at] = 0
    for j in range(0, len(columns), _COLUMNS_A_PASS):
        a, b, c, d = numbers[first, j], numbers[first, j + 1], numbers[first, j + 2], numbers[first, j + 3]
        e, f, g, h = numbers[second, j], numbers[second, j + 1], numbers[second, j + 2], numbers[second, j + 3]
        for at in range(len(from_first)):
            w, x, y, z = columns[j, at], columns[j + 1, at], columns[j + 2, at], columns[j + 3, at]
            from_first[at] += _squares(w - a, x - b, y - c, z - d)
            from_second[at] += _squares(w - e, x - f, y - g, z - h)
    for j in range(len(block.prices)):
        one, other, price = block.codes[first, j], block.codes[second, j], block.prices[j]
        for at in range(block.targets):
            code = block.target_codes[j, at]
            from_first[at] += price if code != one else np.float32(0)
            from_second[at] += price if code != other else np.float32(0)


@inlined
def _squares(w: float, x: float, y: float, z: float) -> float:
    return (w * w + x * x) + (y * y + z * z)


@helper
def _select(keys: Codes, targets: int, lanes: Codes, short: Codes, found: Codes) -> None:
    """The smallest keys in order, each with its target's number in the low bits."""
    for at in range(len(keys)):
        keys[at] = (keys[at] & np.int32(-_MOST_TARGETS)) | np.int32(at)
    for at in range(targets, len(keys)):
        keys[at] = _FAR
    # If n keys are wanted, at least n lie at or below the n-th smallest of the lanes' minima, and few more do.
    for lane in range(len(lanes)):
        lanes[lane] = _FAR
    for chunk in range(len(keys) // _LANES):
        for lane in range(len(lanes)):
            lanes[lane] = min(lanes[lane], keys[np.uint64(chunk * _LANES + lane)])
    limit = np.int32(-1)
    for _ in range(len(found)):
        least = np.int32(_FAR)
        for lane in range(len(lanes)):
            least = min(least, lanes[lane] if lanes[lane] > limit else np.int32(_FAR))
        limit = least
    listed = np.uint64(0)
    for lane in range(_LANES):
        if lanes[lane] <= limit:
            for chunk in range(len(keys) // _LANES):
                short[listed] = keys[np.uint64(chunk * _LANES + lane)]
                listed += np.uint64(short[listed] <= limit)
    for one in range(listed):
        rank = 0
        for another in range(listed):
            rank += short[another] < short[one]
        if rank < len(found):
            found[rank] = short[one]
