"""The caps that Linux puts on this process's memory: those of `ulimit`, and those of containers."""

import sys
from collections.abc import Iterator
from contextlib import suppress
from math import inf
from pathlib import Path
from typing import NamedTuple

GB = 10**9
_CGROUPS = (("", "memory.max", "anon"), ("memory", "memory.limit_in_bytes", "total_rss"))
_UNLIMITED = 2**60
_LARGEST_LIBRARY = 2**28


class Cap(NamedTuple):
    limit: int
    used: int
    peak: int


def every_cap() -> list[Cap]:
    return [*ulimits().values(), *_containers()]


def least_cap() -> float:
    """In bytes; infinite if there is none."""
    return min((cap.limit for cap in every_cap()), default=inf)


def is_exhausted() -> bool:
    """Whether the process has come so near a `ulimit` that a library could not load, or a thread start."""
    return any(cap.limit - cap.peak < _LARGEST_LIBRARY for cap in ulimits().values())


def ulimits(process: int | str = "self") -> dict[str, Cap]:
    """Those that are set, by their flag. They count memory that is reserved, whether or not it is ever used."""
    found = {}
    if sys.platform == "linux":
        import resource

        kinds = {"-v": (resource.RLIMIT_AS, "VmSize:", "VmPeak:"), "-d": (resource.RLIMIT_DATA, "VmData:", "VmData:")}
        for flag, (kind, *fields) in kinds.items():
            if (limit := resource.getrlimit(kind)[0]) != resource.RLIM_INFINITY:
                kilobytes = _figures(Path(f"/proc/{process}/status"))
                found[flag] = Cap(limit, *(1024 * int(kilobytes.get(field, 0)) for field in fields))
    return found


def _containers() -> Iterator[Cap]:
    """Of each control group around this process. Cached files do not count as used, since they give way."""
    lines = []
    with suppress(OSError):
        lines = Path("/proc/self/cgroup").read_text().splitlines()
    paths = dict(line.split(":", 2)[1:] for line in lines)
    for controller, file, field in _CGROUPS:
        own = Path(paths.get(controller, "/").lstrip("/"))
        for folder in (Path("/sys/fs/cgroup", controller, group) for group in (own, *own.parents)):
            with suppress(OSError, ValueError):
                if (limit := int((folder / file).read_text())) < _UNLIMITED:
                    used = int(_figures(folder / "memory.stat").get(field, 0))
                    yield Cap(limit, used, used)


def _figures(file: Path) -> dict[str, str]:
    with suppress(OSError):
        lines = map(str.split, file.read_text(errors="replace").splitlines())
        return {words[0]: words[1] for words in lines if len(words) > 1}
    return {}
