"""What the page shows: one table, its spec, the results that are true of that spec, and the work under way."""

import asyncio
import tomllib
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cohortveil.methods import METHODS
from cohortveil.runtime import BadInput, fault
from cohortveil.spec import resolve_roles, role_of
from cohortveil.spec.spec import Spec
from cohortveil.storage.files import replace_file
from cohortveil.web.names import SPEC, list_companions
from cohortveil.web.worker import Worker
from cohortveil.web.workspace import MOST_UPLOAD, Workspace, remove

Json = dict[str, Any]

_NEW_TABLE = ("open", "example")
_NEW_FILES = ("load", "save-hierarchy")
_GIVES_WAY = ("assess", "preview", "hierarchy")
_KINDS = (*_NEW_TABLE, *_NEW_FILES, *_GIVES_WAY, "compare", "release", "attack", "consent")
_GRACE = 4.0
"""Seconds in which work on an old spec may still end by itself, which saves starting the worker again."""


@dataclass
class Job:
    kind: str
    task: asyncio.Task[None]
    progress: tuple[str, int, int] = ("Starting", 0, 0)
    outdated: bool = False


class Bench:
    def __init__(self, root: Path) -> None:
        self.workspace, self.worker = Workspace(root), Worker(root)
        self.table: Json = {}
        self.folder: Path | None = None
        """Holds the table, the spec and the files that it names."""
        self.undecided: list[str] = []
        self.results: dict[str, Json] = {}
        self.outputs: dict[str, Path] = {}
        self.problems: dict[str, str] = {}
        self.job: Job | None = None
        self._spec: Spec | None = None
        self._roles: dict[str, str] = {}
        self._facts: tuple[str, ...] = ()

    @property
    def spec(self) -> Spec:
        if self._spec is None:
            raise BadInput("No table is open.", remedy="Open one first.")
        return self._spec

    def files(self) -> list[Path]:
        """The spec, and the files that it names."""
        return [(self.folder or Path()) / name for name in dict.fromkeys((SPEC, *list_companions(self.spec)))]

    def state(self) -> Json:
        job = self.job
        return {
            "table": self.table or None,
            "spec": self._spec and self._spec.model_dump(mode="json"),
            "roles": list(self._roles.items()),
            "facts": self._facts,
            "knows": self._spec.knows if self._spec and self._facts else 0,
            "undecided": self.undecided,
            "results": self.results,
            "problems": self.problems,
            "job": job and {"kind": job.kind, "progress": job.progress, "gives_way": job.kind in _GIVES_WAY},
            "methods": {
                name: {"meets": sorted(m.meets), "offer": m.offer, "quick": m.quick} for name, m in METHODS.items()
            },
            "most_upload": MOST_UPLOAD,
        }

    def change(self, spec: Spec, keep: Collection[str] = ()) -> None:
        """Every figure of the old spec goes, but for the results to `keep`."""
        self._require_free()
        if spec.to_toml() != self.spec.to_toml():
            self._adopt(spec, self.table, self.files()[0].parent, keep)
            if self.job:
                self.job.outdated = True
                asyncio.get_running_loop().call_later(_GRACE, self.job.task.cancel)

    async def start(self, kind: str, asked: Json) -> None:
        if kind not in _KINDS:
            raise BadInput("The workbench has no such work.")
        while self.job:
            self._require_free()
            await self.cancel()
        if kind == "attack" and "release" not in self.results:
            raise BadInput("There is no release to attack.", remedy="Make one first.")
        folder = self._folder_for(kind, asked.get("files", []))
        self.problems.pop(kind, None)
        self._forget({kind, *(["attack"] if kind == "release" else [])})
        self.job = Job(kind, asyncio.create_task(self._run(kind, folder, asked)))
        await asyncio.sleep(0)  # A task that is cancelled before it begins would not tidy up.

    async def cancel(self, said: str | None = None) -> None:
        if job := self.job:
            if not job.task.cancelling():
                job.task.cancel()
            await asyncio.wait([job.task])
            if said:
                self.problems[job.kind] = said

    def _require_free(self) -> None:
        if self.job and self.job.kind not in _GIVES_WAY:
            raise BadInput("Other work is under way.", remedy="Wait for it, or cancel it.")

    def _folder_for(self, kind: str, uploads: list[str]) -> Path:
        if kind in (*_NEW_TABLE, "consent"):
            if kind == "open" and [name.casefold() == SPEC for name in uploads] != [False]:
                raise BadInput("That is not a table.", remedy="Open one table first, and load its spec after that.")
            return self.workspace.take(uploads)
        files = self.files()
        if kind not in _NEW_FILES:
            return files[0].parent
        if self.table["name"].casefold() in map(str.casefold, uploads):
            raise BadInput("is the table's own name.", where=self.table["name"], remedy="Leave that file out.")
        return self.workspace.take(uploads, [files[0].with_name(self.table["name"]), *files])

    async def _run(self, kind: str, folder: Path, asked: Json) -> None:
        job, scratch = self.job, None
        assert job
        try:
            scratch = self.workspace.new_folder()
            order = {
                "kind": kind,
                "folder": str(folder),
                "table": self.table.get("name", ""),
                "scratch": f"../{scratch.name}",
                "release": f"../{self.outputs.get('release', scratch).name}",
                "asked": asked,
            }
            found = await self.worker.run(order, lambda *progress: setattr(job, "progress", progress))
            if kind in (*_NEW_TABLE, *_NEW_FILES):
                self._adopt(Spec.from_dict(tomllib.loads(found["spec"])), self.table | found.get("table", {}), folder)
                self.undecided = found.get("undecided", self.undecided)
                self.results |= {"hierarchy": found["hierarchy"]} if "hierarchy" in found else {}
            elif not job.outdated:
                self.results[kind], self.outputs[kind] = found, scratch
        except Exception as error:
            if not job.outdated:
                self.problems[kind] = str(fault(error))
        finally:
            self.job = None
            for unused in {folder, scratch} - {self.folder, *self.outputs.values()}:
                remove(unused)

    def _adopt(self, spec: Spec, table: Json, folder: Path, keep: Collection[str] = ()) -> None:
        list_companions(spec)
        header = [column["name"] for column in table["columns"]]
        found = role_of(resolved := resolve_roles(spec, header, table["name"], need_quasi=False))
        roles = {name: found[name] for name in header}
        replace_file(folder / SPEC, spec.to_toml().encode(), 0o600)  # The old file may be linked from the old folder.
        if folder != self.folder:
            remove(self.folder)
        self._spec, self._roles, self.table, self.folder, self.problems = spec, roles, table, folder, {}
        self._facts = resolved.facts
        self._forget(self.results.keys() - {"consent", *keep})

    def _forget(self, kinds: Collection[str]) -> None:
        for kind in kinds:
            self.results.pop(kind, None)
            remove(self.outputs.pop(kind, None))
