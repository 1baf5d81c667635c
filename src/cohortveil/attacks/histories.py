"""Which released rows are one patient's, in all the tables, and which patients a target could be by her class."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Self

import numpy as np

from cohortveil.attacks.likelihood import Labels, weigh_classes
from cohortveil.attacks.scenario import Scenario
from cohortveil.attacks.traits import Trait
from cohortveil.cohort import Floats, Ints, combine, rank_labels, row_with_each
from cohortveil.runtime import Record

_MOSTLY = 0.9
_UNLIKELY = 1e-4
"""The weight of a history whose class does not fit one of the target's rows, as where a mean is far from it."""


class Entries(Record):
    """Rows, or other things that histories have, in the order of their histories."""

    order: Ints
    starts: Ints
    """Where each history's begin in that order, and where the last one's end."""

    @classmethod
    def of(cls, history: Ints, count: int) -> Self:
        return cls(np.argsort(history, kind="stable"), np.append(0, np.bincount(history, minlength=count).cumsum()))

    @cached_property
    def sizes(self) -> Ints:
        return np.diff(self.starts)

    @cached_property
    def _one_each(self) -> bool:
        return bool((self.sizes == 1).all())

    def within(self, history: int) -> Ints:
        return self.order[self.starts[history] : self.starts[history + 1]]

    def among(self, histories: Ints) -> "Entries":
        """Those of these histories, which are numbered anew."""
        sizes = self.sizes[histories]
        ends = sizes.cumsum()
        at = np.repeat(self.starts[histories + 1] - ends, sizes) + np.arange(sizes.sum())
        return Entries(self.order[at], np.append(0, ends))

    def reduce(self, how: np.ufunc, values: Floats, none: float) -> Floats:
        """From a value for each entry, along the last axis, to one for each history."""
        if self._one_each:
            return values
        found, present = np.full((*values.shape[:-1], len(self.sizes)), none, values.dtype), self.sizes > 0
        found[..., present] = how.reduceat(values, self.starts[:-1][present], axis=-1)
        return found


class Sheet(Record):
    """Some columns of one table: what each released row shows, and what is true of it."""

    traits: Sequence[Trait]
    source: Ints
    """For each released row, its place among the traits' true values."""
    history: Ints
    entries: Entries
    facts: Sequence[tuple[int, ...]]
    """The sets of columns that each count as one thing to know."""

    @cached_property
    def labels(self) -> Labels:
        return Labels.of(self.traits, [trait.holds_truth(self.source) for trait in self.traits])

    def list_truths(self, history: int) -> Floats:
        """By row and column, the true values of a history's distinct rows."""
        rows = self.source[self.entries.within(history)]
        truths = np.column_stack([trait.truth[rows] for trait in self.traits])
        return np.unique(truths, axis=0) if len(rows) > 1 else truths

    def among(self, histories: Ints) -> "Candidates":
        entries = self.entries.among(histories)
        return Candidates(self, entries, self.labels.among(entries.order))


class Candidates(Record):
    """The rows of a sheet that some histories have."""

    sheet: Sheet
    entries: Entries
    labels: Labels

    def weigh(self, truth: Floats, facts: Sequence[tuple[int, ...]]) -> Floats:
        """By fact and history, the chance that the best fitting of its rows has the true value."""
        fits = self.labels.weigh(truth).take(self.labels.of_row)
        if all(len(fact) == 1 for fact in facts):
            fits = fits if len(facts) == len(fits) else fits[[fact[0] for fact in facts]]
        else:
            fits = np.array([fits[list(fact)].prod(axis=0) for fact in facts])
        return self.entries.reduce(np.maximum, fits, 0)


class Histories(Record):
    """A history is the rows that a reader can tell to be one patient's. Where nothing links rows, each is its own."""

    scenarios: Sequence[Scenario]
    of_rows: Sequence[Ints]
    """For each table, each released row's history."""
    link: str | None = None
    """The column that shows it."""

    @classmethod
    def as_promised(cls, scenarios: Sequence[Scenario]) -> Self:
        """Whole patients, unless the rule is about the rows of a single table."""
        plan, first = scenarios[0].plan, scenarios[0]
        if not plan.join_keys and not (plan.whole_patients and plan.links_people):
            return cls(scenarios, [np.arange(len(first.origin))])
        people = np.unique(first.owner)
        return cls(scenarios, [np.searchsorted(people, own.owner) for own in scenarios], plan.roles.person)

    @classmethod
    def as_linked(cls, scenarios: Sequence[Scenario]) -> Self:
        """By whatever links the rows."""
        if (promised := cls.as_promised(scenarios)).link or not (found := _find_link(scenarios[0])):
            return promised
        return cls(scenarios, [found[1]], found[0])

    @property
    def first(self) -> Scenario:
        return self.scenarios[0]

    @cached_property
    def holder(self) -> Ints:
        """Whose each history is."""
        return self.first.owner[row_with_each(self.of_rows[0])]

    @cached_property
    def entries(self) -> list[Entries]:
        return [Entries.of(history, len(self.holder)) for history in self.of_rows]

    def draw(self, purpose: str, among: Ints | None = None) -> Ints:
        """Targets, as released rows of the first table; perhaps only of those with these histories."""
        rows = np.arange(len(self.of_rows[0])) if among is None else np.flatnonzero(np.isin(self.of_rows[0], among))
        return self.first.people.draw(rows, purpose, self.first.owner)

    def score(self, target: int, found: Ints) -> float:
        """1/f if the target is among the f people whose histories were found."""
        crowd = np.unique(self.holder[found])
        return (self.first.owner[target] in crowd) / len(crowd)

    def read_sheet(self, table: int, names: Sequence[str], facts: Sequence[Sequence[str]]) -> Sheet:
        own, sets = self.scenarios[table], [tuple(map(names.index, fact)) for fact in facts]
        return Sheet([own.traits[name] for name in names], own.origin, self.of_rows[table], self.entries[table], sets)

    @cached_property
    def quasi(self) -> list[list[str]]:
        """Each table's own."""
        return [[name for name in own.own(own.plan.roles.quasi) if name in own.traits] for own in self.scenarios]

    def weigh_classes(self, targets: Ints) -> Iterator[tuple[Ints, Iterator[tuple[int, Floats]]]]:
        """The histories that some targets could have; and each of those targets, by number, with a weight on them.

        The attacker knows the true quasi-identifiers of all the rows of a target's history.
        """
        sheets = [
            self.read_sheet(table, names, [names])
            for table, names in enumerate(self.quasi)
            if names and (table or len(self.holder) < len(self.of_rows[0]))
        ]

        def refine(alike: Ints, histories: Ints, prior: Floats) -> Iterator[tuple[int, Floats]]:
            further = [sheet.among(histories) for sheet in sheets]
            for at in alike:
                weights = prior
                for own in further:
                    for truth in own.sheet.list_truths(self.of_rows[0][targets[at]]):
                        fits = own.weigh(truth, own.sheet.facts)[0]
                        weights = weights * np.maximum(fits, _UNLIKELY * (fits.max() or 1))
                        weights /= weights.max()
                yield at, weights

        for alike, released, weights in weigh_classes(self.first, self.first.origin[targets], self.quasi[0]):
            histories, place = np.unique(self.of_rows[0][released], return_inverse=True)
            prior = np.zeros(len(histories), weights.dtype)
            np.maximum.at(prior, place, weights)
            yield histories, refine(alike, histories, prior)


def _find_link(scenario: Scenario) -> tuple[str, Ints] | None:
    """A column whose repeats are mostly one person's rows, be it a pseudonym or a kept number; and its histories."""
    owner, found = scenario.owner, []
    for cells in scenario.released.iter_columns() if len(np.unique(owner)) < len(owner) else ():
        values = np.where((cells == "").to_numpy(), len(cells) + np.arange(len(cells)), rank_labels(cells))
        link = combine([values])
        joined, rightly = (len(link) - int(codes.max()) - 1 for codes in (link, combine([link, owner])))
        if rightly and (rightly >= _MOSTLY * joined or cells.name == scenario.plan.roles.person):
            found.append((rightly, cells.name, link))
    return max(found, key=lambda each: each[0])[1:] if found else None
