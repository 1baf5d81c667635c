"""A refresh where the promise is on each row's class: new rows form their own classes, or wait."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

import numpy as np

from cohortveil.cohort import Bools
from cohortveil.cohort.people import count_people
from cohortveil.grouping import SUPPRESSED, Groups, Rule
from cohortveil.methods.base import Randomness
from cohortveil.methods.by_table import Part, run_on
from cohortveil.methods.patients.classes import list_quasi_tables
from cohortveil.methods.series.earlier import mark_false
from cohortveil.methods.series.refreshed import Refreshed
from cohortveil.methods.time.order import fit_quasi_dates
from cohortveil.runtime import RuleNotMet
from cohortveil.spec import with_privacy
from cohortveil.text.notation import ANY


def refresh_rows(found: Refreshed, parts: Mapping[str, Part], randomness: Randomness) -> None:
    names = list_quasi_tables(found.cohort)
    for name in names:
        found.drop_false(name)
    for name in names:
        fresh = found.kept[name] & (found.matched[name].at < 0)
        fresh = _refill(found, name, fresh)
        with suppress(RuleNotMet):  # There are too few of them, or they are too alike.
            recoding = fit_quasi_dates(found.cohort, {name: run_on(parts[name], fresh, 0, randomness)}, ())[name]
            found.write(name, np.flatnonzero(fresh), recoding.take(np.flatnonzero(fresh)).columns)
        found.drop(name, next(iter(found.labels[name].values())).is_null().to_numpy())
    while failing := [(name, rows) for name in names if (rows := _mark_failing(found, name)).any()]:
        found.drop(*failing[0])


def _refill(found: Refreshed, name: str, fresh: Bools) -> Bools:
    """Gives a class that has fallen short k new patients who fit it. Returns the rows that are still to be placed."""
    table, k, classes = found.cohort.tables[name], found.earlier.k, found.number_classes(name)
    old, fresh = found.kept[name] & (found.matched[name].at >= 0), fresh.copy()
    people = count_people(classes[old], table.person[old])
    for short in np.flatnonzero((people > 0) & (people < k)):
        members, rows = np.flatnonzero(old & (classes == short)), np.flatnonzero(fresh)
        part, fits = table.take(rows), np.ones(len(rows), bool)
        labels = {column: own.gather(np.full(len(rows), members[0])) for column, own in found.labels[name].items()}
        for whole, column in zip(table.quasi, part.quasi, strict=True):
            codes, label = whole.codes[members], labels[column.name]
            within = (codes.min() <= column.codes) & (column.codes <= codes.max())
            fits &= (within if column.ordered else np.isin(column.codes, codes)) | (label == ANY).to_numpy()
            fits &= ~mark_false(part, column, label, found.earlier)
        chosen = fits & np.isin(part.person, np.unique(part.person[fits])[:k])
        if part.people_among(chosen) == k and not 0 < part.people_among(~chosen) < k:
            found.relabel(name, rows[chosen], {key: own.filter(chosen) for key, own in labels.items()})
            fresh[rows[chosen]] = False
    return fresh


def _mark_failing(found: Refreshed, name: str) -> Bools:
    """The rows of a class that fails the rule, and new rows that too few share with each other."""
    table, kept, classes = found.cohort.tables[name], found.kept[name], found.number_classes(name)
    if not (groups := Groups.of(np.where(kept, classes, SUPPRESSED))).count:
        return kept
    fresh, k = kept & (found.matched[name].at < 0), found.earlier.k
    few = count_people(classes[fresh], table.person[fresh], classes.max() + 1) < k
    rule = Rule.of(replace(table, plan=with_privacy(table.plan, k=k)), groups)
    return kept & (~rule.passing(groups)[groups.of_row] | (fresh & few[classes]))
