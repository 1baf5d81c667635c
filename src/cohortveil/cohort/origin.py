"""Where a table's cells came from."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import polars as pl

from cohortveil.cohort.codes import Ints
from cohortveil.runtime import BadInput
from cohortveil.spec import Input


@dataclass(frozen=True, repr=False)
class Variable:
    """What a statistics file, a workbook or a REDCap dictionary says of one column."""

    label: str = ""
    value_labels: Mapping[str, str] = field(default_factory=dict)
    identifier: bool = False
    free_text: bool = False
    hidden: bool = False


@dataclass(frozen=True, repr=False)
class Origin:
    name: str
    place: Callable[[int], str]
    """A row's place as its owner would look for it: "line 7" in a file, "row 5" in a frame."""
    input: Input
    """The settings, with every guess filled in."""
    path: Path | None = None
    sha256: str | None = None
    variables: Mapping[str, Variable] = field(default_factory=dict)
    decimal_mark: Callable[[], str | None] = lambda: None
    """The decimal mark that the table's other numbers show, if they agree."""

    @classmethod
    def of_rows(cls, name: str, settings: Input) -> "Origin":
        """For a file that has no lines."""
        return cls(name, lambda row: f"row {row + 1}", settings)

    def take(self, rows: Ints) -> "Origin":
        """For a part of the table, whose rows are still placed as in the whole."""
        return replace(self, place=lambda row: self.place(int(rows[row])))

    def refuse_any(self, bad: pl.Series, problem: str, remedy: str) -> None:
        """`bad` marks cells of the column whose name it has."""
        if bad.any():
            raise BadInput(problem, where=self.locate(bad.name, bad.arg_true()[0]), remedy=remedy)

    def locate(self, column: str, row: int | None = None) -> str:
        place = "" if row is None else f"{self.place(row)}, "
        return f'{self.name}, {place}column "{column}"'
