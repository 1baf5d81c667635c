"""Runs a method on each table, and gathers the files of a release. Nothing here is trusted until it is checked."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from cohortveil.clinical.safe_harbor import refuse_unknown_columns
from cohortveil.core.accounts import ACCOUNTS
from cohortveil.core.blocks import Content
from cohortveil.core.layout import FIRST, PEOPLE
from cohortveil.core.linked import placed
from cohortveil.core.progress import announce
from cohortveil.core.spec import Spec
from cohortveil.core.store import Cells
from cohortveil.groups.recode import Recoding
from cohortveil.methods import method_of
from cohortveil.methods.base import Chance
from cohortveil.study.consent import Consented
from cohortveil.study.inputs import SpecLike, as_spec
from cohortveil.study.linked.reading import read_tables, with_tables
from cohortveil.study.releasing.parts import Methods, Part, accepted, prepare, recode
from cohortveil.study.releasing.population import population_files
from cohortveil.study.releasing.share import resolved, shared_files, with_formats
from cohortveil.study.screening import refuse_harmful, screen, spare_originals
from cohortveil.study.seeds import require_seed
from cohortveil.table.codes import Ints
from cohortveil.table.table import Table
from cohortveil.table.write import to_csv

_UNSEEDED = "The seed was not used. A release that spends ε keeps its promise only if nobody can repeat its draws."


@dataclass(frozen=True, repr=False, eq=False)
class Draft:
    whole: Table
    sample: Ints
    """The rows of `whole` that the method was given."""
    table: Table
    """Those rows."""
    spec: Spec
    """With every column named and every option spelt out."""
    kind: str
    recoding: Recoding
    rows: Ints
    """The row of `table` that each released row came from. Empty if the rows are `synthetic`."""
    files: dict[str, Content]
    formulas: dict[str, int]
    """How many cells of each column a spreadsheet would run."""
    seed: int | None
    consent: Consented
    linked: Mapping[str, "Draft"] = field(default_factory=dict)
    """Each linked table's own draft. `spec` and `files` cover them too; the other fields are the first table's."""

    @property
    def synthetic(self) -> bool:
        """Whether the released rows are made up. Then none corresponds to a row of the input; read them in `files`."""
        return method_of(self.spec).synthetic

    @property
    def parts(self) -> dict[str, "Draft"]:
        return {FIRST: self, **self.linked}

    def people(self) -> pl.DataFrame:
        """For each row that the method was given, counted from 1: whose it is, and which released row it became."""
        numbers = np.arange(1, len(self.rows) + 1)
        released = pl.repeat(None, self.table.rows, dtype=pl.Int64, eager=True).scatter(self.rows, numbers)
        person = self.whole.person_names().gather(self.sample)
        return pl.DataFrame({"input_row": self.table.input_rows, "released_row": released, "person": person})


def draft(data: Any, spec: SpecLike, seed: int | None, copies: bool = False, rerun: bool = False) -> Draft:
    """Only with `copies` are the spec's other formats written. A `rerun` is only measured, so it is not screened."""
    require_seed(seed)
    settings = as_spec(spec)
    settings, methods = accepted(settings if copies else with_formats(settings, ()))
    tables, consent = read_tables(data, settings)
    doubtful = []
    if not rerun:
        if settings.method.name == "safe-harbor":
            refuse_unknown_columns(tables[FIRST], settings)
        if doubtful := screen(tables, [settings]):
            tables = {FIRST: spare_originals(doubtful, tables[FIRST])}
    made = draft_tables(tables, methods, settings, seed, consent)
    refuse_harmful(doubtful, made.table, made.recoding)
    return made


def draft_tables(
    tables: Mapping[str, Table], methods: Methods, spec: Spec, seed: int | None, consent: Consented
) -> Draft:
    """Under epsilon the seed is not used: undoing the shuffle would show whose each row is, and who is missing."""
    seed, notes = (None, (_UNSEEDED,)) if spec.privacy.epsilon and seed is not None else (seed, ())
    chance = Chance.of(seed)
    parts = prepare(tables, methods, spec, chance)
    recodings = recode(parts, spec, chance)
    recodings[FIRST] = replace(recodings[FIRST], notes=(*recodings[FIRST].notes, *notes))
    announce("Writing the release")
    linked = {name: _lay_out(name, part, recodings[name], chance, seed) for name, part in parts.items()}
    first = linked.pop(FIRST)
    files = first.files | consent.files()
    for name, made in linked.items():
        own = made.files | {PEOPLE: to_csv(Cells.of(made.people()))}
        files |= {placed(name, file): content for file, content in own.items()}
    whole = with_tables(first.spec, spec, {name: made.spec for name, made in linked.items()})
    return replace(first, spec=consent.recorded(whole), files=files, consent=consent, linked=linked)


def _lay_out(name: str, part: Part, recoding: Recoding, chance: Chance, seed: int | None) -> Draft:
    whole, sample, table = part.whole, part.sample, part.table
    rows = chance.secret.permutation(np.flatnonzero(recoding.groups.kept))
    files, formulas = shared_files(table, recoding, rows, part.method)
    spec, copies = resolved(table, name, part.method, part.options, recoding.decided)
    files |= part.actions.private | copies | population_files(whole, sample, rows)
    if recoding.accounts:
        files[ACCOUNTS] = recoding.accounts.model_dump_json(indent=1).encode() + b"\n"
    kind = part.method.kind_under(spec)
    return Draft(whole, sample, table, spec, kind, recoding, rows, files, formulas, seed, Consented(whole))
