"""A table as text, and where each of its cells came from."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from cohortveil.core.errors import BadInput
from cohortveil.core.spec import Input


@dataclass(frozen=True)
class Source:
    name: str
    place: Callable[[int], str]
    """A row's place as its owner would look for it: "line 7" in a file, "row 5" in a frame."""
    path: Path | None = None
    sha256: str | None = None
    input: Input | None = None

    def locate(self, column: str, row: int | None = None) -> str:
        place = "" if row is None else f"{self.place(row)}, "
        return f'{self.name}, {place}column "{column}"'


@dataclass(frozen=True, repr=False)
class Text:
    """Every cell as it was written; an empty cell is the empty text."""

    cells: pl.DataFrame
    source: Source
    notes: tuple[str, ...] = ()


def clean_header(names: list[str], where: str) -> list[str]:
    """Trimmed names, each its own. A nameless column is called by its position."""
    header = [name.strip() or f"column_{at + 1}" for at, name in enumerate(names)]
    first: dict[str, int] = {}
    for at, name in enumerate(header):
        if name == "*" or (name.startswith("^") and name.endswith("$")):  # polars takes these for patterns.
            raise BadInput(f"column {at + 1} has a pattern for a name.", where=where, remedy="Rename it in the header.")
        if first.setdefault(name, at) != at:
            raise BadInput(
                f"columns {first[name] + 1} and {at + 1} have the same name.",
                where=where,
                remedy="Give each column a name of its own in the header.",
            )
    return header


def require_rows(rows: int, where: str) -> None:
    if not rows:
        raise BadInput("the table has no rows.", where=where, remedy="Give a header and at least one row of data.")
