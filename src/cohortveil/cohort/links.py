"""Which rows belong to which, as a diagnosis does to its stay. It is found from the keys, released or not."""

from collections.abc import Iterator, Mapping
from functools import cache
from graphlib import TopologicalSorter
from itertools import product
from typing import NamedTuple

import numpy as np
import polars as pl

from cohortveil.cohort.codes import Ints
from cohortveil.cohort.table import Table
from cohortveil.spec import FIRST
from cohortveil.spec.plan import LINKING_ACTIONS
from cohortveil.text.identity import person_keys

NO_PARENT, PARENT_GONE = -1, -2
_FEW = 100_000
_MOSTLY = 0.98
"""Of a parent's keys are its rows' own. An export may hold a row twice."""


class Link(NamedTuple):
    """A column whose cells name rows of the same patient."""

    table: str
    column: str
    parent: str
    rows: Ints
    """For each row, its parent's."""
    owned: bool
    """Whether a row goes when its parent does. One that only refers to it, as to an earlier stay, loses its key."""

    def take(self, rows: Mapping[str, Ints]) -> "Link":
        """Among these rows of each table, which rise."""
        old, left = self.rows[rows[self.table]], rows[self.parent]
        at = np.searchsorted(left, old)
        return self._replace(rows=np.where(old < 0, old, np.where(np.append(left, -1)[at] == old, at, PARENT_GONE)))


def find_links(tables: Mapping[str, Table], owners: Mapping[str, Ints]) -> tuple[Link, ...]:
    """No table comes to own itself. Of two with one row each for a key, the one that lacks fewer keys is the parent."""
    found = list(_match_keys(tables, owners))
    found.sort(key=lambda each: (-each[0], list(tables).index(each[1].parent)))
    above: dict[str, set[str]] = {name: {name} for name in tables}
    links = []
    for _, link in found:
        owned = link.table != FIRST and link.table not in above[link.parent]
        for others in above.values() if owned else ():
            others |= above[link.parent] if link.table in others else set()
        cells = tables[link.table].cells
        if owned or (cells[link.column] == "").any() or cells[link.column].n_unique() < cells.height:
            links.append(link._replace(owned=owned))  # A table's own key stays, whatever else has it too.
    return tuple(links)


def order_tables(names: Mapping[str, object], links: tuple[Link, ...]) -> list[str]:
    """Parents before their children."""
    parents = {name: [link.parent for link in links if link.owned and link.table == name] for name in names}
    return list(TopologicalSorter(parents).static_order())


def _match_keys(tables: Mapping[str, Table], owners: Mapping[str, Ints]) -> Iterator[tuple[float, Link]]:
    """Keys are compared if they have one name, or are both released. Most of a child's must be found."""

    def released(name: str, column: str) -> bool:
        return tables[name].plan.column(column).action in LINKING_ACTIONS

    def key_of(name: str, column: str) -> str | None:
        return tables[name].plan.column(column).key

    @cache
    def keys(name: str, column: str) -> pl.DataFrame:
        texts, at = tables[name].cells.coded(column).distinct()
        ids = person_keys(texts)
        rows = pl.DataFrame({"owner": owners[name], "key": ids.hash().gather(at)}).with_row_index("row")
        return rows.filter((ids != "").gather(at))

    columns = [
        (name, column)
        for name, table in tables.items()
        for column in table.plan.roles.identifier
        if table.plan.column(column).action != "blank"
    ]
    for child, parent in product(columns, repeat=2):
        alike = released(*child) and released(*parent) and key_of(*child) == key_of(*parent)
        if child == parent or not (child[1] == parent[1] or alike):
            continue
        mine, theirs = keys(*child), keys(*parent)
        some = mine.gather_every(1 + mine.height // _FEW)
        if 2 * some.join(theirs, on=["owner", "key"], how="semi").height <= some.height:
            continue
        if (once := theirs.unique(["owner", "key"], keep="first")).height < _MOSTLY * theirs.height:
            continue
        pairs, rows = mine.join(once, on=["owner", "key"]), np.full(tables[child[0]].rows, NO_PARENT)
        rows[pairs["row"].to_numpy()] = pairs["row_right"].to_numpy()
        yield pairs.height / mine.height, Link(*child, parent[0], rows, owned=False)
