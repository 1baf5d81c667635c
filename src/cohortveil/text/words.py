"""Figures as people read them."""

from collections.abc import Sequence

MODEL_NAMES = {
    "lr": "regression",
    "dt": "decision tree",
    "nb": "naive Bayes",
    "rf": "random forest",
    "nn": "neural network",
    "svm": "SVM",
}
MEASURES = {
    "auroc": "AUROC",
    "auprc": "AUPRC",
    "accuracy": "accuracy",
    "precision": "precision",
    "recall": "recall",
    "f1": "F1",
    "brier": "Brier score",
    "calibration_error": "calibration error",
    "r2": "R²",
    "rmse": "RMSE",
    "mae": "mean error",
}


class Masked:
    """A figure that mask.py has put into words. However it is formatted, it reads as those."""

    text: str

    def __str__(self) -> str:
        return self.text

    def __format__(self, form: str) -> str:
        return self.text


def percent(share: float, digits: int = 1) -> str:
    """Never rounds some to none, or most to all."""
    if isinstance(share, Masked):
        return share.text
    least = 10.0**-digits
    if 0 < 100 * share < least:
        return f"<{least:g}%"
    if 100 - least < 100 * share < 100:
        return f">{100 - least:g}%"
    return "0%" if share == 0 else f"{share:.{digits}%}"


def figure(value: float | None) -> str:
    if value is None:
        return "n/a"
    if isinstance(value, Masked):
        return value.text
    return f"{int(value):,}" if value == int(value) else f"{value:,.3f}"


def rows_of(count: int, rows: int) -> str:
    return f"{count:,} row{'' if count == 1 else 's'} ({percent(count / rows)})"


def listed(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def p_value(p: float) -> str:
    return "<0.001" if p < 0.001 else f"{p:.3f}"


def signed(value: float, digits: int = 3) -> str:
    return f"{round(value, digits) + 0.0:+.{digits}f}" if round(value, digits) else f"{0:.{digits}f}"


def say_facts(count: int, more: bool = False) -> str:
    return f"{('no', 'one', 'two', 'three', 'four')[count]}{' more' * more} fact{'s' * (count != 1)}"
