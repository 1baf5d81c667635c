"""What classes give away about a sensitive column: the measures in the survey of Gál et al."""

import numpy as np

from cohortveil.core.results import Disclosure
from cohortveil.groups.partition import Groups
from cohortveil.groups.rule import disclosing
from cohortveil.table.column import Column, Floats, Ints, combine, row_with_each
from cohortveil.table.table import Table


def disclosure(table: Table, column: Column, classes: Ints) -> Disclosure | None:
    """Over the rows where the column is not blank; None if there are none."""
    known = column.codes != column.blank
    if not known.any():
        return None
    codes, groups = column.codes[known], Groups(combine([classes[known]]))
    cells = combine([groups.labels, codes])
    counts, row = np.bincount(cells), row_with_each(cells)
    group, code = groups.labels[row], codes[row]
    overall = np.bincount(codes) / len(codes)
    p, q = counts / groups.sizes[group], overall[code]
    entropies = np.bincount(group, -p * np.log2(p))
    conditional = float(entropies @ groups.sizes / len(codes))
    information = max(float(-(overall[overall > 0] * np.log2(overall[overall > 0])).sum()) - conditional, 0.0)
    telling = disclosing(table, column)[code] & (q < 1)
    lowest, highest = groups.extremes(codes)
    accuracy = float(np.maximum.reduceat(counts, np.flatnonzero(np.diff(group, prepend=-1))).sum() / len(codes))
    return Disclosure(
        column=column.name,
        conditional_entropy=conditional,
        leakage=1 - 2**-information,
        candidates=2**conditional,
        belief_distance=float(np.bincount(group, np.maximum(p - q, 0)).max()),
        log_odds_rise=None
        if (p[telling] == 1).any()
        else float((_logit(p[telling]) - _logit(q[telling])).max(initial=0)),
        skewness=float((p / q - 1)[telling].max(initial=0)),
        entropy_l=float(2 ** entropies.min()),
        e=float((column.values[highest] - column.values[lowest]).min()) if column.kind == "number" else None,
        guess_accuracy=accuracy,
        baseline_accuracy=float(overall.max()),
        breach=bool(accuracy > overall.max() + 1e-12),
    )


def _logit(share: Floats) -> Floats:
    return np.log(share / (1 - share))
