"""The temporary copies. Each piece of work gets a new folder, so one that fails spoils no earlier one."""

import io
import os
import shutil
import zipfile
from collections.abc import AsyncIterator, Iterable
from itertools import count
from pathlib import Path

from cohortveil.runtime import BadInput
from cohortveil.web.names import plain

MOST_UPLOAD = 2**30
_MOST_FILES = 100


class TooLarge(BadInput):
    def __init__(self, where: str, most: int) -> None:
        super().__init__(
            f"larger than the workbench's limit of {most // 2**20:,} MiB.",
            where=where,
            remedy="Compress it with gzip or zip, or use the command line.",
        )


class Workspace:
    def __init__(self, root: Path) -> None:
        self.root, self._numbers = root, count(1)
        self._incoming = self.new_folder()

    def new_folder(self) -> Path:
        folder = self.root / str(next(self._numbers))
        folder.mkdir(0o700)
        return folder

    async def receive(self, name: str, size: int, chunks: AsyncIterator[bytes]) -> None:
        """Holds an upload until some work takes it. The limit is on all that is held."""
        file, held = self._incoming / plain(name), list(self._incoming.iterdir())
        if size > MOST_UPLOAD:
            raise TooLarge(name, MOST_UPLOAD)
        if len(held) >= _MOST_FILES or size + sum(each.stat().st_size for each in held) > MOST_UPLOAD:
            self.take([])
            raise BadInput("These are too many files, or too large together.", remedy="Choose fewer.")
        part = self.new_folder() / name
        try:
            with part.open("wb") as stream:
                async for chunk in chunks:
                    stream.write(chunk)
            part.replace(file)
        finally:
            remove(part.parent)

    def take(self, names: Iterable[str], beside: Iterable[Path] = ()) -> Path:
        """A new folder with these uploads, and with those of `beside` that they do not replace."""
        uploads = [self._incoming / plain(name) for name in names]
        if lost := [file.name for file in uploads if not file.is_file()]:
            raise BadInput("did not arrive.", where=lost[0], remedy="Choose it again.")
        folder = self.new_folder()
        for file in (*uploads, *beside):
            if file.is_file() and not (folder / file.name).exists():
                try:
                    os.link(file, folder / file.name)
                except OSError:  # Some disks have no links.
                    shutil.copyfile(file, folder / file.name)
        for file in self._incoming.iterdir():
            file.unlink()
        return folder


def remove(folder: Path | None) -> None:
    if folder:
        shutil.rmtree(folder, ignore_errors=True)


def zip_files(folder: Path, files: Iterable[Path]) -> bytes:
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for file in files:
            archive.write(file, file.relative_to(folder))
    return stream.getvalue()
