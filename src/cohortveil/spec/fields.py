"""The kinds of value that a spec's keys take."""

import re
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BeforeValidator, Field

T = TypeVar("T")


def _as_list(given: Any) -> Any:
    return given if isinstance(given, list | tuple) else [given]


def _as_texts(given: Any) -> Any:
    """Cells are text, but people write `missing = 999` for `missing = ["999"]`."""
    return [str(item) if type(item) in (int, float) else item for item in _as_list(given)]


Name = Annotated[str, AfterValidator(str.strip)]
Texts = Annotated[tuple[Name, ...], BeforeValidator(_as_texts)]
Count = Annotated[int, Field(strict=True, ge=1, le=10**12)]
Number = Annotated[float, Field(strict=True)]
Several = Annotated[tuple[T, ...], BeforeValidator(_as_list), Field(min_length=1)]

FIRST = "data"
"""The name of the table that a command is given, among linked ones."""


def table_name(name: str) -> str:
    """A linked table's name is that of its files, on any system."""
    if not re.fullmatch(r"[a-z][a-z0-9_]{0,39}", name):
        raise ValueError("a table's name is up to 40 small letters, digits and underscores, and starts with a letter")
    if re.fullmatch(rf"{FIRST}|sensitive|dictionary|con|prn|aux|nul|(com|lpt)\d", name):
        raise ValueError("that name is taken; give the table another")
    return name
