"""Writes a table of text as CSV that no spreadsheet will run."""

import io
from collections.abc import Iterator

import polars as pl

from cohortveil.runtime import memory
from cohortveil.runtime.threads import ahead
from cohortveil.storage.blocks import Blocks, Content, whole
from cohortveil.storage.cells import Cells
from cohortveil.storage.coded import Coded
from cohortveil.text.notation import STARTS_LIKE_FORMULA, defused_name, would_run

_MOST_IN_ENUM = 5000


def defuse(column: Coded) -> tuple[Coded, int]:
    """An apostrophe before each cell that would run as a formula, and how many got one."""
    texts = column.texts
    if not texts.str.join("\n").str.contains(f"(?m){STARTS_LIKE_FORMULA}").item():  # One search is the quickest.
        return column, 0
    runs = would_run(texts).fill_null(False)
    return column._replace(texts=("'" + texts).zip_with(runs, texts)), int(column.by_row(runs.to_numpy()).sum())


def to_csv(cells: Cells, apostrophe: bool = True) -> Content:
    """A large table's bytes are made as they are read."""

    def blocks() -> Iterator[bytes]:
        frames = (pl.DataFrame([_to_write(piece, name) for name in piece.columns]) for piece in cells.parts())
        return ahead(csv_lines(frame, apostrophe, header=not at) for at, frame in enumerate(ahead(frames)))

    return Blocks(blocks) if cells.height * cells.width > memory.PIECE else whole(blocks())


def _to_write(cells: Cells, name: str) -> pl.Series:
    """An enum is written in half the time of its texts."""
    texts, at = column = cells.coded(name)
    if at is None or cells.width == 1 or texts.dtype != pl.String or len(texts) > _MOST_IN_ENUM:
        return column.text.alias(name)
    texts = texts.replace("", None)
    return texts.cast(pl.Enum(texts.drop_nulls().unique())).gather(at).alias(name)


def defused_csv(frame: pl.DataFrame) -> bytes:
    return csv_lines(pl.DataFrame({column.name: defuse(Coded(column))[0].text for column in frame.cast(pl.String)}))


def csv_lines(piece: pl.DataFrame, apostrophe: bool = True, header: bool = True) -> bytes:
    """UTF-8 with commas. A blank is an empty field, quoted only where it would otherwise be an empty line."""
    piece = piece.rename(lambda name: defused_name(name, apostrophe))
    if piece.width > 1:
        piece = piece.with_columns(pl.col(pl.String).replace("", None))
    buffer = io.BytesIO()
    piece.write_csv(buffer, include_header=header)
    return buffer.getvalue()
