"""Checks a draft's written files on this machine, and measures what it cost."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache

import numpy as np

from cohortveil.cohort import Bands, Cohort, Ints, Table, bands_of, rank_labels
from cohortveil.folder.layout import shared_file
from cohortveil.grouping import Recoding, written_classes
from cohortveil.grouping.contradictions import count_broken_relations
from cohortveil.guarantees.base import Guarantee
from cohortveil.guarantees.measure import Measured, MeasuredTable
from cohortveil.methods import guarantee_of
from cohortveil.releases.absences import with_series
from cohortveil.releases.damage import with_damage
from cohortveil.releases.draft import Draft, TableDraft
from cohortveil.releases.merging import merge_summaries
from cohortveil.releases.released_table import read_released, show_release
from cohortveil.releases.removals import with_removals
from cohortveil.releases.results import Contradiction, Summary
from cohortveil.releases.summary import Findings, require_holding, sum_up
from cohortveil.releases.value_labels import list_value_labels
from cohortveil.risk.assess import assess_patients, assess_table
from cohortveil.risk.known import with_known
from cohortveil.risk.population import measure_population
from cohortveil.risk.results import Assessment
from cohortveil.risk.shown import show_cohort
from cohortveil.risk.weights import read_weights
from cohortveil.runtime import announce, quoted
from cohortveil.runtime.threads import run_together
from cohortveil.screening.globs import warn_of_identifiers
from cohortveil.spec import FIRST
from cohortveil.storage.blocks import Read, sha256
from cohortveil.utility.costs import cost_subgroups, costs_of
from cohortveil.utility.falsified import Falsified, find_falsified
from cohortveil.utility.information import measure_columns
from cohortveil.utility.results import SubgroupCost, Utility
from cohortveil.utility.survey import survey_measures, synthetic_measures
from cohortveil.utility.usefulness import measure_usefulness


def summarize(draft: Draft, read: Read | None = None) -> tuple[Summary, Measured]:
    """The summary and the data, both from the bytes that were written. Raises `RuleNotMet` if those fail the rule.

    `read` gives those bytes, unless they are the draft's own.
    """
    announce("Checking the written file")

    @cache
    def check() -> Measured:
        require_holding((measured := draft.measure(read)).checks)
        return measured

    found: dict[str, tuple[Summary, Table]] = {}
    for name in draft.tables:
        patients = found[FIRST][0] if found and draft.plan.whole_patients else None
        found[name] = _summarize(draft, name, read or draft.files.__getitem__, check, patients)
    summary = with_removals(merge_summaries(draft, found, check()), draft)
    if draft.continued:
        summary = with_series(summary, draft.continued, check().tables[FIRST].data[draft.plan.first.roles.person or ""])
    return _add_consent(with_damage(summary), draft), check()


def _add_consent(summary: Summary, draft: Draft) -> Summary:
    """The bands of a column that was cut are not named."""
    if not (consent := draft.consent.summary):
        return summary
    cut = draft.first.recoding.decided.get("columns", {})
    return replace(
        summary,
        consent=replace(consent, subgroups=tuple(band for band in consent.subgroups if band.column not in cut)),
        guarantee=replace(summary.guarantee, limits=(*summary.guarantee.limits, *draft.consent.limits)),
    )


def _summarize(
    release: Draft, name: str, read: Read, check: Callable[[], Measured], patients: Summary | None
) -> tuple[Summary, Table]:
    """One table's summary, and the table as its reader sees it. The risk of whole `patients` is measured once."""
    draft, guarantee = release.tables[name], release.guarantee
    whole, table, recoding = draft.whole, draft.table, draft.recoding
    # The bands of a column that was cut or moved would name the very dates and ZIP codes that the release hides.
    cut = recoding.decided.get("columns", {})
    bands = [bands_of(whole, column) for column in whole.quasi if column.name not in (*cut, *draft.plan.dates)]

    def assess_before() -> Assessment:
        if patients:
            return patients.before
        cohort = Cohort({n: each.whole for n, each in release.tables.items()})
        found = assess_patients(cohort, bands) if release.plan.whole_patients else assess_table(whole, bands)
        return with_known(found, show_cohort(cohort), bands) if name == FIRST else found

    (measured, released, after), before, (losses, utility, fairness, falsified) = run_together(
        lambda: (check().tables[name], table, patients.after) if patients else _after(release, name, check(), bands),
        assess_before,
        lambda: _costs(draft, bands),
        rows=sum(each.whole.rows for each in release.tables.values()),
    )
    before, after = with_population(before, after, whole, draft.sample, recoding, guarantee)
    broken = () if guarantee.synthetic else count_broken_relations(table, recoding)
    found = Findings(
        table=table,
        plan=draft.plan,
        changes=recoding.changes,
        formulas=draft.formulas,
        checks=measured.checks,
        figures=measured.figures,
        before=before,
        after=after,
        losses=losses,
        utility=utility,
        fairness=fairness,
        falsified=falsified,
        bits={} if guarantee.synthetic else measure_columns(whole, draft.sample, recoding, table),
        homogeneous=measured.crowds.homogeneous if measured.crowds else 0,
        contradictions=tuple(Contradiction(*each) for each in broken),
        suppressed_rows=0 if guarantee.synthetic else table.rows - len(draft.rows),
        suppressed_people=0 if guarantee.synthetic else table.people_among(~recoding.groups.kept),
        sha256=sha256(read(shared_file(draft.plan))),
        seeded=release.seed is not None,
        linked=() if draft.plan.join_keys else measured.linked,  # The joins tell of histories better.
        accounts=recoding.accounts,
        method_figures=recoding.figures,
        notes=(*recoding.notes, *_warnings(draft)),
    )
    return sum_up(found), released


def _after(release: Draft, name: str, every: Measured, bands: list[Bands]) -> tuple[MeasuredTable, Table, Assessment]:
    draft, measured = release.tables[name], every.tables[name]
    guarantee = guarantee_of(draft.plan)
    released = read_released(measured.whole, draft.plan, draft.table, None if guarantee.synthetic else draft.rows)
    bands = [] if guarantee.synthetic else bands  # Made-up rows belong to no band of real patients.
    groups = rank_labels(measured.whole[guarantee.group_column]) if guarantee.group_column else None
    origin = draft.rows if draft.table is draft.whole else draft.sample[draft.rows]
    bands = [column.take(origin, released) for column in bands]
    if every.patients:
        others = ((n, own) for n, own in release.tables.items() if n != FIRST and own.table.rows)
        tables = {n: read_released(every.tables[n].whole, own.plan, own.table, own.rows) for n, own in others}
        found = assess_patients(Cohort({FIRST: released, **tables}), bands)
    else:
        found = assess_table(released, bands, groups)
    found = with_known(found, show_release(every, release.plan), bands) if name == FIRST else found
    return measured, released, found if guarantee.counts_apply else replace(found, context=None, overall_risk=None)


def _costs(
    draft: TableDraft, bands: list[Bands]
) -> tuple[list[float], Utility, tuple[SubgroupCost, ...], dict[str, Falsified]]:
    table, recoding = draft.table, draft.recoding
    if guarantee_of(draft.plan).synthetic:
        return [], synthetic_measures(table, recoding), (), {}
    if not (table.quasi and table.rows):
        return [], Utility((), None, None, 1.0, None, None), (), {}
    sampled = bands if table is draft.whole else [column.take(draft.sample, table) for column in bands]
    costs = costs_of(table, recoding, sampled)
    utility = survey_measures(table, costs.survey, measure_usefulness(table, recoding))
    fairness = cost_subgroups(table, costs, sampled)
    return costs.losses.tolist(), utility, fairness, find_falsified(table, costs.survey, fairness)


def _warnings(draft: TableDraft) -> Iterator[str]:
    if labelled := list_value_labels(draft, draft.plan.privacy.k):
        yield f"The dictionary labels the codes of {quoted(labelled)}; output.value_labels = false prevents that."
    yield from warn_of_identifiers(draft.table.cells.drop(*draft.recoding.columns), draft.plan)


def with_population(
    before: Assessment, after: Assessment, whole: Table, sample: Ints, recoding: Recoding, guarantee: Guarantee
) -> tuple[Assessment, Assessment]:
    if (settings := whole.plan.population) is None:
        return before, after
    weights = read_weights(whole, settings)
    before = replace(before, population=measure_population(whole, settings, weights))
    if guarantee.covers_file or not guarantee.counts_apply:  # A class is then no set of patients who really are alike.
        return before, after
    kept = np.flatnonzero(recoding.groups.kept)
    classes = written_classes(whole.take(sample), recoding).labels[kept]
    weights = weights and replace(weights, of_row=weights.of_row[sample[kept]])
    return before, replace(after, population=measure_population(whole.take(sample[kept]), settings, weights, classes))
