"""The data that a job is given."""

from collections.abc import Mapping
from typing import Any, Self

from cohortveil.runtime import Record
from cohortveil.sources.patients import read_patients
from cohortveil.sources.text import Text
from cohortveil.spec import Plan, TablePlan, beside_spec
from cohortveil.spec.roles import named_in


class Source(Record):
    tables: Mapping[str, Any]
    """Each table by name: a path, a frame, or text that has been read already."""

    @classmethod
    def of(cls, data: Any, plan: Plan) -> Self:
        """`data` is the table for which the plan names no file."""
        return cls({name: beside_spec(own, own.file) if own.file else data for name, own in plan.tables.items()})

    def read(self, plan: TablePlan) -> Text:
        """One table, untyped. The columns that its plan names help to find the sheet and the header."""
        return read_patients(self.tables[plan.name], plan.input, named_in(plan), plan.roles.person)
