"""Where a released column links a person's rows, her history can identify her although no one row does."""

from collections import Counter

import numpy as np
import polars as pl

from cohortveil.attacks.results import Attack
from cohortveil.attacks.scenario import DoesNotApply, Scenario
from cohortveil.cohort import Ints, combine, rank_labels, row_with_each

_EVENTS = 3
_MOSTLY = 0.9


def sequences(scenario: Scenario) -> Attack:
    """The attacker knows a few of a target's rows, and takes the histories that fit most of them."""
    people, (name, link) = scenario.people, _link(scenario)
    person = people.table.person
    repeated = np.bincount(scenario.owner)[scenario.owner] > 1
    targets = people.draw(scenario.origin[repeated], "sequences")
    rows = people.rng("events").permutation(scenario.origin[np.isin(scenario.owner, person[targets])])
    turn = pl.DataFrame({"who": person[rows]}).select(pl.int_range(pl.len()).over("who")).to_series().to_numpy()
    rows = rows[turn < _EVENTS]
    fitting: dict[int, list[Ints]] = {}
    for who, links in zip(
        person[rows], scenario.near(rows, scenario.known).each(lambda at: np.unique(link[at])), strict=True
    ):
        fitting.setdefault(who, []).append(links)
    holder, scores = scenario.owner[row_with_each(link)], []
    for who in person[targets]:
        links, votes = np.unique(np.concatenate(fitting[who]), return_counts=True)
        best = holder[links[votes == votes.max()]]
        scores.append((best == who).mean())
    knows = f"{scenario.knowing(scenario.known)}, for up to {_EVENTS} rows of someone who has several"
    return scenario.found_rows(
        "sequences", knows, targets, np.array(scores), figures={"linked_by": name, **_unique(scenario, link)}
    )


def _link(scenario: Scenario) -> tuple[str, Ints]:
    """A column whose repeats are mostly one person's rows, be it a pseudonym or a kept number; and its histories."""
    owner = scenario.owner
    repeats = len(owner) - len(np.unique(owner))
    if not repeats:
        raise DoesNotApply("Nobody has several rows, or the spec names no person column that would say so.")
    found = []
    for cells in scenario.released.iter_columns():
        values = np.where((cells == "").to_numpy(), len(cells) + np.arange(len(cells)), rank_labels(cells))
        link = combine([values])
        joined, rightly = (len(link) - int(codes.max()) - 1 for codes in (link, combine([link, owner])))
        if rightly and (rightly >= _MOSTLY * joined or cells.name == scenario.people.table.plan.roles.person):
            found.append((rightly, cells.name, link))
    if not found:
        raise DoesNotApply("No released column links a person's rows.")
    return max(found, key=lambda each: each[0])[1:]


def _unique(scenario: Scenario, link: Ints) -> dict[str, int | None]:
    """Histories that no other shares. An event is a row's known columns; the first released date puts them in order."""
    clock = next((name for name, trait in scenario.traits.items() if trait.column.kind == "date"), None)
    events = combine([scenario.traits[name].label for name in scenario.known if name != clock] or [np.zeros_like(link)])

    def alone(order: Ints, signs: Ints) -> int:
        histories = np.split(signs[order], np.flatnonzero(np.diff(link[order])) + 1)
        return sum(count == 1 for count in Counter(history.tobytes() for history in histories).values())

    return {
        "histories": int(link.max()) + 1,
        "unique_by_length": int((np.bincount(np.bincount(link)) == 1).sum()),
        "unique_as_sets": alone(np.lexsort((events, link)), events),
        "unique_in_order": alone(np.lexsort((events, scenario.traits[clock].label, link)), events) if clock else None,
    }
