"""`read`: one table, typed against its spec."""

from typing import Any

from cohortveil.cohort import Table
from cohortveil.reading.table import read_table
from cohortveil.spec import Plan
from cohortveil.spec.spec import SpecLike, as_spec


def read(data: Any, spec: SpecLike) -> Table:
    """Read a path, a polars frame or a pandas frame against a spec. Raises `BadInput`, naming the place."""
    return read_table(data, Plan.of(as_spec(spec)).only_table())
