"""What must be undone if this process dies without unwinding, told to the parent process that outlives it."""

import pickle
from collections.abc import Callable
from contextlib import suppress
from typing import IO

Undo = Callable[[], object]

_parents: list[IO[bytes]] = []


def report_to(parent: IO[bytes]) -> None:
    _parents.append(parent)


def after_abort(undo: Undo) -> None:
    """Have the parent, if there is one, call `undo` should this process abort or be killed. It must pickle."""
    _tell(undo)


def report_finished() -> None:
    _tell(None)


def read_reports(child: IO[bytes]) -> list[bytes] | None:
    """None if the child finishes. If it dies, each `Undo`, still pickled, as it may import a heavy library."""
    undos = []
    with suppress(EOFError, pickle.UnpicklingError):
        while undo := pickle.load(child):
            undos.append(undo)
        return None
    return undos


def _tell(undo: Undo | None) -> None:
    for parent in _parents:
        parent.write(pickle.dumps(pickle.dumps(undo) if undo else b""))
        parent.flush()
