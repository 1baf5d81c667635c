"""The default method: cut the table into small classes that meet the rule, then anneal them."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from pydantic import Field

from cohortveil.cohort import Floats, Ints, Table, bands_of
from cohortveil.grouping import (
    SUPPRESSED,
    Groups,
    Points,
    Recoding,
    Rule,
    column_losses,
    exact,
    released_values,
    require_possible,
    to_points,
)
from cohortveil.grouping.anneal import Heat
from cohortveil.grouping.bisect import bisect
from cohortveil.grouping.classes import Penalties
from cohortveil.grouping.improve import Search
from cohortveil.grouping.loss import row_losses
from cohortveil.grouping.recode import person_shares, recode, typical_values
from cohortveil.grouping.repair import dissolve_failing
from cohortveil.grouping.restore import restore_classes
from cohortveil.grouping.rule import suppression_budget
from cohortveil.grouping.tally import OFF
from cohortveil.grouping.writing import Categories, Writing
from cohortveil.methods.base import GroupingOptions, Randomness, grouping_method
from cohortveil.methods.facts import with_facts
from cohortveil.runtime import Record, RuleNotMet, announce
from cohortveil.spec import Number
from cohortveil.text.mask import SMALL_GROUP


class ClusterOptions(GroupingOptions):
    categories: Categories = "truthful"
    """`truthful` writes a category only if the whole class has it. `mode` writes the commonest, which may be false of
    some rows."""
    effort: Literal["fast", "balanced", "best"] = "balanced"
    """A fixed amount of work, so that the result does not depend on the computer."""
    diversity: Number = Field(default=0.0, ge=0, le=1e6, alias="lambda")
    """Minimizes loss plus this much of the share of the sensitive entropy that the classes give away."""
    max_subgroup_loss: Number | None = Field(default=None, gt=0)
    """A hard limit on the loss of every subgroup of 11 or more people."""

    @property
    def asks_for_more(self) -> bool:
        return self.diversity > 0


@dataclass(frozen=True)
class _Effort:
    rounds: int
    rounds_if_large: int
    """Every round finds each row's neighbours anew, which is most of the time on a large table."""
    per_point: int
    """Work for each distinct row of a large table."""
    floor: int
    """A smaller table still gets this much, up to `most_per_point`."""
    most_per_point: int

    def work(self, points: int) -> int:
        return max(self.per_point * points, min(self.floor, self.most_per_point * points))


_EFFORTS = {
    "fast": _Effort(rounds=2, rounds_if_large=1, per_point=100, floor=8_000_000, most_per_point=2_000),
    "balanced": _Effort(rounds=3, rounds_if_large=2, per_point=150, floor=26_000_000, most_per_point=15_000),
    "best": _Effort(rounds=24, rounds_if_large=24, per_point=5_000, floor=800_000_000, most_per_point=800_000),
}
_LARGE = 500_000
_HOT, _COLD = 0.3, 0.04
_WORK_UNDER_T = 3  # Classes are larger, and most changes break the limit.
_FAIRNESS_PATIENCE = 4
_ROUNDING = 1e-12


def cluster(table: Table, options: ClusterOptions, randomness: Randomness) -> Recoding:
    """Microaggregation in O(n log n), with a fixed amount of work.

    Guarantees: every class meets the whole rule, counted in people. The loss is the least possible for up to 11 rows,
    and for one number under k alone.
    Assumes: an attacker knows one row's quasi-identifiers and no other column.
    Leaves open: one person's many rows may supply all of a class's diversity.
    """
    require_possible(table)
    rule = Rule.of(table, watch_sensitive=options.diversity > 0)
    search = _searcher(table, rule, options)
    prices = _Prices(table, options.writing, search.points)
    if table.rows <= exact.MOST_ROWS and not options.diversity:
        groups = _best_of_all(table, rule, prices)
    else:
        groups = _search(search, options, randomness.search)
        groups = groups if options.asks_for_more else restore_classes(rule, table.classes, groups)
        groups = _suppress_where_cheaper(table, prices, groups)
    if options.max_subgroup_loss:
        groups = _bound_subgroups(table, search, options, groups, randomness.search)
    return Recoding(groups, recode(table, groups, options.values, options.categories))


class _Prices(Record):
    """Each row's true loss, with the columns' weights. A withheld category counts as changed."""

    table: Table
    writing: Writing
    points: Points

    def __call__(self, rows: Ints, groups: Groups) -> Floats:
        table, writing, total = self.table, self.writing, self._withheld(rows, groups)
        shares = person_shares(table.person[rows], groups)
        for column in (column for column in table.quasi if column.ordered or not writing.is_truthful(table, column)):
            released = np.zeros(len(rows))
            if groups.count:
                released = typical_values(table, column.take(rows), groups, writing, shares)[groups.of_row]
            total += table.plan.column(column.name).weight * row_losses(column, released, groups.kept, rows)
        return total

    def _withheld(self, rows: Ints, groups: Groups) -> Floats:
        """A class's odd rows bear the whole cost, since it goes when they do. A suppressed row bears its own."""
        total = np.zeros(len(rows))
        for at, price in enumerate(self.points.prices[: self.points.truthful] / self.table.rows):
            codes, cells = self.points.codes[rows, at], np.ones(len(rows))
            if groups.count:
                odd = codes != groups.modes(codes)[groups.of_row]
                cells = odd * (groups.sizes / np.maximum(groups.total(odd), 1))[groups.of_row]
            total += price * np.where(groups.kept, cells, 1)
        return total

    def of_dropping(self) -> Floats:
        return self(np.arange(self.table.rows), Groups(np.full(self.table.rows, SUPPRESSED)))


def _searcher(table: Table, rule: Rule, options: ClusterOptions) -> Search:
    shares = [column.counts[column.counts > 0] / table.rows for column in table.sensitive]
    entropy = sum(-(share * np.log(share)).sum() for share in shares)
    # On this scale the search minimizes loss + lambda * (the share of the sensitive entropy that classes give away).
    leak = float(options.diversity * len(table.quasi) / entropy) if entropy > 0 else 0.0
    return Search(to_points(table, options.writing), table.classes, rule, Penalties(leak, np.zeros(0)))


def plan_search(search: Search, level: str) -> tuple[Heat, int]:
    """The heat and the rounds of this much effort."""
    effort, points = _EFFORTS[level], int(search.point.max()) + 1
    slower = _WORK_UNDER_T if search.rule.limits.t != OFF or search.penalties.leak else 1
    return Heat(_HOT, _COLD, slower * effort.work(points)), effort.rounds_if_large if points > _LARGE else effort.rounds


def _search(search: Search, options: ClusterOptions, rng: np.random.Generator) -> Groups:
    points, rule = search.points, search.rule
    if len(points.steps) == 1 and not len(points.prices) and rule.counts_rows_only and not search.penalties.leak:
        return exact.best_runs(points.numbers[:, 0], points.steps[0], rule.limits.k)
    announce("Grouping rows")
    return search.improve(bisect(points, rule, rng), *plan_search(search, options.effort), rng)


def _best_of_all(table: Table, rule: Rule, prices: _Prices) -> Groups:
    groups = exact.best_of_all(rule, prices, prices.of_dropping(), table.person, suppression_budget(table))
    if Rule.of(table, groups).passing(groups).all():  # Suppression moves the distribution that t is measured against.
        return groups
    return exact.best_of_all(rule, prices, prices.of_dropping(), table.person, 0)


def _suppress_where_cheaper(table: Table, prices: _Prices, groups: Groups) -> Groups:
    """Leave out rows that are nearer to the table's centre than to their class's, if the whole then loses less."""
    if not (budget := suppression_budget(table)):
        return groups
    every = np.arange(table.rows)
    before = prices(every, groups)
    gain = before - prices.of_dropping()
    misfits = np.argsort(-gain, kind="stable")[: min(budget, np.count_nonzero(gain > _ROUNDING))]
    while len(misfits):
        trial = _without(table, prices.points, groups, misfits)
        if trial and prices(every, trial).sum() < before.sum() - _ROUNDING:
            return trial
        misfits = misfits[: len(misfits) // 2]
    return groups


def _without(table: Table, points: Points, groups: Groups, rows: Ints) -> Groups | None:
    """The groups with these rows suppressed and the rule mended, if it can be."""
    kept = ~np.isin(np.arange(table.rows), rows)
    left, labels = np.flatnonzero(kept), np.full(table.rows, SUPPRESSED)
    if not len(left):
        return None
    rule = Rule.of(table, Groups(np.where(kept, 0, SUPPRESSED))).take(left)
    mended = dissolve_failing(points.take(left), rule, Groups.of(groups.labels[left]))
    labels[left] = mended.labels
    return Groups(labels) if rule.passing(mended).all() else None


def _bound_subgroups(
    table: Table, search: Search, options: ClusterOptions, groups: Groups, rng: np.random.Generator
) -> Groups:
    """Count the errors of each subgroup that is over the bound more and more, until none is."""
    bound = options.max_subgroup_loss or np.inf
    columns = [bands_of(table, column) for column in table.quasi]
    weights = [np.zeros(len(bands.names)) for bands in columns]
    least, stalled = np.inf, 0
    while True:
        released = released_values(table, Recoding(groups, recode(table, groups, options.values, options.categories)))
        per_row = np.mean(column_losses(table, released, groups.kept), axis=0)
        # A pool of a handful of people cannot be kept apart from the rest, so it is reported but not bounded.
        losses = [
            table.rows * bands.total(per_row) / bands.total() * (bands.people >= SMALL_GROUP) for bands in columns
        ]
        worst = max(loss.max() for loss in losses)
        least, stalled = min(least, worst), 0 if worst < 0.99 * least else stalled + 1
        if least <= bound or stalled == _FAIRNESS_PATIENCE:
            break
        for weight, loss in zip(weights, losses, strict=True):
            weight += (loss > bound) * (1 + weight) * np.clip(3 * (loss / bound - 1), 0.25, 1.5)
        extra = np.sum([weight[bands.of_row] for weight, bands in zip(weights, columns, strict=True)], axis=0)
        search = replace(search, penalties=search.penalties._replace(extra=extra))
        start = groups if groups.kept.all() else bisect(search.points, search.rule, rng)
        groups = search.improve(start, *plan_search(search, "balanced"), rng)
    if least > bound:
        raise RuleNotMet(
            f"max_subgroup_loss = {bound:g} was not reached: at best, the worst subgroup lost {least:.3g}.",
            remedy=f"Raise it to about {1.05 * least:.3g}, lower k, or pool the smallest categories first.",
        )
    return groups


CLUSTER = with_facts(
    grouping_method(
        "cluster",
        cluster,
        ClusterOptions,
        quick=True,
        upgrade=lambda options: {"categories": "mode"} | options,
        writing=lambda options: options.writing,
        regroups=lambda options: not options.max_subgroup_loss,
        offer=("Group similar patients (usual choice)", "Each group shares one set of typical values."),
    )
)
