"""Finds what a cluster lacks before it is given any rows. Until then, Spark's messages can quote no cell."""

import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from py4j.protocol import Py4JError
from pyspark.errors import PySparkException
from pyspark.sql import SparkSession
from pyspark.sql import functions as F

from cohortveil.runtime import VERSION, CannotRun

FAILURES = (Py4JError, PySparkException, ConnectionError)

_WHERE = "--engine spark"
_CAUSE = re.compile(
    r"Cannot run program \"[^\"]*\"|No module named '?[\w.]+'?"
    r"|Python in worker has different version:? \(?[\d., ]*\d\)?|\[[A-Z_.]{8,}\]"
)


def require_workers(spark: SparkSession) -> None:
    """They must run this version of cohortveil, under a Spark that can send each part where it is told."""

    def version() -> str:
        import pyarrow  # noqa: F401 (Spark sends rows in it)

        import cohortveil.check.read
        import cohortveil.runtime.version

        return cohortveil.runtime.version.VERSION

    try:
        found = _on_a_worker(spark, version)
        problem = f"its workers have cohortveil {found}."
    except FAILURES as error:
        found, problem = None, f"its workers cannot run cohortveil ({_cause_of(error)})."
    if found != VERSION:
        raise CannotRun(
            problem,
            where=_WHERE,
            remedy=f"Give each worker Python {sys.version_info.major}.{sys.version_info.minor} with cohortveil "
            f'{VERSION} and its "spark" extra, and set PYSPARK_PYTHON to that Python\'s path on the workers.',
        )
    if cause := _refusal(lambda: spark.range(1).repartitionById(1, F.lit(0)).schema):
        raise CannotRun(f"the cluster lacks repartitionById ({cause}).", where=_WHERE, remedy="Use Spark 4.1 or later.")


def require_reach(spark: SparkSession, path: Path, named: Path | None = None) -> None:
    """Workers read and write files themselves."""
    place = str(path.absolute())
    if not _on_a_worker(spark, lambda: "found" * os.access(place, os.R_OK)):
        raise CannotRun(
            "Spark's workers cannot reach it.",
            where=str(path),
            remedy="Use a folder that every worker has under the same path, and run them as the same user.",
        )


def can_persist(spark: SparkSession, snapshot: bool) -> bool:
    """Serverless clusters refuse that, and a `snapshot` then serves. A frame given as input always needs one."""
    persists = not _refusal(lambda: spark.range(1).persist().unpersist())
    if (snapshot or not persists) and (cause := _refusal(lambda: spark.range(1).localCheckpoint())):
        refused = "localCheckpoint()" if persists else "both persist() and localCheckpoint()"
        raise CannotRun(
            f"the cluster refuses {refused} ({cause}), so it cannot keep rows between the steps of a job.",
            where=_WHERE,
            remedy="Use a cluster that is not serverless, or leave the engine out.",
        )
    return persists


def _on_a_worker(spark: SparkSession, ask: Callable[[], str]) -> str:
    """The task is sent whole, and names nothing of ours, so that a worker without cohortveil can still start it."""

    def task(_: Iterable[Any]) -> Iterator[Any]:
        import pyarrow

        yield pyarrow.record_batch({"answer": [ask()]})

    return spark.range(1, numPartitions=1).mapInArrow(task, "answer string").collect()[0][0]


def _refusal(call: Callable[[], object]) -> str | None:
    try:
        call()
    except (*FAILURES, AttributeError, NotImplementedError) as error:
        return _cause_of(error)
    return None


def _cause_of(error: BaseException) -> str:
    """The plainest cause that the message gives, or else its error class."""
    found = sorted(_CAUSE.findall(str(error)), key=lambda cause: cause.startswith("["))
    return found[0].strip("[]") if found else type(error).__name__
