"""Runs the methods on a cohort, and gathers the files of a release. Nothing here is trusted until it is checked."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from cohortveil.cohort import Cohort, Ints, Table
from cohortveil.folder.accounts import ACCOUNTS
from cohortveil.folder.layout import file_of
from cohortveil.grouping import Recoding
from cohortveil.guarantees.base import Guarantee
from cohortveil.guarantees.measure import Measured, measure
from cohortveil.methods import guarantee_of, method_of
from cohortveil.methods.base import Randomness
from cohortveil.methods.by_table import Part
from cohortveil.methods.planning import accept_plan, plan_release
from cohortveil.methods.population_limit import write_weights
from cohortveil.methods.recoding import Recoded, recode_cohort
from cohortveil.methods.remaining import Remaining
from cohortveil.methods.time.moving import Moved
from cohortveil.reading.cohort import open_source, read_cohort
from cohortveil.reading.consent import Consented
from cohortveil.releases.series import Continued, write_memory
from cohortveil.releases.share import require_formats_fit, spell_out, write_shared
from cohortveil.runtime import Record, announce
from cohortveil.runtime.seeds import require_seed
from cohortveil.screening.screen import refuse_harmful, screen, spare_originals
from cohortveil.sources.source import Source
from cohortveil.spec import FIRST, Plan, TablePlan
from cohortveil.spec.spec import Spec, with_formats
from cohortveil.storage.blocks import Content, Read

_UNSEEDED = "The seed was not used. A release that spends ε keeps its promise only if nobody can repeat its draws."


class TableDraft(Record):
    whole: Table
    sample: Ints
    """The rows of `whole` that the method was given."""
    table: Table
    """Those rows."""
    plan: TablePlan
    """With every column named and every option spelt out."""
    recoding: Recoding
    rows: Ints
    """The row of `table` that each released row came from. Empty if the rows are synthetic."""
    files: dict[str, Content]
    formulas: dict[str, int]
    """How many cells of each column a spreadsheet would run."""

    def people(self) -> pl.DataFrame:
        """For each row that the method was given, counted from 1: whose it is, and which released row it became."""
        numbers = np.arange(1, len(self.rows) + 1)
        released = pl.repeat(None, self.table.rows, dtype=pl.Int64, eager=True).scatter(self.rows, numbers)
        person = self.whole.person_names().gather(self.sample)
        return pl.DataFrame({"input_row": self.table.input_rows, "released_row": released, "person": person})


class Draft(Record):
    tables: Mapping[str, TableDraft]
    plan: Plan
    """The one that the evidence records, and that the files are checked against."""
    files: dict[str, Content]
    seed: int | None
    consent: Consented
    left: Remaining
    moved: Moved
    continued: Continued | None = None

    @property
    def first(self) -> TableDraft:
        return self.tables[FIRST]

    @property
    def guarantee(self) -> Guarantee:
        return guarantee_of(self.plan.first)

    def measure(self, read: Read | None = None) -> Measured:
        """Has the checker measure its files: those that `read` gives, or else those in memory."""
        read = read or self.files.__getitem__
        return measure(read, self.plan, self.guarantee, lambda name: self.tables[name].people(), bool(self.continued))


def draft_release(
    data: Any, spec: Spec, seed: int | None, copies: bool = False, continued: Continued | None = None
) -> Draft:
    """Only with `copies` are the spec's other formats written, and what a later release would continue from."""
    require_seed(seed)
    plan = plan_release(spec if copies else with_formats(spec, ()))
    cohort, consent = read_cohort(open_source(data, plan), plan)
    cohort = continued.accept(cohort) if continued else cohort
    method_of(plan.first).vet(cohort.first, plan.first)
    doubtful = screen(cohort)
    draft, found = _draft_cohort(spare_originals(doubtful, cohort), consent, seed, continued)
    refuse_harmful(doubtful, draft.first.table, draft.first.recoding)
    memory = write_memory(found, continued.earlier if continued else None) if copies or continued else {}
    return replace(draft, files=draft.files | memory)


def draft_rerun(source: Source, plan: Plan, seed: int | None) -> Draft:
    """A release that is only measured, and so is not screened."""
    return _draft_cohort(*read_cohort(source, accept_plan(plan)), seed)[0]


def _draft_cohort(
    cohort: Cohort, consent: Consented, seed: int | None, continued: Continued | None = None
) -> tuple[Draft, Recoded]:
    """Under epsilon the seed is not used: undoing the shuffle would show whose each row is, and who is missing."""
    seed, notes = (None, (_UNSEEDED,)) if cohort.first.plan.privacy.epsilon and seed is not None else (seed, ())
    randomness = Randomness.of(seed)
    for table in cohort.tables.values():
        require_formats_fit(table)
    found = recode_cohort(cohort, randomness, continued.earlier if continued else None)
    parts, recodings = found.parts, dict(found.recodings)
    recodings[FIRST] = replace(recodings[FIRST], notes=(*recodings[FIRST].notes, *notes))
    announce("Writing the release")
    tables = {name: _lay_out(part, recodings[name], randomness) for name, part in parts.items()}
    files = {name: content for table in tables.values() for name, content in table.files.items()}
    plan = Plan({name: table.plan for name, table in tables.items()}, cohort.joined_task)
    plan = plan.with_first(consent.recorded(plan.first))
    return Draft(tables, plan, files | consent.files(), seed, consent, found.left, found.moved, continued), found


def _lay_out(part: Part, recoding: Recoding, randomness: Randomness) -> TableDraft:
    whole, sample, table = part.whole, part.sample, part.table
    rows = randomness.secret.permutation(np.flatnonzero(recoding.groups.kept))
    files, formulas = write_shared(table, recoding, rows)
    plan, own = spell_out(table, part.method, part.options, recoding.decided)
    own |= part.actions.private | write_weights(whole, sample, rows)
    if recoding.accounts:
        own[ACCOUNTS] = recoding.accounts.model_dump_json(indent=1).encode() + b"\n"
    files |= {file_of(plan.name, name): content for name, content in own.items()}
    return TableDraft(whole, sample, table, plan, recoding, rows, files, formulas)
