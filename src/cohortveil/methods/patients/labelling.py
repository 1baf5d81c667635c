"""Labels the facts in all the rows of classes of patients."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cohortveil.cohort import Cohort, Ints, Table
from cohortveil.grouping import Groups, Recoding, Rewrite
from cohortveil.grouping.blocks import Entries, Holders, find_blocks, list_secrets, promise_of
from cohortveil.grouping.bundles import Bundle
from cohortveil.grouping.labels import label_facts
from cohortveil.grouping.writing import Writing
from cohortveil.methods.facts import find_bundles
from cohortveil.methods.time.order import Events
from cohortveil.methods.time.steps import Calendar, Stepper
from cohortveil.runtime import Record
from cohortveil.spec.task import Task

_ROOM_BESIDE_DATES = 4


class Labels(NamedTuple):
    columns: dict[str, dict[str, Rewrite]]
    """By table. Dates are days since the anchor."""
    facts: list[Entries]
    """Every fact with its blocks, which are no broader than its labels."""
    events: list[Events]


def hold_patients(cohort: Cohort, classes: Groups) -> Holders:
    promise = promise_of(cohort.first.plan)
    tables = cohort.tables.items() if promise.asks_diversity else ()
    secrets = [secret for name, table in tables if table.rows for secret in list_secrets(table, cohort.owners[name])]
    return Holders(promise, classes, np.arange(cohort.people), secrets)


def bundle_table(table: Table, task: Task | None) -> list[Bundle]:
    """The facts that are no moved dates."""
    facts = tuple(column for column in table.facts if column.name not in table.plan.dates)
    return find_bundles(replace(table, facts=facts, plan=table.plan.model_copy(update={"task": task})))


class Labeller(Record):
    holders: Holders
    tables: Mapping[str, Table]
    """Parents first."""
    owners: Mapping[str, Ints]
    bundles: Mapping[str, Sequence[Bundle]]
    writing: Writing
    rng: np.random.Generator

    def label(
        self,
        fixed: Sequence[Entries],
        calendar: Calendar | None = None,
        anchoring: Sequence[tuple[str, str]] = (),
        settled: Sequence[Events] = (),
    ) -> Labels:
        """Around the facts that are `fixed`. Dates are cut by themselves, after only the facts that weigh more."""
        dates = [table.plan.column(name).weight for table in self.tables.values() for name in table.plan.dated_facts]
        bundles = sorted(
            ((name, each) for name in self.tables for each in self.bundles[name]), key=lambda each: -each[1].weight
        )
        heavy = sum(bundle.weight > max(dates, default=0) for _, bundle in bundles)
        found = Labels({name: {} for name in self.tables}, list(fixed), [])
        self._label_bundles(bundles[:heavy], found)
        if dates:
            promise, size = self.holders.promise, np.median(self.holders.classes.sizes)
            room = int(_ROOM_BESIDE_DATES * np.sqrt(promise.k * size)) * bool(promise.knows > 1 and bundles[heavy:])
            stepper = Stepper(self.holders, self.tables, self.owners, self.rng, room)
            for (name, column), steps in stepper.label(self._around(found), settled, calendar, anchoring).items():
                found.columns[name][column] = steps.write(self.tables[name].plan)
                found.facts.append(Entries.fixed(steps.block, self.owners[name]))
                found.events.append(steps.events)
        self._label_bundles(bundles[heavy:], found)
        return found

    def _around(self, found: Labels) -> list[Entries]:
        """To someone who knows one fact, the others do not matter."""
        return list(found.facts) if self.holders.promise.knows > 1 else []

    def _label_bundles(self, bundles: Sequence[tuple[str, Bundle]], found: Labels) -> None:
        if not bundles:
            return
        facts = [Entries.of(bundle, self.owners[name]) for name, bundle in bundles]
        blocks = [each.block for each in find_blocks(self.holders, [*facts, *self._around(found)], self.rng)]
        for name, table in self.tables.items():
            if own := [at for at, (its, _) in enumerate(bundles) if its == name]:
                rows = Recoding(Groups.of(self.holders.classes.labels[self.owners[name]]), {})
                labelled = label_facts(
                    table, rows, [bundles[at][1] for at in own], [blocks[at] for at in own], self.writing.values
                )
                found.columns[name] |= labelled.columns
                found.facts.extend(Entries.fixed(blocks[at], self.owners[name]) for at in own)
