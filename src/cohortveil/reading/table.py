"""Reads one table against its plan."""

from typing import Any

from cohortveil.cohort import Table
from cohortveil.cohort.validation import require_one_unit
from cohortveil.reading.derived import read_with_derived
from cohortveil.reading.literal import read_literally
from cohortveil.reading.typed import type_table
from cohortveil.runtime import announce
from cohortveil.spec import TablePlan
from cohortveil.vocabulary.hierarchies import with_hierarchies


def read_table(data: Any, plan: TablePlan, need_quasi: bool = True) -> Table:
    announce("Reading the table")
    reader = read_literally if plan.input.literal else type_table
    table = with_hierarchies(reader(read_with_derived(data, plan), plan, need_quasi))
    require_one_unit((*table.quasi, *table.facts), table.cells, table.origin)
    require_distances(table)
    return table


def require_distances(table: Table) -> None:
    for column in table.sensitive:
        distance = table.plan.t_distance(column.name)
        if (distance == "ordered" and not column.ordered) or (
            distance == "hierarchical" and column.name not in table.hierarchies
        ):
            lacking = "order" if distance == "ordered" else "hierarchy"
            raise table.plan.refuse(
                "privacy.t_distance",
                f'"{column.name}" has no {lacking}.',
                f"Give the column its {lacking}, or leave t_distance out.",
            )
