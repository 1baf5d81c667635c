"""What a column's name and cells suggest that it holds. The first sign that fits decides, so the wary ones lead."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any

import polars as pl

from cohortveil.cohort import Variable, name_words
from cohortveil.cohort.kinds import named_as_codes
from cohortveil.cohort.numbers import parse_any_mark
from cohortveil.cohort.partial_dates import read_spans
from cohortveil.proposal.results import ProposedColumn
from cohortveil.runtime import Record
from cohortveil.spec.time import is_birth
from cohortveil.text.notation import DATE_ANYWHERE, NUMBER_BLANKS
from cohortveil.vocabulary import codes
from cohortveil.vocabulary.direct import direct_identifier
from cohortveil.vocabulary.findings import names_a_reading
from cohortveil.vocabulary.identifiers import PLACES

SEXES = r"(?i)^(m|f|male|female|man|woman)$"
BIRTH = r"dob|birth ?(date|day)|date of birth|born"
_TRAITS = {
    "sex": (r"sex|gender", SEXES),
    "race or ethnicity": (
        r"race|ethnic\w*",
        r"(?i)^(white|black|asian|caucasian|african ?american|(non|not)?[- ]?hispanic)\b",
    ),
    "marital status": (r"marital", r"(?i)^(married|single|divorced|widowed|never.married)\b"),
    "schooling, work or origin": (r"edu|education|occupation|profession|religion|language|nationality|country", None),
}
_PLACE = r"city|town|village|county|district|area|region|fips|tract|birthplace|facility|hospital|clinic|site|operating"
_SMALL_PLACE = (
    r"city|town|village|county|district|borough|municipality|parish|neighbou?rhood|precinct|suburb|commune|locality"
    r"|fips|tract|zcta|lsoa|msoa|geoid|block ?group|birth ?place|place of (birth|residence)|hometown"
)
_POSTCODE = r"zip|zipcode|post ?code|postal|plz"
_FULL_POSTCODES = r"^[A-Z]{1,2}\d[A-Z\d]? \d[A-Z]{2}$|^[A-Z]\d[A-Z] \d[A-Z]\d$|^\d{5}-\d{4}$"
_OF_A_PLACE = r"type|size|class|population|density|index|score|rate|percent|pct|median|mean|distance|rural|urban|same"
_CLINICAL_CODES = r"cpt|hcpcs|proc|procedure|item|itemid|drug|test|concept"
_DIAGNOSIS = r"icd|diag|diagnosis|dx"
_OUTCOME = r"readmi\w+|death|died|\w*dead|expired?|mortality|outcome"
_CONDITION = r"disposition|hiv|disease|condition|cancer|dementia"
_COUNT = r"n|num|number|count|days?|hours?|weeks?|months?|years?|time|length|los|stay|visits"
_AMOUNT = r"income|salary|costs?|charges?|expenses|coverage|amount|price|total|count|days|weight|volume|platelets"
_TITLES = r"(?i)^(mr|mrs|ms|miss|dr|jr|sr|phd|jd)\.?$"
_MOST = 0.8
_FEW_PEOPLE = 5
_MOST_LABELS, _MOST_GRADES, _MOST_OUTCOMES = 100, 10, 3


class Profile(Record):
    cells: pl.Series
    """Trimmed, and null where they look blank."""
    variable: Variable | None

    @classmethod
    def of(cls, cells: pl.Series, variable: Variable | None) -> "Profile":
        cells = cells.str.strip_chars()
        return cls(cells.set(cells.str.to_lowercase().is_in(NUMBER_BLANKS), None), variable)

    @cached_property
    def filled(self) -> pl.Series:
        return self.cells.drop_nulls()

    @cached_property
    def values(self) -> pl.Series:
        return self.filled.unique()

    @cached_property
    def identifies(self) -> str | None:
        return direct_identifier(self.cells.fill_null(""), self.variable)

    @cached_property
    def numbers(self) -> pl.Series | None:
        """The distinct numbers, if all the cells are numbers."""
        return parse_any_mark(self.values)

    def named(self, pattern: str) -> bool:
        return bool(re.search(rf"\b({pattern})\b", " ".join(name_words(self.cells.name))))

    def mostly(self, pattern: str, share: float = _MOST) -> bool:
        return self.filled.str.contains(pattern).sum() > share * len(self.filled)

    def given(self, role: str, reason: str, **settings: Any) -> ProposedColumn:
        return ProposedColumn(self.cells.name, role, reason, settings=settings)

    def undecided(self, reason: str, **settings: Any) -> ProposedColumn:
        return ProposedColumn(self.cells.name, "identifier", reason, undecided=True, settings=settings)


def propose_column(column: Profile, people: pl.Series) -> ProposedColumn:
    """`people` says whose each row is."""
    if column.identifies:
        return column.given("identifier", f"Looks like {column.identifies}.")
    if column.values.is_empty():
        return column.undecided("Empty here, so nothing shows what another extract would hold.")
    for sign in (_date, _postcode, _trait, _place, _diagnosis):
        if found := sign(column):
            return found
    if objection := _object_to_labels(column, people) if column.numbers is None else _object_to_numbers(column, people):
        return column.undecided(objection)
    if column.named(_OUTCOME) and len(column.values) <= _MOST_OUTCOMES:
        return column.given("sensitive", "Named like an outcome, which is left exact. Add to facts if it is known.")
    if column.named(f"{_OUTCOME}|{_CONDITION}"):
        return replace(
            column.given("sensitive", "Named like a condition or an outcome.", **_typed(column)), also_fact=True
        )
    if column.numbers is not None and len(column.values) > _MOST_GRADES and names_a_reading(column.cells.name):
        return column.given("keep", "A measurement, which others are unlikely to know.")
    return column.given("facts", "Someone may know this of a patient.", **_typed(column))


def _typed(column: Profile) -> dict[str, str]:
    """A mean of codes or grades would be a false one."""
    if (numbers := column.numbers) is None or named_as_codes(column.cells.name):
        return {"type": "category"}
    graded = 2 < len(numbers) <= _MOST_GRADES and column.mostly(r"^\d\d?$", 0.999) and not column.named(_COUNT)
    return {"type": "ordinal"} if graded else {}


def indirect_identifier(column: Profile) -> str | None:
    """Dates finer than a year, postcodes, or places smaller than a state. These signs refuse, so they must be sure."""
    if column.values.is_empty() or column.mostly(r"(?i)^([01yntf]|yes|no|true|false)$", 0.99):
        return None
    counted = column.named(f"{BIRTH}|birth|dod|date|dt|timestamp") and column.mostly(r"^-?(\d{5}|\d{7,})(\.\d+)?$")
    if column.mostly(DATE_ANYWHERE, 0.5) or (counted and not column.named(f"{_AMOUNT}|{_POSTCODE}|{_SMALL_PLACE}")):
        return "dates"
    if column.named(f"{_OF_A_PLACE}|{_AMOUNT}"):
        return None
    if column.named(_POSTCODE) or (_is_shaped_like_postcodes(column) and not column.named(_CLINICAL_CODES)):
        return "postcodes"
    if column.named(_SMALL_PLACE) or column.mostly(r"(?i)\w (county|parish|borough|township)$", 0.5):
        return PLACES
    return None


def _date(column: Profile) -> ProposedColumn | None:
    if column.named("birth|dob|born") and column.named("month|day") and not column.mostly(DATE_ANYWHERE, 0.5):
        return column.undecided("A part of the birthday, which others would know whole.")
    if column.numbers is not None and not column.mostly(r"^(19|20)\d{6}$"):
        counted = column.named(f"{BIRTH}|date") and len(column.values) > 2
        return column.undecided("Named like a date, and may count days from a fixed one.") if counted else None
    partial = column.values.filter(read_spans(column.values)["days"] < 365)
    if not column.mostly(DATE_ANYWHERE, 0.5) and 2 * len(partial) <= len(column.values):
        return None
    # With blanks, a class's mean could be one patient's own date.
    if is_birth(column.cells.name) and not column.cells.has_nulls():
        return column.given("quasi", "Dates of birth, which others could know.", type="date")
    return column.given("facts", "Dates, which become days since the patient's first event.", action="days")


def _postcode(column: Profile) -> ProposedColumn | None:
    if column.named(_POSTCODE):
        reason = "Named like a postcode."
    elif _is_shaped_like_postcodes(column):
        reason = "Its cells are shaped like postcodes."
    else:
        return None
    return column.given("quasi", reason, type="category", **_hierarchy(column, zip=codes.zip_code))


def _is_shaped_like_postcodes(column: Profile) -> bool:
    return column.mostly(_FULL_POSTCODES) or (
        column.mostly(r"^\d{5}$", 0.99)
        and len(column.values) < _MOST * len(column.filled)
        and not column.named(f"{_AMOUNT}|{_PLACE}")
        and not named_as_codes(column.cells.name)
    )


def _trait(column: Profile) -> ProposedColumn | None:
    if column.named(r"age|yob|birth ?year|year of birth"):
        if column.numbers is not None:
            advice = 'With a method that writes labels, add hierarchy = "age".' if column.named("age") else ""
            return column.given("quasi", f"Age, which others could know. {advice}".strip(), type="number")
        if len(column.values) <= _MOST_LABELS:
            return column.given("quasi", "Bands of age, which others could know.", type="ordinal")
    for trait, (name, cells) in _TRAITS.items():
        if column.named(name) or (cells and column.mostly(cells)):
            if column.numbers is not None and column.named("edu|education"):
                return column.given("quasi", "Years of schooling, which others could know.", type="number")
            return column.given("quasi", f"Looks like {trait}, which others could know.", type="category")
    return None


def _place(column: Profile) -> ProposedColumn | None:
    if column.named(_PLACE) and (column.numbers is None or column.named(r"id|code|number$|fips|tract|site$")):
        return column.given("facts", "A place or an institution, which others could know.", type="category")
    return None


def _diagnosis(column: Profile) -> ProposedColumn | None:
    named = column.named(_DIAGNOSIS)
    if not (named or column.mostly(r"^[A-Z]\d\d(\.\w{1,4})?$|^([VE]\d\d\d?|\d{3})(\.\d\d?)?$")):
        return None
    dotted = column.values.str.contains(r"^[A-Z]\d\d\d?\.").any()
    hierarchy = _hierarchy(column, icd10=codes.icd10, icd9=codes.icd9)
    if not (column.numbers is None or named) or not (hierarchy or column.mostly(r"^[A-Z]?\d[\w.]*$")):
        return None
    if not (named or dotted or hierarchy == {"hierarchy": "icd9"}):
        return None
    if column.numbers is not None and not (column.named("icd") or column.mostly(r"\.", 0)):
        hierarchy = {}  # Short whole numbers fit ICD-9, and any other list of codes.
    return replace(column.given("sensitive", "Diagnosis codes.", type="category", **hierarchy), also_fact=True)


def _hierarchy(column: Profile, **built_in: Callable[[str], tuple[str, ...] | None]) -> dict[str, str]:
    return next(({"hierarchy": name} for name, fits in built_in.items() if all(map(fits, column.values))), {})


def _object_to_numbers(column: Profile, people: pl.Series) -> str | None:
    if column.named(_AMOUNT) or column.numbers is None:
        return None
    sizes, distinct = column.numbers.abs(), len(column.values)
    varied = distinct > people.filter(column.cells.is_not_null()).n_unique() / 2
    if (sizes == sizes.round()).all():
        if (sizes >= 100_000).sum() > distinct / 2:
            return "Long whole numbers, which may be record or telephone numbers."
        if varied and (column.mostly(r"^\d{4}") or column.named("id|no|nr|number") or distinct == len(people) >= 20):
            return "Whole numbers that differ for most people, so they may number the records."
    elif (sizes <= 180).all() and column.mostly(r"[.,]\d{3}\d*[1-9]") and (varied or (sizes >= 10).all()):
        return "Numbers as fine as coordinates. Move to keep if they are measurements."
    return None


def _object_to_labels(column: Profile, people: pl.Series) -> str | None:
    if column.mostly(_TITLES, 0.5):
        return "Titles that go with names."
    pairs = pl.DataFrame({"label": column.cells, "person": people}).drop_nulls().unique()
    holders = pairs["label"].value_counts()["count"]
    if holders.filter(holders < _FEW_PEOPLE).sum() > pairs.height / 20:
        return "Text of which much is rare, so it may name or describe someone."
    if column.values.str.contains(rf"\d{{6}}|{DATE_ANYWHERE}").any():
        return "Text with dates or long numbers in it."
    return None
