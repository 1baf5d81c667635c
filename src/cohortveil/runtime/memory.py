"""How much is held in memory at once, and the refusal of work that cannot fit."""

import os
from math import inf

from cohortveil.runtime.caps import GB, every_cap, least_cap
from cohortveil.runtime.errors import TOO_LARGE, CannotRun

_TIGHT = least_cap() < 5 * GB

BLOCK = 2**23 if _TIGHT else 2**25
"""The bytes of a file that are parsed at once."""
SLOW_BLOCK = 2**21
"""The same where they are parsed field by field, which takes forty times their size."""
HELD = 2**27 if _TIGHT else 2**28
"""A table whose text takes more bytes than this goes to a scratch file."""
PIECE = 2**21 if _TIGHT else 2**23
"""The cells that are written at once."""
LARGE = 2**20
"""Beyond so many rows, codes are packed, little is cached, and figures are summed part by part."""

_SETTING = "COHORTVEIL_MEMORY_GB"


def require_room(needed: float, where: str, work: str) -> None:
    """`needed` is an estimate of the bytes that `work` takes beyond what is held now."""
    if (needed > HELD or _SETTING in os.environ) and needed > (free := room()):
        raise CannotRun(
            f"{work} needs about {needed / GB:,.1f} GB of memory, and {max(free, 0) / GB:,.1f} GB is free.",
            where=where,
            remedy=TOO_LARGE,
        )


def room() -> float:
    """The bytes that this process may still take."""
    import psutil

    if stated := os.environ.get(_SETTING):
        try:
            return float(stated) * GB - psutil.Process().memory_info().rss
        except ValueError:
            raise CannotRun("not a number.", where=_SETTING, remedy="Set it to gigabytes, as in 8.") from None
    return min(psutil.virtual_memory().available, *(cap.limit - cap.used for cap in every_cap()), inf)
