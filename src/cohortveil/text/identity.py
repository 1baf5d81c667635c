"""When two spellings are one person, and when two are one value. Nothing else in the package decides either."""

import re
import unicodedata
from collections.abc import Iterable

import polars as pl

from cohortveil.text.notation import NUMBER_BLANKS, fold_label

_UNSEEN = r"""[\s\p{C}\x{300}-\x{36f}'"\x{2018}-\x{201d}]"""
_WRAPPING = r"^[=#]|^(https?://.*/)?patient/|^urn:uuid:|/_history/.*|(\.0*|,00?|\*)+$|[,{}]"
# Social security, NHS and CPF numbers and UUIDs have parts of fixed widths, so their separators say nothing.
_FIXED_PARTS = r"^(\d{3}-\d\d-\d{4}|\d{3}-\d{3}-\d{4}|\d{3}\.\d{3}\.\d{3}-\d\d|[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12})$"
# Zeros inside a mix of letters and digits are no padding: in hashes of one width, a01b2 is not a1b02.
_PADDED = r"(^|-)(\p{L}*)0+(\d+\p{L}?)\b"

_SHORT_FOR = {"y": "yes", "n": "no", "t": "true", "m": "male", "pos": "positive", "neg": "negative"}
_FLAGS = {
    "yes": "yes y true t 1 1.0 positive pos + +ve present detected reactive ja j si sim s oui",
    "no": "no n false f 0 0.0 negative neg -ve absent notdetected nonreactive nein nao non",
}
_SEXES = {"female": "female f woman", "male": "male m man"}
_UNANSWERED = {*NUMBER_BLANKS - {"none", "nil"}, "unk", "u", "other", "indeterminate", "pending"}
_DOTTED_CODE = re.compile(r"([a-z]\d[\da-z]|e?\d{3})\.[\da-z]{1,4}")


def person_keys(ids: pl.Series) -> pl.Series:
    """The same text for ids that are one person's, whatever table or list each stands in.

    It is blind to letter case, accents, spaces, invisible marks, quotes, commas, a final .0 or *, a FHIR prefix, zeros
    that pad a number, and separators beside a letter. Those between digits count: 1-23 is not 12-3.
    """
    keys = ids.str.to_lowercase()
    if len(odd := keys.str.contains("[^a-z0-9-]").arg_true()):
        keys = keys.scatter(odd, _unwrap(ids.gather(odd)))
    if len(parted := keys.str.contains(rf"\p{{L}}[-.]|[-.]\p{{L}}|{_FIXED_PARTS}").arg_true()):
        keys = keys.scatter(parted, _join_parts(keys.gather(parted)))
    if len(padded := keys.str.contains(r"(^|\D)0\d").arg_true()):
        keys = keys.scatter(padded, keys.gather(padded).str.replace_all(_PADDED, "${1}${2}${3}"))
    return keys


def _unwrap(ids: pl.Series) -> pl.Series:
    bare = ids.str.normalize("NFKD").str.to_uppercase().str.to_lowercase()
    return bare.str.replace_all(_UNSEEN, "").str.replace_all(_WRAPPING, "").str.replace_all(r"[_/:#\p{Pd}]", "-")


def _join_parts(bare: pl.Series) -> pl.Series:
    joined = bare.str.replace_all(r"(\p{L})[-.]+", "$1").str.replace_all(r"[-.]+(\p{L})", "$1")
    return joined.str.replace_all("[-.]", "").zip_with(bare.str.contains(_FIXED_PARTS), joined)


def value_keys(labels: Iterable[str]) -> dict[str, str]:
    """For each of one column's labels, a text that is the same for labels that mean one value.

    It is blind to letter case, accents, spaces beside a mark, separators beside a letter, a final point, the dot of a
    diagnosis code, the order of a list, and the usual words for yes, no and sex.
    Signs and numbers count: A+ is not A-, and 250.1 is not 250.10.
    """
    keys = {label: _plain(label) for label in labels}
    answers = set(keys.values()) - _UNANSWERED
    same = {short: word for short, word in _SHORT_FOR.items() if word in answers}
    same |= {code.replace(".", ""): code for code in sorted(answers) if _DOTTED_CODE.fullmatch(code)}
    for meanings in (_FLAGS, _SEXES):  # F is false or female, and 1 is yes, only in a column that holds nothing else.
        words = {word: meaning for meaning, spellings in meanings.items() for word in spellings.split()}
        letters = [words.get(key) for key in answers if len(key) == 1 and key.isalpha()]
        if answers <= words.keys() and len(set(letters)) == len(letters):  # S and T together are codes of their own.
            same = words
    return {label: same.get(key, key) for label, key in keys.items()}


def _plain(label: str) -> str:
    text = fold_label(label)
    if not text.isascii():
        text = re.sub("[\u0300-\u036f\u00ad\u200b-\u200f\u2060\ufeff\u2019]", "", unicodedata.normalize("NFD", text))
        text = re.sub("[\u2010-\u2015\u2212]", "-", text)
    text = re.sub(r" ?([+<>=≤≥/;,:()]) ?", r"\1", text)
    text = re.sub(r"(?<=[^\W\d])[-_ ,.](?=\w)|(?<=\d)[-_ ,](?=[^\W\d])|(?<=\w)'|(?<=.)\.$|(?<=[^\W\d]{3})\*$", "", text)
    return ";".join(sorted(text.split(";")))
