"""Du, Teng and Zhu, "Privacy-MaxEnt: integrating background knowledge in privacy quantification".

The unknowns are how many rows of each kind in each group have each value. They must add up to the group's rows, to its
values, and to every fact. Newton's method on the dual finds the one that has the greatest entropy.

Rows of a group that the same facts speak of are interchangeable, and so are values. Merging both leaves few unknowns.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from cohortveil.cohort import Bools, Floats, Ints, combine, row_with_each
from cohortveil.runtime import BadInput, Record
from cohortveil.text.mask import SMALL_GROUP

_PRECISION = 1e-10
_STEPS = 400
_LEAST_DAMPING = 1e-13


class Fact(Record):
    """Of these rows, this share has one of these values."""

    rows: Bools
    values: Bools
    """For each code."""
    probability: float


class Beliefs(Record):
    """For each row: the attacker's best guess, its probability, and the probability of the value that the row has."""

    guess: Ints
    confidence: Floats
    true_value: Floats


def solve(groups: Ints, values: Ints, facts: Sequence[Fact], where: str = "") -> Beliefs:
    """`groups` and `values` are each row's codes. The attacker sees only how often each group has each value."""
    groups = combine([groups])
    for number, fact in enumerate(facts, start=1):
        _require_possible(groups, values, fact, f"{where}, fact {number}")
    cell = combine([groups, *(fact.rows.astype(np.int64) for fact in facts)])
    kind = combine([groups, *(fact.values[values].astype(np.int64) for fact in facts)])
    cell_row, kind_row, kind_size = row_with_each(cell), row_with_each(kind), np.bincount(kind)

    # One unknown for each cell and each kind of its group, cell after cell.
    kinds_in = np.bincount(groups[kind_row])
    widths, first_kind = kinds_in[groups[cell_row]], (np.cumsum(kinds_in) - kinds_in)[groups[cell_row]]
    starts = np.cumsum(widths) - widths
    cell_of = np.repeat(np.arange(len(widths)), widths)
    kind_of = np.arange(len(cell_of)) + (first_kind - starts)[cell_of]
    counted = [sparse.csr_array([f.rows[cell_row][cell_of] & f.values[values[kind_row]][kind_of]]) for f in facts]
    sums = sparse.vstack([_summation(kind_of), *counted], format="csr", dtype=float)
    sizes = np.concatenate([kind_size, [fact.rows.sum() for fact in facts]])
    targets = sizes * np.concatenate([np.ones(len(kind_size)), [fact.probability for fact in facts]])
    chances = _greatest_entropy(sums, targets, sizes, cell_of, np.bincount(cell), starts)
    if chances is None:
        raise BadInput(
            "the facts contradict each other or the release: no assignment of its values to its rows meets them all.",
            where=where,
            remedy="Remove or correct one. Facts that together cover a whole group must agree with its counts exactly.",
        )

    # Within a kind, a value gets its own share of the group's rows.
    pair = combine([groups, values])
    within = np.bincount(pair)[pair] / kind_size[kind]
    commonest = _best_of_each(kind, within)
    best = _best_of_each(cell_of, chances * within[commonest][kind_of])[cell]
    example = commonest[kind_of[best]]
    return Beliefs(
        values[example], chances[best] * within[example], chances[(starts - first_kind)[cell] + kind] * within
    )


def _summation(labels: Ints) -> Any:
    """The matrix that sums over each label."""
    return sparse.csr_array((np.ones(len(labels)), (labels, np.arange(len(labels)))))


def _best_of_each(labels: Ints, scores: Floats) -> Ints:
    return np.lexsort((scores, labels))[np.cumsum(np.bincount(labels)) - 1]


def _require_possible(groups: Ints, values: Ints, fact: Fact, where: str) -> None:
    """By itself, a fact must lie within Fréchet's bounds."""
    rows, having, size = np.bincount(groups, fact.rows), np.bincount(groups, fact.values[values]), np.bincount(groups)
    low, high = np.maximum(rows + having - size, 0).sum() / rows.sum(), np.minimum(rows, having).sum() / rows.sum()
    if not low - _PRECISION <= fact.probability <= high + _PRECISION:
        problem = f"contradicts the release, whose groups make it {'more' if fact.probability < low else 'less'} likely"
        if low < high and rows.sum() >= SMALL_GROUP:  # Of a few rows, the bounds would tell their values.
            problem += f": between {low:.4g} and {high:.4g}"
        remedy = "Correct or remove it." if low < high else "Remove it: the release already gives its exact value."
        raise BadInput(f"{problem}.", where=where, remedy=remedy)


def _greatest_entropy(
    sums: Any, targets: Floats, sizes: Floats, cell_of: Ints, rows: Ints, starts: Ints
) -> Floats | None:
    """Each unknown's probability within its cell, so that the counts' `sums` are `targets`; None if none do."""

    def dual(multipliers: Floats) -> tuple[float, Floats, Floats]:
        logits = sums.T @ multipliers
        top = np.maximum.reduceat(logits, starts)
        weights = np.exp(logits - top[cell_of])
        totals = np.add.reduceat(weights, starts)
        chances = weights / totals[cell_of]
        return (
            rows @ (top + np.log(totals)) - targets @ multipliers,
            chances,
            sums @ (rows[cell_of] * chances) - targets,
        )

    by_cell = _summation(cell_of).T
    multipliers, damping = np.zeros(len(sizes)), 1e-2
    value, chances, excess = dual(multipliers)
    for _ in range(_STEPS):
        if np.abs(excess / sizes).max() <= _PRECISION:
            return chances
        noise = 1e-14 * (sizes @ (1 + np.abs(multipliers)))
        if value < -1 - noise:  # The dual is never below the entropy of a solution, and that is never negative.
            return None
        weighted = sums @ sparse.diags_array(rows[cell_of] * chances)
        means = weighted @ by_cell
        hessian = (
            weighted @ sums.T - means @ sparse.diags_array(1 / rows) @ means.T + sparse.diags_array(damping * sizes)
        )
        # The groups' blocks come first and the facts last, so this order of elimination fills nothing else in.
        step = splu(hessian.tocsc(), permc_spec="NATURAL", diag_pivot_thresh=0).solve(excess)
        tried = dual(multipliers - step)
        if tried[0] <= value - 0.1 * (step @ excess) + noise:
            multipliers, (value, chances, excess) = multipliers - step, tried
            damping = max(damping / 5, _LEAST_DAMPING)
        else:
            damping *= 10
    return None
