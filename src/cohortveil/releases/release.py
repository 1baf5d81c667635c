"""What `release` and `anonymize` return."""

from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl

from cohortveil.guarantees.results import Verdict
from cohortveil.releases.results import Summary
from cohortveil.risk.results import Assessment
from cohortveil.runtime import Record
from cohortveil.spec import FIRST
from cohortveil.spec.spec import Spec
from cohortveil.storage.cells import Cells


class Release(Record):
    """A release whose rule the checker found true."""

    summary: Summary
    spec: Spec
    """The spec with every column named and every option spelt out."""
    path: Path | None
    """The folder, if one was written."""
    _cells: Callable[[str], Cells]

    @cached_property
    def data(self) -> pl.DataFrame:
        """The rows to share, shuffled, with every cell as text. A large table is loaded only when this is asked for."""
        return self._cells(FIRST).frame()

    @cached_property
    def tables(self) -> Mapping[str, pl.DataFrame]:
        """Each linked table's rows to share; and the first table's, where the spec gives its name."""
        first = {self.spec.table: self.data} if self.spec.table else {}
        return first | {name: self._cells(name).frame() for name in self.spec.tables}

    def __repr__(self) -> str:
        epsilon, loss = self.guarantee.epsilon, "" if self.loss is None else f", loss {self.loss:.2%}"
        rule = f"epsilon = {epsilon:g}" if epsilon else f"k = {self.after.k:,}"
        return f"<Release of {self.after.rows:,} rows by {self.method}: {rule}{loss}>"

    def _repr_html_(self) -> str | None:
        return self.summary._repr_html_()

    def to_dict(self) -> dict[str, Any]:
        """The object that `release --json` prints."""
        return self.summary.to_dict()

    @property
    def method(self) -> str:
        return self.summary.method

    @property
    def guarantee(self) -> Verdict:
        return self.summary.guarantee

    @property
    def holds(self) -> bool:
        return self.summary.holds

    @property
    def before(self) -> Assessment:
        return self.summary.before

    @property
    def after(self) -> Assessment:
        return self.summary.after

    @property
    def suppressed_rows(self) -> int:
        return self.summary.suppressed_rows

    @property
    def loss(self) -> float | None:
        """None for synthetic rows, which have no originals."""
        return self.summary.loss
