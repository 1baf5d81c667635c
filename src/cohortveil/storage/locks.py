"""Runs take turns at a file or a folder. The system frees the lock of a run that is killed."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout


def lock_of(path: Path) -> Path:
    """The hidden file beside a resolved path that is locked in its place, as the path itself may be replaced."""
    return path.parent / f".{path.name}.lock"


@contextmanager
def holding(lock: Path) -> Iterator[None]:
    """Waits for the lock, and leaves no file behind. Raises `OSError`."""

    with FileLock(lock, mode=0o666):  # A colleague must be able to wait for it, and to take over a dead one.
        try:
            yield
        finally:
            # filelock tries again if the file that it has locked was removed. On Windows, it removes the file itself.
            with suppress(OSError):
                lock.unlink()


def is_held(lock: Path) -> bool:
    """Whether a live run holds the lock. Raises `OSError`."""

    if not lock.exists():
        return False
    try:
        with FileLock(lock, blocking=False):
            return False
    except Timeout:
        return True
