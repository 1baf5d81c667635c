"""A data set's privacy budget, and all that was spent of it. A stored format, version 1."""

import datetime
import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from math import isfinite
from numbers import Real
from pathlib import Path
from typing import Annotated, Any

import polars as pl
from pydantic import Field

from cohortveil.core.cells import folded
from cohortveil.core.errors import BadInput, RuleNotMet
from cohortveil.core.files import read_bytes, replace_file
from cohortveil.core.memory import require_room
from cohortveil.core.settings import Settings
from cohortveil.core.spec import Spec, locate
from cohortveil.core.store import Cells

LEDGER_VERSION = 1
DEFAULT_TOTAL_DELTA = 1e-6
_LINES_AT_ONCE = 2**16

Amount = Annotated[Decimal, Field(ge=0)]
"""As it was written, so that 0.1 and 0.2 make exactly 0.3."""


class Entry(Settings):
    what: str
    epsilon: Amount
    delta: Amount = Decimal(0)
    hides_presence: bool = True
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


def require_epsilon(epsilon: Any) -> None:
    if isinstance(epsilon, bool) or not isinstance(epsilon, Real) or not isfinite(epsilon) or not float(epsilon) > 0:
        raise BadInput("Epsilon is not a finite number above 0.", remedy="Give one that is, such as 0.1.")


def amount(number: float) -> Decimal:
    return Decimal(repr(float(number)))


def fingerprint(cells: Cells) -> str:
    """The same for the same cells, whatever the file's encoding, separator, order, and letter case of names."""
    names = sorted(cells.columns, key=lambda name: (folded(name), name))
    require_room(sum(map(cells.bytes_of, names)), "", "Matching the table with its ledger")
    joined = pl.concat_str(pl.all(), separator="\x1f")
    lines = pl.concat([piece.select(joined).to_series() for piece in cells.select(*names).pieces()]).sort()
    digest = hashlib.sha256(json.dumps([*map(folded, names)]).encode())
    for start in range(0, len(lines), _LINES_AT_ONCE):
        digest.update(b"\x1e" * (start > 0) + lines.slice(start, _LINES_AT_ONCE).str.join("\x1e").item().encode())
    return digest.hexdigest()


@dataclass(frozen=True)
class Ledger:
    """The file is only ever replaced whole, under a lock, so a reader sees it before an entry or after."""

    path: Path
    spec: Spec
    data: str
    """The data set's `fingerprint`."""

    def require(self, entry: Entry) -> Book:
        """The book as it would be with this entry. Raises `RuleNotMet` if that is over budget, and spends nothing."""
        book = self._read() if os.path.lexists(self.path) else self._new()
        for key in ("epsilon", "delta"):
            if Fraction(getattr(entry, key)) > book.remaining(key):
                raise RuleNotMet(
                    f"this needs {key} = {getattr(entry, key):g}, and {float(book.remaining(key)):.12g} is left of "
                    f"{getattr(book, key):g}. Nothing was spent.",
                    where=str(self.path),
                    remedy="Ask for no more than is left. A ledger keeps the total that it was created with.",
                )
        return book.model_copy(update={"entries": (*book.entries, entry)})

    def spend(self, entry: Entry) -> Book:
        """Returns only once the entry is on disk."""
        self.require(entry)  # So that a refusal leaves not even a lock file.
        with self._locked() as file:
            book = self.require(entry)
            values = book.model_dump(mode="json")
            replace_file(file, json.dumps(values | {"sha256": _checksum(values)}, indent=1).encode() + b"\n", 0o600)
        return book

    @contextmanager
    def _locked(self) -> Iterator[Path]:
        from filelock import FileLock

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
        privacy = self.spec.privacy
        if privacy.epsilon is None:
            raise BadInput(
                "a new ledger needs its total.",
                where=locate(self.spec, "privacy"),
                remedy="Add it under [privacy], as in epsilon = 1.0.",
            )
        delta = DEFAULT_TOTAL_DELTA if privacy.delta is None else privacy.delta
        return Book(data=self.data, person=self.spec.roles.person, epsilon=amount(privacy.epsilon), delta=amount(delta))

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
        if folded(book.person or "") != folded(self.spec.roles.person or ""):
            raise BadInput(
                "was kept with another person column, so its sums are of another unit.",
                where=where,
                remedy=f'Set person = "{book.person}" under [roles].' if book.person else "Remove person from [roles].",
            )
        return book


def _checksum(values: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()
