"""Keeps each finished piece of a comparison beside its folder, so that an interrupted run goes on from there."""

import contextlib
import hashlib
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from cohortveil.cohort import Cohort
from cohortveil.folder.csv_files import to_csv
from cohortveil.runtime import VERSION, Record
from cohortveil.runtime.system import make_private_folder
from cohortveil.storage.blocks import sha256
from cohortveil.storage.files import writing

T = TypeVar("T")


class Store(Record):
    """It holds figures, never rows. With no folder it keeps nothing."""

    folder: Path | None = None
    run: str = ""

    @classmethod
    def beside(cls, out: Path, cohort: Cohort, *choices: Any) -> "Store":
        """Pieces from another table, spec or seed have other names, and so are never taken for this run's."""
        target = out.resolve()
        folder = target.with_name(f".{target.name}.resume")
        with writing(out, "Choose a folder that you may write to."):
            target.parent.mkdir(parents=True, exist_ok=True)
            with contextlib.suppress(FileExistsError):
                make_private_folder(folder)
        digest = hashlib.sha256(repr((VERSION, cohort.plan.to_spec().to_toml(), choices)).encode())
        for table in cohort.tables.values():
            files = [hierarchy.file for hierarchy in table.hierarchies.values()]
            digest.update(repr((files, sha256(to_csv(table.cells)))).encode())
        return cls(folder, digest.hexdigest())

    def has(self, key: str) -> bool:
        return (file := self._file(key)) is not None and file.exists()

    def once(self, key: str, form: TypeAdapter[T], work: Callable[[], T]) -> T:
        if not (file := self._file(key)):
            return work()
        with contextlib.suppress(OSError, ValidationError):  # A piece that was cut short is done again.
            return form.validate_json(file.read_bytes())
        found = work()
        with contextlib.suppress(OSError):  # A full disk costs only the chance to resume.
            file.write_bytes(form.dump_json(found))
        return found

    def clear(self) -> None:
        if self.folder:
            shutil.rmtree(self.folder, ignore_errors=True)

    def _file(self, key: str) -> Path | None:
        return self.folder and self.folder / f"{hashlib.sha256(f'{self.run} {key}'.encode()).hexdigest()[:32]}.json"
