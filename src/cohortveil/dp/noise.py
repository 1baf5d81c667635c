"""Every draw that a guarantee rests on. OpenDP makes each, with no seed, and prices it."""

from dataclasses import dataclass
from functools import cache
from math import ceil, exp, log, sqrt
from types import SimpleNamespace
from typing import Any

import numpy as np

from cohortveil.cohort import Bools, Ints
from cohortveil.runtime import BadInput, CohortveilError, parallel_map

_MARGIN = 1e-9  # Rounding goes against us.
_LEAST_EPSILON, _MOST_EPSILON = 1e-12, 1e12
_LEAST_RESPONSE_EPSILON, _MOST_RESPONSE_EPSILON = 1e-7, 25.0  # Beyond these, a float cannot hold the chance.
_BLOCK = 20_000


@cache
def _opendp() -> Any:
    from opendp import combinators, domains, measurements, measures, metrics, mod

    mod.enable_features("contrib")
    integers = domains.vector_domain(domains.atom_domain(T="i64"))
    return SimpleNamespace(
        make=measurements, combine=combinators, domains=domains, measures=measures, metrics=metrics, integers=integers
    )


@dataclass(frozen=True)
class Additive:
    """Whole-number noise. Floats would leak through their low bits."""

    scale: float
    measurement: Any

    def __call__(self, values: Ints) -> Ints:
        flat = np.ascontiguousarray(values, np.int64).ravel()
        blocks = np.array_split(flat, len(flat) // _BLOCK + 1)
        return np.concatenate(parallel_map(self.measurement, blocks), dtype=np.int64).reshape(values.shape)


def laplace(sensitivity: int, epsilon: float) -> Additive:
    """The discrete Laplace that costs `epsilon` where a person moves the values by `sensitivity` in all."""
    dp, sensitivity = _opendp(), max(sensitivity, 1)
    require_usable(epsilon, _LEAST_EPSILON, sensitivity)
    scale = sensitivity / min(epsilon, _MOST_EPSILON) * (1 + _MARGIN)
    measurement = dp.make.make_laplace(dp.integers, dp.metrics.l1_distance(T="i64"), scale)
    _require_within(measurement.map(sensitivity), epsilon)
    return Additive(scale, measurement)


def laplace_reach(scale: float, risk: float) -> int:
    """The least distance that the discrete Laplace exceeds with a chance of at most `risk`."""
    return max(ceil(scale * log(2 / (risk * (1 + exp(-1 / scale))))) - 1, 0)


def gaussian(sensitivity: int, rho: float) -> Additive:
    """The discrete Gaussian that costs `rho` in zero-concentrated privacy."""
    scale = sensitivity / sqrt(2 * rho) * (1 + _MARGIN)
    measurement = _gaussian(scale)
    _require_within(measurement.map(float(sensitivity)), rho)
    return Additive(scale, measurement)


def _gaussian(scale: float) -> Any:
    dp = _opendp()
    return dp.make.make_gaussian(dp.integers, dp.metrics.l2_distance(T="f64"), scale)


@dataclass(frozen=True)
class Choice:
    """The exponential mechanism: the place of a high score."""

    scale: float
    measurement: Any

    def __call__(self, scores: Ints) -> int:
        return int(self.measurement(np.ascontiguousarray(scores, np.int64)))


def choice(sensitivity: int, rho: float) -> Choice:
    dp, scale = _opendp(), sensitivity / sqrt(2 * rho) * (1 + _MARGIN)
    measurement = dp.make.make_noisy_max(
        dp.integers, dp.metrics.linf_distance(T="i64"), dp.measures.zero_concentrated_divergence(), scale
    )
    _require_within(measurement.map(sensitivity), rho)
    return Choice(scale, measurement)


@cache
def rho_within(epsilon: float, delta: float) -> float:
    """The most zero-concentrated privacy that is still (epsilon, delta)."""
    require_usable(epsilon, 1e-4)
    combine, low, high = _opendp().combine, 0.0, min(epsilon + 1, 500.0)
    for _ in range(60):
        rho = (low + high) / 2
        measurement = combine.make_fix_delta(combine.make_zCDP_to_approxDP(_gaussian(1 / sqrt(2 * rho))), delta)
        low, high = (rho, high) if measurement.map(1.0)[0] <= epsilon else (low, rho)
    return low * (1 - 1e-6)


@dataclass(frozen=True)
class Response:
    """Randomized response on codes below `states`.

    OpenDP's own takes one value a call. This has the same distribution, from OpenDP's vector of coins: a code is either
    left, or replaced by one drawn evenly from them all.
    """

    states: int
    truth: float
    """The chance that a code comes out as it went in."""

    def __call__(self, codes: Ints) -> Ints:
        answers = codes.copy()
        if self.states > 1:
            replaced = coins(len(codes), min((1 - self.truth) * self.states / (self.states - 1), 1.0))
            answers[replaced] = _evenly(int(replaced.sum()), self.states)
        return answers


def response(states: int, epsilon: float) -> Response:
    if states == 1:
        return Response(1, 1.0)
    require_usable(epsilon, _LEAST_RESPONSE_EPSILON)
    truth = 1 / (1 + (states - 1) * exp(-min(epsilon, _MOST_RESPONSE_EPSILON))) * (1 - 1e-14)
    _require_within(_opendp().make.make_randomized_response(list(range(states)), truth).map(1), epsilon)
    return Response(states, truth)


def coins(count: int, chance: float) -> Bools:
    """Independent draws, each true with this chance."""
    if chance > 0.5:
        return ~coins(count, 1 - chance)
    if not (count and chance):
        return np.zeros(count, bool)
    dp = _opendp()
    flip = dp.make.make_randomized_response_bitvec(
        dp.domains.bitvector_domain(max_weight=1), dp.metrics.discrete_distance(), f=2 * chance
    )
    return np.unpackbits(np.frombuffer(flip(bytes(ceil(count / 8))), np.uint8), count=count).astype(bool)


def _evenly(count: int, states: int) -> Ints:
    """Fair coins spell a number, and one that is too high is drawn again."""
    bits, drawn = (states - 1).bit_length(), np.full(count, states)
    while (again := np.flatnonzero(drawn >= states)).size:
        drawn[again] = coins(len(again) * bits, 0.5).reshape(-1, bits) @ (1 << np.arange(bits))
    return drawn


def require_usable(epsilon: float, least: float, sensitivity: int = 1) -> None:
    if epsilon < least or sensitivity >= 2**62:
        raise BadInput(
            "So little of epsilon falls to each value that the noise cannot be drawn.",
            remedy="Raise epsilon, or lower max_rows_per_person or the number of columns.",
        )


def _require_within(cost: float, share: float) -> None:
    if not cost <= share:
        raise CohortveilError(
            "OpenDP prices some noise above its share of the budget, so nothing was released.",
            remedy="This is a fault in cohortveil. Please report it.",
        )
