"""What classes give away about a sensitive column: the measures in the survey of Gál et al."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from math import fsum, log2
from typing import NamedTuple

import numpy as np

from cohortveil.cohort import Bools, Column, Floats, Ints, Table, combine, row_with_each
from cohortveil.grouping import Groups, Rule
from cohortveil.grouping.rule import disclosing
from cohortveil.grouping.tally import DISTANCE, HOMOGENEOUS
from cohortveil.risk.results import Disclosure


class Known(NamedTuple):
    """Over the rows where the column is not blank."""

    distinct: int
    entropy: float
    span: float
    """These are the least in any class, and the next three the most."""
    belief_distance: float
    log_odds_rise: float
    skewness: float
    guessed: int
    terms: Counter[int]
    """The classes of each size, less the values that fill so many rows of a class. Entropy is a sum over these."""


class Leaks(NamedTuple):
    distance: float
    known: Known | None


def leaks_of(table: Table, column: Column, classes: Groups) -> tuple[Leaks, Bools]:
    """What these classes give away, and which of them are homogeneous."""
    cells = Groups(combine([classes.labels, column.codes]), classes.weights)
    row = row_with_each(cells.labels)
    groups, values = Groups(classes.labels[row], cells.sizes), column.part(row)
    figures = Rule.over(table, [values]).figures(groups)[:, 0]
    known, found = values.codes != column.blank, None
    if known.any():
        values = replace(values, packed=values.packed[known])
        found = _known(table, values, combine([groups.labels[known]]), cells.sizes[known])
    return Leaks(max(float(figures[:, DISTANCE].max()), 0.0), found), figures[:, HOMOGENEOUS] > 0


def _known(table: Table, column: Column, group: Ints, counts: Ints) -> Known:
    """From the rows of each value in each class, both in order."""
    starts, sizes = np.flatnonzero(np.diff(group, prepend=-1)), Groups(group, counts).sizes
    p, q = counts / sizes[group], column.counts[column.packed] / column.known
    telling = disclosing(table, column)[column.packed] & (q < 1)
    terms = _how_many(sizes)
    terms.subtract(_how_many(counts))
    return Known(
        distinct=int(np.bincount(group).min()),
        entropy=float(np.bincount(group, -p * np.log2(p)).min()),
        span=float((np.maximum.reduceat(column.numbers, starts) - column.numbers[starts]).min()),
        belief_distance=float(np.bincount(group, np.maximum(p - q, 0)).max()),
        log_odds_rise=np.inf
        if (p[telling] == 1).any()
        else float((_logit(p[telling]) - _logit(q[telling])).max(initial=0)),
        skewness=float((p / q - 1)[telling].max(initial=0)),
        guessed=int(np.maximum.reduceat(counts, starts).sum()),
        terms=terms,
    )


def measure_disclosure(column: Column, parts: Sequence[Leaks]) -> Disclosure | None:
    """None if every cell is blank."""
    if not (known := [part.known for part in parts if part.known]):
        return None
    terms = Counter[int]()
    for part in known:
        terms.update(part.terms)
    overall = column.counts[(column.counts > 0) & ~np.isnan(column.values)] / column.known
    conditional = fsum(times * size * log2(size) for size, times in terms.items()) / column.known
    information = max(float(-(overall * np.log2(overall)).sum()) - conditional, 0.0)
    accuracy, rise = sum(part.guessed for part in known) / column.known, max(part.log_odds_rise for part in known)
    return Disclosure(
        column=column.name,
        conditional_entropy=conditional,
        leakage=1 - 2**-information,
        candidates=2**conditional,
        belief_distance=max(part.belief_distance for part in known),
        log_odds_rise=rise if rise < np.inf else None,
        skewness=max(part.skewness for part in known),
        entropy_l=2 ** min(part.entropy for part in known),
        e=min(part.span for part in known) if column.kind == "number" else None,
        guess_accuracy=accuracy,
        baseline_accuracy=float(overall.max()),
        breach=bool(accuracy > overall.max() + 1e-12),
    )


def _how_many(sizes: Ints) -> Counter[int]:
    return Counter(dict(zip(*(each.tolist() for each in np.unique(sizes, return_counts=True)), strict=True)))


def _logit(share: Floats) -> Floats:
    return np.log(share / (1 - share))
