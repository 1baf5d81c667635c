"""A person's crowd: the fewest people who share her class and any few of her facts."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from cohortveil.cohort import Bools, Ints, combine, row_with_each
from cohortveil.cohort.codes import Packed, sort_distinct
from cohortveil.cohort.people import count_people
from cohortveil.grouping import Groups
from cohortveil.risk.narrowing import Codes, narrow, narrow_once
from cohortveil.runtime import Record, parallel_map

_ITEMS_A_BATCH = 500_000


class Fact(NamedTuple):
    """One column, as units have it."""

    codes: Packed
    unit: Ints | None = None
    """The unit of each code; None where every unit has one, in their order."""


class Items(NamedTuple):
    """Each unit's facts, as rising numbers. The rarer a fact, the lower its number."""

    items: Codes
    ends: Ints


class Units(Record):
    """What is seen together: a row, or all the rows that a pseudonym links. They come by class, and then by person."""

    given: Ints
    """Each one's place among those that were given."""
    person: Ints
    starts: Ints
    sizes: Ints
    """The people in each one's class."""

    @classmethod
    def of(cls, classes: Ints, person: Ints) -> Self:
        person, groups = combine([person]), Groups.of(classes)
        order = Groups(person).order
        order = order[Groups(groups.labels[order]).order]
        return cls(order, person[order], groups.starts, count_people(groups.labels, person)[groups.labels[order]])

    @cached_property
    def people(self) -> int:
        return int(self.person.max()) + 1

    @cached_property
    def _place(self) -> Ints:
        return row_with_each(self.given)

    @cached_property
    def _every(self) -> Ints:
        return np.arange(len(self.person) + 1)

    def own(self, codes: Packed, of: Ints | None = None) -> Fact:
        """From a code for each unit as they were given; or from any codes, and which of those each is `of`."""
        return Fact(codes.take(self.given)) if of is None else Fact(codes, self._place[of])

    def list_items(self, facts: Sequence[Fact]) -> Items:
        every = self._every
        if len(facts) == 1 and facts[0].unit is None:
            return Items(facts[0].codes.astype(np.int32), every)
        counts = [np.bincount(fact.codes) for fact in facts]
        ranks = np.empty(sum(map(len, counts)), np.int32)
        ranks[np.argsort(np.concatenate([ranks[:0], *counts]), kind="stable")] = np.arange(len(ranks))
        numbers = np.split(ranks, np.cumsum([len(each) for each in counts]))
        if all(fact.unit is None for fact in facts):
            items = np.empty((len(self.person), len(facts)), np.int32)
            for at, fact in enumerate(facts):
                items[:, at] = numbers[at][fact.codes]
            items.sort(axis=1)
            return Items(items.ravel(), every * len(facts))
        units = (every[:-1] if fact.unit is None else fact.unit for fact in facts)
        pairs = [
            sort_distinct(unit * len(ranks) + own[fact.codes])
            for unit, own, fact in zip(units, numbers, facts, strict=False)
        ]
        keys = np.sort(np.concatenate(pairs))
        return Items((keys % len(ranks)).astype(np.int32), np.searchsorted(keys, every * len(ranks)))

    def narrow(self, items: Items, crowd: Ints, depth: int, reach: int = 2**31) -> Ints:
        """Each unit's crowd with up to `depth` items, where that is smaller. One of 1 or less is not looked at."""
        crowd = crowd.copy()
        edges = np.flatnonzero(np.diff(items.ends[self.starts[:-1]] // _ITEMS_A_BATCH, prepend=-1)).tolist()

        def search(classes: tuple[int, int]) -> None:
            narrow(*items, self.person, self.starts[classes[0] : classes[1] + 1], crowd, depth, reach)

        if depth and len(items.items):
            parallel_map(search, list(zip(edges, [*edges[1:], len(self.starts) - 1], strict=True)))
        return crowd

    def narrow_by(self, fact: Fact, crowd: Ints, k: int, safe: Bools) -> int:
        """Lowers `crowd` in place by this fact alone. Returns how many of the `safe` people it takes under k."""
        return narrow_once(*self.list_items([fact]), self.person, self.starts, crowd, k, safe)

    def by_person(self, crowd: Ints) -> Ints:
        least = np.full(self.people, len(self.person))
        np.minimum.at(least, self.person, crowd)
        return least

    def find_crowds(self, facts: Sequence[Fact], depth: int) -> Ints:
        """Each person's, exactly."""
        return self.by_person(self.narrow(self.list_items(facts), self.sizes, depth))
