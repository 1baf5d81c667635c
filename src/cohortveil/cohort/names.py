"""The words in a column's name."""

import re


def name_words(name: str) -> list[str]:
    """`zipCode_3` is zip and code."""
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)]


def spaced_name(name: str) -> str:
    return " ".join(name_words(name))
