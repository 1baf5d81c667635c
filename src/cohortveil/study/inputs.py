"""Reading a table against its spec, and assessing it."""

import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from cohortveil.clinical.derived import spec_text
from cohortveil.clinical.hierarchies import with_hierarchies
from cohortveil.core.engine import Engine, runs_on_spark
from cohortveil.core.errors import BadInput
from cohortveil.core.files import PathLike
from cohortveil.core.layout import FIRST, GROUP
from cohortveil.core.progress import announce
from cohortveil.core.results import Assessment
from cohortveil.core.spec import Spec, locate
from cohortveil.risk.assess import assess_table
from cohortveil.risk.population import population_risk
from cohortveil.risk.weights import read_weights
from cohortveil.study.literal import read_literally
from cohortveil.study.reassessing import as_released, in_a_release, is_like_a_release, is_split
from cohortveil.study.screening import twin_notes
from cohortveil.table.bands import bands_of
from cohortveil.table.codes import Ints, rank_labels
from cohortveil.table.doubts import require_one_unit
from cohortveil.table.table import Table, read_table

SpecLike = Spec | Mapping[str, Any] | PathLike


def as_spec(spec: SpecLike) -> Spec:
    if isinstance(spec, Spec):
        return spec
    if isinstance(spec, Mapping):
        return Spec.from_dict(spec)
    if isinstance(spec, str | os.PathLike):
        return Spec.load(spec)
    raise BadInput(f"A {type(spec).__name__} is not a spec.", remedy="Give a path, a Spec or a dict.")


def read(data: Any, spec: SpecLike) -> Table:
    """Read a path, a polars frame or a pandas frame against a spec. Raises `BadInput`, naming the place."""
    return read_against(data, as_spec(spec))


def read_against(data: Any, settings: Spec, need_quasi: bool = True) -> Table:
    announce("Reading the table")
    reader = read_literally if settings.input.literal else read_table
    table = with_hierarchies(reader(spec_text(data, settings), settings, need_quasi))
    require_one_unit(table.quasi, table.cells, table.source)
    require_distances(table)
    return table


def require_distances(table: Table) -> None:
    for column in table.sensitive:
        distance = table.spec.t_distance(column.name)
        if (distance == "ordered" and not column.ordered) or (
            distance == "hierarchical" and column.name not in table.hierarchies
        ):
            lacking = "order" if distance == "ordered" else "hierarchy"
            raise BadInput(
                f'"{column.name}" has no {lacking}.',
                where=locate(table.spec, "privacy.t_distance"),
                remedy=f"Give the column its {lacking}, or leave t_distance out.",
            )


def assess(data: Any, spec: SpecLike, *, engine: Engine | None = None, master: str | None = None) -> Assessment:
    """Who can be singled out by the spec's quasi-identifiers, overall, by subgroup, in any [population] and joined."""
    settings = as_spec(spec)
    if runs_on_spark(data, engine, master):
        from cohortveil.study import on_spark

        return on_spark.assess(data, settings, master)
    if in_a_release(data):
        table = read_against(*as_released(data, settings))
        return _assess(table, rank_labels(table.cells[GROUP]) if is_split(data, settings) else None)
    if not settings.tables:
        table = _read_table_or_release(data, settings)
        return _with_twins(_assess(table), {FIRST: table})
    from cohortveil.study.linked.reading import read_tables  # It reads each table through this module.
    from cohortveil.study.linked.risk import with_joined

    tables, _ = read_tables(data, settings.model_copy(update={"consent": None}))
    return _with_twins(with_joined(_assess(tables[FIRST]), tables), tables)


def _with_twins(found: Assessment, tables: Mapping[str, Table]) -> Assessment:
    return replace(found, notes=(*found.notes, *twin_notes(tables)))


def _read_table_or_release(data: Any, spec: Spec) -> Table:
    """A release that has left its folder is known by its cells, which the spec for the original cannot read."""
    try:
        return read(data, spec)
    except BadInput:
        with suppress(BadInput):
            text, released = as_released(data, spec)
            if is_like_a_release(table := read_against(text, released), spec):
                return table
        raise


def _assess(table: Table, hiding: Ints | None = None) -> Assessment:
    announce("Measuring risk")
    found = assess_table(table, [bands_of(table, column) for column in table.quasi], hiding)
    if (population := table.spec.population) is None:
        return found
    return replace(found, population=population_risk(table, population, read_weights(table, population)))
