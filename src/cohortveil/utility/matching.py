"""Propensity-score matching in five strata, as in Wei et al."""

from collections.abc import Sequence

import numpy as np
from sklearn.linear_model import LogisticRegression

from cohortveil.cohort import Bools, Floats
from cohortveil.utility.encode import Encoder
from cohortveil.utility.sheet import Sheet

_STRATA = 5


def match_controls(sheet: Sheet, cases: Bools, on: Sequence[str], ratio: int, rng: np.random.Generator) -> Bools:
    """Every case, and for each up to `ratio` nearest controls of its stratum, none twice."""
    if cases.all() or not cases.any():
        return np.ones(sheet.rows, bool)
    inputs = Encoder.fit(sheet, on)(sheet)
    score = LogisticRegression(C=100, max_iter=500).fit(inputs, cases).decision_function(inputs).astype(np.float64)
    strata = np.searchsorted(np.quantile(score[cases], np.arange(1, _STRATA) / _STRATA), score)
    shuffled, chosen = rng.permutation(sheet.rows), cases.copy()
    for stratum in range(_STRATA):
        rows = shuffled[strata[shuffled] == stratum]
        controls = rows[~cases[rows]]
        controls = controls[np.argsort(score[controls], kind="stable")]
        # Every case gets its first control before any gets a second, so that a shortage is shared.
        chosen[controls[_nearest(score[controls], np.tile(score[rows[cases[rows]]], ratio))]] = True
    return chosen


def _nearest(offered: Floats, wanted: Floats) -> list[int]:
    """For each wanted score in turn, the nearest of the sorted, offered ones that is still free."""
    if len(wanted) >= len(offered):
        return list(range(len(offered)))
    scores = [-np.inf, *offered.tolist(), np.inf]
    down, up, taken = list(range(len(scores))), list(range(len(scores))), []

    def free(links: list[int], at: int) -> int:
        while links[at] != at:
            links[at] = links[links[at]]
            at = links[at]
        return at

    for score, below in zip(wanted.tolist(), np.searchsorted(offered, wanted).tolist(), strict=True):
        low, high = free(down, below), free(up, below + 1)
        best = low if score - scores[low] < scores[high] - score else high
        down[best], up[best] = best - 1, best + 1
        taken.append(best - 1)
    return taken
