"""Predictors that give the outcome away, as a length of follow-up does death. With one, every release scores well."""

import numpy as np

from cohortveil.cohort import Bools, Column, Floats, Ints
from cohortveil.comparison.study import Study
from cohortveil.runtime import quoted
from cohortveil.utility.scores import Ranking

_BINS, _FOLDS, _PURPOSE = 20, 5, 9
_TOO_GOOD = 0.9
"""The AUROC, or for a number the R squared, of one predictor by itself."""
_LEAST_SHARE, _LEAST_EXPECTED, _RULED_OUT = 0.1, 50, 0.01


def find_giveaways(study: Study) -> list[str]:
    """The joined columns that by themselves all but predict the outcome, or rule one out for many patients."""
    if not (study.researcher and study.features):
        return []
    sheet, outcome = study.sheet, study.researcher.outcome
    truth = outcome.of(sheet.values[outcome.column.name])
    known = ~np.isnan(truth)
    truth, fold = truth[known], study.rng(_PURPOSE).integers(_FOLDS, size=study.table.people)[sheet.person[known]]
    cases = [truth == at for at in range(len(outcome.classes))]

    def gives_away(bins: Ints) -> bool:
        if not cases:
            return bool(np.var(truth - _predict(bins, truth, fold)) <= (1 - _TOO_GOOD) * np.var(truth))
        auroc = np.mean([Ranking.of(_predict(bins, case, fold).round(9), case).auroc for case in cases])
        return bool(auroc >= _TOO_GOOD) or (len(cases) == 2 and any(_rules_out(bins, case) for case in cases))

    names = [name for name in study.features.names if name in sheet.columns]
    return [name for name in names if gives_away(_bin(sheet.columns[name], sheet.values[name][known]))]


def note_giveaways(study: Study) -> list[str]:
    names = find_giveaways(study)
    said = (
        f"These predictors all but give the outcome away: {quoted(names, len(names))}. With them, models score well "
        "however much a release loses. Exclude any that is known only once the outcome is."
    )
    return [said] if names else []


def _bin(column: Column, values: Floats) -> Ints:
    ranks, counts = np.unique(values, return_inverse=True, return_counts=True)[1:]
    if not column.ordered or len(counts) <= _BINS:
        return ranks
    return np.where(np.isnan(values), _BINS, ((np.cumsum(counts) - counts) * _BINS // len(values))[ranks])


def _predict(bins: Ints, truth: Floats | Bools, fold: Ints) -> Floats:
    """Each row's bin's mean among the other folds' patients, shrunk towards the whole's."""
    width, mean = int(bins.max()) + 1, truth.mean()
    sums, rows = (
        np.bincount(fold * width + bins, each, _FOLDS * width).reshape(_FOLDS, width) for each in (truth - mean, None)
    )
    return mean + ((sums.sum(axis=0) - sums) / (rows.sum(axis=0) - rows + 1))[fold, bins]


def _rules_out(bins: Ints, case: Bools) -> bool:
    rows = np.bincount(bins)
    expected = rows * case.mean()
    large = (rows >= _LEAST_SHARE * len(bins)) & (expected >= _LEAST_EXPECTED)
    return bool((large & (np.bincount(bins, case) <= _RULED_OUT * expected)).any())
