"""Splits people 80:20, and samples them, in proportion to their outcomes."""

import numpy as np

from cohortveil.cohort import Bools, Floats, Ints, combine
from cohortveil.runtime import Record

TEST_SHARE = 0.2
_STRATA = 5
_FEWEST_OF_A_CLASS = 100


class Lottery(Record):
    """A ticket in [0, 1) for each row. A person's rows share one, and each outcome's tickets are evenly spread."""

    ticket: Floats
    rarest: int
    """The people with the rarest outcome."""

    @classmethod
    def draw(cls, person: Ints, outcome: Floats, classes: bool, rng: np.random.Generator) -> "Lottery":
        person = combine([person])
        strata = _strata(person, outcome, classes)
        sizes = np.bincount(strata)
        order = np.lexsort((rng.random(len(strata)), strata))
        place = np.empty(len(strata))
        place[order] = np.arange(len(strata)) - (np.cumsum(sizes) - sizes)[strata[order]]
        ticket = (place + rng.random(len(sizes))[strata]) / sizes[strata]
        return cls(ticket[person], int(sizes[sizes > 0].min()))

    @property
    def training(self) -> Bools:
        return self.ticket >= TEST_SHARE

    def sample(self, most_rows: int | None, test: bool = False) -> Bools:
        """The highest tickets, or for a `test` the lowest. It grows where it would hold too few of a rare outcome."""
        share = max(most_rows / len(self.ticket), _FEWEST_OF_A_CLASS / self.rarest) if most_rows else 1.0
        return self.ticket < share if test else self.ticket >= 1 - share

    def split(self, most_rows: int | None) -> tuple[Bools, Bools]:
        """The rows to train on and the rows to test on."""
        return self.training & self.sample(most_rows), ~self.training & self.sample(most_rows, test=True)


def _strata(person: Ints, outcome: Floats, classes: bool) -> Ints:
    """Each person's rarest outcome. People with none join the commonest."""
    known = ~np.isnan(outcome)
    if not classes and known.any():
        outcome = np.searchsorted(np.quantile(outcome[known], np.arange(1, _STRATA) / _STRATA), outcome).astype(float)
    labels = outcome[known].astype(np.int64)
    rarity = np.argsort(np.argsort(-np.bincount(labels), kind="stable"))
    strata = np.zeros(person.max() + 1, np.int64)
    np.maximum.at(strata, person[known], rarity[labels])
    return strata
