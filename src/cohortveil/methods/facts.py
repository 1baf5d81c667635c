"""Makes a method that forms classes protect facts too, and chooses how large its classes should be for that."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import wraps
from typing import Any

import numpy as np

from cohortveil.cohort import Column, Floats, Ints, Table, combine
from cohortveil.grouping import SUPPRESSED, Groups, Recoding, Rule, to_points, written_classes
from cohortveil.grouping.blocks import find_blocks, promise_of
from cohortveil.grouping.bundles import Bundle, bundle_facts
from cohortveil.grouping.labels import label_facts
from cohortveil.grouping.loss import row_losses, stands_for
from cohortveil.grouping.recode import recode
from cohortveil.grouping.repair import dissolve_failing
from cohortveil.grouping.writing import Writing
from cohortveil.methods.base import O, Randomness, Run
from cohortveil.runtime import Record, RuleNotMet, announce
from cohortveil.runtime.progress import listening
from cohortveil.spec import with_privacy
from cohortveil.text.mask import SMALL_GROUP
from cohortveil.utility.information import entropy, mutual_information, tell_apart

_GROWTH = 3
_QUASI_SHARE = 0.25
"""The quasi-identifiers together count for at least this share of the facts together, however many those are."""
_PEOPLE_A_SIZE, _LARGEST_TRIED = 1000, 4000
_LEAST_BITS = 0.5
"""A column that tells less counts for less than a whole one."""
_MOST_WEIGHT = 4.0
_MOST_SPARED = 0.1
"""Of the rows. Giving more of them classes by one column alone would cost the other columns too much."""


def with_facts(run: Run[O], writing_of: Callable[[O], Writing], regroups: Callable[[O], bool]) -> Run[O]:
    """Guarantees: every crowd meets k, distinct l and `no_homogeneity`, and no category is made false.

    Assumes: an attacker knows one row's quasi-identifiers and `knows` of its facts.
    Leaves open: one who knows more, or who draws on a likeness between facts that are not bundled.

    A method that `regroups` writes any classes, so a subgroup that large ones would hide may be given its own.
    """

    @wraps(run)
    def protecting(table: Table, options: O, randomness: Randomness) -> Recoding:
        if not table.facts or table.people < (table.plan.privacy.k or 1):  # The method says why that cannot be.
            return run(table, options, randomness)
        promise, writing, bundles = promise_of(table), writing_of(options), find_bundles(table)

        def at(k: int) -> Recoding:
            found = run(replace(table, plan=with_privacy(table.plan, k=k)), options, randomness)
            return _spare_subgroups(table, found, writing) if regroups(options) and k > promise.k else found

        recoding = _choose_classes(table, at, _FactsKept.of(table, bundles, randomness.search))
        return label_classes(table, recoding, written_classes(table, recoding), bundles, writing, randomness.search)

    return protecting


def find_bundles(table: Table) -> list[Bundle]:
    return bundle_facts(table, table.plan.roles.sensitive if promise_of(table).asks_diversity else ())


def label_classes(
    table: Table,
    recoding: Recoding,
    classes: Groups,
    bundles: Sequence[Bundle],
    writing: Writing,
    rng: np.random.Generator,
) -> Recoding:
    """The recoding with its facts, for classes that each meet the rule."""
    blocks = find_blocks(table, bundles, classes, rng)
    together = [[column.name for column in each.columns] for each in bundles if each.columns[1:]]
    recoding = replace(recoding, figures={**recoding.figures, "together": together})
    return label_facts(table, recoding, bundles, blocks, writing.values)


class _FactsKept(Record):
    """How many facts' worth a row keeps, by the size of its class."""

    sizes: Ints
    kept: Floats
    whole: float

    @classmethod
    def of(cls, table: Table, bundles: Sequence[Bundle], rng: np.random.Generator) -> "_FactsKept":
        """Measured on classes of people drawn at random. Their diversity is left aside."""
        k, part = table.plan.privacy.k or 1, replace(table, quasi=(), facts=(), sensitive=())
        most = min(table.people, max(_LARGEST_TRIED, _GROWTH * k))
        sizes = np.unique(np.minimum(k * _GROWTH ** np.arange(int(np.log(most / k) / np.log(_GROWTH)) + 2), most))
        rows, size_of_row, classes = _draw_classes(table, sizes, rng)
        drawn = [replace(bundle, leaf=bundle.leaf[rows]) for bundle in bundles]
        with listening(lambda *_: None):
            blocks = find_blocks(part.take(rows), drawn, classes, rng)
        total, whole = np.zeros(len(sizes)), 0.0
        for bundle, block in zip(drawn, blocks, strict=True):
            leaf, weight = combine([bundle.leaf]), min(bundle.weight, _MOST_WEIGHT)
            gained = tell_apart(leaf, combine([block])) - tell_apart(leaf, classes.labels)
            bits = np.append(np.bincount(size_of_row, gained) / np.bincount(size_of_row), entropy(leaf))
            worth = 1 - 0.5**bits if bundle.ordered else bits  # Each bit of a number halves what is left of its error.
            # A category of many values counts for more than a flag, by the root of its bits.
            worth *= weight / max(worth[-1], _LEAST_BITS) ** (1 if bundle.ordered else 0.5)
            total, whole = total + worth[:-1], whole + worth[-1]
        return cls(sizes, np.maximum.accumulate(total), whole)

    def __call__(self, people: Any) -> Any:
        return np.interp(np.log(people), np.log(self.sizes), self.kept)


def _draw_classes(table: Table, sizes: Ints, rng: np.random.Generator) -> tuple[Ints, Ints, Groups]:
    """Rows for some classes of each size, which of the sizes each row is for, and the classes."""
    place, rows, labels = rng.permutation(table.people)[table.person], [], []
    for size in sizes:
        rows.append(np.flatnonzero(place < max(min(_PEOPLE_A_SIZE, table.people) // size, 1) * size))
        labels.append(place[rows[-1]] // size)
    size_of_row = np.repeat(np.arange(len(sizes)), [len(own) for own in rows])
    return np.concatenate(rows), size_of_row, Groups(combine([size_of_row, np.concatenate(labels)]))


def _choose_classes(table: Table, run_at: Callable[[int], Recoding], facts_kept: _FactsKept) -> Recoding:
    """Raises the least size of a class while the facts gain more by that than the quasi-identifiers lose."""
    size, best, most = table.plan.privacy.k or 1, None, -np.inf
    worth = max(1, _QUASI_SHARE * facts_kept.whole / len(table.quasi))
    while True:
        announce("Choosing the size of the classes")
        try:
            with listening(lambda *_: None):
                found = run_at(size)
        except RuleNotMet:
            if best is None:
                raise
            return best
        classes = written_classes(table, found)
        quasi = worth * sum(_weigh_quasi(table, column, found, classes) for column in table.quasi)
        people = Rule.of(table).people_in(classes)
        score = quasi + (classes.sizes * facts_kept(people)).sum() / table.rows
        if best is not None and score < most - 1e-9:
            return best
        if best is None or score > most + 1e-9:
            best, most = replace(found, figures={**found.figures, "class_size": size}), score
        if classes.count == 1 or size >= table.people or quasi + facts_kept.kept[-1] <= most:
            return best
        size = min(_GROWTH * max(size, int(people.min())), table.people)


def _weigh_quasi(table: Table, column: Column, found: Recoding, classes: Groups) -> float:
    """The share of it that is left, times its weight."""
    if column.ordered:
        lost = row_losses(column, stands_for(column, found, classes), classes.kept).sum()
        kept = 1 - lost * (column.rows / table.rows)  # A part's losses are shares of the whole table's.
    else:
        rewrite = found.columns[column.name]
        shown = (rewrite.shown + 1) * classes.kept
        kept = mutual_information(column.codes, shown) / max(entropy(column.codes), _LEAST_BITS)
    return float(table.plan.column(column.name).weight * kept)


def _spare_subgroups(table: Table, found: Recoding, writing: Writing) -> Recoding:
    """A category or band that enough people have, and that no class has to itself, becomes a class."""
    groups, least = found.groups, max(table.plan.privacy.k or 1, SMALL_GROUP)
    rule = Rule.of(table, groups)
    for column in (column for column in table.quasi if column.kind in ("category", "ordinal")):
        hidden = table.count_people(column.codes, len(column.values)) >= least
        lowest, highest = groups.extremes(column.codes)
        hidden[lowest[lowest == highest]] = False
        if 0 < hidden[column.packed].mean() <= _MOST_SPARED:
            own = np.where(hidden[column.packed], groups.count + column.codes, groups.labels)
            trial = Groups.of(np.where(groups.kept, own, SUPPRESSED))
            trial = dissolve_failing(to_points(table, writing), rule, trial) if trial.kept.all() else trial
            groups = trial if rule.passing(trial).all() else groups
    limit = table.plan.privacy.max_average_risk or 1
    if groups is found.groups or rule.average_risk(groups) > limit:
        return found
    return replace(found, groups=groups, columns=recode(table, groups, writing.values, writing.categories))
