"""A candidate's figures on the whole table: risk, loss, who paid, and a researcher's conclusions."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from cohortveil.core.comparison import Burden, Candidate
from cohortveil.core.results import THRESHOLDS, Summary
from cohortveil.groups.loss import column_losses, released_values
from cohortveil.risk.assess import assess_table
from cohortveil.study.comparing.grid import Setting, wanted_kind
from cohortveil.study.comparing.made import Made
from cohortveil.study.comparing.plan import Plan
from cohortveil.table.codes import Bools, Floats, Ints
from cohortveil.utility.divergence import smoothed

_TOP = THRESHOLDS[-1]


def overview(plan: Plan, setting: Setting, made: Made, summary: Summary | None, without: str) -> Candidate:
    """`summary` is the release's own, whose rule the checker found true; None for the original."""
    kept = made.kept(without)
    sheet, table = made.literal, made.table
    if not kept.all():
        sheet, table = sheet.take(kept), table.take(np.flatnonzero(kept))
    origin, sizes = sheet.origin, table.count_people(table.classes)[table.classes]
    bands = [] if origin is None else [column.take(origin, table) for column in plan.bands]
    risk = summary.after if summary and kept.all() else assess_table(table, bands)
    if origin is None:
        loss, burdens = None, [_unscored(plan, *subgroup) for subgroup in plan.subgroups]
    else:
        losses, exposed = _losses(plan, made, origin), _flags(plan, origin[made.vulnerable[_TOP][kept]])
        loss, burdens = float(np.nansum(losses)), list(_burdens(plan, exposed, _flags(plan, origin), losses))
    privacy = setting.spec and setting.spec.privacy
    guarantee = (made.promise or summary.guarantee) if summary and not without else None
    return Candidate(
        name=setting.name_without(without),
        method=setting.method,
        data=("FA" if setting.spec else "OR") + ("-NV" if without else ""),
        without=without or None,
        k=privacy.k if privacy else None,
        epsilon=privacy.epsilon if privacy else None,
        meets_rule=setting.as_strict and guarantee is not None and guarantee.kind == wanted_kind(plan.table.spec),
        guarantee=guarantee,
        risk=risk,
        loss=summary.loss if summary and kept.all() else loss,
        share_meeting_k=float((sizes >= plan.k).sum() / max(plan.table.rows, table.rows)),
        subgroups=tuple(burdens),
        conclusions=plan.analyst(sheet),
        shares=tuple(smoothed(plan.watched.counts(sheet)).tolist()) if plan.watched else (),
    )


def _flags(plan: Plan, rows: Ints) -> Bools:
    return np.bincount(rows, minlength=plan.table.rows) > 0


def _losses(plan: Plan, made: Made, origin: Ints) -> Floats:
    """Each input row's part of the loss; NaN for one that a method's own sample left out."""
    table, sample = (made.draft.table, made.draft.sample) if made.draft else (plan.table, np.arange(plan.table.rows))
    values = released_values(table, made.draft.recoding) if made.draft else [column.numbers for column in table.quasi]
    losses = np.full(plan.table.rows, np.nan)
    losses[sample] = np.mean(column_losses(table, values, _flags(plan, origin)[sample]), axis=0)
    return losses


def _unscored(plan: Plan, column: str, band: str) -> Burden:
    rows = plan.subgroups[column, band]
    return Burden(column, band, int(rows.sum()), int((rows & plan.vulnerable[_TOP]).sum()))


def _burdens(plan: Plan, exposed: Bools, released: Bools, losses: Floats) -> Iterator[Burden]:
    scored = ~np.isnan(losses)
    for subgroup, rows in plan.subgroups.items():
        burden, after = _unscored(plan, *subgroup), int((rows & exposed).sum())
        yield replace(
            burden,
            at_risk=after,
            decrease_percent=100 * (1 - after / burden.at_risk_before) if burden.at_risk_before else None,
            loss=float(losses[rows & scored].mean() * scored.sum()) if (rows & scored).any() else None,
            left_out_rows=int((rows & ~released).sum()),
        )
