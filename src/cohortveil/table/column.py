"""One typed column: a code for each row, and what each code stands for."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from cohortveil.core import memory
from cohortveil.core.spec import Kind

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
Bools = NDArray[np.bool_]
Packed = NDArray[np.integer[Any]]

SECONDS_A_DAY = 86_400


def pack(codes: Packed) -> Packed:
    """Many codes, none negative, in as few bytes as hold them. Arithmetic on them would overflow: `unpack` first."""
    return codes.astype(np.min_scalar_type(codes.max()), copy=False) if len(codes) > memory.LARGE else codes


def unpack(codes: Packed) -> Ints:
    return codes.astype(np.int64, copy=False)


@dataclass(frozen=True, repr=False, eq=False)
class Column:
    """Codes run in the column's own order, and the blank, if there is one, comes last."""

    name: str
    kind: Kind
    packed: Packed
    labels: pl.Series
    """The text of each code; the blank's is empty."""
    values: Floats
    """The number, rank, day or second of each code; NaN for the blank."""
    decimals: int | None = 0
    """Digits after the point in the finest cell, or None where that is too fine to count on."""
    timed: bool = False
    """Whether a date's values are seconds, not days."""
    guessed: Mapping[str, Any] = field(default_factory=dict)
    """The settings that reading chose: `format`, `decimal` or `missing`."""
    whole: Ints | None = None
    """Where these rows are only a part, each code's rows in the whole table. Every statistic is then the whole's."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "packed", pack(self.packed))

    @property
    def codes(self) -> Ints:
        return unpack(self.packed)

    @property
    def ordered(self) -> bool:
        return self.kind != "category"

    @property
    def blank(self) -> int:
        """The blank's code, or -1."""
        return len(self.values) - 1 if np.isnan(self.values[-1]) else -1

    @property
    def numbers(self) -> Floats:
        """Each row's value."""
        return self._numbers if len(self.packed) <= memory.LARGE else self.values[self.packed]

    @cached_property
    def _numbers(self) -> Floats:
        return self.values[self.packed]

    @cached_property
    def counts(self) -> Ints:
        return np.bincount(self.codes, minlength=len(self.values)) if self.whole is None else self.whole

    @cached_property
    def rows(self) -> int:
        return int(self.counts.sum())

    @cached_property
    def known(self) -> int:
        """The rows that are not blank."""
        return self.rows - (int(self.counts[-1]) if self.blank >= 0 else 0)

    @cached_property
    def mean(self) -> float:
        return float(np.nansum(self.values * self.counts) / max(self.known, 1))

    @cached_property
    def squares(self) -> float:
        """The sum of the squared distances from the mean."""
        return float(np.nansum((self.values - self.mean) ** 2 * self.counts))

    @cached_property
    def mode(self) -> int:
        """The commonest code. A tie goes to the one that comes first in the table; for a part, to the lowest."""
        tied = self.counts == self.counts.max()
        return int(tied.argmax() if self.whole is not None else self.packed[tied[self.packed].argmax()])

    @cached_property
    def blanks(self) -> "Column":
        """Blank or not, as a category of its own."""
        whole = None if self.whole is None else np.array([self.known, self.rows - self.known])
        flags = (self.codes == self.blank).astype(np.int64)
        return Column(self.name, "category", flags, pl.Series(["known", "blank"]), np.arange(2.0), whole=whole)

    @property
    def varies(self) -> bool:
        """Whether there are two different values; in an ordered column, not counting the blank."""
        return bool(np.count_nonzero(self.counts[~np.isnan(self.values)] if self.ordered else self.counts) > 1)

    def take(self, rows: Ints) -> "Column":
        """These rows as a column of their own."""
        return replace(self, packed=self.packed[rows], whole=None)

    def part(self, rows: Ints) -> "Column":
        """These rows, still measured against the whole."""
        return replace(self, packed=self.packed[rows], whole=self.counts)

    def step(self, exact: bool = False) -> float:
        """The gap between values that can be written, or 0 if any can. Only a number can be `exact`."""
        if self.kind != "number":
            return 1.0
        return 0.0 if exact or self.decimals is None else 10.0**-self.decimals

    def among(self, texts: tuple[str, ...]) -> Bools:
        """Which codes stand for one of these texts. In a column of numbers, 1.0 is 1."""
        if self.kind == "number":
            return np.isin(self.values, pl.Series(texts, dtype=pl.String).cast(pl.Float64, strict=False).to_numpy())
        return self.labels.is_in(texts).to_numpy()

    def code_of(self, values: Floats) -> Ints:
        """The code of each value, or of the next one up."""
        return np.minimum(np.searchsorted(self.values, values), len(self.values) - 1)

    def text(self) -> pl.Series:
        """Each row's text, with spaces and spellings folded."""
        return self.labels.gather(self.packed).alias(self.name)

    def read(self, text: pl.Series) -> Floats:
        """The values of cells that `write` could have written; NaN for a blank, a range or a strange label."""
        if self.kind == "number":
            found = text.cast(pl.Float64, strict=False)
        elif self.kind == "date":
            timed = text.str.replace(r"^(\d{4}-\d\d-\d\d)$", "$1 00:00:00")
            found = timed.str.to_datetime("%Y-%m-%d %H:%M:%S", strict=False).dt.epoch("s")
            found = found / (1 if self.timed else SECONDS_A_DAY)
        else:
            found = text.str.strip_chars().replace_strict(self.labels, pl.Series(self.values), default=None)
        return found.cast(pl.Float64).to_numpy(writable=True)

    def write(self, values: Floats, exact: bool = False) -> pl.Series:
        """Values of this column's kind as text; NaN is the blank. Only a number can be `exact`, and not rounded."""
        series = pl.Series(self.name, values + 0.0).fill_nan(None)  # Adding zero turns -0 into 0.
        if self.kind == "date":
            return write_dates(series, self.timed)
        if self.kind != "number":
            return self.labels.gather(self.code_of(values)).alias(self.name)
        if exact or self.decimals is None:
            return series.cast(pl.String).str.strip_suffix(".0").fill_null("")
        return series.cast(pl.Decimal(38, self.decimals), strict=False).cast(pl.String).fill_null("")


def write_dates(values: pl.Series, timed: bool) -> pl.Series:
    milliseconds = values.cast(pl.Int64) * (1000 if timed else 1000 * SECONDS_A_DAY)
    return milliseconds.cast(pl.Datetime("ms")).dt.to_string("%Y-%m-%d %H:%M:%S" if timed else "%Y-%m-%d").fill_null("")


def rank_values(values: Floats) -> tuple[Ints, Floats, Ints]:
    """Each row's code, each code's value, and a row that has it. NaNs share the last code."""
    keys = np.where(np.isnan(values), np.inf, values)
    codes = unpack(pl.Series(keys + 0.0).rank("dense").to_numpy()) - 1
    rows = row_with_each(codes)
    return codes, values[rows], rows


def row_with_each(codes: Ints, count: int | None = None) -> Ints:
    """For each code, the last row that has it; 0 for a code that none has."""
    rows = np.zeros(count or int(codes.max()) + 1, np.int64)
    rows[codes] = np.arange(len(codes))
    return rows


def rank_labels(cells: pl.Series, labels: pl.Series | None = None) -> Ints:
    """Each cell's position among the labels, which must hold every cell; by default, in order of appearance."""
    if labels is None and len(cells) > memory.LARGE:  # Sorting takes far less memory than millions of labels do.
        ranks = unpack(cells.rank("dense").to_numpy()) - 1
        first = len(ranks) - 1 - row_with_each(ranks[::-1])
        return combine([first[ranks]])
    labels = cells.unique(maintain_order=True) if labels is None else labels
    return cells.cast(pl.Enum(labels)).to_physical().to_numpy().astype(np.int64)


def combine(codes: Iterable[Ints]) -> Ints:
    """One dense code for each distinct tuple, in the tuples' order. There must be at least one part."""
    parts = iter(codes)
    key = next(parts).astype(np.int64)
    span, model = int(key.max(initial=0)) + 1, None
    for part in parts:
        width = int(part.max(initial=0)) + 1
        if span * width >= 2**62:
            key = _densify(key, span)
            if (span := int(key.max()) + 1) == len(key):  # Every tuple is already distinct.
                return key
            model = row_with_each(key)[key]
        if model is not None and (part[model] == part).all():  # It tells no more rows apart.
            continue
        key *= width
        key += part
        span *= width
    return _densify(key, span)


def _densify(key: Ints, span: int) -> Ints:
    if span > 4 * len(key) or span > max(len(key), 8 * memory.LARGE):
        return unpack(pl.Series(key).rank("dense").to_numpy()) - 1
    present = np.zeros(span, bool)
    present[key] = True
    return (np.cumsum(present) - 1)[key]
