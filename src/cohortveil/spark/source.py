"""A Spark frame or a Parquet folder as numbered rows of text, spelt as one machine would read them."""

import os
import re
from dataclasses import dataclass, replace
from itertools import accumulate, chain
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

import polars as pl
from py4j.protocol import Py4JError
from pyspark import StorageLevel
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from cohortveil.core.blocks import sha256
from cohortveil.core.errors import BadInput
from cohortveil.core.files import read_blocks
from cohortveil.core.input import Input
from cohortveil.spark.session import Job
from cohortveil.spark.tasks import results, rewritten
from cohortveil.table.frames import NAME, as_text, is_plain
from cohortveil.table.limits import require_short_cells
from cohortveil.table.parquet import folder_cells, input_sha256, is_parquet, parquet_files
from cohortveil.table.source import Source, clean_header, require_rows

ROW = "row"
_MOST_TASKS = 1000
_ROW_BITS = 33  # Of Spark's increasing ids. The partition's number is above them.


@dataclass(frozen=True, repr=False)
class SparkText:
    frame: DataFrame
    """`ROW`, from 0, and each column under the name that `at` gives."""
    header: list[str]
    rows: int
    source: Source


def at(place: int) -> str:
    """Spark gives a meaning to dots, quotes and letter case in a name, so columns go by their place."""
    return f"c{place}"


def read_text(job: Job, data: Any, settings: Input) -> SparkText:
    source = Source.of_rows(str(data) if isinstance(data, str | os.PathLike) else NAME, settings)
    folders: dict[Path, dict[str, str]] = {}
    if isinstance(data, DataFrame):
        names, placed = _frozen(data)
    else:
        files = _files(data, source.name)
        names, placed = _parquet(job, Path(data), files)
        source = replace(source, sha256=input_sha256(Path(data), files, _digests(job, files or [Path(data)])))
        folders = {_absolute(file): folder_cells(Path(data), file) for file in files}
    extra = [name for name in next(iter(folders.values()), {}) if name not in names]
    header = clean_header([*names, *extra], source.name, settings.number_repeated_names)
    blocks = sorted(placed.groupBy("block").count().collect(), key=lambda found: _file(found["block"]))
    *starts, rows = accumulate((found["count"] for found in blocks), initial=0)
    require_rows(rows, source.name)
    job.expect(rows)
    first = {found["block"]: start for found, start in zip(blocks, starts, strict=True)}
    plain = _plain(placed)
    named = {
        at(place): {block: folders[_file(block)][name] for block in first}
        for place, name in enumerate(extra, start=len(names))
    }

    def text(piece: pl.DataFrame) -> tuple[pl.DataFrame, None]:
        row = (piece["block"].replace_strict(first, return_dtype=pl.Int64) + piece["index"]).alias(ROW)
        piece = piece.with_columns(piece["block"].replace_strict(cells).alias(name) for name, cells in named.items())
        within, columns = source.take(row.to_numpy()), [row]
        for place, name in enumerate(header):
            column = as_text(_in_utc(piece[at(place)]), source.locate(name), plain.get(at(place), True))
            columns.append(require_short_cells(column.alias(name), within.locate).alias(at(place)))
        return pl.DataFrame(columns), None

    schema = {ROW: pl.Int64, **dict.fromkeys(map(at, range(len(header))), pl.String)}
    frame, done = rewritten(job, placed, text, schema, whole=False)
    list(done)
    return SparkText(frame, header, rows, source)


def _frozen(frame: DataFrame) -> tuple[list[str], DataFrame]:
    """A frame may give other rows, or another order, each time that it is computed. So it is computed once."""
    if frame.isStreaming:
        raise BadInput("is a stream.", where=NAME, remedy="Give a table that has an end.")
    placed = frame.toDF(*map(at, range(len(frame.columns)))).withColumn("id", F.monotonically_increasing_id())
    placed = placed.localCheckpoint(storageLevel=StorageLevel.DISK_ONLY)
    block, index = F.lpad(F.shiftright("id", _ROW_BITS).cast("string"), 10, "0"), F.col("id") % 2**_ROW_BITS
    return frame.columns, placed.withColumns({"block": block, "index": index}).drop("id")


def _files(data: Any, name: str) -> list[Path]:
    if isinstance(data, str | os.PathLike) and ((files := parquet_files(Path(data))) or is_parquet(Path(data))):
        return files
    raise BadInput(
        "is neither Parquet nor a Spark DataFrame.",
        where=name,
        remedy="Save it as Parquet, or leave the engine out. Spark's own CSV reader pads a broken row in silence.",
    )


def _digests(job: Job, files: list[Path]) -> list[str]:
    paths = [file.absolute() for file in files]
    numbers = job.spark.range(len(paths), numPartitions=min(len(paths), _MOST_TASKS))
    found = results(numbers, lambda asked: [(at, sha256(read_blocks(paths[at]))) for at in asked["id"]])
    return [digest for _, digest in sorted(chain(*found))]


def _parquet(job: Job, path: Path, files: list[Path]) -> tuple[list[str], DataFrame]:
    reader = job.spark.read.options(recursiveFileLookup=True, ignoreCorruptFiles=False, ignoreMissingFiles=False)
    try:
        frame = reader.parquet(*map(_pattern, files or [path]))
    except (Py4JError, PySparkException):
        raise BadInput(
            "Spark cannot read it: a file is damaged, or has a type that Spark lacks, as times in nanoseconds.",
            where=str(path),
            remedy="Copy or export it again.",
        ) from None
    facts = frame.metadataColumn("_metadata")
    columns = (frame[f"`{name.replace('`', '``')}`"].alias(at(place)) for place, name in enumerate(frame.columns))
    return frame.columns, frame.select(*columns, facts["file_path"].alias("block"), facts["row_index"].alias("index"))


def _pattern(file: Path) -> str:
    return "file://" + re.sub(r"[\\*?\[\]{}]", r"\\\g<0>", _absolute(file).as_posix())


def _absolute(file: Path) -> Path:
    return Path(os.path.abspath(file))  # noqa: PTH100 (a link keeps its name)


def _file(block: str) -> Path:
    return Path(unquote(urlsplit(block).path))


def _plain(placed: DataFrame) -> dict[str, bool]:
    """How floats and times are spelt depends on the whole column."""
    names = [name for name, kind in placed.dtypes if kind.startswith(("float", "double", "timestamp"))]
    if not names:
        return {}
    found = results(placed.select(names), lambda piece: [is_plain(_in_utc(column)) for column in piece], whole=False)
    return dict(zip(names, map(all, zip(*found, strict=True)), strict=True))


def _in_utc(column: pl.Series) -> pl.Series:
    zoned = isinstance(column.dtype, pl.Datetime) and column.dtype.time_zone
    return column.dt.convert_time_zone("UTC") if zoned else column
