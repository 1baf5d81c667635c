"""`assess`: who can be singled out."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

from cohortveil.cohort import Cohort, Ints, bands_of, rank_labels
from cohortveil.reading.cohort import open_source, read_cohort
from cohortveil.reading.table import read_table
from cohortveil.releases.reassessing import group_column, in_a_release, is_like_a_release, read_as_released
from cohortveil.risk.assess import assess_patients, assess_table
from cohortveil.risk.joined import add_joined_risk
from cohortveil.risk.known import with_known
from cohortveil.risk.population import measure_population
from cohortveil.risk.results import Assessment
from cohortveil.risk.shown import show_cohort
from cohortveil.risk.weights import read_weights
from cohortveil.runtime import BadInput, announce
from cohortveil.runtime.engine import Engine, runs_on_spark
from cohortveil.screening.screen import list_twin_notes
from cohortveil.spec import FIRST, Plan
from cohortveil.spec.spec import SpecLike, as_spec


def assess(data: Any, spec: SpecLike, *, engine: Engine | None = None, master: str | None = None) -> Assessment:
    """Who can be singled out by the spec's quasi-identifiers, overall, by subgroup, in any [population] and joined."""
    settings = as_spec(spec)
    if runs_on_spark(data, engine, master):
        from cohortveil.spark import jobs as on_spark

        return on_spark.assess(data, settings, master)
    plan = Plan.of(settings)
    if in_a_release(data):
        table, groups = read_table(*read_as_released(data, plan.first)), group_column(data, plan.first)
        return _assess(Cohort({FIRST: table}), rank_labels(table.cells[groups]) if groups else None)
    cohort = _read_original_or_release(data, plan.with_first(plan.first.model_copy(update={"consent": None})))
    found = add_joined_risk(_assess(cohort), cohort)
    return replace(found, notes=(*found.notes, *list_twin_notes(cohort)))


def _read_original_or_release(data: Any, plan: Plan) -> Cohort:
    """A release that has left its folder is known by its cells, which the plan for the original cannot read."""
    try:
        return read_cohort(open_source(data, plan), plan)[0]
    except BadInput:
        with suppress(BadInput):
            if is_like_a_release(table := read_table(*read_as_released(data, plan.first)), plan.first):
                return Cohort({FIRST: table})
        raise


def _assess(cohort: Cohort, hiding: Ints | None = None) -> Assessment:
    announce("Measuring risk")
    table, shown = cohort.first, show_cohort(cohort)
    bands = [bands_of(table, column) for column in table.quasi]
    if hiding is not None:  # The sensitive values are then no row's own.
        shown[0] = shown[0]._replace(cells=table.cells.drop(*table.plan.roles.sensitive))
    found = assess_patients(cohort, bands) if table.plan.whole_patients else assess_table(table, bands, hiding)
    found = with_known(found, shown, bands)
    if (population := table.plan.population) is None:
        return found
    return replace(found, population=measure_population(table, population, read_weights(table, population)))
