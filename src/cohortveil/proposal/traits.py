"""Finds the quasi-identifiers: what anyone who knows a patient knows of her."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from cohortveil.cohort.partial_dates import read_spans
from cohortveil.proposal.indirect import has_full_postcodes, holds_dates, is_birthday_part, may_be_zip_codes
from cohortveil.proposal.signs import Profile
from cohortveil.text import codes
from cohortveil.text.glossary import list_cells
from cohortveil.text.mask import SMALL_GROUP

_LESSER = {
    "marital": "marital status",
    "schooling": "schooling",
    "work": "work",
    "religion": "religion",
    "language": "language",
    "origin": "origin",
}
_MOST_SEXES, _MOST_BANDS, _MOST_LEVELS, _GENERATIONS = 6, 100, 10, 40
_CATEGORY = {"type": "category"}


class Trait(NamedTuple):
    kind: str
    reason: str
    settings: Mapping[str, Any] = _CATEGORY
    own: bool = True
    """Whether it is the patient's, and not her mother's or her household's."""
    sure: bool = True


def choose_quasi(columns: Sequence[Profile]) -> dict[str, Trait]:
    """By name. A guess from the cells' shape counts only beside a trait that is sure, and never stands in for one."""
    found = [(column, trait) for column in columns if (trait := find_trait(column))]
    if not any(trait.sure and len(column.values) > 1 for column, trait in found):
        return {}
    chosen: dict[str, Trait] = {}
    for kind in {trait.kind for _, trait in found}:
        alike = [(column, trait) for column, trait in found if trait.kind == kind]
        alike = [pair for pair in alike if pair[1].sure] or alike
        alike = [pair for pair in alike if pair[1].own] or alike
        full = [pair for pair in alike if 2 * len(pair[0].filled) > len(pair[0].cells)]
        if kind in _LESSER:  # Each further one costs the others much, and is covered as a fact.
            alike = sorted(full, key=lambda pair: -len(pair[0].filled))[:1]
        chosen |= {column.cells.name: trait for column, trait in (alike if kind in _LESSER else full or alike)}
    return chosen


def find_trait(column: Profile) -> Trait | None:
    if column.values.is_empty() or column.about("no_trait", "staff") or is_birthday_part(column):
        return None
    trait = next(_of_dates(column) if holds_dates(column) else _of_others(column), None)
    return None if trait is None or column.identifies else trait._replace(own=not column.about("relative"))


def _of_dates(column: Profile) -> Iterator[Trait]:
    partial = read_spans(column.values)["days"].is_not_null().any()
    settings = {"type": "date"} | ({"action": "days"} if partial else {})
    if column.about("birth"):
        yield Trait("birth", "Dates of birth, which others could know.", settings)
    elif not column.about("event") and not column.cells.has_nulls():
        ends = (column.filled.str.extract(end).drop_nulls() for end in (r"^((?:19|20)\d\d)", r"((?:19|20)\d\d)$"))
        years = max(ends, key=len).cast(int).sort()
        if len(years) and years[len(years) * 19 // 20] - years[len(years) // 20] > _GENERATIONS:
            yield Trait("birth", "Dates that span generations, as births do.", settings, sure=False)


def _of_others(column: Profile) -> Iterator[Trait]:
    numeric, few = column.numbers is not None, len(column.values) <= _MOST_LEVELS
    if column.about("postcode") and not column.about("of_a_place", "amount"):
        yield Trait("postcode", "Named like a postcode.", _as_postcodes(column))
    if column.about("birth") and not column.about("amount") and column.mostly(r"^(18|19|20)\d\d(\.0)?$") and numeric:
        yield Trait("birth", "Year of birth, which others could know.", {"type": "number"})
    if column.about("age") or (column.about("birth") and column.named("year")):
        coded = column.mostly(r"^[2-9]\d\d(\.0)?$") and not column.named("days?|weeks?|months?|hours")
        if numeric and not (coded or (few and column.about("band"))):
            advice = 'With a method that writes labels, add hierarchy = "age".'
            yield Trait("age", f"Age, which others could know. {advice}", {"type": "number"})
        banded = (numeric or len(column.values) <= _MOST_BANDS) and not _has_prose(column)
        yield Trait("age", "Bands of age, which others could know.", {"type": "ordinal"} if banded else _CATEGORY)
    if (column.about("sex") and (len(column.values) <= _MOST_SEXES or not numeric)) or _has_both_sexes(column):
        yield Trait("sex", "Looks like sex, which others could know.")
    if column.about("race") or _begins_as(column, "race"):
        yield Trait("race", "Looks like race or ethnicity, which others could know.")
    if column.about("schooling") and numeric and not few and not column.named("level|code"):
        yield Trait("schooling", "Years of schooling, which others could know.", {"type": "number"})
    for kind, words in _LESSER.items():
        if (column.about(kind) and (column.whole or not numeric)) or _begins_as(column, kind):
            yield Trait(kind, f"Looks like {words}, which others could know.")
    if (sure := has_full_postcodes(column)) or may_be_zip_codes(column):
        yield Trait("postcode", "Its cells are shaped like postcodes.", _as_postcodes(column), sure=sure)


def _as_postcodes(column: Profile) -> dict[str, str]:
    return _CATEGORY | ({"hierarchy": "zip"} if all(map(codes.zip_code, column.values)) else {})


def _has_both_sexes(column: Profile) -> bool:
    return column.says("female", "male") and column.says("female", share=0) and column.says("male", share=0)


def _begins_as(column: Profile, kind: str) -> bool:
    """One such word alone, as `single` or `white`, may be about anything."""
    if column.numbers is not None and not column.variable:
        return False
    starts = "|".join(map(re.escape, sorted(list_cells(kind))))
    found = column.labels.str.replace_all("[-_]", " ").str.extract(rf"^({starts})\b").drop_nulls() if starts else None
    return found is not None and found.n_unique() > 1 and len(found) > 0.8 * len(column.filled)


def _has_prose(column: Profile) -> bool:
    """A range of an ordinal is written with the labels at its ends, however rare. So their words must be common."""
    words = column.labels.str.extract_all(r"\pL{2,}").explode().drop_nulls().alias("word").value_counts()
    rare = words.filter(words["count"] < SMALL_GROUP)["word"]
    return not rare.is_in(list_cells("band")).all()
