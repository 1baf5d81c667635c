"""A folder of results appears whole or not at all, and replaces nothing unasked."""

import datetime
import glob
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from cohortveil.check.manifest import holds_only_our_files
from cohortveil.core.blocks import Content, blocks_of
from cohortveil.core.errors import BadInput
from cohortveil.core.files import new_file, read_blocks
from cohortveil.core.layout import MANIFEST
from cohortveil.core.spec import Spec, files_named, spec_path

PRIVATE = "private"


@dataclass(frozen=True)
class Folder:
    """The folder while it is being built, under a hidden name that only its owner can open."""

    path: Path
    notes: list[str] = field(default_factory=list)

    @property
    def scratch(self) -> Path:
        """For files that vanish when the work ends, however it does."""
        return self.path.parent

    def write(self, name: str, content: Content) -> None:
        file = self.path / name
        private = name.startswith(f"{PRIVATE}/")
        file.parent.mkdir(0o700 if private else 0o777, parents=True, exist_ok=True)
        with new_file(file, 0o600 if private else 0o666) as stream:
            stream.writelines(blocks_of(content))
            stream.flush()
            os.fsync(stream.fileno())

    def read(self, name: str) -> Content:
        return read_blocks(self.path / name)


def files_read(data: Any, spec: Spec) -> list[Path | None]:
    return [Path(data) if isinstance(data, str | os.PathLike) else None, spec_path(spec), *files_named(spec).values()]


def require_free(out: Path, force: bool, inputs: Iterable[Path | None] = ()) -> None:
    if not os.path.lexists(out):
        return
    if not force:
        raise BadInput("already exists.", where=str(out), remedy="Choose another folder, or replace it with --force.")
    if any(path.resolve().is_relative_to(out.resolve()) for path in (Path.cwd(), *inputs) if path):
        raise BadInput(
            "holds this run's input or working folder, so it cannot be replaced.",
            where=str(out),
            remedy="Choose another folder.",
        )


@contextmanager
def building(out: Path, force: bool, manifest: str = MANIFEST) -> Iterator[Folder]:
    """Yields an empty folder that becomes `out` if the block ends well, and vanishes if not."""
    target = out.resolve()
    prefix, scratch = f".{target.name}.unfinished-", None
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        scratch = Path(tempfile.mkdtemp(prefix=prefix, dir=target.parent))
        folder = Folder(scratch / "new")
        folder.path.mkdir()
        yield folder
        require_free(out, force)
        _swap_in(folder, target, scratch, manifest)
        # A killed run cannot clean up after itself, and what it left holds patients' data.
        for left in target.parent.glob(f"{glob.escape(prefix)}*"):
            shutil.rmtree(left, ignore_errors=True)
    except OSError as error:
        raise BadInput(
            f"cannot be written ({error.strerror}). Nothing was released.",
            where=str(out),
            remedy="Free some space, or choose a folder that you may write to.",
        ) from None
    finally:
        if scratch:
            shutil.rmtree(scratch, ignore_errors=True)


def _swap_in(folder: Folder, target: Path, scratch: Path, manifest: str) -> None:
    if not target.exists():
        folder.path.rename(target)
        return
    aside = scratch / "old"
    if not holds_only_our_files(target, manifest):
        aside = target.with_name(f"{target.name}.replaced-{datetime.datetime.now():%Y%m%d-%H%M%S-%f}")
        folder.notes.append(f"{target.name} held files that were added or edited, so it was kept as {aside.name}.")
    try:
        target.rename(aside)
        folder.path.rename(target)
    finally:
        if not target.exists():
            aside.rename(target)
