"""Gives each column the hierarchy that its spec asks for: a file, a built-in, or generated intervals."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import polars as pl

from cohortveil.cohort import Column, Hierarchy, Table
from cohortveil.cohort.intervals import generate
from cohortveil.runtime import BadInput
from cohortveil.sources.hierarchies import read_hierarchy
from cohortveil.spec import beside_spec
from cohortveil.spec.safe_harbor import OLDEST
from cohortveil.text import codes

_AGE_WIDTHS = (5.0, 10.0, 20.0)
_CODES: dict[str, tuple[Callable[[str], tuple[str, ...] | None], int, str]] = {
    "icd9": (codes.icd9, 2, "an ICD-9 code"),
    "icd10": (codes.icd10, 2, "an ICD-10 code"),
    "zip": (codes.zip_code, 4, "a ZIP code of five or nine digits"),
}


def with_hierarchies(table: Table) -> Table:
    found = {name: _hierarchy(table, column) for name, column in table.typed.items()}
    return replace(table, hierarchies={name: hierarchy for name, hierarchy in found.items() if hierarchy})


def _hierarchy(table: Table, column: Column) -> Hierarchy | None:
    settings = table.plan.column(column.name)
    if settings.hierarchy == "age":
        top = float(OLDEST) if settings.top is None else settings.top
        return generate(column, settings.model_copy(update={"widths": settings.widths or _AGE_WIDTHS, "top": top}))
    if settings.hierarchy in _CODES:
        return _of_codes(table, column, *_CODES[settings.hierarchy])
    if settings.hierarchy == "omop":  # It comes from another table of the extract.
        return None
    if settings.hierarchy:
        return read_hierarchy(
            beside_spec(table.plan, settings.hierarchy), column, table.cells[column.name], table.origin
        )
    if settings.widths and column.kind not in ("number", "date"):
        raise BadInput(
            "widths are for numbers and dates.", where=table.origin.locate(column.name), remedy="Give it such a type."
        )
    return generate(column, settings) if settings.widths or settings.pools_ends else None


def _of_codes(
    table: Table, column: Column, groups_of: Callable[[str], tuple[str, ...] | None], levels: int, what: str
) -> Hierarchy:
    paths = [groups_of(label) if label else ("",) * levels for label in column.labels]
    strange = np.array([path is None for path in paths])
    if strange.any():
        raise BadInput(
            f"not {what} (values like it: {strange.sum():,}).",
            where=table.origin.locate(column.name, int(np.argmax(strange[column.codes]))),
            remedy="Correct the cell, or list it under missing if it is a blank.",
        )
    found = [column.labels, *map(pl.Series, zip(*filter(None, paths), strict=True))]
    if column in table.facts and groups_of is not codes.zip_code:  # Most rare facts would else end as a chapter.
        found.insert(2, pl.Series(list(map(codes.run_of_ten, found[1]))))
    return Hierarchy.over(column, found)
