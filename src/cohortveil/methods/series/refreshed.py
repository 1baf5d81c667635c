"""A refresh while it is worked out: which rows are in it, and with which labels."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from cohortveil.cohort import Bools, Cohort, Column, Ints, combine, rank_labels
from cohortveil.cohort.codes import unpack
from cohortveil.cohort.people import count_people
from cohortveil.grouping import Groups, Recoding, Rewrite
from cohortveil.grouping.recode import centres
from cohortveil.methods.by_table import Part
from cohortveil.methods.remaining import Remaining
from cohortveil.methods.series.earlier import Earlier, Matched, describe_rows, mark_false, match_rows, remember
from cohortveil.runtime import Record
from cohortveil.spec import FIRST
from cohortveil.storage.coded import Coded
from cohortveil.text.notation import ANY


class Refreshed(Record):
    """Its arrays and labels are changed in place."""

    left: Remaining
    earlier: Earlier
    rows: Mapping[str, pl.DataFrame]
    matched: Mapping[str, Matched]
    labels: Mapping[str, dict[str, pl.Series]]
    kept: dict[str, Bools]
    changes: dict[str, tuple[str, bool]]

    @classmethod
    def of(cls, left: Remaining, parts: Mapping[str, Part], earlier: Earlier) -> "Refreshed":
        rows, matched = {}, {}
        for name, table in left.cohort.tables.items():
            rows[name] = describe_rows(table, parts[name].actions.rewrites, earlier.key)
            matched[name] = match_rows(table, rows[name], earlier)
        labels = {name: dict(own.labels) for name, own in matched.items()}
        return cls(left, earlier, rows, matched, labels, left.cohort.every_row(), dict(earlier.changes))

    @property
    def cohort(self) -> Cohort:
        return self.left.cohort

    def drop(self, name: str, rows: Bools) -> None:
        self.kept.update(self.cohort.without_orphans({**self.kept, name: self.kept[name] & ~rows}))

    def drop_false(self, name: str) -> None:
        """The rows whose class's category is no longer theirs."""
        table = self.cohort.tables[name]
        for column in table.quasi:
            self.drop(name, mark_false(table, column, self.labels[name][column.name], self.earlier))

    def relabel(self, name: str, rows: Ints, labels: Mapping[str, pl.Series | str | None]) -> None:
        """`rows` rise."""
        self.labels[name].update(
            {key: self.labels[name][key].clone().scatter(rows, new) for key, new in labels.items()}
        )

    def write(self, name: str, rows: Ints, columns: Mapping[str, Rewrite]) -> None:
        """New labels for these rows, where they have none."""
        for column, rewrite in columns.items() if len(rows) else ():
            old = self.labels[name][column]
            self.labels[name][column] = old.fill_null(old.clone().scatter(rows, rewrite.text))
            key = self.cohort.tables[name].plan.qualify(column)
            self.changes[key] = rewrite.change, rewrite.true and self.changes[key][1]

    def number_classes(self, name: str) -> Ints:
        """For each row, by its labels."""
        return combine(
            rank_labels(self.labels[name][column.name].fill_null("")) for column in self.cohort.tables[name].quasi
        )

    def finish(
        self, figures: Mapping[str, Any], shortened: Mapping[str, Bools] | None = None
    ) -> tuple[Remaining, dict[str, Recoding], dict[str, pl.DataFrame]]:
        """The rows that are released, their recodings, and what the series now remembers."""
        left, recodings, remembered = self.left, {}, {}
        for name, table in self.cohort.tables.items():
            rows, (at, first) = np.flatnonzero(self.kept[name]), self.matched[name]
            columns = {}
            for column, labels in self.labels[name].items():
                columns[column] = _as_rewrite(
                    table.typed[column].take(rows), labels.gather(rows), *self.changes[table.plan.qualify(column)]
                )
            classes = self.number_classes(name)[rows] if table.quasi else np.zeros(len(rows), np.int64)
            recodings[name] = Recoding(Groups.of(classes), columns, figures if name == FIRST else {})
            own = {column: first[column].fill_null(now).gather(rows) for column, now in self.labels[name].items()}
            absent = self.earlier.labels[name].filter(~np.isin(np.arange(self.earlier.labels[name].height), at[rows]))
            remembered[name] = remember(self.rows[name][rows], own, [absent])
        why = {
            name: np.where(
                own.at >= 0, "withheld", np.where(shortened[name], "shortened", "waiting") if shortened else "waiting"
            )
            for name, own in self.matched.items()
        }
        removed = {name: own + Counter(why[name][~self.kept[name]].tolist()) for name, own in left.removed.items()}
        return replace(left.keep(self.kept, "waiting"), removed=removed), recodings, remembered


def _as_rewrite(column: Column, labels: pl.Series, change: str, true: bool) -> Rewrite:
    """What each text stands for or covers is taken from today's rows."""
    texts, at = Coded(labels).distinct()
    if not len(texts):
        return Rewrite(texts, change, true=true)
    groups = Groups(unpack(at))
    if true:
        others = (count_people(groups.labels, column.codes) - 1) / max(len(column.values) - 1, 1)
        return Rewrite(texts, change, covers=np.where((texts == ANY).to_numpy(), 1, others), at=at, true=True)
    read = column.read(texts)
    return Rewrite(
        texts, change, np.where(np.isnan(read) & (texts != "").to_numpy(), centres(column, groups), read), at=at
    )
