"""The risk of a data set, counted as a release counts it: by whole patients, or else by the rows of its one table."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cohortveil.check.results import Known
from cohortveil.cohort import Bands, Bools, Cohort, Ints
from cohortveil.grouping import Groups
from cohortveil.grouping.diversity import list_values
from cohortveil.risk.assess import assess_patients, assess_table
from cohortveil.risk.known import measure_known
from cohortveil.risk.results import Assessment
from cohortveil.risk.shown import class_patients, show_cohort
from cohortveil.risk.vulnerable import at_risk_of_linkage, find_vulnerable
from cohortveil.spec import FIRST, with_privacy
from cohortveil.spec.thresholds import HOMOGENEITY


def assess(seen: Cohort, bands: Sequence[Bands]) -> Assessment:
    return assess_patients(seen, bands) if seen.plan.whole_patients else assess_table(seen.first, bands)


def size_classes(seen: Cohort) -> Ints:
    """For each row of the first table, the people in its class."""
    table = seen.first
    classes = class_patients(show_cohort(seen))[table.person] if seen.plan.whole_patients else table.classes
    return table.count_people(classes)[classes]


def mark_vulnerable(seen: Cohort) -> dict[str, Bools]:
    """For each kind of attack, the rows of the first table that are open to it."""
    if not seen.plan.whole_patients:
        return find_vulnerable(seen.first)
    classes = Groups(class_patients(show_cohort(seen)))
    shared = np.any([np.zeros(classes.count, bool), *(each.mark_shared(classes) for each in list_values(seen))], axis=0)
    of_row = classes.labels[seen.first.person]
    return at_risk_of_linkage(1 / classes.sizes[of_row]) | {HOMOGENEITY: shared[of_row]}


def take_rows(seen: Cohort, rows: Ints) -> Cohort:
    """These rows of the first table, and their people's rows in each other table that has any."""
    people = np.bincount(seen.first.person[rows], minlength=seen.people) > 0
    found = {name: np.flatnonzero(people[owners]) for name, owners in seen.owners.items()} | {FIRST: rows}
    return replace(seen, tables={name: seen.tables[name].take(own) for name, own in found.items() if len(own)})


def measure_crowds(whole: Cohort, seen: Cohort, k: int) -> tuple[Known, ...]:
    """`known` over the steward's facts and under her k, whatever this data set's own rule is."""
    tables = []
    for table in show_cohort(seen):
        plan = whole.tables[table.plan.name].plan
        names = [name for name in (*plan.roles.facts, *plan.released_identifiers) if name in table.cells.columns]
        tables.append(table._replace(cells=table.cells.select(*names), plan=with_privacy(table.plan, k=k)))
    return measure_known(tables)
