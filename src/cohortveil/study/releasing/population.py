"""Population risk in a release: as its rule, and as figures before and after."""

from dataclasses import replace
from math import ceil
from typing import Any

import numpy as np
import polars as pl

from cohortveil.core.errors import BadInput, RuleNotMet
from cohortveil.core.population import WEIGHTS
from cohortveil.core.results import Assessment
from cohortveil.core.spec import locate
from cohortveil.groups.loss import written_classes
from cohortveil.groups.recode import Recoding
from cohortveil.methods.base import Chance, Method, Options, with_least_k
from cohortveil.risk.population import individual_risk, population_risk
from cohortveil.risk.weights import read_weights
from cohortveil.table.codes import Floats, Ints
from cohortveil.table.table import Table

_TRUE_CLASSES = ("k-anonymity", "anatomy", "safe-harbor")
"""The kinds of release in which a class is a set of patients who really are alike."""


def run_within_population_risk(
    method: Method[Any], whole: Table, sample: Ints, table: Table, options: Options, chance: Chance
) -> Recoding:
    """Runs the method on the sample, with the least k found to keep every row under `max_population_risk`."""
    if (weights := _weights(whole)) is None or (limit := table.spec.privacy.max_population_risk) is None:
        return method.run(table, options, chance)
    if method.kind != "k-anonymity" or "k" not in method.meets:
        raise BadInput(
            f'the method "{method.name}" cannot enforce "max_population_risk".',
            where=locate(table.spec, "privacy"),
            remedy="Remove that from the spec, or choose a method that forms classes of k.",
        )

    exact = bool(table.spec.population and table.spec.population.table)

    def passes(found: Recoding) -> bool:
        kept = np.flatnonzero(found.groups.kept)
        classes = written_classes(table, found).labels[kept]
        return individual_risk(table.take(kept), classes, weights[sample[kept]], exact).max() <= limit * (1 + 1e-10)

    enough = min(ceil(1 / limit), table.people)  # No risk is above 1/k.
    found, met = with_least_k(table, lambda raised: method.run(raised, options, chance), passes, enough, doubling=True)
    if not met:
        raise RuleNotMet(
            f"Even as one class, the table has a population risk above {limit:g}.", remedy="Raise max_population_risk."
        )
    return found


def population_files(whole: Table, sample: Ints, rows: Ints) -> dict[str, bytes]:
    """What the checker needs of the population, for these rows of the sample in their released order."""
    if whole.spec.privacy.max_population_risk is None or (weights := _weights(whole)) is None:
        return {}
    return {WEIGHTS: pl.DataFrame({"weight": weights[sample[rows]]}).write_csv().encode()}


def with_population(
    before: Assessment, after: Assessment, whole: Table, sample: Ints, recoding: Recoding, kind: str
) -> tuple[Assessment, Assessment]:
    if (settings := whole.spec.population) is None:
        return before, after
    weights = read_weights(whole, settings)
    before = replace(before, population=population_risk(whole, settings, weights))
    if kind not in _TRUE_CLASSES:
        return before, after
    kept = np.flatnonzero(recoding.groups.kept)
    classes = written_classes(whole.take(sample), recoding).labels[kept]
    weights = weights and replace(weights, of_row=weights.of_row[sample[kept]])
    return before, replace(after, population=population_risk(whole.take(sample[kept]), settings, weights, classes))


def _weights(whole: Table) -> Floats | None:
    """Read before any long work, so that a fault in them stops it early."""
    settings = whole.spec.population
    weights = settings and read_weights(whole, settings)
    if whole.spec.privacy.max_population_risk and not weights:
        raise BadInput(
            "needs to know the population.",
            where=locate(whole.spec, "privacy.max_population_risk"),
            remedy="Add [population] with a fraction, a weight or a table.",
        )
    return weights.of_row if weights else None
