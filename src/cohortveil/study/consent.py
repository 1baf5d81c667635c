"""Leaves out of a table the people and columns that have no consent, before any method sees it."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from cohortveil.core.accounts import released_columns
from cohortveil.core.consent import CONSENTED, ConsentSpec
from cohortveil.core.errors import BadInput, RuleNotMet, quoted
from cohortveil.core.progress import announce
from cohortveil.core.results import Summary
from cohortveil.core.spec import Roles, Spec, beside_spec, locate
from cohortveil.study.inputs import read
from cohortveil.table.codes import Bools, Ints
from cohortveil.table.source import Text
from cohortveil.table.table import Table

if TYPE_CHECKING:
    from cohortveil.consent.cohort import Scoring
    from cohortveil.consent.decide import Decided
    from cohortveil.consent.records import Records
    from cohortveil.core.consent_results import ConsentSummary

_RECORDED = f"../{CONSENTED}"


@dataclass(frozen=True, repr=False, eq=False)
class Consented:
    table: Table
    """Its spec has no [consent], so a rerun on any part of it needs no consent file."""
    summary: ConsentSummary | None = None
    limits: tuple[str, ...] = ()
    scoring: Scoring | None = None

    def recorded(self, spec: Spec) -> Spec:
        """The spec for the evidence. It names the release's own list of who consented, and no file of the steward's."""
        if self.summary is None:
            return spec
        return spec.model_copy(update={"consent": ConsentSpec(table=_RECORDED, purpose=self.summary.purpose or "*")})

    def files(self) -> dict[str, bytes]:
        if self.summary is None:
            return {}
        people = self.table.person_names().unique(maintain_order=True).to_frame("person")
        listed = people.with_columns(purpose=pl.lit(self.summary.purpose or "*"), decision=pl.lit("permit"))
        return {CONSENTED: listed.write_csv().encode()}

    def reported(self, summary: Summary, unnamed: Collection[str]) -> Summary:
        """The release's summary with these figures in it. The bands of the `unnamed` columns must not be named."""
        if self.summary is None:
            return summary
        subgroups = tuple(band for band in self.summary.subgroups if band.column not in unnamed)
        return replace(
            summary,
            consent=replace(self.summary, subgroups=subgroups),
            guarantee=replace(summary.guarantee, limits=(*summary.guarantee.limits, *self.limits)),
        )

    def scores(self, summary: Summary, people: Callable[[], pl.DataFrame]) -> dict[str, bytes]:
        """Files for private/, where the spec names a study. `people` gives the rows that went in."""
        return self.scoring.files(summary, people(), len(self.table.sensitive)) if self.scoring else {}


def consented(table: Table, spec: Spec) -> Consented:
    """The part of `table` that has consent; all of it if there is no [consent]. `spec` is the one it was read with."""
    settings = spec.consent
    if settings is None:
        return Consented(table)
    from cohortveil.consent.cohort import Scoring

    fixed = frozenset(released_columns(table.spec)) if spec.privacy.epsilon else None
    decided, sources = _decided(table, settings, fixed)
    rows = np.flatnonzero(decided.allowed[table.person])
    if not len(rows):
        why = ", ".join(f"{reason.replace('_', ' ')}: {n:,}" for reason, n in decided.summary.reasons.items() if n)
        raise RuleNotMet(
            f"Nobody in the table has a valid consent for this release ({why}).",
            remedy=" ".join(["Check purpose, date, researchers and permit_codes under [consent].", *decided.limits]),
        )
    part = read_rows(table, rows, _without(decided.summary.removed_columns, spec, table.spec.roles))
    part = replace(
        part,
        taken=table.input_rows[rows] - 1,
        kept_by_glob=tuple(name for name in table.kept_by_glob if name in part.spec.roles.keep),
        sensitive_by_glob=tuple(name for name in table.sensitive_by_glob if name in part.spec.roles.sensitive),
        notes=tuple(dict.fromkeys((*table.notes, *part.notes))),
    )
    scoring = Scoring.of(beside_spec(spec, settings.study), sources.values()) if settings.study else None
    return Consented(part, decided.summary, decided.limits, scoring)


def allowed_rows(table: Table, columns: frozenset[str]) -> Bools:
    """The rows that a query of these columns may use. It may be none, since to say so would be an answer."""
    if table.spec.consent is None:
        return np.ones(table.rows, bool)
    return _decided(table, table.spec.consent, columns)[0].allowed[table.person]


def limits_of_query(spec: Spec) -> Iterator[str]:
    """From the spec alone: a warning that came only with an unmatched refusal would show who is in the table."""
    if spec.consent is None:
        return
    from cohortveil.consent import mii
    from cohortveil.consent.decide import list_vouched

    yield (
        "Only people whose consent covers this question were counted. A refusal whose id matches nobody is not "
        "applied, and a private answer cannot say whether there is one. A release counts them."
    )
    if spec.consent.folder:
        yield "Of any FHIR resources, only the coded terms were read, and one that is not supported is a refusal."
        yield mii.UNCHECKED
    yield from list_vouched(spec.consent.purpose or "*", bool(spec.consent.unrelated))
    if spec.consent.date:
        yield f"Permits were judged as of {spec.consent.date}."


def _decided(table: Table, settings: ConsentSpec, fixed: frozenset[str] | None) -> tuple[Decided, dict[str, Records]]:
    if table.spec.roles.person is None:
        raise BadInput(
            "needs a person column, to match decisions with rows.",
            where=locate(table.spec, "consent"),
            remedy='Name it under [roles], as in person = "patient_id".',
        )
    # A release without [consent] does not wait for these.
    from cohortveil.consent import records
    from cohortveil.consent.decide import decide

    announce("Applying consent")
    sources = records.read_all(table.spec, settings)
    return decide(table, settings, sources, fixed), sources


def read_rows(text: Text | Table, rows: Ints, spec: Spec) -> Table:
    """These rows, read afresh. Types, precision, labels and hierarchies then owe nothing to any other row."""
    source = text.source.take(rows)
    return read(Text(text.cells.take(rows), source), spec)


def _without(removed: tuple[str, ...], spec: Spec, roles: Roles) -> Spec:
    """A removed column becomes an identifier with no action, which no release holds."""
    lists = {
        role: tuple(n for n in getattr(roles, role) if n not in removed) for role in ("quasi", "sensitive", "keep")
    }
    if not lists["quasi"]:
        raise RuleNotMet(
            f"No quasi-identifier is left once the columns without consent are removed: {quoted(removed)}.",
            remedy='Check [consent.resources], or set partial = "drop-person".',
        )
    identifier = tuple(dict.fromkeys((*roles.identifier, *(name for name in removed if name != roles.person))))
    update = {
        "consent": None,
        "roles": Roles(identifier=identifier, person=roles.person, **lists),
        "columns": {name: column for name, column in spec.columns.items() if name not in removed},
        "task": None if spec.task and spec.task.target in removed else spec.task,
    }
    return spec.model_copy(update=update)


def require_current(spec: Spec) -> None:
    """An earlier release's own list of who consented is refused: it knows no withdrawal."""
    if spec.consent and spec.consent.table and Path(spec.consent.table).as_posix() == _RECORDED:
        raise BadInput(
            "is an earlier release's list of who had consented then.",
            where=locate(spec, "consent.table"),
            remedy="Name today's consent records instead.",
        )
