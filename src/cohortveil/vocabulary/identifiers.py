"""Signs, in a column's name or cells, that it identifies a patient directly or is free text. Signs, not proof."""

import re

import polars as pl

from cohortveil.cohort import spaced_name

KINDS = (
    NAMES := "names",
    PLACES := "places smaller than a state",
    DATES := "dates other than years, and ages over 89",
    PHONES := "telephone numbers",
    FAXES := "fax numbers",
    EMAILS := "e-mail addresses",
    SSNS := "social security numbers",
    RECORD_NUMBERS := "medical record numbers",
    PLAN_NUMBERS := "health plan numbers",
    ACCOUNTS := "account numbers",
    LICENCES := "certificate and licence numbers",
    VEHICLES := "vehicle identifiers",
    DEVICES := "device identifiers",
    URLS := "web addresses",
    IP_ADDRESSES := "IP addresses",
    BIOMETRICS := "biometric identifiers",
    FACES := "full-face images",
    OTHER_NUMBERS := "other unique numbers and codes",
)
"""The 18 kinds of 45 CFR 164.514(b)(2)(i), in its order."""
FREE_TEXT = "free text"

BY_NAME = {
    EMAILS: r"e ?mail",
    URLS: r"url|website",
    IP_ADDRESSES: r"ip|ipv",
    NAMES: r"^(name|first|last|maiden)$|initials"
    r"|(first|last|full|given|family|middle|maiden|patient|pt|sur|fore|[fl]) ?name"
    r"|(contact|kin|mother|father|guardian|spouse|doctor|physician|person|subject) ?name"
    r"|name (first|last|given|family)",
    PLACES: r"address|street|city|town|county|birthplace|precinct|tract|fips|lat|lon|lng|latitude|longitude",
    PHONES: r"phone|telephone|mobile|tel",
    FAXES: r"fax",
    SSNS: r"ssn|social security",
    RECORD_NUMBERS: r"mrn|(record|patient|subject|chart|encounter|visit) ?(id|no|nbr|num|number)",
    PLAN_NUMBERS: r"(member|beneficiary|policy|subscriber|insurance) ?(id|no|num|number)",
    ACCOUNTS: r"account|acct|iban",
    LICENCES: r"licen[cs]e|certificate|passport|drivers",
    VEHICLES: r"vin|plate|vehicle",
    DEVICES: r"serial|udi|device ?id",
    BIOMETRICS: r"fingerprint|voiceprint|biometric",
    FACES: r"photo|photograph",
    FREE_TEXT: r"notes?|comments?|remarks?|narrative|free ?text",
}
BY_CELL = {
    EMAILS: r"[\w.+-]+@[\w-]+\.\w",
    SSNS: r"\b\d{3}-\d\d-\d{4}\b",
    PHONES: r"\b\d{3}(\) ?|[-. ])\d{3}[-. ]\d{4}\b|^\+\d[\d -]{8,}$",
    URLS: r"https?://|\bwww\.",
    IP_ADDRESSES: r"\b(\d{1,3}\.){3}\d{1,3}\b",
    PLACES: r"(?i)^\d+ .*\b(street|st|avenue|ave|road|rd|lane|ln|drive|blvd|apt|suite)\b",
}
FULL_NAME = r"^\p{Lu}[\p{L}'-]+\d*,?( \p{Lu}[\p{L}'-]*\d*\.?){1,2}$"
_FEWEST_TO_JUDGE = 20
_MOSTLY_DISTINCT = 0.5


def looks_like(cells: pl.Series, most: int | None = None) -> str | None:
    """One of `KINDS`, or `FREE_TEXT`. With `most`, about that many rows are read, and a stray sentence passes."""
    words = spaced_name(cells.name)
    if named := [kind for kind, pattern in BY_NAME.items() if re.search(rf"\b({pattern})\b", words)]:
        return named[0]
    filled = cells.gather_every(1 + len(cells) // most) if most else cells
    last_word = words.split()[-1:]
    if last_word != ["id"] and filled.str.len_bytes().to_numpy().max(initial=0) < 6:
        return None
    filled = filled.filter(filled != "")
    distinct = filled.unique()
    text = distinct.to_list()
    if last_word == ["id"] and len(text) == len(filled) >= _FEWEST_TO_JUDGE:
        return OTHER_NUMBERS
    if all(len(cell) < 6 for cell in text):
        return None
    if distinct.str.contains("|".join(f"(?:{pattern})" for pattern in BY_CELL.values())).any():
        return next(kind for kind, pattern in BY_CELL.items() if distinct.str.contains(pattern).any())
    # A list of labels repeats itself. Prose, names and numbers that identify do not.
    seldom = filled.filter(filled.is_unique())
    if seldom.str.contains(r"(\S+\s+){3}\S").sum() > (len(filled) / 10 if most else 0):
        return FREE_TEXT
    if len(filled) >= _FEWEST_TO_JUDGE and len(distinct) > len(filled) / 10:
        if distinct.str.contains(FULL_NAME).sum() > _MOSTLY_DISTINCT * len(distinct) > 10:
            return NAMES
        coded = distinct.str.contains(r"^[\w-]{6,}$") & distinct.str.contains(r"\d{5}|\d[a-fA-F]\d|\d[a-fA-F]{2}")
        if coded.all():
            return OTHER_NUMBERS
    return None
