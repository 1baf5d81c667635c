"""A table as text, and where each of its cells came from."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from cohortveil.core.errors import BadInput, CohortveilError, is_out_of_memory, out_of_memory
from cohortveil.core.input import Input
from cohortveil.core.store import Cells
from cohortveil.table.codes import Ints
from cohortveil.table.limits import require_width


@dataclass(frozen=True, repr=False)
class Variable:
    """What a statistics file, a workbook or a REDCap dictionary says of one column."""

    label: str = ""
    value_labels: Mapping[str, str] = field(default_factory=dict)
    identifier: bool = False
    free_text: bool = False
    hidden: bool = False


@dataclass(frozen=True, repr=False)
class Source:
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
    def of_rows(cls, name: str, settings: Input) -> "Source":
        """For a file that has no lines."""
        return cls(name, lambda row: f"row {row + 1}", settings)

    def take(self, rows: Ints) -> "Source":
        """For a part of the table, whose rows are still placed as in the whole."""
        return replace(self, place=lambda row: self.place(int(rows[row])))

    def locate(self, column: str, row: int | None = None) -> str:
        place = "" if row is None else f"{self.place(row)}, "
        return f'{self.name}, {place}column "{column}"'


@dataclass(frozen=True, repr=False)
class Text:
    """Every cell as it was written; an empty cell is the empty text."""

    cells: Cells
    source: Source
    notes: tuple[str, ...] = ()

    def guessed(self, *notes: str, **settings: Any) -> "Text":
        """With these notes, and these guesses among the settings."""
        source = replace(self.source, input=self.source.input.model_copy(update=settings))
        return Text(self.cells, source, (*self.notes, *notes))


def clean_header(names: Sequence[str], where: str, number_repeats: bool = False) -> list[str]:
    """Trimmed names, each its own. A nameless column is called by its position."""
    require_width(len(names), where)
    header = [name.strip() or f"column_{at + 1}" for at, name in enumerate(names)]
    seen: Counter[str] = Counter()
    for at, name in enumerate(header if number_repeats else ()):
        seen[name] += 1
        header[at] = name if seen[name] == 1 else f"{name}_{seen[name]}"
    first: dict[str, int] = {}
    for at, name in enumerate(header):
        if name == "*" or (name.startswith("^") and name.endswith("$")):  # polars takes these for patterns.
            raise BadInput(f"column {at + 1} has a pattern for a name.", where=where, remedy="Rename it in the header.")
        if first.setdefault(name, at) != at:
            advice = ", or set number_repeated_names = true under [input] to call the second NAME_2"
            raise RepeatedName(
                f"columns {first[name] + 1} and {at + 1} have the same name.",
                where=where,
                remedy=f"Give each column a name of its own in the header{'' if number_repeats else advice}.",
            )
    return header


class RepeatedName(BadInput):
    """Two columns have one name."""


def require_rows(rows: int, where: str) -> None:
    if not rows:
        raise BadInput("the table has no rows.", where=where, remedy="Give a header and at least one row of data.")


@contextmanager
def library_errors(where: str, what: str) -> Iterator[None]:
    """A library's complaint about a damaged file may be of any type, and may quote a cell."""
    try:
        yield
    except (CohortveilError, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # A panic in a Rust library is not an Exception.
        if is_out_of_memory(error):
            raise out_of_memory() from None
        raise BadInput(
            f"cannot be read as {what}: it is damaged, or has a password.",
            where=where,
            remedy="Copy or export it again, without a password.",
        ) from None
