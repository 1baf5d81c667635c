"""Simulated annealing within one block: rows move and swap between near classes, and classes dissolve and form."""

from math import exp, log
from typing import NamedTuple

import numpy as np

from cohortveil.cohort import Floats, Ints, combine
from cohortveil.grouping.classes import (
    FREE,
    MOVED,
    WORK,
    Classes,
    Index,
    Penalties,
    empty_classes,
    estimate,
    link,
    move,
    settle,
)
from cohortveil.grouping.neighbours import nearest
from cohortveil.grouping.points import Points
from cohortveil.grouping.rule import Rule
from cohortveil.grouping.splitmix import Stream, below, draw
from cohortveil.grouping.tally import Tally, add, clear, passes
from cohortveil.runtime.jit import by_reference, helper, inlined, kernel

_LUCK = -np.log((np.arange(1024) + 0.5) / 1024)  # Quantiles of the exponential: Metropolis's rule with no logarithm.
# A step's kind is drawn from 0 to 1,023, and these are where each kind's range ends. The rest move or swap, as does
# most of the relays' range for a row that its class can spare.
_DISSOLVE, _FORM, _RELAY_SPARE, _RELAY = 14, 18, 230, 850
_MOST_SWAPS = 12
_FEWEST_NEIGHBOURS = 8
_ACROSS_CATEGORIES = 0.02
_TINY = 1e-12


class Heat(NamedTuple):
    """Falls geometrically from `first` to `last`, in units of a point's distance to its neighbours.

    `work` is counted in rows looked at, never in seconds, so a seed gives one result on any machine.
    """

    first: float
    last: float
    work: int


class _Map(NamedTuple):
    """Equal rows share a point, and lie next to each other."""

    starts: Index
    point: Index
    near: Index
    reach: Floats
    agenda: Index
    """The points to visit in turn. Those in sparse places, where most is lost, recur more."""
    luck: Floats
    stream: Stream


def anneal(
    points: Points, point: Ints, rule: Rule, penalties: Penalties, labels: Ints, heat: Heat, stream: Stream
) -> Ints:
    """New labels for a block whose classes all pass, and whose rows are sorted by `point`. They still all pass."""
    starts = np.flatnonzero(np.diff(point, prepend=-1, append=-1))
    labels, distinct = combine([labels]), len(starts) - 1
    if distinct == 1:
        return labels
    # A point's neighbours must reach beyond its own class.
    places, wanted = points.take(starts[:-1]), max(_FEWEST_NEIGHBOURS, 3 + distinct // int(labels.max() + 1))
    near, distances = nearest(places, wanted)
    reach = distances.mean(axis=1, dtype=np.float64) + _TINY
    if penalties.extra.any():
        # Rows whose errors count extra may do better in company of another category, and need more heat to get there.
        near = np.hstack([near, nearest(places._replace(prices=places.prices * _ACROSS_CATEGORIES), wanted)[0]])
        reach *= 1 + penalties.extra[starts[:-1]]
    visits = np.cumsum(np.sqrt(np.sqrt(reach)))
    agenda = np.searchsorted(visits, np.linspace(0, visits[-1], 3 * distinct, endpoint=False))
    chart = _Map(
        starts=starts.astype(np.uint32),
        point=np.repeat(np.arange(distinct, dtype=np.uint32), np.diff(starts)),
        near=near.view(np.uint32),
        reach=reach,
        agenda=np.random.default_rng(stream).permutation(agenda).astype(np.uint32),
        luck=_LUCK,
        stream=stream,
    )
    classes = empty_classes(points, penalties, labels, rule.limits.k, not rule.counts_rows_only or penalties.leak > 0)
    _anneal(classes, rule.tally(), chart, heat)
    return classes.label.astype(np.int64)


@kernel
def _anneal(classes: Classes, tally: Tally, chart: _Map, heat: Heat) -> int:
    classes, tally, chart = by_reference(classes), by_reference(tally), by_reference(chart)
    link(classes, tally)
    state, warmth = classes.state, heat.first
    state[WORK] = 0
    while True:
        for at in range(len(chart.agenda)):
            if at % 256 == 0:
                if state[WORK] >= heat.work:
                    return 0
                warmth = heat.first * exp(log(heat.last / heat.first) * state[WORK] / heat.work)
            bits, point = draw(chart.stream), chart.agenda[at]
            other_point = chart.near[point, np.uint32((bits & 0xFFF) * chart.near.shape[1] >> 12)]
            row, other = _row_of(chart, point, bits >> 12), _row_of(chart, other_point, bits >> 27)
            allowance = warmth * min(chart.reach[point], chart.reach[other_point]) * chart.luck[bits >> 42 & 1023]
            kind = bits >> 52 & 1023
            state[WORK] += 1
            if kind < _DISSOLVE:
                _dissolve(classes, tally, chart, row, other, allowance)
            elif kind < _FORM:
                _form(classes, tally, chart, point, allowance)
            elif classes.label[row] == classes.label[other]:
                continue
            elif kind < (_RELAY_SPARE if classes.size[classes.label[row]] > tally.limits.k else _RELAY):
                spare = _relay(classes, chart, row, other, tally.limits.k, allowance)
                if spare != row:
                    _change(classes, tally, row, other, spare, allowance)
            else:  # `row` joins the class of `other`: alone if its own can spare it, or else in exchange for a member.
                alone = classes.size[classes.label[row]] > tally.limits.k and _may_move(classes, row, other, allowance)
                if alone and _change(classes, tally, row, other, row, allowance):
                    continue
                partner = _swap(classes, row, other, allowance)
                if partner != row:
                    _change(classes, tally, row, other, partner, allowance)


@inlined
def _rows_at(chart: _Map, point: np.uint32) -> int:
    return np.int64(chart.starts[point + 1]) - chart.starts[point]


@inlined
def _row_of(chart: _Map, point: np.uint32, bits: int) -> np.uint32:
    return np.uint32(chart.starts[point] + ((bits & 0x7FFF) * _rows_at(chart, point) >> 15))


@helper
def _change(
    classes: Classes, tally: Tally, row: np.uint32, other: np.uint32, successor: np.uint32, allowance: float
) -> bool:
    """`row` joins the class of `other`, and `successor`, unless it is that same row, takes its place."""
    home = classes.label[row]
    move(classes, row, classes.label[other])
    if successor != row:
        move(classes, successor, home)
    return settle(classes, tally, allowance)


@inlined
def _may_move(classes: Classes, row: np.uint32, other: np.uint32, allowance: float) -> bool:
    home, away = classes.label[row], classes.label[other]
    ceiling = classes.cost[home] + classes.cost[away] + allowance
    return estimate(classes, home, row, 0, row, 1) + estimate(classes, away, row, 1, row, 0) < ceiling


@inlined
def _swap(classes: Classes, row: np.uint32, other: np.uint32, allowance: float) -> np.uint32:
    """A member of the class of `other` that may be worth exchanging for `row`; or else `row`."""
    home, away = classes.label[row], classes.label[other]
    ceiling = classes.cost[home] + classes.cost[away] + allowance
    for _ in range(min(classes.size[away], _MOST_SWAPS)):
        other = classes.after[other]
        classes.state[WORK] += 1
        if estimate(classes, home, other, 1, row, 1) + estimate(classes, away, row, 1, other, 1) < ceiling:
            return other
    return row


@inlined
def _relay(classes: Classes, chart: _Map, row: np.uint32, other: np.uint32, k: int, allowance: float) -> np.uint32:
    """A spare row of a third class that may replace `row`, if that joins the class of `other`; or else `row`."""
    home, away = classes.label[row], classes.label[other]
    ceiling = allowance + classes.cost[home] + classes.cost[away] - estimate(classes, away, row, 1, row, 0)
    point, bits = chart.point[classes.after[row]], draw(chart.stream)
    tries = min(chart.near.shape[1], _FEWEST_NEIGHBOURS)
    first = (bits >> 48) * (chart.near.shape[1] - tries + 1) >> 15
    classes.state[WORK] += tries >> 1
    for at in range(tries):
        spare = _row_of(chart, chart.near[point, np.uint32(first + at)], bits >> at)
        third = classes.label[spare]
        if (classes.size[third] > k) & (third != home) & (third != away):
            classes.state[WORK] += 1
            cost = estimate(classes, home, spare, 1, row, 1) + estimate(classes, third, spare, 0, spare, 1)
            if cost - classes.cost[third] < ceiling:
                return spare
    return row


@helper
def _dissolve(classes: Classes, tally: Tally, chart: _Map, row: np.uint32, other: np.uint32, allowance: float) -> None:
    """Each row of a class joins the near class where it costs least; failing any, it follows the row before."""
    home, best = classes.label[row], classes.label[other]
    while classes.size[home]:
        row, least = classes.head[home], np.inf
        for at in range(chart.near.shape[1]):
            away = classes.label[_row_of(chart, chart.near[chart.point[row], at], draw(chart.stream))]
            if away != home:
                rise = estimate(classes, away, row, 1, row, 0) - estimate(classes, away, row, 0, row, 0)
                if rise < least:
                    best, least = away, rise
        classes.state[WORK] += chart.near.shape[1]
        if best == home:
            break
        move(classes, row, best)
    settle(classes, tally, allowance)


@helper
def _form(classes: Classes, tally: Tally, chart: _Map, point: np.uint32, allowance: float) -> None:
    """A new class grows outwards from a point, out of rows that their own classes can spare."""
    state, k = classes.state, tally.limits.k
    state[FREE] -= 1
    new, done, explored = classes.free[state[FREE]], False, 0
    clear(tally)
    while not done and explored <= min(state[MOVED], 4 * k):
        for at in range(chart.near.shape[1]):
            near = chart.near[point, at]
            first, count = chart.starts[near], _rows_at(chart, near)
            offset = below(chart.stream, count)
            for step in range(0 if done else min(count, 4 * k)):
                row = np.uint32(first + (offset + step) % count)
                state[WORK] += 1
                if not done and classes.size[classes.label[row]] > k and classes.label[row] != new:
                    move(classes, row, new)
                    add(tally, row, 1)
                    done = passes(tally)
        point = chart.point[classes.moved[explored, 0]]
        explored += 1
    if classes.size[new]:
        settle(classes, tally, allowance if done else -np.inf)
    else:
        state[FREE] += 1
