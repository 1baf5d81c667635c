"""The temporary copies. Each piece of work gets a new folder, so one that fails spoils no earlier one."""

import io
import os
import shutil
import zipfile
from collections.abc import AsyncIterator, Collection, Iterable, Mapping
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

from cohortveil.runtime import BadInput
from cohortveil.runtime.system import move, remove_folder
from cohortveil.web.names import plain_path

MOST_UPLOAD = 2**30
_MOST_FILES = 2000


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
        file, held = self._incoming / plain_path(name), _list_files(self._incoming)
        if size > MOST_UPLOAD:
            raise TooLarge(name, MOST_UPLOAD)
        if len(held) >= _MOST_FILES or size + sum(each.stat().st_size for each in held) > MOST_UPLOAD:
            self._forget_uploads()
            raise BadInput("These are too many files, or too large together.", remedy="Choose fewer.")
        with TemporaryDirectory(dir=self.root) as folder:
            with (part := Path(folder, "part")).open("wb") as stream:
                async for chunk in chunks:
                    stream.write(chunk)
            file.parent.mkdir(parents=True, exist_ok=True)
            move(part, file)

    def take(self, names: Iterable[str], beside: Path | None = None) -> Path:
        """A new folder with these uploads, and with those files of the folder `beside` that they do not replace."""
        files = {file.relative_to(beside): file for file in _list_files(beside)} if beside else {}
        files |= {path: self._incoming / path for path in map(plain_path, names)}
        if lost := [file.name for file in files.values() if not file.is_file()]:
            raise BadInput("did not arrive.", where=lost[0], remedy="Choose it again.")
        folder = self.new_folder()
        for path, file in files.items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            try:
                os.link(file, folder / path)
            except OSError:  # Some disks have no links.
                shutil.copyfile(file, folder / path)
        self._forget_uploads()
        return folder

    def keep_only(self, folders: Collection[Path | None]) -> None:
        for folder in self.root.iterdir():
            if folder.name.isdecimal() and folder != self._incoming and folder not in folders:
                remove_folder(folder)

    def _forget_uploads(self) -> None:
        remove_folder(self._incoming)
        self._incoming = self.new_folder()


def _list_files(folder: Path) -> list[Path]:
    return [path for path in folder.rglob("*") if path.is_file()]


def zip_files(folder: Path, files: Iterable[Path], more: Mapping[str, bytes]) -> bytes:
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for file in files:
            archive.write(file, file.relative_to(folder))
        for name, content in more.items():
            archive.writestr(name, content)
    return stream.getvalue()
