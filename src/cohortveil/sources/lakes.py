"""Refuses a folder whose Parquet files are not, all together, the table."""

from collections.abc import Iterator
from pathlib import Path

from cohortveil.runtime import BadInput

_LOGS = {
    "_delta_log": "a Delta Lake table",
    ".hoodie": "a Hudi table",
    "metadata/*.metadata.json*": "an Iceberg table",
    "snapshot/snapshot-*": "a Paimon table",
    "_spark_metadata": "the output of a Spark stream",
}


def refuse_logged(folder: Path) -> None:
    """Under a log, files may hold rows that were deleted, replaced or never committed. So may one partition's."""
    for table in _with_parents(folder.resolve()):
        if kind := next((kind for log, kind in _LOGS.items() if any(table.glob(log))), None):
            raise BadInput(
                f"is {'' if table == folder.resolve() else 'part of '}{kind}, whose files also hold rows that its log "
                "has deleted or replaced.",
                where=str(folder),
                remedy="Export the table's current rows to a new Parquet folder, or give Python a frame of them.",
            )


def refuse_unfinished(folder: Path) -> None:
    started = (mark.with_name(mark.name.replace("started", "committed", 1)) for mark in folder.glob("_started_*"))
    staged = (each for name in ("_temporary", ".spark-staging-*", ".hive-staging*") for each in folder.glob(name))
    done = (folder / "_SUCCESS").exists()
    if not all(map(Path.exists, started)) or any(
        not done or any(map(Path.is_file, each.rglob("*"))) for each in staged
    ):
        raise BadInput(
            "a write to this folder has not finished (it left _temporary, or the like), so rows may be missing.",
            where=str(folder),
            remedy="Wait for the job to end, or export the table again to a new folder.",
        )


def _with_parents(folder: Path) -> Iterator[Path]:
    yield folder
    if "=" in folder.name or folder.name == "data":
        yield from _with_parents(folder.parent)
