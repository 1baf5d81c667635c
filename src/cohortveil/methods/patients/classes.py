"""Forms classes of patients, by running a method for rows on a table that has one row for each patient.

All her rows then get her class's labels, so her set of quasi-identifiers is the same as everyone else's there.
"""

from dataclasses import replace

import numpy as np
import polars as pl

from cohortveil.cohort import Cohort, Column, Hierarchy, Ints, Table, combine, row_with_each
from cohortveil.cohort.kinds import as_category
from cohortveil.grouping import SUPPRESSED, Groups, Rule
from cohortveil.grouping.diversity import asks_of_values, diversify, list_values
from cohortveil.grouping.points import Points
from cohortveil.grouping.recode import centres
from cohortveil.grouping.repair import dissolve_failing
from cohortveil.grouping.writing import Writing
from cohortveil.spec import FIRST, ColumnSpec, Privacy
from cohortveil.spec.columns import Roles
from cohortveil.storage.cells import Cells

_SEVERAL, _TABLES = "(several)", "(tables)"
_APART = 100.0


def list_quasi_tables(cohort: Cohort) -> list[str]:
    return [name for name, table in cohort.tables.items() if table.quasi and table.rows]


def mark_presence(cohort: Cohort) -> Ints:
    """A number for each person, the same for those who have rows in the same tables with quasi-identifiers."""
    return combine(np.minimum(cohort.count_rows(name), 1) for name in list_quasi_tables(cohort))


def is_one_row_each(cohort: Cohort) -> bool:
    """Whether the quasi-identifiers are the patients' own, with nothing to sum up."""
    return list_quasi_tables(cohort) == [FIRST] and cohort.first.rows == cohort.people


def list_people(cohort: Cohort, writing: Writing) -> Table:
    """The table that the method is given. It has the sensitive columns of which each patient has one value."""
    first, quasi, settings, hierarchies = cohort.first, [], {}, dict[str, Hierarchy]()
    for name in list_quasi_tables(cohort):
        table = cohort.tables[name]
        for column in table.quasi:
            own, hierarchy = _sum_up(table, column, cohort.owners[name], cohort.people, writing)
            quasi.append(replace(own, name=(new := table.plan.qualify(column.name))))
            settings[new] = table.plan.column(column.name)
            hierarchies |= {new: hierarchy} if hierarchy else {}
    if (presence := mark_presence(cohort)).any():
        quasi.append(as_category(pl.Series(_TABLES, presence).cast(pl.String)))
        settings[_TABLES] = ColumnSpec(type="category", weight=_APART, truthful=True)
    rows = row_with_each(first.person)
    sensitive = tuple(column.take(rows) for column in first.sensitive if first.rows == cohort.people)
    names = {role: tuple(column.name for column in own) for role, own in (("quasi", quasi), ("sensitive", sensitive))}
    rules = () if sensitive else ("l", "t", "e", "no_homogeneity")
    privacy = Privacy.model_validate(first.plan.privacy.values_without([*rules, "knows", "max_suppression"]))
    changes = {"roles": Roles(person=first.plan.roles.person, **names), "columns": first.plan.columns | settings}
    return Table(
        Cells.of(column.text() for column in (*quasi, *sensitive)),
        first.plan.model_copy(
            update=changes | {"privacy": privacy.replace(k=first.plan.privacy.k), "whole_patients": False}
        ),
        first.origin.take(rows),
        tuple(quasi),
        sensitive,
        np.arange(cohort.people),
        hierarchies={**first.hierarchies, **hierarchies},
    )


def _sum_up(
    table: Table, column: Column, owners: Ints, people: int, writing: Writing
) -> tuple[Column, Hierarchy | None]:
    """Each person's mean or mode. Those whose category could only be withheld share one of their own."""
    rows, hierarchy = Groups.of(owners), table.hierarchies.get(column.name)
    codes, present = np.full(people, column.mode), np.unique(owners)
    codes[present] = column.codes[rows.order] if rows.count == table.rows else column.code_of(centres(column, rows))
    broadest = hierarchy.nodes[-2][hierarchy.leaf] if hierarchy else np.arange(len(column.values))
    if (
        column.ordered
        or not writing.is_truthful(table, column)
        or not (mixed := rows.mixed(broadest[column.codes])).any()
    ):
        return replace(column, packed=codes, whole=None), hierarchy
    codes += 1
    codes[present[mixed]] = 0
    labels = pl.concat([pl.Series(column.labels.name, [_SEVERAL]), column.labels])
    if hierarchy:
        levels = [level.extend_constant(_SEVERAL, 1) for level in hierarchy.labels[:-1]]
        top = hierarchy.labels[-1].extend_constant(hierarchy.labels[-1][0], 1)
        hierarchy = Hierarchy((*levels, top), np.append(len(top) - 1, hierarchy.leaf))
    return Column(column.name, "category", codes, labels, np.append(0, column.values + 1)), hierarchy


def mend_classes(cohort: Cohort, points: Points, classes: Groups) -> Groups:
    """Each then has k patients with rows in the same tables, and meets the rules on their sensitive values."""
    plan, presence, labels = cohort.first.plan, mark_presence(cohort), np.zeros(cohort.people, np.int64)
    secrets = list(list_values(cohort)) if asks_of_values(plan) else []
    for alike in range(presence.max() + 1):
        people, own = np.flatnonzero(presence == alike), np.full(cohort.people, SUPPRESSED)
        rule = Rule.at_least(plan.privacy.k or 1, len(people))
        own[people] = dissolve_failing(points.take(people), rule, Groups.of(classes.labels[people])).labels
        labels[people] = diversify(secrets, points, Groups(own)).labels[people]
    return Groups(combine([presence, labels]))
