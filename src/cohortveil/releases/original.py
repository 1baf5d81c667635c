"""The tables that a release was made from, read again and checked against it."""

import os
from collections.abc import Mapping
from dataclasses import field
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
import polars as pl

from cohortveil.cohort import Ints
from cohortveil.reading.derived import read_with_derived
from cohortveil.releases.draft import Draft
from cohortveil.releases.opened import Opened, OpenedTable
from cohortveil.runtime import BadInput, Record
from cohortveil.sources.frames import NAME as FRAME
from cohortveil.sources.parquet import input_sha256, parquet_files
from cohortveil.sources.source import read_within
from cohortveil.spec import FIRST, TablePlan, beside_spec, role_of
from cohortveil.storage.cells import Cells
from cohortveil.text.identity import person_keys

_OTHER_HASH = "its SHA-256 is not the one in the release's manifest"


class Original(Record):
    tables: Mapping[str, Cells]
    """The rows that the method was given, and then those that the same people lost before it, as by truncation."""
    unsampled: Mapping[str, Cells] = field(default_factory=dict)
    """The rows of people whom only a random draw kept from it."""
    hashed: bool = True
    """Whether a hash vouches for the first table. One always does for the others."""

    @classmethod
    def drafted(cls, draft: Draft) -> "Original":
        """With the true dates, which the method never saw."""
        people, tables = person_keys(draft.first.people()["person"].cast(pl.String)), {}
        for name, own in draft.tables.items():
            rows = own.sample
            if own.plan.roles.person and len(rows) < own.whole.rows:
                rows = _with_other_rows(rows, person_keys(own.whole.person_names()), people)
            tables[name] = own.whole.cells.take(rows)
        return cls(tables)


def read_original(data: Any, opened: Opened) -> Original:
    """`data` is the first table, or the extract. Any other files are where the release's spec says, or beside it."""
    within = read_within(data, [own for own in opened.plan.tables.values() if not own.file])
    is_path = isinstance(data, str | os.PathLike)
    name = within[FIRST].origin.name if within else str(data) if is_path else FRAME
    hashed = bool(opened.first.input_sha256) and (is_path or bool(within))
    for key, text in within.items():
        if opened.tables[key].input_sha256 not in (None, text.origin.sha256):
            raise not_the_original(opened, _OTHER_HASH, text.origin.name)
    if hashed and not within and not _is_input(Path(data), opened.first):
        raise not_the_original(opened, _OTHER_HASH, name)
    summary, people, tables, unsampled = opened.summary, person_keys(opened.first.person), {}, {}
    lost = {table.name for table in summary.tables if any(table.removed.values())} if summary else set()
    earlier: dict[str, tuple[Cells, str]] = {}
    for key, own in opened.tables.items():
        source = within.get(key) or (data if key == FIRST else _find_linked(own, opened, data))
        where = name if key == FIRST else within[key].origin.name if key in within else str(source)
        text, person = with_people(read_with_derived(source, own.plan), own.plan, earlier), own.plan.roles.person
        cells, earlier[key] = _select_cells(text.cells, own, opened, where), (text.cells, person or "")
        whose = person_keys(cells[person]) if person else pl.int_range(cells.height, eager=True)
        tables[key] = cells.take(_with_other_rows(own.given, whose, people) if person and key in lost else own.given)
        if key == FIRST:
            # Where people were removed before the draw, the ones left out are not a random part, and may not be used.
            drawn_from_all = bool(summary and summary.before.rows == cells.height and not summary.removed_people)
            others = whose.filter(~whose.is_in(whose.gather(own.given).implode()) & drawn_from_all)
        unsampled[key] = cells.take(np.flatnonzero(whose.is_in(others.implode())))
    return Original(tables, unsampled, hashed)


def find_beside(first: Any, plan: TablePlan) -> Path | None:
    """Where a linked table would be if it lay in the folder of this first table. A frame has no folder."""
    if not isinstance(first, str | os.PathLike):
        return None
    return Path(first).parent / PureWindowsPath(plan.file or "").name  # Either system may have made the release.


def not_the_original(opened: Opened, why: str, name: str = "the original") -> BadInput:
    return BadInput(
        f"is not the table that {opened.name} was made from: {why}.",
        where=name,
        remedy="Give the very table that was released, unchanged and in the same order.",
    )


def _is_input(path: Path, table: OpenedTable) -> bool:
    text = read_within(path, [table.plan]).get(table.plan.name)
    return (text.origin.sha256 if text else input_sha256(path, parquet_files(path))) == table.input_sha256


def _find_linked(table: OpenedTable, opened: Opened, first: Any) -> Path:
    recorded = beside_spec(table.plan, table.plan.file or "")
    present = [path for path in (recorded, find_beside(first, table.plan)) if path and path.exists()]
    for path in present:
        if _is_input(path, table):
            return path
    why = "has another SHA-256 than the release's manifest records" if present else "is not there"
    raise BadInput(
        f'{why}, and {opened.name} was made from it as the table "{table.plan.name}".',
        where=str(present[0] if present else recorded),
        remedy="Put the very file that was released there, or under the same name beside the first table.",
    )


def _select_cells(cells: Cells, table: OpenedTable, opened: Opened, name: str) -> Cells:
    roles, person = role_of(table.plan.roles), table.plan.roles.person
    if lacking := [column for column in roles if column not in cells.columns]:
        raise not_the_original(opened, f'it has no column "{lacking[0]}"', name)
    if table.given.max(initial=-1) >= cells.height:
        raise not_the_original(opened, "it has too few rows", name)
    if person and not person_keys(cells[person].gather(table.given)).equals(person_keys(table.person)):
        raise not_the_original(opened, "its rows belong to other people", name)
    return cells.select(*(column for column in cells.columns if column in roles))


def _with_other_rows(rows: Ints, whose: pl.Series, people: pl.Series) -> Ints:
    """These rows, and then the other rows of these people."""
    return np.append(rows, np.setdiff1d(np.flatnonzero(whose.is_in(people.implode())), rows))
