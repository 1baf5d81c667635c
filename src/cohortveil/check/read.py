"""Parses a released file: UTF-8, commas, a header. Nothing is folded, guessed or forgiven."""

import polars as pl

from cohortveil.core.errors import RuleNotMet


def parse(written: bytes, name: str) -> pl.DataFrame:
    try:
        lines = pl.read_csv(written, has_header=False, infer_schema=False).fill_null("")
        return lines[1:].rename(dict(zip(lines.columns, lines.row(0), strict=True)))
    except pl.exceptions.PolarsError:
        raise RuleNotMet("cannot be read as the table that was released.", where=name) from None
