"""Reading under `literal`, which every run that spends epsilon sets: no cell changes how another is read."""

from dataclasses import replace
from typing import Any

import numpy as np

from cohortveil.cohort import Ints, Table
from cohortveil.cohort.duplicates import find_repeated_rows
from cohortveil.cohort.people import read_people
from cohortveil.dp.cells import absorb
from cohortveil.methods import guarantee_of
from cohortveil.reading.derived import read_with_derived
from cohortveil.reading.typed import type_table
from cohortveil.runtime import BadInput
from cohortveil.sources.text import Text
from cohortveil.spec import TablePlan, resolve_roles
from cohortveil.spec.domains import domain_of
from cohortveil.storage.cells import Cells

_ISO: dict[str, Any] = {"type": "date", "format": None, "last_year": None}
_PLAIN: dict[str, Any] = {"decimal": "."}
_GUESSES = {
    "sheet": "the workbook has several sheets",
    "header_line": "there seems to be a title above the header",
    "footer_rows": "the last rows seem to be totals or notes",
    "label_rows": "there seem to be labels or units under the header",
    "subtotals": "some rows seem to be totals",
    "row_names": "the first field seems to be a row name",
    "encoding": "the text is not UTF-8",
}


def read_literal_text(data: Any, plan: TablePlan) -> Text:
    """Refuses a guess at the file's layout, since one patient's row could have tipped it."""
    text = read_with_derived(data, plan)
    for key, seen in _GUESSES.items():
        guess = getattr(text.origin.input, key)
        if getattr(plan.input, key) is None and guess and not (key == "encoding" and guess.startswith("utf")):
            stated = f'"{guess}"' if isinstance(guess, str) else str(guess).lower()
            raise BadInput(
                f"{seen}. With epsilon, or literal = true, that is not guessed.",
                where=text.origin.name,
                remedy=f"Look at the file, and set {key} under [input]. The guess is {key} = {stated}.",
            )
    return replace(text, origin=replace(text.origin, decimal_mark=lambda: None))


def find_repeats(cells: Cells, plan: TablePlan, person: Ints) -> Ints:
    """The rows that repeat an earlier row as it was written."""
    if name := plan.roles.person:
        return find_repeated_rows([person], cells.drop(name))
    return find_repeated_rows([np.zeros_like(person)], cells)


def read_literally(data: Text, plan: TablePlan, need_quasi: bool = True) -> Table:
    """A noised column is typed from its public domain, so no cell of it is refused and none adds to the spec."""
    text = read_literal_text(data, plan)
    cells, origin = text.cells, text.origin
    named = plan.model_copy(update={"roles": resolve_roles(plan, cells.columns, origin.name, need_quasi)})
    domains = [domain for name in guarantee_of(named).list_noised(named) if (domain := domain_of(named, name))]
    plain = {d.name: plan.column(d.name).replace(**_ISO if d.dates else _PLAIN) for d in domains if not d.labels}
    tidy = replace(text, cells=cells.with_columns(absorb(cells[domain.name], domain, plan) for domain in domains))
    table = type_table(tidy, plan.with_columns(plain), need_quasi)
    stated = {d.name: plan.column(d.name).model_copy(update={"type": table.plan.column(d.name).type}) for d in domains}
    table = replace(table, cells=cells, plan=table.plan.with_columns(stated))
    if not len(repeats := find_repeats(cells, plan, table.person)):
        return table
    if drop := plan.input.drop_duplicates:
        table = table.take(np.delete(np.arange(table.rows), repeats))
    note = f"Rows that repeat an earlier row as written, and were {'left out' if drop else 'kept'}: {len(repeats):,}."
    return replace(table, notes=(*table.notes, note))


def read_people_only(text: Text, plan: TablePlan) -> Table:
    """Only whose each row is. The plan's roles must be spelt out."""
    return Table(text.cells, plan, text.origin, (), (), read_people(text.cells, plan, text.origin)[0])
