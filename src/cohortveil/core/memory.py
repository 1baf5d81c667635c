"""How much is held in memory at once, and the refusal of work that cannot fit."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from cohortveil.core.errors import TOO_LARGE, CannotRun

BLOCK = 2**25
"""The bytes of a file that are parsed at once."""
SLOW_BLOCK = 2**21
"""The same where they are parsed field by field, which takes forty times their size."""
HELD = 2**28
"""A table whose text takes more bytes than this goes to a scratch file."""
PIECE = 2**23
"""The cells that are written at once."""
LARGE = 2**20
"""Beyond so many rows, codes are packed, little is cached, and figures are summed part by part."""

_SETTING = "COHORTVEIL_MEMORY_GB"
_GB = 10**9
_CGROUPS = (("", "memory.max", "anon"), ("memory", "memory.limit_in_bytes", "total_rss"))


def require_room(needed: float, where: str, work: str) -> None:
    """`needed` is an estimate of the bytes that `work` takes beyond what is held now."""
    if (needed > HELD or _SETTING in os.environ) and needed > (free := room()):
        raise CannotRun(
            f"{work} needs about {needed / _GB:,.1f} GB of memory, and {max(free, 0) / _GB:,.1f} GB is free.",
            where=where,
            remedy=TOO_LARGE,
        )


def room() -> float:
    """The bytes that this process may still take."""
    import psutil

    process = psutil.Process()
    used = process.memory_info()
    if stated := os.environ.get(_SETTING):
        try:
            return float(stated) * _GB - used.rss
        except ValueError:
            raise CannotRun("not a number.", where=_SETTING, remedy="Set it to gigabytes, as in 8.") from None
    found = [psutil.virtual_memory().available, *_room_in_containers()]
    if hasattr(psutil, "RLIMIT_AS") and (limit := process.rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
        found.append(limit - used.vms)
    return min(found)


def _room_in_containers() -> Iterator[int]:
    """Under each control group around this process. Cached files count as free, since they give way."""
    lines = []
    with suppress(OSError):
        lines = Path("/proc/self/cgroup").read_text().splitlines()
    paths = dict(line.split(":", 2)[1:] for line in lines)
    for controller, limit, used in _CGROUPS:
        own = Path(paths.get(controller, "/").lstrip("/"))
        for folder in (Path("/sys/fs/cgroup", controller, group) for group in (own, *own.parents)):
            with suppress(OSError, ValueError, KeyError):
                figures = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
                yield int((folder / limit).read_text()) - int(figures[used])
