"""Parses a released file: UTF-8, commas, a header. Nothing is folded, guessed or forgiven."""

from collections.abc import Iterator

import polars as pl

from cohortveil.runtime import RuleNotMet
from cohortveil.runtime.threads import ahead
from cohortveil.storage.blocks import Content, Read, whole_rows
from cohortveil.storage.cells import Cells
from cohortveil.text.notation import name_before_defusing


def parse(written: Content, name: str) -> Cells:
    def pieces() -> Iterator[pl.DataFrame]:
        blocks = whole_rows(written)
        yield (first := parse_block(next(blocks), name))
        yield from (parse_block(block, name, first.columns) for block in blocks)

    return Cells.of_pieces(ahead(pieces()))


def parse_block(block: bytes, name: str, header: list[str] | None = None) -> pl.DataFrame:
    """Whole rows: the file's first, or later ones under its `header`."""
    try:
        # A line of its own keeps polars from taking a later block's first row for the start of a file.
        top = b"" if header is None else b",".join([b"_"] * len(header)) + b"\n"
        lines = pl.read_csv(top + block, has_header=False, infer_schema=False).fill_null("")
        names = header or map(name_before_defusing, lines.row(0))
        return lines[1:].rename(dict(zip(lines.columns, names, strict=True)))
    except (pl.exceptions.PolarsError, ValueError):
        raise unreadable(name) from None


def unreadable(name: str) -> RuleNotMet:
    return RuleNotMet("cannot be read as the table that was released.", where=name)


def read_people(read: Read, name: str) -> pl.DataFrame:
    """A table's row map: each row's `person`, and its `released_row` or null."""
    cells = parse(read(name), name)
    try:
        return pl.DataFrame([cells["released_row"].replace("", None).cast(pl.Int64), cells["person"]])
    except (pl.exceptions.PolarsError, KeyError):
        raise RuleNotMet("is damaged.", where=name) from None
