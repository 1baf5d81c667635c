"""What a run leaves while it publishes, and how that is finished or undone if the run stops.

A folder is built as `new` in a hidden folder beside its target. Under the target's lock, whatever is at the target is
renamed to `old` in there, and `new` is renamed to the target. That last rename is the publication: while `new` exists
everything is undone, and once it has gone everything is finished. Each step may be stopped and taken again.
"""

import datetime
import glob
import os
import secrets
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import field
from functools import partial
from pathlib import Path

from cohortveil.folder.layout import COMPARISON_MANIFEST, LOCK, MANIFEST
from cohortveil.folder.manifest import holds_only_our_files, list_waiting, read_hashes, staged_evidence
from cohortveil.runtime import BadInput, Record
from cohortveil.runtime.cleanup import after_abort
from cohortveil.runtime.system import copy_access, move, remove_folder, sync_folder, warn
from cohortveil.storage.files import real_path, staged_path, write_file
from cohortveil.storage.locks import holding, is_held, lock_of

_ANY_RUN = "?" * 8


class Unfinished(Record):
    """One run's hidden folder, which only its owner can open."""

    target: Path
    run: str = field(default_factory=lambda: secrets.token_hex(4))

    @property
    def path(self) -> Path:
        return self.target.parent / f".{self.target.name}.unfinished-{self.run}"

    @property
    def new(self) -> Path:
        return self.path / "new"

    @property
    def lock(self) -> Path:
        """Held for as long as the run lives."""
        return self.path / "lock"

    def stage_register(self, register: Path, content: bytes) -> None:
        """The content takes the register's place if, and only if, the folder is published."""
        write_file(self.path / "register", os.fsencode(register), 0o600)
        write_file(pending := self._pending(register), content, 0o600)
        if register.exists():
            copy_access(register, pending)
        for folder in (self.path, register.parent):
            sync_folder(folder)

    def _pending(self, register: Path) -> Path:
        return register.with_name(f".{register.name}.pending-{self.run}")

    def publish(self) -> None:
        """Call it under the target's lock, and `settle` afterwards, whether or not it fails."""
        if os.path.lexists(self.target):
            move(self.target, self.path / "old")
        move(self.new, self.target)

    def settle(self) -> str | None:
        """Returns a note if the earlier folder was kept under another name."""
        published, old, note = not self.new.exists(), self.path / "old", self.path / "register"
        if not published and os.path.lexists(old) and not os.path.lexists(self.target):
            move(old, self.target)
        with suppress(FileNotFoundError):
            if register := os.fsdecode(note.read_bytes()):
                settle_register(Path(register), self._pending(Path(register)), published)
        if not os.path.lexists(old):
            return None
        if published and _is_replaceable(old, self.target):
            sync_folder(self.target.parent)
            move(old, self.path / "replaced")  # Once half removed, it must not pass for the earlier release.
            return None
        kept = self.target.with_name(f"{self.target.name}.replaced-{datetime.datetime.now():%Y%m%d-%H%M%S-%f}")
        move(old, kept)
        return f"{self.target.name} held files that were added or edited, so it was kept as {kept.name}."

    def clear(self) -> str | None:
        """It holds patients' data, so what stays is logged and returned as a warning."""
        try:
            self.settle()
        except OSError as error:
            return warn(
                f"{self.path} holds patients' rows, and stays until a later run can settle it ({error.strerror})."
            )
        return remove_folder(self.path)


def _is_replaceable(old: Path, new: Path) -> bool:
    """Only an unedited release gives way to a release, and only an unedited comparison to a comparison."""
    with suppress(BadInput):
        return holds_only_our_files(old, MANIFEST if (new / MANIFEST).exists() else COMPARISON_MANIFEST)
    return False


def _runs(folder: Path, prefix: str) -> dict[str, Path]:
    return {path.name.removeprefix(prefix): path for path in folder.glob(glob.escape(prefix) + _ANY_RUN)}


def _beside(target: Path) -> list[Unfinished]:
    return [Unfinished(target, run) for run in _runs(target.parent, f".{target.name}.unfinished-")]


def pending_registers(register: Path) -> dict[str, Path]:
    """The contents that were staged for a register and not settled, by the run that staged each."""
    return _runs(register.parent, f".{register.name}.pending-")


def settle_register(register: Path, pending: Path, published: bool) -> None:
    """Whoever finds the hidden folder and whoever opens the register may both do this, at once."""
    with suppress(FileNotFoundError):
        if published:
            move(pending, register)
        else:
            pending.unlink()
        sync_folder(register.parent)


def settle_evidence(folder: Path) -> None:
    """Staged evidence takes its place if the manifest records it, and goes if not."""
    for name in list_waiting(folder, read_hashes(folder) or {}):
        move(staged_path(folder / name), folder / name)
    for file in staged_evidence(folder):
        file.unlink()


@contextmanager
def replacing(target: Path) -> Iterator[None]:
    """Holds a resolved path's lock, having settled what killed runs left beside it. Raises `OSError`."""
    after_abort(partial(recover, target))
    with holding(lock_of(target)):
        for work in _beside(target):
            with suppress(OSError):  # It may be another user's.
                if not is_held(work.lock):
                    work.clear()
        yield


@contextmanager
def amending(target: Path) -> Iterator[None]:
    """Holds the locks of a release's evidence, and settles it before and after. Raises `OSError`.

    Someone who may write only in the release cannot take the lock beside it, so there is one inside too.
    """
    with ExitStack() as held:
        if os.access(target.parent, os.W_OK):
            held.enter_context(replacing(target))
        if (target / MANIFEST).exists():
            held.enter_context(holding(target / LOCK))
            settle_evidence(target)
            held.callback(settle_evidence, target)
        yield


def recover(folder: Path) -> None:
    """Settles what killed runs left in and beside a folder, where it may. With nothing left, it writes nothing."""
    target = real_path(folder)
    with suppress(OSError):
        if _beside(target) or lock_of(target).exists() or staged_evidence(target):
            with amending(target):
                pass
