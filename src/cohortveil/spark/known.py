"""Who is exposed to someone who knows a few facts. Spark deals whole classes into parts; `risk` finds their crowds."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import ceil
from typing import NamedTuple

import polars as pl
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from cohortveil.check.results import Known
from cohortveil.cohort import Bands, rank_labels
from cohortveil.risk import known
from cohortveil.risk.results import Assessment
from cohortveil.risk.shown import Shown
from cohortveil.runtime import Record, memory
from cohortveil.spark.crowds import Merged, merge_crowds
from cohortveil.spark.outline import PERSON, banded, bands_over
from cohortveil.spark.session import Job
from cohortveil.spark.source import ROW
from cohortveil.spark.tasks import by_history, class_labels, collect, in_parts
from cohortveil.spec import TablePlan
from cohortveil.spec.plan import LINKING_ACTIONS
from cohortveil.storage.cells import Cells

_GROUP = "group"
_PARTS_AN_EXACT_TABLE = 2
_THINNED = (
    "A class was too large for one task, so its crowds were counted among some of its people at a time. That "
    "overstates the risk from known facts, and the overall risk."
)


class Seen(NamedTuple):
    """One table, original or released."""

    job: Job
    frame: DataFrame
    """`ROW`, `PERSON` and each row's bands, beside the columns below."""
    rows: int
    plan: TablePlan
    keys: Sequence[str]
    """Those that make the classes."""
    facts: Mapping[str, str]
    """Every other that someone could know, by its name in the plan."""
    linked: bool


def links_rows(text: DataFrame, columns: Mapping[str, str], plan: TablePlan, rows: int) -> bool:
    """Whether a released key repeats."""
    keys = [columns[name] for name in plan.released_identifiers if plan.column(name).action in LINKING_ACTIONS]
    return bool(keys) and min(text.agg(*map(F.count_distinct, keys)).collect()[0]) < rows


def with_known(found: Assessment, seen: Seen, bands: Sequence[Bands]) -> Assessment:
    if seen.rows <= known.EXACT_ROWS:
        show = _Show.of(seen)

        def measure(rows: pl.DataFrame) -> Assessment:
            return known.with_known(found, [show(rows := rows.sort(ROW))], bands_over(bands, rows))

        return collect(in_parts(_hashed(seen, len(bands)), F.lit(0), 1), measure)[0]
    merged = _merge(seen)
    subgroups = zip(found.subgroups, merged.count_in_bands(seen.frame, bands), strict=True)
    context = merged.measure_context()
    return replace(
        found,
        known=merged.sum_up(),
        crowd=merged.k,
        exposed_by=merged.count_exposed(),
        subgroups=tuple(replace(group, known=counts) for group, counts in subgroups),
        context=context,
        overall_risk=context.overall_risk if context else None,
        notes=(*found.notes, *[_THINNED] * merged.estimated[0]),
    )


def measure_known(seen: Seen) -> tuple[Known, ...]:
    if seen.rows > known.EXACT_ROWS:
        return _merge(seen).sum_up()
    show = _Show.of(seen)
    return collect(in_parts(_hashed(seen), F.lit(0), 1), lambda rows: known.measure_known([show(rows.sort(ROW))]))[0]


class _Show(Record):
    """Makes a part's rows a table for `risk`, with its people numbered as they appear."""

    plan: TablePlan
    keys: Sequence[str]
    facts: Mapping[str, str]

    @classmethod
    def of(cls, seen: Seen) -> "_Show":
        """Whether rows are linked was asked of the whole table, and a part is told by a key to join on."""
        return cls(seen.plan.replace(join_keys=(PERSON,) * seen.linked), seen.keys, seen.facts)

    def __call__(self, rows: pl.DataFrame) -> Shown:
        cells = Cells({}, rows.height).with_columns(rows[at].cast(pl.String).alias(n) for n, at in self.facts.items())
        return Shown(cells, self.plan, class_labels(rows, self.keys).to_numpy(), rank_labels(rows[PERSON]), {})


def _hashed(seen: Seen, bands: int = 0) -> DataFrame:
    """64-bit hashes stand in for a fact's texts, which may be long."""
    kinds = dict(seen.frame.dtypes)
    facts = (F.xxhash64(name).alias(name) if kinds[name] == "string" else name for name in seen.facts.values())
    person = F.col(PERSON).cast("string").alias(PERSON)
    return seen.frame.select(ROW, person, *seen.keys, *facts, *map(banded, range(bands)))


def _merge(seen: Seen) -> Merged:
    """A class that no task could hold is dealt out by person, which can only make its crowds smaller."""
    group = by_history(seen.keys, [PERSON]) if seen.linked else F.xxhash64(*seen.keys)
    frame = _hashed(seen).withColumn(_GROUP, group)
    pieces = frame.groupBy(_GROUP).agg(F.ceil(F.count("*") / memory.LARGE).alias("pieces")).where("pieces > 1")
    piece = F.pmod(F.xxhash64(PERSON), F.coalesce("pieces", F.lit(1)))
    pieces = seen.job.cached(pieces)
    count = ceil(_PARTS_AN_EXACT_TABLE * seen.rows / known.EXACT_ROWS)
    parts = in_parts(frame.join(F.broadcast(pieces), _GROUP, "left"), F.shiftright(_GROUP, 1) + piece, count)
    return merge_crowds(seen.job, parts.drop(_GROUP, "pieces"), _Show.of(seen), seen.plan, thinned=pieces.count() > 0)
