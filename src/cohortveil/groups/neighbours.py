"""Each point's nearest points within a block, by brute force in vector instructions."""

import numpy as np
from numpy.typing import NDArray

from cohortveil.groups.jit import kernel
from cohortveil.groups.points import Codes, Points

Singles = NDArray[np.float32]

_LANES = 64
_INDEX_BITS = 12
_MOST_TARGETS = 1 << _INDEX_BITS
_FAR = 2**31 - 1


def nearest(points: Points, wanted: int) -> tuple[Codes, Singles]:
    """Up to `wanted` neighbours of each point, nearest first and itself among them, and their squared distances.

    In a very large block, neighbours are drawn from an even sample, so the work stays linear.
    """
    count = len(points.numbers)
    stride = 1 + (count - 1) // _MOST_TARGETS
    numbers = (points.numbers - points.numbers[0]).astype(np.float32)
    targets = len(numbers[::stride])
    found = np.zeros((count, min(wanted, targets, _LANES)), np.int32)
    distances = np.zeros(-(-targets // _LANES) * _LANES, np.float32)
    _nearest(
        numbers,
        points.codes,
        np.ascontiguousarray(numbers[::stride].T),
        np.ascontiguousarray(points.codes[::stride].T),
        points.prices.astype(np.float32),
        distances,
        distances.view(np.int32),
        np.zeros(_LANES, np.int32),
        np.zeros(len(distances) + 1, np.int32),
        found,
    )
    return (found & (_MOST_TARGETS - 1)) * np.int32(stride), (found & -_MOST_TARGETS).view(np.float32)


@kernel
def _nearest(
    numbers: Singles,
    codes: Codes,
    target_numbers: Singles,
    target_codes: Codes,
    prices: Singles,
    distances: Singles,
    keys: Codes,
    lanes: Codes,
    short: Codes,
    found: Codes,
) -> int:
    """`keys` is `distances` seen as integers, which sort alike. A key's low bits hold the target's number."""
    targets, wanted = target_numbers.shape[1], found.shape[1]
    for point in range(len(found)):
        for at in range(targets):
            distances[at] = 0
        for j in range(0, len(target_numbers) - 1, 2):
            here, also = numbers[point, j], numbers[point, j + 1]
            for at in range(targets):
                gap, other = target_numbers[j, at] - here, target_numbers[j + 1, at] - also
                distances[at] += gap * gap + other * other
        if len(target_numbers) % 2:
            j = len(target_numbers) - 1
            here = numbers[point, j]
            for at in range(targets):
                gap = target_numbers[j, at] - here
                distances[at] += gap * gap
        for j in range(len(prices)):
            code, price = codes[point, j], prices[j]
            for at in range(targets):
                distances[at] += price if target_codes[j, at] != code else np.float32(0)
        for at in range(len(keys)):
            keys[at] = (keys[at] & -_MOST_TARGETS) | at if at < targets else _FAR

        # At least `wanted` keys lie at or below the wanted-th smallest of the lanes' minima, and few more do.
        for lane in range(_LANES):
            lanes[lane] = _FAR
        for chunk in range(len(keys) // _LANES):
            for lane in range(_LANES):
                lanes[lane] = min(lanes[lane], keys[np.uint64(chunk * _LANES + lane)])
        limit = np.int32(0)
        for lane in range(_LANES):
            rank = np.int32(0)
            for other_lane in range(_LANES):
                rank = np.int32(rank + (lanes[other_lane] < lanes[lane]))
            limit = lanes[lane] if rank == wanted - 1 else limit
        listed = np.uint64(0)
        for lane in range(_LANES):
            if lanes[lane] <= limit:
                for chunk in range(len(keys) // _LANES):
                    key = keys[np.uint64(chunk * _LANES + lane)]
                    short[listed] = key
                    listed += np.uint64(key <= limit)
        for one in range(listed):
            rank = np.int32(0)
            for another in range(listed):
                rank = np.int32(rank + (short[another] < short[one]))
            if rank < wanted:
                found[point, rank] = short[one]
    return 0
