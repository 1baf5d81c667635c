"""Reading under `literal`, which every run that spends epsilon sets: no cell changes how another is read."""

from dataclasses import replace
from typing import Any

import numpy as np

from cohortveil.clinical.derived import spec_text
from cohortveil.core.accounts import noised_columns
from cohortveil.core.domains import domain_of
from cohortveil.core.errors import BadInput
from cohortveil.core.roles import resolve_roles
from cohortveil.core.spec import Spec
from cohortveil.core.store import Cells
from cohortveil.dp.cells import absorbed
from cohortveil.table.codes import Ints
from cohortveil.table.duplicates import repeated_rows
from cohortveil.table.people import read_people
from cohortveil.table.source import Text
from cohortveil.table.table import Table, read_table

_GUESSES = {
    "sheet": "the workbook has several sheets",
    "header_line": "there seems to be a title above the header",
    "footer_rows": "the last rows seem to be totals or notes",
    "label_rows": "there seem to be labels or units under the header",
    "subtotals": "some rows seem to be totals",
    "row_names": "the first field seems to be a row name",
    "encoding": "the text is not UTF-8",
}


def literal_text(data: Any, spec: Spec) -> Text:
    """Refuses a guess at the file's layout, since one patient's row could have tipped it."""
    text = spec_text(data, spec)
    for key, seen in _GUESSES.items():
        guess = getattr(text.source.input, key)
        if getattr(spec.input, key) is None and guess and not (key == "encoding" and guess.startswith("utf")):
            stated = f'"{guess}"' if isinstance(guess, str) else str(guess).lower()
            raise BadInput(
                f"{seen}. With epsilon, or literal = true, that is not guessed.",
                where=text.source.name,
                remedy=f"Look at the file, and set {key} under [input]. The guess is {key} = {stated}.",
            )
    return replace(text, source=replace(text.source, decimal_mark=lambda: None))


def copies(cells: Cells, spec: Spec, person: Ints) -> Ints:
    """The rows that repeat an earlier row as it was written."""
    name = spec.roles.person
    return repeated_rows([person], cells.drop(name)) if name else repeated_rows([np.zeros_like(person)], cells)


def read_literally(data: Any, spec: Spec, need_quasi: bool = True) -> Table:
    """A noised column is typed from its public domain, so no cell of it is refused and none adds to the spec."""
    text = literal_text(data, spec)
    cells, source = text.cells, text.source
    named = spec.model_copy(update={"roles": resolve_roles(spec, cells.columns, source.name, need_quasi)})
    domains = [domain for name in noised_columns(named) if (domain := domain_of(named, name))]
    plain = {d.name: spec.column(d.name).model_copy(update={"decimal": "."}) for d in domains if not d.labels}
    tidy = replace(text, cells=cells.with_columns(absorbed(cells[domain.name], domain, spec) for domain in domains))
    table = read_table(tidy, spec.model_copy(update={"columns": spec.columns | plain}), need_quasi)
    stated = {d.name: spec.column(d.name).model_copy(update={"type": table.spec.column(d.name).type}) for d in domains}
    table = replace(table, cells=cells, spec=table.spec.model_copy(update={"columns": table.spec.columns | stated}))
    if not len(repeats := copies(cells, spec, table.person)):
        return table
    if drop := spec.input.drop_duplicates:
        table = table.take(np.delete(np.arange(table.rows), repeats))
    note = f"Rows that repeat an earlier row as written, and were {'left out' if drop else 'kept'}: {len(repeats):,}."
    return replace(table, notes=(*table.notes, note))


def untyped(text: Text, spec: Spec) -> Table:
    """Only whose each row is. The spec's roles must be spelt out."""
    return Table(text.cells, spec, text.source, (), (), read_people(text.cells, spec, text.source)[0])
