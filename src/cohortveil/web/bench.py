"""What the page shows: the open project, the results so far, and the work under way.

A result stays until its replacement exists. A change that bears on it only marks it as outdated.
"""

import asyncio
import tomllib
from dataclasses import dataclass, field, replace
from pathlib import Path

from cohortveil.methods import METHODS
from cohortveil.runtime import BadInput, fault
from cohortveil.spec.spec import Spec
from cohortveil.web.controls import CONTROLS, ROLES
from cohortveil.web.editing import with_grid
from cohortveil.web.hierarchy_edits import draft_key, note_saved
from cohortveil.web.messages import say
from cohortveil.web.names import OUT, list_companions
from cohortveil.web.project import Json, Project
from cohortveil.web.worker import Worker
from cohortveil.web.workspace import MOST_UPLOAD, Workspace

_NEW_DATA = ("open", "example")
_NEW_SPEC = ("load", "continue", "save-hierarchy")
_ON_UPLOADS = (*_NEW_DATA, "consent", "earlier")
_ON_RELEASE = ("attack", "sign")
_NEEDS = dict.fromkeys(_ON_RELEASE, "release") | {"continue": "earlier"}
"""The result whose folder a kind of work is given."""
_GIVES_WAY = ("assess", "preview", "hierarchy", "predictors")
_KINDS = (*_ON_UPLOADS, *_NEW_SPEC, *_ON_RELEASE, *_GIVES_WAY, "compare", "release")
_FIXED = {
    "methods": {
        name: {"meets": sorted(m.meets), "offer": m.offer or (name, m.description)} for name, m in METHODS.items()
    },
    "controls": {section: {key: each._asdict() for key, each in own.items()} for section, own in CONTROLS.items()},
    "roles": ROLES,
    "most_upload": MOST_UPLOAD,
}


@dataclass
class Job:
    kind: str
    project: Project | None
    task: asyncio.Task[None]
    news: Json = field(default_factory=lambda: {"progress": ("Starting", 0, 0)})
    """Its stage, and any `early` figures."""


@dataclass
class Kept:
    result: Json
    output: Path
    project: Project | None
    """What it was made from."""
    stamp: object


class Bench:
    def __init__(self, root: Path) -> None:
        self.workspace, self.worker = Workspace(root), Worker(root)
        self.current: Project | None = None
        self.previous: Project | None = None
        """What was open before other data or another spec took its place."""
        self.kept: dict[str, Kept] = {}
        self.problems: dict[str, str] = {}
        self.forms: dict[str, Json] = {"input": {}, "sign": {}}
        """What was typed that is no part of a spec."""
        self.job: Job | None = None

    @property
    def project(self) -> Project:
        if self.current is None:
            raise BadInput("No data is open.", remedy="Open some first.")
        return self.current

    def is_outdated(self, kind: str) -> bool:
        return bool(self.current) and self.kept[kind].stamp != self.project.stamp(kind)

    def state(self) -> Json:
        job, project, listed = self.job, self.current, self.kept.get("hierarchy")
        return _FIXED | {
            "data": project and project.shown,
            "spec": project and project.spec.model_dump(mode="json"),
            "grid": project and with_grid(project.spec).compare.model_dump(),
            "knows": project and project.spec.knows,
            "edits": project and listed and project.shelf.get(draft_key(listed.result)),
            "previous": self.previous and self.previous.data["name"],
            "results": {kind: kept.result | {"outdated": self.is_outdated(kind)} for kind, kept in self.kept.items()},
            "problems": self.problems,
            "forms": self.forms,
            "job": job
            and {"kind": job.kind, "gives_way": job.kind in _GIVES_WAY, "ending": bool(job.task.cancelling())}
            | job.news,
        }

    def change(self, project: Project) -> None:
        """Raises `BadInput`, and changes nothing, if its spec does not fit its data."""
        job = self.job
        if job and job.kind in (*_NEW_DATA, *_NEW_SPEC):
            raise BadInput("A file is still being read.", remedy="Wait for it, and try again.")
        self._adopt(project)
        stale = job and job.project and job.project.stamp(job.kind) != project.stamp(job.kind)
        if job and stale and job.kind in _GIVES_WAY and not job.task.cancelling():
            job.task.cancel()

    def go_back(self) -> None:
        left = self.project
        self.change(self.previous or left)
        self.previous = left

    async def start(self, kind: str, asked: Json) -> None:
        if kind not in _KINDS:
            raise BadInput("The workbench has no such work.")
        while self.job:
            if self.job.kind not in _GIVES_WAY:
                raise BadInput("Other work is under way.", remedy="Wait for it, or cancel it.")
            await self.cancel()
        if (needed := _NEEDS.get(kind)) and needed not in self.kept:
            raise BadInput("There is no release to work on.", remedy="Make or open one first.")
        release = self.kept[needed] if needed else None
        project = None if kind in _ON_UPLOADS else release.project if release and kind in _ON_RELEASE else self.project
        folder = self._folder_for(kind, project, asked.get("files", []))
        self.problems.pop(kind, None)
        self.job = Job(kind, project, asyncio.create_task(self._run(folder, release, asked | self._typed_for(kind))))
        await asyncio.sleep(0)  # A task that is cancelled before it begins would not tidy up.

    async def cancel(self, said: str | None = None) -> None:
        if job := self.job:
            if not job.task.cancelling():
                job.task.cancel()
            await asyncio.wait([job.task])
            if said:
                self.problems[job.kind] = said

    def _typed_for(self, kind: str) -> Json:
        if kind == "save-hierarchy" and (listed := self.kept.get("hierarchy")):
            return {"listed": listed.result, "edits": self.project.shelf.get(draft_key(listed.result))}
        if kind == "hierarchy":
            return {"saved": [list(key[1:]) for key in self.project.shelf if key[0] == "saved"]}
        return self.forms

    def _folder_for(self, kind: str, project: Project | None, uploads: list[str]) -> Path:
        if project is None:
            return self.workspace.take(uploads)
        if kind not in _NEW_SPEC:
            return project.folder
        if (name := project.data["name"]).casefold() in (each.partition("/")[0].casefold() for each in uploads):
            raise BadInput("is the data's own name.", where=name, remedy="Leave that file out.")
        return self.workspace.take(uploads, project.folder)

    async def _run(self, folder: Path, release: Kept | None, asked: Json) -> None:
        job = self.job
        assert job
        kind, project = job.kind, job.project
        try:
            scratch = self.workspace.new_folder()
            order = {
                "kind": kind,
                "folder": str(folder),
                "data": project.data["name"] if project else "",
                "toml": project.spec.to_toml() if project else "",
                "out": f"../{scratch.name}/{OUT}",
                "release": release and f"../{release.output.name}/{OUT}",
                "after": project and project.after and f"../{project.after.name}/{OUT}",
                "asked": asked,
            }
            found = await self.worker.run(order, job.news.update)
            if kind in (*_NEW_DATA, *_NEW_SPEC):
                self._take_over(kind, found, folder, release)
            else:
                self._keep(kind, Kept(found, scratch, project, project and project.stamp(kind)))
        except Exception as error:
            self.problems[kind] = say(fault(error))
        finally:
            self.job = None
            projects = [
                each for each in (self.current, self.previous, *(k.project for k in self.kept.values())) if each
            ]
            folders = (folder for each in projects for folder in (each.folder, each.after))
            self.workspace.keep_only({*folders, *(kept.output for kept in self.kept.values())})

    def _keep(self, kind: str, kept: Kept) -> None:
        """Attacks are of one release, and a sign-off is of one release with its attacks."""
        for lapsed in {"release": _ON_RELEASE, "attack": ("sign",)}.get(kind, ()):
            self.kept.pop(lapsed, None)
            self.problems.pop(lapsed, None)
        if kind in _ON_RELEASE:
            self.kept["release"].result["flags"] = kept.result["flags"]
        self.kept[kind] = kept

    def _take_over(self, kind: str, found: Json, folder: Path, release: Kept | None) -> None:
        spec, left = Spec.from_dict(tomllib.loads(found["spec"])), self.current
        if kind == "save-hierarchy":
            shelf = note_saved(self.project.shelf, found["listed"], found["hierarchy"])
            self._adopt(replace(self.project, folder=folder, spec=spec, shelf=shelf))
            self.kept["hierarchy"] = Kept(found["hierarchy"], folder, self.project, None)
            return
        same = left.data if left and kind in _NEW_SPEC else {"opened": folder.name}
        after = release.output if release else left.after if left and kind == "load" else None
        self._adopt(Project(folder, same | found["data"], spec, frozenset(map(tuple, found["undecided"])), after))
        self.previous, self.problems = left, {}
        self.kept.pop("hierarchy", None)
        if kind == "open":  # Left in place, these would cut rows from the next file.
            self.forms["input"] = {}

    def _adopt(self, project: Project) -> None:
        list_companions(project.spec)
        _ = project.shown  # It raises if the spec does not fit the data.
        if self.current is None or (project.spec, project.after) != (self.current.spec, self.current.after):
            self.problems = {}
        self.current = project
