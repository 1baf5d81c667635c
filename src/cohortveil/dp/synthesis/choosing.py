"""Which marginals are worth weighing, and how much the model would gain by each.

Which are weighed depends only on earlier noisy results. A score is a whole number that one row moves by 1 at most.
"""

from collections.abc import Collection, Iterator
from itertools import chain, combinations, islice

import numpy as np

from cohortveil.cohort import Ints
from cohortveil.dp.synthesis.elimination import Columns

_MOST_PAIRS, _PAIRS_A_COLUMN = 2500, 8
_TRIPLES = 400
_UNSEEN, _PRICE, _OUTCOME_PRICE = 0.8, 0.1, 0.6
"""In standard deviations of the noise: the gap that it would hide, and the error that it adds for each cell."""
_FIXED_POINT = 20


def propose(columns: list[int], measured: Collection[Columns], rng: np.random.Generator) -> list[Columns]:
    """All pairs, or in a wide table those that stand closest; and some triples, first those whose pairs are linked."""
    near = ((columns[at], columns[at + gap]) for gap in range(1, len(columns)) for at in range(len(columns) - gap))
    pairs = list(islice(near, max(_MOST_PAIRS, _PAIRS_A_COLUMN * len(columns))))
    linked: dict[int, set[int]] = {column: set() for column in columns}
    for marginal in measured:
        for first, second in combinations(linked.keys() & marginal, 2):
            linked[first].add(second)
            linked[second].add(first)
    chains = [(middle, *ends) for middle in columns for ends in combinations(linked[middle], 2)]
    rng.shuffle(chains)
    triples = dict.fromkeys(tuple(sorted(each)) for each in chain(chains, _any_triples(columns, rng)))
    return [*pairs, *islice(triples, _TRIPLES)]


def propose_with(outcome: int, columns: list[int], done: Collection[Columns]) -> list[Columns]:
    """The outcome, which comes last, beside each column; and once all those are `done`, beside each two as well."""
    pairs: list[Columns] = [(column, outcome) for column in columns]
    fresh = [pair for pair in pairs if pair not in done]
    return fresh or [*pairs, *((*two, outcome) for two in islice(combinations(columns, 2), _TRIPLES))]


def score_gap(true: Ints, expected: Ints, sigma: float) -> int:
    """The model's error in a marginal, as far as noise would not hide it, less the error that noise would add."""
    return int(np.maximum(np.abs(true - expected) - round(_UNSEEN * sigma), 0).sum()) - round(
        _PRICE * sigma * true.size
    )


def score_outcome(true: Ints, drawn: Ints, outcomes: int, sigma: float) -> int:
    """How many rows with some outcome the model misplaces, given their other columns.

    A rare outcome's error is not lost beside that of the other columns, as those are taken as they truly are. A new
    row adds 0 or 1 to its line's true count of an outcome, and 0 or 1 to the expected one, which is worked out in whole
    numbers to be sure of that.
    """
    true, drawn = true.reshape(-1, outcomes), drawn.reshape(-1, outcomes)
    chances = (drawn << _FIXED_POINT) // np.maximum(drawn.sum(axis=1, keepdims=True), 1)
    expected = (true.sum(axis=1, keepdims=True) * chances) >> _FIXED_POINT
    return int(np.abs(true - expected).sum(axis=0).max()) - round(_OUTCOME_PRICE * sigma * len(true))


def _any_triples(columns: list[int], rng: np.random.Generator) -> Iterator[Columns]:
    drawn = rng.choice(columns, (_TRIPLES, 3)).tolist()
    return (tuple(triple) for triple in drawn if len({*triple}) == 3)
