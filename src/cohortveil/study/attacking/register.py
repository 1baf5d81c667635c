"""The register of releases: who got what and when, and whose rows it held. A stored format, version 1."""

import base64
import datetime
import hashlib
import os
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Literal, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from pydantic import Field, ValidationError, field_validator

from cohortveil.attacks.battery import Battery
from cohortveil.core.errors import BadInput, CohortveilError
from cohortveil.core.files import PathLike, read_bytes, replace_file, writing
from cohortveil.core.layout import SPEC
from cohortveil.core.progress import announce
from cohortveil.core.results import SMALL_GROUP, TARGETS, Summary
from cohortveil.core.settings import Settings
from cohortveil.core.store import Cells
from cohortveil.report.attack_findings import finding
from cohortveil.study.attacking.staging import stage
from cohortveil.study.finished.opened import Opened, Original, as_compared, open_release
from cohortveil.study.releasing.draft import Draft

_MARK_BYTES = 8
_GONE = "Its folder has moved or changed, so the two were not attacked together. Name it with attack --earlier."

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

    @field_validator("marks")
    @classmethod
    def _can_be_read(cls, marks: dict[str, str]) -> dict[str, str]:
        if "rows" not in marks or not all(len(_unpack(packed)) for packed in marks.values()):
            raise ValueError("are missing")
        return marks

    @property
    def label(self) -> str:
        return f"the release of {self.created[:10]}{f' to {self.recipient}' if self.recipient else ''} ({self.folder})"


class Register(Settings):
    version: Literal[1]
    key: str = Field(pattern="^[0-9a-f]{32}$")
    releases: tuple[Entry, ...]

    @classmethod
    def load(cls, path: Path, must_exist: bool = False) -> Self:
        if not must_exist and not os.path.lexists(path):
            return cls(version=1, key=secrets.token_hex(16), releases=())
        try:
            return cls.model_validate_json(read_bytes(path))
        except ValidationError:
            raise BadInput(
                "is not a register that this cohortveil can read. It was left as it is.",
                where=str(path),
                remedy="Restore it from a backup, upgrade cohortveil, or name a new file.",
            ) from None

    def marks(self, opened: Opened, given: Cells) -> dict[Unit, Marks]:
        """Of those who have a released row; where rows belong to nobody, of all whom the method saw."""
        inside = slice(None) if opened.source is None else opened.source
        line = pl.concat_str(pl.all().str.strip_chars(), separator="\0")
        pieces = given.select(*sorted(given.columns)).pieces()
        rows = np.concatenate([self._hashes(piece.select(line).to_series()) for piece in pieces])
        marks: dict[Unit, Marks] = {"rows": np.unique(rows[inside])}
        if opened.spec.roles.person:
            marks["people"] = np.unique(self._hashes(as_compared(opened.person[inside]).unique()))
        return marks

    def _hashes(self, texts: pl.Series) -> Marks:
        key = bytes.fromhex(self.key)
        digests = (hashlib.blake2b(text.encode(), digest_size=_MARK_BYTES, key=key).digest() for text in texts)
        return np.frombuffer(b"".join(digests), "<u8")

    def overlaps(self, marks: dict[Unit, Marks]) -> Iterator[tuple[Entry, str]]:
        """Each entry that shares people with these marks, or may, and a sentence that says so."""
        for entry in self.releases:
            unit: Unit = "people" if "people" in marks and "people" in entry.marks else "rows"
            shared = _shared(marks[unit], entry.marks[unit])
            if not shared and (rows := _shared(marks["rows"], entry.marks["rows"])):  # Under another person column.
                unit, shared = "rows", rows
            count = f"{shared:,}" if shared >= SMALL_GROUP else f"fewer than {SMALL_GROUP}"
            if shared:
                what = "people" if unit == "people" else "distinct input rows"
                yield entry, f"This release shares {count} {what} with {entry.label}."
            elif unit == "rows":
                yield entry, f"It takes a person column in both to tell whether {entry.label} has the same people."

    def others(self, opened: Opened, given: Cells) -> tuple[list[Opened], list[str]]:
        """The other releases that may share people with this one, and why any of them cannot be opened."""
        found, missed, here = [], [], str(Path(opened.name).resolve())
        for entry, overlap in self.overlaps(self.marks(opened, given)):
            if entry.sha256 == opened.summary["sha256"] and (entry.folder == here or not Path(entry.folder).exists()):
                continue
            if other := _reopen(entry):
                found.append(other)
            else:
                missed.append(f"{overlap} {_GONE}")
        return found, missed


def _unpack(packed: str) -> Marks:
    return np.frombuffer(base64.b64decode(packed, validate=True), "<u8")


def _shared(marks: Marks, packed: str) -> int:
    return len(np.intersect1d(marks, _unpack(packed), assume_unique=True))


def _reopen(entry: Entry) -> Opened | None:
    with suppress(CohortveilError):
        if (other := open_release(Path(entry.folder))).summary["sha256"] == entry.sha256:
            return other
    return None


@dataclass(frozen=True)
class _Desk:
    """The register while one release is being made."""

    register: Register
    out: Path
    waiting: Path

    def enter(self, made: Draft, summary: Summary, building: Path) -> Summary:
        announce("Comparing with the register")
        spec = made.spec.model_copy()
        spec._path = building / SPEC  # It names the release's own copies of its files.
        opened = Opened.drafted(made, spec, summary.to_dict())
        marks = self.register.marks(opened, made.table.cells)
        entry = Entry(
            created=datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds"),
            recipient=spec.release.recipient,
            purpose=spec.release.purpose,
            folder=str(self.out.resolve()),
            method=summary.method,
            rows=opened.released.height,
            columns=tuple(opened.released.columns),
            sha256=summary.sha256,
            marks={unit: base64.b64encode(found.tobytes()).decode() for unit, found in marks.items()},
        )
        updated = self.register.model_copy(update={"releases": (*self.register.releases, entry)})
        replace_file(self.waiting, updated.model_dump_json(indent=2).encode() + b"\n", 0o600)
        warnings = tuple(_together(opened, made, list(self.register.overlaps(marks))))
        return replace(summary, guarantee=replace(summary.guarantee, limits=(*warnings, *summary.guarantee.limits)))


def _together(opened: Opened, made: Draft, overlaps: list[tuple[Entry, str]]) -> Iterator[str]:
    if not overlaps:
        return
    cells = made.table.cells.frame()
    staged = stage(opened, Original(cells, cells.clear()), None, (), TARGETS, made.seed)
    for entry, overlap in overlaps:
        if other := _reopen(entry):
            battery = Battery()
            battery.together(staged.scene, partial(staged.earlier, other))
            results = [finding(replace(attack, earlier="that one")) for attack in battery.attacks]
            yield " ".join([overlap, *(results or ["They could not be attacked together.", battery.not_run[0].why])])
        else:
            yield f"{overlap} {_GONE}"


@contextmanager
def registering(register: PathLike, out: Path) -> Iterator[Callable[[Draft, Summary, Path], Summary]]:
    """Yields a function that says what a release overlaps, and writes the entry that counts if the block ends well."""
    from filelock import FileLock

    path = Path(register).resolve()
    if path.is_relative_to(out.resolve()):
        raise BadInput("is inside the release's folder.", where=str(register), remedy="Keep the register elsewhere.")
    waiting = path.with_name(f".{path.name}.new")
    with writing(register, "Name a file that you may write to."), FileLock(path.with_name(f".{path.name}.lock")):
        try:
            yield _Desk(Register.load(path), out, waiting).enter
            waiting.replace(path)
        finally:
            waiting.unlink(missing_ok=True)
