"""Holds a release against a limit on population risk, from the weights of its rows."""

import polars as pl

from cohortveil.check.read import parse
from cohortveil.check.results import Check
from cohortveil.folder.layout import WEIGHTS
from cohortveil.runtime import RuleNotMet
from cohortveil.spec import TablePlan
from cohortveil.storage.blocks import Read

RULE = "max_population_risk"


def check(read: Read, plan: TablePlan, classes: pl.Series, person: pl.Series) -> list[Check]:
    if (limit := plan.privacy.max_population_risk) is None or plan.population is None:
        return []
    weights = parse(read(WEIGHTS), WEIGHTS).frame().to_series().cast(pl.Float64, strict=False)
    if len(weights) != len(classes) or not (weights.is_finite() & (weights >= 1)).fill_null(False).all():
        raise RuleNotMet("is damaged.", where=WEIGHTS)
    people = pl.DataFrame({"class": classes, "person": person, "weight": weights}).group_by("class", "person").mean()
    sizes = people.group_by("class").agg(f=pl.len().cast(pl.Float64), total=pl.col("weight").sum())
    f, total = pl.col("f"), pl.col("total")
    odds, surprise = f / (total - f), (total / f).log()
    expected = (
        pl.when(f > total * (1 - 1e-6))
        .then(1 / f)
        .when(f == 1)
        .then(odds * surprise)
        .when(f == 2)
        .then(odds - odds**2 * surprise)
        .otherwise(f / (total * (f - 1) + f))
    )
    worst = float(sizes.select((1 / total if plan.population.table else expected).max()).item())
    words = (
        f"Going by the population's {plan.population.basis}, someone who does not know who is in the table matches "
        f"no row with a chance above {limit:g}."
    )
    return [Check(RULE, limit, worst, worst <= limit * (1 + 1e-9), words)]
