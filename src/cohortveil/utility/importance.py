"""Which columns a model leans on: by SHAP where the `explain` extra is installed, else by permutation."""

from collections.abc import Iterator, Mapping
from importlib.util import find_spec

import numpy as np

from cohortveil.cohort import Floats, Ints
from cohortveil.utility.encode import Matrix
from cohortveil.utility.models import Fitted
from cohortveil.utility.results import Dot
from cohortveil.utility.scores import main_score
from cohortveil.utility.sheet import Sheet

_ROWS_PERMUTED, _ROWS_EXPLAINED = 2000, 300
_COLUMNS_SWARMED, _DOTS = 8, 150
_ORDERS = 4


def importance_by() -> str:
    return "SHAP" if find_spec("shap") else "permutation"


def measure_importance(
    model: Fitted, test: Sheet, inputs: Matrix, outcome: Floats, columns: Mapping[str, Ints]
) -> tuple[dict[str, float], tuple[Dot, ...]]:
    """The mean absolute SHAP value of each column, and a beeswarm; or what shuffling it takes from the main score."""
    rng = np.random.default_rng(0)
    rows = rng.permutation(len(inputs))[:_ROWS_PERMUTED]
    inputs, outcome = inputs[rows], outcome[rows]
    if importance_by() == "SHAP":
        values = shap_values(model, inputs, columns)
        means = {name: float(np.abs(parts).mean()) for name, parts in values.items()}
        leading = sorted(means, key=lambda name: -means[name])[:_COLUMNS_SWARMED]
        return means, tuple(dot for name in leading for dot in _dots(test, name, rows, values[name][:_DOTS, -1]))
    whole, found = main_score(model.predict(inputs), outcome) or 0.0, {}
    for name, block in columns.items():
        shuffled = inputs.copy()
        shuffled[:, block] = rng.permutation(inputs[:, block])
        found[name] = whole - (main_score(model.predict(shuffled), outcome) or 0.0)
    return found, ()


def _dots(test: Sheet, name: str, rows: Ints, parts: Floats) -> Iterator[Dot]:
    """A one-to-many table's column has no one value in a row."""
    ordered = name in test.values and test.columns[name].ordered
    values = test.values[name] if ordered else np.full(test.rows, np.nan)
    known = np.sort(values[~np.isnan(values)])
    for part, value in zip(parts.tolist(), values[rows], strict=False):
        level = "category or blank"
        if len(known) and not np.isnan(value):
            middle = (np.searchsorted(known, value) + np.searchsorted(known, value, side="right")) / 2
            level = ("low", "middle", "high")[int(3 * middle / len(known))]
        yield Dot(name, float(f"{part:.2g}"), level)


def shap_values(model: Fitted, inputs: Matrix, columns: Mapping[str, Ints]) -> dict[str, Floats]:
    """For each column, its part in the prediction for each of the first rows, and for each class that is scored."""
    import shap

    estimator = model.estimator
    if not columns:
        return {}
    if hasattr(estimator, "coef_"):
        values = shap.LinearExplainer(estimator, shap.maskers.Independent(inputs, len(inputs))).shap_values(
            inputs[:_ROWS_EXPLAINED]
        )
    elif hasattr(estimator, "feature_importances_"):
        values = shap.TreeExplainer(estimator).shap_values(inputs[:_ROWS_EXPLAINED], check_additivity=False)
    else:
        return _sample_shapley(model, inputs, columns)
    values = values.reshape(*values.shape[:2], -1)[..., -1 if model.classes == 2 else 0 :]
    return {name: values[:, block].sum(axis=1) for name, block in columns.items()}


def _sample_shapley(model: Fitted, inputs: Matrix, columns: Mapping[str, Ints]) -> dict[str, Floats]:
    """Shapley values of whole columns, averaged over a few orders, each from another row's values to the row's own.

    The shap library's samplers would switch one input at a time, and so ask about rows with two categories at once.
    """
    rng, own, names = np.random.default_rng(0), inputs[:_ROWS_EXPLAINED], list(columns)
    found: dict[str, Floats] = {}
    for _ in range(_ORDERS):
        mixed = inputs[rng.integers(len(inputs), size=len(own))]
        before = model.predict(mixed)
        for name in (names[at] for at in rng.permutation(len(names))):
            mixed[:, columns[name]] = own[:, columns[name]]
            after = model.predict(mixed)
            step = (after - before).reshape(len(own), -1)[:, -1 if model.classes == 2 else 0 :]
            found[name], before = found.get(name, 0) + step / _ORDERS, after
    return found
