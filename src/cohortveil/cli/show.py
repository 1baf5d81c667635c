"""Results in a few plain lines."""

import json
import os
import shutil
import sys
import textwrap
from collections.abc import Iterable, Iterator
from pathlib import Path

from cohortveil.check.results import Verification
from cohortveil.runtime import BadInput, Result


def result(found: Result, as_json: bool, lines: Iterable[str], notes: Iterable[str] = ()) -> None:
    for note in notes:
        print(f"Note: {note}", file=sys.stderr)
    if as_json:
        write_output(json.dumps(found.to_dict(), allow_nan=False) + "\n")
        return
    width = shutil.get_terminal_size().columns if sys.stdout.isatty() else 10**6
    for line in lines:
        indent = "    " if line.startswith(" ") else ""
        shown = "".join(mark if mark.isprintable() else "?" for mark in line)  # A label must not steer the terminal.
        filled = textwrap.fill(shown, width, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False)
        write_output(f"{filled}\n")


def sign_offs(found: Verification) -> Iterator[str]:
    from cohortveil.report.sentences import say_sign_offs

    yield from say_sign_offs(found.sign_offs)


def not_covered(limits: Iterable[str]) -> Iterator[str]:
    yield ""
    yield "What this does not cover:"
    yield from (f"  - {limit}" for limit in limits)


def write_output(text: str) -> None:
    """Returns only once the text is written, so that status 0 never stands for half a spec or half a result."""
    try:
        print(text, end="", flush=True)
    except BrokenPipeError:
        raise
    except OSError as error:
        with Path(os.devnull).open("wb") as nowhere:  # Or else printing this error as JSON would fail too.
            os.dup2(nowhere.fileno(), sys.stdout.fileno())
        raise BadInput(
            f"cannot be written ({error.strerror}), so what was printed is incomplete. The work itself is done.",
            where="standard output",
            remedy="Free some space, or send it elsewhere.",
        ) from None
