"""The secret behind pseudonyms and date shifts. private/key.txt is a stored format, version 2."""

import hmac
import secrets
from typing import Self

import numpy as np
import polars as pl

from cohortveil.cohort import Floats, Ints
from cohortveil.folder.layout import KEY
from cohortveil.runtime import BadInput, Record
from cohortveil.spec import TablePlan, beside_spec
from cohortveil.storage.files import read_bytes
from cohortveil.text.identity import person_keys

_VERSION_2 = b"v2-"
_KEY_BYTES, _SHORTEST_KEY = 32, 16
_HEX_DIGITS = 24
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

    def make_pseudonyms(self, ids: pl.Series) -> pl.Series:
        return pl.Series(
            [_PREFIX + digest.hex()[:_HEX_DIGITS] for digest in self._digests("pseudonym", ids)], dtype=pl.String
        )

    def draw_shifts(self, ids: pl.Series, reach: int) -> Ints:
        """For each id, 1 to `reach` days. They owe nothing to the two-sided shifts that the same key once gave."""
        return self._draw("shift forward", ids) % reach + 1

    def draw_fractions(self, ids: pl.Series) -> Floats:
        """For each id, where in its month or year a partial date is put."""
        return self._draw("partial date", ids) / 2**56

    def fingerprint(self, texts: pl.Series) -> Ints:
        return self._draw("fingerprint", texts, as_spelt=True)

    def _draw(self, purpose: str, ids: pl.Series, as_spelt: bool = False) -> Ints:
        return np.array([int.from_bytes(digest[:7]) for digest in self._digests(purpose, ids, as_spelt)], np.int64)

    def _digests(self, purpose: str, ids: pl.Series, as_spelt: bool = False) -> list[bytes]:
        names = person_keys(ids) if self.ignores_spelling and not as_spelt else ids
        return [hmac.digest(self.secret, f"{purpose}\0{name}".encode(), "sha256") for name in names]
