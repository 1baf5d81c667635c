"""A screen for released columns that give back a dropped one, as a facility gives back its county."""

from collections.abc import Iterator

import numpy as np

from cohortveil.attacks.rates import estimate_rates
from cohortveil.attacks.results import StandIn
from cohortveil.attacks.scenario import DoesNotApply, Scenario
from cohortveil.attacks.traits import BLANK, Trait
from cohortveil.cohort import Floats, rank_labels
from cohortveil.grouping import Groups
from cohortveil.text.mask import SMALL_GROUP

_EXCESS = 0.5
_CORRELATION = 0.9


def find_stand_ins(scenario: Scenario) -> Iterator[StandIn]:
    """Which dropped value goes with each released one is learnt on half of the people, and tried on the others."""
    people, table = scenario.people, scenario.people.table
    dropped = [name for name in table.cells.columns if name not in scenario.released.columns]
    learning = (people.rng("stand-ins").permutation(table.people) % 2 == 0)[scenario.owner]
    if not dropped:
        raise DoesNotApply("No column was dropped.")
    shown = {cells.name: rank_labels(cells) for cells in scenario.released.iter_columns()}
    for name in dropped:
        column = people.typed(name).take(scenario.origin)
        codes, numbers = column.codes, column.numbers
        filled = codes != column.blank
        learn = filled & learning
        tried = np.flatnonzero(filled & ~learning)
        tried = tried[np.unique(scenario.owner[tried], return_index=True)[1]]
        if not learn.any() or not len(tried) or not column.varies:
            continue
        truth, commonest = codes[tried], np.bincount(codes[learn]).argmax()
        written = table.cells[name].gather(scenario.origin[tried])
        for other, labels in shown.items():
            if not scenario.own([name, other]):
                continue
            guesses = np.full(labels.max() + 1, commonest)
            guesses[np.unique(labels[learn])] = Groups.of(labels[learn]).modes(codes[learn])
            right = guesses[labels[tried]] == truth
            copied = (scenario.released[other].gather(tried) == written).to_numpy()
            trait = scenario.traits.get(other)
            r = _correlation(numbers, trait) if column.ordered and trait and trait.column.ordered else None
            best = copied if copied.sum() > right.sum() else right
            found = StandIn(**estimate_rates(best, truth == commonest), dropped=name, column=other, correlation=r)
            if found.interval[0] >= _EXCESS or abs(r or 0) >= _CORRELATION:
                yield found


def _correlation(numbers: Floats, trait: Trait) -> float | None:
    """Pearson's, which is the point-biserial where one side is 0 or 1."""
    seen = trait.centre[trait.label]
    both = ~np.isnan(numbers) & (seen != BLANK)
    if both.sum() < SMALL_GROUP or not np.ptp(numbers[both]) or not np.ptp(seen[both]):
        return None
    return float(np.corrcoef(numbers[both], seen[both])[0, 1])
