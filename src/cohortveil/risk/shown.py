"""What tables show of their people, as the units and facts that crowds are found from."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from cohortveil.cohort import Cohort, Column, Ints, combine, rank_labels
from cohortveil.cohort.codes import Packed
from cohortveil.folder.layout import ROWS
from cohortveil.risk.crowds import Fact, Units
from cohortveil.spec import TablePlan
from cohortveil.spec.plan import LINKING_ACTIONS
from cohortveil.spec.roles import list_knowable
from cohortveil.storage.cells import Cells

Facts = Mapping[str, Callable[[], Fact]]
"""By name. Each is read when it is called, so that a large table is never in memory whole."""


class Shown(NamedTuple):
    """One table, original or released."""

    cells: Cells
    plan: TablePlan
    classes: Ints
    person: Ints
    """By one numbering for all the tables, with no gaps."""
    typed: Mapping[str, Column]

    def codes(self, name: str) -> Packed:
        return self.typed[name].packed if name in self.typed else self.cells.coded(name).distinct()[1]


def show_cohort(cohort: Cohort) -> list[Shown]:
    return [
        Shown(t.cells, t.plan, t.classes, cohort.owners[name], t.typed) for name, t in cohort.tables.items() if t.rows
    ]


def links_rows(table: Shown) -> bool:
    """Whether a released key shows which rows are one person's."""
    keys = [name for name in table.plan.released_identifiers if table.plan.column(name).action in LINKING_ACTIONS]
    repeats = (len(np.unique(table.codes(name))) < table.cells.height for name in keys if name in table.cells.columns)
    return bool(table.plan.join_keys or table.plan.whole_patients) or (
        table.person.max() + 1 < len(table.person) and any(repeats)
    )


def list_facts(tables: Sequence[Shown]) -> tuple[Units, Facts]:
    """Where rows are linked, a person is seen whole, and how many rows she has in each table is a fact too."""
    if not links_rows(first := tables[0]):
        units = Units.of(first.classes, first.person)
        return units, {name: partial(_read, units, first, name, None) for name in _list_columns(first)}
    people = int(first.person.max()) + 1
    units, facts = Units.of(class_patients(tables), np.arange(people)), dict[str, Callable[[], Fact]]()
    for table in tables:
        facts |= {table.plan.qualify(n): partial(_read, units, table, n, table.person) for n in _list_columns(table)}
        doublings = np.ceil(np.log2(np.maximum(np.bincount(table.person, minlength=people), 0.5))).astype(np.int64)
        facts[table.plan.qualify(ROWS)] = partial(units.own, doublings + 1)
    return units, facts


def class_patients(tables: Sequence[Shown]) -> Ints:
    """Each person's class: the set of her rows' quasi-identifiers."""
    people = int(tables[0].person.max()) + 1
    return combine(name_histories(table.person, table.classes, people) for table in tables if table.plan.roles.quasi)


def list_covered(tables: Sequence[Shown]) -> list[str]:
    """The facts that the rule is about."""
    return [t.plan.qualify(name) for t in tables for name in (*t.plan.roles.facts, *[ROWS] * t.plan.whole_patients)]


def _list_columns(table: Shown) -> list[str]:
    return [name for name in list_knowable(table.plan) if name in table.cells.columns]


def _read(units: Units, table: Shown, name: str, of: Ints | None) -> Fact:
    return units.own(table.codes(name), of)


def name_histories(person: Ints, classes: Ints, people: int) -> Ints:
    """A number for each person, the same for those whose rows are in the same set of classes."""
    rows = pl.DataFrame({"person": person, "class": classes}).unique().sort("class")
    sets = rows.group_by("person").agg(pl.col("class").cast(pl.String).str.join(" "))
    found = np.zeros(people, np.int64)
    found[sets["person"].to_numpy()] = rank_labels(sets["class"]) + 1
    return found
