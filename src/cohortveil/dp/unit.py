"""Bounds what one person contributes."""

from functools import reduce
from operator import or_

import numpy as np

from cohortveil.cohort import Bools, Ints
from cohortveil.storage.cells import Cells


def cap_rows(person: Ints, most: int) -> Ints:
    """At most so many of each person's rows, drawn at random, in the table's order.

    The draw is not noise: a guarantee holds whichever rows it picks. It is never seeded, because with a fixed stream
    one person's presence would change which rows the others keep.
    """
    order = np.lexsort((np.random.default_rng().random(len(person)), person))
    return np.sort(order[places_in_runs(person[order]) < most])


def find_occupied(cells: Cells) -> Bools:
    """The rows that hold anything. Whether the reader keeps empty ones depends on the others, so they never count."""
    return reduce(or_, (column.str.strip_chars() != "" for column in cells)).to_numpy()


def places_in_runs(ordered: Ints) -> Ints:
    """For sorted labels, how many equal ones come before each."""
    return np.arange(len(ordered)) - np.searchsorted(ordered, ordered)
