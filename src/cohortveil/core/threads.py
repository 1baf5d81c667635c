"""Work on all cores. Kernels, numpy and polars release the interpreter's lock, so threads are enough."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import Any, TypeVar

T = TypeVar("T")
R = TypeVar("R")


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def parallel_map(work: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """Results in the items' order, so nothing depends on the number of cores."""
    if len(items) < 2:
        return [work(item) for item in items]
    pool = ThreadPoolExecutor(cores())
    try:
        futures = [pool.submit(copy_context().run, work, item) for item in items]
        return [future.result() for future in futures]
    finally:
        pool.shutdown(cancel_futures=True)


def together(*jobs: Callable[[], Any]) -> list[Any]:
    """Run unlike jobs side by side."""
    return parallel_map(lambda job: job(), jobs)
