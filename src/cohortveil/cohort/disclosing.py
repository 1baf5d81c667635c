"""Which of a sensitive column's values give something away when a whole class shares one."""

import numpy as np

from cohortveil.cohort.column import Column
from cohortveil.spec import ColumnSpec
from cohortveil.text.identity import value_keys

_RARE = 0.25


def resolve_disclosing(column: Column, settings: ColumnSpec) -> tuple[str, ...] | None:
    """The values for the resolved spec; None stands for all.

    Of a 0/1 column, 1 alone discloses where it is a rare flag: a class with no HIV tells nothing. Elsewhere 0 may be
    the secret, as under "alive", so both do.
    """
    if (listed := settings.disclosing) is not None:
        keys = value_keys(listed)
        present = {keys[text] for text in listed if column.among((text,)).any()}
        return tuple(text for text in listed if column.among((text,)).any() or keys[text] not in present)
    if not column.known or not (column.among(("0", "1")) | np.isnan(column.values)).all():
        return None
    return ("1",) if column.counts[column.among(("1",))].sum() <= _RARE * column.known else ("0", "1")
