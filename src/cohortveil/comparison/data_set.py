"""One setting's data set, made from the whole table or from a part of it."""

from functools import cached_property

import numpy as np

from cohortveil.cohort import Bools, Ints, Table
from cohortveil.comparison.grid import Setting
from cohortveil.comparison.study import Study
from cohortveil.guarantees.results import Verdict
from cohortveil.releases.draft import Draft
from cohortveil.releases.released_table import read_released
from cohortveil.releases.summarize import summarize
from cohortveil.risk.vulnerable import find_vulnerable
from cohortveil.runtime import CohortveilError, Record
from cohortveil.spec import FIRST
from cohortveil.utility.sheet import Sheet, read_sheets


class DataSet(Record):
    sheet: Sheet
    """For models."""
    literal: Sheet
    """For tables and estimates."""
    table: Table
    """The same rows, as an attacker sees them."""
    draft: Draft | None = None
    verdict: Verdict | None = None
    """That of the linked tables, where `draft` is their join."""

    @cached_property
    def vulnerable(self) -> dict[str, Bools]:
        return find_vulnerable(self.table)

    def kept(self, without: str) -> Bools:
        """The rows that are left once those vulnerable in this very data set have gone."""
        rows = ~self.vulnerable[without] if without else np.ones(self.sheet.rows, bool)
        if not rows.any():
            raise CohortveilError("Every row is vulnerable, so none is left.")
        return rows


def make_data_set(study: Study, setting: Setting, rows: Ints | None = None) -> DataSet:
    """The method sees these rows alone. The sheet is read from the bytes that a release would write."""
    table = study.table
    if not setting.spec:
        sheet, part = (study.sheet, table) if rows is None else (study.sheet.take(rows), table.take(rows))
        return DataSet(sheet, sheet, part)
    released = study.joined.draft(setting.spec, rows, study.seed)
    verdict = summarize(released)[0].guarantee if rows is None and released.plan.has_joins else None
    draft = study.joined.join_draft(released)
    own, written, source, origin = draft.first, draft.measure().tables[FIRST].whole, None, None
    if not draft.guarantee.synthetic:
        written, source = written.take(np.argsort(own.rows)), np.sort(own.rows)
        origin = own.sample[source] if rows is None else rows[own.sample[source]]
    sheets = read_sheets(table, study.sheet, written, origin)
    return DataSet(*sheets, read_released(written, own.plan, own.table, source), draft, verdict)
