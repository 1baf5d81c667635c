"""Checks a written file and gathers a release's figures from it."""

import hashlib
from math import isclose

import polars as pl

from cohortveil.check.read import parse
from cohortveil.check.rule import Measured, measure
from cohortveil.core.errors import CohortveilError, RuleNotMet
from cohortveil.core.layout import DATA
from cohortveil.core.progress import announce
from cohortveil.core.results import Assessment, ColumnChange, Summary
from cohortveil.core.roles import role_of
from cohortveil.core.threads import together
from cohortveil.groups.loss import column_losses, subgroup_costs
from cohortveil.report.verdict import guarantee
from cohortveil.risk.assess import assess_table
from cohortveil.study.draft import Draft
from cohortveil.table.bands import Bands, bands_of
from cohortveil.table.column import Floats
from cohortveil.table.table import released_table


def summarize(draft: Draft, written: bytes) -> tuple[Summary, pl.DataFrame]:
    """The summary and the table, both from the bytes that were written. Raises `RuleNotMet` if those fail the rule."""
    announce("Checking the written file")
    table, recoding = draft.table, draft.recoding
    file = parse(written, DATA)
    measured = measure(file, draft.spec, draft.people())
    if failed := [check for check in measured.checks if not check.holds]:
        raise RuleNotMet(
            "The written file fails the rule, so nothing was released. This is not true of it: " + failed[0].statement,
            remedy="The method is at fault, not your table. Please report it, and try another method meanwhile.",
        )
    bands = [bands_of(table, column) for column in table.quasi]
    after, before, losses, digest = together(
        lambda: _assess_release(draft, file, bands),
        lambda: assess_table(table, bands),
        lambda: column_losses(table, recoding),
        lambda: hashlib.sha256(written).hexdigest(),
    )
    _require_agreement(measured, after)
    summary = Summary(
        method=draft.spec.method.name,
        guarantee=guarantee(draft.spec, measured.checks, after),
        holds=True,
        before=before,
        after=after,
        suppressed_rows=table.rows - file.height,
        suppressed_people=table.people_among(~recoding.groups.kept),
        loss=float(sum(loss.sum() for loss in losses) / len(losses)),
        columns=_changes(draft, losses),
        fairness=subgroup_costs(table, recoding, bands, losses),
        method_figures=dict(recoding.figures),
        kept_by_glob=table.kept_by_glob,
        seeded=draft.seed is not None,
        sha256=digest,
        notes=(*table.notes, *recoding.notes),
    )
    return summary, file


def _assess_release(draft: Draft, file: pl.DataFrame, bands: list[Bands]) -> Assessment:
    released = released_table(file, draft.table, draft.rows)
    return assess_table(released, [column.of_release(released, draft.rows) for column in bands])


def _require_agreement(measured: Measured, after: Assessment) -> None:
    if (measured.k, measured.l) != (after.k, after.l) or not isclose(measured.t or 0, after.t or 0, abs_tol=1e-7):
        raise CohortveilError(
            "Two independent measurements of the release disagree, so nothing was released.",
            remedy="This is a fault in cohortveil. Please report it.",
        )


def _changes(draft: Draft, losses: list[Floats]) -> tuple[ColumnChange, ...]:
    roles, rewrites = role_of(draft.spec.roles), draft.recoding.columns
    lost = {name: float(loss.sum()) for name, loss in zip(draft.spec.roles.quasi, losses, strict=True)}
    unchanged = {"keep": "As written.", "sensitive": "Its true value. Blanks, spaces and spellings are made uniform."}
    changes = []
    for name in draft.table.cells.columns:
        change = rewrites[name].change if name in rewrites else unchanged.get(roles[name], "Left out.")
        if name in draft.defused:
            change += f" Cells given a leading apostrophe, so that no spreadsheet runs them: {draft.defused[name]:,}."
        changes.append(ColumnChange(name, roles[name], draft.spec.column(name).type, change, lost.get(name)))
    return tuple(changes)
