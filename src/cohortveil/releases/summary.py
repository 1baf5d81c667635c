"""Puts a release's measurements together as its summary, and refuses one that they do not bear out."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import isclose
from typing import Any

from cohortveil.check import copies
from cohortveil.check.classes import Figures
from cohortveil.check.histories import LINKED, UNLINKED
from cohortveil.check.results import Check, Histories
from cohortveil.cohort import Table
from cohortveil.folder.accounts import Accounts
from cohortveil.guarantees.base import Judged
from cohortveil.methods import guarantee_of
from cohortveil.releases.results import ColumnChange, Contradiction, Summary
from cohortveil.risk.results import Assessment
from cohortveil.runtime import CohortveilError, RuleNotMet, quoted
from cohortveil.spec import TablePlan, released_columns, role_of
from cohortveil.text.notation import ANY, defused_name
from cohortveil.text.words import figure
from cohortveil.utility.falsified import Falsified
from cohortveil.utility.results import SubgroupCost, Utility

_FORMULAS = {
    True: "Cells given a leading apostrophe, so that no spreadsheet runs them",
    False: "Cells that a spreadsheet would run as formulas, if it opened the CSV file",
}
_REMEDIES = {
    copies.RULE: "That format cannot hold some cell as it is, such as one with a control character. Leave it out.",
    LINKED: "Leave out what links the rows, or accept that histories single people out with allow_linked_rows = true.",
    UNLINKED: "Leave that column out. Without max_overall_risk, allow_linked_rows = true accepts it.",
    "max_suppression": "Raise max_suppression, or relax the rule.",
    "kappa": "Lower kappa, or set max_average_risk to 1 - kappa so that the method aims for it.",
}


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Findings:
    """What was done to one table and what was then measured, by either engine. No row of the table is read."""

    table: Table
    plan: TablePlan
    changes: Mapping[str, tuple[str, bool]]
    """What the method did to each column that it rewrote, and whether its cells are still true."""
    formulas: Mapping[str, int]
    checks: tuple[Check, ...]
    figures: Figures
    before: Assessment
    after: Assessment
    losses: Sequence[float]
    utility: Utility
    fairness: tuple[SubgroupCost, ...]
    suppressed_rows: int
    suppressed_people: int
    sha256: str
    seeded: bool
    falsified: Mapping[str, Falsified] = field(default_factory=dict)
    bits: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    homogeneous: int = 0
    """The people whose crowd shares one sensitive value."""
    contradictions: tuple[Contradiction, ...] = ()
    linked: tuple[Histories, ...] = ()
    accounts: Accounts | None = None
    method_figures: Mapping[str, Any] = field(default_factory=dict)
    notes: tuple[str, ...] = ()


def require_holding(checks: Sequence[Check]) -> None:
    for check in checks:
        if not check.holds:
            raise RuleNotMet(
                f"Nothing was released, as this is not true of the written file: {check.statement} "
                f"Measured: {figure(check.measured)}.",
                remedy=_REMEDIES.get(
                    check.rule, "The method is at fault. Please report it, and try another meanwhile."
                ),
            )


def sum_up(found: Findings) -> Summary:
    table, plan = found.table, found.plan
    _require_agreement(found.figures, found.after)
    _require_useful(plan, found.utility)
    loss = sum(found.losses) / len(found.losses) if found.losses else None
    return Summary(
        method=plan.method.name,
        guarantee=guarantee_of(plan).judge(
            Judged(plan, found.checks, found.after, found.linked, table.caveats, found.accounts, found.homogeneous)
        ),
        holds=True,
        before=found.before,
        after=found.after,
        suppressed_rows=found.suppressed_rows,
        suppressed_people=found.suppressed_people,
        unsampled_rows=found.before.rows - table.rows,
        loss=loss,
        utility=found.utility,
        linked=found.linked,
        columns=_changes(found),
        fairness=found.fairness,
        method_figures=dict(found.method_figures),
        kept_by_glob=table.kept_by_glob,
        seeded=found.seeded,
        sha256=found.sha256,
        notes=(*table.notes, *found.notes, *_warnings(found, loss)),
        contradictions=found.contradictions,
        overall_risk=found.after.overall_risk,
    )


def with_notes(summary: Summary, notes: Sequence[str]) -> Summary:
    return replace(summary, notes=(*summary.notes, *notes))


def _require_useful(plan: TablePlan, utility: Utility) -> None:
    nu, found = plan.privacy.nu, utility.usefulness
    if nu is not None and (found is None or found < nu):
        why = "cannot be measured" if found is None else f"is {found:.3f}"
        raise RuleNotMet(
            f"Nothing was released: nu is {nu:g}, and the release's usefulness {why}.",
            remedy="Lower nu or relax the rule. It needs a task of two outcomes that the quasi-identifiers predict.",
        )


def _warnings(found: Findings, loss: float | None) -> Iterator[str]:
    plan = found.plan
    if plan.privacy.epsilon and loss and loss > 1:
        yield 'The noise outweighs the values, so single rows say next to nothing. "synthetic" keeps more at this ε.'
    if not plan.output.apostrophe:
        names = [name for name in released_columns(plan) if found.formulas.get(name) or defused_name(name) != name]
        if names:
            yield f"With apostrophe = false, a spreadsheet that opens the CSV file would run text in {quoted(names)}."


def _require_agreement(measured: Figures, after: Assessment) -> None:
    if (measured.k, measured.l) != (after.k, after.l) or not isclose(measured.t or 0, after.t or 0, abs_tol=1e-7):
        raise CohortveilError(
            "Two independent measurements of the release disagree, so nothing was released.",
            remedy="This is a fault in cohortveil. Please report it.",
        )


def _changes(found: Findings) -> tuple[ColumnChange, ...]:
    plan, roles, guarantee = found.plan, role_of(found.plan.roles), guarantee_of(found.plan)
    lost = dict(zip(plan.roles.quasi, found.losses, strict=False))
    unchanged = {"keep": "As written.", "sensitive": guarantee.sensitive_change}
    changes = []
    for name in found.table.cells.columns:
        true = roles[name] == "keep" or (roles[name] == "sensitive" and not guarantee.group_column)
        change, true = found.changes.get(name, (unchanged.get(roles[name], "Left out."), true))
        if (withheld := plan.column(name).withheld) is not None:
            ranges = " or a range" * (plan.column(name).type == "number")
            change += f" In place of {ANY}{ranges}, it has {withheld or 'a blank'}."
        if found.formulas.get(name):
            change += f" {_FORMULAS[plan.output.apostrophe]}: {found.formulas[name]:,}."
        if defused_name(name, plan.output.apostrophe) != name and name in released_columns(plan):
            change += " In CSV its name has a leading apostrophe."
        falsified = found.falsified.get(name, Falsified())
        kind, (bits, kept) = plan.column(name).type, found.bits.get(name, (None, None))
        changes.append(
            ColumnChange(
                name, roles[name], kind, change, lost.get(name), *falsified, true=true, bits=bits, bits_kept=kept
            )
        )
    return tuple(changes)
