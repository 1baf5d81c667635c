"""The six models of Wei et al. The paper gives no settings, so these are ours, in a light and a thorough size."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.naive_bayes import GaussianNB
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.svm import LinearSVC, LinearSVR
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from cohortveil.cohort import Floats
from cohortveil.runtime import Record
from cohortveil.utility.encode import Matrix

COSTLY = ("dt", "rf", "nn", "svm")
"""The models that a light run trains on fewer rows."""

_BINS = 10
_MOST_COPIES = 50


@dataclass(frozen=True)
class Size:
    depth: int
    trees: int
    forest_depth: int
    layers: tuple[int, ...]
    steps: int
    """Batches that the network learns from."""

    def describe(self, model: str) -> str:
        return {
            "lr": "logistic (for a number, linear) regression with a ridge penalty",
            "dt": f"a decision tree of depth {self.depth}",
            "nb": "Gaussian naive Bayes",
            "rf": f"a random forest of {self.trees} trees of depth {self.forest_depth}",
            "nn": f"a neural network with hidden layers of {'-'.join(map(str, self.layers))}",
            "svm": "a linear support vector machine",
        }[model]


LIGHT = Size(depth=5, trees=20, forest_depth=7, layers=(16,), steps=100)
THOROUGH = Size(depth=8, trees=200, forest_depth=14, layers=(64, 32), steps=1500)


class Fitted(Record):
    estimator: Any
    classes: int
    """0 for a numeric target."""
    calibration: Any = None
    """What turns a support vector machine's margins into probabilities."""
    centre: float = 0.0
    scale: Floats | float = 1.0
    """A numeric target's deviation; for naive Bayes, the mean of each of its bins."""

    def predict(self, inputs: Matrix) -> Floats:
        """For each row, a probability for each class, or the number."""
        model = self.estimator
        if isinstance(model, GaussianNB):
            seen = softmax(model.predict_joint_log_proba(inputs).astype(np.float64), axis=1)
            if not self.classes:
                return seen @ self.scale
        elif not self.classes:
            return self.centre + self.scale * model.predict(inputs).astype(np.float64)
        elif self.calibration:
            seen = self.calibration.predict_proba(_margins(model, inputs))
        else:
            seen = model.predict_proba(inputs)
        chances = np.zeros((len(inputs), self.classes))
        chances[:, model.classes_.astype(np.int64)] = seen
        return chances


def fit(model: str, inputs: Matrix, outcome: Floats, classes: int, size: Size, seed: int, copies: float = 1) -> Fitted:
    """`copies` is how many times over the rarest outcome's rows were multiplied to balance the others."""
    if not np.ptp(outcome) or not np.ptp(inputs, axis=0).any():  # Nothing is left to learn from.
        return Fitted((DummyClassifier() if classes else DummyRegressor()).fit(inputs, outcome), classes)
    estimator = _estimator(model, bool(classes), size, len(inputs), seed, copies)
    if classes:
        estimator.fit(inputs, outcome)
        platt = LogisticRegression(C=100).fit(_margins(estimator, inputs), outcome) if model == "svm" else None
        return Fitted(estimator, classes, platt)
    if model == "nb":
        edges = np.quantile(outcome, np.arange(1, _BINS) / _BINS)
        bins = np.unique(np.searchsorted(edges, outcome), return_inverse=True)[1]
        return Fitted(estimator.fit(inputs, bins), 0, scale=np.bincount(bins, outcome) / np.bincount(bins))
    centre, scale = outcome.mean(), outcome.std()
    return Fitted(estimator.fit(inputs, ((outcome - centre) / scale).astype(np.float32)), 0, None, centre, scale)


def _margins(model: Any, inputs: Matrix) -> Floats:
    return model.decision_function(inputs).reshape(len(inputs), -1)


def _estimator(model: str, classes: bool, size: Size, rows: int, seed: int, copies: float) -> Any:
    leaf = int(np.clip(rows // 100, 2, 50))
    if model == "lr":
        return LogisticRegression(C=0.1, tol=3e-4, max_iter=200) if classes else Ridge(alpha=10)
    if model == "nb":
        return GaussianNB(var_smoothing=0.05)  # Without it, one rare category outweighs all else.
    if model == "dt":
        tree = DecisionTreeClassifier if classes else DecisionTreeRegressor
        return tree(max_depth=size.depth, min_samples_leaf=leaf, random_state=seed)
    if model == "rf":
        forest = RandomForestClassifier if classes else RandomForestRegressor
        return forest(
            size.trees,
            max_depth=size.forest_depth,
            min_samples_leaf=max(leaf // 5, 1),
            max_features="sqrt" if classes else 0.3,
            random_state=seed,
        )
    if model == "svm":
        if classes:
            return LinearSVC(C=0.02, dual=False, tol=1e-2)
        return LinearSVR(C=0.02, loss="squared_epsilon_insensitive", dual=False, tol=1e-2)
    batch = min(rows, 256)
    return (MLPClassifier if classes else MLPRegressor)(
        hidden_layer_sizes=size.layers,
        # Copies are no evidence. Without this, the network learns them by heart.
        alpha=0.1 * min(copies, _MOST_COPIES),
        batch_size=batch,
        learning_rate_init=1 / size.steps,
        max_iter=max(3, size.steps * batch // rows),
        random_state=seed,
    )
