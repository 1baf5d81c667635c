"""Tells the long codes of clinical vocabularies from the numbers of records and telephones."""

import re
from collections.abc import Sequence

import polars as pl

from cohortveil.vocabulary.topics import is_about

_SAMPLE, _FEWEST, _NEARLY_ALL = 200, 4, 0.8
_CODE = r"^[A-Za-z]{0,5}\d[\dA-Za-z]*([-.][\dA-Za-z]+)?$|^\d{4,5}-\d{3,4}-\d\d?$|^[A-Za-z]{0,6}$"
_VERHOEFF_STEP = (1, 5, 7, 6, 2, 8, 3, 0, 9, 4)


def are_clinical_codes(values: pl.Series, names: Sequence[str]) -> bool:
    """Whether these distinct cells are codes: by a name such as `rxnorm`, or by the check digits of SNOMED or LOINC."""
    if not values.str.contains(_CODE).all():
        return False
    if any(is_about(words, "code_system") for words in names):
        return True
    some = values.sort().gather_every(1 + len(values) // _SAMPLE).to_list()
    fitting = sum(is_snomed(code) or is_loinc(code) for code in some)
    return fitting >= max(_FEWEST, _NEARLY_ALL * len(some))


def is_snomed(code: str) -> bool:
    """A concept's id ends in 00 or 10 and then Verhoeff's check digit."""
    if not re.fullmatch(r"[1-9]\d{2,14}[01]0\d", code, re.ASCII):
        return False
    check = 0
    for place, digit in enumerate(map(int, reversed(code))):
        for _ in range(place % 8):
            digit = _VERHOEFF_STEP[digit]
        check = (check + (digit if check < 5 else -digit)) % 5 + 5 * ((check < 5) != (digit < 5))
    return check == 0


def is_loinc(code: str) -> bool:
    """It ends in a dash and Luhn's check digit."""
    if not re.fullmatch(r"[1-9]\d{2,5}-\d", code, re.ASCII):
        return False
    digits = enumerate(map(int, reversed(code.replace("-", ""))))
    return sum(sum(divmod(digit * (1 + place % 2), 10)) for place, digit in digits) % 10 == 0
