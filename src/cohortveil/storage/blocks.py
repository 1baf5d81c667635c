"""A file's bytes a block at a time, so that its size does not matter."""

import hashlib
import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import IO

from cohortveil.runtime import memory

Content = bytes | Iterable[bytes]
"""A file: whole, or as blocks that can be gone through again."""
Read = Callable[[str], Content]
"""Gives a release's files by name."""

_SIGNATURE, _LITTLE = 64, 2**18


@dataclass(frozen=True, repr=False)
class Blocks:
    make: Callable[[], Iterator[bytes]]

    def __iter__(self) -> Iterator[bytes]:
        return self.make()


class Settled(Blocks):
    """Bytes that will not change, and so are hashed only once."""

    @cached_property
    def sha256(self) -> str:
        return sha256(self.make())


def blocks_of(content: Content) -> Iterable[bytes]:
    return [content] if isinstance(content, bytes) else content


def whole(content: Content) -> bytes:
    return b"".join(blocks_of(content))


def from_start(file: IO[bytes]) -> Iterator[bytes]:
    file.seek(0)
    return to_end(file)


def to_end(file: IO[bytes]) -> Iterator[bytes]:
    """A whole block is asked for only once the file has proved long, as Windows is slow to set one aside."""
    little = min(_LITTLE, memory.BLOCK)
    while block := file.read(little):
        block += file.read(memory.BLOCK - little) if len(block) == little else b""
        while len(block) == memory.BLOCK:
            yield block
            block = file.read(memory.BLOCK)
        if block:
            yield block


def start_of(file: IO[bytes]) -> bytes:
    """Enough to tell a format by."""
    file.seek(0)
    return file.read(_SIGNATURE)


def size_of(file: IO[bytes]) -> int:
    return file.seek(0, os.SEEK_END)


def sha256(content: Content) -> str:
    if isinstance(content, Settled):
        return content.sha256
    digest = hashlib.sha256()
    for block in blocks_of(content):
        digest.update(block)
    return digest.hexdigest()


def whole_rows(content: Content) -> Iterator[bytes]:
    """A CSV file in blocks that each end with a row, outside quotes where the quotes pair up.

    Empty lines go with the block after them.
    """
    rest = b""
    for block in blocks_of(content):
        if rest and (end := _last_row_end(rest)):
            yield rest[:end]
            rest = rest[end:]
        rest += block
    yield rest


def _last_row_end(data: bytes) -> int:
    mark = b"\n" if b"\n" in data else b"\r"
    last = end = data.rfind(mark, 0, len(data) - 1) + 1
    quotes = data.count(b'"', 0, end) if b'"' in data else 0
    while end:
        start = data.rfind(mark, 0, end - 1) + 1
        if quotes % 2 == 0 and data[start:end].decode(errors="ignore").strip():
            return end
        quotes, end = quotes - data.count(b'"', start, end), start
    return last if data[:last].strip() else 0
