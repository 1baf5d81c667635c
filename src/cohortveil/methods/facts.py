"""Makes a method that forms classes protect the facts of each row too."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial, wraps

import numpy as np

from cohortveil.cohort.codes import Ints
from cohortveil.cohort.table import Table
from cohortveil.grouping.blocks import Entries, Holders, find_blocks, promise_of
from cohortveil.grouping.bundles import Bundle, bundle_facts
from cohortveil.grouping.labels import label_facts
from cohortveil.grouping.loss import written_classes
from cohortveil.grouping.partition import Groups
from cohortveil.grouping.recode import Recoding
from cohortveil.grouping.writing import Writing
from cohortveil.methods.base import FACT_RULES, Method, O, Randomness
from cohortveil.methods.class_size import FactsKept, Tried, choose_classes


def with_facts(method: Method[O]) -> Method[O]:
    """Guarantees: every crowd meets k, distinct l and `no_homogeneity`, and no category is made false.

    Assumes: an attacker knows one row's quasi-identifiers and `knows` of its facts.
    Leaves open: one who knows more, or who draws on a likeness between facts that are not bundled.
    """

    @wraps(method.run)
    def protecting(table: Table, options: O, randomness: Randomness) -> Recoding:
        if not table.facts or table.people < (table.plan.privacy.k or 1):  # The method says why that cannot be.
            return method.run(table, options, randomness)
        writing, bundles, rng = method.writing(options), find_bundles(table), randomness.search
        kept = FactsKept.of(table.people, table.plan.privacy.k or 1, partial(_attempt, table, bundles, rng), rng)
        recoding = choose_classes(
            table, lambda at: method.run(at, options, randomness), writing, method.regroups(options), kept
        )
        return label_classes(table, recoding, written_classes(table, recoding), bundles, writing, rng)

    return replace(method, run=protecting, meets=FACT_RULES)


def find_bundles(table: Table) -> list[Bundle]:
    return bundle_facts(table, table.plan.roles.sensitive if promise_of(table.plan).asks_diversity else ())


def label_classes(
    table: Table,
    recoding: Recoding,
    classes: Groups,
    bundles: Sequence[Bundle],
    writing: Writing,
    rng: np.random.Generator,
) -> Recoding:
    """The recoding with its facts, for classes that each meet the rule."""
    found = find_blocks(Holders.of_rows(table, classes), [Entries.of(bundle) for bundle in bundles], rng)
    recoding = replace(recoding, figures={**recoding.figures, "together": list_together(table, bundles)})
    return label_facts(table, recoding, bundles, [each.block for each in found], writing.values)


def list_together(table: Table, bundles: Sequence[Bundle]) -> list[list[str]]:
    return [[table.plan.qualify(column.name) for column in each.columns] for each in bundles if each.columns[1:]]


def _attempt(table: Table, bundles: Sequence[Bundle], rng: np.random.Generator, classes: Ints) -> Iterator[Tried]:
    rows = np.flatnonzero((classes >= 0)[table.person])
    holders = Holders(promise_of(table.plan), Groups(classes[table.person[rows]]), table.person[rows])
    facts = [replace(Entries.of(bundle), leaf=bundle.leaf[rows]) for bundle in bundles]
    for bundle, fact, found in zip(bundles, facts, find_blocks(holders, facts, rng), strict=True):
        yield Tried(bundle, fact.leaf, holders.classes.labels, found.block)
