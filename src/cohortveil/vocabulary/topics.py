"""What a column's name or label is about, by the lists in topics.toml."""

import re
import tomllib
from functools import cache
from importlib.resources import files

from cohortveil.cohort import Variable, spaced_name

_LONGEST_LABEL = 8


def list_names(name: str, variable: Variable | None) -> list[str]:
    """The column's name, and its label, in English. A long label is a question, whose words may be about anything."""
    label = spaced_name(variable.label) if variable else ""
    return [spaced_name(name), *([label] if 0 < len(label.split()) <= _LONGEST_LABEL else [])]


def is_about(words: str, *topics: str) -> bool:
    """`words` are in English, as `spaced_name` gives them."""
    return bool(_find_any(topics).search(words))


def without(words: str, *topics: str) -> str:
    return " ".join(_find_any(topics).sub("", words).split())


@cache
def _find_any(topics: tuple[str, ...]) -> re.Pattern[str]:
    phrases = sorted((phrase for topic in topics for phrase in _read_topics()[topic].split()), key=len, reverse=True)
    return re.compile(rf"\b({'|'.join(phrases).replace('_', ' ')})\b")


@cache
def _read_topics() -> dict[str, str]:
    return tomllib.loads(files("cohortveil.vocabulary").joinpath("topics.toml").read_text("utf-8"))
