"""Which columns repeat another's values: whole, in another spelling, or inside a longer text.

Each row is another person. A match counts only beyond how often a cell matches someone else's.
"""

import re
import unicodedata
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import chain
from math import log

import numpy as np

from cohortveil.cohort import Floats
from cohortveil.screening.dependence import FEWEST, LEFT_WRONG, Pairs
from cohortveil.screening.sample import Sampled, read_number

_PEOPLE_FOR_TEXT = 100
_TELLING_LENGTH, _SHORTEST_PART, _MOST_PARTS = 5, 4, 3
_SOME, _NEARLY_ALL = 0.1, 0.93
_WITHIN_A_DAY = 0.6


def find_copies(originals: Sequence[Sampled], others: Sequence[Sampled], log_odds: float) -> Pairs:
    """Labels that many share must match nearly always, since a coded term often equals the typed one."""
    if not others:
        return
    keys = np.array([_keys(other) for other in others])
    filled = ~np.isnan(keys)
    for original in originals:
        own = _keys(original)
        same, both = (keys == own).sum(1), filled[:, ~np.isnan(own)].sum(1)
        for at in np.flatnonzero(same > both / 2).tolist():
            rows = filled[at] & ~np.isnan(own)
            codes = np.unique([own[rows], keys[at, rows]], return_inverse=True)[1].reshape(2, -1)
            ours, theirs = (np.bincount(side, minlength=codes.max() + 1) for side in codes)
            share = 1 - LEFT_WRONG if _is_personal(original) else _NEARLY_ALL
            if _beyond_chance(same[at], both[at], ours @ theirs / both[at] ** 2, share, log_odds):
                yield original, others[at]
        if original.dated:
            yield from ((original, other) for other in others if other.numeric and _counts_days(original, other))


def _keys(column: Sampled) -> Floats:
    """A number for each cell, equal for spellings of one value; NaN for a blank."""
    keys = np.floor(column.values) if column.dated else column.values.copy()
    for place in np.flatnonzero(np.isnan(keys)):
        if bare := "".join(_words(column.labels[place])):
            keys[place] = zlib.crc32(bare.encode()) + 0.5 if np.isnan(number := read_number(bare)) else number
    return keys[column.at]


def _beyond_chance(same: int, people: int, chance: float, share: float, log_odds: float) -> bool:
    """Whether that share of what chance leaves is matched too. The odds are Chernoff's bound."""
    rate, chance = same / people, max(chance, 1 / people)
    if chance >= 1 or rate - chance < share * (1 - chance):
        return False
    missed = (people - same) * log((1 - rate) / (1 - chance)) if same < people else 0
    return same * log(rate / chance) + missed > log_odds


def _counts_days(date: Sampled, other: Sampled) -> bool:
    """Whether the other gives the very day, as days or seconds since some fixed one do."""
    both = ~np.isnan(date.numbers + other.numbers)
    days, counted = date.numbers[both], other.numbers[both]
    if min(len(np.unique(days)), len(np.unique(counted))) < FEWEST:
        return False
    left = days.std() * np.sqrt(max(1 - np.corrcoef(days, counted)[0, 1] ** 2, 0))
    return bool(left < min(_WITHIN_A_DAY, days.std() / 20))


def find_embedded(originals: Sequence[Sampled], others: Sequence[Sampled], log_odds: float) -> Pairs:
    """Names, numbers and dates that differ for most people, with more or less around them in the other column."""
    split = cache(_words)
    for original in filter(_is_personal, originals):
        handed_out = not original.numeric or len(set(map(len, filter(None, original.labels)))) == 1
        for other in (other for other in others if other.distinct >= max(FEWEST, _SOME * original.distinct)):
            if (other.dated and original.numeric) or (other.numeric and not handed_out):
                continue
            rows = np.flatnonzero(original.filled & other.filled)[:_PEOPLE_FOR_TEXT]
            if len(rows) < FEWEST:
                continue
            words = _drop_common([split(original.labels[place]) for place in original.at[rows]])
            texts = ["".join(split(other.labels[place])) for place in other.at[rows]]
            pairs = [(own, text) for own, text in zip(words, texts, strict=True) if own]
            if _holds(pairs, original.dated, 2 * other.distinct > original.distinct, log_odds):
                yield original, other


def _is_personal(column: Sampled) -> bool:
    return column.distinct >= max(FEWEST, column.counts.sum() / 2) and not column.fractional


def _words(cell: str) -> list[str]:
    return re.findall(r"[^\W\d_]+|\d+", re.sub("[\u0300-\u036f']", "", unicodedata.normalize("NFKD", cell)))


def _drop_common(cells: list[list[str]]) -> list[list[str]]:
    """Each cell's words and numbers, less zeros that pad them and what most cells have, such as a prefix."""
    bare = [{word.lstrip("0") for word in words} for words in cells]
    common = {word for word, people in Counter(chain(*bare)).items() if people > len(cells) / 2} | {""}
    return [list(words - common) for words in bare]


def _holds(pairs: list[tuple[list[str], str]], dated: bool, as_varied: bool, log_odds: float) -> bool:
    """A tenth of the cells is enough where a match is long. Part of a short cell, such as a surname, may be one."""
    if len(pairs) < FEWEST:
        return False

    def matches(shift: int) -> Iterator[bool]:
        for at, (words, _) in enumerate(pairs):
            text = pairs[at - shift][1]
            found = [word for word in words if word in text]
            part = as_varied and not dated and len(words) <= _MOST_PARTS and len("".join(found)) >= _SHORTEST_PART
            end = not dated and len(text) >= _SHORTEST_PART and text.isdigit() and any(w.endswith(text) for w in words)
            yield part or end or len(found) == len(words)

    if (same := sum(matches(0))) < _SOME * len(pairs):
        return False
    telling = not dated and np.median([len("".join(words)) for words, _ in pairs]) >= _TELLING_LENGTH
    chance = np.mean([*matches(1), *matches(2), *matches(3)]).item()
    return _beyond_chance(same, len(pairs), chance, _SOME if telling else 1 - LEFT_WRONG, log_odds)
