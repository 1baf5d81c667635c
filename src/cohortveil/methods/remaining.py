"""The rows that are still to be released, and why the others are not."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Literal, Self

import numpy as np
import polars as pl

from cohortveil.cohort import Bools, Cohort, Ints, Table
from cohortveil.cohort.links import PARENT_GONE
from cohortveil.runtime import Record, RuleNotMet
from cohortveil.spec import FIRST

Reason = Literal["truncated", "unsampled", "shortened", "waiting", "withheld"]


class Remaining(Record):
    cohort: Cohort
    rows: Mapping[str, Ints]
    """For each table, which of the input's they are."""
    removed: Mapping[str, Counter[str]]
    undrawn: int = 0
    """The people whom only a sample left out."""

    @classmethod
    def of(cls, cohort: Cohort) -> Self:
        tables = cohort.tables
        return cls(cohort, {n: np.arange(table.rows) for n, table in tables.items()}, {n: Counter() for n in tables})

    def keep(self, kept: Mapping[str, Bools], why: Reason) -> Self:
        """`kept` leaves no orphans."""
        return self.take({name: np.flatnonzero(own) for name, own in kept.items()}, why)

    def take(self, rows: Mapping[str, Ints], why: Reason) -> Self:
        lost = {name: len(own) - len(rows[name]) for name, own in self.rows.items()}
        if not any(lost.values()):
            return self
        if not len(rows[FIRST]) and why != "unsampled":
            raise RuleNotMet("No patient is left to release.", remedy="Wait for more patients, or lower k.")
        return replace(
            self,
            cohort=self.cohort.take(rows),
            rows={name: own[rows[name]] for name, own in self.rows.items()},
            removed={name: own + Counter({why: lost[name]}) for name, own in self.removed.items()},
        )

    def list_tables(self) -> dict[str, Table]:
        """With no key that names a row which was removed."""
        tables = dict(self.cohort.tables)
        for link in self.cohort.links:
            if (gone := link.rows == PARENT_GONE).any():
                cells = (table := tables[link.table]).cells
                tables[link.table] = replace(
                    table, cells=cells.with_columns([cells[link.column].set(pl.Series(gone), "")])
                )
        return tables
