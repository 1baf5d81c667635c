"""Whether scores differ by more than chance."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special, stats

from cohortveil.cohort import Floats
from cohortveil.utility.results import ALPHA, Interval
from cohortveil.utility.splits import TEST_SHARE

OVERLAP = TEST_SHARE / (1 - TEST_SHARE)
"""Nadeau and Bengio's allowance for splits that share rows."""


class Tested(NamedTuple):
    test: str
    change: float
    interval: Interval
    p: float


def mean_interval(scores: Floats, least_variance: float = 0.0) -> Interval:
    """A few splits can agree by luck, so their variance is taken to be at least `least_variance`."""
    error = np.sqrt((1 / len(scores) + OVERLAP) * max(scores.var(ddof=1), least_variance))
    return _around(scores.mean(), error, len(scores) - 1)


def corrected_t(first: Floats, second: Floats) -> Tested:
    """Nadeau and Bengio's resampled t-test, on scores from the same splits."""
    gaps = second - first
    error = np.sqrt((1 / len(gaps) + OVERLAP) * gaps.var(ddof=1))
    p = _two_sided(gaps.mean(), error, len(gaps) - 1)
    return Tested("corrected resampled t", float(gaps.mean()), mean_interval(gaps), p)


def t_or_mann_whitney(first: Floats, second: Floats) -> Tested:
    """As Wei et al.: Welch's test if both samples look normal, else Mann-Whitney's. The interval is Welch's."""
    change = float(second.mean() - first.mean())
    parts = np.array([sample.var(ddof=1) / len(sample) for sample in (first, second)])
    freedom = parts.sum() ** 2 / (parts**2 / [len(first) - 1, len(second) - 1]).sum() if parts.any() else 1
    interval = _around(change, np.sqrt(parts.sum()), freedom)
    if all(len(sample) > 2 and np.ptp(sample) and stats.shapiro(sample).pvalue >= ALPHA for sample in (first, second)):
        return Tested("Welch's t", change, interval, _two_sided(change, np.sqrt(parts.sum()), freedom))
    differ = np.ptp(np.concatenate([first, second]))
    return Tested("Mann-Whitney", change, interval, float(stats.mannwhitneyu(first, second).pvalue) if differ else 1.0)


def holm(p: Sequence[float]) -> Floats:
    order = np.argsort(p)
    adjusted = np.empty(len(p))
    adjusted[order] = np.maximum.accumulate(np.asarray(p)[order] * np.arange(len(p), 0, -1))
    return np.minimum(adjusted, 1)


def anova(samples: Sequence[Floats]) -> tuple[float | None, float]:
    """F and p."""
    if not any(np.ptp(sample) for sample in samples):
        return None, float(not np.ptp(np.concatenate(samples)))
    found = stats.f_oneway(*samples)
    return (float(found.statistic), float(found.pvalue)) if found.statistic > 0 else (0.0, 1.0)


def two_proportions(hits: float, size: int, other_hits: float, other_size: int) -> tuple[float, float]:
    """z and p, with the proportions pooled."""
    pooled = (hits + other_hits) / (size + other_size)
    error = np.sqrt(pooled * (1 - pooled) * (1 / size + 1 / other_size))
    z = float((hits / size - other_hits / other_size) / error) if error else 0.0
    return z, float(2 * special.ndtr(-abs(z)))


def _around(mean: float, error: float, freedom: float) -> Interval:
    half = special.stdtrit(freedom, 1 - ALPHA / 2) * error
    return float(mean - half), float(mean + half)


def _two_sided(change: float, error: float, freedom: float) -> float:
    return float(2 * special.stdtr(freedom, -abs(change / error))) if error else float(change == 0)
