"""How much of each column is exact, broadened or withheld, as far as its released cells show."""

from typing import NamedTuple

import numpy as np
import polars as pl

from cohortveil.cohort import Column
from cohortveil.releases.draft import TableDraft
from cohortveil.text.notation import ANY

_RANGE = r"^\[.+, .+[\])]$"


class Exactness(NamedTuple):
    """Shares of the cells. A blank is exact."""

    exact: float
    broadened: float
    withheld: float
    has_means: bool = False
    """Whether some of what looks exact is a mean or a mode."""

    @classmethod
    def of(cls, column: Column, texts: pl.Series, rows: np.ndarray, true: bool) -> "Exactness":
        """`rows` is how many released rows have each of the texts."""
        withheld = (texts == ANY).to_numpy()
        broad = (~texts.is_in(column.labels.implode()) if true else texts.str.contains(_RANGE)).to_numpy() & ~withheld
        exact, broadened, hidden = (
            float(rows[each].sum() / rows.sum()) for each in (~broad & ~withheld, broad, withheld)
        )
        return cls(exact, broadened, hidden, not true)


def measure_exactness(draft: TableDraft) -> dict[str, Exactness]:
    """For a release with facts: its quasi-identifiers and those."""
    found = {}
    for column in (*draft.table.quasi, *draft.table.facts) if draft.table.plan.has_facts and draft.table.rows else ():
        rewrite = draft.recoding.columns[column.name]
        rows = np.bincount(draft.rows if rewrite.at is None else rewrite.at[draft.rows], minlength=len(rewrite.texts))
        found[column.name] = Exactness.of(column, rewrite.texts, rows, rewrite.true)
    return found
