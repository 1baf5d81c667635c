"""Workers read a released file side by side, each its own span of bytes, with the checker's own parser."""

from itertools import accumulate, pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from cohortveil.check.read import parse_block, unreadable
from cohortveil.runtime import memory
from cohortveil.spark.session import Job
from cohortveil.spark.tasks import collect, rewrite
from cohortveil.storage.blocks import size_of
from cohortveil.storage.files import opened

LINE, WHO = "line", "who"


class Written(NamedTuple):
    frame: DataFrame
    """`LINE`, the row's number from 1, and each column under the name that `columns` gives."""
    columns: dict[str, str]
    rows: int

    @property
    def who(self) -> Column:
        """Whose each row is. Until the row map has given the frame `WHO`, each is a person of its own."""
        return F.col(WHO if WHO in self.frame.columns else LINE).cast("string").alias(WHO)


class _Span(NamedTuple):
    start: int
    quotes: int
    ends: list[tuple[int, int]]
    """If it starts outside quotes, and if inside: how many rows end in it, and where the first does."""


def read_written(job: Job, folder: Path, name: str) -> Written:
    path = (folder / name).resolve()
    with opened(path) as file:
        size = size_of(file)
    step = memory.BLOCK
    spans = sorted(collect(job.numbers(size // step + 1), lambda at: _span(path, at["id"].item() * step, step)))
    inside = accumulate((span.quotes for span in spans), initial=0)
    ends = [found for span, quotes in zip(spans, inside, strict=False) if (found := span.ends[quotes % 2])[0]]
    if not ends:
        raise unreadable(name)
    # Each task starts after the first row that ends in its span. The first of all is the header.
    edges, lines = [*(first for _, first in ends), size], list(accumulate((count for count, _ in ends), initial=1))
    header, blocks = parse_block(_bytes(path, 0, edges[0]), name).columns, list(pairwise(edges))
    columns = {column: f"w{place}" for place, column in enumerate(header)}

    def parse(asked: pl.DataFrame) -> tuple[pl.DataFrame, int]:
        rows = parse_block(_bytes(path, *blocks[at := asked["id"].item()]), name, header).rename(columns)
        if at + 1 < len(blocks) and rows.height != lines[at + 1] - lines[at]:
            raise unreadable(name)
        return rows.with_columns((pl.int_range(pl.len()) + lines[at]).alias(LINE)), rows.height

    schema = {LINE: pl.Int64, **dict.fromkeys(columns.values(), pl.String)}
    frame, counts = rewrite(job, job.numbers(len(blocks)), parse, schema, whole=True)
    return Written(frame, columns, sum(counts))


def _bytes(path: Path, start: int, end: int) -> bytes:
    with opened(path) as file:
        file.seek(start)
        return file.read(end - start)


def _span(path: Path, start: int, size: int) -> _Span:
    marks = np.frombuffer(_bytes(path, start, start + size), np.uint8)
    quotes, breaks = np.flatnonzero(marks == ord('"')), np.flatnonzero(marks == ord("\n"))
    ends = (breaks[np.searchsorted(quotes, breaks) % 2 == inside] for inside in (0, 1))
    return _Span(start, len(quotes), [(len(each), start + 1 + int(each[:1].sum())) for each in ends])
