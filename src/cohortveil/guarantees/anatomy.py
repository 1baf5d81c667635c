"""Anatomy's promise: sensitive values stand in a second file, by group, and none is more than 1 in l of its group."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from cohortveil.check.classes import check_sensitive
from cohortveil.check.results import Check, at_most
from cohortveil.folder.layout import COUNT, GROUP, SENSITIVE, shared_file
from cohortveil.guarantees.base import Guarantee, WrittenTable
from cohortveil.risk.results import Assessment
from cohortveil.runtime import RuleNotMet
from cohortveil.spec import TablePlan, with_privacy
from cohortveil.storage.cells import Cells


class Anatomy(Guarantee):
    kind = "anatomy"
    formal = True
    group_column = GROUP
    sensitive_change = f'Moved to sensitive.csv, which counts its true values for each "{GROUP}" of rows.'
    attacker_note = "They can often find her row. Only its link to her sensitive value is protected."
    researcher_note = "The sensitive value is known by group alone, so its links with the other columns are weakened."

    def list_files(self, plan: TablePlan) -> list[str]:
        return [shared_file(plan), SENSITIVE]

    def split(self, cells: Cells, plan: TablePlan, groups: np.ndarray) -> list[Cells]:
        name, cells = plan.roles.sensitive[0], cells.with_columns([pl.Series(GROUP, groups + 1)])
        counts = cells.select(GROUP, name).frame().group_by(GROUP, name).len(COUNT).sort(GROUP, name)
        return [cells.drop(name), Cells.of(counts)]

    def rejoin(self, files: Sequence[Cells]) -> Cells:
        """Each group's values are dealt out among its rows, provided that the two files agree."""
        data, values = files
        name = next((name for name in values.columns if name not in (GROUP, COUNT)), "")
        try:
            counts = values.frame().select(GROUP, name, pl.col(COUNT).cast(pl.UInt32))
            sizes = counts.group_by(GROUP).agg(pl.col(COUNT).cast(pl.Int64).sum()).sort(GROUP)
            agree = values.width == 3 and sizes.rows() == data[GROUP].value_counts().sort(GROUP).rows()
        except (pl.exceptions.PolarsError, KeyError):
            agree = False
        if not agree or name in data.columns:
            raise RuleNotMet("does not match the groups of the data file.", where=SENSITIVE)
        dealt = counts.filter(pl.col(COUNT) > 0).select(GROUP, pl.col(name).repeat_by(COUNT)).explode(name).sort(GROUP)
        return data.with_columns([dealt[name].gather(data[GROUP].rank("ordinal") - 1)])

    def check(self, table: WrittenTable) -> Iterator[Check]:
        l = table.plan.privacy.l or 1
        words = f"No sensitive value makes up more than 1 in {l:g} of a group."
        yield at_most("l", 1 / l, table.figures.best_guess or 0.0, words)
        yield from check_sensitive(table.figures, with_privacy(table.plan, l=None))

    def state(self, plan: TablePlan, after: Assessment) -> str:
        return f"A guess at a row's sensitive value from its group succeeds at most once in {plan.privacy.l:g}."

    def list_limits(self, plan: TablePlan, after: Assessment) -> Iterator[str]:
        yield from super().list_limits(plan, after)
        yield "Any column that predicts the sensitive value makes a guess better than the promise says."
        if after.unit == "rows":
            yield "Each row is taken to be another person. If one has several, the value that her groups share is hers."

    def describe_threshold(self, plan: TablePlan, after: Assessment) -> str:
        l = plan.privacy.l
        return f"The threshold is l = {l:g}: no sensitive value is more than 1 in {l:g} of a group."


ANATOMIZED = Anatomy()
