"""Where a released column links a person's rows, her history can identify her although no one row does."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import polars as pl

from cohortveil.attacks.histories import Histories
from cohortveil.attacks.linkage import allow
from cohortveil.attacks.results import Attack
from cohortveil.attacks.scenario import DoesNotApply, Scenario
from cohortveil.attacks.timeline import Days, Timeline
from cohortveil.cohort import Bools, Floats, Ints, combine
from cohortveil.cohort.codes import rank_values
from cohortveil.runtime import announce, quoted

_EVENTS = 3
_TIE = 1e-9
_HIDDEN, _MISSING = 3.0, 8.0
"""What a withheld date costs, and one that cannot be hers. One that is d days off costs log(1 + d)."""
_EXACT = 100.0
"""How much more a mismatch costs in a column that the method leaves exact."""


def sequences(*scenarios: Scenario) -> Attack:
    """The attacker knows a few of a target's rows, in whichever table, and takes the histories that fit them best."""
    timeline = Timeline.of(Histories.as_linked(scenarios))
    return _by_dates(timeline) if timeline.count_events().any() else _by_rows(timeline)


def _by_rows(timeline: Timeline) -> Attack:
    """Each known row is a vote for the histories that have a row like it."""
    histories, first = timeline.histories, timeline.histories.first
    tables = {at: np.ones(len(own.owner), bool) for at, own in enumerate(histories.scenarios) if own.own(own.known)}
    rows = np.bincount(np.concatenate([first.owner[:0], *(histories.scenarios[at].owner for at in tables)]))
    if not len(several := np.flatnonzero(rows > 1)):
        if first.table:
            raise DoesNotApply("Nobody has several rows with a date, or with a column that the attacker knows.")
        raise DoesNotApply("Nobody has several rows, or the spec names no person column that would say so.")
    if not histories.link:
        raise DoesNotApply("No released column links a person's rows.")
    targets = first.people.draw(np.flatnonzero(np.isin(first.owner, several)), "sequences", first.owner)
    owners = {at: histories.scenarios[at].owner for at in tables}
    events, fitting = _draw_events(first, owners, tables, first.owner[targets]), dict[int, list[Ints]]()
    for at, own in ((at, histories.scenarios[at]) for at in tables):
        if len(released := events.filter(table=at)["row"].to_numpy()):
            found = own.near(own.origin[released], own.known)
            crowds = [np.unique(histories.of_rows[at][crowd]) for crowd in found.crowds]
            for who, crowd in zip(own.owner[released], found.crowd, strict=True):
                fitting.setdefault(who, []).append(crowds[crowd])
    scores = []
    for target in targets:
        named, votes = np.unique(np.concatenate(fitting[first.owner[target]]), return_counts=True)
        scores.append(histories.score(target, named[votes == votes.max()]))
    known = list(dict.fromkeys(name for at in tables for name in histories.scenarios[at].known))
    quasi = {name for own in histories.quasi for name in own}
    return first.found_rows(
        "sequences",
        f"{first.knowing(known)}, for up to {_EVENTS} rows of someone who has several",
        first.origin[targets],
        np.array(scores),
        **(allow(first, covered=set(known) <= quasi) if first.plan.whole_patients else {}),
        figures=_describe(timeline, tables),
    )


def _by_dates(timeline: Timeline) -> Attack:
    """One shift moves all her dates, so each must lie as far from her anchor as it truly did."""
    histories, first, counts = timeline.histories, timeline.histories.first, timeline.count_events()
    targets = histories.draw("sequences", np.flatnonzero(counts >= min(counts.max(), 2)))
    tables = {at: timeline.mark_events(at) for at, own in enumerate(timeline.days) if own}
    events = _draw_events(first, dict(enumerate(histories.of_rows)), tables, histories.of_rows[0][targets])
    known = events.rows_by_key("who")
    weights = {at: [_EXACT if _is_exact(days) else 1 for days in timeline.days[at].values()] for at in tables}
    scores, done = np.zeros(len(targets)), 0
    for possible, alike in histories.weigh_classes(targets):
        entries = {at: histories.entries[at].among(possible) for at in tables}
        theirs = {at: [days.take(own.order) for days in timeline.days[at].values()] for at, own in entries.items()}
        for target, prior in alike:
            announce("Attacking: sequences", done := done + 1, len(targets))
            history = histories.of_rows[0][targets[target]]
            costs = _cost_of_shift(timeline, history, possible) - np.log(np.maximum(prior, 1e-30), dtype=np.float64)
            for at, row in known[history]:
                columns = zip(weights[at], timeline.days[at].values(), theirs[at], strict=True)
                each = np.sum([weight * _cost(hers.true[row], days) for weight, hers, days in columns], axis=0)
                costs += entries[at].reduce(np.minimum, each, _MISSING * sum(weights[at]))
            scores[target] = histories.score(targets[target], possible[costs <= costs.min() + _TIE])
    quasi = [name for own in histories.quasi for name in own]
    whose = "someone who has several" if counts.max() > 1 else "hers"
    return first.found_rows(
        "sequences",
        f"{quoted(quasi)}, the day of her anchor, and {quoted(timeline.names)} for up to {_EVENTS} rows of {whose}",
        first.origin[targets],
        scores,
        **allow(first, covered=False),
        figures=_describe(timeline, tables),
    )


def _draw_events(first: Scenario, whose: Mapping[int, Ints], usable: Mapping[int, Bools], chosen: Ints) -> pl.DataFrame:
    """For each `who` of the chosen, the `table` and released `row` of a few of her usable rows."""
    rows = {at: np.flatnonzero(own & np.isin(whose[at], chosen)) for at, own in usable.items()}
    every = pl.concat(
        pl.DataFrame({"who": whose[at][own], "table": np.full(len(own), at), "row": own}) for at, own in rows.items()
    )
    shuffled = every[first.people.rng("events").permutation(every.height)]
    return shuffled.filter(pl.int_range(pl.len()).over("who") < _EVENTS)


def _is_exact(days: Days) -> bool:
    return np.array_equal(days.true, days.shown, equal_nan=True)


def _cost(true: float, days: Days) -> Floats:
    blank = np.isnan(days.shown)
    if np.isnan(true):
        return np.where(blank, 0, _MISSING)
    return np.where(blank, np.where(days.hidden, _HIDDEN, _MISSING), np.log1p(np.abs(days.shown - true)))


def _cost_of_shift(timeline: Timeline, history: int, possible: Ints) -> Floats:
    """By how far each of these histories' anchors is from where a shift could have put this one's."""
    if timeline.anchors is None or np.isnan(true := timeline.anchors.true[history]):
        return np.zeros(len(possible))
    moved, (least, most) = timeline.anchors.shown[possible] - true, timeline.histories.first.shifts
    beyond = np.maximum(np.maximum(least - moved, moved - most), 0)
    return np.nan_to_num(_MISSING * np.log1p(beyond), nan=_HIDDEN)


def _describe(timeline: Timeline, tables: Iterable[int]) -> dict[str, str | int | None]:
    """The histories in the longest of these tables."""
    histories = timeline.histories
    at = max(tables, key=lambda at: len(histories.of_rows[at]))
    scenario, link = histories.scenarios[at], combine([histories.of_rows[at]])
    days = [rank_values(own.shown)[0] for own in timeline.days[at].values()]
    return {"linked_by": histories.link, "table": scenario.table, **_unique(scenario, link, days)}


def _unique(scenario: Scenario, link: Ints, days: Sequence[Ints]) -> dict[str, int | None]:
    """Histories that no other shares. An event is a row's known columns and `days`; its first date gives the order."""
    traits = scenario.traits
    dates = [name for name, own in traits.items() if own.column.kind == "date" or name in scenario.plan.dates]
    clock = next(iter(scenario.own(dates)), None)
    events = combine([np.zeros_like(link), *(traits[name].label for name in scenario.known if name != clock), *days])

    def alone(order: Ints, signs: Ints) -> int:
        histories = np.split(signs[order], np.flatnonzero(np.diff(link[order])) + 1)
        return sum(count == 1 for count in Counter(history.tobytes() for history in histories).values())

    return {
        "histories": int(link.max()) + 1,
        "unique_by_length": int((np.bincount(np.bincount(link)) == 1).sum()),
        "unique_as_sets": alone(np.lexsort((events, link)), events),
        "unique_in_order": alone(np.lexsort((events, scenario.traits[clock].label, link)), events) if clock else None,
    }
