"""Finds how an extract's tables join: the patients' table, each table's person, and the keys between them."""

import re
from collections.abc import Mapping, Sequence
from functools import cache
from itertools import product
from typing import NamedTuple

import polars as pl

from cohortveil.cohort import name_words
from cohortveil.proposal.person import find_person
from cohortveil.proposal.signs import Profile
from cohortveil.text.identity import person_keys
from cohortveil.text.notation import DATE_ANYWHERE, fold_label

_PATIENTS = re.compile(r"(?i)pa[tc]ient|person|people|pessoa|malade|subject|sujet|participant|demogr|^dm$")
_MOSTLY, _FEWEST = 0.9, 3

Profiles = Mapping[str, Mapping[str, Profile]]
"""By table and column."""


class ForeignKey(NamedTuple):
    """A column whose cells are found in another table's, where each stands once."""

    table: str
    column: str
    parent: str
    parent_column: str


class Linking(NamedTuple):
    first: str
    people: dict[str, str]
    """The person column of each table that has one."""
    through: dict[str, ForeignKey]
    """For a table that has none, the key to a row that says whose it is. Parents come first."""
    keys: list[ForeignKey]
    """Those between the patients' own rows."""


def link_tables(tables: Profiles, declared: Sequence[ForeignKey]) -> Linking | None:
    """`declared` are a catalogue's keys. None where nothing says who the patients are."""

    @cache
    def ids(table: str, column: str) -> pl.Series:
        return person_keys(tables[table][column].values).unique()

    def found(child: tuple[str, str], parent: tuple[str, str]) -> float:
        return int(ids(*child).is_in(ids(*parent).implode()).sum()) / max(len(ids(*child)), 1)

    columns = [(table, name) for table, own in tables.items() for name, column in own.items() if _may_be_key(column)]
    unique = [each for each in columns if len(ids(*each)) == len(tables[each[0]][each[1]].cells)]
    named = [(table, own_id[0].cells.name) for table, own in tables.items() if (own_id := find_person([*own.values()]))]
    parents = list(dict.fromkeys([*unique, *named]))
    keys = [
        key
        for key in declared
        if key.column in tables.get(key.table, ()) and key.parent_column in tables.get(key.parent, ())
    ]
    keys += [
        ForeignKey(*child, *parent)
        for child, parent in product(columns, parents)
        if child[0] != parent[0]
        and _may_refer(tables, child, parent, child in named and parent in named)
        and found(child, parent) >= _MOSTLY
    ]

    def likelihood(candidate: tuple[str, str]) -> tuple[object, ...]:
        """Others must use it, and its table or itself be named for patients. Best is one that lists each once."""
        users = len({key.table for key in keys if key[2:] == candidate})
        for_patients = bool(_PATIENTS.search(candidate[0]))
        return (
            bool(users) and (candidate in named or for_patients),
            candidate in unique,
            candidate in named,
            for_patients,
            users,
            len(ids(*candidate)),
        )

    if not (
        candidates := [each for each in dict.fromkeys([*parents, *(key[2:] for key in keys)]) if likelihood(each)[0]]
    ):
        return None
    first, person = max(candidates, key=likelihood)
    people = {first: person}
    for key in sorted((key for key in keys if key[2:] == (first, person)), key=lambda key: key[:2] not in named):
        people.setdefault(key.table, key.column)
    keys = [
        key
        for key in dict.fromkeys(keys)
        if people.get(key.table) != key.column and people.get(key.parent) != key.parent_column
    ]
    keys = [key for key in keys if key in declared or key[2:] in unique]
    through: dict[str, ForeignKey] = {}
    while step := next(
        (k for k in keys if k.table not in people | through and k.parent in people | through and _is_full(tables, k)),
        None,
    ):
        through[step.table] = step
    own = [
        key for key in keys if key.table in people and key.parent in people and _is_of_one_patient(tables, people, key)
    ]
    return Linking(first, people, through, [*own, *through.values()])


def _may_be_key(column: Profile) -> bool:
    """Dates and measurements are none."""
    return (
        len(column.values) >= _FEWEST
        and column.mostly(r"^[^\s:]*\d[^\s:]*$")
        and not column.mostly(rf"{DATE_ANYWHERE}|^-?\d+[.,]\d*[1-9]")
    )


def _may_refer(tables: Profiles, child: tuple[str, str], parent: tuple[str, str], both_people: bool) -> bool:
    """Small numbers are found in any list of ids, so their names must agree too."""
    mine, theirs, table = (set(name_words(name)) for name in (child[1], parent[1], parent[0]))
    by_name = fold_label(child[1]) == fold_label(parent[1]) or any(
        word[:4] == other[:4] for word in mine - theirs for other in table
    )
    cells = tables[child[0]][child[1]]
    return both_people or by_name or (cells.mostly(r"^.{5,}$") and not cells.mostly(r"^\d{1,6}$"))


def _is_full(tables: Profiles, key: ForeignKey) -> bool:
    """Whether the table is about its parent's rows, and not a list that they look things up in."""
    return not tables[key.table][key.column].cells.has_nulls()


def _is_of_one_patient(tables: Profiles, people: Mapping[str, str], key: ForeignKey) -> bool:
    """Row numbers match too, but lead to someone else."""

    def pairs(table: str, column: str) -> pl.DataFrame:
        own = pl.DataFrame({"person": tables[table][people[table]].cells, "key": tables[table][column].cells})
        return own.drop_nulls().select(pl.all().map_batches(person_keys, pl.String))

    mine = pairs(key.table, key.column)
    return mine.join(pairs(key.parent, key.parent_column), ["person", "key"], "semi").height >= _MOSTLY * mine.height
