"""Where a value is withheld, a history's other cells hint at it. That is learnt from the histories that do show it."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import sparse

from cohortveil.attacks.histories import Entries, Sheet
from cohortveil.cohort import Floats, Ints

_LEARNT_FROM, _PRIOR = 2000, 50


class Value(NamedTuple):
    """A true value of one column of a sheet."""

    sheet: int
    column: int
    value: float


class Likeness:
    def __init__(self, sheets: Sequence[Sheet], histories: int) -> None:
        """Labels are numbered one sheet after another."""
        self._sheets, self._starts = sheets, np.cumsum([0, *(len(sheet.labels.low) for sheet in sheets)])
        labels = np.concatenate([own.labels.of_row.ravel() + at for own, at in zip(sheets, self._starts, strict=False)])
        holders = np.concatenate([np.tile(sheet.history, len(sheet.traits)) for sheet in sheets])
        held = sparse.csr_array((np.ones(len(labels), bool), (holders, labels)), (histories, self._starts[-1]))
        self._held, by_label = held.astype(np.float64), held.tocsc()
        self._labels, self._holders = Entries(held.indices, held.indptr), Entries(by_label.indices, by_label.indptr)
        self._usual = self._holders.sizes / histories
        self._clearest, self._hints = cache(self._find_clearest), cache(self._learn)

    def log_lift(self, histories: Ints, known: Sequence[Value]) -> Floats:
        """By naive Bayes, how likely each of these histories is to have the known values, beside the likeliest."""
        shown = self._labels.within(histories[0])
        if not (hints := [self._hints(label) for label in map(self._clearest, known) if label not in shown]):
            return np.zeros(len(histories))
        logs = self._held[histories] @ np.sum(hints, axis=0)
        return logs - logs.max()

    def _find_clearest(self, known: Value) -> int:
        labels = self._sheets[known.sheet].labels
        weights = labels.weigh(np.full(len(labels.of_row), known.value))
        return int(self._starts[known.sheet] + np.where(labels.column == known.column, weights, -1).argmax())

    def _learn(self, label: int) -> Floats:
        """For each other label, the logarithm of how much commoner it is beside this one."""
        holders = self._holders.within(label)[:_LEARNT_FROM]
        beside = np.bincount(self._labels.among(holders).order, minlength=len(self._usual))
        hints: Floats = np.log((beside / self._usual + _PRIOR) / (len(holders) + _PRIOR))
        hints[label] = 0
        return hints
