"""One summary for a cohort, from those of its tables."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import permutations

from cohortveil.check.results import JoinedRisk
from cohortveil.cohort import Cohort, Table
from cohortveil.guarantees.joins import list_joined_limits, state_joined
from cohortveil.guarantees.measure import Measured
from cohortveil.guarantees.patients import list_whole_limits, state_whole
from cohortveil.releases.draft import Draft
from cohortveil.releases.results import Summary
from cohortveil.risk.joined import add_joined_risk, measure_joins
from cohortveil.spec import FIRST
from cohortveil.text.notation import fold_label


def merge_summaries(draft: Draft, found: Mapping[str, tuple[Summary, Table]], measured: Measured) -> Summary:
    """`found` has each table's summary, and the table as its reader sees it. A linked column is `TABLE.COLUMN`."""
    each = [(draft.plan.tables[name], summary) for name, (summary, _) in found.items()]
    first = found[FIRST][0]
    columns = tuple(replace(c, name=plan.qualify(c.name)) for plan, own in each for c in own.columns)
    losses = [column.loss for column in columns if column.loss is not None]
    limits: dict[str, str] = {}
    for plan, own in each:
        limits |= {limit: plan.qualify(limit, "{csv}: {1}") for limit in own.guarantee.limits if limit not in limits}
    merged = replace(
        first,
        guarantee=replace(first.guarantee, checks=measured.checks, limits=tuple(limits.values())),
        loss=sum(losses) / len(losses) if losses else None,
        linked=measured.linked,
        columns=columns,
        fairness=tuple(replace(c, column=plan.qualify(c.column)) for plan, own in each for c in own.fairness),
        kept_by_glob=tuple(plan.qualify(name) for plan, own in each for name in own.kept_by_glob),
        notes=tuple(plan.qualify(note, "{}: {}") for plan, own in each for note in own.notes),
    )
    if measured.patients:
        verdict = replace(
            merged.guarantee, limits=(*list_whole_limits(draft.plan, first.after), *merged.guarantee.limits)
        )
        if draft.guarantee.protects(draft.plan.first):
            verdict = replace(verdict, statement=state_whole(draft.plan, first.after))
        return replace(merged, guarantee=verdict)
    if not measured.joined:
        return merged
    released = Cohort({name: table for name, (_, table) in found.items()})
    return _add_joins(merged, draft, measure_joins(released, measured.joined))


def _add_joins(summary: Summary, draft: Draft, joined: JoinedRisk) -> Summary:
    verdict, k = summary.guarantee, draft.plan.first.privacy.k or 1
    verdict = replace(
        verdict,
        statement=state_joined(k, joined) if k > 1 else verdict.statement,
        limits=(*list_joined_limits(joined), *_list_copied(draft), *verdict.limits),
    )
    before = add_joined_risk(summary.before, Cohort({name: part.whole for name, part in draft.tables.items()}))
    return replace(summary, guarantee=verdict, before=before, after=replace(summary.after, joined=joined))


def _list_copied(draft: Draft) -> Iterator[str]:
    for (name, careful), (other, careless) in permutations(draft.tables.items(), 2):
        hidden = {*map(fold_label, (*careful.plan.roles.quasi, *careful.plan.roles.identifier))}
        for column in (*careless.plan.roles.keep, *careless.plan.roles.sensitive):
            if fold_label(column) in hidden and column not in careless.recoding.columns:
                yield f'"{other}" has "{column}" as written. If "{name}" protects the same, a join undoes that.'
