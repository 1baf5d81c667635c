"""One summary from those of each linked table."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import permutations

from cohortveil.core.cells import folded
from cohortveil.core.joined import JoinedRisk
from cohortveil.core.layout import FIRST
from cohortveil.core.results import Summary
from cohortveil.report.damage import with_damage
from cohortveil.report.linked import joined_limits, promise
from cohortveil.report.verdict import guarantee, kept_columns_limit
from cohortveil.study.linked.risk import joined_risk, with_joined
from cohortveil.study.releasing.draft import Draft
from cohortveil.table.table import Table


def merged(
    draft: Draft, summaries: Mapping[str, Summary], released: Mapping[str, Table], measured: JoinedRisk
) -> Summary:
    """A linked table's columns are called `TABLE.COLUMN`."""
    first, others = summaries[FIRST], [(name, summaries[name]) for name in draft.linked]
    joined = joined_risk(released, measured)
    columns = (*first.columns, *(replace(c, name=f"{name}.{c.name}") for name, own in others for c in own.columns))
    losses = [column.loss for column in columns if column.loss is not None]
    k = draft.spec.privacy.k or 1
    found = replace(
        first.guarantee,
        statement=promise(k, joined) if k > 1 else first.guarantee.statement,
        limits=(*joined_limits(joined), *_copied(draft), *_limits(draft, summaries)),
    )
    whole = replace(
        first,
        guarantee=found,
        before=with_joined(first.before, {name: part.whole for name, part in draft.parts.items()}),
        after=replace(first.after, joined=joined),
        loss=sum(losses) / len(losses),
        columns=columns,
        fairness=(*first.fairness, *(replace(c, column=f"{n}.{c.column}") for n, own in others for c in own.fairness)),
        kept_by_glob=(*first.kept_by_glob, *(f"{name}.{c}" for name, own in others for c in own.kept_by_glob)),
        notes=(*first.notes, *(f"{name}: {note}" for name, own in others for note in own.notes)),
    )
    return with_damage(whole)


def _limits(draft: Draft, summaries: Mapping[str, Summary]) -> Iterator[str]:
    """Each table's own limits, but for those that would understate what the join shows."""
    said: set[str] = set()
    for name, part in draft.parts.items():
        after = replace(summaries[name].after, homogeneous=0)
        after = after if part.table.quasi else replace(after, largest_share=0)
        limits = guarantee(part.kind, part.spec, (), after, (), part.table.doubts).limits
        new = [limit for limit in limits if limit not in said and limit != kept_columns_limit(after)]
        yield from (limit if name == FIRST else f"{name}.csv: {limit}" for limit in new)
        said.update(new)


def _copied(draft: Draft) -> Iterator[str]:
    for (name, careful), (other, careless) in permutations(draft.parts.items(), 2):
        hidden = {*map(folded, (*careful.spec.roles.quasi, *careful.spec.roles.identifier))}
        for column in (*careless.spec.roles.keep, *careless.spec.roles.sensitive):
            if folded(column) in hidden and column not in careless.recoding.columns:
                yield f'"{other}" has "{column}" as written. If "{name}" protects the same, a join undoes that.'
