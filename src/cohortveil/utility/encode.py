"""Turns sheets into a model's inputs. All that is learnt comes from the training rows."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from cohortveil.cohort import Floats, Ints
from cohortveil.runtime import Record
from cohortveil.utility.sheet import Sheet

Matrix = NDArray[np.float32]

_MOST_LEVELS = 30
_RAREST = 0.002
_FURTHEST = 6  # Standard deviations. A release with little spread left must not blow a true value up.


class _Number(Record):
    name: str
    median: float
    mean: float
    deviation: float

    def __call__(self, values: Floats) -> np.ndarray:
        scores = (np.nan_to_num(values, nan=self.median) - self.mean) / self.deviation
        return np.clip(scores, -_FURTHEST, _FURTHEST)[None]


class _Levels(Record):
    name: str
    levels: Floats
    """Infinity stands for the blank."""

    def __call__(self, values: Floats) -> np.ndarray:
        return self.levels[:, None] == np.where(np.isnan(values), np.inf, values)


class Encoder(Record):
    """Standardized numbers with a flag for blanks, and one input for each common category."""

    parts: tuple[_Number | _Levels, ...]

    @classmethod
    def fit(cls, train: Sheet, features: Sequence[str]) -> "Encoder":
        parts: list[_Number | _Levels] = []
        for name in features:
            values = train.values[name]
            blank = np.isnan(values)
            if not train.columns[name].ordered:
                levels, counts = np.unique(np.where(blank, np.inf, values), return_counts=True)
            else:
                levels, counts = np.array([np.inf]), np.array([blank.sum()])
                if not blank.all() and np.ptp(known := values[~blank]) > 1e-9 * np.abs(known).max():
                    median = float(np.median(known))
                    filled = np.where(blank, median, values)
                    parts.append(_Number(name, median, filled.mean(), filled.std()))
            fewest = max(2, _RAREST * train.rows)
            common = np.argsort(-counts, kind="stable")[:_MOST_LEVELS]
            common = common[(counts[common] >= fewest) & (train.rows - counts[common] >= fewest)]
            if len(common):
                parts.append(_Levels(name, levels[common[: 1 if len(levels) == 2 else None]]))
        return cls(tuple(parts))

    @property
    def inputs(self) -> dict[str, Ints]:
        """The inputs that come from each column."""
        names = np.array([p.name for p in self.parts for _ in (p.levels if isinstance(p, _Levels) else [0])])
        return {part.name: np.flatnonzero(names == part.name) for part in self.parts}

    def __call__(self, sheet: Sheet) -> Matrix:
        blocks = [part(sheet.values[part.name]) for part in self.parts] or [np.zeros((1, sheet.rows))]
        return np.ascontiguousarray(np.concatenate(blocks, dtype=np.float32).T)


def point_biserial(inputs: Matrix, outcome: Floats) -> Floats:
    """Each input's correlation with the outcome."""
    centred, spread = outcome - outcome.mean(), inputs.std(axis=0, dtype=np.float64) * outcome.std()
    return centred @ inputs / len(outcome) / np.where(spread, spread, np.inf)


def rank_features(train: Sheet, features: Sequence[str], outcome: Floats, count: int) -> list[str]:
    """The columns most correlated with the outcome. Codes have no order, so one counts by its strongest category."""
    encoder = Encoder.fit(train, features)
    strength = np.abs(point_biserial(encoder(train), outcome))
    return sorted(encoder.inputs, key=lambda name: -strength[encoder.inputs[name]].max())[:count]


def fill_forward(sheet: Sheet, features: Sequence[str]) -> Sheet:
    """A blank takes the same person's last known value, in the input's order; never another person's."""
    frame = pl.DataFrame({str(at): sheet.values[name] for at, name in enumerate(features)}, nan_to_null=True)
    filled = frame.select(pl.all().forward_fill().over(pl.Series(sheet.person)))
    changed = {name: column.to_numpy() for name, column in zip(features, filled, strict=True)}
    return replace(sheet, values={**sheet.values, **changed})
