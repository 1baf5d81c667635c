"""Sees each patient whole, as a reader of all the written files would."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from itertools import combinations

import numpy as np
import polars as pl

from cohortveil.check.crowds import Crowds, Held, Numbers, Secret, measure_units, number, read_secret
from cohortveil.check.rows import number_classes
from cohortveil.folder.layout import LENGTH, ROWS, shared_file
from cohortveil.runtime import Record, RuleNotMet
from cohortveil.spec import FIRST, Plan
from cohortveil.storage.blocks import Read
from cohortveil.storage.cells import Cells
from cohortveil.text.notation import ANY


class Patients(Record):
    files: Mapping[str, Cells]
    plan: Plan

    @cached_property
    def names(self) -> pl.Series:
        """The pseudonyms. Where there are none, each row is a patient."""
        return self._whose(FIRST).unique(maintain_order=True)

    @property
    def have_several_rows(self) -> bool:
        return len(self.names) < self.files[FIRST].height

    @cached_property
    def owners(self) -> dict[str, Numbers]:
        """For each table, each row's patient."""
        found = {}
        for name in self.files:
            owners = self._whose(name).replace_strict(
                self.names, pl.int_range(len(self.names), eager=True), default=None, return_dtype=pl.Int64
            )
            if owners.has_nulls():
                problem = f"has a row that joins no person of {self.plan.first.csv}."
                raise RuleNotMet(problem, where=shared_file(self.plan.tables[name]))
            found[name] = owners.to_numpy()
        return found

    @cached_property
    def classes(self) -> Numbers:
        """Each patient's: the set of her rows' quasi-identifiers."""
        sets = []
        for name, own in self.plan.tables.items():
            if own.roles.quasi:
                rows = pl.DataFrame(
                    {"who": self.owners[name], "class": number_classes(self.files[name], own.roles.quasi)}
                )
                hers = rows.unique().sort("class").group_by("who").agg(pl.col("class").cast(pl.String).str.join(" "))
                sets.append(pl.repeat("", len(self.names), eager=True).scatter(hers["who"], hers["class"]).alias(name))
        return number(number_classes(Cells.of(sets), [each.name for each in sets]))

    @cached_property
    def told(self) -> dict[str, Cells]:
        """The files, with each shifted fact as its days since the patient's anchor."""
        if self.plan.time_action != "shift" or not any(own.dated_facts for own in self.plan.tables.values()):
            return dict(self.files)
        anchors = np.full(len(self.names), np.nan)
        for table, name in self.plan.list_anchoring():
            np.fmin.at(anchors, self.owners[table], _read_day(self.files[table][name]).to_numpy())

        def count_days(table: str, cells: pl.Series) -> pl.Series:
            days = _read_day(cells) - pl.Series(anchors[self.owners[table]]).fill_nan(None)
            return days.cast(pl.Int64).cast(pl.String).fill_null(cells)

        return {
            table: file.with_columns(count_days(table, file[name]) for name in self.plan.tables[table].dated_facts)
            for table, file in self.files.items()
        }

    def list_facts(self) -> Iterator[tuple[str, tuple[str, ...], Numbers, Cells]]:
        """Each fact's table and columns, and its entries: whose they are, and their cells."""
        for table, own in self.plan.tables.items():
            file, owners = self.told[table], self.owners[table]
            yield from ((table, names, owners, file.select(*names)) for names in own.list_facts())
            for pair in combinations(sorted(own.dated_facts), 2):
                start, end = (file[name].cast(pl.Int64, strict=False) for name in pair)
                yield table, (*pair, LENGTH), owners, Cells.of([(end - start).cast(pl.String).fill_null(ANY)])
            rows = np.bincount(owners, minlength=len(self.names))
            band = pl.Series(ROWS, np.searchsorted([0, *(2 ** np.arange(62))], rows)).cast(pl.String)
            yield table, (ROWS,), np.arange(len(rows)), Cells.of([band])

    def measure_crowds(self, read: Read) -> Crowds:
        people, facts, secrets = len(self.names), {}, []
        for table, names, owners, cells in self.list_facts():
            codes = number(number_classes(cells, cells.columns))
            facts[tuple(f"{table}.{name}" for name in names)] = Held.of(codes, owners, people)
        for table, own in self.plan.tables.items():
            for name in own.roles.sensitive if self.files[table].height else ():
                found = read_secret(self.files[table], name, own, read)
                secrets.append(
                    Secret(f"{table}.{name}", Held.of(found.values.codes, self.owners[table], people), found.discloses)
                )
        return measure_units(self.classes, np.arange(people), facts, secrets, self.plan.first.knows)

    def _whose(self, name: str) -> pl.Series:
        own, file = self.plan.tables[name], self.files[name]
        return (
            file[own.roles.person or ""] if own.links_people else pl.int_range(file.height, eager=True).cast(pl.String)
        )


def _read_day(cells: pl.Series) -> pl.Series:
    return cells.str.to_date("%Y-%m-%d", strict=False).cast(pl.Float64)
