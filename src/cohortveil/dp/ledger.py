"""A data set's privacy budget, and all that was spent of it. A stored format, version 2."""

import datetime
import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from decimal import Decimal
from fractions import Fraction
from math import isfinite
from numbers import Real
from pathlib import Path
from typing import Annotated, Any

import polars as pl
from filelock import FileLock
from pydantic import Field

from cohortveil.runtime import BadInput, Record, RuleNotMet, require_room
from cohortveil.spec import Settings, TablePlan, role_of
from cohortveil.spec.fields import Count
from cohortveil.storage.cells import Cells
from cohortveil.storage.files import read_bytes, replace_file
from cohortveil.text.notation import fold_label

LEDGER_VERSION = 2
DEFAULT_TOTAL_DELTA = 1e-6
_LINES_AT_ONCE = 2**16

Amount = Annotated[Decimal, Field(ge=0)]
"""As it was written, so that 0.1 and 0.2 make exactly 0.3."""


class Entry(Settings):
    what: str
    epsilon: Amount
    delta: Amount = Decimal(0)
    hides_presence: bool = True
    rows: Count | None = None
    """With no person column, the rows that its epsilon covers together. Version 1 did not record them."""
    result: Any = None
    """The answer, or the hash of the release."""
    time: str = Field(default_factory=lambda: datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds"))


class Book(Settings):
    version: int = LEDGER_VERSION
    data: str
    person: str | None
    epsilon: Amount
    delta: Amount
    entries: tuple[Entry, ...] = ()

    def spent(self, key: str = "epsilon") -> Fraction:
        return sum((Fraction(getattr(entry, key)) for entry in self.entries), Fraction())

    def remaining(self, key: str = "epsilon") -> Fraction:
        return Fraction(getattr(self, key)) - self.spent(key)

    def limits(self) -> Iterator[str]:
        """Where the sum covers less than its latest entry does."""
        if any(entry.rows is None for entry in self.entries) and (self.entries[-1].rows or 1) > 1:
            yield (
                "The ledger's first entries do not record how many rows they covered. So its totals hold for one row, "
                f"and not for any {self.entries[-1].rows:,}."
            )
        if not all(entry.hides_presence for entry in self.entries):
            # To replace a person's values is to remove her and add her again.
            replaced = sum(entry.epsilon * (2 if entry.hides_presence else 1) for entry in self.entries)
            yield (
                "A release on this ledger hides values only, so the total does not cover presence. For values "
                f"replaced, each entry that hides presence counts twice, which makes ε = {float(replaced):g}."
            )


def require_epsilon(epsilon: Any) -> None:
    if isinstance(epsilon, bool) or not isinstance(epsilon, Real) or not isfinite(epsilon) or not float(epsilon) > 0:
        raise BadInput("Epsilon is not a finite number above 0.", remedy="Give one that is, such as 0.1.")


def amount(number: float) -> Decimal:
    return Decimal(repr(float(number)))


def fingerprint(cells: Cells) -> str:
    """The same for the same cells, whatever the file's encoding, separator, order, and letter case of names."""
    names = sorted(cells.columns, key=lambda name: (fold_label(name), name))
    require_room(sum(map(cells.bytes_of, names)), "", "Matching the table with its ledger")
    joined = pl.concat_str(pl.all(), separator="\x1f")
    lines = pl.concat([piece.select(joined).to_series() for piece in cells.select(*names).pieces()]).sort()
    digest = hashlib.sha256(json.dumps([*map(fold_label, names)]).encode())
    for start in range(0, len(lines), _LINES_AT_ONCE):
        digest.update(b"\x1e" * (start > 0) + lines.slice(start, _LINES_AT_ONCE).str.join("\x1e").item().encode())
    return digest.hexdigest()


class Ledger(Record):
    """The file is only ever replaced whole, under a lock, so a reader sees it before an entry or after."""

    path: Path
    plan: TablePlan
    """With every column named."""
    data: str
    """The data set's `fingerprint`."""

    def require(self, entry: Entry) -> Book:
        """The book as it would be with this entry. Raises `RuleNotMet` if that is over budget, and spends nothing."""
        book = self._read() if os.path.lexists(self.path) else self._new()
        entry = entry.model_copy(update={"rows": self._rows(book)})
        for key in ("epsilon", "delta"):
            if Fraction(getattr(entry, key)) > book.remaining(key):
                raise RuleNotMet(
                    f"this needs {key} = {getattr(entry, key):g}, and {float(book.remaining(key)):.12g} is left of "
                    f"{getattr(book, key):g}. Nothing was spent.",
                    where=str(self.path),
                    remedy="Ask for no more than is left. A ledger keeps the total that it was created with.",
                )
        return book.model_copy(update={"version": LEDGER_VERSION, "entries": (*book.entries, entry)})

    def spend(self, entry: Entry) -> Book:
        """Returns only once the entry is on disk."""
        self.require(entry)  # So that a refusal leaves not even a lock file.
        with self._lock() as file:
            book = self.require(entry)
            values = book.model_dump(mode="json")
            replace_file(file, json.dumps(values | {"sha256": _checksum(values)}, indent=1).encode() + b"\n", 0o600)
        return book

    def _rows(self, book: Book) -> int | None:
        """With a person column the unit is a person, whatever the cap. With none, the cap is the unit."""
        if book.person:
            return None
        rows = self.plan.privacy.max_rows_per_person or 1
        if earlier := next((entry.rows for entry in book.entries if entry.rows not in (None, rows)), None):
            raise BadInput(
                f"was kept with max_rows_per_person = {earlier}, and the spec has {rows}. With no person column that "
                "is the unit of epsilon, so the two cannot be added.",
                where=str(self.path),
                remedy=f"Set max_rows_per_person = {earlier} under [privacy].",
            )
        return rows

    @contextmanager
    def _lock(self) -> Iterator[Path]:

        try:
            file = self.path.resolve()  # Every link to the ledger must lead to the same lock.
            with FileLock(f"{file}.lock"):
                if file.exists() and file.stat().st_nlink > 1:
                    raise BadInput(
                        "has a hard link, which would become a second budget.",
                        where=str(file),
                        remedy="Remove the link.",
                    )
                yield file
        except OSError as error:
            raise BadInput(
                f"cannot be written ({error.strerror}), so nothing was given out.",
                where=str(self.path),
                remedy="Free some space, or keep the ledger in a folder that you may write to.",
            ) from None

    def _new(self) -> Book:
        privacy = self.plan.privacy
        if privacy.epsilon is None:
            raise self.plan.refuse(
                "privacy", "a new ledger needs its total.", "Add it under [privacy], as in epsilon = 1.0."
            )
        delta = DEFAULT_TOTAL_DELTA if privacy.delta is None else privacy.delta
        return Book(data=self.data, person=self.plan.roles.person, epsilon=amount(privacy.epsilon), delta=amount(delta))

    def _read(self) -> Book:
        where = str(self.path)
        try:
            values = dict(json.loads(read_bytes(self.path)))
            if values["version"] > LEDGER_VERSION:
                raise BadInput("a later cohortveil made this ledger.", where=where, remedy="Upgrade cohortveil.")
            book = Book.model_validate(values) if values.pop("sha256") == _checksum(values) else None
        except (ValueError, KeyError, TypeError, RecursionError):
            book = None
        if book is None:
            raise BadInput(
                "is damaged, or is not a ledger. It was left as it is.",
                where=where,
                remedy="Restore its latest copy. A new ledger would forget what was spent.",
            )
        if book.data != self.data:
            raise BadInput(
                "is the ledger of another data set.",
                where=where,
                remedy="Give the table that it was made for. A changed table needs a new ledger, and for the people "
                "who are in both, the two budgets add up.",
            )
        alike = [name for name in role_of(self.plan.roles) if fold_label(name) == fold_label(book.person or "")]
        if self.plan.roles.person != book.person and [self.plan.roles.person] != alike:
            raise BadInput(
                "was kept with another person column, so its sums are of another unit.",
                where=where,
                remedy=f'Set person = "{book.person}" under [roles].' if book.person else "Remove person from [roles].",
            )
        return book


def _checksum(values: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()
