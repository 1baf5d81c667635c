"""After a withdrawal: which earlier releases hold that person."""

import os
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from cohortveil.check.manifest import recorded_hashes, sha256
from cohortveil.check.read import read_people
from cohortveil.consent import ids
from cohortveil.core.consent_results import Holding, Holdings
from cohortveil.core.errors import BadInput, CohortveilError
from cohortveil.core.files import PathLike, read_blocks
from cohortveil.core.layout import DATA, MANIFEST, PEOPLE, SPEC
from cohortveil.core.spec import Spec


def find_releases(person: str, *folders: PathLike) -> Holdings:
    """Every release in or below the folders, and whether it holds the person. Where that cannot be told, it says so."""
    key = ids.loose(pl.Series([str(person)]))[0]
    if not key or not folders:
        raise BadInput("A person and a folder are both needed.", remedy="Give her id, and where releases are kept.")
    seen: set[Path] = set()
    found: list[Holding] = []
    for folder in map(Path, folders):
        if not folder.is_dir():
            raise BadInput("is not a folder.", where=str(folder), remedy="Give the folder where releases are kept.")
        found += _search(folder, key, seen)
    if not found:
        raise BadInput("No release is in these folders.", remedy="Give the folder where releases are kept.")
    return Holdings(tuple(found))


def _search(folder: Path, key: str, seen: set[Path]) -> Iterator[Holding]:
    if folder.resolve() in seen:
        return
    seen.add(folder.resolve())
    try:
        with os.scandir(folder) as entries:
            inner = sorted(entry.name for entry in entries if entry.is_dir())
    except OSError as error:
        yield Holding(str(folder), "unknown", why=f"It cannot be read ({error.strerror}).")
        return
    if any(os.path.lexists(folder / name) for name in (MANIFEST, DATA, PEOPLE)):
        yield _holding(folder, key)
    for name in inner:
        yield from _search(folder / name, key, seen)


def _holding(folder: Path, key: str) -> Holding:
    name, recipient = str(folder), None
    try:
        spec, hashes = Spec.load(folder / SPEC), recorded_hashes(folder) or {}
        recipient = spec.release.recipient
        if spec.roles.person is None:
            return Holding(name, "unknown", None, recipient, "It was made without a person column.")
        if sha256(folder / PEOPLE) != hashes.get(PEOPLE):
            return Holding(name, "unknown", None, recipient, f"{PEOPLE} is not the file that was recorded.")
        people = read_people(lambda file: read_blocks(folder / file), PEOPLE)
    except CohortveilError:
        return Holding(name, "unknown", None, recipient, "Its evidence/ or private/ is missing or cannot be read.")
    hers = people.filter(ids.loose(people["person"]) == key)
    released = hers["released_row"].count()
    return Holding(name, "released" if released else "used" if hers.height else "absent", released, recipient)
