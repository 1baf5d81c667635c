"""Full-domain generalization: one level of its hierarchy for each column, and whole classes suppressed."""

from dataclasses import replace
from itertools import permutations
from math import log10, prod
from typing import Literal, NamedTuple

import numpy as np

from cohortveil.cohort import Column, Hierarchy, Ints, Table, combine, row_with_each
from cohortveil.cohort.intervals import generate
from cohortveil.grouping import SUPPRESSED, Groups, Recoding, Rule, require_possible, to_points
from cohortveil.grouping import lattice as search
from cohortveil.grouping.lattice import Lattice, Walk, walk_on
from cohortveil.grouping.loss import class_centres, row_losses
from cohortveil.grouping.points import categories
from cohortveil.grouping.recode import labelled
from cohortveil.grouping.rule import suppression_budget
from cohortveil.grouping.tally import OFF
from cohortveil.methods.base import ClassOptions, Method, Randomness
from cohortveil.methods.facts import with_facts
from cohortveil.runtime import Record, RuleNotMet, announce
from cohortveil.spec.fields import Count

_METRICS = {"loss": search.ARX_LOSS, "discernibility": search.DISCERNIBILITY, "squared-error": search.SQUARED_ERROR}
_MOST_EXCHANGES = 10
_WIDE = 32  # The local search takes time by the cube of the columns, so beyond these it gives way to one pass.
_MOST_SCORED = 16
_MOST_COUNTED = 10**15


class LatticeOptions(ClassOptions):
    metric: Literal["loss", "discernibility", "squared-error"] = "loss"
    """ARX's Loss; the sum of squared class sizes; or cohortveil's own loss."""
    max_nodes: Count = 200_000
    """Up to so many combinations of levels, the result is proven the best. Beyond, a local search runs, and a note says
    so."""


def lattice(table: Table, options: LatticeOptions, randomness: Randomness) -> Recoding:
    """The best feasible node: proven so up to `max_nodes` nodes, and the end of a local search beyond.

    Guarantees: every released class meets the whole rule, and every cell is true.
    Assumes: an attacker knows one row's quasi-identifiers and no other column.
    Leaves open: that the release is the least generalization that passes can itself tell an attacker something.
    """
    rule = Rule.of(table)
    item_of_row = combine([table.classes, *rule.values.T, *([rule.person] if len(rule.person) else [])])
    rows = row_with_each(item_of_row)
    items = Items(table.part(rows), np.bincount(item_of_row), rule.take(rows).person)
    return best_node(items, table, options).take(item_of_row)


class Items(NamedTuple):
    """A table's rows, with those that the rule cannot tell apart counted as one."""

    table: Table
    weights: Ints
    person: Ints
    """Empty where each row is a person."""


def best_node(items: Items, whole: Table, options: LatticeOptions) -> Recoding:
    """The recoding of each item. Of the `whole` table, no row is read."""
    if not suppression_budget(whole) or whole.people < (whole.plan.privacy.k or 1):
        require_possible(whole)
    announce("Searching the lattice")
    table, found = items.table, _Search.of(items, whole, options.metric)
    top = np.array([hierarchy.height for hierarchy in found.hierarchies])
    nodes = prod(int(height) + 1 for height in top)
    optimal = nodes <= options.max_nodes
    if optimal:
        found.explore(np.zeros_like(top), top)
    else:
        (_descend if len(top) <= _WIDE else _descend_once)(found, top)
    if not np.isfinite(found.walk.best[0]) or not (groups := found.settle(found.classes(found.walk.best_levels))):
        require_possible(whole)
        raise RuleNotMet(
            "No generalization was found that meets the rule.", remedy="Relax it, or raise max_suppression."
        )

    levels = {column.name: int(level) for column, level in zip(found.columns, found.walk.best_levels, strict=True)}
    rewrites = {
        column.name: labelled(column, hierarchy, np.full(table.rows, levels[column.name]))
        for column, hierarchy in zip(found.columns, found.hierarchies, strict=True)
    }
    score = found.score(found.walk.best_levels, groups)
    figures = {
        "levels": {name: levels[name] for name in table.plan.roles.quasi},
        "score": float(np.expm1(score))
        if options.metric == "loss"
        else score / (whole.rows * len(top) if options.metric == "squared-error" else 1),
        "optimal": optimal,
        "nodes": nodes if nodes <= _MOST_COUNTED else None,
    }
    size = f"{nodes:,}" if nodes <= _MOST_COUNTED else f"about 10^{log10(nodes):.0f}"
    note = f"The lattice has {size} nodes, more than max_nodes, so the search was heuristic: it is not proven optimal."
    return Recoding(groups, rewrites, figures, () if optimal else (note,))


class _Search(Record):
    items: Items
    columns: list[Column]
    hierarchies: list[Hierarchy]
    rule: Rule
    lattice: Lattice
    walk: Walk

    @classmethod
    def of(cls, items: Items, whole: Table, metric: str) -> "_Search":
        table = items.table
        # Columns with many values go first, where rolling them up saves most.
        columns = sorted(table.quasi, key=lambda column: -len(column.values))
        hierarchies = [table.hierarchies.get(c.name) or generate(c, table.plan.column(c.name)) for c in columns]
        rule = replace(Rule.of(table), person=items.person)
        seen = [*rule.values.T, *([rule.person] if len(rule.person) else [])]
        seen += [table.classes] if metric == "squared-error" else []
        problem = _lattice(table, whole, columns, hierarchies, seen, _METRICS[metric])
        return cls(items, columns, hierarchies, rule, problem, _walk(problem, items.weights))

    def explore(self, low: Ints, high: Ints) -> bool:
        """Search all the nodes between these levels. Returns whether one was the best so far."""
        walk, before = self.walk, self.walk.best[0]
        walk.low[:], walk.high[:], walk.levels[0], walk.state[search.DEPTH] = low, high, low[0] - 1, 0
        tallies = self.rule.tally(), self.rule.k_only().tally()
        while (outcome := walk_on(self.lattice, walk, *tallies)) != search.DONE:
            if outcome == search.PAUSED:
                announce("Searching the lattice", int(walk.levels[0]), int(high[0]) + 1)
            else:
                self.consider(walk.levels)
        return bool(walk.best[0] < before)

    def consider(self, levels: Ints) -> None:
        """Keep the node if it is feasible and the best so far."""
        if (groups := self.settle(self.classes(levels))) and (score := self.score(levels, groups)) < self.walk.best[0]:
            self.walk.best[0], self.walk.best_levels[:] = score, levels

    def labels(self, at: int, level: int) -> Ints:
        """Each item's label in one column."""
        return self.hierarchies[at].nodes[level][self.hierarchies[at].leaf][self.columns[at].packed]

    def classes(self, levels: Ints) -> Ints:
        return combine(self.labels(at, level) for at, level in enumerate(levels))

    def settle(self, labels: Ints) -> Groups | None:
        """The released classes, if these are feasible. Suppression moves t's yardstick, so it goes on until stable."""
        table, weights, person = self.items
        groups, rule = Groups(labels, weights), self.rule
        while not (passing := rule.passing(groups)).all():
            groups = Groups.of(np.where(passing[groups.labels] & groups.kept, groups.labels, SUPPRESSED), weights)
            if not groups.count or rule.people_in(Groups(-1 * groups.kept, weights))[0] > self.lattice.budget:
                return None
            rule = replace(Rule.of(table, groups), person=person) if rule.limits.t != OFF else rule
        return groups if rule.average_risk(groups) <= self.lattice.most_risk else None

    def score(self, levels: Ints, groups: Groups) -> float:
        """As the kernel scores a node."""
        rows, total = self.lattice.rows, 0.0
        if self.lattice.metric == search.DISCERNIBILITY:
            return float((groups.sizes**2).sum() + rows * (rows - groups.sizes.sum()))
        for at, (column, hierarchy) in enumerate(zip(self.columns, self.hierarchies, strict=True)):
            if self.lattice.metric == search.ARX_LOSS:
                cover = np.where(groups.kept, hierarchy.cover[levels[at]][hierarchy.leaf][column.packed], 1)
                total += self.lattice.column_weights[at] * np.log1p(groups.weighted(cover).sum() / rows)
            else:
                loss = groups.weighted(row_losses(column, class_centres(column, groups), groups.kept)).sum()
                total += self.items.table.plan.column(column.name).weight * rows * loss
        return float(total)


def _lattice(
    table: Table, whole: Table, columns: list[Column], hierarchies: list[Hierarchy], seen: list[Ints], metric: int
) -> Lattice:
    leaves = np.array([hierarchy.leaf[column.codes] for column, hierarchy in zip(columns, hierarchies, strict=True)])
    rest = [combine(seen) if seen else np.zeros(table.rows, np.int64)]
    for later in leaves[:0:-1]:
        rest.insert(0, combine([rest[0], later]))
    shape = (len(columns), max(hierarchy.height for hierarchy in hierarchies) + 1)
    first, mean_cover, used = np.zeros(shape, np.int64), np.zeros(shape), 0
    for at, (column, hierarchy) in enumerate(zip(columns, hierarchies, strict=True)):
        first[at, : hierarchy.height + 1] = used + np.arange(hierarchy.height + 1) * hierarchy.nodes.shape[1]
        mean_cover[at, : hierarchy.height + 1] = (hierarchy.cover[:, hierarchy.leaf] * column.counts).sum(
            axis=1
        ) / whole.rows
        used += hierarchy.nodes.size
    scored = table if metric == search.SQUARED_ERROR else replace(table, quasi=())
    points, weights = to_points(scored), np.array([table.plan.column(column.name).weight for column in columns])
    known = [column.codes != column.blank for column in scored.quasi if column.ordered and column.varies]
    return Lattice(
        leaves=leaves,
        first=first,
        nodes=np.concatenate([hierarchy.nodes.ravel() for hierarchy in hierarchies]),
        cover=np.concatenate([hierarchy.cover.ravel() for hierarchy in hierarchies]),
        mean_cover=mean_cover,
        column_weights=weights / weights.sum(),
        rest=np.array(rest),
        points=points,
        known=np.array(known, bool).reshape(-1, table.rows).T.copy(),
        overall_modes=np.array([column.mode for column, _ in categories(scored)], np.int64),
        metric=metric,
        rows=whole.rows,
        budget=suppression_budget(whole),
        most_risk=(table.plan.privacy.max_average_risk or 1) + 1e-12,
    )


def _walk(problem: Lattice, weights: Ints) -> Walk:
    columns, items = problem.leaves.shape
    room = max(items, len(problem.nodes), problem.points.codes.max(initial=0)) + 1

    def zeros(*shape: int) -> Ints:
        return np.zeros(shape, np.int64)

    walk = Walk(
        low=zeros(columns),
        high=zeros(columns),
        levels=zeros(columns),
        best_levels=zeros(columns),
        best=np.array([np.inf]),
        items=zeros(columns + 1, items),
        weights=zeros(columns + 1, items),
        starts=zeros(columns + 1, items + 1),
        classes=zeros(columns + 1),
        passing=np.zeros(items, bool),
        sorted_places=zeros(items),
        marks=zeros(room, 2),
        present=zeros(room),
        lost=zeros(items),
        state=zeros(3),
    )
    walk.items[0], walk.weights[0], walk.starts[0, 1], walk.classes[0] = np.arange(items), weights, items, 1
    return walk


def _descend(found: _Search, top: Ints) -> None:
    """From the top, take the best step down while there is one; then trade a step down for a step up."""
    down = np.eye(len(top), dtype=np.int64)

    def improves(candidates: list[Ints]) -> bool:
        tried = [
            found.explore(levels, levels) for levels in candidates if (levels >= 0).all() and (levels <= top).all()
        ]
        return any(tried)

    if not found.explore(top, top):
        return
    for _ in range(_MOST_EXCHANGES):
        while improves([found.walk.best_levels - steps * step for step in down for steps in range(1, top.max() + 1)]):
            pass
        if not improves([found.walk.best_levels - step + other for step, other in permutations(down, 2)]):
            break


def _descend_once(found: _Search, top: Ints) -> None:
    """From the top, take each step down that is still feasible: first while no one is suppressed, and then beyond.

    A step only splits the classes so far, so trying it reads one column. A few nodes on the way are scored.
    """
    levels, classes, steps = top.copy(), found.classes(top), _steps_by_worth(found, top)
    for suppressing in (False, True) if found.lattice.budget else (False,):
        scored, taken = levels.copy(), []
        for at, level in steps:
            if level < levels[at]:
                groups = found.settle(finer := combine([classes, found.labels(at, level)]))
                if groups and (suppressing or groups.kept.all()):
                    levels[at], classes = level, finer
                    taken.append((at, level))
        for run in np.array_split(taken, min(len(taken), _MOST_SCORED)) if suppressing and taken else ():
            np.minimum.at(scored, run[:, 0], run[:, 1])
            found.consider(scored)
        found.consider(levels)


def _steps_by_worth(found: _Search, top: Ints) -> list[tuple[int, int]]:
    """Each column and lower level. Those come first that save most loss for the entropy by which they split rows."""
    lattice, worth = found.lattice, {}
    for at, height in enumerate(top):
        losses = lattice.column_weights[at] * np.log1p(lattice.mean_cover[at])
        for level in range(height):
            shares = np.bincount(found.labels(at, level), found.items.weights) / lattice.rows
            entropy = -(shares[shares > 0] * np.log(shares[shares > 0])).sum()
            worth[at, level] = (losses[height] - losses[level]) / max(entropy, 1e-12)
    return sorted(worth, key=worth.__getitem__, reverse=True)


LATTICE = with_facts(
    Method(
        "lattice",
        lattice,
        LatticeOptions,
        quick=True,
        description="Each quasi-identifier was made broader, alike for everyone, until the rule was met.",
        offer=("Broader labels throughout", "Each column moves up its hierarchy as a whole. No value is false."),
    )
)
