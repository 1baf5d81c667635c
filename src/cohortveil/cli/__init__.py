"""The `cohortveil` command: it asks and shows, and holds no logic."""

import contextlib
import gc
import json
import os
import re
import signal
import sys
import time
from collections.abc import Callable, Sequence
from functools import partial
from math import inf
from typing import NoReturn

from cyclopts import CycloptsError

from cohortveil.cli import (  # noqa: F401 (each adds its command)
    assess,
    attack,
    capped,
    compare,
    consent,
    demo,
    infer,
    init,
    query,
    release,
    serve,
    sign,
    verify,
    withdrawn,
)
from cohortveil.cli.app import app
from cohortveil.runtime import BadInput, CohortveilError, caps, cleanup, fault
from cohortveil.runtime.system import when_console_closes

_INTERRUPTED = 130
# A signal to the process group comes twice to a supervised child, and the second must not stop the unwinding.
_ECHO_SECONDS = 0.5
_ALLOCATIONS_A_COLLECTION = 500_000  # Imports make objects that never die; collecting among them is wasted time.


def main() -> NoReturn:
    interrupts = _catch_interrupts()
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")
    gc.set_threshold(_ALLOCATIONS_A_COLLECTION)
    arguments = sys.argv[1:]
    work = partial(run, arguments)
    if caps.every_cap():
        capped.limit_reservations()
        if arguments[:1] != ["serve"]:  # Its work runs in a process of its own already.
            work = partial(_exit_status, partial(capped.supervise, work, interrupts), arguments)
    status = work()
    with contextlib.suppress(OSError):
        sys.stdout.flush()
        sys.stderr.flush()
    cleanup.report_finished()
    os._exit(status)  # Every file is closed and on disk; tearing down the libraries would only take time.


def _catch_interrupts() -> list[int]:
    """These signals unwind as Ctrl-C does, so that no half-written folder stays."""
    latest = -inf

    def interrupt(*_: object) -> None:
        nonlocal latest
        earlier, latest = latest, time.monotonic()
        if latest - earlier > _ECHO_SECONDS:
            raise KeyboardInterrupt

    known = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK") if hasattr(signal, name)]
    caught = [number for number in known if signal.getsignal(number) in (signal.SIG_DFL, signal.default_int_handler)]
    for number in caught:
        signal.signal(number, interrupt)
    when_console_closes(partial(signal.raise_signal, signal.SIGINT))
    return caught


def run(arguments: Sequence[str]) -> int:
    """The exit status: 0 done, 1 the rule cannot be met or does not hold, 2 bad input, 3 a fault of ours."""
    command = partial(app, arguments, exit_on_error=False, print_error=False, result_action="return_value")
    return _exit_status(command, arguments)


def _exit_status(work: Callable[[], int | None], arguments: Sequence[str]) -> int:
    try:
        return int(work() or 0)
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return _INTERRUPTED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _INTERRUPTED
    except CycloptsError as error:
        words = re.sub(r"(?s)(?<=://).*", "...", str(error))  # An address may hold a password.
        failure: CohortveilError = BadInput(words, remedy="See cohortveil --help.")
    except SystemExit:
        raise
    except BaseException as error:  # A panic in polars is not an Exception.
        failure = fault(error)
    print(failure, file=sys.stderr)
    if "--json" in arguments:
        print(json.dumps({"error": str(failure), "exit_status": failure.exit_status}))
    return failure.exit_status
