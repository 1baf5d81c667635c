"""A table as text, and what every reader refuses."""

from collections import Counter
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any

from cohortveil.cohort import Origin
from cohortveil.runtime import BadInput, Record
from cohortveil.runtime.errors import hiding_library_errors
from cohortveil.sources.limits import require_width
from cohortveil.storage.cells import Cells


class Text(Record):
    """Every cell as it was written; an empty cell is the empty text."""

    cells: Cells
    origin: Origin
    notes: tuple[str, ...] = ()

    def guessed(self, *notes: str, **settings: Any) -> "Text":
        """With these notes, and these guesses among the settings."""
        origin = replace(self.origin, input=self.origin.input.model_copy(update=settings))
        return Text(self.cells, origin, (*self.notes, *notes))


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


class NoRows(BadInput):
    """A table is empty."""


def require_rows(rows: int, where: str) -> None:
    if not rows:
        raise NoRows("the table has no rows.", where=where, remedy="Give a header and at least one row of data.")


def library_errors(where: str, what: str) -> AbstractContextManager[None]:
    problem = f"cannot be read as {what}: it is damaged, or has a password."
    return hiding_library_errors(BadInput(problem, where=where, remedy="Copy or export it again, without a password."))
