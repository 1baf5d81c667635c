"""Reads a Parquet file, or a folder of them, as text."""

import json
import os
import re
from base64 import b64decode
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

import polars as pl

from cohortveil.cohort import Origin
from cohortveil.runtime import BadInput
from cohortveil.runtime.system import is_named_as_litter
from cohortveil.sources.frames import text_of
from cohortveil.sources.lakes import refuse_logged, refuse_unfinished
from cohortveil.sources.limits import require_room_for, require_size, require_width
from cohortveil.sources.text import Text, library_errors
from cohortveil.storage.blocks import sha256, start_of
from cohortveil.storage.files import opened, read_blocks

_HIVE_BLANK = "__HIVE_DEFAULT_PARTITION__"
_ODD_OFFSET = rb"\x06\0\0\0[+-]\d\d:[1-5]\d\0"


def starts_as_parquet(start: bytes) -> bool:
    return bool(re.match(rb"PAR1[\x00-\x1f]", start))


def is_parquet(path: Path) -> bool:
    with opened(path) as file:
        return file.seekable() and starts_as_parquet(start_of(file))


def parquet_files(path: Path) -> list[Path]:
    """A folder's files in order, provided that they are one table. Any other path has none."""
    if not os.path.isdir(path):  # noqa: PTH112 (this one raises nothing)
        return []
    files = sorted(_files_under(path))
    if not files:
        raise BadInput(
            "is a folder with no files.", where=str(path), remedy="Give a table, or a folder of Parquet files."
        )
    layouts = ((_columns(file), list(folder_cells(path, file))) for file in files)
    first = next(layouts)
    if odd := next((file for file, layout in zip(files[1:], layouts, strict=True) if layout != first), None):
        raise BadInput(
            f"its columns, their types or its NAME=VALUE folders are not those of {files[0].name}.",
            where=str(odd),
            remedy="Export the whole table again, or move that file out of the folder.",
        )
    return files


def folder_cells(path: Path, file: Path) -> dict[str, str]:
    """A folder named NAME=VALUE gives its files' rows a cell, unless they have that column.

    It stays text: a library's guess at its type would make 250.1 and 250.10 one class.
    """
    pairs = (map(unquote, folder.split("=", 1)) for folder in file.relative_to(path).parts[:-1] if "=" in folder)
    return {name: "" if value == _HIVE_BLANK else value for name, value in pairs}


def _files_under(folder: Path) -> Iterator[Path]:
    """A linked or unreadable folder is never passed over, as its rows would go missing in silence."""
    try:
        refuse_logged(folder)
        refuse_unfinished(folder)
        for entry in (entry for entry in folder.iterdir() if not _is_hidden(entry.name)):
            yield from _files_under(entry) if entry.is_dir() else [entry]
    except OSError as error:
        raise BadInput(
            f"cannot be read ({error.strerror}).", where=str(folder), remedy="Check its permissions."
        ) from None


def _is_hidden(name: str) -> bool:
    return is_named_as_litter(name) or name.startswith(".") or (name.startswith("_") and "=" not in name)


def _columns(file: Path) -> list[tuple[str, pl.DataType]]:
    if not is_parquet(file):
        raise BadInput("is not Parquet.", where=str(file), remedy="In a folder, every file must be. Or give one file.")
    with library_errors(str(file), "a Parquet file"):
        return list(_scan(file, str(file)).collect_schema().items())


def input_sha256(path: Path, files: list[Path], digests: Iterable[str] | None = None) -> str:
    """A file's hash. A folder's is that of a line for each of its `files`: its hash, two spaces and its name."""
    digests = digests or (sha256(read_blocks(file)) for file in files or [path])
    lines = (f"{digest}  {file.relative_to(path).as_posix()}\n" for digest, file in zip(digests, files, strict=True))
    return sha256(os.fsencode("".join(lines))) if files else next(iter(digests))


class Share(NamedTuple):
    """Some of the rows of one file."""

    data: bytes | Path
    cells: dict[str, str]
    """What its folders add to each row."""
    rows: int
    start: int = 0

    def read(self, name: str, names: Sequence[str]) -> pl.DataFrame:
        """These columns, in order but not by name. `name` is the table's, for an error."""
        with library_errors(name, "a Parquet file"):
            own = pl.selectors.by_name([column for column in names if column not in self.cells])
            found = {
                column.name: column
                for column in _scan(self.data, name).slice(self.start, self.rows).select(own).collect()
            }
        found |= {key: pl.repeat(self.cells[key], self.rows, eager=True) for key in self.cells.keys() & names}
        return pl.DataFrame({f"column {at}": found[column] for at, column in enumerate(names)})


def shares_of(data: bytes | Path, files: list[Path], name: str) -> tuple[dict[str, pl.DataType], list[Share]]:
    """The columns of a file, or of a folder with these `files`; and each file whole. No row is read."""
    with library_errors(name, "a Parquet file"):
        sources: Sequence[bytes | Path] = [file.absolute() for file in files] or [data]
        own = dict(_scan(sources[0], name).collect_schema())
        require_width(len(own), name)
        rows = [_scan(each, name).select(pl.len()).collect().item() for each in sources]
    folders = [folder_cells(Path(name), file) for file in files] or [{}]
    added = [{key: cell for key, cell in cells.items() if key not in own} for cells in folders]
    return own | dict.fromkeys(added[0], pl.String()), list(map(Share, sources, added, rows))


def read_parquet(data: bytes | Path, files: list[Path], size: int, origin: Origin) -> Text:
    """A column at a time."""
    columns, shares = shares_of(data, files, origin.name)
    names, rows = list(columns), sum(share.rows for share in shares)
    require_size(len(names) * rows, size, origin.name)
    require_room_for(rows, origin.name)

    def column(at: int) -> pl.Series:
        return pl.concat([share.read(origin.name, [names[at]]).to_series() for share in shares])

    return text_of(names, column, rows, origin)


def _scan(data: bytes | Path, name: str) -> pl.LazyFrame:
    metadata = pl.read_parquet_metadata(data)
    if re.search(_ODD_OFFSET, b64decode(metadata.get("ARROW:schema", ""))):  # The library would panic.
        raise BadInput(
            "its times have an offset that is no whole hour, which cannot be read.",
            where=name,
            remedy="Write them with their zone's name, such as Asia/Kolkata, or with no zone.",
        )
    scan = partial(pl.scan_parquet, data, hive_partitioning=False, glob=False)
    schema = (frame := scan()).collect_schema()
    # In nanoseconds, the library's unit for Spark's INT96 times, there are only the years from 1677 to 2262.
    coarser = {
        column: pl.Datetime("us", kind.time_zone)
        for column, kind in schema.items()
        if isinstance(kind, pl.Datetime) and kind.time_unit == "ns"
    }
    if coarser:
        frame = scan(schema={**schema, **coarser}, cast_options=pl.ScanCastOptions(datetime_cast="nanosecond-downcast"))
    # Spark writes a duration as a count of microseconds, and says so only in its own schema.
    fields = json.loads(metadata.get("org.apache.spark.sql.parquet.row.metadata", "{}")).get("fields", [])
    waits = {field["name"] for field in fields if re.match("interval (day|hour|minute|second)", str(field["type"]))}
    return frame.cast({column: pl.Duration("us") for column in waits if schema.get(column) == pl.Int64})
