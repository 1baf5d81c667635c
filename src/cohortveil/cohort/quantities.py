"""Signs that a column's numbers are no quantities, so that their mean would be a false value."""

import re

import numpy as np

from cohortveil.cohort.codes import Floats
from cohortveil.cohort.names import spaced_name
from cohortveil.cohort.origin import Variable

AMOUNT = (
    r"\b(age|count|n|total|days|weeks|months|years|hours|minutes|mins|secs|seconds|duration|length|los|stay|wait|waiting"
    r"|survival|follow|since|until|to|in|weight|wt|height|cost|costs|charges?|income|score"
    r"|^num(ber)?|(visit|episode) (no|num|number))\b"
)
UNIT = (
    r"\b(min|h|d|w|mo|y|kg|lb|oz|g|mg|mcg|cm|mm|m|ft|in|ml|l|°?[cf]|[mµun]?(?:g|mol)/[dm]?l)"
    r"(?:utes?|ours?|rs?|ays?|eeks?|ks?|nths?|ears?|ch|ches|s)?\b"
)
"""A unit in small letters. Its group is the same for "year", "yrs" and "y"."""
_CATEGORY = re.compile(
    r"(\b(sex|gender|race|ethnic\w*|marital|religion|language|occupation|job|nationality|country|state|county|region"
    r"|district|city|ward|unit|site|cent(er|re)|hospital|clinic|facility|department|dept|specialty|provider|insurance"
    r"|payer|type|status|category|group|arm|stage|source|disposition|drg|mdc|cpt|snomed|npi"
    r"|isco|physician|surgeon|doctor|practice|tract|municipality|province|postcode|block)|gendr|reth)"
    r"( (code|category|group|no|number|residence|recode|at birth))?$"
)
_DATE = r"date|\b(born|birth|admitted|discharged|died)\b"
_EVENT = r"\b(admit|admission|discharge|visit|onset|start|end|death|surgery|diagnosed|enrolled|seen|day)$"
_FEWEST_FLAGS, _FEWEST_TIMES, _MOST_LEVELS = 6, 25, 9
_LATEST_YEAR, _YEAR_1950, _YEAR_2040, _YEAR_2100 = 2200, 18_264, 51_136, 73_051


def are_codes(values: Floats, rows: int, name: str, variable: Variable | None) -> bool:
    """Whether these distinct numbers stand for categories. `name` is the column's, as words."""
    if (values % 1).any():
        return False
    if variable and {f"{value:.0f}" for value in values} <= set(variable.value_labels):
        return True
    names = [name, spaced_name(variable.label)] if variable else [name]
    if any(_CATEGORY.search(words) and not re.search(AMOUNT, words) for words in names):
        return True
    if re.search(r"\beducation( level)?$", name):
        return bool(values.max() <= _MOST_LEVELS)
    return rows >= _FEWEST_FLAGS and set(values) in ({0, 1}, {1, 2}) and not re.search(AMOUNT, name)


def are_periods(values: Floats) -> bool:
    """A year and its quarter, month, week or day, as 202312. Its mean with 202401 is no month. Weeks may start at 0."""
    return bool((values % 100).any()) and any(
        np.isin(values // scale, range(1900, 2100)).all()
        and np.isin(values % scale, range(scale != 100, last + 1)).all()
        for scale, last in ((10, 4), (100, 53), (1000, 366))
    )


def are_clock_times(values: Floats, name: str) -> bool:
    """As 1359. By chance, only three in five numbers end below 60."""
    if not (np.isin(values % 100, range(60)).all() and values.min() >= 0 and 100 <= values.max() <= 2400):
        return False
    if re.search(r"time\b|\b(hhmm|clock|tm|hour)\b", name):
        return not re.search(AMOUNT, name)
    return len(values) >= _FEWEST_TIMES and len(set(values % 100)) > 5 < len(set(values // 100))


def named_as_dates(name: str) -> bool:
    return bool(re.search(_DATE, name) and not re.search(AMOUNT, name))


def are_serials(values: Floats, name: str, dated: bool = False) -> bool:
    """Days since 1900. Where nothing else suggests dates, only whole days from 1950 to 2040 do."""
    if dated or named_as_dates(name):
        return bool(((values >= 1) & (values <= _YEAR_2100)).all() and (values[values != 9999] > _LATEST_YEAR).any())
    whole = named_as_event(name) or not (values % 1).any()
    return bool(len(values) and whole and ((values >= _YEAR_1950) & (values <= _YEAR_2040)).all())


def named_as_event(name: str) -> bool:
    return bool(re.search(_EVENT, name) and not re.search(AMOUNT, name))


def are_unclear_dates(values: Floats, name: str) -> bool:
    """As 751231 or 311275, in which neither the century nor the order shows; or as 19750000, which has no day."""
    if named_as_dates(name) and ((values > 10**6) & (values < 10**8)).all():
        return True
    if (values % 1).any() or values.min() < 101 or not _YEAR_2100 < values.max() <= 991_231:
        return False
    first, middle, last = values // 10_000, values // 100 % 100, values % 100
    fits = any(
        np.isin(month, range(1, 13)).all() and np.isin(day, range(1, 32)).all()
        for month, day in ((middle, last), (middle, first), (first, middle))
    )
    return fits and (named_as_dates(name) or named_as_event(name) or len(set(last)) > 5 < len(set(middle)))
