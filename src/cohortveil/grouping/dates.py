"""Moves classes' mean dates no further than it takes to keep every row's dates in order."""

from collections.abc import Mapping, Sequence

import numpy as np

from cohortveil.cohort import Column, Floats
from cohortveil.grouping.partition import Groups
from cohortveil.grouping.relations import find_orders


def fit_dates(
    dates: Sequence[Column], groups: Groups, means: Mapping[str, Floats], quasi: Sequence[str]
) -> dict[str, Floats]:
    """Each group's date in each column that has `means`; NaN where no one date fits all of its rows.

    A date stays within its group's true ones, so it also fits any true range or label of another quasi-identifier.
    """
    orders, fitted = list(find_orders(dates, means)), dict[str, Floats]()

    def bound(other: Column, extreme: np.ufunc) -> Floats:
        """The other column's limit on each group, as it will be released; NaN for none."""
        if other.name in quasi:
            return fitted.get(other.name, np.full(groups.count, np.nan))
        return extreme.reduceat(other.numbers[groups.order], groups.starts[:-1])

    for column in (column for column in dates if column.name in means):
        low, high = np.full(groups.count, -np.inf), np.full(groups.count, np.inf)
        for order in orders:
            if order.later is column:
                low = np.fmax(low, order.earliest(bound(order.earlier, np.fmax)))
            elif order.earlier is column:
                high = np.fmin(high, order.latest(bound(order.later, np.fmin)))
        fitted[column.name] = np.where(low <= high, np.clip(means[column.name], low, high), np.nan)
    return fitted
