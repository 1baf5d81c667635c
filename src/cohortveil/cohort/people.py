"""Whose each row is."""

import numpy as np
import polars as pl

from cohortveil.cohort.codes import Ints, rank_labels, sort_distinct
from cohortveil.cohort.origin import Origin
from cohortveil.runtime import BadInput
from cohortveil.spec import TablePlan
from cohortveil.storage.cells import Cells
from cohortveil.storage.coded import Coded
from cohortveil.text.identity import person_keys
from cohortveil.text.notation import looks_blank

_BY_CHANCE = 0.005
_ROUNDED = r"^\s*(-?\d([.,]\d+)?[eE]\+\d+|#+|#[A-Z/0]+[!?])\s*$"
# A spreadsheet shows six digits of a number that has twelve or more, and keeps fifteen of any. The rest become zeros.
_ZEROED = ((r"^[1-9]\d{11,}$", r"^\d{6}0+$", 2), (r"^[1-9]\d{15,}$", r"^\d{15}0+$", 5))


def read_people(cells: Cells, plan: TablePlan, origin: Origin) -> tuple[Ints, list[str]]:
    name = plan.roles.person
    if name is None:
        return np.arange(cells.height), []
    ids = cells[name].str.strip_chars()
    keys = person_keys(ids)
    if (blank := blank_ids(ids, keys, plan)).any():
        raise blank_people(int(blank.sum()), origin.locate(name, blank.arg_true()[0]))
    refuse_rounded(ids, origin)
    joined = joined_keys(ids, keys)
    person, notes = rank_labels(keys), []
    if joined.count() and (twins := joined.is_in(keys.implode())).any():
        if not are_two_schemes(int(twins.sum()), joined.count(), joined.null_count()):
            raise regrouped_ids(int(twins.sum()), origin.locate(name, twins.arg_true()[0]))
        notes.append(note_two_schemes(name))
    return person, notes + [note_merged(name)] * bool(not keys.equals(ids) and person.max() + 1 < ids.n_unique())


def refuse_rounded(ids: pl.Series, origin: Origin) -> None:
    """Ids that lost their last digits in a spreadsheet would make several people one."""
    rounded = ids.str.contains(_ROUNDED)
    for long, zeroed, fewest in _ZEROED if (ids.str.len_bytes() >= 12).any() else ():
        if (found := ids.str.contains(zeroed) & ids.str.contains(long)).any():
            every = found.sum() == ids.str.contains(long).sum()
            rounded |= found & (every and ids.filter(found).n_unique() >= fewest)
    origin.refuse_any(
        rounded,
        f"a spreadsheet has rounded or lost this id (rows like it: {rounded.sum():,}), so it may be anyone's.",
        "Export the file again with that column as text, and do not save it from a spreadsheet.",
    )


def joined_keys(ids: pl.Series, keys: pl.Series) -> pl.Series:
    """The key that an id would have with no prefix such as MRN, or no separator between digits. Null for the others."""
    joined = keys.str.extract(r"^(?:mrn|id|pid|pt|pat|patient)(\d+)$")
    if len(parted := keys.str.contains(r"\d[-.]\d").arg_true()):
        bare = ids.gather(parted).str.replace_all(r"(\d)[\W_]+", "$1")
        joined = joined.scatter(parted, person_keys(bare))
    return joined


def are_two_schemes(twins: int, parted: int, plain: int) -> bool:
    """Whether so few of the rows with a separator match one without, that two ways of numbering meet by chance."""
    return twins < _BY_CHANCE * min(parted, plain)


def note_two_schemes(name: str) -> str:
    return f'A few values of "{name}" differ only by a separator. They are taken for different people, as most do not.'


def regrouped_ids(rows: int, where: str) -> BadInput:
    """12-345 beside 12345 may be one person or two, and either guess can do harm."""
    return BadInput(
        f"this id also stands with no separator or prefix (rows like it: {rows:,}), so it may be one person or two.",
        where=where,
        remedy="Spell each person's id in one way or, if they are two people, start one kind of id with a letter.",
    )


def blank_ids(ids: pl.Series, keys: pl.Series, plan: TablePlan) -> pl.Series:
    return looks_blank(ids, plan.column(plan.roles.person or "").missing) | (keys == "")


def blank_people(rows: int, where: str) -> BadInput:
    return BadInput(
        f"the person is blank (rows like it: {rows:,}), so people cannot be counted.",
        where=where,
        remedy="Fill in who each row belongs to, or remove those rows.",
    )


def note_merged(name: str) -> str:
    return f'Values of "{name}" that differ only in letter case, leading zeros or the like are one person.'


def respell_ids(ids: pl.Series, like: pl.Series) -> pl.Series:
    """Each id as the last of `like` that is the same person's spells it, or null."""
    keys = person_keys(like)
    last = keys.is_last_distinct()
    texts, at = Coded(ids).distinct()
    found = person_keys(texts).replace_strict(keys.filter(last), like.filter(last).str.strip_chars(), default=None)
    return found.gather(at)


def count_people(labels: Ints, person: Ints | None, at_least: int = 0) -> Ints:
    """The people under each label. With no `person`, each row is one."""
    if person is None:
        return np.bincount(labels, minlength=at_least)
    people = int(person.max(initial=0)) + 1
    return np.bincount(sort_distinct(labels * people + person) // people, minlength=at_least)
