"""Success, control and excess risk, after Giomi et al., "A unified framework for quantifying privacy risk in
synthetic data"."""

from collections.abc import Iterator, Sequence
from math import hypot, sqrt
from typing import Any

import numpy as np

from cohortveil.attacks.results import BandRates
from cohortveil.cohort import Bands, Bools, Floats, Ints
from cohortveil.text.mask import SMALL_GROUP

_Z = 1.959963984540054
Scores = Floats | Bools


def wilson(successes: float, tries: int) -> tuple[float, float]:
    """The rate and its half-width."""
    spread = max(successes * (tries - successes), 0) / tries + _Z**2 / 4
    return (successes + _Z**2 / 2) / (tries + _Z**2), _Z * sqrt(spread) / (tries + _Z**2)


def estimate_rates(scores: Scores, control: Scores | None = None, nested: bool = False) -> dict[str, Any]:
    """The fields of `Rates`. With no `control`, it is known to be 0.

    A `nested` control is the same targets under a weaker attack. What is gained on it is no matter of chance, so the
    interval is that of the gain alone.
    """
    a, a_error = wilson(float(scores.sum()), len(scores))
    c, c_error = (0.0, 0.0) if control is None else wilson(float(control.sum()), len(control))
    risk, error = (a - c) / (1 - c), hypot(a_error / (1 - c), c_error * (1 - a) / (1 - c) ** 2)
    middle = risk
    if nested and control is not None and not control.all():
        middle, error = wilson(float(scores[control == 0].sum()), int((control == 0).sum()))
    low, high = (min(max(round(end, 12), 0.0), 1.0) for end in (middle - error, middle + error))
    return {
        "success": a,
        "control": c,
        "risk": max(risk, 0.0),
        "interval": (low, high),
        "targets": len(scores),
        "successes": float(scores.sum()),
        "control_targets": 0 if control is None else len(control),
        "control_successes": 0.0 if control is None else float(control.sum()),
    }


def by_band(
    bands: Sequence[Bands], rows: Ints, scores: Scores, control: Scores | None = None, control_rows: Ints | None = None
) -> Iterator[BandRates]:
    """`rows` are the targets', and the control's too unless it has its own. A band of a few targets is left out."""
    for column in bands:
        mine, theirs = column.part(rows).of_row, column.part(rows if control_rows is None else control_rows).of_row
        fewest = np.minimum.reduce(
            [column.people, *(np.bincount(of, minlength=len(column.names)) for of in (mine, theirs))]
        )
        for band in np.flatnonzero(fewest >= SMALL_GROUP):
            found = estimate_rates(scores[mine == band], None if control is None else control[theirs == band])
            yield BandRates(**found, column=column.column, band=column.names[band])
