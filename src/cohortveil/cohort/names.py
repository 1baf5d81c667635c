"""The words in a column's name."""

from cohortveil.text.glossary import in_english, split_words


def name_words(name: str) -> list[str]:
    """As they are written, but for accents: `zipCode_3` is zip and code."""
    return split_words(name)


def spaced_name(name: str) -> str:
    """In English, with abbreviations spelt out."""
    return in_english(name)
