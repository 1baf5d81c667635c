"""Runs a function of polars frames on Spark's workers, through Arrow.

A function gives the same for the same rows in any order, so Spark may run a task again without harm.
"""

import os
import pickle
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import wraps
from typing import Any, TypeVar

import polars as pl
import pyarrow as pa
from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from cohortveil.runtime import CohortveilError, fault, memory
from cohortveil.runtime.threads import THREADS
from cohortveil.spark.session import Job

T = TypeVar("T")
Schema = Mapping[str, Any]

_RESULT = "result"
_BYTES_A_VALUE, _GROWTH = 300, 3
_TYPES = {
    pl.Int64: ("long", pa.int64()),
    pl.Float64: ("double", pa.float64()),
    pl.String: ("string", pa.string()),
    pl.Binary: ("binary", pa.binary()),
}


def in_parts(frame: DataFrame, part: Column, count: int) -> DataFrame:
    """Each part, from 0, as a partition of its own."""
    return frame.repartitionById(count, F.pmod(part, F.lit(count)).cast("int"))


def by_class(frame: DataFrame, keys: Sequence[str], count: int) -> DataFrame:
    return in_parts(frame, F.xxhash64(*keys), count)


def by_history(keys: Sequence[str], links: Sequence[Column | str]) -> Column:
    """A number for each row, the same wherever the rows that are linked with it are in the same classes."""
    linked, own = Window.partitionBy(*links), F.xxhash64(*keys)
    return F.xxhash64(F.min(own).over(linked), F.max(own).over(linked))


def collect(frame: DataFrame, work: Callable[[pl.DataFrame], T], whole: bool = True) -> list[T]:
    """What `work` gives for each partition that has rows; or, if not `whole`, for each piece of one."""
    found = _mapped(frame, wraps(work)(lambda rows: (pl.DataFrame(), work(rows))), {}, whole)
    return list(map(_open, found.collect()))


def rewrite(
    job: Job, frame: DataFrame, work: Callable[[pl.DataFrame], tuple[pl.DataFrame, T]], schema: Schema, whole: bool
) -> tuple[DataFrame, Iterator[T]]:
    """As `collect`, for work that also makes rows. Those are cached, and the results come one at a time."""
    found = job.cached(_mapped(frame, work, schema, whole))
    found.count()
    reported = F.col(_RESULT).isNotNull()
    return found.where(~reported).drop(_RESULT), map(_open, found.where(reported).select(_RESULT).toLocalIterator())


def _mapped(
    frame: DataFrame, work: Callable[[pl.DataFrame], tuple[pl.DataFrame, Any]], schema: Schema, whole: bool
) -> DataFrame:
    """The rows that `work` makes, and for each call one more row that holds its result."""
    schema, cells = {**schema, _RESULT: pl.Binary}, None if whole else memory.PIECE

    def task(batches: Iterable[Any]) -> Iterator[Any]:
        os.environ.setdefault(THREADS, os.environ.get("OMP_NUM_THREADS", "1"))  # Spark sets that to a task's cores.
        arrow = pa.schema({name: _TYPES[kind][1] for name, kind in schema.items()})
        for rows, result in _guard(work, _gather(batches, cells)):
            last = pl.DataFrame({_RESULT: [zlib.compress(pickle.dumps(result), 1)]})
            both = pl.concat([pl.DataFrame(schema=schema), rows, last], how="diagonal_relaxed")
            for piece in both.iter_slices(2**16):
                yield from piece.to_arrow().cast(arrow).to_batches()

    return frame.mapInArrow(task, ", ".join(f"{name} {_TYPES[kind][0]}" for name, kind in schema.items()))


def _gather(batches: Iterable[Any], most: int | None) -> Iterator[pl.DataFrame]:
    held, cells, size = [], 0, 0
    for batch in filter(len, batches):
        held.append(batch)
        cells, size = cells + batch.num_rows * batch.num_columns, size + batch.nbytes
        memory.require_room(_GROWTH * size, "A Spark worker", "One part of the table")
        if most and cells >= most:
            yield pl.DataFrame(pa.Table.from_batches(held))
            held, cells, size = [], 0, 0
    if held:
        yield pl.DataFrame(pa.Table.from_batches(held))


def _guard(
    work: Callable[[pl.DataFrame], tuple[pl.DataFrame, Any]], pieces: Iterable[pl.DataFrame]
) -> Iterator[tuple[pl.DataFrame, Any]]:
    """A refusal is a result, since another attempt would only repeat it. No library's message reaches Spark's log."""
    try:
        yield from map(work, pieces)
    except (OSError, MemoryError, EOFError, pa.ArrowException) as error:  # Another attempt may do better.
        raise RuntimeError(str(fault(error))) from None
    except (KeyboardInterrupt, SystemExit, GeneratorExit):
        raise
    except BaseException as error:  # A panic in polars is not an Exception.
        yield pl.DataFrame(), fault(error)


def _open(row: Any) -> Any:
    if isinstance(result := pickle.loads(zlib.decompress(row[_RESULT])), CohortveilError):
        raise result
    return result


def collect_counts(frame: DataFrame) -> pl.DataFrame:
    """A table of counts, on the driver."""
    return pl.DataFrame(frame.toArrow())


def count_values(frame: DataFrame, names: Sequence[str]) -> list[pl.DataFrame]:
    """For each column, each `cell` and its `rows`. Nothing here says which values share a row."""
    if not names:
        return []
    cells = frame.select(F.posexplode(F.array(*names)).alias("place", "cell")).groupBy("place", "cell")
    counts = cells.agg(F.count("*").alias("rows"))
    memory.require_room(_BYTES_A_VALUE * counts.count(), "Spark's driver", "Listing each column's values")
    found = collect_counts(counts).sort("cell")
    return [found.filter(pl.col("place") == place).drop("place") for place in range(len(names))]


def class_labels(rows: pl.DataFrame, keys: Sequence[str]) -> pl.Series:
    """From 0, equal where these columns are."""
    return rows.select(pl.struct(keys).rank("dense").cast(pl.Int64) - 1).to_series()
