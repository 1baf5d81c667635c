"""The broader groups of a diagnosis code or a US ZIP code. Each function gives None for what is no such code."""

import re
from bisect import bisect_right
from itertools import pairwise

_ICD9_CHAPTERS = (1, 140, 240, 280, 290, 320, 390, 460, 520, 580, 630, 680, 710, 740, 760, 780, 800, 1000)
# Each range spans both the WHO's chapter and the US clinical modification's, which differ at the edges.
_ICD10_CHAPTERS = (
    *("A00-B99", "C00-D49", "D50-D89", "E00-E90", "F00-F99", "G00-G99", "H00-H59", "H60-H95", "I00-I99", "J00-J99"),
    *("K00-K95", "L00-L99", "M00-M99", "N00-N99", "O00-O9A", "P00-P96", "Q00-QA0", "R00-R99", "S00-T98", "U00-U99"),
    *("V00-Y99", "Z00-Z99"),
    *("D50-D90", "Q00-QA9"),  # For what other national editions, and later ones, add past a chapter's end.
)


def icd9(code: str) -> tuple[str, ...] | None:
    """The category and the chapter. The dot may be missing, and so may leading zeros if there are under four digits."""
    found = re.fullmatch(r"(E\d{3}|V\d\d|\d{3})\.?\d{0,2}|(\d\d?)(?:\.\d{0,2})?", code.upper(), re.ASCII)
    if not found:
        return None
    category = (found[1] or found[2]).zfill(3)
    if not category.isdigit():
        return category, "E000-E999" if category[0] == "E" else "V01-V91"
    chapters = [f"{first:03d}-{following - 1}" for first, following in pairwise(_ICD9_CHAPTERS)]
    return (category, chapters[bisect_right(_ICD9_CHAPTERS, int(category)) - 1]) if int(category) else None


def icd10(code: str) -> tuple[str, ...] | None:
    """The category and the chapter. A code may end in the dagger or star of a pair, or in a dash for an open place."""
    found = re.fullmatch(r"([A-Z]\d[\dA-Z]|QA\d)\.?[\dA-Z]{0,4}-?[\u2020+*!]?", code.upper(), re.ASCII)
    if not found:
        return None
    place = found[1] if found[1][2].isdigit() else found[1][:2] + "0"  # C4A sits among C40 to C49.
    return next(((found[1], chapter) for chapter in _ICD10_CHAPTERS if chapter[:3] <= place <= chapter[4:]), None)


def zip_code(code: str) -> tuple[str, ...] | None:
    """The first four, three, two and one digits."""
    if not re.fullmatch(r"\d{5}([- ]?\d{4})?", code, re.ASCII):
        return None
    return tuple(code[:digits].ljust(5, "*") for digits in (4, 3, 2, 1))


def run_of_ten(category: str) -> str:
    """The ten ICD categories that differ only in their last character. No chapter ends among them."""
    return f"{category[:-1]}0-{category[:-1]}9" if category else ""
