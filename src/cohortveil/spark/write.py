"""Workers shuffle the released rows and write them, and the row map, into a folder that they all can reach."""

import secrets
from collections import Counter
from collections.abc import Callable
from itertools import accumulate
from pathlib import Path

import numpy as np
import polars as pl
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from cohortveil.core.accounts import released_columns
from cohortveil.core.blocks import Content
from cohortveil.core.coded import Coded
from cohortveil.core.files import read_bytes, replace_file
from cohortveil.core.layout import DATA, PEOPLE
from cohortveil.spark.outline import PERSON, SparkTable
from cohortveil.spark.session import parts_for
from cohortveil.spark.source import ROW
from cohortveil.spark.tasks import in_parts, results, rewritten
from cohortveil.table.write import csv_lines, defuse

_BUCKET, _PLACE = "bucket", "place"

Write = Callable[[str, Content], None]


def write_rows(table: SparkTable, rows: DataFrame, scratch: Path, write: Write, seed: int | None) -> Counter[str]:
    """Writes the data file and the row map. Returns how many cells of each column would run as formulas.

    Chance deals the rows into buckets, and shuffles each. A bucket's file is replaced whole by every attempt at it.
    """
    outline, whole = table.outline, table.outline.table
    names = [name for name in whole.cells.columns if name in released_columns(whole.spec)]
    labels = {
        column.name: (column.labels, code) for column, code in zip(whole.sensitive, outline.sensitive, strict=True)
    }
    apostrophe, count = whole.spec.output.apostrophe, parts_for(whole.rows * -(-len(names) // 8))
    secret = [secrets.randbits(128) if seed is None else seed, 1]
    salt = int(np.random.default_rng(secret).integers(2**62))

    def shuffle(bucket: pl.DataFrame) -> tuple[pl.DataFrame, tuple[int, int, dict[str, int]]]:
        number, columns, formulas = bucket[_BUCKET][0], [], {}
        bucket = bucket.sort(ROW)[np.random.default_rng([*secret, number + 1]).permutation(bucket.height)]
        for name in names:
            column = labels[name][0].gather(bucket[labels[name][1]]) if name in labels else bucket[outline.text(name)]
            defused, formulas[name] = defuse(Coded(column))
            columns.append((defused.text if apostrophe else column).alias(name))
        _put(scratch, DATA, number, csv_lines(pl.DataFrame(columns), apostrophe, header=False))
        return bucket.select(ROW, _BUCKET, pl.int_range(pl.len()).alias(_PLACE)), (number, bucket.height, formulas)

    needed = [outline.text(name) for name in names if name not in labels]
    kept = rows.select(ROW, *outline.sensitive, *needed)
    dealt = in_parts(
        kept.withColumn(_BUCKET, F.pmod(F.xxhash64(F.lit(salt), ROW), F.lit(count))), F.col(_BUCKET), count
    )
    places, found = rewritten(table.job, dealt, shuffle, dict.fromkeys((ROW, _BUCKET, _PLACE), pl.Int64), whole=True)
    buckets, sizes, formulas = zip(*sorted(found, key=lambda each: each[0]), strict=True)
    _join(table, scratch, write, DATA, csv_lines(pl.DataFrame(schema=names), apostrophe), list(buckets))
    _write_row_map(table, places, dict(zip(buckets, accumulate(sizes, initial=1), strict=False)), scratch, write)
    return sum(map(Counter, formulas), Counter[str]())


def _write_row_map(table: SparkTable, places: DataFrame, first: dict[int, int], scratch: Path, write: Write) -> None:
    count = parts_for(rows := table.outline.table.rows)
    size = -(-rows // count)

    def lines(part: pl.DataFrame) -> int:
        start = pl.col(_BUCKET).replace_strict(first, default=None, return_dtype=pl.Int64)
        person = pl.col(PERSON) if PERSON in part else pl.col(ROW) + 1
        found = part.sort(ROW).select(input_row=pl.col(ROW) + 1, released_row=start + pl.col(_PLACE), person=person)
        _put(scratch, PEOPLE, number := part[ROW][0] // size, csv_lines(found, header=False))
        return number

    people = table.frame.select(ROW, *[PERSON] * (PERSON in table.frame.columns)).join(places, ROW, "left")
    pieces = results(in_parts(people, F.floor(F.col(ROW) / size), count), lines)
    _join(table, scratch, write, PEOPLE, b"input_row,released_row,person\n", sorted(pieces))


def _piece(scratch: Path, name: str, number: int) -> Path:
    return scratch / f"{Path(name).stem}-{number}.csv"


def _put(scratch: Path, name: str, number: int, lines: bytes) -> None:
    replace_file(_piece(scratch, name, number), lines, 0o600)


def _join(table: SparkTable, scratch: Path, write: Write, name: str, header: bytes, pieces: list[int]) -> None:
    def join(_: pl.DataFrame) -> None:
        write(name, (read_bytes(_piece(scratch, name, number)) if number >= 0 else header for number in [-1, *pieces]))

    results(table.job.spark.range(1, numPartitions=1), join)
