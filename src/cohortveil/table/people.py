"""Whose each row is."""

import numpy as np
import polars as pl

from cohortveil.core.cells import looks_blank
from cohortveil.core.errors import BadInput
from cohortveil.core.identity import SEPARATOR, person_keys
from cohortveil.core.spec import Spec
from cohortveil.core.store import Cells
from cohortveil.table.codes import Ints, rank_labels
from cohortveil.table.source import Source

_ROUNDED = r"^\s*(-?\d([.,]\d+)?[eE]\+\d+|#+|#[A-Z/0]+[!?])\s*$"
# A spreadsheet shows six digits of a number that has twelve or more, and keeps fifteen of any. The rest become zeros.
_ZEROED = ((r"^[1-9]\d{11,}$", r"^\d{6}0+$", 2), (r"^[1-9]\d{15,}$", r"^\d{15}0+$", 5))


def read_people(cells: Cells, spec: Spec, source: Source) -> tuple[Ints, list[str]]:
    name = spec.roles.person
    if name is None:
        return np.arange(cells.height), []
    ids = cells[name].str.strip_chars()
    keys = person_keys(ids)
    if (blank := looks_blank(ids, spec.column(name).missing) | (keys == "")).any():
        raise blank_people(int(blank.sum()), source.locate(name, blank.arg_true()[0]))
    refuse_rounded(ids, source)
    refuse_regrouped(ids, keys, source)
    person = rank_labels(keys)
    return person, [merged_note(name)] if not keys.equals(ids) and person.max() + 1 < ids.n_unique() else []


def refuse_rounded(ids: pl.Series, source: Source) -> None:
    """Ids that lost their last digits in a spreadsheet would make several people one."""
    rounded = ids.str.contains(_ROUNDED)
    for long, zeroed, fewest in _ZEROED if (ids.str.len_bytes() >= 12).any() else ():
        if (found := ids.str.contains(zeroed) & ids.str.contains(long)).any():
            every = found.sum() == ids.str.contains(long).sum()
            rounded |= found & (every and ids.filter(found).n_unique() >= fewest)
    if rounded.any():
        raise BadInput(
            f"a spreadsheet has rounded or lost this id (rows like it: {rounded.sum():,}), so it may be anyone's.",
            where=source.locate(ids.name, rounded.arg_true()[0]),
            remedy="Export the file again with that column as text, and do not save it from a spreadsheet.",
        )


def refuse_regrouped(ids: pl.Series, keys: pl.Series, source: Source) -> None:
    """12-345 beside 12345 may be one person or two, and either guess can do harm."""
    parted = keys.str.contains(rf"\d{SEPARATOR}\d")
    if parted.any() and not parted.all():
        joined = person_keys(ids.str.replace_all(rf"\b{SEPARATOR}\b", ""))
        if (twins := parted & joined.is_in(keys.filter(~parted).implode())).any():
            raise BadInput(
                f"this id is also written with no separator (rows like it: {twins.sum():,}), so it may be one person "
                "or two.",
                where=source.locate(ids.name, twins.arg_true()[0]),
                remedy="Spell each person's id in one way or, if they are two people, give one kind of id a prefix.",
            )


def blank_people(rows: int, where: str) -> BadInput:
    return BadInput(
        f"the person is blank (rows like it: {rows:,}), so people cannot be counted.",
        where=where,
        remedy="Fill in who each row belongs to, or remove those rows.",
    )


def merged_note(name: str) -> str:
    return f'Values of "{name}" that differ only in letter case, leading zeros or the like are one person.'


def folded_ids(ids: pl.Series) -> pl.Series:
    return ids.str.strip_chars().str.to_lowercase().str.strip_suffix(".0")


def count_people(labels: Ints, person: Ints | None, at_least: int = 0) -> Ints:
    """The people under each label. With no `person`, each row is one."""
    if person is None:
        return np.bincount(labels, minlength=at_least)
    people = int(person.max(initial=0)) + 1
    pairs = labels * people + person
    pairs.sort()
    return np.bincount(pairs[np.diff(pairs, prepend=-1) != 0] // people, minlength=at_least)
