"""A finished release, opened again, and the original that it was made from."""

import json
import os
from collections.abc import Mapping
from dataclasses import field, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from cohortveil.check.read import parse
from cohortveil.cohort import Ints
from cohortveil.folder.layout import DATA, MANIFEST, PEOPLE, SPEC, SUMMARY
from cohortveil.folder.manifest import list_changes, read_hashes
from cohortveil.folder.unfinished import recover
from cohortveil.guarantees.base import Guarantee
from cohortveil.methods import guarantee_of
from cohortveil.reading.derived import read_with_derived
from cohortveil.releases.draft import Draft
from cohortveil.releases.results import Summary
from cohortveil.releases.stored import read_plan, read_summary
from cohortveil.runtime import BadInput, Record, RuleNotMet
from cohortveil.sources.frames import NAME as FRAME
from cohortveil.sources.parquet import input_sha256, parquet_files
from cohortveil.spec import TablePlan, role_of
from cohortveil.storage.blocks import Read
from cohortveil.storage.cells import Cells
from cohortveil.storage.files import PathLike, local_path, read_bytes, read_under
from cohortveil.text.identity import person_keys


class Opened(Record):
    name: str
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
    summary: Summary | None = None
    """None for a rerun."""
    hashes: Mapping[str, str] = field(default_factory=dict)
    """What its manifest recorded when it was opened."""

    @property
    def guarantee(self) -> Guarantee:
        return guarantee_of(self.plan)

    @property
    def split(self) -> bool:
        return self.guarantee.group_column is not None

    @property
    def sha256(self) -> str:
        return self.summary.sha256 if self.summary else ""

    @classmethod
    def of(cls, name: str, plan: TablePlan, read: Read, people: pl.DataFrame, digest: str | None) -> "Opened":
        guarantee = guarantee_of(plan)
        released = guarantee.rejoin([parse(read(file), file) for file in guarantee.list_files(plan)])
        people, source = people.cast(pl.String).sort(pl.col("input_row").cast(pl.Int64)), None
        if "released_row" in people.columns:
            became = people["released_row"].cast(pl.Int64, strict=False).fill_null(0).to_numpy()
            source = np.argsort(became)[-released.height :] if np.count_nonzero(became) == released.height else None
        given = people["input_row"].cast(pl.Int64).to_numpy() - 1
        return cls(name, plan, released, given, people["person"], source, digest)

    @classmethod
    def drafted(cls, draft: Draft, plan: TablePlan) -> "Opened":
        table = draft.first
        return cls.of("this release", plan, draft.files.__getitem__, table.people(), table.table.origin.sha256)


def open_release(folder: PathLike) -> Opened:
    """Only an unchanged release is opened: the row map and the spec describe no other."""
    recover(path := local_path(folder))
    hashes = read_hashes(path)
    if hashes is None or not {DATA, SPEC, SUMMARY, PEOPLE} <= hashes.keys():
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

    read = read_under(path)

    plan, digest = read_plan(path).only_table("An attack"), json.loads(read_bytes(path / MANIFEST)).get("input_sha256")
    opened = Opened.of(str(path), plan, read, parse(read(PEOPLE), PEOPLE).frame(), digest)
    return replace(opened, summary=read_summary(path), hashes=hashes)


class Original(Record):
    given: pl.DataFrame
    """The rows and columns that the method was given."""
    unsampled: pl.DataFrame
    """The rows of people whom only a random draw kept from it."""
    hashed: bool = True
    """Whether a hash vouches for them."""


def read_original(data: Any, opened: Opened) -> Original:
    name = str(data) if isinstance(data, str | os.PathLike) else FRAME
    hashed = bool(opened.input_sha256) and isinstance(data, str | os.PathLike)
    if hashed and input_sha256(Path(data), parquet_files(Path(data))) != opened.input_sha256:
        raise not_the_original(opened, "its SHA-256 is not the one in the release's manifest", name)
    text = read_with_derived(data, opened.plan).cells
    roles, person = role_of(opened.plan.roles), opened.plan.roles.person
    if lacking := [column for column in roles if column not in text.columns]:
        raise not_the_original(opened, f'it has no column "{lacking[0]}"', name)
    if opened.given.max() >= text.height:
        raise not_the_original(opened, "it has too few rows", name)
    cells = text.select(*(column for column in text.columns if column in roles)).frame()
    given = cells[opened.given]
    if person and not person_keys(given[person]).equals(person_keys(opened.person)):
        raise not_the_original(opened, "its rows belong to other people", name)
    names = person_keys(cells[person]) if person else pl.int_range(cells.height, eager=True)
    # Where rows were removed before the draw, the ones left out are not a random part, and may not be used.
    drawn_from_all = bool(opened.summary and opened.summary.before.rows == cells.height)
    return Original(given, cells.filter(~names.is_in(names.gather(opened.given).implode()) & drawn_from_all), hashed)


def not_the_original(opened: Opened, why: str, name: str = "the original") -> BadInput:
    return BadInput(
        f"is not the table that {opened.name} was made from: {why}.",
        where=name,
        remedy="Give the very table that was released, unchanged and in the same order.",
    )
