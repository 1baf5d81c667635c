"""`max_population_risk`, met by raising k."""

from math import ceil
from typing import Any

import numpy as np
import polars as pl

from cohortveil.cohort import Floats, Ints, Table
from cohortveil.folder.layout import WEIGHTS
from cohortveil.grouping import Recoding, written_classes
from cohortveil.methods.base import Method, Options, Randomness, with_least_k
from cohortveil.risk.population import individual_risk
from cohortveil.risk.weights import read_weights
from cohortveil.runtime import RuleNotMet


def run_within_population_risk(
    method: Method[Any], whole: Table, sample: Ints, table: Table, options: Options, randomness: Randomness
) -> Recoding:
    """Runs the method on the sample, with the least k found to keep every row under `max_population_risk`."""
    if (weights := _weights(whole)) is None or (limit := table.plan.privacy.max_population_risk) is None:
        return method.run(table, options, randomness)
    if not method.guarantee.forms_classes or "k" not in method.meets:
        raise table.plan.refuse(
            "privacy",
            f'the method "{method.name}" cannot enforce "max_population_risk".',
            "Remove that from the spec, or choose a method that forms classes of k.",
        )

    exact = bool(table.plan.population and table.plan.population.table)

    def passes(found: Recoding) -> bool:
        kept = np.flatnonzero(found.groups.kept)
        classes = written_classes(table, found).labels[kept]
        return individual_risk(table.take(kept), classes, weights[sample[kept]], exact).max() <= limit * (1 + 1e-10)

    enough = min(ceil(1 / limit), table.people)  # No risk is above 1/k.
    found, met = with_least_k(
        table, lambda raised: method.run(raised, options, randomness), passes, enough, doubling=True
    )
    if not met:
        raise RuleNotMet(
            f"Even as one class, the table has a population risk above {limit:g}.", remedy="Raise max_population_risk."
        )
    return found


def write_weights(whole: Table, sample: Ints, rows: Ints) -> dict[str, bytes]:
    """What the checker needs of the population, for these rows of the sample in their released order."""
    if whole.plan.privacy.max_population_risk is None or (weights := _weights(whole)) is None:
        return {}
    return {WEIGHTS: pl.DataFrame({"weight": weights[sample[rows]]}).write_csv().encode()}


def _weights(whole: Table) -> Floats | None:
    """Read before any long work, so that a fault in them stops it early."""
    settings = whole.plan.population
    weights = settings and read_weights(whole, settings)
    if whole.plan.privacy.max_population_risk and not weights:
        raise whole.plan.refuse(
            "privacy.max_population_risk",
            "needs to know the population.",
            "Add [population] with a fraction, a weight or a table.",
        )
    return weights.of_row if weights else None
