"""What the formats mean by a blank number, a defused formula, and labels that sort naturally."""

import re

NUMBER_BLANKS = frozenset(
    {"", "na", "n/a", "n.a.", "nan", "null", "none", "nil", "missing", "unknown", "?", ".", "-", "--", "#n/a", "#null!"}
)
"""In a column of numbers or dates these are blanks, in any letter case."""

STARTS_LIKE_FORMULA = r"\s*[=+\-@]"
DEFUSED = rf"^'({STARTS_LIKE_FORMULA})"
"""A released cell that was given an apostrophe, so that no spreadsheet runs it."""

_NUMBER = re.compile(r"(?:(?<![\w)\]])-)?\d+(?:,\d{3})*(?:\.\d+)?")
_BELOW = re.compile(r"\s*(<|≤|under\b|below\b|less\b|up to\b)", re.IGNORECASE)
_ABOVE = re.compile(r"\s*(>|over\b|above\b|more\b)(?!=)", re.IGNORECASE)


def natural_key(label: str) -> tuple[float, ...] | None:
    """Sorts `<5`, `[5-10)`, `[10-15)`, `>15` in that order. None if the label holds no number."""
    numbers = [float(number.replace(",", "")) for number in _NUMBER.findall(label)]
    if not numbers:
        return None
    side = -1 if _BELOW.match(label) else 1 if _ABOVE.match(label) else 0
    return (numbers[0], side, *numbers[1:])
