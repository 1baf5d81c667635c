"""Leaves out of a table the people and columns that have no consent, before any method sees it."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from cohortveil.cohort import Bools, Ints, Table
from cohortveil.consent import mii, records
from cohortveil.consent.decide import Decided, decide, list_vouched
from cohortveil.consent.results import ConsentSummary
from cohortveil.consent.scoring import Scoring
from cohortveil.folder.layout import CONSENTED
from cohortveil.reading.table import read_table
from cohortveil.runtime import Record, RuleNotMet, announce, quoted
from cohortveil.sources.text import Text
from cohortveil.spec import Roles, Sections, TablePlan, beside_spec, released_columns
from cohortveil.spec.consent import ConsentSpec

_RECORDED = f"../{CONSENTED}"


class Consented(Record):
    table: Table
    """Its plan has no [consent], so a rerun on any part of it needs no consent file."""
    summary: ConsentSummary | None = None
    limits: tuple[str, ...] = ()
    scoring: Scoring | None = None

    def recorded(self, plan: TablePlan) -> TablePlan:
        """The plan for the evidence. It names the release's own list of who consented, and no file of the steward's."""
        if self.summary is None:
            return plan
        return plan.model_copy(update={"consent": ConsentSpec(table=_RECORDED, purpose=self.summary.purpose or "*")})

    def files(self) -> dict[str, bytes]:
        if self.summary is None:
            return {}
        people = self.table.person_names().unique(maintain_order=True).to_frame("person")
        listed = people.with_columns(purpose=pl.lit(self.summary.purpose or "*"), decision=pl.lit("permit"))
        return {CONSENTED: listed.write_csv().encode()}


def apply_consent(table: Table, plan: TablePlan, others: frozenset[str] = frozenset()) -> Consented:
    """The part of `table` that has consent; all of it if there is no [consent].

    `plan` is the one that it was read with, and `others` are the columns that the cohort's other tables release.
    """
    settings = plan.consent
    if settings is None:
        return Consented(table)

    fixed = frozenset(released_columns(table.plan)) if plan.privacy.epsilon else None
    decided, sources = _decide(table, settings, fixed, others)
    rows = np.flatnonzero(decided.allowed[table.person])
    if not len(rows):
        why = ", ".join(f"{reason.replace('_', ' ')}: {n:,}" for reason, n in decided.summary.reasons.items() if n)
        raise RuleNotMet(
            f"Nobody in the table has a valid consent for this release ({why}).",
            remedy=" ".join(["Check purpose, date, researchers and permit_codes under [consent].", *decided.limits]),
        )
    if plan.join_keys and decided.summary.removed_columns:
        raise RuleNotMet(
            f"Nobody's consent covers {quoted(decided.summary.removed_columns)}.",
            remedy="Name each under the resources that were permitted, or leave it out by listing it under identifier.",
        )
    part = read_rows(table, rows, _without(decided.summary.removed_columns, plan, table.plan.roles))
    part = replace(
        part,
        taken=table.input_rows[rows] - 1,
        kept_by_glob=tuple(name for name in table.kept_by_glob if name in part.plan.roles.keep),
        others_by_glob=tuple(name for name in table.others_by_glob if name in part.typed),
        notes=tuple(dict.fromkeys((*table.notes, *part.notes))),
    )
    scoring = Scoring.of(beside_spec(plan, settings.study), sources.values()) if settings.study else None
    return Consented(part, decided.summary, decided.limits, scoring)


def find_allowed_rows(table: Table, columns: frozenset[str]) -> Bools:
    """The rows that a query of these columns may use. It may be none, since to say so would be an answer."""
    if table.plan.consent is None:
        return np.ones(table.rows, bool)
    return _decide(table, table.plan.consent, columns, frozenset())[0].allowed[table.person]


def limits_of_query(plan: TablePlan) -> Iterator[str]:
    """From the spec alone: a warning that came only with an unmatched refusal would show who is in the table."""
    if plan.consent is None:
        return
    yield (
        "Only people whose consent covers this question were counted. A refusal whose id matches nobody is not "
        "applied, and a private answer cannot say whether there is one. A release counts them."
    )
    if plan.consent.folder:
        yield "Of any FHIR resources, only the coded terms were read, and one that is not supported is a refusal."
        yield mii.UNCHECKED
    yield from list_vouched(plan.consent.purpose or "*", bool(plan.consent.unrelated))
    if plan.consent.date:
        yield f"Permits were judged as of {plan.consent.date}."


def _decide(
    table: Table, settings: ConsentSpec, fixed: frozenset[str] | None, others: frozenset[str]
) -> tuple[Decided, dict[str, records.Records]]:
    if table.plan.roles.person is None:
        raise table.plan.refuse(
            "consent",
            "needs a person column, to match decisions with rows.",
            'Name it under [roles], as in person = "patient_id".',
        )
    announce("Applying consent")
    sources = records.read_all(table.plan, settings)
    return decide(table, settings, sources, fixed, others), sources


def read_rows(text: Text | Table, rows: Ints, plan: TablePlan) -> Table:
    """These rows, read afresh. Types, precision, labels and hierarchies then owe nothing to any other row."""
    return read_table(Text(text.cells.take(rows), text.origin.take(rows)), plan)


def _without(removed: tuple[str, ...], plan: TablePlan, roles: Roles) -> TablePlan:
    """A removed column becomes an identifier with no action, which no release holds."""
    left = roles.where(lambda name: name not in removed)
    if not left.quasi:
        raise RuleNotMet(
            f"No quasi-identifier is left once the columns without consent are removed: {quoted(removed)}.",
            remedy='Check [consent.resources], or set partial = "drop-person".',
        )
    identifier = tuple(dict.fromkeys((*roles.identifier, *(name for name in removed if name != roles.person))))
    return plan.replace(
        consent=None,
        roles=left.replace(identifier=identifier),
        privacy=plan.privacy if left.facts else plan.privacy.replace(knows=None),
        columns={name: column for name, column in plan.columns.items() if name not in removed},
        task=None if plan.task and plan.task.target in removed else plan.task,
    )


def require_current(plan: Sections) -> None:
    """An earlier release's own list of who consented is refused: it knows no withdrawal."""
    if plan.consent and plan.consent.table and Path(plan.consent.table).as_posix() == _RECORDED:
        raise plan.refuse(
            "consent.table",
            "is an earlier release's list of who had consented then.",
            "Name today's consent records instead.",
        )
