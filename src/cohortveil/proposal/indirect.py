"""Signs of dates, places and households. They refuse a glob, so they must be sure."""

from cohortveil.cohort.dates import are_digit_dates
from cohortveil.cohort.kinds import named_as_codes
from cohortveil.cohort.partial_dates import read_spans
from cohortveil.proposal.signs import Profile
from cohortveil.text.notation import DATE_ANYWHERE
from cohortveil.vocabulary.identifiers import PLACES

_FULL_POSTCODES = r"^[A-Z]{1,2}\d[A-Z\d]? \d[A-Z]{2}$|^[A-Z]\d[A-Z] \d[A-Z]\d$|^\d{5}-\d{3,4}$"
_FEW_HOUSEHOLDS = 10


def indirect_identifier(column: Profile) -> str | None:
    """Dates finer than a year and their parts, postcodes, places smaller than a state, or households."""
    if column.values.is_empty() or column.says("flag", share=0.99) or column.coded:
        return None
    counted = column.about("birth", "date") and column.mostly(r"^-?(\d{5}|\d{7,})(\.\d+)?$")
    if holds_dates(column) or (counted and not column.about("amount", "postcode", "small_place")):
        return "dates"
    if is_birthday_part(column):
        return "a part of the date of birth"
    if names_households(column):
        return "the numbers of households"
    if column.about("of_a_place", "amount"):
        return None
    if column.about("postcode") or has_full_postcodes(column) or may_be_zip_codes(column):
        return "postcodes"
    if column.about("small_place") or column.mostly(r"(?i)\w (county|parish|borough|township)$", 0.5):
        return PLACES
    return None


def holds_dates(column: Profile) -> bool:
    """Whole or partial ones, finer than a year."""
    if column.values.is_empty() or column.coded:
        return False
    if column.numbers is not None:
        share = are_digit_dates(column.values).sum() / len(column.values)
        return share > (0.5 if column.about("birth", "date") else 0.9)
    return column.mostly(DATE_ANYWHERE, 0.5) or 2 * (read_spans(column.values)["days"] < 365).sum() > len(column.values)


def is_birthday_part(column: Profile) -> bool:
    if not column.about("birth") or column.about("age", "amount", "small_place") or holds_dates(column):
        return False
    small = column.numbers is not None and len(column.values) > 2 and column.mostly(r"^\d\d?(\.0)?$")
    parted = column.named("month|day|week|weekday|quarter|season|mm|mo|dy|m|d") and not column.named("gestational")
    return (parted and not column.named("year")) or (small and column.about("date"))


def names_a_period(column: Profile) -> bool:
    """As a year, a month or a week of the calendar, and not a number of them."""
    counted = column.about("count", "amount", "age", "birth", "schooling", "no_trait", "outcome")
    numbered = column.numbers is None or (column.whole and bool((column.numbers > 0).all()))
    return column.about("calendar") and numbered and not (counted or column.says("flag") or holds_dates(column))


def names_households(column: Profile) -> bool:
    return column.names_one("household") and not column.about("count") and len(column.values) > _FEW_HOUSEHOLDS


def has_full_postcodes(column: Profile) -> bool:
    return column.mostly(_FULL_POSTCODES)


def may_be_zip_codes(column: Profile) -> bool:
    """Five digits that repeat, under a name that does not explain them."""
    return (
        column.mostly(r"^\d{5}$", 0.99)
        and len(column.values) < 0.8 * len(column.filled)
        and not column.about("amount", "place", "small_place", "clinical", "code_system", "numbering", "event")
        and not named_as_codes(column.cells.name)
    )
