"""The spec's `[output]` table: what is written beside the CSV files, and how."""

import re
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator

from cohortveil.spec.settings import Settings

Format = Literal["csv", "parquet", "xlsx", "sav", "dta", "xpt"]
STATISTICS_FORMATS = ("sav", "dta", "xpt")
"""They restrict a column's name, and keep no space at the end of a cell."""

PLAIN_NUMBER = r"^-?(0|[1-9][0-9]*)(\.[0-9]+)?$"
"""The only cells that a copy may hold as numbers."""

_RESERVED = {
    "sav": r"(?i:all|and|by|eq|ge|gt|le|lt|ne|not|or|to|with)",
    "dta": r"byte|double|float|if|in|int|long|str\d+|strL|using|with",
    "xpt": "",
}
LIBRARY_NAMES = {"sav": "sav", "dta": "dta", "xpt": "xport"}
"""What pyreadstat calls each."""


class Output(Settings):
    formats: Annotated[
        tuple[Format, ...],
        BeforeValidator(lambda given: [given] if isinstance(given, str) else given),
        AfterValidator(lambda given: tuple(kind for kind in dict.fromkeys(given) if kind != "csv")),
    ] = ()
    """Besides CSV, which is always written."""
    apostrophe: bool = True
    """Puts an apostrophe before text in a CSV file that a spreadsheet would run as a formula."""
    value_labels: bool = True
    """Whether the dictionary gives the labels of codes."""


def copy_of(file: str, kind: str) -> str:
    return f"{file.removesuffix('.csv')}.{kind}"


def name_in(kind: str, name: str) -> str:
    """A column's name in a copy."""
    if kind not in STATISTICS_FORMATS:
        return name
    plain = re.sub(r"[^A-Za-z0-9_]+", "_", name).strip("_")
    return plain if plain[:1].isalpha() and not re.fullmatch(_RESERVED[kind], plain) else f"v_{plain}".rstrip("_")
