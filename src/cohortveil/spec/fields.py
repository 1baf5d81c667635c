"""The kinds of value that a spec's keys take."""

import re
import unicodedata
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
_TAKEN = r"sensitive|dictionary|con|prn|aux|nul|(com|lpt)\d"


def table_name(name: str) -> str:
    """A linked table's name is that of its files, on any system."""
    if not re.fullmatch(r"[a-z][a-z0-9_]{0,39}", name):
        raise ValueError("a table's name is up to 40 small letters, digits and underscores, and starts with a letter")
    if re.fullmatch(rf"{FIRST}|{_TAKEN}", name):
        raise ValueError("that name is taken; give the table another")
    return name


def file_stem(table: str) -> str:
    """What a table of an extract is called in share/: its own name, as far as every system allows."""
    plain = "".join(letter for letter in unicodedata.normalize("NFKD", table) if not unicodedata.combining(letter))
    stem = re.sub(r"[^\w-]+", "_", unicodedata.normalize("NFC", plain))[:60].strip("_-") or "table"
    return f"{stem}_table" if re.fullmatch(_TAKEN, stem, re.IGNORECASE) else stem
