"""A folder of results appears whole or not at all, and replaces nothing unasked."""

import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import field
from pathlib import Path
from typing import Any

from cohortveil.folder.layout import COMPARISON_MANIFEST
from cohortveil.folder.manifest import edition, files_in, read_hashes
from cohortveil.folder.unfinished import Unfinished, recover, replacing
from cohortveil.runtime import BadInput, Record
from cohortveil.runtime.system import inherit_access, make_private_folder, sync_folder
from cohortveil.sources.postgres import is_address
from cohortveil.spec.sections import spec_path
from cohortveil.spec.spec import Spec, list_files
from cohortveil.storage.blocks import Content, Settled, sha256
from cohortveil.storage.files import PathLike, local_path, read_blocks, real_path, remedy_for, write_file, writing
from cohortveil.storage.locks import holding

PRIVATE = "private"


class Folder(Record):
    """The folder while it is being built, under a hidden name that only its owner can open."""

    path: Path
    notes: list[str] = field(default_factory=list)
    registers: dict[Path, bytes] = field(default_factory=dict)
    """The register that is replaced in one step with the folder, if any, and its new content."""
    _read_back: dict[str, Settled] = field(default_factory=dict)

    @property
    def scratch(self) -> Path:
        """For files that vanish when the work ends, however it does."""
        return self.path.parent

    def write(self, name: str, content: Content) -> None:
        file = self.path / name
        self._read_back.pop(name, None)
        private = name.startswith(f"{PRIVATE}/")
        if private:
            with suppress(FileExistsError):
                make_private_folder(self.path / PRIVATE)
        file.parent.mkdir(0o700 if private else 0o777, parents=True, exist_ok=True)
        write_file(file, content, 0o600 if private else 0o666)

    def read(self, name: str) -> Content:
        return self._read_back.setdefault(name, Settled(read_blocks(self.path / name).make))

    def hashes(self, start: str = "") -> dict[str, str]:
        return {name: sha256(self.read(name)) for name in files_in(self.path) if name.startswith(start)}


class Destination(Record):
    """Where a run will publish, and what it found there when it began."""

    path: Path
    target: Path
    """The same, resolved."""
    force: bool
    earlier: dict[str, str]

    def require_free(self) -> None:
        if not os.path.lexists(self.path):
            return
        if not self.force:
            raise BadInput(
                "already exists.", where=str(self.path), remedy="Choose another folder, or replace it with --force."
            )
        if _edition_at(self.target) not in (self.earlier, {}):
            raise BadInput(
                "another run published here while this one was at work. That one stands; this one released nothing.",
                where=str(self.path),
                remedy="Choose another folder, or run this again to replace that one.",
            )


def _edition_at(target: Path) -> dict[str, str]:
    return edition(read_hashes(target) or read_hashes(target, COMPARISON_MANIFEST) or {})


def files_read(data: Any, spec: Spec) -> list[Path | None]:
    given = local_path(data) if isinstance(data, str | os.PathLike) and not is_address(data) else None
    return [given, spec_path(spec), *list_files(spec).values()]


def require_free(out: PathLike, force: bool, inputs: Iterable[Path | None] = ()) -> Destination:
    """Call it before the long work. An earlier folder that a killed run had set aside is put back first."""
    path = local_path(out)
    recover(target := real_path(path))
    (found := Destination(path, target, force, _edition_at(target))).require_free()
    needed = (real_path(each) for each in (Path.cwd(), *inputs) if each)
    if os.path.lexists(path) and any(each.is_relative_to(target) for each in needed):
        raise BadInput(
            "holds this run's input or working folder, so it cannot be replaced.",
            where=str(path),
            remedy="Choose another folder.",
        )
    return found


@contextmanager
def building(to: Destination) -> Iterator[Folder]:
    """Yields an empty folder that is published if the block ends well, and vanishes if not."""
    work = Unfinished(to.target)
    folder = Folder(work.new)
    try:
        with ExitStack() as ending:
            ending.callback(lambda: folder.notes.extend(filter(None, [work.clear()])))
            to.target.parent.mkdir(parents=True, exist_ok=True)
            with replacing(to.target):  # So that no other run sees the hidden folder before its lock is held.
                to.require_free()
                make_private_folder(work.path)
                ending.enter_context(holding(work.lock))
            work.new.mkdir()
            yield folder
            _publish(folder, work, to)
    except OSError as error:
        raise BadInput(
            f"cannot be written ({error.strerror}). Nothing was released.",
            where=str(to.path),
            remedy=remedy_for(error, "Free some space, or choose a folder that you may write to."),
        ) from None


def _publish(folder: Folder, work: Unfinished, to: Destination) -> None:
    for inner, _, _ in os.walk(folder.path):
        sync_folder(Path(inner))
    with replacing(to.target):
        to.require_free()
        try:
            for register, content in folder.registers.items():
                with writing(register, "Nothing was released. Free some space, and try again."):
                    work.stage_register(register, content)
            work.publish()
        except BaseException:
            with suppress(OSError):
                work.settle()
            raise
        try:
            inherit_access(to.target)
        except OSError as error:
            folder.notes.append(f"Only you can open the folder ({error.strerror}). To pass the evidence on, copy it.")
        try:
            folder.notes.extend(filter(None, [work.settle()]))
            sync_folder(to.target.parent)
        except OSError as error:  # The folder is published, so this is no failure.
            folder.notes.append(
                f"The folder is whole, but a last step failed ({error.strerror}). The next run on it, or on any "
                "register that it was to enter, finishes that."
            )
