"""One setting's data set, made from the whole table or from a part of it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cohortveil.check.rule import measure
from cohortveil.core.errors import CohortveilError
from cohortveil.core.results import Guarantee
from cohortveil.core.spec import Spec
from cohortveil.risk.vulnerable import vulnerable
from cohortveil.study.comparing.grid import Setting
from cohortveil.study.comparing.plan import Plan
from cohortveil.study.releasing.draft import Draft, draft
from cohortveil.table.codes import Bools, Ints
from cohortveil.table.released import released_table
from cohortveil.table.table import Table
from cohortveil.utility.sheet import Sheet, released_sheets


@dataclass(frozen=True, repr=False, eq=False)
class Made:
    sheet: Sheet
    """For models."""
    literal: Sheet
    """For tables and estimates."""
    table: Table
    """The same rows, as an attacker sees them."""
    draft: Draft | None = None
    promise: Guarantee | None = None
    """That of the linked tables, where `draft` is their join."""

    @cached_property
    def vulnerable(self) -> dict[str, Bools]:
        return vulnerable(self.table)

    def kept(self, without: str) -> Bools:
        """The rows that are left once those vulnerable in this very data set have gone."""
        rows = ~self.vulnerable[without] if without else np.ones(self.sheet.rows, bool)
        if not rows.any():
            raise CohortveilError("Every row is vulnerable, so none is left.")
        return rows


def make(plan: Plan, setting: Setting, rows: Ints | None = None) -> Made:
    """The method sees these rows alone. The sheet is read from the bytes that a release would write."""
    table = plan.table
    if not setting.spec:
        sheet, part = (plan.sheet, table) if rows is None else (plan.sheet.take(rows), table.take(rows))
        return Made(sheet, sheet, part)
    if plan.linked:
        made, promise = plan.linked.draft(setting.spec, rows, plan.seed)
    else:
        cells = (table.cells if rows is None else table.cells.take(rows)).frame()
        made, promise = draft(cells, _as_read(setting.spec, table), plan.seed, rerun=True), None
    written = measure(made.files.__getitem__, made.spec, made.kind, made.people()).whole
    source = origin = None
    if not made.synthetic:
        written, source = written.take(np.argsort(made.rows)), np.sort(made.rows)
        origin = made.sample[source] if rows is None else rows[made.sample[source]]
    sheets = released_sheets(table, plan.sheet, written, origin)
    return Made(*sheets, released_table(written, made.spec, made.table, source), made, promise)


def _as_read(spec: Spec, table: Table) -> Spec:
    """Consent is applied already. A part keeps the whole table's types, except where a public domain decides."""
    public = {name for name, column in spec.columns.items() if column.bounds or column.values}
    columns = {name: spec.column(name) if name in public else typed for name, typed in table.spec.columns.items()}
    return spec.model_copy(
        update={"roles": table.spec.roles, "columns": columns, "task": table.spec.task, "consent": None}
    )
