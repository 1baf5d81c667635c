"""A release as its reader sees it: quasi-identifiers are bare text."""

from dataclasses import replace

import numpy as np
import polars as pl

from cohortveil.cohort import Column, Hierarchy, Ints, Origin, Table, combine, rank_labels, read_column
from cohortveil.guarantees.measure import Measured
from cohortveil.methods import guarantee_of
from cohortveil.risk.shown import Shown
from cohortveil.runtime import parallel_map
from cohortveil.spec import FIRST, ColumnSpec, Input, Plan, TablePlan
from cohortveil.spec.plan import LINKING_ACTIONS
from cohortveil.storage.cells import Cells
from cohortveil.text.notation import as_before_defusing


def read_released(written: Cells, plan: TablePlan, original: Table, rows: Ints | None) -> Table:
    """`rows` are the input rows, in the release's order; None for synthetic rows, each a person of its own."""
    plan = guarantee_of(plan).plan_written(plan)

    def read(column: Column) -> Column:
        if column in original.quasi:
            texts, at = written.coded(column.name).distinct()
            return Column(column.name, "category", at, texts, np.arange(len(texts), dtype=np.float64))
        return read_sensitive(written[column.name], plan, column)

    columns = parallel_map(read, [*original.quasi, *original.sensitive], written.height)
    quasi, sensitive = tuple(columns[: len(original.quasi)]), tuple(columns[len(original.quasi) :])
    person = np.arange(written.height) if rows is None else combine([original.person[rows]])
    hierarchies = carry_hierarchies(sensitive, plan, original)
    return Table(written, plan, original.origin, quasi, sensitive, person, hierarchies=hierarchies)


def show_release(measured: Measured, plan: Plan) -> list[Shown]:
    """The files that hold the rows. Linked ones say themselves whose each row is."""
    if seen := measured.patients:
        tables = ((name, own) for name, own in seen.owners.items() if len(own))
        return [Shown(seen.told[name], plan.tables[name], seen.classes[own], own, {}) for name, own in tables]
    plan = plan.with_first(plan.first.model_copy(update={"whole_patients": False}))
    people = {name: table.person for name, table in measured.tables.items()}
    if plan.has_joins:
        people = {name: table.data[plan.tables[name].roles.person or ""] for name, table in measured.tables.items()}
    elif (person := plan.first.roles.person) in (data := measured.tables[FIRST].data).columns and person:
        people[FIRST] = data[person] if plan.first.column(person).action in LINKING_ACTIONS else people[FIRST]
    numbers = pl.concat(people.values()).rank("dense").cast(pl.Int64).to_numpy() - 1
    each = np.split(numbers, np.cumsum([len(own) for own in people.values()]))
    return [
        Shown(table.data, plan.tables[name], combine([table.classes.to_numpy()]), own, {})
        for (name, table), own in zip(measured.tables.items(), each, strict=False)
    ]


def read_sensitive(written: pl.Series, plan: TablePlan, original: Column) -> Column:
    """A sensitive column. A release has no local habits, so none is guessed."""
    kind = plan.column(original.name).type
    settings = ColumnSpec(type=kind, order=tuple(original.labels) if kind == "ordinal" else None)
    return read_column(as_before_defusing(written), settings, Origin.of_rows("the release", Input()))[0]


def carry_hierarchies(sensitive: tuple[Column, ...], plan: TablePlan, original: Table) -> dict[str, Hierarchy]:
    return {
        new.name: replace(hierarchy, leaf=hierarchy.leaf[rank_labels(new.labels, old.labels)])
        for new, old in zip(sensitive, original.sensitive, strict=True)
        if plan.t_distance(new.name) == "hierarchical" and (hierarchy := original.hierarchies[new.name])
    }
