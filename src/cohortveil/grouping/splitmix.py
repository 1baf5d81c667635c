"""Random numbers for searches inside kernels (splitmix64). They steer a search and protect nothing."""

import numpy as np
from numpy.typing import NDArray

from cohortveil.runtime.jit import inlined

Stream = NDArray[np.uint64]


def seed_stream(rng: np.random.Generator) -> Stream:
    return rng.integers(2**63, size=1, dtype=np.uint64)


@inlined
def draw(state: Stream) -> int:
    """63 random bits."""
    state[0] += np.uint64(0x9E3779B97F4A7C15)
    mixed = (state[0] ^ (state[0] >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ (mixed >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64((mixed ^ (mixed >> np.uint64(31))) >> np.uint64(1))  # type: ignore[return-value]


@inlined
def below(state: Stream, limit: int) -> int:
    return ((draw(state) >> 32) * limit) >> 31


@inlined
def uniform(state: Stream) -> float:
    return draw(state) * 2.0**-63
