"""Trains the models on one data set and scores them on another."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cohortveil.cohort import Bools, Floats
from cohortveil.dp.unit import cap_rows
from cohortveil.runtime import CohortveilError, Record, import_extra
from cohortveil.spec.task import Compare
from cohortveil.utility.encode import Encoder, Matrix, fill_forward, rank_features
from cohortveil.utility.importance import measure_importance
from cohortveil.utility.matching import match_controls
from cohortveil.utility.models import COSTLY, Size, fit
from cohortveil.utility.outcome import Outcome
from cohortveil.utility.private_training import train_privately
from cohortveil.utility.results import Dot
from cohortveil.utility.scores import Scores, main_score, score
from cohortveil.utility.sheet import Sheet
from cohortveil.utility.splits import Lottery

_SMOTE_NEIGHBOURS = 5


@dataclass(frozen=True)
class Trial:
    """One data set on one split. Subgroups and importance are for the lead model, or for all while there is none."""

    scores: dict[str, Scores]
    subgroups: dict[str, tuple[float | None, ...]]
    importance: dict[str, float]
    training_rows: int
    test_rows: int
    features: tuple[str, ...] = ()
    beeswarm: tuple[Dot, ...] = ()


class Researcher(Record):
    """Does the same with every data set that she is given."""

    outcome: Outcome
    features: Sequence[str]
    settings: Compare
    size: Size
    costly_rows: int | None
    subgroups: Sequence[Bools]
    """Which of the input's rows are in each."""

    def outcomes(self, sheet: Sheet) -> Floats:
        return self.outcome.of(sheet.values[self.outcome.column.name])

    def lottery(self, sheet: Sheet, rng: np.random.Generator) -> Lottery:
        return Lottery.draw(sheet.person, self.outcomes(sheet), bool(self.outcome.classes), rng)

    def usable(self, sheet: Sheet) -> Sheet:
        """The rows that have an outcome."""
        if self.settings.impute == "forward" and not sheet.shuffled:
            sheet = fill_forward(sheet, self.features)
        known = ~np.isnan(self.outcomes(sheet))
        if not known.any():
            raise CohortveilError("Too few rows with an outcome are left to train and test a model.")
        return sheet if known.all() else sheet.take(known)

    def matched(self, sheet: Sheet, rng: np.random.Generator) -> Sheet:
        if not self.settings.match_on:
            return sheet
        cases = self.outcomes(sheet) == 1
        return sheet.take(match_controls(sheet, cases, self.settings.match_on, self.settings.match_ratio, rng))

    def trial(self, train: Sheet, test: Sheet, seed: int, lead: str | None, explain: bool) -> Trial:
        features, encoder = self._prepare(train, test)
        inputs, asked = encoder(train), encoder(test)
        outcome, truth = self.outcomes(train), self.outcomes(test)
        few = self.lottery(train, np.random.default_rng(seed)).sample(self.costly_rows)
        every = self._balance(inputs, outcome, seed)
        fewer = every if few.all() else self._balance(inputs[few], outcome[few], seed)
        members = [] if test.origin is None else [rows[test.origin] for rows in self.subgroups]
        scores, subgroups, leaned_on, dots = {}, {}, dict[str, float](), tuple[Dot, ...]()
        for name in self.settings.models:
            given, answers, copies = fewer if name in COSTLY else every
            model = fit(name, given, answers, len(self.outcome.classes), self.size, seed, copies)
            predicted = model.predict(asked)
            scores[str(name)] = score(predicted, truth)
            if lead in (None, name):
                subgroups[str(name)] = tuple(main_score(predicted[rows], truth[rows]) for rows in members)
            if explain and name == lead:
                leaned_on, dots = measure_importance(model, test, asked, truth, encoder.inputs)
                leaned_on = dict.fromkeys(self.features, 0.0) | leaned_on
        return Trial(scores, subgroups, leaned_on, train.rows, test.rows, features, () if train.shuffled else dots)

    def private_trial(self, train: Sheet, test: Sheet, epsilon: float, delta: float) -> Trial:
        """The network under DP-SGD, on one row of each person."""
        train = train.take(cap_rows(train.person, 1))
        _, encoder = self._prepare(train, test)
        layers, balanced = self.size.layers, self.settings.smote
        predict = train_privately(encoder(train), self.outcomes(train), layers, epsilon, delta, balanced)
        return Trial({"nn": score(predict(encoder(test)), self.outcomes(test))}, {}, {}, train.rows, test.rows)

    def _prepare(self, train: Sheet, test: Sheet) -> tuple[tuple[str, ...], Encoder]:
        if not train.rows or not test.rows or not np.ptp(self.outcomes(test)):
            raise CohortveilError("Too few people with each outcome are left to train and test a model.")
        if count := self.settings.top_features:
            chosen = rank_features(
                train, self.features, self.outcome.cases(train.values[self.outcome.column.name]), count
            )
            return tuple(chosen), Encoder.fit(train, chosen)
        return (), Encoder.fit(train, self.features)

    def _balance(self, inputs: Matrix, outcome: Floats, seed: int) -> tuple[Matrix, Floats, float]:
        """With how many times over the rarest outcome's rows were multiplied."""
        if not self.settings.smote:
            return inputs, outcome, 1
        sizes = np.unique(outcome, return_counts=True)[1]
        if len(sizes) < 2 or sizes.min() < 2:
            return inputs, outcome, 1
        smote = import_extra("imblearn.over_sampling", "explain", "compare.smote").SMOTE
        sampler = smote(k_neighbors=min(_SMOTE_NEIGHBOURS, sizes.min() - 1), random_state=seed)
        inputs, outcome = sampler.fit_resample(inputs, outcome)
        return inputs, outcome, sizes.max() / sizes.min()
