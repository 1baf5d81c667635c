"""Bytes set aside in a file that has no name, so that no one else can open it and no crash leaves it behind."""

import os
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import IO

from cohortveil.runtime import CannotRun, memory


class Scratch:
    """Threads may share it. The file goes when the last reader of it does."""

    def __init__(self) -> None:
        self._file, self._lock = spool(()), threading.Lock()

    def put(self, content: bytes) -> Callable[[], bytes]:
        with self._lock, _disk_errors():
            start = self._file.seek(0, os.SEEK_END)
            self._file.write(content)
            self._file.flush()
        return partial(self._get, start, len(content))

    def _get(self, start: int, size: int) -> bytes:
        with self._lock:
            self._file.seek(start)
            return self._file.read(size)


class _Spool(tempfile.SpooledTemporaryFile[bytes]):
    def __del__(self) -> None:
        with suppress(OSError):  # On a full disk, closing tries the failed write again.
            self.close()


def spool(blocks: Iterable[bytes]) -> IO[bytes]:
    """These bytes as a file to read from its start. Up to a block of them stay in memory."""
    file = _Spool(memory.BLOCK)
    for block in blocks:
        with _disk_errors():
            file.write(block)
            file.flush()
    file.seek(0)
    return file


@contextmanager
def _disk_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise CannotRun(
            f"a large table needs scratch space here ({error.strerror}).",
            where=tempfile.gettempdir(),
            remedy="Free some space, or set TMPDIR to a folder on another disk.",
        ) from None
