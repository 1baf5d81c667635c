"""Takes a table out of gzip or zip, within the limit on size."""

import gzip
import lzma
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import IO

from cohortveil.runtime import BadInput, quoted
from cohortveil.runtime.system import is_named_as_litter
from cohortveil.sources.limits import require_size
from cohortveil.sources.other_files import refuse_zipped_document
from cohortveil.storage.blocks import size_of, start_of, to_end
from cohortveil.storage.files import opened
from cohortveil.storage.scratch import spool

ZIP = (b"PK\x03\x04", b"PK\x05\x06")
_GZIP = b"\x1f\x8b"
_IN_WORKBOOKS = {"xl/workbook.xml", "xl/workbook.bin", "META-INF/manifest.xml"}


def unwrap(raw: IO[bytes], name: str, member: str | None) -> tuple[IO[bytes], str | None]:
    """The table's own bytes, and its name in the zip file if it was in one. A workbook stays whole."""
    packed = size_of(raw)
    data, taken = _gunzip(raw, packed, name), None
    if start_of(data).startswith(ZIP):
        with open_zip(data, packed, name) as archive:
            refuse_zipped_document(archive.namelist(), name)
            if _IN_WORKBOOKS.isdisjoint(archive.namelist()):
                with archive.open(taken := _choose(archive, name, member)) as file:
                    data = _gunzip(spool(to_end(file)), packed, name)
    return data, taken


@contextmanager
def open_zip(data: IO[bytes], packed: int, name: str) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(data) as archive:
            require_size(sum(entry.file_size for entry in archive.infolist()), packed, name)
            yield archive
    except (zipfile.BadZipFile, OSError, EOFError, RuntimeError, ValueError, zlib.error, lzma.LZMAError):
        raise BadInput(
            "the zip file or workbook is damaged, or has a password.",
            where=name,
            remedy="Copy or export it again, without a password.",
        ) from None


def list_members(path: Path) -> list[str] | None:
    """A zip file's files. None for a workbook."""
    with opened(path) as file:
        if not start_of(file).startswith(ZIP):
            return None
        with open_zip(file, size_of(file), str(path)) as archive:
            refuse_zipped_document(archive.namelist(), str(path))
            return _files(archive) if _IN_WORKBOOKS.isdisjoint(archive.namelist()) else None


def _files(archive: zipfile.ZipFile) -> list[str]:
    names = {entry.filename: PurePosixPath(entry.filename).name for entry in archive.infolist() if not entry.is_dir()}
    return [file for file, name in names.items() if not (name.startswith(".") or is_named_as_litter(name))]


def _choose(archive: zipfile.ZipFile, name: str, member: str | None) -> str:
    files = _files(archive)
    if member in files or (member is None and len(files) == 1):
        return member or files[0]
    raise BadInput(
        f"the zip file holds {quoted(files) or 'nothing'}.",
        where=name,
        remedy='Say which is the table, with member = "..." under [input].',
    )


def _gunzip(data: IO[bytes], packed: int, name: str) -> IO[bytes]:
    def blocks() -> Iterator[bytes]:
        data.seek(0)
        try:
            with gzip.open(data) as file:
                for block in to_end(file):  # type: ignore[arg-type]
                    require_size(file.tell(), packed, name)
                    yield block
        except (OSError, EOFError, zlib.error):
            raise BadInput(
                "the gzip file is damaged or cut short.", where=name, remedy="Copy or export it again."
            ) from None

    return spool(blocks()) if start_of(data).startswith(_GZIP) else data
