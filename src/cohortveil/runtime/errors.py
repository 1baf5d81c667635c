"""The errors that users see: where, what is wrong and what to do, and never a cell's value."""

import difflib
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from math import inf
from pathlib import Path

from cohortveil.runtime import caps


class CohortveilError(Exception):
    """A failure with a remedy. The text is safe to show and to log."""

    exit_status = 3

    def __init__(self, problem: str, *, where: str = "", remedy: str = "") -> None:
        super().__init__(problem)
        self.problem = problem
        self.where = where
        self.remedy = remedy

    def __str__(self) -> str:
        first = f"{self.where}: {self.problem}" if self.where else self.problem
        return f"{first}\n{self.remedy}" if self.remedy else first


class RuleNotMet(CohortveilError):
    """The privacy rule cannot be met on this table, or does not hold in the written file."""

    exit_status = 1


class BadInput(CohortveilError):
    """The table, the spec or a path cannot be used as it is."""

    exit_status = 2


class CannotRun(BadInput):
    """This machine or engine lacks what the work needs, such as memory or Java."""


TOO_LARGE = "Use a machine with more memory, fewer rows or columns, or --engine spark."


def out_of_memory(problem: str = "The memory ran out") -> CannotRun:
    under = f" under the cap of {cap / caps.GB:,.1f} GB" if (cap := caps.least_cap()) < inf else ""
    return CannotRun(f"{problem}{under}. Nothing unfinished was kept.", remedy=TOO_LARGE)


def is_out_of_memory(error: BaseException) -> bool:
    """Under a `ulimit`, libraries report it as anything from a failed import to a panic."""
    return isinstance(error, MemoryError) or caps.is_exhausted()


def fault(error: BaseException) -> CohortveilError:
    """The error as a user may see it. A library's may quote a cell, so only its type and our own last line show."""
    if isinstance(error, CohortveilError):
        return error
    if is_out_of_memory(error):
        return out_of_memory()
    package = Path(__file__).parent.parent
    ours = [
        frame for frame in traceback.extract_tb(error.__traceback__) if Path(frame.filename).is_relative_to(package)
    ]
    place = f"{Path(ours[-1].filename).relative_to(package).as_posix()}:{ours[-1].lineno}"
    return CohortveilError(
        f"A fault in cohortveil stopped the work ({type(error).__name__} at {place}). Nothing was released.",
        remedy="Please report this message; it holds none of your data.",
    )


@contextmanager
def hiding_library_errors(refusal: CohortveilError) -> Iterator[None]:
    """A library's complaint about a damaged file may be of any type, and may quote a cell."""
    try:
        yield
    except (CohortveilError, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # A panic in a Rust library is not an Exception.
        raise (out_of_memory() if is_out_of_memory(error) else refusal) from None


def suggest(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known word, or nothing if none is near."""
    by_lower = {name.lower(): name for name in known}
    nearest = difflib.get_close_matches(word.lower(), by_lower, n=1)
    return f'Did you mean "{by_lower[nearest[0]]}"?' if nearest else ""


def quoted(names: Iterable[str], most: int = 8) -> str:
    """Names for a message, cut short where there are many."""
    every = [f'"{name}"' for name in names]
    return ", ".join(every[:most]) + (f" and {len(every) - most} more" if len(every) > most else "")
