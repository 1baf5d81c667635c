"""A release as its reader sees it: quasi-identifiers are bare text."""

from dataclasses import replace

import numpy as np
import polars as pl

from cohortveil.cohort import Column, Hierarchy, Ints, Origin, Table, combine, rank_labels, read_column
from cohortveil.methods import guarantee_of
from cohortveil.runtime import parallel_map
from cohortveil.spec import ColumnSpec, Input, TablePlan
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
    return Table(written, plan, original.origin, quasi, sensitive, person, carry_hierarchies(sensitive, plan, original))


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
