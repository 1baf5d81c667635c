"""The survey's relative usefulness, RV: how much of a model's skill at the task survives the release."""

import numpy as np

from cohortveil.cohort import Bools, Column, Floats, Ints, Table, pack, read_column
from cohortveil.cohort.codes import Packed
from cohortveil.grouping import Recoding
from cohortveil.grouping.loss import read_as, stands_for
from cohortveil.spec import ColumnSpec, Kind
from cohortveil.utility.outcome import positive_codes
from cohortveil.utility.scores import Ranking

_BINS = 10
_FOLDS = 5


def measure_usefulness(table: Table, recoding: Recoding) -> float | None:
    """(AUROC from the release - 0.5) / (AUROC from the input - 0.5), within [0, 1].

    The model is naive Bayes on the quasi-identifiers, scored on the true rows of held-out people. None without a task
    of two outcomes, or where the input itself does no better than chance.
    """
    if not (task := table.plan.task):
        return None
    target = _target(table, task.target)
    if (positive := positive_codes(task, target)) is None:
        return None
    known, outcome = ~np.isnan(target.values)[target.packed], positive[target.packed]
    features = [column for column in table.quasi if column.name != task.target]
    positives, negatives = int(outcome[known].sum()), int((~outcome[known]).sum())
    if not (features and positives and negatives):
        return None
    fold = np.random.default_rng(0).integers(_FOLDS, size=table.people)[table.person]
    true = [_bins(column, column.numbers) for column in features]

    def auroc(train: list[Packed], usable: Bools) -> float:
        return Ranking.of(_held_out_scores(train, true, outcome, usable, fold)[known].round(9), outcome[known]).auroc

    before = auroc(true, known)
    if before - 0.5 <= 2 * np.sqrt((positives + negatives + 1) / (12 * positives * negatives)):
        return None
    classes, kept = read_as(table, recoding), recoding.groups.kept
    trained = [_bins(column, stands_for(column, recoding, classes)) for column in features]
    after = auroc(trained, known & kept)
    return float(np.clip((after - 0.5) / (before - 0.5), 0, 1))


def _target(table: Table, name: str) -> Column:
    """Only a stated number is read as one, so that no guess at a kept column's type can stop a release."""
    stated = table.plan.column(name)
    kind: Kind = "number" if stated.type == "number" else "category"
    settings = ColumnSpec(type=kind, decimal=stated.decimal, missing=stated.missing)
    return read_column(table.cells[name], settings, table.origin)[0]


def _bins(column: Column, values: Floats) -> Packed:
    if not column.ordered:
        return pack(column.code_of(values))
    below = np.cumsum(column.counts) - column.counts
    of_code = np.minimum(below * _BINS // len(values), _BINS - 1)
    return pack(np.where(np.isnan(values), _BINS, of_code[column.code_of(values)]))


def _held_out_scores(train: list[Packed], test: list[Packed], outcome: Bools, usable: Bools, fold: Ints) -> Floats:
    """Each row's log-likelihood ratio under a model of the other folds."""
    scores = np.zeros(len(outcome))
    for seen, asked in zip(train, test, strict=True):
        width = int(max(seen.max(), asked.max())) + 1
        counts = np.bincount((fold * 2 + outcome) * width + seen, usable, _FOLDS * 2 * width).reshape(_FOLDS, 2, width)
        others = counts.sum(axis=0) - counts
        # Shrinking towards the base rate leaves a value that was never seen with no say.
        base = (others.sum(axis=2, keepdims=True) + 1) / (others.sum(axis=(1, 2), keepdims=True) + 2)
        odds = np.log(others / base + 2)
        scores += (odds[:, 1] - odds[:, 0])[fold, asked]
    return scores
