"""Unpenalized regressions with standard errors, which scikit-learn does not give."""

from collections.abc import Callable

import numpy as np
from scipy.special import expit

from cohortveil.cohort import Bools, Floats

Estimates = tuple[Floats, Floats]
"""Coefficients and their standard errors. A term that the data cannot pin down has a huge error."""

_STEPS = 40
_RIDGE = 1e-6  # Only so that terms which repeat each other still have an inverse.


def fit_linear(terms: Floats, outcome: Floats) -> Estimates:
    design = _with_constant(terms)
    inverse = _inverse(design.T @ design)
    slopes = inverse @ (design.T @ outcome)
    variance = ((outcome - design @ slopes) ** 2).sum() / max(len(outcome) - design.shape[1], 1)
    return slopes[1:], np.sqrt(variance * inverse.diagonal())[1:]


def fit_logistic(terms: Floats, cases: Floats) -> Estimates:
    design = _with_constant(terms)

    def slope(at: Floats) -> tuple[Floats, Floats]:
        chance = expit(design @ at)
        return design.T @ (cases - chance), (design.T * (chance * (1 - chance))) @ design

    coefficients, errors = _newton(slope, design.shape[1])
    return coefficients[1:], errors[1:]


def fit_cox(terms: Floats, time: Floats, event: Bools) -> Estimates:
    """Proportional hazards, with Breslow's handling of ties."""
    order = np.argsort(-time, kind="stable")
    design, time, event = terms[order] - terms.mean(axis=0), time[order], event[order]
    # The rows at risk at an event are those up to the last with its time.
    last, events = np.unique(np.searchsorted(-time, -time[event], side="right") - 1, return_counts=True)

    def slope(at: Floats) -> tuple[Floats, Floats]:
        hazard = np.exp(np.clip(design @ at, -200, 200))
        total = np.cumsum(hazard)[last]
        means = np.cumsum(design * hazard[:, None], axis=0)[last] / total[:, None]
        expected = hazard * np.cumsum(np.bincount(last, events / total, len(time))[::-1])[::-1]
        return design.T @ (event - expected), (design.T * expected) @ design - (means.T * events) @ means

    return _newton(slope, design.shape[1])


def _with_constant(terms: Floats) -> Floats:
    return np.column_stack([np.ones(len(terms)), terms - terms.mean(axis=0)])


def _inverse(information: Floats) -> Floats:
    return np.linalg.inv(information + _RIDGE * np.eye(len(information))).astype(float)


def _newton(slope: Callable[[Floats], tuple[Floats, Floats]], size: int) -> Estimates:
    """`slope` gives the log-likelihood's gradient and the information."""
    at = np.zeros(size)
    for _ in range(_STEPS):
        gradient, information = slope(at)
        inverse = _inverse(information)
        step = inverse @ gradient
        at = at + step / max(1, np.abs(step).max(initial=0) / 2)
        if gradient @ step < 1e-8:
            return at, np.sqrt(np.abs(inverse.diagonal()))
    return at, np.full(size, np.inf)
