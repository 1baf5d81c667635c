"""Finds the facts that describe one thing, such as a code and its name, and gives each such bundle one tree.

Whoever knows one of them knows the others. Labelled apart, each would show what another withholds.
"""

from collections.abc import Collection, Sequence

import numpy as np

from cohortveil.cohort import Column, Ints, Table, combine
from cohortveil.cohort.codes import Packed, pack, row_with_each
from cohortveil.runtime import Record

_ROWS_COMPARED, _CELLS_COMPARED = 20_000, 10**8
_MOST_EXCEPTIONS, _LEAST_EVIDENCE = 0.02, 15
_MOST_FOR_LABELS, _EVIDENCE_FOR_LABELS, _FEW_VALUES = 0.45, 100, 8
"""A label that only mostly follows from another still tells which of the rows that withhold that one have it."""
_IN_STEP = 0.98
_SPARED = 100.0


class Bundle(Record):
    """One fact, as an attacker knows it."""

    columns: tuple[Column, ...]
    leaf: Packed
    """Each row's. The leaves under one node are next to each other."""
    layers: list[Ints]
    """Each leaf's node in each layer, from the broadest. The last layer tells every leaf apart."""
    ordered: bool
    """Whether the last layer may be cut anywhere."""
    weight: float


def bundle_facts(table: Table, alone: Collection[str] = ()) -> list[Bundle]:
    """The weightiest come first. The columns named `alone` join no other, so none may follow from another."""
    if table.bundled is not None:
        return [_plant(table, [table.typed[name] for name in names]) for names in table.bundled]
    if not (table.facts and table.rows):
        return []
    (follows, hints), names = _find_related(table.facts, table), [column.name for column in table.facts]
    for at, name in enumerate(names):
        follows[at] |= [other == table.plan.column(name).goes_with for other in names]
    free = np.array([name not in alone for name in names])
    for one, other in np.argwhere((follows | follows.T) & ~free[:, None] & ~np.eye(len(names), dtype=bool)):
        raise table.plan.refuse(
            "roles",
            f'"{names[other]}" and the sensitive fact "{names[one]}" describe one thing, so knowing one tells of the '
            "other, which l and no_homogeneity forbid.",
            "List the broader of the two under identifier to leave it out; the researcher can look it up.",
        )
    part = _join((follows | hints) & free & free[:, None])
    groups = [[column for column, own in zip(table.facts, part, strict=True) if own == at] for at in np.unique(part)]
    return sorted((_plant(table, group) for group in groups), key=lambda bundle: -bundle.weight)


def weight_of(table: Table, name: str) -> float:
    """The task's target is spared before all else."""
    task = table.plan.task
    return table.plan.column(name).weight * (_SPARED if task and task.target == name else 1)


def _find_related(facts: Sequence[Column], table: Table) -> tuple[np.ndarray, np.ndarray]:
    """For each pair, whether the second follows from the first; and whether it mostly does.

    One row of each of some people is looked at.
    """
    most = int(np.clip(_CELLS_COMPARED // max(len(facts), 1) ** 2, 500, _ROWS_COMPARED))
    rows = np.random.default_rng(0).permutation(row_with_each(table.person))[:most]
    codes = np.array([column.packed[rows] for column in facts], np.int32).reshape(len(facts), len(rows))
    differ = np.array([1 - ((np.bincount(own) / len(rows)) ** 2).sum() for own in codes])
    labels = np.array([not column.ordered or len(column.values) <= _FEW_VALUES for column in facts])
    related, hints = np.eye(len(facts), dtype=bool), np.eye(len(facts), dtype=bool)
    for at, own in enumerate(codes):
        order = np.argsort(own, kind="stable")
        pairs = np.flatnonzero(np.diff(own[order]) == 0)
        by_chance, found = len(pairs) * differ, (codes[:, order[pairs]] != codes[:, order[pairs + 1]]).sum(axis=1)
        related[at] |= (by_chance >= _LEAST_EVIDENCE) & (found <= _MOST_EXCEPTIONS * by_chance)
        hints[at] |= labels[at] & labels & (by_chance >= _EVIDENCE_FOR_LABELS) & (found < _MOST_FOR_LABELS * by_chance)
    fine = [at for at, column in enumerate(facts) if column.ordered and len(np.unique(codes[at])) >= _LEAST_EVIDENCE]
    if len(fine) > 1:
        related[np.ix_(fine, fine)] |= _are_in_step([facts[at].values[codes[at]] for at in fine])
    return related, hints


def _are_in_step(values: Sequence[np.ndarray]) -> np.ndarray:
    """For each pair, whether they run in nearly one order over the rows that have both, as kilograms and pounds do."""
    known = (~np.isnan(values)).astype(np.float64)
    ranks = np.array([np.searchsorted(np.sort(own), own) for own in values]) * known
    both = np.maximum(known @ known.T, 1)
    means = ranks @ known.T / both
    variances = ranks**2 @ known.T / both - means**2
    covariances = ranks @ ranks.T / both - means * means.T
    return (both >= _LEAST_EVIDENCE) & (covariances**2 > _IN_STEP**2 * variances * variances.T + 1e-6)


def _join(related: np.ndarray) -> Ints:
    """A number for each column, the same for those that a chain of related pairs connects."""
    part = np.arange(len(related))
    for one, other in np.argwhere(related):
        part[part == part[other]] = part[one]
    return part


def _plant(table: Table, columns: Sequence[Column]) -> Bundle:
    """The layers of all the columns, with those of the fewest nodes on top. A result comes below its test."""
    item = columns[0].codes if len(columns) == 1 else combine(column.codes for column in columns)
    rows = row_with_each(item)
    leading = {table.plan.column(column.name).goes_with for column in columns}
    ranked = [
        (column.name not in leading, nodes[column.packed[rows]], cut and column.name not in leading)
        for column in columns
        for nodes, cut in _list_layers(table, column)
    ]
    layers = [layer[1:] for layer in sorted(ranked, key=lambda layer: (layer[0], len(np.unique(layer[1]))))]
    finest, ordered = layers[-1]
    nested: list[Ints] = []
    for nodes, cut in layers:
        if (
            not (cut and ordered) or nodes is finest or nodes.max() < _FEW_VALUES
        ):  # Of several numbers, the finest is cut for all.
            nested.append(combine([*nested[-1:], nodes]))
    each = row_with_each(nested[-1])
    weight = max(weight_of(table, column.name) for column in columns)
    return Bundle(tuple(columns), pack(nested[-1][item]), [nodes[each] for nodes in nested], ordered, weight)


def _list_layers(table: Table, column: Column) -> list[tuple[Ints, bool]]:
    """Each code's node in each layer, and whether that layer may be cut anywhere."""
    if hierarchy := table.hierarchies.get(column.name):
        return [(nodes[hierarchy.leaf], False) for nodes in hierarchy.nodes[-2::-1]]
    blank = [(np.isnan(column.values).astype(np.int64), False)] if column.ordered and column.blank >= 0 else []
    return [*blank, (np.arange(len(column.values)), column.ordered)]
