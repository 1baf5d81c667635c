"""Proposes one spec for all the tables of an extract."""

import re
import tomllib
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from cohortveil.cohort.people import respell_ids
from cohortveil.jobs.init_reading import list_guesses, read_unknown
from cohortveil.jobs.init_table import as_fact, propose_table
from cohortveil.proposal.linking import ForeignKey, link_tables
from cohortveil.proposal.results import Proposal, ProposedColumn, ProposedTable
from cohortveil.proposal.signs import Profile
from cohortveil.proposal.writing import write_lines
from cohortveil.reading.cohort import add_people, read_tables
from cohortveil.reading.dates import with_quasi_dates
from cohortveil.reading.true_dates import find_undoing
from cohortveil.runtime import BadInput, CohortveilError, announce
from cohortveil.screening.twins import Exposure, find_twins
from cohortveil.sources.extract import Extract
from cohortveil.sources.source import Source
from cohortveil.sources.text import NoRows, Text
from cohortveil.spec import FIRST, Input, Plan
from cohortveil.spec.fields import table_name
from cohortveil.spec.spec import Spec
from cohortveil.standards.fields import Field, Recognized
from cohortveil.standards.omop import recognize_omop
from cohortveil.standards.sdtm import recognize_sdtm

_LOOKUP = "Nothing ties its rows to a patient. If it only explains codes, it can be sent as it is."


class _Proposed(NamedTuple):
    first: str
    columns: dict[str, list[ProposedColumn]]
    settings: dict[str, dict[str, Any]]
    left_out: Mapping[str, str]
    notes: list[str]
    standard: Recognized | None = None


def propose_extract(extract: Extract, asked: Input) -> Proposal | None:
    """None where no other table joins that of the patients, as in a workbook with a sheet of notes."""
    texts, unread = _read_tables(extract, asked)
    headers = {name: text.cells.columns for name, text in texts.items()}
    announce("Looking at each column")
    standard, declared = (
        recognize_omop(headers) or recognize_sdtm(headers),
        [ForeignKey(*e) for e in extract.references],
    )
    if not (found := _of_standard(standard, texts) if standard else _of_links(texts, declared)):
        return None
    keys = _name_tables(found.first, list(found.columns))
    for name, own in found.settings.items():
        own |= {"input": guesses} if (guesses := list_guesses(texts[name], asked)) else {}
        own |= {"through": own["through"] | {"table": keys[own["through"]["table"]]}} if "through" in own else {}
    tables = [ProposedTable(name, texts[name].cells.height, keys[name], settings=found.settings[name]) for name in keys]
    reasons = {name: _LOOKUP for name in texts if name not in keys} | dict(found.left_out)
    tables += [ProposedTable(name, texts[name].cells.height, reason=why) for name, why in reasons.items()]
    tables += [ProposedTable(name, None, reason=why) for name, why in unread.items()]
    sections = {"input": found.settings[found.first].get("input", {}), **(standard.sections if standard else {})}
    notes = [f"The extract follows {standard.name}, and so will the release."] if standard else []
    notes += [*found.notes, *(f"{name}: {note}" for name in keys for note in texts[name].notes)]

    def write(columns: Sequence[ProposedColumn]) -> str:
        return "\n".join(write_lines(columns, sections, notes, tables))

    columns = [replace(column, table=name) for name in keys for column in found.columns[name]]
    source = Source({key: texts[name] for name, key in keys.items()})
    try:
        while changed := _mend(
            source, Plan.of(Spec.from_dict(tomllib.loads(write(columns)))), keys, columns, bool(standard)
        ):
            columns = [changed.get((column.table or "", column.name), column) for column in columns]
    except CohortveilError as error:
        notes.append(f"As it stands, a release would stop: {error}")
    rows, followed = texts[found.first].cells.height, standard.name if standard else None
    return Proposal(rows, tuple(columns), sections["input"], tuple(notes), write(columns), tuple(tables), followed)


def _read_tables(extract: Extract, asked: Input) -> tuple[dict[str, Text], dict[str, str]]:
    """Those that can be read, and why the others cannot. A table of codes need not look like one of patients."""
    texts, unread = {}, {}
    for name in extract.names:
        try:
            texts[name] = read_unknown(extract.locate(name), asked, are_patients=False)
        except NoRows:
            unread[name] = "It has no rows."
        except BadInput as error:
            unread[name] = f"It cannot be read: {error}"
    return texts, unread


def _of_standard(standard: Recognized, texts: Mapping[str, Text]) -> _Proposed:
    columns = {name: list(_propose_fields(fields, texts[name])) for name, fields in standard.tables.items()}
    unknown = {
        name: f"It is no table of {standard.name}, so someone must decide." for name in texts if name not in columns
    }
    return _Proposed(
        standard.first, columns, {name: {} for name in columns}, unknown | dict(standard.left_out), [], standard
    )


def _propose_fields(fields: Mapping[str, Field], text: Text) -> Iterator[ProposedColumn]:
    """An export from R spells a blank as NA throughout."""
    cells = text.cells
    marks = {"missing": ["NA"]} if not any((column == "").any() for column in cells) else {}
    for name in dict.fromkeys([*cells.columns, *fields]):
        if name not in fields:
            yield ProposedColumn(
                name, "identifier", "It is outside the standard, so someone must decide.", undecided=True
            )
            continue
        role, reason, settings = fields[name]
        blanks = (
            marks if settings.get("action") != "blank" and (cells[settings.get("copy_of", name)] == "NA").any() else {}
        )
        yield ProposedColumn(name, role, reason, settings={**settings, **blanks})


def _of_links(texts: Mapping[str, Text], declared: Sequence[ForeignKey]) -> _Proposed | None:
    profiles = {
        name: {c.name: Profile.of(c, text.origin.variables.get(c.name)) for c in text.cells}
        for name, text in texts.items()
    }
    if (linking := link_tables(profiles, declared)) is None:
        return None
    columns, settings, notes, person = {}, {}, [], linking.people[linking.first]
    with_people = dict(texts)
    for name in (*linking.people, *linking.through):
        keys = {key.column for key in linking.keys if key.table == name}
        keys |= {key.parent_column for key in linking.keys if key.parent == name}
        text, settings[name], own = texts[name], dict[str, Any](), linking.people.get(name, person)
        if key := linking.through.get(name):
            parent, whose = with_people[key.parent].cells, linking.people.get(key.parent, person)
            text = with_people[name] = add_people(text, key.column, parent[key.parent_column], parent[whose].alias(own))
            settings[name]["through"] = {"column": key.column, "table": key.parent, "key": key.parent_column}
        if respell_ids(text.cells[own], texts[linking.first].cells[person]).has_nulls():
            settings[name]["drop_unmatched"] = True
            notes.append(f'"{name}" has rows of people whom "{linking.first}" lacks. Those will be left out.')
        found, said = propose_table(text, own, keys, first=name == linking.first)
        columns[name] = [column if name == linking.first else _in_linked_table(column) for column in found]
        notes += [f"{name}: {note}" for note in said]
    return _Proposed(linking.first, columns, settings, {}, notes)


def _in_linked_table(column: ProposedColumn) -> ProposedColumn:
    """What may differ from row to row keeps more as a fact."""
    if column.role != "quasi" or column.settings.get("type") == "date":
        return column
    return replace(column, role="facts", reason=f"{column.reason} It may differ between her rows.")


def _name_tables(first: str, names: Sequence[str]) -> dict[str, str]:
    """What the spec calls each table, the first one first."""
    keys = {first: FIRST}
    for name in (name for name in names if name != first):
        plain = re.sub(
            r"[^a-z0-9]+", "_", unicodedata.normalize("NFKD", name).lower().encode("ascii", "ignore").decode()
        )
        for key in (plain.strip("_")[:40], f"table_{len(keys)}"):
            with suppress(ValueError):
                if key not in keys.values():
                    keys.setdefault(name, table_name(key))
    return keys


def _mend(
    source: Source, plan: Plan, keys: Mapping[str, str], columns: Sequence[ProposedColumn], standard: bool
) -> dict[tuple[str, str], ProposedColumn]:
    """The columns that would stop a release of the tables together, as they should be proposed."""
    cohort = read_tables(source, plan)[0]
    names, named = (
        {key: name for name, key in keys.items()},
        {(column.table, column.name): column for column in columns},
    )
    stopping = {}
    if action := cohort.plan.time_action:
        cohort = replace(
            cohort, tables={name: with_quasi_dates(table, action) for name, table in cohort.tables.items()}
        )
        stopping = {(names[each.table], each.column): f"It {each.problem}" for each in find_undoing(cohort, action)}
    changed = {}
    for key, twins in (
        () if stopping else find_twins({name: Exposure.of(table) for name, table in cohort.tables.items()}).items()
    ):
        for twin in twins:
            if twin.role == "facts":
                changed[names[key], twin.column] = as_fact(named[names[key], twin.column], twin)
            else:
                stopping[names[key], twin.column] = f"{twin}."
    for (table, name), why in stopping.items():
        settings = {"action": "blank"} if standard else {}
        changed[table, name] = ProposedColumn(name, "identifier", why, True, settings, table=table)
    return changed
