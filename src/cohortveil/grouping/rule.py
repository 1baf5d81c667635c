"""A spec's privacy rule bound to one table, ready for the kernels."""

from collections.abc import Sequence
from dataclasses import replace
from math import exp, floor
from typing import Self

import numpy as np

from cohortveil.cohort import Bools, Column, Floats, Ints, Table, combine
from cohortveil.cohort.people import count_people
from cohortveil.grouping import tally as fields
from cohortveil.grouping.partition import Groups
from cohortveil.grouping.tally import OFF, Limits, Tally, mark_passing, measure
from cohortveil.runtime import Record, RuleNotMet
from cohortveil.spec import Privacy

_L_KINDS = {"distinct": fields.DISTINCT, "entropy": fields.ENTROPY, "recursive": fields.RECURSIVE}


class Rule(Record):
    limits: Limits
    person: Ints
    values: Ints
    columns: Ints
    slots: Floats

    @classmethod
    def of(cls, table: Table, released: Groups | None = None, *, watch_sensitive: bool = False) -> Self:
        """t is measured against the `released` rows, by default all. Sensitive columns count only if they matter."""
        limits = _limits(table.plan.privacy)
        sensitive = table.sensitive if watch_sensitive or limits != Limits(limits.k) else ()
        rule = cls.over(table, sensitive, released) if sensitive else cls.at_least(limits.k, table.rows)
        return replace(rule, person=table.person) if table.people < table.rows else rule

    @classmethod
    def over(cls, table: Table, sensitive: Sequence[Column], released: Groups | None = None) -> Self:
        """The table's rule over the rows of these columns, each of which counts as a person."""
        values, columns, slots = [], [], [np.zeros((0, 5))]
        first = 0
        for column in sensitive:
            for codes, description, facts in _layers(table, column, released):
                description[[fields.FIRST_SLOT, fields.BLANK_SLOT]] += first
                values.append(codes + first)
                columns.append(description)
                slots.append(facts)
                first += len(facts)
        limits, nobody = _limits(table.plan.privacy), np.zeros(0, np.int64)
        return cls(limits, nobody, np.column_stack(values), np.array(columns), np.concatenate(slots))

    @classmethod
    def at_least(cls, size: int, rows: int) -> Self:
        """The rule that a group has this many rows, and no other."""
        none = np.zeros((rows, 0), np.int64)
        return cls(Limits(size), none.ravel(), none, none.reshape(0, 6), np.zeros((0, 5)))

    @property
    def counts_rows_only(self) -> bool:
        return not len(self.person) and self.limits == Limits(self.limits.k)

    def take(self, rows: Ints) -> Self:
        """The same rule over some of the rows, numbered from 0."""
        person = combine([self.person[rows]]) if len(self.person) else self.person
        return replace(self, person=person, values=self.values[rows])

    def k_only(self) -> Self:
        return replace(self, limits=Limits(self.limits.k), columns=self.columns[:0])

    def without_homogeneity(self) -> Self:
        """With no class homogeneous as well, unless the whole table is."""
        stricter = replace(self, limits=self.limits._replace(no_homogeneity=1))
        whole = Groups(np.zeros(len(self.values), np.int64))
        return stricter if len(self.columns) and stricter.passing(whole)[0] else self

    def tally(self) -> Tally:
        """An empty count, for one thread."""
        counts = np.zeros((len(self.slots), 2), np.int64)
        visits = np.zeros(self.person.max(initial=0) + 1, np.int64)
        totals = np.array([0, 0, 1])
        return Tally(self.limits, self.person, self.values, self.columns.copy(), self.slots, counts, visits, totals)

    def passing(self, groups: Groups) -> Bools:
        passing = np.zeros(groups.count, bool)
        mark_passing(self.tally(), groups.order, groups.kernel_weights, groups.starts, passing)
        return passing

    def people_in(self, groups: Groups) -> Ints:
        return count_people(groups.labels + 1, self.person)[1:] if len(self.person) else groups.sizes

    def average_risk(self, groups: Groups) -> float:
        """The mean over released rows of 1 / the people in the row's group."""
        return float((groups.sizes / self.people_in(groups)).sum() / groups.sizes.sum())

    def figures(self, groups: Groups) -> Floats:
        """For each group and sensitive column, the fields that `tally.measure` writes."""
        figures = np.zeros((groups.count, len(self.columns), 4))
        if len(self.columns):
            measure(self.tally(), groups.order, groups.kernel_weights, groups.starts, figures)
        return figures[:, self.columns[:, fields.LEVELS] > 0]


def suppression_budget(table: Table) -> int:
    """How many people may lose a row."""
    return floor(table.plan.privacy.max_suppression * table.people + 1e-9)


def require_possible(table: Table) -> None:
    """Merging passing classes gives a passing class, so no partition passes unless the whole table does."""
    privacy = table.plan.privacy
    if privacy.k and table.people < privacy.k:
        raise RuleNotMet(
            f"k = {privacy.k:,} cannot be met: the table has {table.people:,} {table.unit}.",
            remedy=f"Add patients, or lower k to {table.people:,} or less.",
        )
    if privacy.max_average_risk and privacy.max_average_risk * table.people < 1 - 1e-12:
        raise RuleNotMet(
            f"max_average_risk cannot be met: the table has {table.people:,} {table.unit}.",
            remedy=f"Add patients, or raise it to 1/{table.people:,} or more.",
        )
    for column in table.sensitive:
        present = np.flatnonzero(column.counts)
        rule = Rule.over(table, [replace(column.part(present[:0]), packed=present)])
        if not rule.passing(whole := Groups(np.zeros_like(present), column.counts[present]))[0]:
            problem, remedy = _explain(privacy, column, rule.figures(whole)[0, 0])
            raise RuleNotMet(f'The rule cannot be met: in the whole table, "{column.name}" {problem}.', remedy=remedy)


def _explain(privacy: Privacy, column: Column, figures: Floats) -> tuple[str, str]:
    distinct, otherwise = int(figures[fields.DISTINCT_VALUES]), "or take the column out of sensitive."
    entropy_l = floor(100 * exp(figures[fields.ENTROPY_NATS]) + 1e-7) / 100
    if privacy.l and privacy.l_kind == "entropy" and entropy_l < privacy.l:
        return (
            f"has an entropy l of {entropy_l:g}",
            f"Lower l to {entropy_l:g} or less, or let the lattice method suppress the commonest values' classes.",
        )
    if privacy.l and distinct < privacy.l:
        return f"has only {distinct:,} different value(s)", f"Lower l to {distinct:,} or less, {otherwise}"
    if privacy.no_homogeneity and figures[fields.HOMOGENEOUS]:
        return "has one value throughout", f"Turn off no_homogeneity, {otherwise}"
    counts = np.sort(column.counts[~np.isnan(column.values)])[::-1]
    if privacy.l and privacy.c and (least := counts[0] / counts[int(privacy.l) - 1 :].sum()) >= privacy.c - 1e-9:
        return "is too uneven for this c", f"Raise c above {np.ceil(100 * least) / 100:g}, or lower l."
    if privacy.k and distinct < privacy.k:
        return f"has only {distinct:,} different value(s)", f"With e set, lower k to {distinct:,} or less."
    return "spans less than e", f"Lower e, {otherwise}"


def _limits(privacy: Privacy) -> Limits:
    l, c, t, e = (OFF if limit is None else float(limit) for limit in (privacy.l, privacy.c, privacy.t, privacy.e))
    return Limits(privacy.k or 1, l, _L_KINDS[privacy.l_kind], c, t, e, int(privacy.no_homogeneity))


def _layers(table: Table, column: Column, released: Groups | None) -> list[tuple[Ints, Ints, Floats]]:
    """The column as a tally sees it: each row's slot, the column's fields, and each slot's facts."""
    rows = column.counts
    if released is not None:
        rows = np.bincount(column.codes, released.weighted(released.kept), len(rows)).astype(np.int64)
    # Ordered distance runs over the values that the released rows hold, so only those get a slot.
    present = rows > 0
    codes = np.maximum(np.cumsum(present) - 1, 0)[column.packed]
    values = column.values[present]
    known = ~np.isnan(values)
    counts = rows[present]
    facts = np.zeros((len(counts), 5))
    facts[:, fields.SHARE] = counts / counts.sum()
    facts[:, fields.SHARE_UP_TO] = np.cumsum(counts * known) / max((counts * known).sum(), 1)
    facts[1:, fields.SUM_BEFORE] = np.cumsum(facts[:-1, fields.SHARE_UP_TO])
    facts[:, fields.VALUE] = values
    facts[:, fields.DISCLOSES] = disclosing(table, column)[present]
    description = np.zeros(6, np.int64)
    description[fields.BLANK_SLOT] = known.sum()  # With no blank, that is just past the column's slots.
    description[fields.ORDERED_SLOTS] = known.sum() * (table.plan.t_distance(column.name) == "ordered")
    description[fields.LEVELS] = 1
    description[fields.IS_NUMBER] = column.kind == "number"
    layers = [(codes, description, facts)]
    if table.plan.t_distance(column.name) == "hierarchical":
        hierarchy = table.hierarchies[column.name]
        description[fields.LEVELS] = hierarchy.height
        for nodes in hierarchy.nodes[1:-1]:
            ancestors = nodes[hierarchy.leaf]
            shares = np.zeros((nodes.max() + 1, 5))
            shares[:, fields.SHARE] = np.bincount(ancestors, rows, len(shares)) / counts.sum()
            layers.append((ancestors[column.packed], np.zeros(6, np.int64), shares))
    return layers


def disclosing(table: Table, column: Column) -> Bools:
    """Which of a sensitive column's values give something away."""
    listed = table.plan.column(column.name).disclosing
    return np.ones(len(column.values), bool) if listed is None else column.among(listed)
