"""Each person's crowds in a table of several parts. Her crowd is the least that she has in any of them."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from cohortveil.check.results import Known
from cohortveil.cohort import Bands, row_with_each
from cohortveil.folder.layout import ROWS
from cohortveil.risk.context import measure_context
from cohortveil.risk.known import find_curve
from cohortveil.risk.results import ContextRisk
from cohortveil.risk.shown import Shown, list_facts
from cohortveil.spark.outline import PERSON, banded
from cohortveil.spark.session import Job
from cohortveil.spark.source import ROW
from cohortveil.spark.tasks import collect_counts, rewrite
from cohortveil.spec import TablePlan
from cohortveil.spec.privacy import MOST_FACTS
from cohortveil.spec.roles import list_knowable
from cohortveil.text.mask import SMALL_GROUP

_DEPTHS = range(MOST_FACTS + 1)
_SIZES, _WEIGHTS = ([f"{name}{depth}" for depth in _DEPTHS] for name in ("size", "weight"))
_COVERED = "covered"
_BITS = 63


class Merged(NamedTuple):
    people: DataFrame
    """Each one's crowds, how many people she stands for, and a bit for each column that takes her under k."""
    plan: TablePlan
    k: int
    columns: list[str]
    estimated: list[bool]
    """For each number of facts."""

    def sum_up(self) -> tuple[Known, ...]:
        """An estimate is never put below the figure for fewer facts."""
        figures = [
            F.struct(F.min(_SIZES[depth]), self._count_at_risk(depth), _mean(1 / F.col(_SIZES[depth]), depth))
            for depth in _DEPTHS
        ]
        found = [Known(0, 0, 0, 0.0)]
        for depth, (least, at_risk, average) in enumerate(self.people.agg(*figures).collect()[0]):
            at_risk, average = max(round(at_risk), found[-1].at_risk), max(average, found[-1].average_risk)
            found.append(Known(depth, least, at_risk, average, self.estimated[depth]))
        return tuple(found[1:])

    def count_exposed(self) -> dict[str, int]:
        bits = (F.sum(F.getbit(_flags(at), F.lit(at % _BITS))) for at in range(len(self.columns)))
        _, *counts = self.people.where(F.col(_SIZES[0]) >= self.k).agg(F.count("*"), *bits).collect()[0]
        return {name: count or 0 for name, count in zip(self.columns, counts, strict=True)}

    def count_in_bands(self, rows: DataFrame, bands: Sequence[Bands]) -> Iterator[tuple[int, ...]]:
        """The people at risk in each band, for all but the most facts."""
        labels = F.posexplode(F.array(*map(banded, range(len(bands))))).alias("place", "label")
        members = rows.select(labels, F.col(PERSON).cast("string").alias(PERSON)).distinct().join(self.people, PERSON)
        counted = members.groupBy("place", "label").agg(*map(self._count_at_risk, _DEPTHS[:-1])).collect()
        found = {(place, label): tuple(map(round, counts)) for place, label, *counts in counted}
        for place, each in enumerate(bands):
            yield from (found.get((place, label), (0,) * MOST_FACTS) for label in range(len(each.names)))

    def measure_context(self) -> ContextRisk | None:
        if not self.plan.context:
            return None
        sizes, people = collect_counts(self.people.groupBy(_COVERED).count().sort(_COVERED)).to_numpy().T
        return measure_context(self.plan.context, sizes, self.plan.knows, people)

    def _count_at_risk(self, depth: int) -> Column:
        return F.count("*") * _mean((F.col(_SIZES[depth]) < self.k).cast("long"), depth)


def _mean(figure: Column, depth: int) -> Column:
    return F.sum(F.col(_WEIGHTS[depth]) * figure) / F.greatest(F.sum(_WEIGHTS[depth]), F.lit(1e-12))


def _flags(place: int) -> str:
    return f"exposed{place // _BITS}"


def merge_crowds(
    job: Job, parts: DataFrame, show: Callable[[pl.DataFrame], Shown], plan: TablePlan, thinned: bool
) -> Merged:
    """A person stands for as many as she does in the part with her last row."""
    k, knowable = plan.privacy.k or SMALL_GROUP, [*list_knowable(plan), ROWS]
    flags = list(dict.fromkeys(map(_flags, range(len(knowable)))))

    def find(rows: pl.DataFrame) -> tuple[pl.DataFrame, tuple[list[str], list[bool]]]:
        table = show(rows := rows.sort(ROW))
        units, facts = list_facts([table])
        curve, _ = find_curve(units, facts, k)
        found: dict[str, np.ndarray] = {name: each.sizes for name, each in zip(_SIZES, curve, strict=True)}
        found |= {name: each.weights for name, each in zip(_WEIGHTS, curve, strict=True)}
        found |= {name: np.zeros(units.people, np.int64) for name in flags}
        for at, read in enumerate(facts.values()):
            found[_flags(at)] |= (units.find_crowds([read()], 1) < k).astype(np.int64) << at % _BITS
        covered = [facts[name]() for name in plan.roles.facts] if plan.context else []
        found[_COVERED] = units.find_crowds(covered, plan.knows)
        people = rows.select(ROW, PERSON)[row_with_each(table.person)].hstack(pl.DataFrame(found))
        return people, (list(facts), [bool((each.weights != 1).any()) for each in curve])

    schema = {PERSON: pl.String, **dict.fromkeys((ROW, _COVERED, *_SIZES, *flags), pl.Int64)}
    each, reports = rewrite(job, parts, find, schema | dict.fromkeys(_WEIGHTS, pl.Float64), whole=True)
    columns, estimated = zip(*reports, strict=True)
    people = each.groupBy(PERSON).agg(
        *(F.min(name).alias(name) for name in (_COVERED, *_SIZES)),
        *(F.max_by(name, ROW).alias(name) for name in _WEIGHTS),
        *(F.bit_or(name).alias(name) for name in flags),
    )
    return Merged(job.cached(people), plan, k, columns[0], (np.any(estimated, axis=0) | thinned).tolist())
