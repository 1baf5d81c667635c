"""The rules on sensitive values, for classes of whole patients. Each value counts once for each patient who has it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from cohortveil.cohort import Bools, Cohort, Column, Ints, Table, combine, row_with_each
from cohortveil.cohort.people import count_people
from cohortveil.grouping import SUPPRESSED, Groups, Rule
from cohortveil.grouping.points import Points
from cohortveil.grouping.repair import adopt, merge_failing
from cohortveil.grouping.rule import disclosing
from cohortveil.runtime import Record, RuleNotMet
from cohortveil.spec import TablePlan

_ROUNDS = 8


class Values(Record):
    """One sensitive column, with a row for each patient and value."""

    table: Table
    column: Column
    person: Ints

    @cached_property
    def rule(self) -> Rule:
        rule = Rule.over(self.table, [self.column])  # k is the class's, though few of it may have a row here.
        return rule if self.table.plan.privacy.e is not None else replace(rule, limits=rule.limits._replace(k=1))

    def mark_shared(self, classes: Groups) -> Bools:
        """The classes in which all who have a value have the same disclosing one, whatever else they have."""
        known = np.flatnonzero((self.column.codes != self.column.blank) & classes.kept[self.person])
        person, codes, found = self.person[known], self.column.codes[known], np.zeros(classes.count, bool)
        group = classes.labels[person]
        pair = combine([group, codes])
        everyone = np.bincount(pair)[pair] == count_people(group, person, classes.count)[group]
        found[group[everyone & disclosing(self.table, self.column)[codes]]] = True
        return found

    def mark_failing(self, classes: Groups) -> Bools:
        group, found = classes.labels[self.person], np.zeros(classes.count, bool)
        if (own := Groups.of(group)).count:
            found[group[own.kept & ~self.rule.passing(own)[own.of_row]]] = True
        return found | self.mark_shared(classes) if self.table.plan.forbids_shared_values else found


def list_values(cohort: Cohort, kept: Mapping[str, Bools] | None = None) -> Iterator[Values]:
    for name, table in cohort.tables.items():
        some = np.flatnonzero((kept or cohort.every_row())[name])
        for column in table.sensitive if len(some) else ():
            rows = some[row_with_each(combine([cohort.owners[name][some], column.codes[some]]))]
            yield Values(table, column.take(rows), cohort.owners[name][rows])


def asks_of_values(plan: TablePlan) -> bool:
    return bool({"l", "t", "e", "no_homogeneity"} & {*plan.privacy.rules})


def diversify(secrets: Sequence[Values], points: Points, classes: Groups) -> Groups:
    """Merges the classes of patients until each passes. Those who are suppressed stay so."""
    for attempt in range(_ROUNDS + 1):
        classes = classes if attempt < _ROUNDS else Groups(np.minimum(classes.labels, 0))
        if not (failing := [each for each in secrets if each.mark_failing(classes).any()]):
            return classes
        for each in failing:
            classes = _merge(each, points, classes)
    raise RuleNotMet(
        f'The rule cannot be met: even as one class, the patients fail it in "{failing[0].column.name}".',
        remedy="Relax l, t, e or no_homogeneity, list the values that matter under disclosing, or take the column "
        "out of sensitive.",
    )


def _merge(values: Values, points: Points, classes: Groups) -> Groups:
    rows = np.flatnonzero(classes.kept[values.person])
    group, into = classes.labels[values.person[rows]], np.append(np.arange(classes.count), SUPPRESSED)
    merged = merge_failing(points.take(values.person[rows]), values.rule.take(rows), Groups.of(group))[0]
    into[group] = classes.count + merged.labels
    classes = Groups.of(into[classes.labels])
    people = np.flatnonzero(classes.kept)  # What is left is a value that all share beside others.
    labels = np.where(values.mark_failing(classes)[classes.labels], SUPPRESSED, classes.labels)
    labels[people] = adopt(points.take(people), Groups.of(labels[people])).labels
    return Groups(np.where(classes.kept, labels, SUPPRESSED))
