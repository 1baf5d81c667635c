"""Plain noise, as in the survey of Gál et al. It is not differential privacy."""

import numpy as np
from pydantic import Field

from cohortveil.cohort import Column, Table
from cohortveil.grouping import Groups, Recoding, Rewrite, untouched
from cohortveil.guarantees.noise import PLAIN_NOISE
from cohortveil.methods.base import Method, Options, Randomness
from cohortveil.spec import Number


class NoiseOptions(Options):
    scale: Number = Field(default=0.25, gt=0, le=100)
    """The noise, in standard deviations of each column."""


def noise(table: Table, options: NoiseOptions, randomness: Randomness) -> Recoding:
    """Add normal noise to each quasi-identifier that is a number, a date or an ordinal, unless it is truthful.

    Guarantees: nothing formal.
    Leaves open: the nearest row is often the right one, and categories, blanks and all other columns are exact.
    """
    noised = [c for c in table.quasi if c.ordered and c.varies and not table.plan.column(c.name).truthful]
    if not noised:
        raise table.plan.refuse(
            "method.name",
            "no quasi-identifier is a number, date or ordinal that noise may change.",
            "Choose another method.",
        )
    rewrites = {c.name: _add_noise(table, c, options.scale) if c in noised else untouched(c) for c in table.quasi}
    return Recoding(Groups(table.classes), rewrites)


def _add_noise(table: Table, column: Column, scale: float) -> Rewrite:
    # Never seeded: whoever knew the seed could subtract the noise.
    values = column.numbers + np.random.default_rng().normal(0, scale * np.nanstd(column.numbers), table.rows)
    if column.decimals is not None:
        values = np.round(values, column.decimals)
    bounds = table.plan.column(column.name).number_bounds
    bounds = (0, np.nanmax(column.values)) if column.kind == "ordinal" else bounds
    values = np.clip(values, *bounds) if bounds and column.kind != "date" else values
    change = (
        f"The true value plus normal noise of {scale:g} times the column's standard deviation. Spread is overstated."
    )
    return Rewrite(column.write(values), change, values)


NOISE = Method(
    "noise",
    noise,
    NoiseOptions,
    meets=frozenset(),
    needs=None,
    guarantee=PLAIN_NOISE,
    writes_labels=False,
    description="Random amounts were added to the quasi-identifiers that are numbers, dates or ranks.",
    offer=("Plain noise", "Numbers and dates get random amounts added. It has no formal guarantee."),
)
