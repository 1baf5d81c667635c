"""What a spec would gain and cost, quickly: on a large table, from a sample of its people."""

from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from cohortveil.jobs.read import read
from cohortveil.jobs.release import anonymize
from cohortveil.methods import method_of
from cohortveil.releases.results import Summary
from cohortveil.runtime import CohortveilError, Result
from cohortveil.sources.text import Text
from cohortveil.spec import MethodSpec, Plan, Privacy
from cohortveil.spec.spec import Spec

SAMPLE_ROWS = 20_000


class Preview(Result):
    summary: Summary
    rows: int
    sample_rows: int | None
    """The rows that the summary is of, where it is only an estimate. A sample's classes are smaller."""


class Previews:
    """One table, read once for any number of rules and methods."""

    def __init__(self, data: Any, spec: Spec) -> None:
        self._data, self._table = data, read(data, without_rule(spec))

    @cached_property
    def _sample(self) -> Text:
        """Whole people, and the same ones each time, so that only the rule moves the figures."""
        table = self._table
        drawn = np.random.default_rng(0).permutation(table.people) < table.people * SAMPLE_ROWS / table.rows
        part = table.take(np.flatnonzero(drawn[table.person]))
        return Text(part.cells, replace(part.origin, sha256=None))

    def of(self, spec: Spec, whole: bool = False) -> Preview:
        """`spec` differs from the first in its rule and method at most. Raises `BadInput` or `RuleNotMet`."""
        method_of(spec).accept(Plan.of(spec).first)
        # What is known of the population is true of the whole table alone.
        if not whole and self._table.rows > SAMPLE_ROWS and spec.population is None:
            with suppress(CohortveilError):  # The whole table may meet a rule that a sample cannot.
                return Preview(anonymize(self._sample, spec).summary, self._table.rows, self._sample.cells.height)
        return Preview(anonymize(self._data, spec).summary, self._table.rows, None)


def without_rule(spec: Spec) -> Spec:
    return spec.model_copy(update={"privacy": Privacy(), "method": MethodSpec()})
