"""Which rows and dates a release leaves out, and what its exact intervals give away."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations

import numpy as np

from cohortveil.cohort import combine
from cohortveil.cohort.codes import rank_values, unpack
from cohortveil.cohort.people import count_people
from cohortveil.grouping import written_classes
from cohortveil.guarantees.attackers import say_people
from cohortveil.methods.time.events import find_earliest, read_moved
from cohortveil.methods.time.span import as_date
from cohortveil.releases.draft import Draft
from cohortveil.releases.results import Summary, TableRows, Timing
from cohortveil.risk.shown import name_histories
from cohortveil.spec import FIRST
from cohortveil.spec.plan import LINKING_ACTIONS
from cohortveil.text.mask import roughly

_WHY = {
    "truncated": "near the extract's ends, where their dates would give the shift",
    "shortened": "so that no patient stands out by how many she has",
    "waiting": "until enough patients share them",
    "withheld": "as too few patients now share them",
}


def with_removals(summary: Summary, draft: Draft) -> Summary:
    tables = tuple(_count_rows(draft, name) for name in draft.tables)
    first, sampled = draft.first, draft.left.removed[FIRST]["unsampled"]
    summary = replace(
        summary,
        tables=tables,
        unsampled_rows=sampled,
        removed_rows=sum(sum(table.removed.values()) for table in tables),
        removed_people=first.whole.people - first.table.people - draft.left.undrawn,
        time=_time(draft),
    )
    limits = (
        *_say_intervals(summary, any(own.dated_facts for own in draft.plan.tables.values())),
        *_say_shared_keys(draft),
        *summary.guarantee.limits,
        *say_removed(summary),
    )
    return replace(summary, guarantee=replace(summary.guarantee, limits=limits))


def say_removed(summary: Summary) -> Iterator[str]:
    """Counts are masked, as these get forwarded."""
    for reason, why in _WHY.items():
        if counts := [f"{roughly(n)} of {t.file}" for t in summary.tables if (n := t.removed.get(reason))]:
            yield f"Rows left out {why}: {'; '.join(counts)}."
    if summary.removed_people:
        yield f"Patients who are in no table for those reasons: {roughly(summary.removed_people)}."


def _count_rows(draft: Draft, name: str) -> TableRows:
    own, kept = draft.tables[name], draft.tables[name].recoding.groups.kept
    links = [link for link in draft.left.cohort.links if link.table == name and link.column in own.plan.join_keys]
    joins = (
        {FIRST: own.plan.roles.person or ""}
        if name != FIRST and draft.first.table.rows == draft.first.table.people
        else {}
    )
    return TableRows(
        name,
        own.whole.rows,
        len(own.rows) if draft.plan.has_joins or not draft.guarantee.synthetic else 0,
        own.table.people_among(kept) if not draft.guarantee.synthetic else 0,
        {reason: rows for reason, rows in draft.left.removed[name].items() if reason in _WHY},
        joins | {link.parent: link.column for link in links if link.parent != name},
        own.plan.csv,
    )


def _time(draft: Draft) -> Timing | None:
    if (action := draft.plan.time_action) is None:
        return None
    span = draft.moved.span
    start, end = (as_date(day).isoformat() for day in span[:2]) if span else (None, None)
    return Timing(action, start, end, draft.moved.blanked, _count_singled_out(draft), draft.moved.too_early)


def _count_singled_out(draft: Draft) -> int | None:
    """By the days between two dates of a row, from her first event to any other, or between two that follow each other.

    Where nothing links her rows, each is seen alone.
    """
    cohort, linked = draft.left.cohort, draft.plan.first.links_people
    shown, events, intervals = [], [], []
    for name, own in draft.tables.items():
        rows = np.flatnonzero(own.recoding.groups.kept)
        units = cohort.owners[name][rows] if linked else rows
        days = [read_moved(own.table, column)[rows] for column in own.plan.dates if column in own.plan.roles.keep]
        events += [(units, each) for each in days]
        intervals += [(units, one - other) for one, other in combinations(days, 2)]
        intervals += [(units, each) for each in days if draft.plan.time_action == "days"]
        if own.table.quasi and len(rows):
            shown.append((units, written_classes(own.table, own.recoding).labels[rows]))
    if not events:
        return None
    count = cohort.people if linked else draft.first.table.rows
    whose, days_of_all = (np.concatenate(each) for each in zip(*events, strict=True))
    order = np.lexsort((days_of_all, whose))
    whose, ordered = whose[order], days_of_all[order]
    intervals.append((whose, ordered - find_earliest(count, events)[whose]))
    intervals.append((whose[1:], np.where(np.diff(whose) == 0, np.diff(ordered), np.nan)))
    classes = combine(name_histories(units, labels, count) for units, labels in shown)
    person, alone = np.arange(count) if linked else draft.first.table.person, np.zeros(cohort.people, bool)
    for units, lengths in intervals:
        units, crowd = units[known := ~np.isnan(lengths)], rank_values(lengths[known])[0]
        crowd = combine([classes[units], crowd])
        alone[person[units[count_people(crowd, person[units])[crowd] == 1]]] = True
    return int(alone.sum())


def _say_intervals(summary: Summary, as_facts: bool) -> Iterator[str]:
    if summary.time and summary.time.too_early:
        yield f"Required dates that now precede an event which they followed: {roughly(summary.time.too_early)}."
    if summary.time and summary.time.action == "days":
        yield (
            "Someone who knows when the extract ends can guess the calendar of a patient who comes often, and more "
            'closely with each refresh. action = "shift" prevents that.'
        )
    if summary.time and (alone := summary.time.singled_out) is not None:
        yield (
            "Intervals between kept dates are exact. One interval, with the quasi-identifiers, singles out "
            f"{say_people(alone, summary.after)}. Under facts, no single interval would."
        )

    elif summary.time and as_facts:
        yield "Someone who knows the days of several of a patient's events knows several facts, and may well find her."


def _say_shared_keys(draft: Draft) -> Iterator[str]:
    for own in draft.tables.values() if draft.plan.whole_patients else ():
        for name in (name for name in own.plan.roles.identifier if own.plan.column(name).action in LINKING_ACTIONS):
            texts, at = own.recoding.columns[name].coded.distinct()
            if (own.table.count_people(unpack(at), len(texts))[(texts != "").to_numpy()] > 1).any():
                yield (
                    f'"{own.plan.qualify(name)}" shows which patients share a value, such as a doctor or a household. '
                    "The promise does not cover that."
                )
