"""Gives each table of a release its method and its rows, and runs them so that all tables keep the same people."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cohortveil.core.errors import RuleNotMet
from cohortveil.core.layout import FIRST
from cohortveil.core.linked import about_table, table_specs
from cohortveil.core.spec import Spec, with_privacy
from cohortveil.groups.loss import written_classes
from cohortveil.groups.partition import SUPPRESSED, Groups
from cohortveil.groups.recode import Recoding, Rewrite
from cohortveil.groups.rule import suppression_budget
from cohortveil.methods import method_of
from cohortveil.methods.actions import Actions, linking_keys, prepare_actions
from cohortveil.methods.base import Chance, ClassOptions, Method, Options
from cohortveil.study.linked.reading import rows_of_people
from cohortveil.study.linked.rules import require_linkable
from cohortveil.study.releasing.population import run_within_population_risk
from cohortveil.study.releasing.settings import require_something_to_act_on
from cohortveil.study.releasing.share import require_formats_fit
from cohortveil.table.codes import Ints, rank_labels, row_with_each
from cohortveil.table.table import Table

Methods = Mapping[str, tuple[Method[Any], Options]]

_ROUNDS_OF_SUPPRESSION = 4


@dataclass(frozen=True, repr=False, eq=False)
class Part:
    whole: Table
    sample: Ints
    table: Table
    method: Method[Any]
    options: Options
    actions: Actions


def accepted(spec: Spec) -> tuple[Spec, Methods]:
    """The spec as its method settles it, and each table's method. All that needs no table is refused here."""
    require_linkable(spec)
    methods = {}
    for name, own in table_specs(spec).items():
        with about_table(spec, name):
            method = method_of(own)
            methods[name] = method, method.accept(own) if name == FIRST or own.roles.quasi else Options()
    method, options = methods[FIRST]
    return method.settle(spec, options), methods


def prepare(tables: Mapping[str, Table], methods: Methods, spec: Spec, chance: Chance) -> dict[str, Part]:
    """The first table's method draws the people. Whatever would stop the work stops it here, before any search."""
    keys = linking_keys(spec) if spec.tables else None
    parts: dict[str, Part] = {}
    for name, whole in tables.items():
        method, options = methods[name]
        with about_table(spec, name):
            require_something_to_act_on(whole, method, options)
            sample = rows_of_people(whole, parts[FIRST].table) if parts else method.choose(whole, options, chance)
            table = whole if len(sample) == whole.rows else whole.take(sample)
            require_formats_fit(table)
            parts[name] = Part(whole, sample, table, method, options, prepare_actions(table, keys))
    return parts


def recode(parts: Mapping[str, Part], spec: Spec, chance: Chance) -> dict[str, Recoding]:
    if spec.tables:
        found = _together(parts, spec, chance)
    else:
        part = parts[FIRST]
        found = {
            FIRST: run_within_population_risk(part.method, part.whole, part.sample, part.table, part.options, chance)
        }
    return {name: _finished(part, found[name], chance) for name, part in parts.items()}


def _finished(part: Part, recoding: Recoding, chance: Chance) -> Recoding:
    rewrites = part.actions.finish(recoding)
    if isinstance(part.options, ClassOptions) and part.options.permute:
        rewrites |= _permuted(part.table, recoding, chance)
    return replace(recoding, columns=rewrites)


def _permuted(table: Table, recoding: Recoding, chance: Chance) -> dict[str, Rewrite]:
    """A row's sensitive values move together, to a random row of its class."""
    classes = written_classes(table, recoding).labels
    source = np.empty(table.rows, np.int64)
    source[np.argsort(classes, kind="stable")] = np.lexsort((chance.secret.random(table.rows), classes))
    change = "A true value of some row of the same class, shuffled. Its links with kept columns are broken."
    return {column.name: Rewrite(column.labels, change, at=column.packed[source]) for column in table.sensitive}


def _together(parts: Mapping[str, Part], spec: Spec, chance: Chance) -> dict[str, Recoding]:
    """A person who loses a row goes from every table, which may leave a class there short; so that one is run again.

    All tables draw on one allowance of people. The last round has none, so it ends with the same people everywhere.
    """
    first = parts[FIRST].table
    names = first.person_names().gather(row_with_each(first.person))
    owners = {name: rank_labels(part.table.person_names(), names) for name, part in parts.items()}
    gone = np.zeros(first.people, bool)
    found: dict[str, Recoding] = {}
    for allowed in [*[suppression_budget(first)] * _ROUNDS_OF_SUPPRESSION, 0]:
        for name, part in parts.items():
            left = ~gone[owners[name]]
            if name not in found or (found[name].groups.kept != left).any():
                with about_table(spec, name):
                    found[name] = _run_on(part, np.flatnonzero(left), max(allowed - int(gone.sum()), 0), chance)
                gone[owners[name][~found[name].groups.kept]] = True
    return found


def _run_on(part: Part, rows: Ints, allowed: int, chance: Chance) -> Recoding:
    """The method sees these rows, and may suppress so many people. The table's other rows count as suppressed."""
    if not len(rows):
        raise RuleNotMet("Everyone in this table was suppressed in another.", remedy="Lower max_suppression.")
    table = part.table.take(rows)
    table = replace(table, spec=with_privacy(table.spec, max_suppression=min(allowed / table.people, 1.0)))
    found = part.method.run(table, part.options, chance) if table.quasi else Recoding(Groups(np.zeros_like(rows)), {})
    labels, place = np.full(part.table.rows, SUPPRESSED), np.zeros(part.table.rows, np.int64)
    labels[rows], place[rows] = found.groups.labels, np.arange(len(rows))
    columns = {name: rewrite.take(place) for name, rewrite in found.columns.items()}
    return replace(found, groups=Groups(labels), columns=columns)
