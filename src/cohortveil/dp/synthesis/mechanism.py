"""Synthetic rows from noisy marginals, after AIM (McKenna, Mullins, Sheldon and Miklau).

Each column is counted alone. Then, again and again, the marginal of two or three columns that the model gets most wrong
is chosen and measured, and the model is fitted to all that has been measured. The last choices are kept for the task's
outcome. Only the `Accountant` lets anything of the data out.
"""

from collections.abc import Sequence
from math import ceil
from typing import NamedTuple

import numpy as np

from cohortveil.cohort import Ints
from cohortveil.dp.synthesis.accountant import Accountant, claim_of
from cohortveil.dp.synthesis.columns import Grouped, count_alone, count_bins, estimate_rows, gather, split_off
from cohortveil.dp.synthesis.estimates import merge_runs
from cohortveil.dp.synthesis.learner import CHOOSING, Learner
from cohortveil.spec.domains import Domain

_MOST_ALONE = 0.4
"""Of the budget."""
_USUAL_CHOICES, _FEWEST_CHOICES, _MOST_CHOICES = 2.5, 0.5, 5.0
"""For each column."""
_USUAL_SIGNAL = 1400
"""The usual number suits a table of so many rows for each standard deviation of noise, at one marginal a column."""
_FOR_OUTCOME = 1 / 3
"""Of the choices."""
_CLEAR_OUTCOME, _MOST_FAVOUR = 100, 4
"""An outcome of under so many standard deviations of noise gets more budget in proportion, up to so many times."""
_OUTCOME_BANDS = 4


class Target(NamedTuple):
    column: int
    positive: Sequence[int]
    """The codes that count as the outcome, if the task has two sides."""


def synthesize(codes: list[Ints], domains: list[Domain], target: Target | None, accountant: Accountant) -> list[Ints]:
    """New codes for each column. Their number is noisy too."""
    rng, width = np.random.default_rng(), len(domains)
    claims = np.array([claim_of(count_bins(domain)) for domain in domains])
    alone = min(claims.sum() / (claims.sum() + _USUAL_CHOICES * width), _MOST_ALONE) if width > 1 else 1
    shares, apart = accountant.left * alone * claims / claims.sum(), dict([target] if target else [])
    histograms = [count_alone(codes[at], domains[at], accountant, shares[at], apart.get(at, ())) for at in range(width)]
    rows = estimate_rows(histograms)
    if width == 1:
        whole = Grouped(histograms[0], histograms[0].estimate(rows), np.zeros_like(histograms[0].noisy))
        return [whole.draw_codes(np.zeros(rows, np.int64), rng)]
    choices = _count_choices(rows, width, accountant)
    sigma = accountant.sigma(accountant.left * (1 - CHOOSING) / choices)
    columns = [gather(histogram, rows, sigma) for histogram in histograms]
    if target:
        columns[target.column], outcomes = _with_outcomes(columns[target.column], target.positive, rows)
    learner = Learner(codes, columns, rows, sigma, accountant, rng)
    if target:
        rarest = np.bincount(outcomes, columns[target.column].totals).min()
        favour = float(np.clip(_CLEAR_OUTCOME * sigma / rarest, 1, _MOST_FAVOUR))
        learner.add_outcome(target.column, outcomes)
        learner.learn(choices, ceil(choices * _FOR_OUTCOME), favour)
    else:
        learner.learn(choices)
    drawn = learner.finish()
    return [column.draw_codes(drawn[at].astype(np.int64), rng) for at, column in enumerate(columns)]


def _count_choices(rows: int, width: int, accountant: Accountant) -> int:
    """The more clearly the data stands out of the noise, the more marginals it can bear."""
    signal = rows / accountant.sigma(accountant.left / width) / _USUAL_SIGNAL
    return ceil(width * np.clip(_USUAL_CHOICES * signal**0.5, _FEWEST_CHOICES, _MOST_CHOICES))


def _with_outcomes(column: Grouped, positive: Sequence[int], rows: int) -> tuple[Grouped, Ints]:
    """The target, with its rare values merged less readily than other columns' are; and each of its groups' outcome."""
    if positive:
        return split_off(column, positive)
    if column.size < _OUTCOME_BANDS:
        column = gather(column.histogram, rows, column.histogram.sigma / 2)
    if column.histogram.domain.labels:
        return column, np.arange(column.size)
    return column, merge_runs(column.totals, 0, _OUTCOME_BANDS)
