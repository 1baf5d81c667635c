"""An order in which to sum the columns out of a graphical model, and the size of the tables that this takes."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from heapq import heapify, heappop, heappush
from math import prod

Columns = tuple[int, ...]


@dataclass(frozen=True)
class Elimination:
    """Each column has a table of itself and its parents, which are the later columns that it is linked with by then."""

    sizes: Sequence[int]
    parents: dict[int, frozenset[int]]
    """In the order of elimination."""

    @classmethod
    def greedy(cls, sizes: Sequence[int], cliques: Iterable[Columns]) -> "Elimination":
        """Always takes next the column whose table is smallest."""
        linked: list[set[int]] = [{column} for column in range(len(sizes))]
        for clique in cliques:
            for column in clique:
                linked[column].update(clique)

        def entry(column: int) -> tuple[int, int]:
            return prod(sizes[each] for each in linked[column]), column

        parents, queue = dict[int, frozenset[int]](), [entry(column) for column in range(len(sizes))]
        heapify(queue)
        while queue:
            cells, column = heappop(queue)
            if column not in parents and (cells, column) == entry(column):
                parents[column] = frozenset(linked[column] - {column})
                for parent in parents[column]:
                    linked[parent] = (linked[parent] | parents[column]) - {column}
                    heappush(queue, entry(parent))
        return cls(sizes, parents)

    @cached_property
    def place(self) -> dict[int, int]:
        return {column: place for place, column in enumerate(self.parents)}

    @cached_property
    def cells(self) -> int:
        return sum(self._cells(column, parents) for column, parents in self.parents.items())

    def in_order(self, columns: Iterable[int]) -> Columns:
        return tuple(sorted(columns, key=self.place.__getitem__))

    def family(self, column: int) -> Columns:
        """The axes of a column's table."""
        return column, *self.in_order(self.parents[column])

    def cells_with(self, clique: Columns) -> int:
        grown = self._grown(clique).items()
        return self.cells + sum(self._cells(at, now) - self._cells(at, self.parents[at]) for at, now in grown)

    def with_clique(self, clique: Columns) -> "Elimination":
        """In the same order, so that some table holds all these columns."""
        return Elimination(self.sizes, self.parents | self._grown(clique))

    def _grown(self, clique: Columns) -> dict[int, frozenset[int]]:
        """A column that gains parents hands them all on to the first of them, and so on until one has them already."""
        grown, (column, *rest) = {}, self.in_order(clique)
        while not self.parents[column].issuperset(rest):
            grown[column] = self.parents[column].union(rest)
            column, *rest = self.in_order(grown[column])
        return grown

    def _cells(self, column: int, parents: frozenset[int]) -> int:
        return self.sizes[column] * prod(self.sizes[parent] for parent in parents)
