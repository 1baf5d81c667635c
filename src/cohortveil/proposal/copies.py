"""Finds the columns that say the same as one that identifies, whatever they are called."""

from collections.abc import Iterator, Sequence

import polars as pl

from cohortveil.proposal.signs import Profile

_FEWEST, _NEARLY_ALL, _ROWS_COMPARED = 10, 0.95, 5000


def find_copies(originals: Sequence[Profile], others: Sequence[Profile]) -> Iterator[tuple[str, str]]:
    """Each copy's name, and its original's. A copy may have other codes, or fill only some rows."""
    for other in (other for other in others if len(other.values) >= _FEWEST):
        wide = (original for original in originals if len(original.values) >= _NEARLY_ALL * len(other.values))
        if found := next((original for original in wide if _say_the_same(original.cells, other.cells)), None):
            yield other.cells.name, found.cells.name


def _say_the_same(one: pl.Series, other: pl.Series) -> bool:
    pairs = pl.DataFrame({"one": one, "other": other}).drop_nulls().head(_ROWS_COMPARED)
    if (distinct := pairs.n_unique()) < _FEWEST:
        return False
    if (pairs["one"] == pairs["other"]).sum() >= _NEARLY_ALL * pairs.height:
        return True
    # Any two columns that never repeat are one to one, so only the repeats are evidence.
    repeats = pairs.height - min(pairs["one"].n_unique(), pairs["other"].n_unique())
    return repeats >= _FEWEST and pairs.height - distinct >= _NEARLY_ALL * repeats
