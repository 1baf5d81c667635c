"""Looks at what the tables would release as written, before any method runs."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from cohortveil.clinical.screening import refuse_identifiers_kept_by_glob
from cohortveil.clinical.twins import Exposure, Twin, find_twins, note_twins, refuse_twins
from cohortveil.core.errors import BadInput
from cohortveil.core.layout import FIRST
from cohortveil.core.linked import about_table
from cohortveil.core.proposal import ProposedColumn
from cohortveil.core.spec import Spec
from cohortveil.groups.loss import written_classes
from cohortveil.groups.recode import Recoding
from cohortveil.methods import METHODS, method_of
from cohortveil.study.linked.rules import refuse_what_a_join_undoes
from cohortveil.table.codes import rank_labels
from cohortveil.table.source import Text
from cohortveil.table.table import Table, read_table

_FEW_PEOPLE = 50
_SPARED = 1000.0


def screen(tables: Mapping[str, Table], specs: Iterable[Spec]) -> list[Twin]:
    """Raises `BadInput` if a release under any of these specs, which differ in rule and method, would give too much.

    Among very few people a match is weak evidence. Such twins are returned, to be judged by the harm that they do.
    """
    doubtful = []
    for spec in {(METHODS[spec.method.name].kind, bool(spec.privacy.epsilon)): spec for spec in specs}.values():
        refuse_what_a_join_undoes(tables, spec)
        exposures = _expose(tables, spec)
        for name, exposure in exposures.items():
            with about_table(spec, name):
                refuse_identifiers_kept_by_glob(exposure.table, indirect=exposure.shown)
        for name, twins in find_twins(exposures).items():
            with about_table(spec, name):
                few = not spec.tables and tables[name].people < _FEW_PEOPLE and method_of(spec).kind == "k-anonymity"
                doubtful += [twin for twin in twins if few and twin.original in exposures[name].blurred]
                refuse_twins([twin for twin in twins if twin not in doubtful], spec)
    return doubtful


def spare_originals(twins: Sequence[Twin], table: Table) -> Table:
    """Asks the method to blur other columns first: one that is left as it is cannot be given back."""
    spared = {twin.original: table.spec.column(twin.original).model_copy(update={"weight": _SPARED}) for twin in twins}
    return replace(table, spec=table.spec.model_copy(update={"columns": table.spec.columns | spared}))


def refuse_harmful(twins: Sequence[Twin], table: Table, recoding: Recoding) -> None:
    """A twin does harm if it splits a class of the release."""
    if twins:
        classes = written_classes(table, recoding)
        refuse_twins([twin for twin in twins if classes.mixed(rank_labels(table.cells[twin.column])).any()], table.spec)


def twin_notes(tables: Mapping[str, Table]) -> tuple[str, ...]:
    """What `screen` would refuse as giving a protected column back, for an assessment."""
    found = find_twins(_expose(tables, tables[FIRST].spec))
    return tuple(note if name == FIRST else f"{name}: {note}" for name in found for note in note_twins(found[name]))


def without_twins(columns: Sequence[ProposedColumn], text: Text) -> tuple[ProposedColumn, ...]:
    """The proposal, with each column that would stop a release left undecided. Leaving one out may expose another."""
    with suppress(BadInput):  # No release is made of such a table until it is mended.
        while twins := {twin.column: twin for twin in _proposed_twins(columns, text)}:
            columns = [_undecided(column, twins[column.name]) if column.name in twins else column for column in columns]
    return tuple(columns)


def _expose(tables: Mapping[str, Table], spec: Spec) -> dict[str, Exposure]:
    """Linked tables have only methods that form classes, so the first table's guarantee is that of all."""
    own = tables[FIRST].spec.model_copy(update={"privacy": spec.privacy, "method": spec.method})
    kind = method.kind_under(own) if (method := METHODS.get(spec.method.name)) else "k-anonymity"
    return {
        name: Exposure.of(table, kind) for name, table in {**tables, FIRST: replace(tables[FIRST], spec=own)}.items()
    }


def _proposed_twins(columns: Sequence[ProposedColumn], text: Text) -> list[Twin]:
    roles: dict[str, Any] = {}
    for column in columns:
        roles.setdefault(column.role, []).append(column.name)
    roles["person"] = roles.get("person", [None])[0]
    spec = Spec.from_dict({"roles": roles, "columns": {column.name: column.settings for column in columns}})
    return find_twins({FIRST: Exposure.of(read_table(text, spec, need_quasi=False))})[FIRST]


def _undecided(column: ProposedColumn, twin: Twin) -> ProposedColumn:
    reason = f"{twin}. Move to quasi if it is needed."
    return replace(column, role="identifier", reason=reason, undecided=True, settings={})
