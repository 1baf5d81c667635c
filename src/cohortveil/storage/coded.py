"""A column of text, as a few texts and each row's place among them where that is shorter."""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

Rows = slice | NDArray[Any]
Scalar = TypeVar("Scalar", bound=np.generic)

_BYTES_A_CELL = 16  # Beside its text, in polars.
_GLANCE, _MOST_TEXTS, _LEAST_SAVING = 2000, 2**12, 16


class Coded(NamedTuple):
    texts: pl.Series
    at: NDArray[Any] | None = None
    """Each row's text, where there is not one for each row. Some texts may be no row's, and some may repeat."""

    @property
    def text(self) -> pl.Series:
        return self.texts if self.at is None else self.texts.rechunk().gather(self.at)

    def by_row(self, per_text: NDArray[Scalar]) -> NDArray[Scalar]:
        return per_text if self.at is None else per_text.take(self.at)

    def take(self, rows: Rows) -> "Coded":
        if self.at is not None:
            return Coded(self.texts, self.at[rows])
        # Gathering from several chunks takes ten times as long as joining them first.
        return Coded(self.texts[rows] if isinstance(rows, slice) else self.texts.rechunk().gather(rows))

    def distinct(self) -> tuple[pl.Series, NDArray[Any]]:
        """Each text once, in any order, and each row's place among those."""
        texts, at = _distinct(self.texts)
        if self.at is not None and len(texts) == len(self.texts):
            return self.texts, self.at
        return texts, self.by_row(at)

    @property
    def height(self) -> int:
        return len(self.texts if self.at is None else self.at)

    @property
    def size(self) -> int:
        """About the bytes that `text` takes."""
        return int(self.height * (_BYTES_A_CELL + self.texts.estimated_size() / max(len(self.texts), 1)))

    def shortened(self) -> "Coded":
        """With few texts, which are copies and so hold on to no other memory; or else with one for each row."""
        if self.at is not None and len(self.texts) <= _MOST_TEXTS:
            return Coded(self.texts, self.at.astype(np.min_scalar_type(len(self.texts)), copy=False))
        text = self.text
        if (
            text.dtype != pl.String
            or text.has_nulls()
            or not 0 < len(seen := text.head(_GLANCE).unique()) <= _GLANCE / 2
        ):
            return Coded(text)
        places = text.cast(pl.Enum(seen), strict=False).to_physical().rechunk()
        at = (places.fill_null(0) if places.has_nulls() else places).to_numpy()
        if places.has_nulls():  # The texts that the first rows lack.
            rest = places.is_null()
            more, others = _distinct(text.filter(rest))
            at = at.astype(np.min_scalar_type(len(seen) + len(more)))
            at[rest.to_numpy()] = others.astype(at.dtype) + len(seen)
            seen = pl.concat([seen, more])
        if len(seen) > _MOST_TEXTS or _LEAST_SAVING * Coded(seen).size > self.size:
            return Coded(text)
        return Coded(pl.Series(seen.to_list(), dtype=pl.String), at)


def concatenate(pieces: Sequence[Coded]) -> Coded:
    """One after another."""
    if len(pieces) == 1:
        return pieces[0]
    if any(piece.at is None for piece in pieces):
        return Coded(pl.concat([piece.text.alias("") for piece in pieces]))
    texts, places = _distinct(pl.concat([piece.texts.alias("") for piece in pieces]))
    own = np.split(places, np.cumsum([len(piece.texts) for piece in pieces[:-1]]))
    return Coded(texts, np.concatenate([piece.by_row(each) for piece, each in zip(pieces, own, strict=True)]))


def _distinct(text: pl.Series) -> tuple[pl.Series, NDArray[Any]]:
    """Rows with equal hashes elect one of them, and those that differ from it vote again.

    With many different texts, this is three times as fast as a cast to categories.
    """
    text, every = text.rechunk(), np.arange(len(text), dtype=np.uint32)
    hashes, elected, left = text.hash().to_numpy(), every.copy(), every
    while len(left):
        slot = (hashes[left] % np.uint64(len(left) | 1)).view(np.int64)
        table = np.empty(len(left) + 1, np.uint32)
        table[slot] = left
        elected[left] = found = table.take(slot)
        left = left[text.gather(found).ne_missing(text if left is every else text.gather(left)).to_numpy()]
    rows = every[elected == every]
    places = np.empty(len(text), np.min_scalar_type(len(rows)))
    places[rows] = np.arange(len(rows))
    return text.gather(rows), places.take(elected)
