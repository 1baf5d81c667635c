"""A release as its reader sees it: quasi-identifiers are bare text."""

from dataclasses import replace

import numpy as np
import polars as pl

from cohortveil.core.cells import as_before_defusing
from cohortveil.core.input import Input
from cohortveil.core.spec import ColumnSpec, Spec
from cohortveil.core.store import Cells
from cohortveil.core.threads import parallel_map
from cohortveil.table.codes import Ints, combine, rank_labels
from cohortveil.table.column import Column
from cohortveil.table.hierarchy import Hierarchy
from cohortveil.table.kinds import read_column
from cohortveil.table.source import Source
from cohortveil.table.table import Table


def released_table(written: Cells, spec: Spec, original: Table, rows: Ints | None) -> Table:
    """`rows` are the input rows, in the release's order; None for synthetic rows, each a person of its own."""
    spec = spec.as_released()

    def read(column: Column) -> Column:
        if column in original.quasi:
            texts, at = written.coded(column.name).distinct()
            return Column(column.name, "category", at, texts, np.arange(len(texts), dtype=np.float64))
        return released_sensitive(written[column.name], spec, column)

    columns = parallel_map(read, [*original.quasi, *original.sensitive], written.height)
    quasi, sensitive = tuple(columns[: len(original.quasi)]), tuple(columns[len(original.quasi) :])
    person = np.arange(written.height) if rows is None else combine([original.person[rows]])
    return Table(written, spec, original.source, quasi, sensitive, person, released_ladders(sensitive, spec, original))


def released_sensitive(written: pl.Series, spec: Spec, original: Column) -> Column:
    """A sensitive column. A release has no local habits, so none is guessed."""
    kind = spec.column(original.name).type
    settings = ColumnSpec(type=kind, order=tuple(original.labels) if kind == "ordinal" else None)
    return read_column(as_before_defusing(written), settings, Source.of_rows("the release", Input()))[0]


def released_ladders(sensitive: tuple[Column, ...], spec: Spec, original: Table) -> dict[str, Hierarchy]:
    return {
        new.name: replace(ladder, leaf=ladder.leaf[rank_labels(new.labels, old.labels)])
        for new, old in zip(sensitive, original.sensitive, strict=True)
        if spec.t_distance(new.name) == "hierarchical" and (ladder := original.hierarchies[new.name])
    }
