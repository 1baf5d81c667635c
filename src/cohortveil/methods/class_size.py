"""Chooses how large the classes should be: larger ones blur the quasi-identifiers, and leave room for rare facts."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from cohortveil.cohort.codes import Floats, Ints, Packed, combine
from cohortveil.cohort.column import Column
from cohortveil.cohort.table import Table
from cohortveil.grouping.bundles import Bundle
from cohortveil.grouping.loss import row_losses, stands_for, written_classes
from cohortveil.grouping.partition import SUPPRESSED, Groups
from cohortveil.grouping.points import to_points
from cohortveil.grouping.recode import Recoding, recode
from cohortveil.grouping.repair import dissolve_failing
from cohortveil.grouping.rule import Rule
from cohortveil.grouping.writing import Writing
from cohortveil.runtime.errors import RuleNotMet
from cohortveil.runtime.progress import announce, listening
from cohortveil.runtime.result import Record
from cohortveil.spec.sections import with_privacy
from cohortveil.text.mask import SMALL_GROUP
from cohortveil.utility.information import entropy, mutual_information, tell_apart

_GROWTH = 3
_FINE_GROWTH, _FEW_PEOPLE = 1.5, 1000
"""Among few whole patients one class more or less matters, and runs are quick."""
_QUASI_SHARE = 0.25
"""The quasi-identifiers together count for at least this share of the facts together, however many those are."""
_PEOPLE_A_SIZE, _LARGEST_TRIED = 1000, 4000
_LEAST_BITS = 0.5
"""A column that tells less counts for less than a whole one."""
_MOST_WEIGHT = 4.0
_TELLING_BITS, _ERASED = 0.9, 0.15
_MOST_SPARED = 0.1
"""Of the rows. Giving more of them classes by one column alone would cost the other columns too much."""


class Tried(NamedTuple):
    """One fact's entries, in classes of people drawn at random."""

    bundle: Bundle
    leaf: Packed
    group: Ints
    block: Packed
    """0 for an entry that was removed."""


class FactsKept(Record):
    """How many facts' worth a unit keeps, by the size of its class."""

    sizes: Ints
    kept: Floats
    whole: float

    @classmethod
    def of(
        cls, people: int, k: int, attempt: Callable[[Ints], Iterable[Tried]], rng: np.random.Generator
    ) -> "FactsKept":
        """`attempt` labels the facts, given each person's class or `SUPPRESSED`. Diversity is left aside."""
        most = count_tried(people, k)
        sizes = np.unique(np.minimum(k * _GROWTH ** np.arange(int(np.log(most / k) / np.log(_GROWTH)) + 2), most))
        place, found = rng.permutation(people), []
        for size in sizes:
            drawn = place < max(min(_PEOPLE_A_SIZE, people) // size, 1) * size
            with listening(lambda *_: None):
                found.append([_count_bits(each) for each in attempt(np.where(drawn, place // size, SUPPRESSED))])
        total, whole = np.zeros(len(sizes)), 0.0
        for each in zip(*found, strict=True):
            bundle, bits = each[0][0], np.array([*(gained for _, gained, _ in each), each[-1][2]])
            worth = 1 - 0.5**bits if bundle.ordered else bits  # Each bit of a number halves what is left of its error.
            # A category of many values counts for more than a flag, by the root of its bits.
            worth *= min(bundle.weight, _MOST_WEIGHT) / max(worth[-1], _LEAST_BITS) ** (1 if bundle.ordered else 0.5)
            total, whole = total + worth[:-1], whole + worth[-1]
        return cls(sizes, np.maximum.accumulate(total), whole)

    def __call__(self, people: Any) -> Any:
        return np.interp(np.log(people), np.log(self.sizes), self.kept)


def count_tried(people: int, k: int) -> int:
    return min(people, max(_LARGEST_TRIED, _GROWTH * k))


def _count_bits(tried: Tried) -> tuple[Bundle, float, float]:
    """What the blocks tell beyond the classes, and what there is to tell."""
    if not len(tried.leaf):
        return tried.bundle, 0.0, 0.0
    leaf = combine([tried.leaf])
    gained = tell_apart(leaf, combine([tried.group, tried.block])) - tell_apart(leaf, tried.group)
    return tried.bundle, float((gained * (tried.block > 0)).mean()), entropy(leaf)


def choose_classes(
    table: Table,
    run: Callable[[Table], Recoding],
    writing: Writing,
    regroups: bool,
    facts_kept: FactsKept,
    spares: bool = False,
) -> Recoding:
    """Raises the least size of a class while the facts gain more by that than the quasi-identifiers lose.

    A method that `regroups` writes any classes, so a subgroup that large ones would hide may be given its own.
    With `spares`, no size is taken that all but erases a telling quasi-identifier.
    """
    size, best, most = (k := table.plan.privacy.k or 1), None, -np.inf
    worth = max(1, _QUASI_SHARE * facts_kept.whole / len(table.quasi))
    weights = np.array([table.plan.column(column.name).weight for column in table.quasi])
    telling = np.array([entropy(column.codes) > _TELLING_BITS for column in table.quasi]) & (weights >= 1)
    growth = _FINE_GROWTH if spares and table.people < _FEW_PEOPLE else _GROWTH
    while True:
        announce("Choosing the size of the classes")
        try:
            with listening(lambda *_: None):
                found = run(replace(table, plan=with_privacy(table.plan, k=size)))
        except RuleNotMet:
            if best is None:
                raise
            return best
        found = _spare_subgroups(table, found, writing) if regroups and size > k else found
        classes = written_classes(table, found)
        shares = np.array([_share_kept(column, found, classes) for column in table.quasi])
        if best is not None and spares and (shares[telling] < _ERASED).any():
            return best
        telling &= shares > 2 * _ERASED
        quasi = worth * float(shares @ weights)
        people = Rule.of(table).people_in(classes)
        score = quasi + (classes.sizes * facts_kept(people)).sum() / table.rows
        if best is not None and score < most - 1e-9 and growth == _GROWTH:
            return best
        if best is None or score > most + 1e-9:
            best, most = replace(found, figures={**found.figures, "class_size": size}), score
        if classes.count == 1 or size >= table.people or quasi + facts_kept.kept[-1] <= most:
            return best
        size = min(int(growth * max(size, int(people.min()))) + (growth < _GROWTH), table.people)


def _share_kept(column: Column, found: Recoding, classes: Groups) -> float:
    if column.ordered:
        lost = row_losses(column, stands_for(column, found, classes), classes.kept).sum()
        kept = 1 - lost * (column.rows / len(classes.labels))  # A part's losses are shares of the whole table's.
    else:
        rewrite = found.columns[column.name]
        shown = (rewrite.shown + 1) * classes.kept
        kept = mutual_information(column.codes, shown) / max(entropy(column.codes), _LEAST_BITS)
    return float(kept)


def _spare_subgroups(table: Table, found: Recoding, writing: Writing) -> Recoding:
    """A category or band that enough people have, and that no class has to itself, becomes a class."""
    groups, least = found.groups, max(table.plan.privacy.k or 1, SMALL_GROUP)
    rule = Rule.of(table, groups)
    for column in (column for column in table.quasi if column.kind in ("category", "ordinal")):
        if table.plan.column(column.name).weight < 1:  # The steward lets it give way.
            continue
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
