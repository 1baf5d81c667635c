"""One row for each of some people, with each column read both as labels and as numbers, whatever its type."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property

import numpy as np
import polars as pl

from cohortveil.cohort import SECONDS_A_DAY, Bools, Floats, Ints, Origin, combine
from cohortveil.cohort.dates import LOOKS_LIKE_DATE, read_dates
from cohortveil.runtime import BadInput, Record
from cohortveil.spec import ColumnSpec
from cohortveil.storage.cells import Cells
from cohortveil.text.notation import NUMBER_BLANKS

BLANK = -1

_UNUSUAL = 40
_ROWS_FOR_PEOPLE = 200_000
_MOSTLY = 0.8
_CELLS_FOR_A_DATE = 30
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?", re.ASCII)
_WITH_UNIT = re.compile(r"(\d+(?:[.,]\d+)?) ?([a-zA-Z%][a-zA-Z ./]*)")
_DATE = re.compile(rf"{LOOKS_LIKE_DATE}|^((19|20)\d\d[01]\d[0-3]\d|[0-3]\d[0-3]\d(19|20)\d\d)$")


class Sampled(Record):
    name: str
    labels: list[str]
    """Each spelling, trimmed and in lower case; empty for a blank."""
    values: Floats
    """Each spelling's number, or its day if the column is `dated`; NaN if it has none."""
    at: Ints
    """Each person's spelling."""
    dated: bool = False

    @classmethod
    def read(cls, name: str, cells: Sequence[str], settings: ColumnSpec, origin: Origin) -> "Sampled":
        places = {cell: place for place, cell in enumerate(dict.fromkeys(cells))}
        at = np.fromiter(map(places.__getitem__, cells), np.int64, len(cells))
        trimmed = (cell.strip() for cell in places)
        written = ["" if cell.lower() in NUMBER_BLANKS or cell in settings.missing else cell for cell in trimmed]
        days = _read_days(name, written, settings, origin)
        values = np.array(list(map(read_number, _without_unit(written)))) if days is None else days
        return cls(name, [cell.lower() for cell in written], values, at, dated=days is not None)

    def presence(self) -> "Sampled":
        """Only whether each person has a value."""
        return Sampled(self.name, ["0", "1"], np.arange(2.0), self.filled.astype(np.int64))

    @cached_property
    def numbers(self) -> Floats:
        return self.values[self.at]

    @cached_property
    def filled(self) -> Bools:
        return np.array(list(map(bool, self.labels)))[self.at]

    @cached_property
    def codes(self) -> Ints:
        """In the order of the numbers, then of the other texts. Beside a lone label, such as a tick, a blank counts."""
        counted = ~np.isnan(self.values)
        numbers = np.unique(self.values[counted])
        codes = np.searchsorted(numbers, self.values)
        texts = [self.labels[place] for place in np.flatnonzero(~counted)]
        words = {word: code for code, word in enumerate(sorted(set(texts) - {""}), len(numbers))}
        codes[~counted] = [words.get(text, BLANK) for text in texts]
        return codes[self.at] + (codes.max() == 0 and not (self.dated or self.filled.all()))

    @cached_property
    def counts(self) -> Ints:
        return np.bincount(self.codes[self.codes != BLANK])

    @property
    def distinct(self) -> int:
        return len(self.counts)

    @cached_property
    def numeric(self) -> bool:
        return bool(np.isfinite(self.numbers).sum() > _MOSTLY * self.filled.sum())

    @cached_property
    def fractional(self) -> bool:
        return self.numeric and not self.dated and bool(np.nansum(self.values % 1))


def read_number(cell: str) -> float:
    """NaN for any other text, and for a number so long that a float would merge it with the next."""
    number = float(cell.replace(",", ".")) if _NUMBER.fullmatch(cell) else np.nan
    return number if abs(number) < 2**53 else np.nan


def _without_unit(cells: list[str]) -> list[str]:
    """`045Y` and `70 kg` are numbers, if all the cells have that unit."""
    found = [_WITH_UNIT.fullmatch(cell) for cell in cells]
    units = {match and match[2].lower() for match, cell in zip(found, cells, strict=True) if cell}
    return [match[1] if match else "" for match in found] if len(units) == 1 and None not in units else cells


def _read_days(name: str, cells: list[str], settings: ColumnSpec, origin: Origin) -> Floats | None:
    if not settings.format:
        filled = list(filter(None, cells))[:_CELLS_FOR_A_DATE]
        if sum(map(bool, map(_DATE.match, filled))) <= _MOSTLY * len(filled):
            return None
    dates = [cell if cell and (settings.format or _DATE.match(cell)) else None for cell in cells]
    with suppress(BadInput):
        column = read_dates(pl.Series(name, dates, pl.String), settings, origin)
        return column.numbers / (SECONDS_A_DAY if column.timed else 1)
    return None


def draw_rows(cells: Cells, people: Ints, most: int) -> Ints:
    """A row each of about `most` people, in random order, and the same on every run.

    Where they would show too little of a column that is mostly blank or mostly one value, its other rows come first.
    """
    rng = np.random.default_rng(0)
    rows = rng.choice(cells.height, min(cells.height, _ROWS_FOR_PEOPLE), replace=False)
    usual = _one_each(rows, people)[:most]
    if len(usual) == cells.height:
        return usual
    drawn = cells.take(np.sort(usual))
    sparse = {column.name: mode for column in drawn if (mode := _prevailing(column)) is not None}
    share = min(_UNUSUAL, max(most // max(len(sparse), 1), 2))
    unusual = []
    for name, mode in sparse.items():
        coded = cells.coded(name)
        others = np.flatnonzero(coded.by_row(coded.texts.ne_missing(mode).to_numpy()))
        unusual.append(_one_each(rng.choice(others, min(len(others), most), replace=False), people)[:share])
    return rng.permutation(_one_each(np.concatenate([*unusual, usual]), people))


def _prevailing(cells: pl.Series) -> str | None:
    """The cell that all but a few have."""
    mode, rows = Counter(cells.to_list()).most_common(1)[0]
    return str(mode) if len(cells) - rows < min(_UNUSUAL, len(cells) / 4) else None


def _one_each(rows: Ints, people: Ints) -> Ints:
    return rows[np.sort(np.unique(people[rows], return_index=True)[1])]


def match_rows(rows: Ints, keys: Sequence[pl.Series], others: Sequence[pl.Series]) -> tuple[Ints, Ints]:
    """Those of these rows whose keys another table has, and its first row with them."""
    both = (pl.concat([own.gather(rows), other]) for own, other in zip(keys, others, strict=True))
    joint = combine(each.rank("dense").to_numpy().astype(np.int64) for each in both)
    known, first = np.unique(joint[len(rows) :], return_index=True)
    found = np.isin(joint[: len(rows)], known)
    return rows[found], first[np.searchsorted(known, joint[: len(rows)][found])]
