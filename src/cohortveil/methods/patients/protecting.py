"""Makes the promise on facts true of whole patients, with any method that can make it true of rows."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from math import ceil
from typing import Any

import numpy as np
import polars as pl

from cohortveil.cohort import Cohort, Floats, Ints, Table, combine
from cohortveil.cohort.links import order_tables
from cohortveil.grouping import Groups, Recoding, Rewrite, require_possible, to_points, written_classes
from cohortveil.grouping.blocks import Entries, Holders, find_blocks, promise_of
from cohortveil.grouping.bundles import Bundle, bundle_facts
from cohortveil.grouping.diversity import asks_of_values
from cohortveil.grouping.recode import recode
from cohortveil.grouping.writing import Writing
from cohortveil.methods.base import Method, Options, Randomness, with_least_k
from cohortveil.methods.class_size import FactsKept, Tried, choose_classes, count_tried
from cohortveil.methods.facts import list_together
from cohortveil.methods.patients.classes import is_one_row_each, list_people, list_quasi_tables, mend_classes
from cohortveil.methods.patients.labelling import Labeller, bundle_table, hold_patients
from cohortveil.methods.patients.shortening import Shortener, find_bands
from cohortveil.methods.remaining import Remaining
from cohortveil.methods.time.order import Events, fit_quasi_dates, fit_to_events, list_events, list_timed_quasi
from cohortveil.methods.time.span import Span
from cohortveil.methods.time.steps import Calendar
from cohortveil.risk.context import measure_context
from cohortveil.risk.crowds import Units
from cohortveil.runtime import Record, RuleNotMet, announce
from cohortveil.spec import FIRST, with_privacy
from cohortveil.spec.task import Task

NO_ROW_LEFT = "No row is left, as too few patients had any."


class Protected(Record):
    left: Remaining
    recodings: Mapping[str, Recoding]
    calendar: Calendar | None = None
    """For shifted facts, whose recodings are still in days since the anchor."""
    events: Sequence[Events] = ()

    def finish(self, fitting: bool = True) -> dict[str, Recoding]:
        """With every date as it is written. Without `fitting`, the classes' dates are left as they are."""
        cohort, found, events = self.left.cohort, dict(self.recodings), self.events
        if calendar := self.calendar:
            anchors = calendar.anchors
            events = [Events(who, true + anchors[who], shown + anchors[who]) for who, true, shown in events]
            for name, table in cohort.tables.items():
                dates = {c: calendar.write(found[name].columns[c], cohort.owners[name]) for c in table.plan.dated_facts}
                found[name] = replace(found[name], columns={**found[name].columns, **dates})
        return fit_quasi_dates(cohort, found, events) if fitting else found


class Protector(Record):
    """Guarantees: every crowd of patients meets k, distinct l and `no_homogeneity`, and nobody is suppressed.

    Assumes: an attacker knows a patient's quasi-identifiers, and `knows` of her facts or of her numbers of rows.
    Leaves open: which facts share a row, their order, and what she lacks.
    """

    method: Method[Any]
    options: Options
    randomness: Randomness
    span: Span | None

    @property
    def writing(self) -> Writing:
        return self.method.writing(self.options)

    def protect(self, left: Remaining) -> Protected:
        """With the least k found to meet the limits on average and overall risk."""
        first, found = left.cohort.first, dict[int, tuple[Protected, Ints, Floats]]()
        privacy, context = first.plan.privacy, first.plan.context
        require_possible(replace(first, sensitive=()))

        def run(raised: Table) -> Recoding:
            tables = {
                name: replace(own, plan=with_privacy(own.plan, k=raised.plan.privacy.k))
                for name, own in left.cohort.tables.items()
            }
            found[k := raised.plan.privacy.k or 1] = self._protect(
                replace(left, cohort=replace(left.cohort, tables=tables))
            )
            return Recoding(Groups(first.person), {}, {"k_used": k})

        def passes(tried: Recoding) -> bool:
            _, crowds, risks = found[tried.figures["k_used"]]
            overall = measure_context(context, crowds, 0).overall_risk if context and privacy.max_overall_risk else 0
            return bool(
                overall <= (privacy.max_overall_risk or 1) + 1e-12
                and risks.mean() <= (privacy.max_average_risk or 1) + 1e-12
            )

        needed = context.chance_of_attempt / privacy.max_overall_risk if context and privacy.max_overall_risk else 1
        enough = min(ceil(max(needed, 1 / (privacy.max_average_risk or 1)) - 1e-9), first.people)
        best, met = with_least_k(first, run, passes, enough, doubling=True)
        if not met:
            raise RuleNotMet(
                "Even as one class, the patients have an overall risk above the limit.",
                remedy="Add patients, or raise max_overall_risk.",
            )
        protected = found[best.figures["k_used"]][0]
        own, raised = protected.recodings[FIRST], best.figures if enough > 1 else {}
        tables = {
            name: replace(t, plan=left.cohort.tables[name].plan) for name, t in protected.left.cohort.tables.items()
        }
        return replace(
            protected,
            left=replace(protected.left, cohort=replace(protected.left.cohort, tables=tables)),
            recodings={**protected.recodings, FIRST: replace(own, figures={**own.figures, **raised})},
        )

    def _protect(self, left: Remaining) -> tuple[Protected, Ints, Floats]:
        """Also each patient's crowd, where the rule is about that, and her risk by her class alone."""
        rng, plan = self.randomness.search, left.cohort.first.plan
        left, formed, classes = self._form_classes(left)
        calendar, cohort = self.count_days(left.cohort)
        found = {name: self._write_quasi(cohort, name, formed, classes) for name in cohort.tables}
        shown = (_show_classes(cohort, name, found[name]) for name in list_quasi_tables(cohort))
        holders, order = hold_patients(cohort, Groups(combine(shown))), order_tables(cohort.tables, cohort.links)
        bundles = {name: bundle_table(table, cohort.task) for name, table in cohort.tables.items()}
        labeller = Labeller(
            holders, {name: cohort.tables[name] for name in order}, cohort.owners, bundles, self.writing, rng
        )
        bands = [Entries.fixed(find_bands(cohort.count_rows(name))) for name in cohort.tables]
        labels = labeller.label(bands, calendar, cohort.plan.list_anchoring() if calendar else ())
        found = {name: replace(own, columns={**own.columns, **labels.columns[name]}) for name, own in found.items()}
        together = [each for name, table in cohort.tables.items() for each in list_together(table, bundles[name])]
        found[FIRST] = replace(found[FIRST], figures={**found[FIRST].figures, "together": together})
        crowds = sizes = holders.classes.sizes[holders.classes.labels]
        if plan.privacy.max_overall_risk:
            units = Units.of(holders.classes.labels, holders.person)
            facts = [units.own(fact.within, fact.unit) for fact in labels.facts if fact.within is not None]
            crowds = units.find_crowds(facts, plan.knows)
        return Protected(replace(left, cohort=cohort), found, calendar, labels.events), crowds, 1 / sizes

    def _run(self, events: Sequence[Events], people: Table) -> Recoding:
        """A wide class's birth must precede all its events, which the choice of its size has to see."""
        return fit_to_events(people, self.method.run(people, self.options, self.randomness), events, people.person)

    def count_days(self, cohort: Cohort, fixed: Floats | None = None) -> tuple[Calendar | None, Cohort]:
        """With shifted facts as days since each patient's anchor, which may be `fixed` already."""
        if not (self.span and any(table.plan.dated_facts for table in cohort.tables.values())):
            return None, cohort
        return (calendar := Calendar.of(cohort, self.span.end, fixed)), calendar.count_days(cohort)

    def _form_classes(self, left: Remaining) -> tuple[Remaining, Recoding, Groups]:
        """The rows that stay, what the method made of the patients, and their classes.

        Rows that go may take a class's sensitive values with them, or a patient's last row in a table with
        quasi-identifiers. So classes are mended and histories shortened until no row goes.
        """
        rng, plan, formed = self.randomness.search, left.cohort.first.plan, None
        linked = [name for name in list_quasi_tables(left.cohort) if name != FIRST]
        while True:
            left = left.keep(Shortener(left.cohort, rng).even_out(linked, plan.privacy.k or 1), "shortened")
            if formed is None:
                people, regroups = list_people(left.cohort, self.writing), self.method.regroups(self.options)
                dated = bool(list_timed_quasi(people))
                run = partial(self._run, list_events(left.cohort, ["keep", "facts"] * dated))
                formed = choose_classes(people, run, self.writing, regroups, self._estimate(left.cohort), spares=True)
                points, classes = to_points(people, self.writing), written_classes(people, formed)
            classes = mend_classes(left.cohort, points, classes)
            announce("Shortening the longest histories")
            before, left = (
                left,
                left.keep(Shortener(left.cohort, rng).shorten(hold_patients(left.cohort, classes)), "shortened"),
            )
            if left is before or not (linked or asks_of_values(plan)):
                mended = (
                    classes.count != written_classes(people, formed).count
                    or classes.mixed(written_classes(people, formed).labels).any()
                )
                exact = is_one_row_each(before.cohort) and not linked and not mended
                return (
                    left,
                    formed if exact else Recoding(classes, {}, {"class_size": formed.figures["class_size"]}),
                    classes,
                )

    def _write_quasi(self, cohort: Cohort, name: str, formed: Recoding, classes: Groups) -> Recoding:
        """The method's own labels where they still fit, and otherwise those of each class's rows."""
        table, owners = cohort.tables[name], cohort.owners[name]
        if not table.rows:
            nothing = Rewrite(pl.Series(dtype=pl.String), NO_ROW_LEFT, true=True)
            return Recoding(Groups(owners), {column.name: nothing for column in (*table.quasi, *table.facts)})
        if name == FIRST and formed.columns:
            return formed.take(owners)
        groups = Groups.of(classes.labels[owners])
        columns = recode(table, groups, self.writing.values, self.writing.categories) if table.quasi else {}
        return Recoding(groups, columns, formed.figures if name == FIRST else {})

    def _estimate(self, whole: Cohort) -> FactsKept:
        """On some of the patients, with the rows that their histories would lose."""
        rng, promise = self.randomness.search, promise_of(whole.first.plan)
        drawn = rng.permutation(whole.people) < count_tried(whole.people, promise.k)
        cohort = self.count_days(whole.take({n: np.flatnonzero(drawn[own]) for n, own in whole.owners.items()}))[1]
        bundles = [(name, each) for name, table in cohort.tables.items() for each in _list_bundles(table, cohort.task)]
        shortener = Shortener(cohort, rng)

        def attempt(classes: Ints) -> Iterator[Tried]:
            holders = Holders(promise, Groups(classes), np.arange(cohort.people))
            kept = shortener.shorten(holders)
            owners = {name: own[kept[name]] for name, own in cohort.owners.items()}
            facts = [Entries.of(replace(each, leaf=each.leaf[kept[name]]), owners[name]) for name, each in bundles]
            bands = [Entries.fixed(find_bands(cohort.count_rows(name, own))) for name, own in kept.items()]
            for (name, bundle), found in zip(bundles, find_blocks(holders, [*facts, *bands], rng), strict=False):
                group, block = classes[cohort.owners[name]], np.zeros(len(bundle.leaf), np.int64)
                block[kept[name]] = found.block
                yield Tried(bundle, bundle.leaf[group >= 0], group[group >= 0], block[group >= 0])

        return FactsKept.of(cohort.people, promise.k, attempt, rng)


def _list_bundles(table: Table, task: Task | None) -> list[Bundle]:
    """For an estimate, each date is a number like any other."""
    dates = tuple((name,) for name in table.plan.dated_facts if table.rows)
    return [*bundle_table(table, task), *bundle_facts(replace(table, bundled=dates))]


def _show_classes(cohort: Cohort, name: str, recoding: Recoding) -> Ints:
    """For each person, her class in one table as a reader sees it; 0 if she has no row there."""
    found = np.zeros(cohort.people, np.int64)
    found[cohort.owners[name]] = written_classes(cohort.tables[name], recoding).labels + 1
    return found
