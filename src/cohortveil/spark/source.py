"""A Spark frame or a Parquet folder as numbered rows of text, spelt as one machine would read them."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import accumulate, chain
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl
from py4j.protocol import Py4JError
from pyspark import StorageLevel
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from cohortveil.cohort import Origin
from cohortveil.runtime import BadInput, Record, memory
from cohortveil.sources.frames import NAME, as_text, is_plain
from cohortveil.sources.limits import require_short_cells
from cohortveil.sources.parquet import input_sha256, is_parquet, parquet_files, shares_of
from cohortveil.sources.text import clean_header, require_rows
from cohortveil.spark.session import Job
from cohortveil.spark.tasks import collect, rewrite
from cohortveil.spec import Input
from cohortveil.storage.blocks import sha256
from cohortveil.storage.files import read_blocks

ROW = "row"
_ROW_BITS = 33  # Of Spark's increasing ids. The partition's number is above them.


class SparkText(Record):
    frame: DataFrame
    """`ROW`, from 0, and each column under the name that `at` gives."""
    header: list[str]
    rows: int
    origin: Origin


def at(place: int) -> str:
    """Spark gives a meaning to dots, quotes and letter case in a name, so columns go by their place."""
    return f"c{place}"


class _Typed(NamedTuple):
    """Rows in their own types, before they are text."""

    names: list[str]
    rows: int
    spelt_whole: list[int]
    """The places of floats and times, whose spelling depends on the whole column."""
    frame: DataFrame
    load: Callable[[pl.DataFrame, Sequence[int]], tuple[pl.Series, pl.DataFrame]]
    """From a piece of `frame`: the rows' numbers, and the columns at these places."""
    sha256: str | None = None


def read_text(job: Job, data: Any, settings: Input) -> SparkText:
    name = str(data) if isinstance(data, str | os.PathLike) else NAME
    names, rows, spelt_whole, pieces, load, digest = (
        _frame(data) if isinstance(data, DataFrame) else _parquet(job, data, name)
    )
    source = replace(Origin.of_rows(name, settings), sha256=digest)
    header = clean_header(names, name, settings.number_repeated_names)
    require_rows(rows, name)
    job.expect(rows)
    found = (
        collect(pieces, lambda piece: list(map(is_plain, load(piece, spelt_whole)[1])), False) if spelt_whole else []
    )
    plain = dict(zip(spelt_whole, map(all, zip(*found, strict=True)), strict=True))

    def text(piece: pl.DataFrame) -> tuple[pl.DataFrame, None]:
        row, columns = load(piece, range(len(header)))
        within, texts = source.take(row.to_numpy()), [row.alias(ROW)]
        for place, column in enumerate(columns):
            cells = as_text(column, source.locate(header[place]), plain.get(place, True)).alias(header[place])
            texts.append(require_short_cells(cells, within.locate).alias(at(place)))
        return pl.DataFrame(texts), None

    schema = {ROW: pl.Int64, **dict.fromkeys(map(at, range(len(header))), pl.String)}
    frame, done = rewrite(job, pieces, text, schema, whole=False)
    list(done)
    return SparkText(frame, header, rows, source)


def _frame(frame: DataFrame) -> _Typed:
    """A frame may give other rows, or another order, each time that it is computed. So it is computed once."""
    try:
        placed = frame.toDF(*map(at, range(len(frame.columns)))).withColumn("id", F.monotonically_increasing_id())
        placed = placed.localCheckpoint(storageLevel=StorageLevel.DISK_ONLY)
    except (Py4JError, PySparkException) as error:
        raise BadInput(
            f"Spark could not compute it ({type(error).__name__}).", where=NAME, remedy="Check that it can be written."
        ) from None
    blocks = sorted(placed.groupBy(F.shiftright("id", _ROW_BITS)).count().collect())
    *starts, rows = accumulate((count for _, count in blocks), initial=0)
    first = {block: start for (block, _), start in zip(blocks, starts, strict=True)}

    def load(piece: pl.DataFrame, places: Sequence[int]) -> tuple[pl.Series, pl.DataFrame]:
        start = (piece["id"] // 2**_ROW_BITS).replace_strict(first, return_dtype=pl.Int64)
        return start + piece["id"] % 2**_ROW_BITS, piece.select(map(at, places))

    kinds = [place for place, (_, kind) in enumerate(frame.dtypes) if kind.startswith(("float", "double", "timestamp"))]
    return _Typed(frame.columns, rows, kinds, placed, load)


def _parquet(job: Job, data: Any, name: str) -> _Typed:
    """Workers use one machine's reader. Spark's would guess types from folders' names, and move times to its zone."""
    if not isinstance(data, str | os.PathLike) or not ((files := parquet_files(Path(data))) or is_parquet(Path(data))):
        raise BadInput(
            "is neither Parquet nor a Spark DataFrame.",
            where=name,
            remedy="Save it as Parquet, or leave the engine out. Spark's own CSV reader pads a broken row in silence.",
        )
    columns, whole = shares_of(Path(data).absolute(), files, name)
    names, step = list(columns), max(memory.PIECE // max(len(columns), 1), 1)
    shares = [
        share._replace(start=start, rows=min(step, share.rows - start))
        for share in whole
        for start in range(0, share.rows, step)
    ]
    *starts, rows = accumulate((share.rows for share in shares), initial=0)

    def load(piece: pl.DataFrame, places: Sequence[int]) -> tuple[pl.Series, pl.DataFrame]:
        numbers = [pl.int_range(starts[at], starts[at] + shares[at].rows, eager=True) for at in piece["id"]]
        asked = [names[place] for place in places]
        return pl.concat(numbers), pl.concat([shares[at].read(name, asked) for at in piece["id"]])

    paths = [file.absolute() for file in files or [Path(data)]]
    hashed = collect(job.numbers(len(paths)), lambda ids: [(at, sha256(read_blocks(paths[at]))) for at in ids["id"]])
    digest = input_sha256(Path(data), files, [each for _, each in sorted(chain(*hashed))])
    kinds = [place for place, kind in enumerate(columns.values()) if kind.is_float() or kind == pl.Datetime]
    return _Typed(names, rows, kinds, job.numbers(len(shares)), load, digest)
