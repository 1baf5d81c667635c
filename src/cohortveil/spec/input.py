"""The spec's `[input]` table: how to read the file, where guessing will not do."""

from typing import Literal

from pydantic import Field

from cohortveil.spec.settings import Settings


class Input(Settings):
    """What is left unset is guessed, and the resolved spec holds the guess."""

    separator: Literal[",", ";", "\t", "|"] | None = None
    """By default it is guessed among commas, semicolons, tabs and bars."""
    encoding: str | None = None
    """Such as `"cp1250"`. UTF-8, Windows-1252, and UTF-16 or UTF-32 with a byte-order mark need no setting."""
    member: str | None = None
    """The table's name in a zip file of several."""
    sheet: str | None = None
    """By default the first sheet that has the spec's columns."""
    header_line: int | None = Field(default=None, strict=True, ge=1)
    """The header's line, or its row in a sheet, from 1."""
    footer_rows: int | None = Field(default=None, strict=True, ge=0)
    """How many of the last rows are totals or notes, not counting empty ones. With 0, every row is data."""
    label_rows: int | None = Field(default=None, strict=True, ge=0)
    """How many rows under the header hold labels or units. With 0, the first row is a patient."""
    subtotals: bool | None = None
    """With `true`, rows that look like totals are left out wherever they stand. With `false`, they are patients."""
    rows_are_patients: bool = False
    """Each row is a patient or a visit, although the table looks like counts."""
    row_names: bool | None = None
    """Whether rows start with a name that the header lacks, as R writes them."""
    hidden_rows: Literal["read", "skip"] | None = None
    """What to do with the rows that a sheet hides. Without it, they stop the work."""
    hidden_columns: Literal["read", "skip"] | None = None
    """What to do with the columns that a sheet hides. Without it, no pattern may release one."""
    precision: Literal["stored", "shown"] | None = None
    """Where a cell holds more than its sheet shows. By default a number is read as stored, and a date or a label as
    shown."""
    number_repeated_names: bool = False
    """A second column called `x` becomes `x_2`. Otherwise it is an error."""
    dictionary: str | None = Field(default=None, min_length=1)
    """The REDCap dictionary, relative to the table. By default it is a CSV file beside it, with `dictionary` in its
    name."""
    labels: bool = False
    """Value labels replace codes, in each column whose codes all have one."""
    fold_case: bool = True
    """With `false`, labels that differ only in letter case and the like stay apart."""
    drop_duplicates: bool = False
    """A row that repeats an earlier one in every column is left out. Otherwise such rows are only counted."""
    literal: bool = False
    """Reads each cell by itself, with no guess. It is on wherever ε is spent."""
