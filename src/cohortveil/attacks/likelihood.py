"""How likely a released row is to hide some true values, as someone who has the release alone would reckon it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from cohortveil.attacks.nearest import rows_of
from cohortveil.attacks.scenario import Scenario
from cohortveil.cohort import Bools, Floats, Ints, combine, row_with_each
from cohortveil.grouping import Groups
from cohortveil.runtime import Record

_ROUNDING = 1e-12
_DECAY, _LEAST_WEIGHT = 4, 0.01
"""A mean that is twice as far as the nearest weighs a sixteenth."""
_ROWS_LEARNT_FROM, _PRIOR_ROWS = 2000, 50


def _decay(nearest: Floats | float, gaps: Floats) -> Floats:
    return ((nearest + _ROUNDING) / (gaps + _ROUNDING)) ** _DECAY


class Labels(Record):
    """The labels that some released rows show in several columns, numbered one column after another."""

    of_row: Ints
    """By column and row."""
    column: Ints
    low: Floats
    high: Floats
    share: Floats
    """One over the number of values that each stands for."""
    is_mean: Bools
    """Whether it is one value that may stand for near ones."""

    @classmethod
    def of(cls, scenario: Scenario, names: Sequence[str]) -> "Labels":
        traits = [scenario.traits[name] for name in names]
        counts = [len(trait.low) for trait in traits]
        starts, column = np.cumsum([0, *counts]), np.repeat(np.arange(len(traits)), counts)
        low, high, breadth = (np.concatenate([getattr(t, key) for t in traits]) for key in ("low", "high", "breadth"))
        of_row = np.array([trait.label + start for trait, start in zip(traits, starts, strict=False)])
        untrue = np.array([name not in scenario.true for name in names])
        return cls(of_row, column, low, high, np.exp(-breadth), untrue[column] & (low == high))

    def among(self, rows: Ints) -> "Labels":
        shown, of_row = np.unique(self.of_row[:, rows], return_inverse=True)
        own = {key: getattr(self, key)[shown] for key in ("column", "low", "high", "share", "is_mean")}
        return replace(self, of_row=of_row.reshape(-1, len(rows)), **own)

    def gaps(self, truth: Floats) -> Floats:
        """Gower's distance from each label to the true value of its column."""
        value = truth[self.column]
        return np.clip(np.maximum(self.low - value, value - self.high) - _ROUNDING, 0, 1)

    def weigh(self, truth: Floats) -> Floats:
        """For each label, the chance that a row which shows it has the true value."""
        gaps = self.gaps(truth)
        weights, means = self.share * (gaps == 0), self.is_mean & (gaps < 1)
        nearest = np.ones(len(truth))
        np.minimum.at(nearest, self.column[means], gaps[means])
        weights[means] = _decay(nearest[self.column[means]], gaps[means])
        return np.where(weights > _ROUNDING**0.5, weights, 0).astype(np.float32)


def weigh_classes(scenario: Scenario, rows: Ints, quasi: Sequence[str]) -> Iterator[tuple[Ints, Ints, Floats]]:
    """Targets with equal quasi-identifiers, the released rows that may be theirs, and a weight for each of those."""
    if not quasi:
        yield np.arange(len(rows)), np.arange(scenario.released.height), np.ones(scenario.released.height, np.float32)
        return
    labels, traits = Labels.of(scenario, quasi), [scenario.traits[name] for name in quasi]
    classes = Groups(combine([trait.label for trait in traits]))
    shown, true = labels.of_row[:, row_with_each(classes.labels)], np.isin(quasi, list(scenario.true))
    narrowness, alike = labels.share[shown].prod(axis=0), Groups(combine([t.column.codes[rows] for t in traits]))
    for targets in map(alike.members, range(alike.count)):
        gaps = labels.gaps(np.array([trait.truth[rows[targets[0]]] for trait in traits]))[shown]
        possible = np.flatnonzero(~gaps[true].any(axis=0))
        distance = gaps[:, possible].sum(axis=0)
        weights = _decay(distance.min(), distance) * narrowness[possible]
        weights /= weights.max()
        chosen, weights = possible[weights >= _LEAST_WEIGHT], weights[weights >= _LEAST_WEIGHT]
        yield targets, rows_of(classes, chosen), np.repeat(weights, classes.sizes[chosen]).astype(np.float32)


class Likeness:
    """Where a value is withheld, a row's other cells hint at it. That is learnt from the rows that do show it."""

    def __init__(self, labels: Labels) -> None:
        self._labels, self._rows = labels, np.ascontiguousarray(labels.of_row.T)
        self._usual = np.bincount(labels.of_row.ravel(), minlength=len(labels.low)) / len(self._rows)
        self._clearest, self._hints = cache(self._find_clearest), cache(self._learn)

    def log_lift(self, rows: Ints, known: Sequence[int], truth: Floats) -> Floats:
        """By naive Bayes, how likely each of these rows is to have the known values, beside the likeliest."""
        logs = np.zeros(len(rows))
        for column in known:
            own = self._labels.of_row[column, rows[0]]
            if self._labels.low[own] == self._labels.high[own] == truth[column]:
                continue
            if (label := self._clearest(column, truth[column])) != own:
                logs += self._hints(label)[self._rows[rows]].sum(axis=1)
        return logs - logs.max()

    def _find_clearest(self, column: int, value: float) -> int:
        weights = self._labels.weigh(np.full(len(self._labels.of_row), value))
        return int(np.where(self._labels.column == column, weights, -1).argmax())

    def _learn(self, label: int) -> Floats:
        """For each label of another column, the logarithm of how much commoner it is beside this one."""
        labels, column = self._labels, self._labels.column[label]
        rows = np.flatnonzero(labels.of_row[column] == label)[:_ROWS_LEARNT_FROM]
        beside = np.bincount(self._rows[rows].ravel(), minlength=len(labels.low))
        lift = (beside / self._usual + _PRIOR_ROWS) / (len(rows) + _PRIOR_ROWS)
        return np.where(labels.column == column, 0, np.log(lift)).astype(np.float32)
