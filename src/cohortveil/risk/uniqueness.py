"""The share of a population that is unique, from the class sizes of a random sample of it.

Zayatz, "Estimation of the percent of unique population elements on a microdata file using the sample"; and Hoshino,
"Applying Pitman's sampling formula to microdata disclosure risk assessment".
"""

from math import exp, log

import numpy as np
from scipy.optimize import brentq
from scipy.special import digamma, poch

from cohortveil.cohort import Ints

_EDGE = 1e-4
_LARGEST_THETA = 1e9


def zayatz(sizes: Ints, population: int) -> float:
    classes, n = np.bincount(sizes), int(sizes.sum())
    if not classes[1]:
        return 0.0
    # The chance that exactly one of j people is drawn, over that chance for j = 1.
    j = np.arange(1, len(classes))
    missed = np.maximum(population - n + 1 - j[:-1], 0) / (population - j[:-1])
    relative = j * np.cumprod(np.append(1, missed))
    return float(classes[1] ** 2 / (classes[1:] @ relative) / n)


def pitman(sizes: Ints, population: int) -> float | None:
    """None where the likelihood has no maximum inside its bounds, or the share is not one."""
    if not (sizes == 1).any():
        return 0.0
    if (fit := fit_pitman(sizes)) is None:
        return None
    theta, alpha = fit
    share = float(poch(theta + alpha, 1 - alpha) * exp((alpha - 1) * log(population)))
    return share if 0 <= share <= 1 else None


def fit_pitman(sizes: Ints) -> tuple[float, float] | None:
    """Theta and alpha, where both derivatives of the likelihood are zero."""
    (size, classes), n, u = np.unique(sizes, return_counts=True), int(sizes.sum()), len(sizes)

    def reciprocals(theta: float, alpha: float) -> float:
        """The sum of 1 / (theta + i alpha) over i below u."""
        return float(digamma(theta / alpha + u) - digamma(theta / alpha + 1)) / alpha

    def best_theta(alpha: float) -> float:
        def slope(theta: float) -> float:
            return reciprocals(theta, alpha) - float(digamma(theta + n) - digamma(theta + 1))

        high = 1.0
        while slope(high) > 0 and high < _LARGEST_THETA:
            high *= 4
        return float(brentq(slope, -alpha * (1 - 1e-9), high))

    def slope_in_alpha(alpha: float) -> float:
        theta = best_theta(alpha)
        within = float(classes @ (digamma(size - alpha) - digamma(1 - alpha)))
        return (u - 1 - theta * reciprocals(theta, alpha)) / alpha - within

    if u in (1, n):
        return None
    try:
        alpha = float(brentq(slope_in_alpha, _EDGE, 1 - 1e-9))
        return best_theta(alpha), alpha
    except (ValueError, RuntimeError):  # No change of sign, or no convergence.
        return None
