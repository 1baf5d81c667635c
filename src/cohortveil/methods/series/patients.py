"""A refresh where the promise is on whole patients.

Newcomers are protected as a cohort of their own. Earlier patients' new rows are labelled among themselves, class by
class. All of it is then settled against what the series has shown.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
import polars as pl

from cohortveil.cohort import Bools, Cohort, Ints
from cohortveil.cohort.links import order_tables
from cohortveil.grouping import Groups, Recoding
from cohortveil.grouping.blocks import Entries, Holders, find_blocks, promise_of
from cohortveil.grouping.bundles import Bundle
from cohortveil.grouping.labels import label_facts
from cohortveil.methods.patients.classes import list_quasi_tables
from cohortveil.methods.patients.labelling import bundle_table
from cohortveil.methods.patients.protecting import Protected, Protector
from cohortveil.methods.remaining import Remaining
from cohortveil.methods.series.earlier import PERSON, ROW, list_pseudonyms, name_label
from cohortveil.methods.series.refreshed import Refreshed
from cohortveil.methods.series.settling import Settler, read_labelled_days
from cohortveil.methods.time.order import Events
from cohortveil.methods.time.steps import Calendar, Stepper
from cohortveil.runtime import Record, RuleNotMet
from cohortveil.spec import FIRST, with_privacy
from cohortveil.text.notation import ANY


class PatientRefresh(Record):
    found: Refreshed
    protector: Protector
    calendar: Calendar | None

    def run(self) -> dict[str, Bools]:
        """Returns the newcomers' rows that were shortened."""
        found, cohort, rng = self.found, self.found.cohort, self.protector.randomness.search
        names = list_pseudonyms(cohort, found.earlier.key)
        old = names.is_in(found.earlier.labels[FIRST][PERSON].implode()).to_numpy()
        for name in list_quasi_tables(cohort):
            self._give_classes(name, names, old)
        shortened = self._admit(~old)
        settled = {name: (own.at >= 0) | ~old[cohort.owners[name]] for name, own in found.matched.items()}
        bundles = {name: bundle_table(table, cohort.task) for name, table in cohort.tables.items()}
        anchoring = cohort.plan.list_anchoring() if self.calendar else []
        settler = Settler(found, names, settled, bundles, anchoring, rng)
        settler.settle(with_facts=False)  # So that no label is chosen for a row that must wait.
        holders = Holders(
            promise_of(cohort.first.plan)._replace(k=found.earlier.k, knows=1),
            Groups(settler.cohorts),
            np.arange(cohort.people),
        )
        for name, own in bundles.items():
            for bundle in own:
                self._label(name, bundle, holders, names)
        self._label_dates(holders, anchoring)
        for labels in found.labels.values():
            labels.update({column: own.fill_null(ANY) for column, own in labels.items()})
        settler.settle(with_facts=True)
        return shortened

    def _give_classes(self, name: str, names: pl.Series, old: Bools) -> None:
        """All an earlier patient's rows have her class's labels. She cannot enter a table that would change those."""
        found, owners = self.found, self.found.cohort.owners[name]
        hers = found.earlier.labels[name].unique(PERSON)
        hers = names.gather(owners).to_frame(PERSON).join(hers, PERSON, "left", maintain_order="left")
        for column in found.cohort.tables[name].quasi:
            found.labels[name][column.name] = hers[name_label(column.name)]
        found.drop(name, old[owners] & hers[ROW].is_null().to_numpy())
        found.drop_false(name)

    def _admit(self, new: Bools) -> dict[str, Bools]:
        found, cohort, admitted = self.found, self.found.cohort, self.found.cohort.every_row()
        rows = {name: np.flatnonzero(new[owners]) for name, owners in cohort.owners.items()}
        shortened = {name: np.zeros(len(own), bool) for name, own in admitted.items()}
        for name, own in rows.items():
            admitted[name][own] = False
        with suppress(RuleNotMet):  # There are too few of them, or they are too alike.
            protected = self._protect(cohort.take(rows), new)
            written = protected.finish()
            for name, table in cohort.tables.items():
                kept, quasi = rows[name][protected.left.rows[name]], table.plan.roles.quasi
                found.write(
                    name, kept, {**protected.recodings[name].columns, **{c: written[name].columns[c] for c in quasi}}
                )
                admitted[name][kept] = True
                shortened[name] = ~admitted[name]
        found.kept.update({name: own & admitted[name] for name, own in found.kept.items()})
        return shortened

    def _protect(self, newcomers: Cohort, new: Bools) -> Protected:
        """Shortening may move a newcomer's anchor, so her dates are given as they were shifted."""
        k = self.found.earlier.k
        tables = {name: replace(own, plan=with_privacy(own.plan, k=k)) for name, own in newcomers.tables.items()}
        newcomers = replace(newcomers, tables=tables)
        if calendar := self.calendar:
            newcomers = replace(calendar, anchors=-calendar.anchors[new]).count_days(newcomers)
        protected = self.protector.protect(Remaining.of(newcomers))
        if calendar and protected.calendar:
            calendar.anchors[new] = protected.calendar.anchors
        return protected

    def _list_unlabelled(self, name: str, columns: Sequence[str]) -> Ints:
        lacking = (self.found.labels[name][column].is_null().to_numpy() for column in columns)
        return np.flatnonzero(self.found.kept[name] & np.any([*lacking], axis=0))

    def _label(self, name: str, bundle: Bundle, holders: Holders, names: pl.Series) -> None:
        """A value that a patient has shown before is nothing new, and stays exact."""
        found, table, owners = self.found, self.found.cohort.tables[name], self.found.cohort.owners[name]
        columns = [column.name for column in bundle.columns]
        rows = self._list_unlabelled(name, columns)
        found.relabel(name, rows, dict.fromkeys(columns))  # One that changed takes the others with it.
        again = np.ones(len(rows), bool)
        for column in bundle.columns:
            own = pl.DataFrame({PERSON: names.gather(owners[rows]), "value": column.text().gather(rows)})
            seen = found.earlier.seen.filter(table=name, fact=column.name)
            again &= (
                own.join(seen, [PERSON, "value"], "left", maintain_order="left")["release"].is_not_null().to_numpy()
            )
        found.relabel(name, rows[again], {column.name: column.text().gather(rows[again]) for column in bundle.columns})
        if len(rows := rows[~again]):
            part = table.take(rows)
            own_bundle = replace(bundle, leaf=bundle.leaf[rows], columns=tuple(part.typed[c] for c in columns))
            block = find_blocks(holders, [Entries.of(own_bundle, owners[rows])], self.protector.randomness.search)[
                0
            ].block
            alike = Recoding(Groups(np.zeros(len(rows), np.int64)), {})
            found.write(
                name, rows, label_facts(part, alike, [own_bundle], [block], self.protector.writing.values).columns
            )

    def _label_dates(self, holders: Holders, anchoring: Sequence[tuple[str, str]]) -> None:
        """A shifted date before the anchor is withheld, since a reader would count from it."""
        found, cohort = self.found, self.found.cohort
        for name, column in anchoring:
            early = pl.Series(cohort.tables[name].typed[column].numbers < 0) & found.labels[name][column].is_null()
            found.labels[name][column] = found.labels[name][column].set(early, ANY)
        dated = [name for name in order_tables(cohort.tables, cohort.links) if cohort.tables[name].plan.dated_facts]
        rows = {name: self._list_unlabelled(name, cohort.tables[name].plan.dated_facts) for name in dated}
        settled = [
            Events(
                cohort.owners[name], cohort.tables[name].typed[column].numbers, read_labelled_days(found, name, column)
            )
            for name in dated
            for column in cohort.tables[name].plan.dated_facts
        ]
        tables = {name: cohort.tables[name].take(own) for name, own in rows.items()}
        stepper = Stepper(
            holders, tables, {n: cohort.owners[n][own] for n, own in rows.items()}, self.protector.randomness.search
        )
        for (name, column), steps in stepper.label([], settled, self.calendar, ()).items():
            found.write(name, rows[name], {column: steps.write(tables[name].plan)})
