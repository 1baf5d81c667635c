"""Whose each row is."""

import numpy as np
import polars as pl

from cohortveil.core.cells import looks_blank
from cohortveil.core.errors import BadInput
from cohortveil.core.spec import Spec
from cohortveil.core.store import Cells
from cohortveil.table.codes import Ints, rank_labels
from cohortveil.table.source import Source


def read_people(cells: Cells, spec: Spec, source: Source) -> tuple[Ints, list[str]]:
    name = spec.roles.person
    if name is None:
        return np.arange(cells.height), []
    ids = cells[name].str.strip_chars()
    if (blank := looks_blank(ids, spec.column(name).missing)).any():
        raise blank_people(int(blank.sum()), source.locate(name, blank.arg_true()[0]))
    person = rank_labels(folded := folded_ids(ids))
    return person, [merged_note(name)] if not folded.equals(ids) and person.max() + 1 < ids.n_unique() else []


def blank_people(rows: int, where: str) -> BadInput:
    return BadInput(
        f"the person is blank (rows like it: {rows:,}), so people cannot be counted.",
        where=where,
        remedy="Fill in who each row belongs to, or remove those rows.",
    )


def merged_note(name: str) -> str:
    return f'Values of "{name}" that differ only in letter case or a final ".0" are counted as one person.'


def folded_ids(ids: pl.Series) -> pl.Series:
    """Counting two people as one errs on the safe side; counting one as two does not."""
    return ids.str.strip_chars().str.to_lowercase().str.strip_suffix(".0")


def count_people(labels: Ints, person: Ints | None, at_least: int = 0) -> Ints:
    """The people under each label. With no `person`, each row is one."""
    if person is None:
        return np.bincount(labels, minlength=at_least)
    people = int(person.max(initial=0)) + 1
    pairs = labels * people + person
    pairs.sort()
    return np.bincount(pairs[np.diff(pairs, prepend=-1) != 0] // people, minlength=at_least)
