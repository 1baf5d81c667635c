"""Single files that a command writes: whole or not at all, and never in place of another unasked."""

import os
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from pathlib import Path

from cohortveil.folder.layout import MANIFEST
from cohortveil.runtime import BadInput
from cohortveil.runtime.system import move
from cohortveil.storage.files import local_path, real_path, stage_file, staged_path, writing
from cohortveil.storage.locks import holding, lock_of

_REMEDY = "Free some space, or choose a folder that you may write to."


def write_new(files: Mapping[Path, str]) -> None:
    """For files that hold patients' data, which are for their owner alone."""
    write_files(files, 0o600, False, "Choose another name.")


def write_files(files: Mapping[Path, str], mode: int, force: bool, if_taken: str) -> None:
    """`if_taken` is the remedy for a file that exists. All are on disk before the first gets its name."""
    targets = {path: real_path(local_path(path)) for path in files}
    for path, target in targets.items():
        with writing(path, _REMEDY):
            _require_fit(path, target)
    with ExitStack() as ending:
        for path, target in sorted(targets.items(), key=lambda pair: pair[1]):  # So no two runs wait for each other.
            with writing(path, _REMEDY):
                target.parent.mkdir(parents=True, exist_ok=True)
                ending.enter_context(holding(lock_of(target)))
                ending.callback(_discard, staged_path(target))
                if os.path.lexists(path) and not force:
                    raise BadInput("already exists.", where=str(path), remedy=if_taken)
                stage_file(target, files[path].encode(), mode)
        for path, target in targets.items():
            with writing(path, _REMEDY):
                move(staged_path(target), target)


def _require_fit(path: Path, target: Path) -> None:
    if any(up.name in ("share", "evidence") and (up.parent / MANIFEST).exists() for up in target.parents):
        raise BadInput("would be passed on with a release.", where=str(path), remedy="Write it somewhere else.")
    if path.exists() and not path.is_file():
        raise BadInput("is a folder or a device.", where=str(path), remedy="Give a file's name.")


def _discard(file: Path) -> None:
    with suppress(OSError):
        file.unlink()
