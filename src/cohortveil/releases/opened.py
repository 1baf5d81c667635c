"""A finished release, opened again."""

import json
from collections.abc import Mapping
from dataclasses import field

import numpy as np
import polars as pl

from cohortveil.check.read import parse
from cohortveil.cohort import Ints
from cohortveil.folder.layout import MANIFEST, PEOPLE, SPEC, SUMMARY, file_of
from cohortveil.folder.manifest import list_changes, read_hashes
from cohortveil.folder.unfinished import recover
from cohortveil.guarantees.base import Guarantee
from cohortveil.methods import guarantee_of
from cohortveil.releases.draft import Draft
from cohortveil.releases.results import Series, Summary
from cohortveil.releases.stored import name_first_file, read_plan, read_summary
from cohortveil.runtime import BadInput, Record, RuleNotMet
from cohortveil.spec import FIRST, Plan, TablePlan
from cohortveil.storage.blocks import Read
from cohortveil.storage.cells import Cells
from cohortveil.storage.files import PathLike, local_path, read_bytes, read_under


class OpenedTable(Record):
    plan: TablePlan
    released: Cells
    """With any values that a second file holds dealt out among the rows."""
    given: Ints
    """The input's rows that the method was given, from 0."""
    person: pl.Series
    """Whose each of those is."""
    source: Ints | None
    """Which of those each released row came from; None where they came from none."""
    input_sha256: str | None

    @classmethod
    def of(cls, plan: TablePlan, read: Read, people: pl.DataFrame, digest: str | None) -> "OpenedTable":
        guarantee = guarantee_of(plan)
        released = guarantee.rejoin([parse(read(file), file) for file in guarantee.list_files(plan)])
        people, source = people.cast(pl.String).sort(pl.col("input_row").cast(pl.Int64)), None
        if "released_row" in people.columns:
            became = people["released_row"].cast(pl.Int64, strict=False).fill_null(0).to_numpy()
            source = np.argsort(became)[-released.height :] if np.count_nonzero(became) == released.height else None
        given = people["input_row"].cast(pl.Int64).to_numpy() - 1
        return cls(plan, released, given, people["person"], source if released.height else given[:0], digest)


class Opened(Record):
    name: str
    plan: Plan
    tables: Mapping[str, OpenedTable]
    summary: Summary | None = None
    """None for a rerun."""
    hashes: Mapping[str, str] = field(default_factory=dict)
    """What its manifest recorded when it was opened."""

    @property
    def first(self) -> OpenedTable:
        return self.tables[FIRST]

    @property
    def guarantee(self) -> Guarantee:
        return guarantee_of(self.plan.first)

    @property
    def split(self) -> bool:
        return self.guarantee.group_column is not None

    @property
    def sha256(self) -> str:
        return self.summary.sha256 if self.summary else ""

    @property
    def shifts_both_ways(self) -> bool:
        """Whether an earlier version made it, which also moved dates back, and truncated none."""
        return self.plan.time_action == "shift" and self.summary is not None and self.summary.time is None

    @property
    def series(self) -> Series | None:
        """None for the first release of one, too."""
        return self.summary.series if self.summary else None

    @classmethod
    def drafted(cls, draft: Draft, plan: Plan) -> "Opened":
        tables = {
            name: OpenedTable.of(plan.tables[name], draft.files.__getitem__, own.people(), own.table.origin.sha256)
            for name, own in draft.tables.items()
        }
        return cls("this release", plan, tables)


def open_release(folder: PathLike) -> Opened:
    """Only an unchanged release is opened: the row maps and the spec describe no other."""
    recover(path := local_path(folder))
    hashes = read_hashes(path)
    if hashes is None or not {name_first_file(path), SPEC, SUMMARY, PEOPLE} <= hashes.keys():
        raise BadInput(
            "not a release folder, or its manifest is damaged.",
            where=str(path),
            remedy="Give the folder that holds share/, evidence/ and private/.",
        )
    if not (path / PEOPLE).exists():
        raise BadInput(
            f"has no {PEOPLE}, so no attack can be scored.", where=str(path), remedy="Put its private/ folder back."
        )
    if problems := list_changes(path, hashes):
        raise RuleNotMet(problems[0], where=str(path), remedy="Make the release again, and attack that.")

    read, plan, manifest = read_under(path), read_plan(path), json.loads(read_bytes(path / MANIFEST))
    digests = {**manifest.get("linked_sha256", {}), FIRST: manifest.get("input_sha256")}
    tables = {
        name: OpenedTable.of(own, read, parse(read(rows := file_of(name, PEOPLE)), rows).frame(), digests.get(name))
        for name, own in plan.tables.items()
    }
    return Opened(str(path), plan, tables, read_summary(path), hashes)
