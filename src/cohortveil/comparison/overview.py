"""A candidate's figures on the whole table: risk, loss, who paid, and a researcher's conclusions."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from cohortveil.cohort import Bools, Floats, Ints
from cohortveil.comparison.data_set import DataSet
from cohortveil.comparison.facts import measure_crowds, measure_information, show
from cohortveil.comparison.grid import Setting, wanted_kind
from cohortveil.comparison.results import Burden, Candidate
from cohortveil.comparison.study import Study
from cohortveil.grouping import column_losses, released_values
from cohortveil.releases.results import Summary
from cohortveil.risk.assess import assess_table
from cohortveil.risk.known import with_known
from cohortveil.spec import THRESHOLDS
from cohortveil.utility.divergence import smooth

_TOP = THRESHOLDS[-1]


def survey_candidate(
    study: Study, setting: Setting, data_set: DataSet, summary: Summary | None, without: str
) -> Candidate:
    """`summary` is the release's own, whose rule the checker found true; None for the original."""
    kept = data_set.kept(without)
    sheet, table = data_set.literal, data_set.table
    if not kept.all():
        sheet, table = sheet.take(kept), table.take(np.flatnonzero(kept))
    origin, sizes = sheet.origin, table.count_people(table.classes)[table.classes]
    bands = [] if origin is None else [column.take(origin, table) for column in study.bands]
    risk = summary.after if summary and kept.all() else assess_table(table, bands)
    if not setting.spec and kept.all():
        risk = with_known(risk, [show(table)], bands)
    if origin is None:
        loss, burdens = None, [_count_burden(study, *subgroup) for subgroup in study.subgroups]
    else:
        losses, exposed = _losses(study, data_set, origin), _flags(study, origin[data_set.vulnerable[_TOP][kept]])
        loss, burdens = float(np.nansum(losses)), list(_burdens(study, exposed, _flags(study, origin), losses))
    privacy = setting.spec and setting.spec.privacy
    guarantee = (data_set.verdict or summary.guarantee) if summary and not without else None
    return Candidate(
        name=setting.name_without(without),
        method=setting.method,
        data=("FA" if setting.spec else "OR") + ("-NV" if without else ""),
        without=without or None,
        k=privacy.k if privacy else None,
        epsilon=privacy.epsilon if privacy else None,
        meets_rule=setting.as_strict and guarantee is not None and guarantee.kind == wanted_kind(study.table.plan),
        guarantee=guarantee,
        risk=risk,
        loss=summary.loss if summary and kept.all() else loss,
        share_meeting_k=float((sizes >= study.k).sum() / max(study.table.rows, table.rows)),
        subgroups=tuple(burdens),
        conclusions=study.analyst(sheet),
        shares=tuple(smooth(study.watched.counts(sheet)).tolist()) if study.watched else (),
        knows=privacy.knows if privacy else None,
        information_kept=None if origin is None else measure_information(study.table, table, origin),
        with_facts=measure_crowds(study.table, table, study.k) if study.table.facts and origin is not None else (),
    )


def _flags(study: Study, rows: Ints) -> Bools:
    return np.bincount(rows, minlength=study.table.rows) > 0


def _losses(study: Study, data_set: DataSet, origin: Ints) -> Floats:
    """Each input row's part of the loss; NaN for one that a method's own sample left out."""
    table, sample = study.table, np.arange(study.table.rows)
    if draft := data_set.draft:
        table, sample = draft.first.table, draft.first.sample
    values = released_values(table, draft.first.recoding) if draft else [column.numbers for column in table.quasi]
    losses = np.full(study.table.rows, np.nan)
    losses[sample] = np.mean(column_losses(table, values, _flags(study, origin)[sample]), axis=0)
    return losses


def _count_burden(study: Study, column: str, band: str) -> Burden:
    rows = study.subgroups[column, band]
    return Burden(column, band, int(rows.sum()), int((rows & study.vulnerable[_TOP]).sum()))


def _burdens(study: Study, exposed: Bools, released: Bools, losses: Floats) -> Iterator[Burden]:
    scored = ~np.isnan(losses)
    for subgroup, rows in study.subgroups.items():
        burden, after = _count_burden(study, *subgroup), int((rows & exposed).sum())
        yield replace(
            burden,
            at_risk=after,
            decrease_percent=100 * (1 - after / burden.at_risk_before) if burden.at_risk_before else None,
            loss=float(losses[rows & scored].mean() * scored.sum()) if (rows & scored).any() else None,
            left_out_rows=int((rows & ~released).sum()),
        )
