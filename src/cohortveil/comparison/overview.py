"""A candidate's figures on the whole table: risk, loss, who paid, and a researcher's conclusions."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from cohortveil.cohort import Bools, Floats
from cohortveil.comparison.costs import mark_released, measure_information, measure_losses
from cohortveil.comparison.data_set import DataSet
from cohortveil.comparison.exposure import assess, measure_crowds, size_classes, take_rows
from cohortveil.comparison.grid import Setting, wanted_kind
from cohortveil.comparison.results import Burden, Candidate
from cohortveil.comparison.study import Study
from cohortveil.risk.known import with_known
from cohortveil.risk.shown import show_cohort
from cohortveil.spec import THRESHOLDS
from cohortveil.utility.divergence import smooth
from cohortveil.utility.results import scale_loss

_TOP = THRESHOLDS[-1]


def survey_candidate(study: Study, setting: Setting, data_set: DataSet, without: str) -> Candidate:
    """A release that leaves nobody out as vulnerable has the figures of its own summary."""
    joined, kept, summary = study.joined, data_set.count_without(without), data_set.summary
    sheet, seen, counted, whole = data_set.literal, data_set.seen, joined.seen.first, bool(kept.all())
    if not whole:
        sheet, seen = sheet.take(data_set.kept(without)), take_rows(seen, np.flatnonzero(kept))
    origin = data_set.origin[joined.counted][kept] if data_set.origin else None
    bands = [] if origin is None else [column.take(origin, seen.first) for column in study.bands]
    if summary and whole and _measures_alike(study, data_set):
        risk = summary.after
    else:
        risk = with_known(assess(seen, bands), show_cohort(seen), bands) if whole else assess(seen, bands)
    loss, information, burdens = None, None, [_count_burden(study, *subgroup) for subgroup in study.subgroups]
    if origin is not None:
        released, exposed = mark_released(data_set, kept), data_set.mark_input(data_set.vulnerable[_TOP] & kept)
        (loss, losses), information = measure_losses(data_set, released), measure_information(data_set, released)
        erased = measure_losses(data_set, {name: np.zeros_like(rows) for name, rows in released.items()})[1]
        burdens = list(_burdens(study, exposed, released[joined.counted], losses, erased))
    privacy = setting.spec and setting.spec.privacy
    guarantee = summary.guarantee if summary and not without else None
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
        loss=summary.loss if summary and whole else loss,
        share_meeting_k=float((size_classes(seen) >= study.k).sum() / max(counted.rows, seen.first.rows)),
        subgroups=tuple(burdens),
        conclusions=study.analyst(sheet),
        shares=tuple(smooth(study.watched.counts(sheet)).tolist()) if study.watched else (),
        knows=privacy.knows if privacy else None,
        information_kept=information,
        with_facts=measure_crowds(joined.cohort, seen, study.k) if counted.plan.has_facts and data_set.origin else (),
        removed_rows=summary.removed_rows if summary else 0,
    )


def _measures_alike(study: Study, data_set: DataSet) -> bool:
    """A release's own risk is of whole patients if it protects them, and else of its first table's rows alone."""
    assert data_set.draft
    plan = data_set.draft.plan
    return plan.whole_patients or not (plan.has_joins or study.joined.cohort.plan.whole_patients)


def _count_burden(study: Study, column: str, band: str) -> Burden:
    rows = study.subgroups[column, band]
    return Burden(column, band, int(rows.sum()), int((rows & study.vulnerable[_TOP]).sum()))


def _burdens(study: Study, exposed: Bools, released: Bools, losses: Floats, erased: Floats) -> Iterator[Burden]:
    scored = ~np.isnan(losses)
    for subgroup, rows in study.subgroups.items():
        burden, after = _count_burden(study, *subgroup), int((rows & exposed).sum())
        own = rows & scored
        loss, most = (float(each[own].sum() * scored.sum() / max(own.sum(), 1)) for each in (losses, erased))
        yield replace(
            burden,
            at_risk=after,
            decrease_percent=100 * (1 - after / burden.at_risk_before) if burden.at_risk_before else None,
            loss=loss if own.any() else None,
            share_lost=scale_loss(loss, most) if own.any() else None,
            left_out_rows=int((rows & ~released).sum()),
        )
