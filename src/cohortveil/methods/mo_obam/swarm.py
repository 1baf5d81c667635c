"""The paper's own solver: a swarm of particles."""

import numpy as np

from cohortveil.cohort import Floats, Ints
from cohortveil.methods.mo_obam.model import Problem, score
from cohortveil.runtime import announce, cores, parallel_map

_PULL = 0.01


def swarm(problem: Problem, clusters: int, particles: int, iterations: int, rng: np.random.Generator) -> Ints:
    """Each distinct row's centre, among the best centres found. A particle is all the centres."""
    low, high, kinds = problem.numbers.min(axis=1), problem.numbers.max(axis=1), problem.codes.max(axis=1) + 1
    shape = (particles, clusters)
    numbers, codes = rng.uniform(low, high, (*shape, len(low))), rng.integers(kinds, size=(*shape, len(kinds)))
    speed, urge = np.zeros(numbers.shape), np.zeros(codes.shape)
    best_numbers, best_codes, best = numbers.copy(), codes.copy(), np.full(particles, np.inf)
    shares = [share for share in np.array_split(np.arange(particles), cores()) if len(share)]

    def objectives(share: Ints) -> Floats:
        return score(problem, numbers[share], codes[share]).objectives

    for iteration in range(iterations + 1):
        announce("Grouping rows", iteration, iterations + 1)
        scores = np.concatenate(parallel_map(objectives, shares))
        better = scores < best
        best[better], best_numbers[better], best_codes[better] = scores[better], numbers[better], codes[better]
        leader = best.argmin()
        own, social = rng.uniform(0, _PULL, (2, particles, 1, 1))
        speed = (1 - own - social) * speed + own * (best_numbers - numbers) + social * (best_numbers[leader] - numbers)
        urge = (1 - own - social) * urge + own * (best_codes != codes) + social * (best_codes[leader] != codes)
        numbers += speed
        numbers[(numbers < low) | (numbers > high)] = 0.0  # The column's mean.
        redrawn = rng.random(codes.shape) < urge / np.sqrt(1 + urge**2)
        codes[redrawn] = rng.integers(kinds, size=codes.shape)[redrawn]
    return score(problem, best_numbers[leader][None], best_codes[leader][None]).owner
