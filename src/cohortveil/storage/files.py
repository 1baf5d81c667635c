"""Reading and writing a user's files, with errors that name them."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from cohortveil.runtime import BadInput
from cohortveil.runtime.system import copy_access, is_held_open, keep_private, move, sync_folder
from cohortveil.storage.blocks import Blocks, Content, Read, blocks_of, to_end, whole
from cohortveil.storage.encoding import as_utf8

PathLike = str | os.PathLike[str]

# A Path turns s3://bucket into s3:/bucket. One letter before the colon is a Windows drive.
_SCHEME = re.compile(r"(?<![^/\\])[^/\\]{2,}:(?![^/\\])")
_LOGIN = re.compile(r"(?i)(^|[\s;])(password|pwd) ?=")


def local_path(name: PathLike) -> Path:
    """Refuses a URL, also one that was joined to a folder. Only its scheme is quoted: the rest may hold a password."""
    text = str(name)
    if "\0" in text:
        raise BadInput("not a file's name.", where=ascii(text), remedy="Check the path.")
    if _LOGIN.search(text) and not os.path.lexists(text):
        raise BadInput("A path holds a password.", remedy="Give a database as postgresql://USER@HOST:PORT/DATABASE.")
    for scheme in _SCHEME.finditer(text):
        if not scheme.start() or not os.path.lexists(text[: scheme.end()]):
            raise BadInput(
                "is a URL, and cohortveil reads and writes only this machine's files.",
                where=f"{scheme[0]}//...",
                remedy="Give a path on this machine or on a mounted drive, and copy the files there or from there.",
            )
    return Path(name)


def real_path(path: PathLike) -> Path:
    """With every link followed. Unlike `Path.resolve`, it raises nothing on a loop."""
    return Path(os.path.realpath(path))


@contextmanager
def opened(path: Path) -> Iterator[IO[bytes]]:
    try:
        with local_path(path).open("rb") as file:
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


def read_under(folder: Path) -> Read:
    return lambda name: read_blocks(folder / name)


def read_utf8(path: Path) -> str:
    return whole(as_utf8(read_bytes(path), str(path))[0]).decode()


@contextmanager
def writing(where: PathLike, remedy: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise BadInput(
            f"cannot be written ({error.strerror}).", where=str(where), remedy=remedy_for(error, remedy)
        ) from None


def remedy_for(error: OSError, otherwise: str) -> str:
    return f"If Excel or another program has it open, close that. {otherwise}" if is_held_open(error) else otherwise


def new_file(path: Path, mode: int) -> IO[bytes]:
    """It has these permissions from the start. Raises `FileExistsError`."""

    def create(name: str, flags: int) -> int:
        descriptor = os.open(name, flags, mode)
        try:
            if not mode & 0o077:
                keep_private(path)
        except OSError:
            os.close(descriptor)
            raise
        return descriptor

    return open(path, "xb", opener=create)


def write_file(path: Path, content: Content, mode: int) -> None:
    """Returns once the new file is on disk. Raises `FileExistsError`."""
    with new_file(path, mode) as stream:
        stream.writelines(blocks_of(content))
        stream.flush()
        os.fsync(stream.fileno())


def staged_path(path: Path) -> Path:
    """Where a file's next content waits to take its place."""
    return path.with_name(f".{path.name}.new")


def stage_file(path: Path, content: bytes, mode: int) -> Path:
    """Writes the file's next content beside it, with the file's permissions or, if there is none, with `mode`.

    The caller must be the file's only writer, as under a lock.
    """
    staged = staged_path(path)
    staged.unlink(missing_ok=True)
    write_file(staged, content, 0o600 if (earlier := path.exists()) else mode)
    if earlier:
        copy_access(path, staged)
    return staged


def replace_file(path: Path, content: bytes, mode: int) -> None:
    """The file is whole, old or new, whenever the work stops. `stage_file` has the conditions."""
    try:
        move(stage_file(path, content, mode), path)
    finally:
        staged_path(path).unlink(missing_ok=True)
    sync_folder(path.parent)
