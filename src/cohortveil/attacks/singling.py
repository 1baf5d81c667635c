"""Singling out: a condition that fits one released row, and then turns out to fit exactly one real person."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cohortveil.attacks.rates import by_band, estimate_rates
from cohortveil.attacks.results import Attack
from cohortveil.attacks.scenario import DoesNotApply, Scenario
from cohortveil.attacks.traits import BLANK, Trait
from cohortveil.cohort import Bools, Floats, Ints
from cohortveil.runtime import Record
from cohortveil.runtime.jit import kernel

_STYLES = {
    "three values": (3, False),
    "three values, with numbers as limits": (3, True),
    "one rare value": (1, False),
    "one extreme value": (1, True),
}
_ROUNDS = 20
_PILOT = 4


class _Conditions(NamedTuple):
    """By condition and clause."""

    columns: Ints
    low: Floats
    high: Floats


class _Index(Record):
    """Points by column and row, and sorted, so that a condition is tried only on the rows of its narrowest clause."""

    points: Floats
    person: Ints
    order: Ints
    ascending: Floats

    @classmethod
    def of(cls, columns: Sequence[Floats], person: Ints) -> "_Index":
        points = np.array(columns)
        order = np.argsort(points, axis=1)
        return cls(points, person, order, np.take_along_axis(points, order, axis=1))

    def fit_one(self, conditions: _Conditions) -> Bools:
        starts, ends = np.zeros((2, *conditions.columns.shape), np.int64)
        for column, points in enumerate(self.ascending):
            at = conditions.columns == column
            starts[at] = np.searchsorted(points, conditions.low[at])
            ends[at] = np.searchsorted(points, conditions.high[at], "right")
        alone = np.zeros(len(starts), bool)
        _fit_one(self.points, self.person, self.order, conditions, starts, ends, alone)
        return alone


def singling_out(scenario: Scenario) -> Attack:
    """The style of condition is chosen on some released rows and measured on others, so the choice adds no bias."""
    rng, person = scenario.people.rng("singling out"), scenario.people.table.person
    traits = [scenario.traits[name] for name in scenario.shown]
    sides = [np.unique(person[rows]) for rows in (scenario.members, scenario.outsiders)]
    chosen = np.concatenate([rng.permutation(side)[: min(map(len, sides))] for side in sides])
    members, outsiders = (
        _Index.of([trait.truth[rows] for trait in traits], person[rows])
        for rows in (side[np.isin(person[side], chosen)] for side in (scenario.members, scenario.outsiders))
    )
    released = _Index.of([trait.centre[trait.label] for trait in traits], np.arange(scenario.released.height))

    def attempt(rows: Ints, style: str, wanted: int) -> tuple[Ints, Bools, Bools]:
        found, conditions = _conditions(traits, released, rows, *_STYLES[style], wanted, rng)
        return found, members.fit_one(conditions), outsiders.fit_one(conditions)

    rows = rng.permutation(scenario.released.height)
    pilot, rest = np.split(rows, [len(rows) // _PILOT])
    tried = {style: attempt(pilot, style, -(-scenario.people.targets // _PILOT)) for style in _STYLES}
    surest = {
        style: estimate_rates(inside, outside)["interval"][0]
        for style, (found, inside, outside) in tried.items()
        if len(found)
    }
    # Where the pilot shows no leak, a fixed order decides, and the pilot's rows can be used again.
    for style in sorted(_STYLES, key=lambda style: -surest.get(style, 0)):
        found, inside, outside = attempt(rest if any(surest.values()) else rows, style, scenario.people.targets)
        if len(found):
            source = scenario.source
            bands = () if source is None else by_band(scenario.people.bands, source[found], inside, outside)
            return Attack(
                **estimate_rates(inside, outside),
                name="singling_out",
                knows="nothing but the release",
                control_is=scenario.control_is,
                rerun=scenario.rerun,
                beyond_rule=scenario.is_beyond_rule(scenario.shown),
                figures={"conditions": style},
                subgroups=tuple(bands),
            )
    raise DoesNotApply("No condition on up to three columns was found that fits only one released row.")


def _conditions(
    traits: Sequence[Trait],
    released: _Index,
    rows: Ints,
    clauses: int,
    limits: bool,
    wanted: int,
    rng: np.random.Generator,
) -> tuple[Ints, _Conditions]:
    """Released rows, and for each one condition that fits it alone. Two on one row would not be independent tries."""
    parts: list[tuple[Ints, Ints, Floats, Floats]] = []
    lead = np.zeros(0, np.int64)
    for _ in range(_ROUNDS):
        batch, rows = np.split(rows, [2 * wanted])
        columns = rng.random((len(batch), len(traits))).argsort(axis=1)[:, :clauses].copy()
        low, high = np.zeros((2, *columns.shape))
        for column, trait in enumerate(traits):
            at = columns == column
            labels = trait.label[batch[at.any(axis=1)]]
            low[at], high[at] = trait.low[labels], trait.high[labels]
            if limits and trait.column.ordered:
                median, filled = released.ascending[column, len(trait.label) // 2], trait.low[labels] != BLANK
                high[at] = np.where(filled & (trait.centre[labels] > median), np.inf, high[at])
                low[at] = np.where(filled & (trait.centre[labels] <= median), np.minimum(BLANK + 1, low[at]), low[at])
        alone = released.fit_one(_Conditions(columns, low, high))
        parts.append((batch[alone], columns[alone], low[alone], high[alone]))
        rows, lead = np.append(rows, batch[~alone]), np.append(lead, batch[alone])
        if len(lead) >= wanted or not len(rows):
            break
    found, columns, low, high = (np.concatenate(part)[:wanted] for part in zip(*parts, strict=True))
    return found, _Conditions(columns, low, high)


@kernel
def _fit_one(
    points: Floats, person: Ints, order: Ints, conditions: _Conditions, starts: Ints, ends: Ints, alone: Bools
) -> int:
    columns, low, high = conditions.columns, conditions.low, conditions.high
    for one in range(len(alone)):
        narrowest = 0
        for clause in range(columns.shape[1]):
            if ends[one, clause] - starts[one, clause] < ends[one, narrowest] - starts[one, narrowest]:
                narrowest = clause
        who = -1
        for at in range(starts[one, narrowest], ends[one, narrowest]):
            row, fits = order[columns[one, narrowest], at], True
            for clause in range(columns.shape[1]):
                point = points[columns[one, clause], row]
                fits &= (low[one, clause] <= point) & (point <= high[one, clause])
            if fits and person[row] != who:
                alone[one] = who < 0
                if who >= 0:
                    break
                who = person[row]
    return 0
