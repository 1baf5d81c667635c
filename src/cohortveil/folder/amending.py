"""Adds to the evidence of a finished release, which verifies before, after and at every moment between."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from cohortveil.folder.manifest import edition, list_changes, read_hashes
from cohortveil.folder.unfinished import amending
from cohortveil.runtime import RuleNotMet
from cohortveil.runtime.system import move, sync_folder
from cohortveil.storage.files import real_path, stage_file, writing


@contextmanager
def editing(folder: Path, hashes: Mapping[str, str], remedy: str) -> Iterator[Path]:
    """Yields the resolved folder, locked, provided that it is still the release that had these hashes."""
    target = real_path(folder)
    with writing(folder, remedy), amending(target):
        now = read_hashes(target) or {}
        # Otherwise the new evidence would vouch for another release, or for an edit.
        if edition(now) != edition(hashes) or list_changes(target, now):
            raise RuleNotMet(
                "was replaced or changed while this ran, so nothing was recorded in it.",
                where=str(folder),
                remedy="Run verify on it, and then this again.",
            )
        yield target


def commit(record: Path, content: bytes) -> None:
    """Replaces the one file that decides an edit. Call it within `editing`."""
    staged = stage_file(record, content, 0o666)
    sync_folder(record.parent)
    move(staged, record)
    with suppress(OSError):  # The edit is made, so this is no failure.
        sync_folder(record.parent)
