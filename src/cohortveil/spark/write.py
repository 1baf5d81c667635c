"""Workers shuffle the released rows and write them, and the row map, into a folder that they all can reach."""

import secrets
from collections import Counter
from collections.abc import Callable
from itertools import accumulate, chain
from pathlib import Path

import numpy as np
import polars as pl
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from cohortveil.folder.csv_files import csv_lines, defuse
from cohortveil.folder.layout import DATA, PEOPLE
from cohortveil.spark.outline import PERSON, SparkTable
from cohortveil.spark.session import parts_for
from cohortveil.spark.source import ROW
from cohortveil.spark.tasks import collect, in_parts, rewrite
from cohortveil.spec import released_columns
from cohortveil.storage.blocks import Content
from cohortveil.storage.coded import Coded
from cohortveil.storage.files import new_file

_BUCKET, _PLACE = "bucket", "place"

Write = Callable[[str, Content], None]


def write_rows(table: SparkTable, rows: DataFrame, scratch: Path, write: Write, seed: int | None) -> Counter[str]:
    """Writes the data file and the row map. Returns how many cells of each column would run as formulas.

    Chance deals the rows into buckets, and shuffles each. Every attempt at a bucket writes a file of its own.
    """
    outline, whole = table.outline, table.outline.table
    names = [name for name in whole.cells.columns if name in released_columns(whole.plan)]
    exact = (column for column in whole.sensitive if column.name not in whole.plan.roles.facts)
    labels = {column.name: (column.labels, outline.codes(column.name)) for column in exact}
    apostrophe, count = whole.plan.output.apostrophe, parts_for(whole.rows, len(names))
    secret = [secrets.randbits(128) if seed is None else seed, 1]
    salt = int(np.random.default_rng(secret).integers(2**62))

    def shuffle(bucket: pl.DataFrame) -> tuple[pl.DataFrame, tuple[int, Path, int, dict[str, int]]]:
        number, columns, formulas = bucket[_BUCKET][0], [], {}
        bucket = bucket.sort(ROW)[np.random.default_rng([*secret, number + 1]).permutation(bucket.height)]
        for name in names:
            column = labels[name][0].gather(bucket[labels[name][1]]) if name in labels else bucket[outline.text(name)]
            defused, formulas[name] = defuse(Coded(column))
            columns.append((defused.text if apostrophe else column).alias(name))
        piece = _put(scratch, csv_lines(pl.DataFrame(columns), apostrophe, header=False))
        places = bucket.select(ROW, _BUCKET, pl.int_range(pl.len()).alias(_PLACE))
        return places, (number, piece, bucket.height, formulas)

    needed = [outline.text(name) for name in names if name not in labels]
    kept = rows.select(ROW, *outline.sensitive, *needed)
    dealt = in_parts(
        kept.withColumn(_BUCKET, F.pmod(F.xxhash64(F.lit(salt), ROW), F.lit(count))), F.col(_BUCKET), count
    )
    places, found = rewrite(table.job, dealt, shuffle, dict.fromkeys((ROW, _BUCKET, _PLACE), pl.Int64), whole=True)
    buckets, pieces, sizes, formulas = zip(*sorted(found, key=lambda each: each[0]), strict=True)
    _join(table, write, DATA, csv_lines(pl.DataFrame(schema=names), apostrophe), list(pieces))
    _write_row_map(table, places, dict(zip(buckets, accumulate(sizes, initial=1), strict=False)), scratch, write)
    return sum(map(Counter, formulas), Counter[str]())


def _write_row_map(table: SparkTable, places: DataFrame, first: dict[int, int], scratch: Path, write: Write) -> None:
    count = parts_for(rows := table.outline.table.rows)
    size = -(-rows // count)

    def lines(part: pl.DataFrame) -> tuple[int, Path]:
        start = pl.col(_BUCKET).replace_strict(first, default=None, return_dtype=pl.Int64)
        person = pl.col(PERSON) if PERSON in part else pl.col(ROW) + 1
        found = part.sort(ROW).select(input_row=pl.col(ROW) + 1, released_row=start + pl.col(_PLACE), person=person)
        return part[ROW][0], _put(scratch, csv_lines(found, header=False))

    people = table.frame.select(ROW, *[PERSON] * (PERSON in table.frame.columns)).join(places, ROW, "left")
    pieces = collect(in_parts(people, F.floor(F.col(ROW) / size), count), lines)
    _join(table, write, PEOPLE, b"input_row,released_row,person\n", [piece for _, piece in sorted(pieces)])


def _put(scratch: Path, lines: bytes) -> Path:
    with new_file(piece := scratch / secrets.token_hex(8), 0o600) as file:
        file.write(lines)
    return piece


def _join(table: SparkTable, write: Write, name: str, header: bytes, pieces: list[Path]) -> None:
    def join(_: pl.DataFrame) -> None:
        write(name, chain([header], map(Path.read_bytes, pieces)))

    collect(table.job.numbers(1), join)
