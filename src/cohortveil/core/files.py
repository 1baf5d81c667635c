"""Reading and writing a user's files, with errors that name them."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from cohortveil.core.blocks import Blocks, to_end, whole
from cohortveil.core.encoding import as_utf8
from cohortveil.core.errors import BadInput

PathLike = str | os.PathLike[str]
DESKTOP_LITTER = {".DS_Store", "Thumbs.db", "desktop.ini"}


@contextmanager
def opened(path: Path) -> Iterator[IO[bytes]]:
    if "\0" in str(path):
        raise BadInput("not a file's name.", where=ascii(str(path)), remedy="Check the path.")
    try:
        with path.open("rb") as file:
            yield file
    except (OSError, UnicodeEncodeError) as error:
        raise BadInput(
            f"cannot be read ({getattr(error, 'strerror', 'not a name')}).",
            where=str(path),
            remedy="Check the path and its permissions.",
        ) from None


def read_bytes(path: Path) -> bytes:
    with opened(path) as file:
        return file.read()


def read_blocks(path: Path) -> Blocks:
    def read() -> Iterator[bytes]:
        with opened(path) as file:
            yield from to_end(file)

    return Blocks(read)


def read_utf8(path: Path) -> str:
    return whole(as_utf8(read_bytes(path), str(path))[0]).decode()


@contextmanager
def writing(where: PathLike, remedy: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise BadInput(f"cannot be written ({error.strerror}).", where=str(where), remedy=remedy) from None


def new_file(path: Path, mode: int) -> IO[bytes]:
    """It has these permissions from the start. Raises `FileExistsError`."""
    return open(path, "xb", opener=lambda name, flags: os.open(name, flags, mode))


def replace_file(path: Path, content: bytes, mode: int) -> None:
    """The file is whole, old or new, whenever the work stops. It keeps its permissions; a new one gets `mode`.

    The caller must be the file's only writer, as under a lock.
    """
    scratch = path.with_name(f".{path.name}.new")
    earlier = path.stat().st_mode & 0o777 if path.exists() else None
    scratch.unlink(missing_ok=True)
    try:
        with new_file(scratch, mode if earlier is None else earlier) as stream:
            stream.write(content)
            stream.flush()
            os.fsync(stream.fileno())
        if earlier is not None:
            scratch.chmod(earlier)
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)
    _sync_folder(path.parent)


def _sync_folder(path: Path) -> None:
    """A new name must outlive a power cut too, where the file system can see to that."""
    if os.name != "posix":
        return
    folder = os.open(path, os.O_RDONLY)
    try:
        os.fsync(folder)
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.ENOTSUP):
            raise
    finally:
        os.close(folder)
