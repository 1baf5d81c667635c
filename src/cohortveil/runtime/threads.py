"""Work on all cores. Kernels, numpy and polars release the interpreter's lock, so threads are enough."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from itertools import islice
from typing import Any, TypeVar

from cohortveil.runtime import caps, memory

T = TypeVar("T")
R = TypeVar("R")

THREADS = "COHORTVEIL_THREADS"
_LARGE_JOBS = 8
_AFFORDED = max(caps.least_cap() / caps.GB, 1)  # Each thread has its own stacks, buffers and work in hand.


def cores() -> int:
    if (stated := os.environ.get(THREADS, "")).isdecimal() and int(stated):
        return int(stated)
    present = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return int(min(present, _AFFORDED))


def parallel_map(work: Callable[[T], R], items: Sequence[T], rows: int = 1) -> list[R]:
    """Results in the items' order, so nothing depends on the number of cores.

    The more `rows` each job holds, the fewer run at once, so memory does not depend on it either.
    """
    threads = min(cores(), len(items), _LARGE_JOBS * memory.LARGE // max(rows, 1))
    if threads < 2:
        return [work(item) for item in items]
    pool = ThreadPoolExecutor(threads)
    try:
        futures = [pool.submit(copy_context().run, work, item) for item in items]
        return [future.result() for future in futures]
    finally:
        pool.shutdown(cancel_futures=True)


def run_together(*jobs: Callable[[], Any], rows: int = 1) -> list[Any]:
    """Run unlike jobs side by side."""
    return parallel_map(lambda job: job(), jobs, rows)


def ahead(items: Iterable[T]) -> Iterator[T]:
    """Makes each item on another thread while the one before it is in use."""
    if cores() < 2:
        yield from items
        return
    context, left = copy_context(), iter(items)

    def make_next() -> list[T]:
        return context.run(lambda: list(islice(left, 1)))

    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(make_next)
        while box := coming.result():
            coming = pool.submit(make_next)
            yield box.pop()
