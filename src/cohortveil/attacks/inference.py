"""Attacks that learn a sensitive value from the rows that fit a target, without finding which is hers."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from cohortveil.attacks.nearest import Nearest, rows_of
from cohortveil.attacks.results import Attack
from cohortveil.attacks.scenario import DoesNotApply, Scenario
from cohortveil.attacks.traits import Trait
from cohortveil.cohort import Bools, Floats, Ints, combine
from cohortveil.grouping.rule import disclosing
from cohortveil.runtime import Record

_WITHIN = 0.05
_SKEWED = 2.0
_SIMILAR = 0.1
_ROUNDING = 1e-12

Counts = tuple[Ints, Ints]
"""The codes of a secret that some rows show, in order, and how many rows show each."""


class Secret(Record):
    scenario: Scenario
    name: str

    @property
    def trait(self) -> Trait:
        return self.scenario.traits[self.name]

    @property
    def is_fact(self) -> bool:
        return self.name in self.scenario.people.table.plan.roles.facts

    @cached_property
    def seen(self) -> Ints:
        """For each released row, the code nearest to what it shows; -1 for a blank, `*` or a broad category."""
        trait = self.trait
        order = np.argsort(trait.scale.points)
        points = trait.scale.points[order]
        codes = order[np.searchsorted((points[1:] + points[:-1]) / 2, trait.centre)]
        silent = (trait.low <= trait.blank) & (trait.blank <= trait.high)
        silent |= self.is_fact & (not trait.column.ordered) & (trait.low < trait.high)
        return np.where(silent, -1, codes)[trait.label]

    @cached_property
    def telling(self) -> Bools:
        """Which codes count as disclosure."""
        return disclosing(self.scenario.people.table, self.trait.column)

    def counts(self, found: Nearest) -> list[Counts]:
        """For each target, what her crowd shows."""

        def count(rows: Ints) -> Counts:
            if self.scenario.split:
                rows = rows_of(self.scenario.groups, np.unique(self.scenario.groups.labels[rows]))
            codes = self.seen[rows]
            codes = codes[codes >= 0]
            return (codes, np.ones(len(codes), np.int64)) if len(codes) < 2 else np.unique(codes, return_counts=True)

        return found.each(count)

    def possible(self, found: Nearest) -> list[Counts]:
        """For each target, the values that her crowd leaves open. A fact's label leaves all that it covers."""
        if not self.is_fact:
            return self.counts(found)
        trait, points = self.trait, self.trait.scale.points

        def cover(rows: Ints) -> Counts:
            labels = np.unique(trait.label[rows])[:, None]
            inside = (trait.low[labels] - _ROUNDING <= points) & (points <= trait.high[labels] + _ROUNDING)
            codes = np.flatnonzero(inside.any(axis=0) & (points != trait.blank))
            return codes, np.ones(len(codes), np.int64)

        return found.each(cover)

    def right(self, guesses: Ints, rows: Ints) -> Bools:
        """A number must be within 5%. A guess of -1 is none."""
        column = self.trait.column.take(rows)
        right = guesses == column.codes
        if column.kind == "number":
            right |= np.abs(column.values[guesses] - column.numbers) <= _WITHIN * np.abs(column.numbers)
        return right & (guesses >= 0)


def inference(scenario: Scenario, name: str, names: Sequence[str], secret: str) -> Attack:
    """Guesses the commonest value among the nearest rows."""
    hidden, rows = Secret(scenario, secret), scenario.trial
    crowds = hidden.counts(scenario.near_trial(names))
    guesses = np.array([codes[counts.argmax()] if len(codes) else -1 for codes, counts in crowds])
    column = hidden.trait.column
    scores = np.where(column.packed[rows] == column.blank, np.nan, hidden.right(guesses, rows))
    return scenario.tried(name, names, scores, secret)


def homogeneity(scenario: Scenario) -> Attack:
    def learn(secret: Secret, found: Nearest) -> Bools:
        return only_value(secret, secret.possible(found), scenario.trial)

    return _any_secret(scenario, "homogeneity", secrets_of(scenario), learn)


def only_value(secret: Secret, crowds: Sequence[Counts], rows: Ints) -> Bools:
    """Whose crowd leaves one value, which is disclosing and hers."""
    guesses = np.array([codes[0] if len(codes) == 1 else -1 for codes, _ in crowds])
    return secret.right(guesses, rows) & secret.telling[guesses]


def skewness(scenario: Scenario) -> Attack:
    """Of the disclosing values at least twice as common in the crowd as in the file, names the crowd's commonest."""

    def learn(secret: Secret, found: Nearest) -> Bools:
        crowds, shown = secret.counts(found), secret.seen[secret.seen >= 0]
        overall = np.bincount(shown) / max(len(shown), 1)
        guesses = np.full(len(crowds), -1)
        for target, (codes, counts) in enumerate(crowds):
            skewed = secret.telling[codes] & (counts >= _SKEWED * overall[codes] * counts.sum())
            if skewed.any():
                guesses[target] = codes[(counts * skewed).argmax()]
        return secret.right(guesses, scenario.trial)

    return _any_secret(scenario, "skewness", secrets_of(scenario), learn)


def similarity(scenario: Scenario) -> Attack:
    """The crowd's values differ, but share a parent in the hierarchy or span at most a tenth of the column's range."""
    hierarchies = scenario.people.table.hierarchies

    def parents(secret: Secret) -> Ints | None:
        hierarchy = hierarchies.get(secret.name)
        return combine([hierarchy.nodes[1, hierarchy.leaf]]) if hierarchy and hierarchy.height > 1 else None

    def learn(secret: Secret, found: Nearest) -> Bools:
        crowds, parent = secret.possible(found), parents(secret)
        places: Floats | Ints = secret.trait.scale.points if parent is None else parent
        truth = places[secret.trait.column.packed[scenario.trial]]
        low, high = np.array(
            [(places[c].min(), places[c].max()) if len(c) > 1 else (-np.inf, np.inf) for c, _ in crowds]
        ).T
        return (high - low <= _SIMILAR) & (low <= truth) & (truth <= high)

    alike = [secret for secret in secrets_of(scenario) if secret.trait.column.ordered or parents(secret) is not None]
    if not alike:
        raise DoesNotApply("No sensitive column has an order or a hierarchy that says which values are alike.")
    return _any_secret(scenario, "similarity", alike, learn)


def secrets_of(scenario: Scenario, known: Sequence[str] | None = None) -> list[Secret]:
    """A secret of the first table is guessed again from a linked one only by someone who knows a column of that."""
    known = scenario.known if known is None else known
    if not (names := [name for name in scenario.secrets if scenario.own([*known, name])]):
        if scenario.secrets:
            raise DoesNotApply("The attacker knows none of this table's columns.")
        raise DoesNotApply("There is no sensitive column that the attacker does not already know.")
    return [Secret(scenario, name) for name in names]


def _any_secret(
    scenario: Scenario, name: str, secrets: Sequence[Secret], learn: Callable[[Secret, Nearest], Bools]
) -> Attack:
    found = scenario.near_trial(scenario.known)
    learnt = np.any([learn(secret, found) for secret in secrets], axis=0)
    return scenario.tried(name, scenario.known, learnt * 1.0)
