"""Looks at what the tables would release as written, before any method runs."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import permutations

from cohortveil.cohort import Cohort, Table, rank_labels
from cohortveil.grouping import Recoding, written_classes
from cohortveil.methods import guarantee_of
from cohortveil.screening.globs import refuse_identifiers_kept_by_glob
from cohortveil.screening.twins import Exposure, Twin, find_twins, note_twins, refuse_twins
from cohortveil.spec import FIRST
from cohortveil.spec.plan import LINKING_ACTIONS
from cohortveil.spec.time import TIME_ACTIONS
from cohortveil.text.notation import fold_label

_FEW_PEOPLE = 50
_SPARED = 1000.0
_DISGUISES = (*LINKING_ACTIONS, *TIME_ACTIONS)


def screen(cohort: Cohort) -> list[Twin]:
    """Raises `BadInput` if a release of it would give too much away.

    Among very few people a match is weak evidence. Such twins are returned, to be judged by the harm that they do.
    """
    _refuse_what_a_join_undoes(cohort)
    exposures, plan = _expose(cohort), cohort.first.plan
    for exposure in exposures.values():
        refuse_identifiers_kept_by_glob(exposure.table, indirect={*exposure.shown} - {*exposure.table.plan.roles.facts})
    found = find_twins(exposures)
    few = cohort.people < _FEW_PEOPLE and not plan.join_keys and guarantee_of(plan).forms_classes
    doubtful = [twin for twin in found[FIRST] if few and twin.original in exposures[FIRST].blurred]
    for name, twins in found.items():
        refuse_twins([twin for twin in twins if twin not in doubtful], cohort.tables[name].plan)
    return doubtful


def spare_originals(twins: Sequence[Twin], cohort: Cohort) -> Cohort:
    """Asks the method to blur other columns first: one that is left as it is cannot be given back."""
    plan = cohort.first.plan
    spared = {twin.original: plan.column(twin.original).model_copy(update={"weight": _SPARED}) for twin in twins}
    first = replace(cohort.first, plan=plan.with_columns(spared))
    return replace(cohort, tables={**cohort.tables, FIRST: first}) if twins else cohort


def refuse_harmful(twins: Sequence[Twin], table: Table, recoding: Recoding) -> None:
    """A twin does harm if it splits a class of the release."""
    if twins:
        classes = written_classes(table, recoding)
        refuse_twins([twin for twin in twins if classes.mixed(rank_labels(table.cells[twin.column])).any()], table.plan)


def list_twin_notes(cohort: Cohort) -> tuple[str, ...]:
    """What `screen` would refuse as giving a protected column back, for an assessment."""
    found, plans = find_twins(_expose(cohort)), cohort.plan.tables
    return tuple(plans[name].qualify(note, "{}: {}") for name in found for note in note_twins(found[name]))


def _expose(cohort: Cohort) -> dict[str, Exposure]:
    return {name: Exposure.of(table) for name, table in cohort.tables.items()}


def _refuse_what_a_join_undoes(cohort: Cohort) -> None:
    """A column that one table protects may not stand as written in another, under the same name.

    Two columns may share a name by chance, so one that is kept by name is let through, unless the other has an action.
    """
    for careful, careless in permutations(cohort.tables.values(), 2):
        roles = careful.plan.roles
        changed = {fold_label(n) for n, column in careful.plan.columns.items() if column.acts}
        hidden = {*map(fold_label, (*roles.quasi, *roles.facts, *roles.identifier))}
        hidden |= {fold_label(n) for n, column in careful.plan.columns.items() if column.pools_ends}
        # One true value beside its disguise undoes a shift or a pseudonym, and a class or a pool lets some through.
        disguised = {fold_label(n): c.action for n, c in careful.plan.columns.items() if c.action in _DISGUISES}
        shown = careless.plan.roles
        for column in (*shown.keep, *shown.sensitive, *shown.quasi):
            own, key = careless.plan.column(column), fold_label(column)
            as_written = not (own.action or own.pools_ends or column in (*shown.quasi, *shown.facts))
            exposed = as_written and key in changed | (hidden if column in careless.kept_by_glob else set())
            if exposed or disguised.get(key, own.action) != own.action:
                raise careless.plan.refuse(
                    "roles",
                    f'"{column}" would show true values, though {careful.origin.name} protects it.',
                    "Give it the same role and action in both, or list it under identifier to leave it out.",
                )
