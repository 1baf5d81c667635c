"""Puts a column's name or label into plain English words, by the lists in languages/.

Under a list's [words], each English meaning has its words and phrases, with commas between. Accents do not count.
`word?` means that only beside another word that is not English. `word-` may begin, and `-word` end, any longer word.
Its [cells] has what the cells of some kinds of column say.
"""

import re
import tomllib
import unicodedata
from collections.abc import Iterator
from functools import cache, lru_cache
from importlib.resources import files
from typing import Any, NamedTuple

_UMLAUTS = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue"})
_HEADS = ("id", "code", "number", "no", "name", "date", "type", "group", "unit")
"""These come first in the Romance languages, and last in English."""
_LONGEST_PHRASE, _LONGEST_WORD = 4, 40


class _Entry(NamedTuple):
    meaning: str
    foreign: bool = False
    doubtful: bool = False


def plain(text: str) -> str:
    """With no accents."""
    marks = unicodedata.normalize("NFKD", text.replace("ß", "ss"))
    return "".join(mark for mark in marks if not unicodedata.combining(mark))


def split_words(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", plain(name))]


@lru_cache(4096)
def in_english(name: str) -> str:
    """`FECHA_NAC` and `Geburtsdatum` are both "birth date". A word that no list has stays as it is."""
    found = list(_look_up(split_words(re.sub("[Nn][°º]", " numero ", name))))
    foreign = any(entry.foreign and not entry.doubtful for _, entry in found)
    words = [entry.meaning if foreign or not entry.doubtful else word for word, entry in found]
    words = [word for word in words if word]
    if words[1:] and words[0] in (_HEADS if foreign else _HEADS[:1]):
        words.append(words.pop(0))
    return " ".join(words)


@cache
def list_cells(kind: str) -> frozenset[str]:
    """In small letters, with their accents and without."""
    texts = (text for own in _read_lists().values() for text in own["cells"].get(kind, "").split(", ") if text)
    return frozenset(spelling for text in texts for spelling in (text, *_spell(text)))


def _look_up(words: list[str]) -> Iterator[tuple[str, _Entry]]:
    at, entries = 0, _list_entries()
    while at < len(words):
        phrases = (words[at : at + length] for length in range(_LONGEST_PHRASE, 1, -1))
        phrase = next((phrase for phrase in phrases if " ".join(phrase) in entries), words[at : at + 1])
        text, at = " ".join(phrase), at + len(phrase)
        for part in [text] if text in entries or len(text) > _LONGEST_WORD else _unglue(text):
            yield part.strip("-"), entries.get(part, _Entry(part))


def _unglue(word: str) -> tuple[str, ...]:
    entries, parts = _list_entries(), _cover(word) or ()
    found = [entries[part] for part in parts]
    meant = any(entry.foreign and not entry.doubtful for entry in found) or not any(entry.doubtful for entry in found)
    if len(parts) == 1 or (meant and any(len(part) > 2 for part in parts)):
        return parts
    for cut in range(1, len(word)):
        if f"-{word[cut:]}" in entries:
            return (*_unglue(word[:cut]), f"-{word[cut:]}")
        if f"{word[:-cut]}-" in entries:
            return (f"{word[:-cut]}-", *_unglue(word[-cut:]))
    return (word,)


@lru_cache(4096)
def _cover(word: str) -> tuple[str, ...] | None:
    """The fewest known words that spell it."""
    entries = _list_entries()
    if word in entries:
        return (word,) if entries[word].meaning else None
    heads = (word[:cut] for cut in range(len(word) - 2, 1, -1) if word[:cut] in entries and entries[word[:cut]].meaning)
    return min(((head, *rest) for head in heads if (rest := _cover(word[len(head) :]))), key=len, default=None)


def _spell(text: str) -> set[str]:
    return {plain(text), plain(text.translate(_UMLAUTS))}


@cache
def _list_entries() -> dict[str, _Entry]:
    lists = _read_lists()
    meanings = " ".join(meaning for own in lists.values() for meaning in own["words"])
    entries = {word: _Entry(word) for word in f"{meanings} {lists['en']['parts']} {lists['en']['whole']}".split()}
    for language, own in lists.items():
        for meaning, texts in own["words"].items():
            for text in texts.split(", "):
                entry = _Entry(meaning, language != "en", text.endswith("?"))
                for spelling in _spell(text.removesuffix("?")):
                    entries |= dict.fromkeys((spelling, *[spelling.replace(" ", "")] * bool(meaning)), entry)
    return entries


@cache
def _read_lists() -> dict[str, dict[str, Any]]:
    paths = sorted(files("cohortveil.text").joinpath("languages").iterdir(), key=lambda path: path.name)
    return {path.name.removesuffix(".toml"): tomllib.loads(path.read_text("utf-8")) for path in paths}
