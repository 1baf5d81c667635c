"""Reads a released column as an attacker would: each cell is a stretch of one line, on which true values are points.

A mean is a point. A range, a hierarchy's label and `*` hold every value that they could stand for. Numbers are scaled
by their range, and categories lie 1 apart, so a gap capped at 1 is Gower's distance.
"""

import re
from contextlib import suppress
from functools import cached_property

import numpy as np
import polars as pl

from cohortveil.cohort import Column, Floats, Hierarchy, Ints, combine, rank_labels, row_with_each
from cohortveil.cohort.numbers import parse_plain
from cohortveil.runtime import Record
from cohortveil.text.notation import ANY, as_before_defusing

BLANK = -1e6
"""Where the blank of an ordered column lies: further than 1 from every value."""
_END, _EVERYWHERE = 1e5, 1e9
_JUST_BELOW = 1e-9
_RANGE = re.compile(r"\[(.+), (.+)([\])])")
_CALENDAR = re.compile(r"(\d{4})-Q([1-4])|\d{4}(-\d\d){0,2}( \d\d:\d\d:\d\d)?")


class Scale(Record):
    column: Column
    points: Floats
    """Where each of the column's codes lies."""
    origin: float
    span: float
    spellings: pl.DataFrame
    """Each `text` that stands for one value, and its `point`."""

    @classmethod
    def of(cls, column: Column, raw: pl.Series, hierarchy: Hierarchy | None, shown: pl.Series) -> "Scale":
        """Categories are ordered so that those under one label lie together, as do those that `shown` never names."""
        known = column.values[~np.isnan(column.values)]
        origin, span = (float(known[0]), float(known[-1] - known[0]) or 1.0) if len(known) else (0.0, 1.0)
        if column.ordered:
            points = np.nan_to_num((column.values - origin) / span, nan=BLANK)
        else:
            hidden = ~column.labels.is_in(shown.implode()).to_numpy()
            order = np.lexsort(hierarchy.nodes[:, hierarchy.leaf] if hierarchy else [hidden])
            points, origin, span = np.argsort(order).astype(np.float64), 0.0, 1.0
        first = raw.arg_unique()
        texts = [column.labels.rename(""), raw.gather(first).str.strip_chars().rename("")]
        spellings = pl.DataFrame({"text": pl.concat(texts), "point": np.append(points, points[column.packed[first]])})
        return cls(column, points, origin, span, spellings.unique("text", keep="first"))

    def place(self, texts: pl.Series) -> tuple[Floats, Floats]:
        """Both ends of what each text says by itself; NaN if it says nothing that can be read."""
        found = texts.replace_strict(self.spellings["text"], self.spellings["point"], default=None)
        low = found.cast(pl.Float64).to_numpy().copy()
        if self.column.kind == "number":
            numbers = np.clip((parse_plain(texts).to_numpy() - self.origin) / self.span, -_END, _END)
            low = np.where(np.isnan(low), numbers, low)
        high = low.copy()
        for at in np.flatnonzero(np.isnan(low)):
            with suppress(ValueError):
                low[at], high[at] = self._stretch(texts[int(at)])
        return low, high

    def _stretch(self, text: str) -> tuple[float, float]:
        if text == ANY:
            return -_EVERYWHERE, _EVERYWHERE
        if not text:
            return BLANK, BLANK
        if self.column.kind == "ordinal":
            ends = [(text[: found.start()], text[found.end() :]) for found in re.finditer(" to ", text)]
            for first, last in ends:
                if first in self._ranks and last in self._ranks:
                    return self._ranks[first], self._ranks[last]
        if self.column.kind in ("category", "ordinal"):
            raise ValueError
        if found := _RANGE.fullmatch(text):
            last_low, last_high = self._value(found[2])
            return self._value(found[1])[0], last_high if found[3] == "]" else last_low - _JUST_BELOW
        if text.endswith("+"):
            return self._value(text[:-1])[0], _END
        return (-_END, self._value(text[1:])[0] - _JUST_BELOW) if text.startswith("<") else self._value(text)

    @cached_property
    def _ranks(self) -> dict[str, float]:
        return dict(zip(self.column.labels, self.points, strict=True))

    def _value(self, text: str) -> tuple[float, float]:
        """A number; or the first and last moment of a time, day, month, quarter or year."""
        if self.column.kind == "number":
            first = last = float(text)
        elif found := _CALENDAR.fullmatch(text):
            start = np.datetime64(f"{found[1]}-{3 * int(found[2]) - 2:02d}" if found[2] else text)
            unit = "M8[s]" if self.column.timed else "M8[D]"
            first, following = (int(at.astype(unit).astype(np.int64)) for at in (start, start + (3 if found[2] else 1)))
            last = max(following - 1, first)
        else:
            raise ValueError
        return (first - self.origin) / self.span, (last - self.origin) / self.span


class Trait(Record):
    """One column: what is true of each person, and what each released row shows."""

    scale: Scale
    label: Ints
    """Each released row's label. Labels run in the order of their stretches."""
    low: Floats
    high: Floats
    """The ends of each label's stretch."""
    breadth: Floats
    """The logarithm of how many true values each label stands for."""
    unread: int
    """Released cells that could not be read, and were taken for any value that no other cell shows."""

    @property
    def column(self) -> Column:
        return self.scale.column

    @cached_property
    def truth(self) -> Floats:
        return self.scale.points[self.column.packed]

    @cached_property
    def centre(self) -> Floats:
        """Each label's middle. An open end counts as the last true value."""
        low, high = (np.clip(end, 0, self.scale.points.max()) for end in (self.low, self.high))
        return np.where(self.low == self.high, self.low, (low + high) / 2)

    @cached_property
    def blank(self) -> float:
        """Where a blank lies."""
        return BLANK if self.column.blank < 0 else float(self.scale.points[self.column.blank])

    def holds_truth(self, source: Ints) -> bool:
        """Whether each released row's cell covers the true value of the row that it came from."""
        truth = self.truth[source]
        return bool(((self.low[self.label] <= truth + 1e-12) & (truth - 1e-12 <= self.high[self.label])).all())


def read_trait(
    column: Column, raw: pl.Series, hierarchy: Hierarchy | None, cells: pl.Series, moved: tuple[int, int] = (0, 0)
) -> Trait:
    """`raw` is the column as it was written, and `cells` as it was released, perhaps `moved` on by between so much."""
    distinct = cells.unique(maintain_order=True)
    of_row, texts = rank_labels(cells, distinct), as_before_defusing(distinct).str.strip_chars()
    scale = Scale.of(column, raw, hierarchy, texts)
    low, high = scale.place(texts)
    if hierarchy:
        for at, ends in _labels_of(hierarchy, scale.points, texts).items():
            low[at], high[at] = ends
    unread = np.isnan(low)
    if unread.any():  # Such as the label of pooled rare values.
        hidden = np.setdiff1d(scale.points, low[low == high])
        low[unread], high[unread] = (hidden[0], hidden[-1]) if len(hidden) else (-_EVERYWHERE, _EVERYWHERE)
    values = np.sort(scale.points)
    breadth = np.log(np.maximum(np.searchsorted(values, high, "right") - np.searchsorted(values, low), 1))
    dated = low != BLANK
    low, high = low - dated * moved[1] / scale.span, high - dated * moved[0] / scale.span
    merged = combine([np.unique(end, return_inverse=True)[1] for end in (low, high)])
    each = row_with_each(merged)
    return Trait(scale, merged[of_row], low[each], high[each], breadth[each], int(unread[of_row].sum()))


def _labels_of(hierarchy: Hierarchy, points: Floats, texts: pl.Series) -> dict[int, tuple[float, float]]:
    """The stretch of each text that is a label. Where one level has all the texts, they are read as that level's."""
    levels = [level.gather(hierarchy.leaf).rename("text") for level in hierarchy.labels]
    whole = [level for level in levels if texts.is_in(level.implode()).all()]
    covered = pl.concat([pl.DataFrame({"text": level, "point": points}) for level in whole[:1] or levels])
    ends = covered.group_by("text").agg(low=pl.col("point").min(), high=pl.col("point").max())
    found = pl.DataFrame({"text": texts}).with_row_index().filter(pl.col("text") != ANY).join(ends, on="text")
    return {at: (low, high) for at, _, low, high in found.iter_rows()}
