"""What the formats mean by a blank number, a date, a defused formula, and labels that sort naturally."""

import re
import unicodedata
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import polars as pl

NUMBER_BLANKS = frozenset(
    {"", "na", "n/a", "n.a.", "nan", "null", "none", "nil", "missing", "unknown", "?", ".", "-", "--", "#n/a", "#null!"}
)
"""In a column of numbers or dates these are blanks, in any letter case."""

MISSING_MARKS = frozenset({"na", "n/a", "n.a.", "nan", "null", "?", ".", "#n/a", "#null!"})
"""Those that mean nothing else among labels either. `None`, `unknown` and `-` may be findings."""

ANY = "*"
"""The label that covers every value."""

MONTH_NAME = (
    r"(?i:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?|oct(?:ober)?"
    r"|nov(?:ember)?|dec(?:ember)?)"
)
DATE_ANYWHERE = (
    r"\b(\d{4}[-/.]\d\d?[-/.]\d\d?(\b|T)|\d\d?[-/.]\d\d?[-/.](\d{4}|\d\d)\b|[01]?\d/(19|20)\d\d\b"
    rf"|(\d\d?[- ]?)?{MONTH_NAME}[- ]?(\d\d?(st|nd|rd|th)?,? )?(\d{{4}}|\d\d)\b)"
    r"|^(19|20)\d\d(-(0[1-9]|1[0-2])|(0[1-9]|1[0-2])[0-3]\d(T?\d{4}(\d\d)?)?(\.0)?)$"
)
"""A date finer than a year, in any usual spelling."""

STARTS_LIKE_FORMULA = r"^\s*[=+\-@]"
_HARMLESS = r"^\s*([+\-]+|[=@]|[+\-][\d.,]+([eE][+\-]?\d+)?%?)\s*$"
_NUMBER = re.compile(r"(?:(?<![\w)\]])-)?\d+(?:,\d{3})*(?:\.\d+)?")
_BELOW = re.compile(r"\s*(<|≤|under\b|below\b|less\b|up to\b)", re.IGNORECASE)
_ABOVE = re.compile(r"\s*(>|over\b|above\b|more\b)(?!=)", re.IGNORECASE)


def fold_label(text: str) -> str:
    """The same for texts that differ only in letter case, spaces or encoding."""
    return " ".join(unicodedata.normalize("NFKC", text).lower().split())


def natural_key(label: str) -> tuple[float, ...] | None:
    """Sorts `<5`, `[5-10)`, `[10-15)`, `>15` in that order. None if the label holds no number."""
    numbers = [float(number.replace(",", "")) for number in _NUMBER.findall(label)]
    if not numbers:
        return None
    side = -1 if _BELOW.match(label) else 1 if _ABOVE.match(label) else 0
    return (numbers[0], side, *numbers[1:])


def looks_blank(cells: "pl.Series", missing: tuple[str, ...] = ()) -> "pl.Series":
    """Which trimmed cells are a blank in any usual spelling, or in one of these."""
    return cells.str.to_lowercase().is_in(NUMBER_BLANKS) | cells.is_in(missing)


def would_run(cells: "pl.Series") -> "pl.Series":
    """Which cells a spreadsheet would take for formulas. A release gives each a leading apostrophe."""
    return cells.str.contains(STARTS_LIKE_FORMULA) & ~cells.str.contains(_HARMLESS)


def as_before_defusing(cells: "pl.Series") -> "pl.Series":
    marked, bare = cells.str.starts_with("'"), cells.str.strip_prefix("'")
    return bare.zip_with(would_run(bare), cells) if marked.any() else cells


def defused_name(name: str, apostrophe: bool = True) -> str:
    """A column's name in a CSV header. One that looks defused already is marked again, so that it reads back."""
    return f"'{name}" if _name_would_run(name) and (apostrophe or name.startswith("'")) else name


def name_before_defusing(name: str) -> str:
    return name.removeprefix("'") if _name_would_run(name) else name


def _name_would_run(name: str) -> bool:
    bare = name.lstrip("'")
    return bool(re.match(STARTS_LIKE_FORMULA, bare)) and not re.match(_HARMLESS, bare)


def has_short_year(spelling: str) -> bool:
    """Whether a format of dates writes the year with two digits."""
    return bool(re.search("%[yDx]", spelling))
