"""One setting's data set, made from the whole table or from a part of it."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property

import numpy as np

from cohortveil.cohort import Bools, Cohort, Ints
from cohortveil.comparison.exposure import mark_vulnerable, take_rows
from cohortveil.comparison.grid import Setting
from cohortveil.comparison.joined import JoinedCohort, Shared
from cohortveil.comparison.study import Study
from cohortveil.guarantees.measure import Measured
from cohortveil.releases.draft import Draft
from cohortveil.releases.released_table import read_released
from cohortveil.releases.results import Summary
from cohortveil.releases.summarize import summarize
from cohortveil.runtime import CohortveilError, Record, RuleNotMet
from cohortveil.spec import FIRST
from cohortveil.utility.sheet import Sheet, read_sheets


class DataSet(Record):
    joined: JoinedCohort
    sheet: Sheet
    """For models."""
    literal: Sheet
    """For tables and estimates."""
    seen: Cohort
    """As an attacker sees it. Its first table has the rows that are counted."""
    origin: Mapping[str, Ints]
    """The input rows that it has, of the counted table at least. Empty where rows are synthetic."""
    draft: Draft | None = None
    summary: Summary | None = None
    """That of a release of everyone, whose rule the checker found true."""

    @cached_property
    def vulnerable(self) -> dict[str, Bools]:
        return mark_vulnerable(self.seen)

    def count_without(self, without: str) -> Bools:
        """The counted rows that are left once those vulnerable in this very data set have gone."""
        rows = ~self.vulnerable[without] if without else np.ones(self.seen.first.rows, bool)
        if not rows.any():
            raise CohortveilError("Every row is vulnerable, so none is left.")
        return rows

    def kept(self, without: str) -> Bools:
        """The same, of the sheets' rows."""
        rows, joined = self.count_without(without), self.joined
        if joined.counted == joined.join.base:
            return rows
        if not (
            found := joined.spread(self.mark_input(rows), joined.counted, joined.join.base)[self.sheet.origin]
        ).any():
            raise CohortveilError(f'Every patient with a row in "{joined.join.base}" is vulnerable, so none is left.')
        return found

    def mark_input(self, rows: Bools) -> Bools:
        """The input rows that these counted rows came from."""
        counted = self.joined.counted
        return np.bincount(self.origin[counted][rows], minlength=self.joined.cohort.tables[counted].rows) > 0


def make_data_set(study: Study, setting: Setting, rows: Ints | None = None) -> DataSet:
    """The method sees these rows' people alone. The sheets are read from the bytes that a release would write."""
    joined = study.joined
    if not setting.spec:
        return _take_original(study, rows)
    draft, given = joined.draft(setting.spec, rows, study.seed)
    summary, measured = summarize(draft) if rows is None else (None, draft.measure())
    none = np.zeros(0, np.int64)
    shared = {name: Shared(table.cells.take(none), none) for name, table in joined.cohort.tables.items()}
    for name, own in draft.tables.items():
        written = measured.tables[name].whole
        shared[name] = Shared(written, None)
        if not draft.guarantee.synthetic:
            shared[name] = Shared(written.take(np.argsort(own.rows)), given[name][own.sample[np.sort(own.rows)]])
    if not shared[joined.join.base].cells.height:
        raise RuleNotMet(f'No row of "{joined.join.base}" is left, as too few patients had any.')
    rejoined = joined.join_shared(shared)
    sheet, literal = read_sheets(study.table, study.sheet, rejoined.cells, rejoined.origin)
    if study.features:
        sheet = replace(sheet, summaries=study.features.summarize(sheet, shared))
    origin = {name: each.origin for name, each in shared.items() if each.origin is not None}
    return DataSet(joined, sheet, literal, _read_seen(joined, draft, measured, rejoined), origin, draft, summary)


def _take_original(study: Study, rows: Ints | None) -> DataSet:
    joined = study.joined
    if rows is None:
        origin = {name: each.rows for name, each in joined.share_input().items()}
        return DataSet(joined, study.sheet, study.sheet, joined.seen, origin)
    flags, sheet = np.bincount(rows, minlength=study.table.rows) > 0, study.sheet.take(rows)
    counted = np.flatnonzero(joined.spread(flags, joined.join.base, joined.counted))
    return DataSet(joined, sheet, sheet, take_rows(joined.seen, counted), {joined.counted: counted})


def _read_seen(joined: JoinedCohort, draft: Draft, measured: Measured, rejoined: Shared) -> Cohort:
    """A method that keeps the facts as they are is measured on whole patients too, if the spec protects those."""
    whole, first = joined.cohort.plan.whole_patients, draft.plan.first
    if draft.plan.has_joins and not whole:
        table = joined.seen.first
        plan = table.plan.replace(privacy=first.privacy, method=first.method)
        return Cohort({FIRST: read_released(rejoined.cells, plan, table, rejoined.origin)})
    tables = {}
    for name, own in draft.tables.items():
        written, rows = measured.patients.told[name] if measured.patients else measured.tables[name].whole, None
        if not draft.guarantee.synthetic:
            written, rows = written.take(np.argsort(own.rows)), np.sort(own.rows)
        if written.height:
            tables[name] = read_released(written, own.plan.replace(whole_patients=whole), own.table, rows)
    return Cohort(tables)
