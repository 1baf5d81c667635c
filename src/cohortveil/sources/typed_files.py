"""Reads SAS, SPSS and Stata files as text. Every kind of missing value that they declare is a blank."""

import io
import re
from dataclasses import replace
from typing import Any

import polars as pl

from cohortveil.cohort import Origin, Variable
from cohortveil.runtime import import_extra, quoted
from cohortveil.sources.frames import as_text, text_of
from cohortveil.sources.number_formats import GENERAL, NumberFormat
from cohortveil.sources.text import Text, library_errors
from cohortveil.sources.typed_formats import find_padding, read_times, shows_period
from cohortveil.spec import Input

_STARTS = {
    "sav": rb"\$FL[23]@",
    "dta": rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01\x00",
    "xport": rb"HEADER RECORD\*{7}LIB",
    "sas7bdat": rb"\x00{12}\xc2\xea\x81\x60",
}
_MAKERS = {"sav": "an SPSS file", "dta": "a Stata file", "xport": "a SAS transport file", "sas7bdat": "a SAS file"}


def typed_format(data: bytes) -> str | None:
    return next((kind for kind, start in _STARTS.items() if re.match(start, data)), None)


def read_typed(data: bytes, kind: str, name: str, settings: Input) -> Text:
    origin = Origin.of_rows(name, settings)
    read = getattr(import_extra("pyreadstat", "stats-files", name), f"read_{kind}")
    with library_errors(name, _MAKERS[kind]):
        options = {"encoding": settings.encoding} if settings.encoding else {}
        values, facts = read(io.BytesIO(data), output_format="dict", disable_datetime_conversion=True, **options)
        codes = {column: facts.original_variable_types.get(column) or "" for column in values}
        stored = [_column(column, values[column], facts.readstat_variable_types[column]) for column in values]
    columns = [_as_shown(column, codes[column.name], kind, origin) for column in stored]
    text = text_of(list(values), columns.__getitem__, len(columns[0]) if columns else 0, origin)
    variables = {
        column: Variable(
            facts.column_names_to_labels.get(column) or "", _labels(facts, column, find_padding(code, kind))
        )
        for column, code in codes.items()
    }
    text = replace(text, origin=replace(origin, variables=variables))
    if coarse := [column for column, code in codes.items() if shows_period(code, kind)]:
        return text.guessed(f"Read as whole dates, though their format shows only a part: {quoted(coarse)}.")
    return text


def _as_shown(column: pl.Series, code: str, kind: str, origin: Origin) -> pl.Series:
    if not column.dtype.is_numeric():
        return column
    if padding := find_padding(code, kind):
        numbers = as_text(column, origin.name, plain=True)
        return numbers.replace({cell: padding.read(float(cell)).stored for cell in numbers.unique() if cell})
    return column if (times := read_times(column, code, kind, origin)) is None else times


def _column(name: str, values: Any, stored: str) -> pl.Series:
    column = pl.Series(name, list(values), strict=False)
    # Stata's short floats would otherwise show 1.1 as 1.100000023841858.
    return column.cast(pl.Float32) if stored == "float" and column.dtype.is_float() else column


def _labels(facts: Any, column: str, padding: NumberFormat | None) -> dict[str, str]:
    labels, spelling = facts.variable_value_labels.get(column, {}), padding or NumberFormat(GENERAL)
    return {
        code if isinstance(code, str) else spelling.read(float(code)).stored: str(label)
        for code, label in labels.items()
    }
