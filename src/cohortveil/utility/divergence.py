"""Kar's measure of privacy: how far noise moves one subgroup's distribution."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.special import rel_entr

from cohortveil.cohort import Bands, Bools, Floats, Ints
from cohortveil.runtime import Record
from cohortveil.text.mask import SMALL_GROUPS
from cohortveil.utility.descriptive import assign_bands
from cohortveil.utility.sheet import Sheet


def kl(first: Floats, second: Floats) -> float:
    return float(rel_entr(first / first.sum(), second / second.sum()).sum())


def smooth(counts: Ints) -> Floats:
    """Shares that are never 0, which would make the divergence infinite."""
    counted = np.maximum(counts, 0) + 0.5
    return counted / counted.sum()


def choose_most_useful(
    divergences: Sequence[float], scores: Sequence[float], limits: tuple[float, float]
) -> int | None:
    within = [at for at, divergence in enumerate(divergences) if limits[0] <= divergence <= limits[1]]
    return max(within, key=lambda at: scores[at], default=None)


class Watched(Record):
    """A subgroup's rows, over the bands of one column."""

    subgroup: Mapping[str, Floats]
    """The values that each column must have."""
    bands: Bands
    named: Ints
    """The bands that hold enough of the subgroup to be named. The rest are counted together, last."""

    @classmethod
    def of(cls, whole: Sheet, subgroup: Mapping[str, Floats], bands: Bands) -> "Watched":
        rows = _members(whole, subgroup)
        cells = (rows & (bands.packed == band) for band in range(len(bands.names)))
        large = [cell.any() and not whole.is_small(cell) for cell in cells]
        return cls(subgroup, bands, np.flatnonzero(np.array(large) & (np.array(bands.names) != SMALL_GROUPS)))

    @property
    def names(self) -> tuple[str, ...]:
        return (*(self.bands.names[band] for band in self.named), "(all others)")

    def counts(self, sheet: Sheet) -> Ints:
        counts = np.bincount(
            assign_bands(sheet, self.bands)[_members(sheet, self.subgroup)], minlength=len(self.bands.names)
        )
        return np.append(counts[self.named], counts.sum() - counts[self.named].sum())


def _members(sheet: Sheet, subgroup: Mapping[str, Floats]) -> Bools:
    tests = [np.isin(sheet.values[name], values) for name, values in subgroup.items()]
    return np.all([np.ones(sheet.rows, bool), *tests], axis=0)
