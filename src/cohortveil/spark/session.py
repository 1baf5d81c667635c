"""The Spark session that a job runs in, and its failures in words that quote no cell."""

import os
import re
import secrets
import shutil
import sys
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import cache, partial
from math import ceil
from pathlib import Path
from typing import Any

from pyspark.logger import PySparkLogger
from pyspark.sql import DataFrame, SparkSession

from cohortveil.runtime import CannotRun, CohortveilError, announce, cores, memory
from cohortveil.runtime.caps import GB, ulimits
from cohortveil.runtime.cleanup import after_abort
from cohortveil.runtime.system import make_private_folder, remove_folder
from cohortveil.spark.cluster import FAILURES, can_persist, require_reach, require_workers

_LOOPBACK = "127.0.0.1"
_ATTEMPTS = 4
_TEXTS_A_ROW = 8
_MOST_HEAP_MB, _LEAST_HEAP_MB = 8192, 1024
_JAVA_RESERVES = 3 * GB
_PYTHON = "PYSPARK_PYTHON"
_PARTITIONS = "spark.sql.shuffle.partitions"
_NO_LOG = "appender.a.type = Null\nappender.a.name = a\nrootLogger.level = off\nrootLogger.appenderRef.a.ref = a\n"
_JAVA = "Install Java 17 or later, and put it on the PATH or name its folder in JAVA_HOME."


@dataclass(frozen=True, repr=False)
class Job:
    """What it sets or caches is undone when it ends. Spark itself drops a frame's snapshot, once nothing uses it."""

    spark: SparkSession
    _ending: ExitStack
    _persists: bool

    def cached(self, frame: DataFrame) -> DataFrame:
        if not self._persists:
            return frame.localCheckpoint()
        self._ending.callback(_quietly, frame.unpersist)
        return frame.persist()

    def numbers(self, count: int) -> DataFrame:
        """A task for each `id` from 0."""
        return self.spark.range(count, numPartitions=max(count, 1))

    def expect(self, rows: int) -> None:
        with suppress(*FAILURES):  # A cluster that keeps its settings to itself chooses the partitions too.
            self._ending.callback(_quietly, self.spark.conf.set, _PARTITIONS, self.spark.conf.get(_PARTITIONS))
            self.spark.conf.set(_PARTITIONS, max(cores(), parts_for(4 * rows)))


def parts_for(rows: int, texts: int = 1) -> int:
    """So many parts that each fits one task, with this many columns of text."""
    return max(ceil(rows * ceil(texts / _TEXTS_A_ROW) / memory.LARGE), 1)


@contextmanager
def job(data: Any, master: str | None) -> Iterator[Job]:
    """In the frame's own session, or the active one, or else a new one that ends with the job."""
    spark = getattr(data, "sparkSession", None) or SparkSession.getActiveSession()
    if spark and master and master != _master_of(spark):
        raise CannotRun("Spark is running already, with another master.", remedy="Leave master out, or stop it first.")
    try:
        with ExitStack() as ending, warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*pandas", FutureWarning)  # Only Arrow is used.
            for log in map(PySparkLogger.getLogger, ("DataFrameQueryContextLogger", "SQLQueryContextLogger")):
                ending.callback(setattr, log, "disabled", log.disabled)
                log.disabled = True  # It prints the cell that a query failed on.
            spark = _check(spark) if spark else _start(master, ending)
            if isinstance(data, str | os.PathLike) and Path(data).exists():
                require_reach(spark, Path(data))
            yield Job(spark, ending, can_persist(spark, snapshot=isinstance(data, DataFrame)))
    except FAILURES as error:  # Their messages may quote a cell.
        raise CohortveilError(
            f"Spark could not finish the work ({type(error).__name__}). Nothing was released.",
            remedy="Check that each worker has this cohortveil, enough memory and disk, and the same folders.",
        ) from None


def _master_of(spark: SparkSession) -> str | None:
    with suppress(*FAILURES):
        return spark.conf.get("spark.master")
    return None


def _check(spark: SparkSession) -> SparkSession:
    announce("Waiting for Spark's workers")
    require_workers(spark)
    return spark


def _start(master: str | None, ending: ExitStack) -> SparkSession:
    """A cluster's workers run the Python that PYSPARK_PYTHON names; or else their own, or failing that, this one."""
    if master is None and "PYSPARK_GATEWAY_PORT" not in os.environ:  # Under spark-submit, the master is given there.
        master = f"local[{cores()}]"
    if master and master.startswith("local"):
        return _session(master, ending, sys.executable)
    with ExitStack() as attempt:
        spark = _session(master, attempt, None)
        try:
            _check(spark)
        except CannotRun as error:
            if _PYTHON in os.environ:
                raise
            attempt.close()
            spark = _session(master, attempt, sys.executable)
            try:
                _check(spark)
            except CannotRun:
                raise error from None
        ending.push(attempt.pop_all())
    return spark


def _session(master: str | None, ending: ExitStack, python: str | None) -> SparkSession:
    announce("Starting Spark")
    home = os.environ.get("JAVA_HOME")
    if not shutil.which("java", path=str(Path(home, "bin")) if home else None):
        raise CannotRun("needs Java, and none was found.", where="--engine spark", remedy=_JAVA)
    # Spark's log would quote cells, and its spilled blocks hold them.
    settings = {"spark.log.level": "OFF", "spark.ui.enabled": "false", "spark.ui.showConsoleProgress": "false"}
    settings |= {"spark.sql.inMemoryColumnarStorage.compressed": "false"}
    if any(cap.limit < _JAVA_RESERVES for cap in ulimits().values()):
        raise CannotRun(
            f"Java cannot start under a ulimit on memory of less than {_JAVA_RESERVES / GB:.0f} GB.",
            where="--engine spark",
            remedy="Raise the limit, or leave the engine out.",
        )
    environment = {_PYTHON: python} if python else {}
    if master and master.startswith("local"):
        master = re.sub(r"^local\[([\d*]+)\]$", rf"local[\1,{_ATTEMPTS}]", master)  # Or else no task is tried again.
        after_abort(partial(remove_folder, scratch := _scratch()))
        make_private_folder(scratch)
        ending.callback(remove_folder, scratch)
        heap = min(max(int(memory.room()) // 2**20 // 3, _LEAST_HEAP_MB), _MOST_HEAP_MB)
        settings |= {"spark.driver.host": _LOOPBACK, "spark.driver.bindAddress": _LOOPBACK}
        settings |= {"spark.local.dir": str(scratch), "spark.driver.memory": f"{heap}m"}
        (silent := scratch / "log.properties").write_text(_NO_LOG)
        settings |= {"spark.driver.defaultJavaOptions": f"-Dlog4j.configurationFile={silent.as_uri()}"}
        environment |= {"SPARK_LOCAL_IP": _LOOPBACK, "PYTHONWARNINGS": "ignore::FutureWarning"}
    for name in environment.keys() - os.environ.keys():
        os.environ[name] = environment[name]
        ending.callback(os.environ.pop, name)
    builder = SparkSession.builder.appName("cohortveil").config(map=settings)
    try:
        spark = (builder.master(master) if master else builder).getOrCreate()
    except FAILURES:
        raise CannotRun("Spark could not start.", where="--engine spark", remedy=f"Check the master. {_JAVA}") from None
    ending.callback(_quietly, spark.stop)
    return spark


@cache
def _scratch() -> Path:
    """One name for every job of a process, since Java remembers the first and would make it again, open to all."""
    return Path(tempfile.gettempdir(), f"cohortveil-{secrets.token_hex(8)}")


def _quietly(undo: Any, *arguments: Any) -> None:
    """Where Spark has died, its failure is the one to report."""
    with suppress(*FAILURES):
        undo(*arguments)
