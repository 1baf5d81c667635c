"""Tells a table of counts from a table of patients. In the first, k rows are not k people."""

import re
import unicodedata
from math import prod

import polars as pl

from cohortveil.cohort import name_words
from cohortveil.cohort.numbers import parse_any_mark
from cohortveil.runtime import BadInput
from cohortveil.sources.headers import MOST_COLUMNS
from cohortveil.sources.text import Text
from cohortveil.text.notation import looks_blank

_PEOPLE = r"(cases|deaths|patients|people|persons|residents|population|pop|falle|faelle|casos)"
_OF_PEOPLE = re.compile(
    r"n|count|counts|cnt|freq|frequency|anzahl|aantal|effectif|headcount|(patient|case|death|person|row) (count|n)"
    rf"|((n|no|num|number|count|total|new|all) (of )?)?{_PEOPLE}( (count|total|n|per year))?|\w+ (cases|deaths)"
    r"|.*\bper (100 ?k|100 000|100000)"
)
_OF_ANYTHING = re.compile(
    rf"total|number|value|size|(n|num|number) .+"
    rf"|.*\b({_PEOPLE}|count|births|admissions|discharges|visits|events|stays)\b.*"
)
_CATEGORY = re.compile(
    r"m|f|males?|females?|men|women|white|black|asian|hispanic|yes|no|alive|dead|positive|negative"
    r"|(ages? )?(\d+ (to )?\d+|\d\d|under \d+|\d+ (plus|and over))|(19|20)\d\d"
)
_DIMENSION = r"\b(age|sex|gender|race|year|quarter|month|week|zip|postcode|fips|code|group|band)\b"
_GROUP = r"^(county|region|state|district|area|city|hospital|ward|site|age ?(group|band))( name)?$"
_ONE_PERSON = (
    r"^(id|pid|name|patient|subject|participant)$|\b(mrn|ssn|dob|birth ?date|surname|(first|last|full) ?name)\b"
    r"|^(pat|pt|patient|person|subject|participant|record|case|study|encounter|visit) ?(id|no|nr|nbr|num|number|name)$"
)
_WITHHELD = r"(?i)^([<≤] ?\d+|\*+|x|s|suppressed|\d+ or fewer)$"
_FEWEST_ROWS, _MOST_ROWS, _MOST_KEYS = 4, 5000, 8


def refuse_counts(text: Text) -> None:
    if text.cells.height >= _FEWEST_ROWS and (name := _column_of_counts(text)):
        raise BadInput(
            "these are counts or rates, and not patients: each row stands for a group, so k rows are not k people.",
            where=text.origin.locate(name),
            remedy="Give a table with a row for each patient or visit. If each row is one already, "
            "set rows_are_patients = true under [input] (for init, --input rows_are_patients=true).",
        )


def _column_of_counts(text: Text) -> str | None:
    """Counts are named as such, or for the categories of a cross-table, and no two rows are about the same group."""
    names = {name: _space_out(name) for name in text.cells.columns}
    people, things, crossed = (
        [name for name, words in names.items() if pattern.fullmatch(words)]
        for pattern in (_OF_PEOPLE, _OF_ANYTHING, _CATEGORY)
    )
    if "t" in names.values():  # Beside T, N is a tumour's stage.
        people = [name for name in people if names[name] != "n"]
    groups = [name for name, words in names.items() if re.search(_GROUP, words)]
    persons = [name for name, words in names.items() if re.search(_ONE_PERSON, words)]
    if len(names) > MOST_COLUMNS or not (people or (not persons and (things or crossed[1:] or groups))):
        return None
    cells = text.cells.take(slice(_MOST_ROWS)).mapped(lambda column: column.str.strip_chars())
    numbers = {name: found for name in names if (found := _numbers(cells[name])) is not None}
    counts = [name for name, found in numbers.items() if _are_counts(found, rates=" per " in names[name])]
    people, things, crossed = ([name for name in some if name in counts] for some in (people, things, crossed))
    measures = {*people, *things, *crossed} | {
        name
        for name, found in numbers.items()
        if found.n_unique() > cells.height / 3 and not re.search(_DIMENSION, names[name])
    }
    keys = cells.drop(*measures, *persons)
    if not 0 < keys.width <= _MOST_KEYS or (frame := keys.frame()).is_duplicated().any():
        return None
    people = [name for name in people if not _describes_a_key(frame, cells[name])]
    if persons:  # They may only number the rows.
        return next(iter(people), None) if _share_filled(frame) == 1 else None
    if any(re.match(r"age\b(?! (group|band|\d))", names[name]) for name in numbers):
        # Single years of age make rows differ by themselves. A list of the groups that occur has no zeros.
        return next((name for name in people if (numbers[name] > 0).all() or _share_filled(frame) == 1), None)
    if people or crossed[1:]:
        return (people or crossed)[0]
    whole = frame.columns == groups[:1] or _share_filled(frame) > 0.8
    wide = groups and len(measures) > 1 and measures <= set(counts)
    return next(iter(things or (counts if wide else ())), None) if whole else None


def _space_out(name: str) -> str:
    """`deathsPer_100k` is "deaths per 100 k"."""
    name = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
    return " ".join(word for part in re.split(r"(\d+)", name) for word in name_words(part) or re.findall(r"\d+", part))


def _numbers(cells: pl.Series) -> pl.Series | None:
    """None for a column of text. Published counts may be withheld where they are small."""
    cells = cells.filter(~(looks_blank(cells) | cells.str.contains(_WITHHELD)))
    return parse_any_mark(cells) if len(cells) else None


def _are_counts(numbers: pl.Series, rates: bool) -> bool:
    return bool((numbers >= 0).all() and (numbers > 1).any() and (rates or (numbers % 1 == 0).all()))


def _describes_a_key(keys: pl.DataFrame, counts: pl.Series) -> bool:
    """Whether it is a fact about something that patients share, as the population of their county is."""
    return counts.n_unique() > 1 and any(
        key.n_unique() == pl.DataFrame([key, counts]).n_unique() <= len(key) / 2 for key in keys
    )


def _share_filled(keys: pl.DataFrame) -> float:
    """The share of all combinations of two or more keys that have a row. A key that follows from another adds none."""
    free: list[pl.Series] = []
    for key in sorted(keys, key=pl.Series.n_unique, reverse=True):
        if not any(pl.DataFrame([other, key]).n_unique() == other.n_unique() for other in free):
            free.append(key)
        if prod(map(pl.Series.n_unique, free)) > 2 * keys.height:
            return 0
    return keys.height / prod(map(pl.Series.n_unique, free)) if len(free) > 1 else 0
