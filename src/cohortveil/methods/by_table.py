"""Lifts a method for one table to a cohort: each table is recoded by its own, and all keep the same people."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from cohortveil.cohort import Bools, Cohort, Ints, Table
from cohortveil.grouping import SUPPRESSED, Groups, Recoding, Rewrite, written_classes
from cohortveil.grouping.rule import suppression_budget
from cohortveil.methods import method_of
from cohortveil.methods.actions import Actions, Keys, prepare_actions
from cohortveil.methods.base import ClassOptions, Method, Options, Randomness
from cohortveil.methods.overall_limit import within_overall_risk
from cohortveil.methods.planning import options_of
from cohortveil.methods.population_limit import run_within_population_risk
from cohortveil.methods.remaining import Remaining
from cohortveil.runtime import Record, RuleNotMet
from cohortveil.spec import about_table, with_privacy

_ROUNDS_OF_SUPPRESSION = 4


class Part(Record):
    whole: Table
    sample: Ints
    table: Table
    method: Method[Any]
    options: Options
    actions: Actions


def prepare_parts(whole: Cohort, left: Remaining, keys: Keys) -> dict[str, Part]:
    return {
        name: Part(
            whole.tables[name],
            left.rows[name],
            table,
            method_of(table.plan),
            options_of(table.plan),
            prepare_actions(table, keys),
        )
        for name, table in left.list_tables().items()
    }


def recode_parts(parts: Mapping[str, Part], randomness: Randomness) -> dict[str, Recoding]:
    """Where tables join, a person who loses a row goes from them all. That may leave a class short, so it is run again.

    All tables draw on one allowance of people. The last round has none, so it ends with the same people everywhere.
    """
    cohort = Cohort({name: part.table for name, part in parts.items()})
    gone, budget = np.zeros(cohort.people, bool), suppression_budget(cohort.first)
    found: dict[str, Recoding] = {}
    for allowed in [*[budget] * _ROUNDS_OF_SUPPRESSION, 0] if cohort.plan.has_joins else [budget]:
        for name, part in parts.items():
            left = ~gone[cohort.owners[name]]
            if name not in found or (found[name].groups.kept != left).any():
                with about_table(part.table.plan):
                    found[name] = run_on(part, left, max(allowed - int(gone.sum()), 0), randomness)
                gone[cohort.owners[name][~found[name].groups.kept]] = True
    return found


def finish_part(part: Part, recoding: Recoding, randomness: Randomness) -> Recoding:
    """With the columns that have an action, and any shuffling."""
    rewrites = part.actions.finish(recoding)
    if isinstance(part.options, ClassOptions) and part.options.permute:
        rewrites |= _permute(part.table, recoding, randomness)
    return replace(recoding, columns=rewrites)


def _permute(table: Table, recoding: Recoding, randomness: Randomness) -> dict[str, Rewrite]:
    """A row's sensitive values move together, to a random row of its class."""
    classes = written_classes(table, recoding).labels
    source = np.empty(table.rows, np.int64)
    source[np.argsort(classes, kind="stable")] = np.lexsort((randomness.secret.random(table.rows), classes))
    change = "A true value of some row of the same class, shuffled. Its links with kept columns are broken."
    return {column.name: Rewrite(column.labels, change, at=column.packed[source]) for column in table.sensitive}


def run_on(part: Part, left: Bools, allowed: int, randomness: Randomness) -> Recoding:
    """The method sees the rows that are `left`, and may suppress so many people. The others count as suppressed."""
    if not left.any():
        raise RuleNotMet("Everyone in this table was suppressed in another.", remedy="Lower max_suppression.")
    table, sample = (
        (part.table, part.sample) if left.all() else (part.table.take(np.flatnonzero(left)), part.sample[left])
    )
    if allowed != suppression_budget(table):
        table = replace(table, plan=with_privacy(table.plan, max_suppression=min(allowed / table.people, 1.0)))
    found = Recoding(Groups(np.zeros_like(sample)), {})
    if table.quasi:
        found = run_within_population_risk(
            within_overall_risk(part.method), part.whole, sample, table, part.options, randomness
        )
    if left.all():
        return found
    place = np.maximum(np.cumsum(left) - 1, 0)
    columns = {name: rewrite.take(place) for name, rewrite in found.columns.items()}
    return replace(found, groups=Groups(np.where(left, found.groups.labels[place], SUPPRESSED)), columns=columns)
