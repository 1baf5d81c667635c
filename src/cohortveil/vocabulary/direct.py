"""Whether a column is so plainly a direct identifier or free text that a glob may not release it.

`looks_like` also names counties, and columns that only sound identifying. These signs must be surer: they refuse.
"""

import re

import polars as pl

from cohortveil.cohort import Variable, name_words
from cohortveil.cohort.dates import are_digit_dates
from cohortveil.text.glossary import list_cells
from cohortveil.text.notation import DATE_ANYWHERE, NUMBER_BLANKS
from cohortveil.vocabulary.identifiers import (
    BIOMETRICS,
    BY_CELL,
    BY_NAME,
    EMAILS,
    FACES,
    FREE_TEXT,
    FULL_NAME,
    IP_ADDRESSES,
    NAMES,
    OTHER_NUMBERS,
    PHONES,
    PLACES,
    RECORD_NUMBERS,
    SSNS,
    URLS,
)
from cohortveil.vocabulary.names import COMMON_NAMES
from cohortveil.vocabulary.systems import are_clinical_codes
from cohortveil.vocabulary.topics import is_about, list_names

ADDRESSES = "addresses or coordinates"
MARKED = "an identifier, by its dictionary"
HIDDEN = "something withheld, since its sheet hides it"

_BY_NAME = {
    **{kind: pattern for kind, pattern in BY_NAME.items() if kind != PLACES},
    ADDRESSES: r"address|addr|street|lat|lon|lng|latitude|longitude",
    OTHER_NUMBERS: r"nhs|nino|bsn|cpr|cpf|pesel|aadhaar|personnummer|national ?(id|insurance)|uuid|guid",
}
# These name a property of an identifier, or an institution's own.
_ABOUT = r"^(has|is|n|num|number of|any|facility|operating)\b|\b(type|status|count|flag|consent|confirmed|complete)$"
_VOCABULARY = r"\b(code|codes|cd|ndc|icd|cpt|drg|loinc|snomed|rxnorm|atc)\b"
_IN_WORDS = (NAMES, ADDRESSES, FREE_TEXT, EMAILS, URLS, BIOMETRICS, FACES)
_FLAGS = [*NUMBER_BLANKS, *list_cells("flag")]
_SHORTEST = 7
_SAMPLE = 200
_FEWEST = 10
_ROWS_A_PERSON = 20


def direct_identifier(cells: pl.Series, variable: Variable | None = None) -> str | None:
    """What the column looks like, or None. Every row is read."""
    if variable and variable.hidden:
        return HIDDEN
    if variable and (variable.identifier or variable.free_text):
        return MARKED if variable.identifier else FREE_TEXT
    names = list_names(cells.name, variable)
    telling = [words for words in (*names, " ".join(name_words(cells.name))) if not re.search(_ABOUT, words)]
    named = [kind for kind, pattern in _BY_NAME.items() if any(re.search(rf"\b({pattern})\b", own) for own in telling)]
    numbered = any(re.search(r"\b(id|nbr|key)$", words) for words in names)
    if not (named or numbered) and _is_plainly_harmless(cells):
        return None
    counts = cells.rename("cell").value_counts().lazy().with_columns(pl.col("cell").str.strip_chars())
    values, rows = counts.filter(~pl.col("cell").str.to_lowercase().is_in(_FLAGS)).collect().get_columns()
    if values.is_empty():
        return None
    if kinds := [kind for kind in named if _bears_out(kind, values)]:
        return kinds[0]
    if are_clinical_codes(values, names):
        return None
    if numbered and len(values) >= _FEWEST and len(values) > rows.sum() / 2:
        return OTHER_NUMBERS
    coded = any(re.search(_VOCABULARY, words) or is_about(words, "postcode", "clinical") for words in names)
    kind, placed = _by_cells(values, rows, coded), any(is_about(words, "small_place") for words in names)
    return None if placed and kind == NAMES else kind  # Places are named after people.


def _is_plainly_harmless(cells: pl.Series) -> bool:
    """Cells this short could only be names, which a sample shows. It spares most columns a full reading."""
    if cells.str.len_bytes().to_numpy().max() >= _SHORTEST:
        return False
    sample = " ".join(set(cells.gather_every(1 + len(cells) // _SAMPLE).to_list()))
    return COMMON_NAMES.isdisjoint(re.findall(r"[^\W\d]+", sample.lower()))


def _bears_out(kind: str, values: pl.Series) -> bool:
    if kind == ADDRESSES:
        return values.str.contains(r"\p{L}{3}|[.,]\d\d").any()
    if kind in _IN_WORDS:
        return values.str.contains(r"\p{L}").any()
    return kind == RECORD_NUMBERS or values.str.contains(r"(\d[^\d.]*){3}|\d\.\d+\.\d").any()


def _by_cells(values: pl.Series, rows: pl.Series, coded: bool) -> str | None:
    """`values` are the distinct cells, and `rows` how often each occurs. `coded` is a name like a vocabulary's."""
    total = rows.sum()

    def share(pattern: str) -> float:
        return int(values.str.contains(pattern).sum()) / len(values)

    if values.str.contains(r"^-?\d{0,5}(\.\d+)?$").all():
        return None
    marked = values.str.contains(r"[@:]|www|\d{4}|^\+").any()
    for kind in (EMAILS, SSNS, PHONES, URLS):
        if marked and share(BY_CELL[kind]):
            return kind
    for kind, shown in ((IP_ADDRESSES, IP_ADDRESSES), (PLACES, ADDRESSES)):
        if share(r"^\d") and share(BY_CELL[kind]) > 0.2:
            return shown
    if rows.filter((rows == 1) & values.str.contains(r"(\S+\s+){4}\S")).sum() > max(total / 10, 2):
        return FREE_TEXT
    if share(r"^[\p{L}' .,-]+\d*([ ,]+[\p{L}'.-]+\d*)?$") > 0.8:
        known = values.str.to_lowercase().str.extract_all(r"\p{L}+").list.eval(pl.element().is_in(COMMON_NAMES))
        if (common := known.list.any()).sum() >= 3 and rows.filter(common).sum() > total / 8:
            return NAMES
    if len(values) < _FEWEST:
        return None
    if share(r"^[0-9a-fA-F]{8}(-?[0-9a-fA-F]{4}){3}-?[0-9a-fA-F]{12,}$") > 0.8:
        return OTHER_NUMBERS
    if share(r"^\(?-?\d{1,2}\.\d{3,}[,; ]+-?\d{1,3}\.\d{3,}\)?$") > 0.8:
        return ADDRESSES
    if share(DATE_ANYWHERE) >= 0.5 or are_digit_dates(values).sum() > 0.9 * len(values):
        return None
    if len(values) > total / 2 and max(share(FULL_NAME), share(r"^\p{Lu}[\p{Ll}'-]{2,}\d+$")) > 0.8:
        return NAMES
    # Amounts differ in length; numbers that are handed out do not. A patient's recurs in each of her rows.
    handed_out = values.str.len_bytes().n_unique() == 1 or share(r"^[A-Za-z]+[-_]?\d{5}") > 0.8
    if len(values) > total / (2 if coded else _ROWS_A_PERSON) and handed_out:
        return OTHER_NUMBERS if share(r"^[\w -]{7,}$") > 0.8 and share(r"(\d\D?){5}") > 0.8 else None
    return None
