"""How much of what the true cells tell is left in the released ones, in bits."""

import numpy as np

from cohortveil.cohort import Column, Floats, Ints, Table, combine
from cohortveil.grouping import Recoding
from cohortveil.runtime import parallel_map


def entropy(codes: Ints) -> float:
    shares = np.bincount(codes) / len(codes)
    return float(-(shares[shares > 0] * np.log2(shares[shares > 0])).sum())


def mutual_information(true: Ints, shown: Ints) -> float:
    return max(entropy(true) + entropy(shown) - entropy(combine([true, shown])), 0.0)


def tell_apart(true: Ints, shown: Ints) -> Floats:
    """For each row, the logarithm of the chance of its true code among the rows that show what it shows."""
    both = combine([true, shown])
    return np.log2(np.bincount(both)[both] / np.bincount(shown)[shown])


def measure_columns(
    whole: Table, sample: Ints, recoding: Recoding, table: Table | None = None
) -> dict[str, tuple[float, float]]:
    """For each quasi-identifier and fact, its bits and those that are kept. A row that is left out shows nothing.

    A date that was moved is measured as the method's `table` has it.
    """

    def measure(column: Column) -> tuple[float, float]:
        rewrite, shown = recoding.columns[column.name], np.zeros(whole.rows, np.int64)
        if table and table.rows and column.name in table.plan.dates:
            days = table.typed[column.name].codes
            return entropy(days), mutual_information(days, (rewrite.shown + 1) * recoding.groups.kept)
        shown[sample] = (rewrite.shown + 1) * recoding.groups.kept
        return entropy(column.codes), mutual_information(column.codes, shown)

    columns = [column for column in (*whole.quasi, *whole.facts) if column.name in recoding.columns]
    found = dict(zip((column.name for column in columns), parallel_map(measure, columns, whole.rows), strict=True))
    return {
        column.name: found.get(column.name) or (entropy(column.codes),) * 2 for column in (*whole.quasi, *whole.facts)
    }
