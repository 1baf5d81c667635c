"""Subgroups of patients: the bands of each quasi-identifier, after Wei et al."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from cohortveil.cohort.codes import Bools, Floats, Ints, Packed, pack, unpack
from cohortveil.cohort.column import Column
from cohortveil.cohort.table import Table
from cohortveil.runtime import Record
from cohortveil.text.mask import SMALL_GROUP, SMALL_GROUPS

BLANK = "(blank)"


class Bands(Record):
    column: str
    names: list[str]
    of_code: Ints
    """Each code's band before the small ones are pooled."""
    shown: Ints
    """Each code's band after that."""
    packed: Packed
    people: Ints

    @property
    def of_row(self) -> Ints:
        return unpack(self.packed)

    def band_of(self, column: Column, values: Floats) -> Ints:
        """The band, before pooling, that each of these values lies in."""
        last_codes = np.flatnonzero(np.diff(self.of_code, append=-1))
        return self.of_code[last_codes].take(np.searchsorted(column.values[last_codes], values), mode="clip")

    def take(self, rows: Ints, part: Table) -> "Bands":
        """The same bands over a sample or a release, whose rows are these."""
        return self.part(rows).count_people(part)

    def part(self, rows: Ints) -> "Bands":
        """Over some of the rows, with the people of the whole."""
        return replace(self, packed=pack(self.packed[rows]))

    def count_people(self, table: Table) -> "Bands":
        return replace(self, people=table.count_people(self.of_row, len(self.names)))

    def total(self, per_row: Floats | Bools | None = None) -> Floats:
        """The sum of a figure over each band's rows; with no figure, the number of rows."""
        return np.bincount(self.of_row, per_row, len(self.names)).astype(np.float64)


Enough = Callable[[Ints], Bools]
"""Given a label for each code, whether each label has enough people to be named."""


def bands_of(table: Table, column: Column) -> Bands:
    def enough(of_code: Ints) -> Bools:
        if table.people == table.rows:
            return np.bincount(of_code, column.counts) >= SMALL_GROUP
        return table.count_people(of_code[column.packed], of_code.max() + 1) >= SMALL_GROUP

    return named_bands(column, enough).count_people(table)


def named_bands(column: Column, enough: Enough) -> Bands:
    """With no people counted yet. No name gives away a minimum, a maximum or a value that only a few people have."""
    if column.kind in ("number", "date"):
        of_code, names = _quartile_bands(column, enough)
    else:
        of_code, names = np.arange(len(column.labels)), column.labels.replace("", BLANK).to_list()
    named = np.flatnonzero(enough(of_code))
    pooled = np.full(of_code.max() + 1, len(named))
    pooled[named] = np.arange(len(named))
    shown = pooled[of_code]
    names = [*(names[band] for band in named), SMALL_GROUPS][: shown[column.counts > 0].max() + 1]
    return Bands(column.name, names, of_code, shown, pack(shown[column.packed]), np.zeros(0, np.int64))


def _quartile_bands(column: Column, enough: Enough) -> tuple[Ints, list[str]]:
    """[min, Q1], (Q1, Q3] and (Q3, max]. A quartile is the least value with that share of rows at or below it."""
    known = ~np.isnan(column.values)
    below = np.cumsum(column.counts * known)
    first, third = (int(np.searchsorted(4 * below, quarters * below[-1])) for quarters in (1, 3))
    codes = np.arange(len(known))
    spread = column.values[third] - column.values[first]
    low, high = (_edge(column, code, spread, enough) for code in (first, third))
    if low == high and first != third:
        low = high = None
    if first == third or not column.counts[third + 1 : known.sum()].any():  # There are two bands at most.
        middle = top = f"over {low}" if low else "higher values"
    else:
        edges = [f"{side} {edge}" for side, edge in (("over", low), ("up to", high)) if edge]
        middle = ", ".join(edges if low and high else ["middle values", *edges])
        top = f"over {high}" if high else "highest values"
    names = [f"up to {low}" if low else "lowest values", middle, top, BLANK]
    return np.where(known, (codes > first).astype(np.int64) + (codes > third), 3), names


def _edge(column: Column, code: int, spread: float, enough: Enough) -> str | None:
    """A quartile is some patient's own value, so it is rounded until it stands for many. An extreme has no name."""
    present = column.values[(column.counts > 0) & ~np.isnan(column.values)]
    value = column.values[code]
    if not len(present) or value in (present[0], present[-1]):
        return None
    if enough((column.values != value).astype(np.int64))[0]:
        return column.labels[code]
    if column.kind == "date" or not 0 < spread < np.inf:
        return None
    for step in 10.0 ** np.floor(np.log10(spread)) * np.array([0.1, 0.5, 1]):
        about = np.round(value / step) * step + 0.0
        alike = np.abs(column.values - about) <= step / 2
        if present[0] < about < present[-1] and enough((~alike).astype(np.int64))[0]:
            return f"about {about:.12g}"
    return None
