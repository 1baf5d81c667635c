"""The policy codes of the Broad Consent of Germany's Medical Informatics Initiative. Each allows one step."""

from collections.abc import Iterable
from itertools import pairwise

SYSTEM = "2.16.840.1.113883.3.1937.777.24.5.3"
SCIENTIFIC_USE = f"{SYSTEM}.8"
"""Scientific use of medical data, under the EU's level of data protection."""

_MODULES = (
    *(1, 10, 14, 18, 24, 26, 30, 32, 35, 44, 48, 50, 54),
    *(57, 59, 61, 63, 67, 78, 82, 85, 88, 91, 94, 96, 99, 102, 111, 120),
)
_LAST = 124
# A module's policies are numbered after it, but for those that were added to it later.
_ADDED_TO = {37: 1, 38: 10, 39: 14, 40: 32, 41: 32, 42: 32, 43: 32, 56: 32}
MODULE_OF = {
    f"{SYSTEM}.{number}": f"{SYSTEM}.{_ADDED_TO.get(number, module)}"
    for module, end in pairwise((*_MODULES, _LAST + 1))
    for number in range(module, end)
}
"""Every code, with the module that includes it. A module includes itself."""

NEEDED = frozenset(f"{SYSTEM}.{number}" for number in (6, 7, 8))
"""Collecting, processing and using medical data, on which every release rests."""

UNCHECKED = (
    "Of any MII Broad Consent, only the permission to use the data was checked. It was not checked that each row dates "
    "from her period of collection, that no column is from an insurer or a biosample, or that the recipient is under "
    "the EU's level of data protection."
)


def has_step(codes: Iterable[str] | None) -> bool:
    return any(code in MODULE_OF for code in codes or ())


def includes(broader: str, code: str) -> bool:
    return broader in (code, MODULE_OF.get(code))
