"""The data that a job is given."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, Self

from cohortveil.runtime import Record
from cohortveil.sources.extract import open_for
from cohortveil.sources.formats import read_text
from cohortveil.sources.patients import read_patients
from cohortveil.sources.text import NoRows, Text
from cohortveil.spec import Input, Plan, TablePlan, about_table, beside_spec
from cohortveil.spec.roles import named_in


class Source(Record):
    tables: Mapping[str, Any]
    """Each table by name: a path, a frame, or text that has been read already."""

    @classmethod
    def of(cls, data: Any, plan: Plan, also: Sequence[str] = ()) -> Self:
        """`data` has the tables for which the plan names no file, and perhaps those under `also`."""
        given = {name: beside_spec(own, own.file) if own.file else data for name, own in plan.tables.items()}
        within = [own for own in plan.tables.values() if not own.file]
        return cls(given | read_within(data, within, [name for name in also if name not in given]))

    def read(self, plan: TablePlan) -> Text:
        """One table, untyped."""
        data = self.tables[plan.name]
        return read_within(data, [plan]).get(plan.name) or _read(data, plan)


def read_within(data: Any, plans: Sequence[TablePlan], also: Sequence[str] = ()) -> dict[str, Text]:
    """These tables of an extract, as they were at one moment. Nothing is read where `data` is one table."""
    first, found = plans[0], {}
    with open_for(data, first.table, first.input) as extract:
        if extract is None:
            if len(plans) > 1:
                raise first.refuse(
                    "table",
                    "names a table of an extract, and what was given is no extract.",
                    "Give the whole extract: its folder, zip file, workbook or database, or a dict of frames.",
                )
            return {}
        places = [extract.locate(own.table) if own.table else extract.locate_only() for own in plans]
        for own, place in zip(plans, places, strict=True):
            with about_table(own):
                found[own.name] = _read(place, own)
        for name in filter(extract.has, also):
            with suppress(NoRows):
                found[name] = read_text(extract.locate(name), Input())
    return found


def _read(data: Any, plan: TablePlan) -> Text:
    """The columns that its plan names help to find the sheet and the header."""
    return read_patients(data, plan.input, named_in(plan), plan.roles.person)
