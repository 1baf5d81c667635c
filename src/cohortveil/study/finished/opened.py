"""A finished release, opened again, and the original that it was made from."""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from cohortveil.check.anatomy import joined
from cohortveil.check.manifest import changes, recorded_hashes
from cohortveil.check.read import parse
from cohortveil.clinical.derived import spec_text
from cohortveil.core.blocks import Content, Read
from cohortveil.core.errors import BadInput, RuleNotMet
from cohortveil.core.files import PathLike, local_path, read_blocks, read_bytes
from cohortveil.core.identity import person_keys
from cohortveil.core.layout import DATA, MANIFEST, PEOPLE, SENSITIVE, SPEC, SUMMARY
from cohortveil.core.linked import refuse_linked
from cohortveil.core.roles import role_of
from cohortveil.core.spec import Spec, load_evidence_spec
from cohortveil.core.store import Cells
from cohortveil.methods import method_of
from cohortveil.study.releasing.draft import Draft
from cohortveil.study.unfinished import recover
from cohortveil.table.codes import Ints
from cohortveil.table.frames import NAME as FRAME
from cohortveil.table.parquet import input_sha256, parquet_files


@dataclass(frozen=True, repr=False, eq=False)
class Opened:
    name: str
    spec: Spec
    split: bool
    released: Cells
    """With any values that a second file holds dealt out among the rows."""
    given: Ints
    """The input's rows that the method was given, from 0."""
    person: pl.Series
    """Whose each of those is."""
    source: Ints | None
    """Which of those each released row came from; None where they came from none."""
    input_sha256: str | None
    summary: Mapping[str, Any]
    hashes: Mapping[str, str] = field(default_factory=dict)
    """What its manifest recorded when it was opened."""

    @classmethod
    def of(
        cls,
        name: str,
        spec: Spec,
        read: Read,
        people: pl.DataFrame,
        digest: str | None,
        summary: Mapping[str, Any],
    ) -> "Opened":
        refuse_linked(spec, "An attack")
        split, released = method_of(spec).kind == "anatomy", parse(read(DATA), DATA)
        if split:
            released = joined(released, parse(read(SENSITIVE), SENSITIVE), spec.roles.sensitive[0])
        people, source = people.cast(pl.String).sort(pl.col("input_row").cast(pl.Int64)), None
        if "released_row" in people.columns:
            became = people["released_row"].cast(pl.Int64, strict=False).fill_null(0).to_numpy()
            source = np.argsort(became)[-released.height :] if np.count_nonzero(became) == released.height else None
        given = people["input_row"].cast(pl.Int64).to_numpy() - 1
        return cls(name, spec, split, released, given, people["person"], source, digest, summary)

    @classmethod
    def drafted(cls, made: Draft, spec: Spec, summary: Mapping[str, Any]) -> "Opened":
        return cls.of("this release", spec, made.files.__getitem__, made.people(), made.table.source.sha256, summary)


def open_release(folder: PathLike) -> Opened:
    """Only an unchanged release is opened: the row map and the spec describe no other."""
    recover(path := local_path(folder))
    hashes = recorded_hashes(path)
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
    if problems := changes(path, hashes):
        raise RuleNotMet(problems[0], where=str(path), remedy="Make the release again, and attack that.")

    def read(name: str) -> Content:
        return read_blocks(path / name)

    manifest, summary = (json.loads(read_bytes(path / name)) for name in (MANIFEST, SUMMARY))
    people = parse(read(PEOPLE), PEOPLE).frame()
    opened = Opened.of(str(path), load_evidence_spec(path / SPEC), read, people, manifest.get("input_sha256"), summary)
    return replace(opened, hashes=hashes)


@dataclass(frozen=True, repr=False, eq=False)
class Original:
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
    text, roles, person = spec_text(data, opened.spec).cells, role_of(opened.spec.roles), opened.spec.roles.person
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
    drawn_from_all = opened.summary["before"]["rows"] == cells.height
    return Original(given, cells.filter(~names.is_in(names.gather(opened.given).implode()) & drawn_from_all), hashed)


def not_the_original(opened: Opened, why: str, name: str = "the original") -> BadInput:
    return BadInput(
        f"is not the table that {opened.name} was made from: {why}.",
        where=name,
        remedy="Give the very table that was released, unchanged and in the same order.",
    )
