"""Linkage and homogeneity risk, overall and by subgroup, after Wei et al.

Classes are measured part by part. Parts give whole numbers and extremes, so no figure depends on how they were cut.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from math import fsum
from typing import NamedTuple

import numpy as np

from cohortveil.cohort import Bands, Bools, Cohort, Column, Ints, Table, combine, row_with_each
from cohortveil.grouping import Groups
from cohortveil.grouping.diversity import list_values
from cohortveil.risk.disclosure import Leaks, leaks_of, measure_disclosure
from cohortveil.risk.kept import SingledOut, count_singled_out
from cohortveil.risk.results import Assessment, Subgroup
from cohortveil.risk.shown import class_patients, show_cohort
from cohortveil.risk.vulnerable import at_risk_of_linkage
from cohortveil.spec import THRESHOLDS

_STATES = 2 * (len(THRESHOLDS) + 1)


class Classes(NamedTuple):
    """Whole classes: some of a table's, or all."""

    groups: Groups
    people: Ints
    most: Ints
    """The most rows that one person has in each."""


class Exposure(NamedTuple):
    classes: Counter[int]
    rows: Counter[int]
    """Both by the people in the class."""
    homogeneous: int
    largest_share: float
    leaks: list[Leaks]
    bands: list[Ints]
    """Rows by band, by how many thresholds their risk is above, and by whether their class is homogeneous."""


def assess_table(table: Table, bands: Sequence[Bands], hiding: Ints | None = None) -> Assessment:
    """`bands` put this table's rows in subgroups; for a release they come from the original values.

    `hiding` are the groups that sensitive values hide in, where those are not the classes.
    """
    groups = Groups(table.classes)
    classes = Classes(groups, table.count_people(groups.labels), _most_rows(table, groups))
    found = measure_exposure(table, table.sensitive, classes, bands, None if hiding is None else Groups(hiding))
    return make_assessment(
        table, [found], bands, count_singled_out(table, groups, table.sensitive if hiding is None else ())
    )


def assess_patients(cohort: Cohort, bands: Sequence[Bands]) -> Assessment:
    """By the patients' classes and their sensitive values in all the tables. Rows are those of the first."""
    table, patients = cohort.first, Groups(class_patients(show_cohort(cohort)))
    groups, secrets = Groups(patients.labels[table.person]), list(list_values(cohort))
    found = [
        (leaks_of(each.table, each.column, Groups.of(patients.labels[each.person]))[0], each.mark_shared(patients))
        for each in secrets
    ]
    exposure = _expose(found, Classes(groups, patients.sizes, _most_rows(table, groups)), bands, groups)
    named = tuple(replace(each.column, name=each.table.plan.qualify(each.column.name)) for each in secrets)
    alone = count_singled_out(table, groups, table.sensitive)
    return make_assessment(replace(table, sensitive=named), [exposure], bands, alone)


def measure_exposure(
    table: Table, sensitive: Sequence[Column], classes: Classes, bands: Sequence[Bands], hiding: Groups | None = None
) -> Exposure:
    """`sensitive` and `bands` are over the rows of these classes. Of the table, no row is read."""
    hiding = hiding or classes.groups
    return _expose([leaks_of(table, column, hiding) for column in sensitive], classes, bands, hiding)


def _expose(found: Sequence[tuple[Leaks, Bools]], classes: Classes, bands: Sequence[Bands], hiding: Groups) -> Exposure:
    groups = classes.groups
    homogeneous = np.any([np.zeros(hiding.count, bool), *(flags for _, flags in found)], axis=0)
    above = np.sum(list(at_risk_of_linkage(1 / classes.people).values()), axis=0)
    state = (2 * above)[groups.labels] + homogeneous[hiding.labels]
    sizes, of_class, counts = np.unique(classes.people, return_inverse=True, return_counts=True)
    rows = np.bincount(of_class, groups.sizes).astype(np.int64)
    tables = (np.bincount(each.of_row * _STATES + state, groups.weights, len(each.names) * _STATES) for each in bands)
    return Exposure(
        classes=Counter(dict(zip(sizes.tolist(), counts.tolist(), strict=True))),
        rows=Counter(dict(zip(sizes.tolist(), rows.tolist(), strict=True))),
        homogeneous=int(hiding.sizes[homogeneous].sum()),
        largest_share=float((classes.most / groups.sizes).max()),
        leaks=[leaks for leaks, _ in found],
        bands=[counted.astype(np.int64).reshape(-1, _STATES // 2, 2) for counted in tables],
    )


def make_assessment(table: Table, parts: Sequence[Exposure], bands: Sequence[Bands], kept: SingledOut) -> Assessment:
    classes, rows = (sum(counts, Counter[int]()) for counts in zip(*(part[:2] for part in parts), strict=True))
    sizes, counts = np.array(list(rows.items())).T
    risk = fsum(counts / sizes) / table.rows
    leaks = list(zip(*(part.leaks for part in parts), strict=True))
    by_band = (np.sum(each, axis=0) for each in zip(*(part.bands for part in parts), strict=True))
    return Assessment(
        rows=table.rows,
        people=table.people,
        unit=table.unit,
        classes=classes.total(),
        k=min(classes),
        uniques=classes[1],
        at_risk={threshold: int(counts[flags].sum()) for threshold, flags in at_risk_of_linkage(1 / sizes).items()},
        average_risk=risk,
        homogeneous=sum(part.homogeneous for part in parts),
        l=min((part.known.distinct for column in leaks for part in column if part.known), default=None),
        t=max((part.distance for column in leaks for part in column), default=None),
        unique_with_kept=kept.together,
        unique_with_column=kept.by_column,
        largest_share=max(part.largest_share for part in parts),
        privacy=1 - risk,
        disclosure=tuple(filter(None, map(measure_disclosure, table.sensitive, leaks))),
        subgroups=tuple(subgroup for found in map(_subgroups, bands, by_band) for subgroup in found),
        notes=(*table.notes, *table.caveats),
    )


def _subgroups(bands: Bands, counts: Ints) -> list[Subgroup]:
    return [
        Subgroup(
            column=bands.column,
            band=name,
            rows=int(rows.sum()),
            people=int(people),
            at_risk=int(rows[-1].sum()),
            at_risk_by_threshold={threshold: int(rows[at + 1 :].sum()) for at, threshold in enumerate(THRESHOLDS)},
            homogeneous=int(rows[:, 1].sum()),
        )
        for name, people, rows in zip(bands.names, bands.people, counts, strict=True)
    ]


def _most_rows(table: Table, groups: Groups) -> Ints:
    most = np.ones(groups.count, np.int64)
    if table.people < table.rows:
        visit = combine([groups.labels, table.person])
        np.maximum.at(most, groups.labels[row_with_each(visit)], np.bincount(visit))
    return most
