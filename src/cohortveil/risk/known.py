"""Who is exposed to someone who knows the quasi-identifiers and a few more facts."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cohortveil.check.results import Known
from cohortveil.cohort import Floats, Ints, combine, row_with_each
from cohortveil.cohort.bands import Bands
from cohortveil.risk.context import measure_context
from cohortveil.risk.crowds import Fact, Items, Units
from cohortveil.risk.results import Assessment
from cohortveil.risk.shown import Facts, Shown, list_covered, list_facts
from cohortveil.spec.privacy import MOST_FACTS
from cohortveil.text.mask import SMALL_GROUP

EXACT_ROWS = 250_000
_EXACT_TRIPLES = 3 * 10**8
_SAMPLED, _RAREST = 150, 6


class Crowds(NamedTuple):
    """Each person's crowd, and how many people she stands for: none, if she was not looked at."""

    sizes: Ints
    weights: Floats

    @classmethod
    def exact(cls, sizes: Ints) -> "Crowds":
        return cls(sizes, np.broadcast_to(1.0, len(sizes)))

    def among(self, people: Ints) -> "Crowds":
        return Crowds(self.sizes[people], self.weights[people])

    def mean(self, per_person: np.ndarray) -> float:
        return float((self.weights * per_person).sum() / max(self.weights.sum(), 1e-12))

    def at_risk(self, k: int) -> int:
        return round(len(self.sizes) * self.mean(self.sizes < k))


def with_known(found: Assessment, tables: Sequence[Shown], bands: Sequence[Bands] = ()) -> Assessment:
    """`bands` are those of the assessment's subgroups, over the first table's rows."""
    plan = tables[0].plan
    k, (units, facts) = plan.privacy.k or SMALL_GROUP, list_facts(tables)
    curve, exposed = find_curve(units, facts, k)
    if plan.context:
        covered = [facts[name]() for name in list_covered(tables) if name in facts]
        context = measure_context(plan.context, units.find_crowds(covered, plan.knows), plan.knows)
        found = replace(found, context=context, overall_risk=context.overall_risk)
    del units, facts  # Of millions of rows, they take as much memory as the subgroups will.
    people = (tables[0].person[rows] for each in bands for rows in _one_row_each(each, tables[0].person))
    subgroups = [
        replace(group, known=tuple(crowds.among(own).at_risk(k) for crowds in curve[:-1]))
        for group, own in zip(found.subgroups, people, strict=False)
    ]
    return replace(
        found,
        known=_sum_up(curve, k),
        crowd=k,
        exposed_by=exposed,
        subgroups=tuple(subgroups) or found.subgroups,
    )


def measure_known(tables: Sequence[Shown]) -> tuple[Known, ...]:
    k = tables[0].plan.privacy.k or SMALL_GROUP
    return _sum_up(find_curve(*list_facts(tables), k)[0], k)


def _one_row_each(bands: Bands, person: Ints) -> Iterator[Ints]:
    """For each band, one row of each of its people."""
    of_row = bands.of_row
    rows = row_with_each(combine([of_row, person]))
    return iter(np.split(rows, np.searchsorted(of_row[rows], np.arange(1, len(bands.names)))))


def _sum_up(curve: Sequence[Crowds], k: int) -> tuple[Known, ...]:
    """An estimate is never put below the figure for fewer facts."""
    found = [Known(0, len(curve[0].sizes), 0, 0.0)]
    for facts, crowds in enumerate(curve):
        at_risk = max(crowds.at_risk(k), found[-1].at_risk)
        average = max(crowds.mean(1 / crowds.sizes), found[-1].average_risk)
        found.append(Known(facts, int(crowds.sizes.min()), at_risk, average, bool((crowds.weights != 1).any())))
    return tuple(found[1:])


def find_curve(units: Units, facts: Facts, k: int) -> tuple[list[Crowds], dict[str, int]]:
    """The crowds for each number of facts; and the people whom each column by itself takes under k."""
    alone, one, exposed, rng = units.by_person(units.sizes), units.sizes.copy(), {}, np.random.default_rng(0)
    chosen, weights = _draw_classes(units, rng)
    part, held, hidden = units, list[Fact](), alone >= k
    if len(chosen) < len(units.person):
        part = Units.of(np.searchsorted(units.starts, chosen, "right"), units.person[chosen])
    for name, read in facts.items():
        exposed[name] = units.narrow_by(fact := read(), one, k, hidden)
        held.append(fact if part is units else _take(fact, chosen, part, len(units.person)))
    curve, items = [Crowds.exact(alone), Crowds.exact(units.by_person(one))], part.list_items(held)
    people, sizes = np.unique(units.person[chosen]), curve[-1].sizes
    for depth in range(2, MOST_FACTS + 1):
        asked = _draw_people(items, sizes[people], k, rng) if depth > 2 else np.ones(len(people))
        crowd = (sizes[people] * (asked > 0))[part.person]
        crowd = part.narrow(items, crowd, depth) if (asked == 1).all() else part.narrow(items, crowd, depth, _RAREST)
        sizes, own = sizes.copy(), np.zeros(units.people)
        sizes[people] = np.where(asked > 0, part.by_person(crowd), sizes[people])
        own[people] = asked * weights[people]
        curve.append(Crowds(sizes, own))
    return curve, exposed


def _draw_classes(units: Units, rng: np.random.Generator) -> tuple[Ints, Floats]:
    """The units that are searched for two facts and more, and how many people each person then stands for.

    Of a large table, classes are drawn by their size. One that is too large alone is thinned, which overstates risk.
    """
    rows = np.diff(units.starts)
    if rows.sum() <= EXACT_ROWS:
        return np.arange(rows.sum()), np.ones(units.people)
    chance = np.clip(rows * EXACT_ROWS / (rows.astype(np.float64) ** 2).sum(), 0.5 * EXACT_ROWS / rows.sum(), 1)
    chance[rows.argmax()] = 1
    order = np.argsort(rows, kind="stable")
    drawn = np.zeros(len(rows), bool)
    drawn[order] = np.diff(np.floor(np.cumsum(chance[order]) + rng.random()), prepend=0) > 0
    thinned = np.minimum(EXACT_ROWS / rows, 1)
    inside = np.repeat(drawn, rows)
    chosen, group = np.flatnonzero(inside), np.repeat(np.flatnonzero(drawn), rows[drawn])
    stays = rng.random(units.people, np.float32)[units.person[chosen]] < thinned[group]
    weights = np.zeros(units.people)
    weights[units.person[chosen]] = stays / (chance * thinned)[group]
    weights *= inside[row_with_each(units.person)]  # A person counts by the last of her classes.
    return chosen[stays], weights


def _take(fact: Fact, chosen: Ints, part: Units, units: int) -> Fact:
    if fact.unit is None:
        return part.own(combine([fact.codes[chosen]]))
    place = np.full(units, -1)
    place[chosen] = np.arange(len(chosen))
    inside = place[fact.unit] >= 0
    return part.own(combine([fact.codes[inside]]), place[fact.unit[inside]])


def _draw_people(items: Items, sizes: Ints, k: int, rng: np.random.Generator) -> Floats:
    """How many people each stands for. Where triples are too many, some are drawn from those in a crowd and not."""
    weights = np.ones(len(sizes))
    if (np.diff(items.ends).astype(np.float64) ** 3).sum() / 6 > _EXACT_TRIPLES:
        for stratum in (np.flatnonzero((sizes > 1) & (sizes < k)), np.flatnonzero(sizes >= max(k, 2))):
            weights[stratum] = 0
            weights[rng.permutation(stratum)[:_SAMPLED]] = max(len(stratum) / _SAMPLED, 1)
    return weights
