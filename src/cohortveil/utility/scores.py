"""How good predictions are. One sort gives a class's ROC curve, AUROC and AUPRC."""

from dataclasses import dataclass

import numpy as np

from cohortveil.cohort import Bools, Floats, Ints
from cohortveil.runtime import Record

FALSE_POSITIVE_RATES = np.linspace(0, 1, 21)
LOWER_IS_BETTER = ("brier", "calibration_error", "rmse", "mae")

_CALIBRATION_BINS = 10
_FEWEST = 5


class Ranking(Record):
    """The positives and the negatives at or above each distinct score, from none to all."""

    hits: Floats
    misses: Floats

    @classmethod
    def of(cls, scores: Floats, positive: Bools) -> "Ranking":
        order = np.argsort(-scores)
        ends = np.append(np.flatnonzero(np.diff(scores[order])), len(scores) - 1)
        hits = np.cumsum(positive[order])[ends]
        return cls(np.append(0.0, hits), np.append(0.0, ends + 1 - hits))

    @property
    def auroc(self) -> float:
        return float(np.trapezoid(self.hits, self.misses) / (self.hits[-1] * self.misses[-1]))

    @property
    def auprc(self) -> float:
        return float((np.diff(self.hits) * self.hits[1:] / (self.hits + self.misses)[1:]).sum() / self.hits[-1])

    @property
    def roc(self) -> Floats:
        return np.interp(FALSE_POSITIVE_RATES, self.misses / self.misses[-1], self.hits / self.hits[-1])

    @property
    def variance(self) -> float:
        """Of the AUROC, from the size of the test set alone (Hanley and McNeil)."""
        area, cases, controls = self.auroc, self.hits[-1], self.misses[-1]
        pairs = (cases - 1) * (area / (2 - area) - area**2) + (controls - 1) * (2 * area**2 / (1 + area) - area**2)
        return float((area * (1 - area) + pairs) / (cases * controls))


@dataclass(frozen=True)
class Scores:
    measures: dict[str, float]
    auroc_variance: float = 0.0
    roc: tuple[float, ...] = ()
    confusion: tuple[tuple[int, ...], ...] = ()
    """Rows by true class, then by predicted class."""


def score(predicted: Floats, outcome: Floats) -> Scores:
    """With many classes, each is scored against the rest and the scores are averaged."""
    if predicted.ndim == 1:
        errors = predicted - outcome
        squared = float((errors**2).mean())
        return Scores({"r2": 1 - squared / outcome.var(), "rmse": squared**0.5, "mae": float(np.abs(errors).mean())})
    truth, count = outcome.astype(np.int64), predicted.shape[1]
    scored = _scored_classes(truth, count, 1)
    rankings = [Ranking.of(predicted[:, label], truth == label) for label in scored]
    confusion = np.bincount(truth * count + predicted.argmax(axis=1), minlength=count**2).reshape(count, count)
    right, real, called = (part[scored] for part in (confusion.diagonal(), confusion.sum(1), confusion.sum(0)))
    by_class = {
        "auroc": [ranking.auroc for ranking in rankings],
        "auprc": [ranking.auprc for ranking in rankings],
        "accuracy": [confusion.trace() / len(truth)],
        "precision": right / np.maximum(called, 1),
        "recall": right / real,
        "f1": 2 * right / (real + called),
        "brier": [((predicted[:, label] - (truth == label)) ** 2).mean() for label in scored],
        "calibration_error": [_calibration_error(predicted[:, label], truth == label) for label in scored],
    }
    return Scores(
        {name: float(np.mean(values)) for name, values in by_class.items()},
        float(np.mean([ranking.variance for ranking in rankings]) / len(rankings)),
        tuple(np.mean([ranking.roc for ranking in rankings], axis=0).tolist()),
        tuple(map(tuple, confusion.tolist())),
    )


def main_score(predicted: Floats, outcome: Floats) -> float | None:
    """AUROC, or R² for a number. None where there are too few of an outcome to say."""
    if predicted.ndim == 1:
        enough = len(outcome) >= 2 * _FEWEST and np.ptp(outcome)
        return float(1 - ((predicted - outcome) ** 2).mean() / outcome.var()) if enough else None
    truth = outcome.astype(np.int64)
    scored = _scored_classes(truth, predicted.shape[1], _FEWEST)
    return float(np.mean([Ranking.of(predicted[:, at], truth == at).auroc for at in scored])) if scored else None


def _scored_classes(truth: Ints, count: int, fewest: int) -> list[int]:
    sizes = np.bincount(truth, minlength=count)
    return [at for at in range(count == 2, count) if min(sizes[at], len(truth) - sizes[at]) >= fewest]


def _calibration_error(chances: Floats, positive: Bools) -> float:
    """The mean gap between the predicted and the real rate, over ten equal bins of the prediction."""
    bins = np.minimum((chances * _CALIBRATION_BINS).astype(np.int64), _CALIBRATION_BINS - 1)
    return float(np.abs(np.bincount(bins, chances - positive)).sum() / len(chances))
