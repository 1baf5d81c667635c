"""A toy method: every quasi-identifier becomes a star."""

import numpy as np
from toy_guarantee import Blanked

from cohortveil.grouping import Groups, Recoding
from cohortveil.grouping.recode import exact_or_any
from cohortveil.methods.base import Method, Options


def write_stars(table, options, randomness):
    """A column that holds one value throughout stays, which its guarantee does not allow."""
    everyone = Groups(np.zeros(table.rows, np.int64))
    return Recoding(everyone, {column.name: exact_or_any(column, everyone) for column in table.quasi})


STARS = Method(
    "stars",
    write_stars,
    Options,
    meets=frozenset(),
    needs=None,
    guarantee=Blanked(),
    description="Stars were written over them.",
    offer=("Only stars", "Nothing is left."),
)
