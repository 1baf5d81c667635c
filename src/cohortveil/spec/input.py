"""The spec's `[input]` table: how to read the file, where guessing will not do."""

from typing import Literal

from pydantic import Field

from cohortveil.spec.settings import Settings


class Input(Settings):
    """What is left unset is guessed, and the resolved spec holds the guess."""

    separator: Literal[",", ";", "\t", "|"] | None = None
    encoding: str | None = None
    member: str | None = None
    sheet: str | None = None
    header_line: int | None = Field(default=None, strict=True, ge=1)
    footer_rows: int | None = Field(default=None, strict=True, ge=0)
    label_rows: int | None = Field(default=None, strict=True, ge=0)
    subtotals: bool | None = None
    rows_are_patients: bool = False
    row_names: bool | None = None
    hidden_rows: Literal["read", "skip"] | None = None
    hidden_columns: Literal["read", "skip"] | None = None
    precision: Literal["stored", "shown"] | None = None
    number_repeated_names: bool = False
    dictionary: str | None = Field(default=None, min_length=1)
    labels: bool = False
    fold_case: bool = True
    drop_duplicates: bool = False
    literal: bool = False
