"""Adds a spec's derived columns to its table."""

from dataclasses import replace
from typing import Any

import polars as pl

from cohortveil.runtime import BadInput, suggest
from cohortveil.sources.source import Source
from cohortveil.sources.text import Text
from cohortveil.spec import TablePlan
from cohortveil.storage.cells import Cells
from cohortveil.text import codes
from cohortveil.text.notation import looks_blank
from cohortveil.vocabulary.charlson import charlson

_MOSTLY = 0.9


def read_with_derived(data: Any, plan: TablePlan) -> Text:
    """The table that a plan is about, untyped, with its derived columns. A part of one may have them already."""
    text = Source({plan.name: data}).read(plan)
    cells = text.cells
    for name, settings in plan.derived.items():
        for source in settings.charlson:
            if source not in cells.columns:
                raise plan.refuse(
                    f"derived.{name}.charlson",
                    f'{text.origin.name} has no column "{source}".',
                    suggest(source, cells.columns) or "Name the columns of diagnosis codes.",
                )
            _require_codes(text, source, settings.system, plan)
        column = charlson([cells[source] for source in settings.charlson], settings).alias(name)
        if name in cells.columns and not cells[name].equals(column):
            raise plan.refuse(
                f"derived.{name}",
                "the table has another column of this name.",
                "Give the derived column a name of its own.",
            )
        cells = cells.with_columns([column])
    return replace(text, cells=_with_own_cells(cells, text.origin.name, plan))


def _with_own_cells(cells: Cells, source: str, plan: TablePlan) -> Cells:
    for name, settings in plan.columns.items():
        if settings.copy_of:
            if settings.copy_of not in cells.columns:
                remedy = suggest(settings.copy_of, cells.columns) or "Check the spelling."
                raise plan.refuse(f"columns.{name}.copy_of", f'{source} has no column "{settings.copy_of}".', remedy)
            cells = cells.with_columns([cells[settings.copy_of].alias(name)])
        if settings.only is not None and name in cells.columns:
            cells = cells.with_columns([cells[name].set(~cells[name].str.strip_chars().is_in(settings.only), "")])
    return cells


def _require_codes(text: Text, name: str, system: str, plan: TablePlan) -> None:
    """Codes of the other system would match nothing, and everyone would be called healthy."""
    cells = text.cells[name].str.strip_chars()
    blank = looks_blank(cells, plan.column(name).missing)
    strange = pl.Series(
        [code for code in cells.filter(~blank).unique() if not getattr(codes, system)(code)], dtype=pl.String
    )
    wrong = cells.is_in(strange.implode())
    if len(cells.filter(wrong)) > (1 - _MOSTLY) * len(cells.filter(~blank)):
        raise BadInput(
            f"not one code of {system} (cells like it: {wrong.sum():,}).",
            where=text.origin.locate(name, wrong.arg_true()[0]),
            remedy="Correct the derived column's system, or give each code a cell of its own.",
        )
