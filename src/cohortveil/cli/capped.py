"""Running under a cap on memory: the libraries reserve little, and a parent process outlives their aborts.

A library that is denied memory ends the whole process, and so does a container's limit. No estimate foresees every such
case, and no handler inside the process can unwind from one.
"""

import ctypes
import os
import pickle
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from math import inf
from pathlib import Path

from cohortveil.runtime import caps, cleanup, cores
from cohortveil.runtime.errors import out_of_memory

_STACK, _AT_THE_CAP = 2**23, 2**25
_PATIENCE, _IDLE_SHARE = 3.0, 0.01
_M_ARENA_MAX, _PR_SET_PDEATHSIG = -8, 1
# Polars' allocator would have several arenas for each core, and keep the addresses of all that it ever freed.
_JEMALLOC = "narenas:1,retain:false,background_thread:false,dirty_decay_ms:0,muzzy_decay_ms:0"
_CRASHES = {"SIGABRT", "SIGBUS", "SIGILL", "SIGKILL", "SIGSEGV", "SIGTRAP"}


def limit_reservations() -> None:
    """Call this before the libraries load. By default they reserve hundreds of megabytes for each core."""
    settings = dict.fromkeys(("POLARS_MAX_THREADS", "RAYON_NUM_THREADS"), str(cores()))
    if caps.ulimits():
        settings |= dict.fromkeys(("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MALLOC_ARENA_MAX"), "1")
        settings |= {"ARROW_DEFAULT_MEMORY_POOL": "system", "_RJEM_MALLOC_CONF": _JEMALLOC}
        os.environ["RUST_BACKTRACE"] = "0"  # Printing one takes memory, and never ends if there is none.
        threading.stack_size(_STACK)  # Or else each thread reserves `ulimit -s`.
        with suppress(AttributeError):  # The C library has read its variable already. Only GNU's has arenas.
            ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)
    os.environ.update({name: value for name, value in settings.items() if name not in os.environ})


def supervise(work: Callable[[], int], forwarded: Sequence[int]) -> int:
    """Do the work in a child process, which is sent the `forwarded` signals, and return its status in both processes.

    If the child ends without `cleanup.report_finished`, the parent undoes what it left, and raises `CannotRun`.
    """
    if sys.platform != "linux" or len(list(Path("/proc/self/task").glob("*"))) != 1:  # Threads do not survive a fork.
        return work()
    parent, (reading, writing) = os.getpid(), os.pipe()
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # If it is ignored, the child's status is lost.
    if not (child := os.fork()):
        os.close(reading)
        _tie_to(parent)
        cleanup.report_to(os.fdopen(writing, "wb"))
        with suppress(MemoryError, SystemError):  # No memory was left even to say so. The parent has some.
            return work()
        os._exit(1)

    def forward(number: int, _: object) -> None:
        os.kill(child, number)

    for number in forwarded:
        signal.signal(number, forward)
    os.close(writing)
    with os.fdopen(reading, "rb") as pipe, _watching(child):
        undos = cleanup.read_reports(pipe)
    for number in forwarded:  # Nothing is left to interrupt but the clearing up.
        signal.signal(number, signal.SIG_IGN)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    if undos is not None:
        for undo in reversed(undos):
            pickle.loads(undo)()
        if status >= 0 or signal.Signals(-status).name in _CRASHES:  # OpenBLAS and the C library exit, as if by choice.
            raise out_of_memory("The work was stopped, most likely because the memory ran out")
    return status if status >= 0 else 128 - status


@contextmanager
def _watching(child: int) -> Iterator[None]:
    """Kills a child that stands still at a `ulimit`: a thread that is denied memory can leave the others waiting."""
    spent = inf

    def look(*_: object) -> None:
        nonlocal spent
        earlier, spent = spent, inf
        if any(cap.limit - cap.used < _AT_THE_CAP for cap in caps.ulimits(child).values()):
            state, *fields = Path(f"/proc/{child}/stat").read_text().rpartition(")")[2].split()
            spent = (int(fields[10]) + int(fields[11])) / os.sysconf("SC_CLK_TCK")
            if state == "S" and 0 <= spent - earlier < _IDLE_SHARE * _PATIENCE:
                os.kill(child, signal.SIGKILL)

    signal.signal(signal.SIGALRM, look)
    signal.setitimer(signal.ITIMER_REAL, _PATIENCE, _PATIENCE)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


def _tie_to(parent: int) -> None:
    """Killing the command kills the work, and an abort dumps no core, which would hold patients' rows."""
    import resource

    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
    if os.getppid() != parent:
        os._exit(1)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
