"""After a withdrawal: which earlier releases hold that person."""

import os
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from cohortveil.check.read import read_people
from cohortveil.cohort import Origin
from cohortveil.cohort.people import refuse_rounded
from cohortveil.consent.ids import match_entries
from cohortveil.consent.results import Holding, Holdings
from cohortveil.folder.layout import DATA, MANIFEST, PEOPLE, SPEC, file_of
from cohortveil.folder.manifest import read_hashes, sha256
from cohortveil.runtime import BadInput, CohortveilError
from cohortveil.spec import FIRST, Input
from cohortveil.spec.spec import Spec
from cohortveil.storage.files import PathLike, local_path, read_under
from cohortveil.text.identity import person_keys


def find_releases(person: str, *folders: PathLike) -> Holdings:
    """Every release in or below the folders, and whether it holds the person. Where that cannot be told, it says so."""
    entry = pl.Series("person", [str(person)])
    refuse_rounded(entry, Origin("withdrawn", lambda _: "the id given", Input()))
    if not person_keys(entry)[0] or not folders:
        raise BadInput("A person and a folder are both needed.", remedy="Give her id, and where releases are kept.")
    seen: set[Path] = set()
    found: list[Holding] = []
    for folder in map(local_path, folders):
        if not folder.is_dir():
            raise BadInput("is not a folder.", where=str(folder), remedy="Give the folder where releases are kept.")
        found += _search(folder, entry, seen)
    if not found:
        raise BadInput("No release is in these folders.", remedy="Give the folder where releases are kept.")
    return Holdings(tuple(found))


def _search(folder: Path, entry: pl.Series, seen: set[Path]) -> Iterator[Holding]:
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
        yield _holding(folder, entry)
    for name in inner:
        yield from _search(folder / name, entry, seen)


def _holding(folder: Path, entry: pl.Series) -> Holding:
    name, recipient = str(folder), None
    try:
        spec, hashes = Spec.load(folder / SPEC), read_hashes(folder) or {}
        recipient = spec.release.recipient
        if spec.roles.person is None:
            return Holding(name, "unknown", None, recipient, "It was made without a person column.")
        maps = [file_of(table, PEOPLE) for table in (FIRST, *spec.tables)]
        for file in (file for file in maps if sha256(folder / file) != hashes.get(file)):
            return Holding(name, "unknown", None, recipient, f"{file} is not the file that was recorded.")
        people = pl.concat(read_people(read_under(folder), file) for file in maps)
    except CohortveilError:
        return Holding(name, "unknown", None, recipient, "Its evidence/ or private/ is missing or cannot be read.")
    pairs = match_entries(entry, people["person"])
    hers = people[pairs.filter(how="same")["person"]]
    if hers.is_empty() and pairs.height:
        return Holding(name, "unknown", None, recipient, "It holds an id that is nearly this one, and may be hers.")
    released = hers["released_row"].count()
    return Holding(name, "released" if released else "used" if hers.height else "absent", released, recipient)
