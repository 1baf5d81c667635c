"""Linked tables as `compare` needs them: each is released by itself, and the researcher then joins them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cohortveil.core.errors import BadInput, quoted
from cohortveil.core.layout import FIRST
from cohortveil.core.linked import table_specs
from cohortveil.core.results import Guarantee
from cohortveil.core.spec import Privacy, Spec, locate
from cohortveil.groups.partition import Groups
from cohortveil.groups.recode import Recoding, Rewrite
from cohortveil.methods import method_of
from cohortveil.study.consent import Consented
from cohortveil.study.linked.reading import rows_of_people
from cohortveil.study.linked.risk import Join
from cohortveil.study.releasing.draft import Draft, draft_tables
from cohortveil.study.releasing.parts import accepted
from cohortveil.study.releasing.share import shared_files, with_formats
from cohortveil.study.releasing.summarize import summarize
from cohortveil.table.codes import Ints, combine
from cohortveil.table.table import Table


@dataclass(frozen=True, repr=False, eq=False)
class Linked:
    tables: Mapping[str, Table]
    spec: Spec

    @cached_property
    def join(self) -> Join:
        """Of the table that has the target; with no task, of the one that reaches most quasi-identifiers."""
        task, tables = self.spec.task, self.tables
        joins = [Join.of(tables, name) for name in tables if not task or task.target in tables[name].cells.columns]

        def reach(join: Join) -> int:
            return sum(len(tables[name].quasi) for name in (join.base, *join.links))

        best = joins[0] if task else max(joins, key=reach)
        if not reach(best):
            raise BadInput(
                "its table has no quasi-identifier, and looks up no table that has.",
                where=locate(self.spec, "task.target"),
                remedy="Pseudonymize the key that joins it with one, in both tables.",
            )
        return best

    @cached_property
    def table(self) -> Table:
        """The joined input, under the steward's own rule and task."""
        join, joined = self.join, self.join.table(self.tables)
        own = {"roles": joined.spec.roles, "columns": joined.spec.columns, "tables": {}, "consent": None}
        note = f'Risk, loss and models are of the rows of "{join.base}"'
        note += f", joined with {quoted(join.links)}." if join.links else "."
        if apart := [name for name in self.tables if name not in (join.base, *join.links)]:
            note += f" They leave out {quoted(apart)}, of which such a row has no single one."
        note += " A candidate's k is each table's by itself; its risk here is that of the joined rows."
        notes = [f"{name}: {each}" for name, table in self.tables.items() for each in table.notes]
        return replace(joined, spec=self.spec.model_copy(update=own), notes=(note, *notes))

    def digest(self) -> list[object]:
        """All that the figures depend on, the tables outside the join included."""
        return [
            (table.source.sha256, table.spec.to_toml(), [each.file for each in table.hierarchies.values()], table.rows)
            for table in self.tables.values()
        ]

    def draft(self, spec: Spec, rows: Ints | None, seed: int | None) -> tuple[Draft, Guarantee | None]:
        """These joined rows as a release would leave them. With all rows, it is checked and its guarantee given."""
        spec, methods = accepted(with_formats(spec, ()))
        tables = self._under(spec, rows)
        made = draft_tables(tables, methods, spec.model_copy(update={"consent": None}), seed, Consented(tables[FIRST]))
        promise = summarize(made, made.files.__getitem__)[0].guarantee if rows is None else None
        return self._joined(made), promise

    def _under(self, spec: Spec, rows: Ints | None) -> dict[str, Table]:
        tables = dict(self.tables)
        if rows is not None:
            base = tables[self.join.base].take(rows)
            tables = {n: base if n == self.join.base else t.take(rows_of_people(t, base)) for n, t in tables.items()}
        keys = ("privacy", "method", "output")
        return {
            name: replace(tables[name], spec=tables[name].spec.model_copy(update={k: getattr(own, k) for k in keys}))
            for name, own in table_specs(spec).items()
        }

    def _joined(self, made: Draft) -> Draft:
        """A draft of one table, with no rule: the rule is the tables' own, and the joined rows are only measured."""
        parts, base = made.parts, made.parts[self.join.base]
        given = {name: part.table for name, part in parts.items()}
        whole, found = self.join.table({name: part.whole for name, part in parts.items()}), self.join.rows(given)
        columns = dict(base.recoding.columns) | {
            new: _gathered(parts[name].recoding.columns[old], found[name])
            for name, old, new in self.join.columns(given)
            if old in parts[name].recoding.columns
        }
        own = base.recoding.groups
        others = [np.append(parts[name].recoding.groups.labels, -1)[rows] + 1 for name, rows in found.items()]
        recoding = Recoding(Groups.of(np.where(own.kept, combine([own.labels + 1, *others]), -1)), columns)
        spec = whole.spec.model_copy(update={"privacy": Privacy(max_suppression=1.0), "method": made.spec.method})
        whole = replace(whole, spec=spec)
        table = whole.take(base.sample)
        files, formulas = shared_files(table, recoding, base.rows, method_of(spec))
        return replace(
            base, whole=whole, table=table, spec=spec, recoding=recoding, files=files, formulas=formulas, linked={}
        )


def _gathered(rewrite: Rewrite, rows: Ints) -> Rewrite:
    """These rows of a rewritten column; -1 gives a blank."""
    meanings, covers, heights = (
        None if figures is None else np.append(figures, blank)
        for figures, blank in ((rewrite.meanings, np.nan), (rewrite.covers, 0), (rewrite.heights, 0))
    )
    count = len(rewrite.texts)
    at = np.append(rewrite.coded.by_row(np.arange(count)), count)[rows]
    return Rewrite(rewrite.texts.extend_constant("", 1), rewrite.change, meanings, covers, heights, at)
