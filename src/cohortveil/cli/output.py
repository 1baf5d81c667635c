"""Standard output, which may be a file on a full disk."""

import os
import sys
from pathlib import Path

from cohortveil.core.errors import BadInput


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
