"""Which engine does a job: this machine's, or Spark."""

from typing import Any, Literal, get_args

from cohortveil.runtime.errors import BadInput, quoted
from cohortveil.runtime.extras import import_extra

Engine = Literal["local", "spark"]


def runs_on_spark(data: Any, engine: Engine | None, master: str | None) -> bool:
    """With no engine named, a Spark frame or a master chooses Spark."""
    if engine not in (None, *get_args(Engine)):
        raise BadInput("no such engine.", where="engine", remedy=f"The engines are {quoted(get_args(Engine))}.")
    implied = master is not None or is_spark_frame(data)
    if engine == "local" and implied:
        raise BadInput("takes no master and no Spark frame.", where='engine "local"', remedy='Choose "spark".')
    for module in ("pyspark", "pyarrow") if implied or engine == "spark" else ():
        import_extra(module, "spark", "--engine spark")
    return implied or engine == "spark"


def is_spark_frame(data: Any) -> bool:
    return hasattr(type(data), "sparkSession")
