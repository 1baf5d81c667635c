"""The secret behind pseudonyms and date shifts. private/key.txt is a stored format, version 2."""

import hashlib
import hmac
import secrets
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from cohortveil.cohort import Floats, Ints
from cohortveil.folder.layout import KEY
from cohortveil.runtime import BadInput, Record
from cohortveil.spec import ColumnSpec, TablePlan, beside_spec
from cohortveil.storage.files import read_bytes
from cohortveil.text.identity import person_keys

_VERSION_2 = b"v2-"
_KEY_BYTES, _SHORTEST_KEY = 32, 16
_HEX_DIGITS = 24
_HALF, _ROUNDS, _LARGE = 2**15, 10, 10**14
_PREFIX = "x"  # So that no spreadsheet takes a code for a number.


class Key(Record):
    """Version 2 hashes who an id is, so a later extract may spell it otherwise.

    A key without that mark hashes the id as the table spells it, and so still links with the releases that it made.
    """

    secret: bytes

    @classmethod
    def new(cls) -> Self:
        return cls(_VERSION_2 + secrets.token_hex(_KEY_BYTES).encode())

    @classmethod
    def of(cls, plan: TablePlan) -> Self:
        """The key that the spec names, or else a new one."""
        if plan.privacy.key_file is None:
            return cls.new()
        path = beside_spec(plan, plan.privacy.key_file)
        if len(secret := read_bytes(path).strip()) < _SHORTEST_KEY:
            raise BadInput(
                f"a key needs at least {_SHORTEST_KEY} bytes.",
                where=str(path),
                remedy=f"Name the {KEY} of an earlier release, or leave key_file out to get a new key.",
            )
        return cls(secret)

    @property
    def ignores_spelling(self) -> bool:
        return self.secret.startswith(_VERSION_2)

    def disguise(self, ids: pl.Series, settings: ColumnSpec) -> pl.Series:
        """The pseudonyms that a column's settings ask for."""
        if settings.type == "number":
            return self._make_numbers(ids, settings.key or "").cast(pl.String)
        return self.make_pseudonyms(f"{settings.key}of" + person_keys(ids) if settings.key else ids)

    def _make_numbers(self, ids: pl.Series, key: str) -> pl.Series:
        """Ids under 2^30 are shuffled into the other half of the 32-bit integers, so no two meet and none is an id.

        That is a Feistel network whose rounds are keyed tables. Any other id is hashed to a number of 15 digits.
        """
        names = person_keys(ids)
        numbers = names.cast(pl.Int64, strict=False).fill_null(-1).to_numpy()
        small = (numbers >= 0) & (numbers < _HALF**2)
        seed = hmac.digest(self.secret, f"numbers\0{key}".encode(), "sha256")
        rounds = np.frombuffer(hashlib.shake_256(seed).digest(2 * _ROUNDS * _HALF), "<u2").reshape(_ROUNDS, -1) % _HALF
        left, right = np.divmod(numbers * small, _HALF)
        for table in rounds:
            left, right = right, left ^ table[right]
        found = _HALF**2 + left * _HALF + right
        found[~small] = _LARGE + self.fingerprint(f"number\0{key}\0" + names.filter(~small)) % (8 * _LARGE)
        return pl.Series(found)

    def make_pseudonyms(self, ids: pl.Series) -> pl.Series:
        """The tables of a cohort ask for the same ones, so they are kept."""
        names = (person_keys(ids) if self.ignores_spelling else ids).to_frame("name")
        new = names.unique().join(self._made, "name", "anti")
        digits = self._digest("pseudonym", new["name"], _HEX_DIGITS // 2).bin.encode("hex")
        self._made.vstack(new.with_columns(pseudonym=_PREFIX + digits), in_place=True)
        return names.join(self._made, "name", "left", maintain_order="left")["pseudonym"]

    @cached_property
    def _made(self) -> pl.DataFrame:
        return pl.DataFrame(schema={"name": pl.String, "pseudonym": pl.String})

    def draw_shifts(self, ids: pl.Series, reach: int) -> Ints:
        """For each id, 1 to `reach` days. They owe nothing to the two-sided shifts that the same key once gave."""
        return self._draw("shift forward", ids) % reach + 1

    def draw_fractions(self, ids: pl.Series) -> Floats:
        """For each id, where in its month or year a partial date is put."""
        return self._draw("partial date", ids) / 2**56

    def fingerprint(self, texts: pl.Series) -> Ints:
        """56 bits for each."""
        digests = self._digest("fingerprint", texts, 8)
        return (digests.bin.reinterpret(dtype=pl.UInt64, endianness="big") // 2**8).cast(pl.Int64).to_numpy()

    def _draw(self, purpose: str, ids: pl.Series) -> Ints:
        return self.fingerprint(purpose + "\0" + (person_keys(ids) if self.ignores_spelling else ids))

    def _digest(self, purpose: str, texts: pl.Series, size: int) -> pl.Series:
        digests = (hmac.digest(self.secret, f"{purpose}\0{text}".encode(), "sha256")[:size] for text in texts)
        return pl.Series(digests, dtype=pl.Binary)
