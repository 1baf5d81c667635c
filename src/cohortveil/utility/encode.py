"""Turns sheets into a model's inputs. All that is learnt comes from the training rows."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import accumulate

import numpy as np
import polars as pl
from numpy.typing import NDArray

from cohortveil.cohort import Floats, Ints
from cohortveil.runtime import Record
from cohortveil.utility.sheet import Sheet
from cohortveil.utility.summaries import Summaries

Matrix = NDArray[np.float32]

_MOST_LEVELS, _MOST_SUMMARIES = 30, 100
_RAREST = 0.002
_FURTHEST = 6  # Standard deviations. A release with little spread left must not blow a true value up.


class _Number(Record):
    median: float
    mean: float
    deviation: float
    width = 1

    def __call__(self, values: Floats) -> np.ndarray:
        scores = (np.nan_to_num(values, nan=self.median) - self.mean) / self.deviation
        return np.clip(scores, -_FURTHEST, _FURTHEST)[None]


class _Levels(Record):
    levels: Floats
    """Infinity stands for the blank."""

    @property
    def width(self) -> int:
        return len(self.levels)

    def __call__(self, values: Floats) -> np.ndarray:
        return self.levels[:, None] == np.where(np.isnan(values), np.inf, values)


class _Presence(Record):
    width = 1

    def __call__(self, values: Floats) -> np.ndarray:
        return ~np.isnan(values)[None]


_Part = _Number | _Levels | _Presence


class _Feature(Record):
    name: str
    parts: tuple[_Part, ...]
    """Of the column's own values."""
    keys: Ints
    summed: tuple[tuple[int, _Part], ...]
    """Of its summaries, each with its place among the keys."""

    @property
    def width(self) -> int:
        return sum(part.width for part in self.parts) + len(self.summed)

    def __call__(self, sheet: Sheet) -> Iterator[np.ndarray]:
        yield from (part(sheet.values[self.name]) for part in self.parts)
        if self.summed:
            figures = sheet.summaries[self.name].read(self.keys)
            yield from (part(figures[at]) for at, part in self.summed)


class Encoder(Record):
    """Standardized numbers with a flag for blanks, and one input for each common category or summary."""

    features: tuple[_Feature, ...]

    @classmethod
    def fit(cls, train: Sheet, features: Sequence[str]) -> "Encoder":
        found, fewest = [], max(2, _RAREST * train.rows)
        for name in features:
            parts = _fit_column(train.values[name], train.columns[name].ordered, fewest) if name in train.values else ()
            found.append(_Feature(name, tuple(parts), *_fit_summaries(train.summaries.get(name), fewest)))
        return cls(tuple(each for each in found if each.width))

    @property
    def inputs(self) -> dict[str, Ints]:
        """The inputs that come from each column."""
        ends = accumulate(each.width for each in self.features)
        return {each.name: np.arange(end - each.width, end) for each, end in zip(self.features, ends, strict=True)}

    def __call__(self, sheet: Sheet) -> Matrix:
        blocks = [block for each in self.features for block in each(sheet)] or [np.zeros((1, sheet.rows))]
        return np.ascontiguousarray(np.concatenate(blocks, dtype=np.float32).T)


def _fit_number(values: Floats) -> Iterator[_Number]:
    blank = np.isnan(values)
    if not blank.all() and np.ptp(known := values[~blank]) > 1e-9 * np.abs(known).max():
        median = float(np.median(known))
        filled = np.where(blank, median, values)
        yield _Number(median, filled.mean(), filled.std())


def _fit_column(values: Floats, ordered: bool, fewest: float) -> Iterator[_Part]:
    if ordered:
        yield from _fit_number(values)
        levels, counts = np.array([np.inf]), np.array([np.isnan(values).sum()])
    else:
        levels, counts = np.unique(np.where(np.isnan(values), np.inf, values), return_counts=True)
    common = np.argsort(-counts, kind="stable")[:_MOST_LEVELS]
    common = common[(counts[common] >= fewest) & (len(values) - counts[common] >= fewest)]
    if len(common):
        yield _Levels(levels[common[: 1 if len(levels) == 2 else None]])


def _fit_summaries(summaries: Summaries | None, fewest: float) -> tuple[Ints, tuple[tuple[int, _Part], ...]]:
    """Those that most rows have. One that only repeats another, as a chapter may its one code, gives no input."""
    if summaries is None:
        return np.zeros(0, np.int64), ()
    counts, found = summaries.count_rows(), dict[bytes, tuple[int, _Part]]()
    keys = np.argsort(-counts, kind="stable")[:_MOST_SUMMARIES]
    keys = keys[counts[keys] >= fewest]
    for at, values in enumerate(summaries.read(keys)):
        flags: list[_Part] = [_Presence()] if np.isnan(values).sum() >= fewest else []
        for part in [*_fit_number(values), *flags]:
            found.setdefault(part(values).tobytes(), (at, part))
    return keys, tuple(found.values())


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
    features = [name for name in features if name in sheet.values]
    if not features:
        return sheet
    frame = pl.DataFrame({str(at): sheet.values[name] for at, name in enumerate(features)}, nan_to_null=True)
    filled = frame.select(pl.all().forward_fill().over(pl.Series(sheet.person)))
    changed = {name: column.to_numpy() for name, column in zip(features, filled, strict=True)}
    return replace(sheet, values={**sheet.values, **changed})
