"""One typed column: a code for each row, and what each code stands for."""

from collections.abc import Mapping
from dataclasses import field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from cohortveil.cohort.codes import Bools, Floats, Ints, Packed, pack, rank_values, unpack
from cohortveil.runtime import Record, memory
from cohortveil.spec import Kind

SECONDS_A_DAY = 86_400


class Whole(NamedTuple):
    counts: Ints
    mode: int
    starts_blank: bool = False


class Column(Record):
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
    whole: Whole | None = None
    """Given where these rows are only a part. Every statistic is then the whole table's."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "packed", pack(self.packed))

    @property
    def codes(self) -> Ints:
        return unpack(self.packed)

    @property
    def ordered(self) -> bool:
        return self.kind != "category"

    @property
    def per_day(self) -> int:
        """What a day adds to a date's value."""
        return SECONDS_A_DAY if self.timed else 1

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
        return np.bincount(self.codes, minlength=len(self.values)) if self.whole is None else self.whole.counts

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
        """The commonest code. A tie goes to the one that comes first in the table."""
        if self.whole:
            return self.whole.mode
        tied = self.counts == self.counts.max()
        return int(tied.argmax() if tied.sum() == 1 else self.packed[tied[self.packed].argmax()])

    @cached_property
    def blanks(self) -> "Column":
        """Blank or not, as a category of its own."""
        counts = np.array([self.known, self.rows - self.known])
        whole = self.whole and Whole(
            counts, int(self.whole.starts_blank if counts[0] == counts[1] else counts.argmax())
        )
        flags = (self.codes == self.blank).astype(np.int64)
        return Column(self.name, "category", flags, pl.Series(["known", "blank"]), np.arange(2.0), whole=whole)

    @property
    def varies(self) -> bool:
        """Whether there are two different values; in an ordered column, not counting the blank."""
        return bool(np.count_nonzero(self.counts[~np.isnan(self.values)] if self.ordered else self.counts) > 1)

    def take(self, rows: Ints) -> "Column":
        """These rows as a column of their own."""
        return replace(self, packed=self.packed[rows], whole=None)

    def with_values(self, numbers: Floats) -> "Column":
        """A column of numbers or dates like this one, whose rows have these values."""
        codes, values, _ = rank_values(numbers)
        return replace(self, packed=codes, labels=self.write(values), values=values, whole=None)

    def part(self, rows: Ints) -> "Column":
        """These rows, still measured against the whole."""
        whole = self.whole or Whole(self.counts, self.mode, bool(self.packed[0] == self.blank))
        return replace(self, packed=self.packed[rows], whole=whole)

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
