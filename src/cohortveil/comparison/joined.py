"""A cohort as `compare` needs it: each table is released by itself, and the researcher then joins them into one."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from cohortveil.cohort import Cohort, Ints, Table, combine
from cohortveil.comparison.facts import keep_facts
from cohortveil.grouping import Groups, Recoding, Rewrite
from cohortveil.releases.draft import Draft, TableDraft, draft_rerun
from cohortveil.releases.share import write_shared
from cohortveil.risk.joined import Join
from cohortveil.runtime import Record, quoted
from cohortveil.sources.source import Source
from cohortveil.spec import FIRST, Plan, Privacy, TablePlan
from cohortveil.spec.spec import Spec, with_formats


class JoinedCohort(Record):
    cohort: Cohort

    @cached_property
    def join(self) -> Join:
        """Of the table that has the target; with no task, of the one that reaches most quasi-identifiers."""
        task, tables = self.cohort.joined_task, self.cohort.tables
        joins = [Join.of(tables, name) for name in tables if not task or task.target in tables[name].cells.columns]

        def reach(join: Join) -> int:
            return sum(len(tables[name].quasi) for name in (join.base, *join.links))

        best = joins[0] if task else max(joins, key=reach)
        if not reach(best):
            raise self.cohort.first.plan.refuse(
                "task.target",
                "its table has no quasi-identifier, and looks up no table that has.",
                "Pseudonymize the key that joins it with one, in both tables.",
            )
        return best

    @cached_property
    def table(self) -> Table:
        """The joined input, under the steward's own rule and task."""
        tables, first = self.cohort.tables, self.cohort.first.plan
        join, joined = self.join, self.join.table(tables)
        own, task = joined.plan, self.cohort.joined_task or first.task
        joined = replace(joined, plan=first.replace(roles=own.roles, columns=own.columns, join_keys=(), task=task))
        if not first.join_keys:
            return joined
        note = f'Risk, loss and models are of the rows of "{join.base}"'
        note += f", joined with {quoted(join.links)}." if join.links else "."
        if apart := [name for name in tables if name not in (join.base, *join.links)]:
            note += f" They leave out {quoted(apart)}, of which such a row has no single one."
        note += " A candidate's k is each table's by itself; its risk here is that of the joined rows."
        return replace(joined, notes=(note, *(f"{n}: {each}" for n, table in tables.items() for each in table.notes)))

    def draft(self, spec: Spec, rows: Ints | None, seed: int | None) -> Draft:
        """A release of these joined rows' people, or of all. The methods see no other row."""
        cohort = self.cohort if rows is None else self.cohort.take(self.cohort.rows_with(self.join.base, rows))
        source = Source({name: table.cells.frame() for name, table in cohort.tables.items()})
        plans = {
            name: _as_read(own, cohort.tables[name]) for name, own in Plan.of(with_formats(spec, ())).tables.items()
        }
        return draft_rerun(source, Plan(plans), seed)

    def join_draft(self, draft: Draft) -> Draft:
        """A draft of one table. The rule is the tables' own, so joined rows are only measured."""
        if not draft.plan.has_joins:
            return draft
        parts, base = draft.tables, draft.tables[self.join.base]
        given = {name: part.table for name, part in parts.items()}
        whole, found = self.join.table({name: part.whole for name, part in parts.items()}), self.join.rows(given)
        columns = dict(base.recoding.columns) | {
            new: _gather(parts[name].recoding.columns[old], found[name])
            for name, old, new in self.join.columns(given)
            if old in parts[name].recoding.columns
        }
        own = base.recoding.groups
        others = [np.append(parts[name].recoding.groups.labels, -1)[rows] + 1 for name, rows in found.items()]
        recoding = Recoding(Groups.of(np.where(own.kept, combine([own.labels + 1, *others]), -1)), columns)
        privacy, method = Privacy(max_suppression=1.0), draft.plan.first.method
        plan = whole.plan.replace(name=FIRST, file=None, join_keys=(), privacy=privacy, method=method)
        table = (whole := replace(whole, plan=plan)).take(base.sample)
        joined = TableDraft(
            whole, base.sample, table, plan, recoding, base.rows, *write_shared(table, recoding, base.rows)
        )
        return replace(draft, tables={FIRST: joined}, plan=Plan({FIRST: plan}), files=joined.files)


def _as_read(plan: TablePlan, table: Table) -> TablePlan:
    """Consent is applied already. A part keeps the whole table's types, except where a public domain decides."""
    public = {name for name, column in plan.columns.items() if column.bounds or column.values}
    columns = {name: plan.column(name) if name in public else typed for name, typed in table.plan.columns.items()}
    read = plan.replace(roles=table.plan.roles, columns=columns, task=table.plan.task, consent=None)
    return keep_facts(read) if table.facts and not plan.roles.facts else read


def _gather(rewrite: Rewrite, rows: Ints) -> Rewrite:
    """These rows of a rewritten column; -1 gives a blank."""
    meanings, covers, heights = (
        None if figures is None else np.append(figures, blank)
        for figures, blank in ((rewrite.meanings, np.nan), (rewrite.covers, 0), (rewrite.heights, 0))
    )
    count = len(rewrite.texts)
    at = np.append(rewrite.coded.by_row(np.arange(count)), count)[rows]
    return Rewrite(rewrite.texts.extend_constant("", 1), rewrite.change, meanings, covers, heights, at)
