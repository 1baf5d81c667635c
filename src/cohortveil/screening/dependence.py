"""Which columns are near functions of which. Each row is another person, and is predicted only from the others.

A person's value is guessed to be that of her neighbour in the other column's order, as in Chatterjee's coefficient. A
relation counts if it is both strong and beyond chance. `log_odds` are the odds against chance that it must beat.
"""

from collections.abc import Iterator, Sequence
from math import atanh, lgamma, log, sqrt

import numpy as np
from numpy.typing import NDArray

from cohortveil.cohort import Bools, Floats, Ints
from cohortveil.screening.sample import BLANK, Sampled

Pairs = Iterator[tuple[Sampled, Sampled]]

FEWEST = 8
FEW_LABELS = 12
LEFT_WRONG = 0.2
"""The share of a blind guess's errors that a near function may leave."""

_IN_STEP, _SURELY_IN_STEP = 0.975, 0.95
_COVERED, _COVERED_BY_FRACTIONS = 0.2, 0.5
"""The share of people who must have an equal, for a column to be a code. Measurements repeat now and then too."""
_LABEL_TO_A_NEIGHBOUR = 3
_ONE_IN = 30
_PEOPLE_FOR_QUARTERS = 60
_LEFT_OPEN = 0.01
_MOST_DATES = 8


def find_functions(givers: Sequence[Sampled], given: Sequence[Sampled], log_odds: float, bands: bool = False) -> Pairs:
    """Each giver with each column whose label follows from it; or, from a measurement, its quarter of the range.

    With `bands`, all who share a person's value are held out with her, so only a label for a whole range counts.
    """
    targets = [(column, codes) for column in given for codes in _targets(column)]
    if not (givers and targets):
        return
    labels = np.array([codes for _, codes in targets], np.int16).T.copy()
    blind = np.array([_blind_errors(codes[codes != BLANK]) for _, codes in targets])
    for giver in givers:
        order = np.argsort(giver.codes, kind="stable")[np.count_nonzero(giver.codes == BLANK) :]
        if bands:
            order = order[np.unique(giver.codes[order], return_index=True)[1]]
        keys, covered = giver.codes[order], _COVERED_BY_FRACTIONS if giver.fractional else _COVERED
        measured = giver.numeric or giver.distinct > len(keys) / 2
        for at in _shortlist(keys, labels[order], blind):
            target, codes = targets[at]
            if (measured or codes is target.codes) and _predicts(keys, codes[order], covered, log_odds):
                yield giver, target


def _targets(column: Sampled) -> Iterator[Ints]:
    yield column.codes
    if column.distinct > FEW_LABELS and column.counts.sum() >= _PEOPLE_FOR_QUARTERS:
        quarters = (4 * _mid_ranks(column.counts)).astype(np.int64)
        yield np.append(quarters, BLANK)[column.codes]


def _mid_ranks(counts: Ints) -> Floats:
    return (np.cumsum(counts) - counts / 2) / counts.sum()


def _blind_errors(labels: Ints) -> float:
    """How often two people differ."""
    counts = np.bincount(labels)
    return 1 - int(counts @ (counts - 1)) / max(len(labels) * (len(labels) - 1), 1)


def _shortlist(keys: Ints, labels: NDArray[np.int16], blind: Floats) -> Ints:
    """A loose test of all the targets at once, which spares most pairs the exact one."""
    filled = labels != BLANK
    both = filled[1:] & filled[:-1]
    wrong = both & (labels[1:] != labels[:-1])
    tied = keys[1:] == keys[:-1]
    close = wrong.sum(0) <= 3 * LEFT_WRONG * blind * both.sum(0) + (both.sum(0) < len(keys) / 4) * FEW_LABELS
    if tied.sum() >= FEWEST:
        close |= wrong[tied].sum(0) <= 3 * LEFT_WRONG * blind * both[tied].sum(0)
    return np.flatnonzero(close & (filled.sum(0) >= FEWEST))


def _predicts(keys: Ints, labels: Ints, covered: float, log_odds: float) -> bool:
    """`keys` are in order. A code is judged among equal keys; a band also across keys, but for its borders."""
    keys, labels = keys[labels != BLANK], labels[labels != BLANK]
    tied = keys[1:] == keys[:-1]
    if tied.mean() >= covered:
        tied &= ~_is_catch_all(keys[1:], tied & (labels[1:] != labels[:-1]))
        if tied.any() and _agree(labels[:-1][tied], labels[1:][tied], 0, log_odds):
            return True
    borders = len(np.unique(labels)) - 1
    return borders * _LABEL_TO_A_NEIGHBOUR < len(labels) and _agree(labels[:-1], labels[1:], borders, log_odds)


def _is_catch_all(keys: Ints, wrong: Bools) -> Bools:
    """One of many codes may stand for "unknown", as a ZIP of 00000 does. It is the one that is most often wrong."""
    worst = keys == np.bincount(keys, wrong).argmax()
    return worst & (len(np.unique(keys)) > FEW_LABELS and worst.mean() < 1 / 4)


def _agree(guesses: Ints, labels: Ints, borders: int, log_odds: float) -> bool:
    right, shares = guesses == labels, np.bincount(np.append(guesses, labels)) / (2 * len(labels))
    wrong, blind = int((~right).sum()), len(labels) * float(1 - shares @ shares)
    stray = max(wrong - borders, 0)
    if blind <= borders or stray + sqrt(stray) > LEFT_WRONG * (blind - borders):
        return False
    # The likelihood of "her neighbour's label, or now and then any", over that of "any label".
    lapse = max(wrong / blind, 1 / len(labels))
    return bool(np.log(right * (1 - lapse) / shares[labels] + lapse).sum() > log_odds)


def find_recodings(firsts: Sequence[Sampled], seconds: Sequence[Sampled]) -> Pairs:
    """Columns that part everyone in just the same way. That shows even where a single person differs from the rest."""
    alike: dict[bytes, list[Sampled]] = {}
    for second in seconds:
        alike.setdefault(np.sort(second.counts).tobytes(), []).append(second)
    for first in firsts:
        rivals = alike.get(np.sort(first.counts).tobytes(), [])
        rare = first.counts.sum() - first.counts.max()
        if first.distinct <= FEW_LABELS and first.counts.sum() >= _ONE_IN * max(len(rivals) ** (1 / rare), rare / 4):
            for second in rivals:
                pairs = np.unique((first.codes + 1) * (FEW_LABELS + 1) + second.codes)
                if len(pairs) == len(np.unique(first.codes)) and ((first.codes < 0) == (second.codes < 0)).all():
                    yield first, second


def find_in_step(firsts: Sequence[Sampled], seconds: Sequence[Sampled], log_odds: float) -> Pairs:
    """Numbers or dates that put people in nearly the same order, or in its reverse."""
    firsts, seconds = _measures(firsts), _measures(seconds)
    if firsts and seconds:
        ranks = [np.array([_rank(column.numbers) for column in side]) for side in (firsts, seconds)]
        for one, other in np.argwhere(np.abs(_correlate(*ranks)) > _SURELY_IN_STEP - 0.1):
            if _in_step(firsts[one].numbers, seconds[other].numbers, log_odds):
                yield firsts[one], seconds[other]


def find_in_step_by_date(
    firsts: Sequence[Sampled], seconds: Sequence[Sampled], log_odds: float
) -> Iterator[tuple[Sampled, Sampled, Sampled]]:
    """Those that are in step once a third column's dates or years are allowed for, as birth and the age at a visit.

    Where the third says nearly all of the first, as discharge does of admission, their difference adds nothing.
    """
    firsts, seconds = ([each for each in _measures(side) if each.distinct >= FEWEST] for side in (firsts, seconds))
    if not (firsts and seconds):
        return
    ones, others = (np.array([column.numbers for column in side]) for side in (firsts, seconds))
    plain = _correlate(ones, others)
    for date in [column for column in (*firsts, *seconds) if _tells_time(column)][:_MOST_DATES]:
        first, second = _correlate(ones, date.numbers[None]), _correlate(date.numbers[None], others)
        left = np.maximum(1 - first**2, 0), np.maximum(1 - second**2, 0)
        close = np.abs(plain - first * second) > (_SURELY_IN_STEP - 0.05) * np.sqrt(left[0] * left[1])
        for one, other in np.argwhere(close & (left[0] > _LEFT_OPEN) & (left[1] > _LEFT_OPEN)):
            values = np.array([ones[one], others[other], date.numbers])
            values = values[:, ~np.isnan(values).any(0)]
            if values.shape[1] > FEWEST and np.ptp(values, axis=1).all():
                values -= values.mean(1, keepdims=True)
                rest = values[:2] - np.outer(values[:2] @ values[2] / (values[2] @ values[2]), values[2])
                if _in_step(rest[0], rest[1], log_odds):
                    yield firsts[one], seconds[other], date


def _tells_time(column: Sampled) -> bool:
    return column.dated or bool(np.nanmin(column.numbers) > 1870 and np.nanmax(column.numbers) < 2200)


def _measures(columns: Sequence[Sampled]) -> list[Sampled]:
    return [column for column in columns if column.numeric and column.distinct > 2]


def _rank(values: Floats) -> Floats:
    _, codes, counts = np.unique(values[known := ~np.isnan(values)], return_inverse=True, return_counts=True)
    ranks = np.full(len(values), np.nan)
    ranks[known] = _mid_ranks(counts)[codes]
    return ranks


def _correlate(firsts: Floats, seconds: Floats) -> Floats:
    """Pearson's r of each first with each second, among the people who have both; 0 where there is none."""
    has_x, has_y = (np.isfinite(side).astype(float) for side in (firsts, seconds))
    x, y = (np.nan_to_num(side - np.nanmean(side, axis=1, keepdims=True)) for side in (firsts, seconds))
    count, sum_x, sum_y = has_x @ has_y.T, x @ has_y.T, has_x @ y.T
    spread = (count * (x**2 @ has_y.T) - sum_x**2) * (count * (has_x @ y.T**2) - sum_y**2)
    known = (count >= FEWEST) & (spread > 0)
    return np.where(known, count * (x @ y.T) - sum_x * sum_y, 0) / np.sqrt(np.where(known, spread, 1))


def _in_step(first: Floats, second: Floats, log_odds: float) -> bool:
    both = ~np.isnan(first + second)
    ranks = np.array([_rank(first[both]), _rank(second[both])])
    r, people = min(abs(_correlate(ranks[:1], ranks[1:]).item()), 1 - 1e-12), int(both.sum())
    if r < _IN_STEP or atanh(r) - 3 / sqrt(people - 3) < atanh(_SURELY_IN_STEP):
        return False
    # No agreement is less likely than one of all the ways in which the values could be dealt out.
    ways = min(lgamma(people + 1) - sum(map(lgamma, np.unique(side, return_counts=True)[1] + 1)) for side in ranks)
    return bool(min(ways - log(2), -(people - 2) / 2 * log(1 - r**2)) > log_odds)
