"""The register of releases: who got what and when, and whose rows it held. A stored format, version 2."""

import base64
import datetime
import hashlib
import os
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Literal, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from pydantic import Field, ValidationError, field_validator

from cohortveil.attacks.battery import Battery
from cohortveil.attacks.findings import finding
from cohortveil.attacks.results import TARGETS
from cohortveil.attacks.staging import stage
from cohortveil.folder.layout import SPEC
from cohortveil.folder.manifest import read_hashes
from cohortveil.folder.publishing import Folder
from cohortveil.folder.unfinished import Unfinished, pending_registers, settle_register
from cohortveil.releases.draft import Draft
from cohortveil.releases.opened import Opened, open_release
from cohortveil.releases.original import Original
from cohortveil.releases.results import Summary
from cohortveil.runtime import BadInput, CohortveilError, Record, announce
from cohortveil.spec import Settings
from cohortveil.spec.sections import with_path
from cohortveil.storage.files import PathLike, local_path, read_bytes, real_path, replace_file, writing
from cohortveil.storage.locks import holding, lock_of
from cohortveil.text.identity import person_keys
from cohortveil.text.mask import SMALL_GROUP

_MARK_BYTES = 8
_GONE = "Its folder has moved or changed, so the two were not attacked together. Name it with attack --earlier."
_SERIES = "The two are of one series, so a join by pseudonym counts only where a patient's class has other labels."
_UNCONFIRMED = "; its run was killed, and it may never have been published"
_REMEDY = "Free some space, or name a file that you may write to."

Marks = NDArray[np.uint64]
Unit = Literal["people", "rows"]


class Entry(Settings):
    created: str
    recipient: str | None
    purpose: str | None
    folder: str
    method: str
    rows: int
    columns: tuple[str, ...]
    sha256: str
    marks: dict[Unit, str]
    """Keyed hashes of the people's names, and of the input's rows for releases that name no people."""
    version: Literal[1, 2] = 1
    """Version 1 hashed people's names as `_fold_as_version_1` gives them, and version 2 hashes their keys."""
    confirmed: bool = True
    """False if its run was killed while it published, and nothing is left to tell whether it did."""

    @field_validator("marks")
    @classmethod
    def _can_be_read(cls, marks: dict[str, str]) -> dict[str, str]:
        if "rows" not in marks or not all(len(_unpack(packed)) for packed in marks.values()):
            raise ValueError("are missing")
        return marks

    @property
    def label(self) -> str:
        whom, doubt = f" to {self.recipient}" if self.recipient else "", "" if self.confirmed else _UNCONFIRMED
        return f"the release of {self.created[:10]}{whom} ({self.folder}{doubt})"


class Register(Settings):
    version: Literal[1, 2]
    key: str = Field(pattern="^[0-9a-f]{32}$")
    releases: tuple[Entry, ...]

    @classmethod
    def load(cls, path: Path, must_exist: bool = False) -> Self:
        if not must_exist and not os.path.lexists(path):
            return cls(version=2, key=secrets.token_hex(16), releases=())
        try:
            return cls.model_validate_json(read_bytes(path))
        except ValidationError:
            raise BadInput(
                "is not a register that this cohortveil can read. It was left as it is.",
                where=str(path),
                remedy="Restore it from a backup, upgrade cohortveil, or name a new file.",
            ) from None

    def to_bytes(self) -> bytes:
        return self.model_dump_json(indent=2).encode() + b"\n"

    def marks(self, opened: Opened, original: Original) -> dict[Unit, Marks]:
        """Of those who have a released row; where rows belong to nobody, of all whom the method saw."""
        line, rows = pl.concat_str(pl.all().str.strip_chars(), separator="\0"), []
        for name, table in opened.tables.items():
            given = original.tables[name].take(slice(len(table.given)))
            pieces = given.select(*sorted(given.columns)).pieces()
            own = np.concatenate([self._hashes(piece.select(line).to_series()) for piece in pieces])
            rows.append(own if table.source is None else own[table.source])
        marks: dict[Unit, Marks] = {"rows": np.unique(np.concatenate(rows))}
        if opened.plan.first.roles.person:
            marks["people"] = np.unique(self._hashes(person_keys(_names(opened))))
        return marks

    def _hashes(self, texts: pl.Series) -> Marks:
        key = bytes.fromhex(self.key)
        digests = (hashlib.blake2b(text.encode(), digest_size=_MARK_BYTES, key=key).digest() for text in texts)
        return np.frombuffer(b"".join(digests), "<u8")

    def overlaps(self, opened: Opened, marks: dict[Unit, Marks]) -> Iterator[tuple[Entry, str]]:
        """Each entry that shares people with these marks, or may, and a sentence that says so."""
        for entry in self.releases:
            unit: Unit = "people" if "people" in marks and "people" in entry.marks else "rows"
            earlier = unit == "people" and entry.version == 1
            shared = self._shared_with_version_1(opened, entry) if earlier else _shared(marks[unit], entry.marks[unit])
            if not shared and (rows := _shared(marks["rows"], entry.marks["rows"])):  # Under another person column.
                unit, shared = "rows", rows
            count = f"{shared:,}" if shared >= SMALL_GROUP else f"fewer than {SMALL_GROUP}"
            if shared:
                what = "people" if unit == "people" else "distinct input rows"
                yield entry, f"This release shares {count} {what} with {entry.label}."
            elif unit == "rows":
                yield entry, f"It takes a person column in both to tell whether {entry.label} has the same people."

    def _shared_with_version_1(self, opened: Opened, entry: Entry) -> int:
        """By the names in the entry's own folder. If that has gone, by their hashes, which know fewer spellings."""
        keys = person_keys(names := _names(opened))
        if other := _reopen(entry):
            return keys.filter(keys.is_in(person_keys(_names(other)).implode())).n_unique()
        spellings = (self._hashes(spelt) for spelt in (_fold_as_version_1(names), keys))
        known = np.any([np.isin(hashes, _unpack(entry.marks["people"])) for hashes in spellings], axis=0)
        return keys.filter(known).n_unique()

    def others(self, opened: Opened, original: Original) -> tuple[list[Opened], list[str]]:
        """The other releases that may share people with this one, and why any of them cannot be opened."""
        found, missed, here = [], [], str(Path(opened.name).resolve())
        for entry, overlap in self.overlaps(opened, self.marks(opened, original)):
            if entry.sha256 == opened.sha256 and (entry.folder == here or not Path(entry.folder).exists()):
                continue
            if other := _reopen(entry):
                found.append(other)
            else:
                missed.append(f"{overlap} {_GONE}")
        return found, missed


def _names(opened: Opened) -> pl.Series:
    """Whoever has a released row has one in the first table."""
    first = opened.first
    return (first.person if first.source is None else first.person[first.source]).unique()


def _fold_as_version_1(names: pl.Series) -> pl.Series:
    return names.str.strip_chars().str.to_lowercase().str.strip_suffix(".0").str.replace(r"^0+(\d)", "$1")


def _unpack(packed: str) -> Marks:
    return np.frombuffer(base64.b64decode(packed, validate=True), "<u8")


def _shared(marks: Marks, packed: str) -> int:
    return len(np.intersect1d(marks, _unpack(packed), assume_unique=True))


def _reopen(entry: Entry) -> Opened | None:
    with suppress(CohortveilError):
        if (other := open_release(Path(entry.folder))).sha256 == entry.sha256:
            return other
    return None


class _Desk(Record):
    """The register while one release is being made."""

    register: Register
    path: Path
    target: Path
    notes: list[str]

    def enter(self, draft: Draft, summary: Summary, folder: Folder) -> Summary:
        announce("Comparing with the register")
        # The plan names the release's own copies of its files.
        plan = replace(
            draft.plan, tables={n: with_path(own, folder.path / SPEC) for n, own in draft.plan.tables.items()}
        )
        opened, original = replace(Opened.drafted(draft, plan), summary=summary), Original.drafted(draft)
        marks, tables = self.register.marks(opened, original), opened.tables.values()
        entry = Entry(
            created=datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds"),
            recipient=plan.first.release.recipient,
            purpose=plan.first.release.purpose,
            folder=str(self.target),
            method=summary.method,
            rows=sum(table.released.height for table in tables),
            columns=tuple(table.plan.qualify(name) for table in tables for name in table.released.columns),
            sha256=summary.sha256,
            marks={unit: base64.b64encode(found.tobytes()).decode() for unit, found in marks.items()},
            version=2,
        )
        updated = self.register.model_copy(update={"version": 2, "releases": (*self.register.releases, entry)})
        folder.registers[self.path] = updated.to_bytes()
        folder.notes.extend(self.notes)
        found = list(_attack_together(opened, original, draft.seed, list(self.register.overlaps(opened, marks))))
        verdict = replace(summary.guarantee, limits=(*(words for words, _ in found), *summary.guarantee.limits))
        return replace(summary, guarantee=verdict, leaks_with_earlier=any(leaks for _, leaks in found))


def _attack_together(
    opened: Opened, original: Original, seed: int | None, overlaps: list[tuple[Entry, str]]
) -> Iterator[tuple[str, bool]]:
    """For each earlier release, what the attacks on both found, and whether any worked."""
    if not overlaps:
        return
    staged = stage(opened, original, None, (), TARGETS, seed)
    for entry, overlap in overlaps:
        if other := _reopen(entry):
            battery = Battery()
            for scenario, read in staged.pair_with(other):
                battery.together(scenario, read)
            results = [finding(replace(attack, earlier="that one")) for attack in battery.attacks]
            if any(attack.figures.get("series") for attack in battery.attacks):
                results.insert(0, _SERIES)
            words = " ".join([overlap, *(results or ["They could not be attacked together.", battery.not_run[0].why])])
            yield words, any(attack.leaks for attack in battery.attacks)
        else:
            yield f"{overlap} {_GONE}", False


@contextmanager
def registering(register: PathLike, target: Path) -> Iterator[Callable[[Draft, Summary, Folder], Summary]]:
    """Yields a function that says what a release overlaps, and enters it in one step with its publication.

    The lock is held throughout, so that of two releases made at once, the later is compared with the earlier.
    """
    path = real_path(local_path(register))
    if path.is_relative_to(target):
        raise BadInput("is inside the release's folder.", where=str(register), remedy="Keep the register elsewhere.")
    with writing(register, _REMEDY), holding(lock_of(path)):
        notes = _settle(path)
        yield _Desk(Register.load(path), path, target, notes).enter


def read_register(register: PathLike) -> Register:
    path = real_path(local_path(register))
    with writing(register, "A killed run left an entry beside it. Run this as someone who may write there."):
        if pending_registers(path):
            with holding(lock_of(path)):
                _settle(path)
    return Register.load(Path(register), must_exist=True)


def _settle(path: Path) -> list[str]:
    """Enters what killed runs published, and says so. Call it under the register's lock, which no live run then has."""
    notes = []
    for run, pending in pending_registers(path).items():
        try:
            staged = Register.model_validate_json(pending.read_bytes())
        except (FileNotFoundError, ValidationError):  # One that was cut short was never published.
            settle_register(path, pending, published=False)
            continue
        *earlier, entry = staged.releases
        work = Unfinished(Path(entry.folder), run)
        published = not work.new.exists()
        # Our own clearing takes the pending file first, so here someone has removed or moved the hidden folder.
        lost = not work.path.exists() and pending.exists()
        if lost and entry.sha256 not in (read_hashes(work.target) or {}).values():
            entry = entry.model_copy(update={"confirmed": False})
            replace_file(pending, staged.model_copy(update={"releases": (*earlier, entry)}).to_bytes(), 0o600)
        if published and pending.exists():
            notes.append(f"A run was stopped before it could enter {entry.label} in the register. It is there now.")
        settle_register(path, pending, published)
    return notes
