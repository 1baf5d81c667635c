"""Reading a user's file, with errors that name it, and replacing one whole."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from cohortveil.core.blocks import Blocks, to_end, whole
from cohortveil.core.encoding import as_utf8
from cohortveil.core.errors import BadInput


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


def replace_file(path: Path, content: bytes, mode: int) -> None:
    """The file is whole, old or new, whenever the work stops."""
    scratch = path.with_name(f".{path.name}.{secrets.token_hex(4)}")
    try:
        with open(scratch, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as stream:
            stream.write(content)
            stream.flush()
            os.fsync(stream.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)
