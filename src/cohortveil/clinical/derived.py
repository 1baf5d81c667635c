"""Adds a spec's derived columns to its table."""

from dataclasses import replace
from typing import Any

import polars as pl

from cohortveil.clinical import codes
from cohortveil.clinical.charlson import charlson
from cohortveil.core.cells import looks_blank
from cohortveil.core.errors import BadInput, suggest
from cohortveil.core.spec import Spec, locate
from cohortveil.table.source import Text
from cohortveil.table.table import text_under

_MOSTLY = 0.9


def spec_text(data: Any, spec: Spec) -> Text:
    """The table that a spec is about, untyped, with its derived columns. A part of one may have them already."""
    text = text_under(data, spec)
    cells = text.cells
    for name, settings in spec.derived.items():
        for source in settings.charlson:
            if source not in cells.columns:
                raise BadInput(
                    f'{text.source.name} has no column "{source}".',
                    where=locate(spec, f"derived.{name}.charlson"),
                    remedy=suggest(source, cells.columns) or "Name the columns of diagnosis codes.",
                )
            _require_codes(text, source, settings.system, spec)
        column = charlson([cells[source] for source in settings.charlson], settings).alias(name)
        if name in cells.columns and not cells[name].equals(column):
            raise BadInput(
                "the table has another column of this name.",
                where=locate(spec, f"derived.{name}"),
                remedy="Give the derived column a name of its own.",
            )
        cells = cells.with_columns([column])
    return replace(text, cells=cells)


def _require_codes(text: Text, name: str, system: str, spec: Spec) -> None:
    """Codes of the other system would match nothing, and everyone would be called healthy."""
    cells = text.cells[name].str.strip_chars()
    blank = looks_blank(cells, spec.column(name).missing)
    strange = pl.Series(
        [code for code in cells.filter(~blank).unique() if not getattr(codes, system)(code)], dtype=pl.String
    )
    wrong = cells.is_in(strange.implode())
    if len(cells.filter(wrong)) > (1 - _MOSTLY) * len(cells.filter(~blank)):
        raise BadInput(
            f"not one code of {system} (cells like it: {wrong.sum():,}).",
            where=text.source.locate(name, wrong.arg_true()[0]),
            remedy="Correct the derived column's system, or give each code a cell of its own.",
        )
