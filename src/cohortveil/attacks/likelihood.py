"""How likely a released row is to hide some true values, as someone who has the release alone would reckon it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from cohortveil.attacks.nearest import rows_of
from cohortveil.attacks.scenario import Scenario
from cohortveil.attacks.traits import Trait
from cohortveil.cohort import Bools, Floats, Ints, combine, row_with_each
from cohortveil.grouping import Groups
from cohortveil.runtime import Record

_ROUNDING = 1e-12
_DECAY, _LEAST_WEIGHT = 4, 0.01
"""A mean that is twice as far as the nearest weighs a sixteenth."""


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
    def of(cls, traits: Sequence[Trait], true: Sequence[bool]) -> "Labels":
        """`true` says of each whether the method gave no row a false value."""
        counts = [len(trait.low) for trait in traits]
        starts, column = np.cumsum([0, *counts]), np.repeat(np.arange(len(traits)), counts)
        low, high, breadth = (np.concatenate([getattr(t, key) for t in traits]) for key in ("low", "high", "breadth"))
        of_row = np.array([trait.label + start for trait, start in zip(traits, starts, strict=False)])
        return cls(of_row, column, low, high, np.exp(-breadth), ~np.array(true)[column] & (low == high))

    def among(self, rows: Ints) -> "Labels":
        shown, of_row = np.unique(self.of_row[:, rows], return_inverse=True)
        own = {key: getattr(self, key)[shown] for key in ("column", "low", "high", "share", "is_mean")}
        return replace(self, of_row=of_row.reshape(len(self.of_row), len(rows)), **own)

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
    traits, true = [scenario.traits[name] for name in quasi], [name in scenario.true for name in quasi]
    labels, classes = Labels.of(traits, true), Groups(combine([trait.label for trait in traits]))
    shown = labels.of_row[:, row_with_each(classes.labels)]
    narrowness, alike = labels.share[shown].prod(axis=0), Groups(combine([t.column.codes[rows] for t in traits]))
    for targets in map(alike.members, range(alike.count)):
        gaps = labels.gaps(np.array([trait.truth[rows[targets[0]]] for trait in traits]))[shown]
        possible = np.flatnonzero(~gaps[true].any(axis=0))
        distance = gaps[:, possible].sum(axis=0)
        weights = _decay(distance.min(), distance) * narrowness[possible]
        weights /= weights.max()
        chosen, weights = possible[weights >= _LEAST_WEIGHT], weights[weights >= _LEAST_WEIGHT]
        yield targets, rows_of(classes, chosen), np.repeat(weights, classes.sizes[chosen]).astype(np.float32)
