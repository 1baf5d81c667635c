"""Tells a row of names from a patient's row, by comparing each of its cells with the column below it."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from cohortveil.cohort import name_words
from cohortveil.text.notation import NUMBER_BLANKS, fold_label

FIGURE = r"^[-+$€£]?\d[\d.,:/ %TZ+-]*$"
MOST_LABEL_ROWS, MOST_COLUMNS = 3, 200
Row = Sequence[str]

_BOUND = re.compile(r"[<>≤≥~]=? ?\d.*")
_YEAR_OR_BAND = re.compile(r"(19|20)\d\d|\d\d?(-\d\d?|\+)")
_NO_ANSWER = re.compile(r"refused|declined|pending|not (known|done|stated|recorded|available|given)|unk|nk|nd|\*+")
_VARIABLE = re.compile(r"[A-Za-z]\w*_\w+|[a-z]+[A-Z][a-z]\w*|[a-z]+\.[a-z.]+|(?i:[qvx]|var|col|item|field)\d+[a-z]?")
_FULL_NAME = re.compile(r"[^\W\d_][^\s,]+,?( [^\W\d_]\S*){1,3}")
_CODE = re.compile(r"[\w.-]*\d[\w.-]*")
_SHORT_CODE = re.compile(r"[A-Za-z]{0,3}[-_]?\d[\w.-]*|\w")
_ANSWERS = [
    re.compile(r"m|f|w|male|female|man|woman|männlich|weiblich|homme|femme|masculino|femenino|feminino|hombre|mujer"),
    re.compile(r"y|n|yes|no|true|false|ja|nein|oui|non|s[ií]|sim|não|pos(itive)?|neg(ative)?|alive|dead"),
    re.compile(r"white|black|asian|caucasian|african ?american|latino|other"),
    re.compile(r"married|single|divorced|widowed"),
    re.compile(r"((twen|thir|for|fif|six|seven|eigh|nine)t(y|ies)|one|two|three|four|five|six|seven|eight|nine|[ -])+"),
]
_COLUMN_WORDS = frozenset(
    """
    id no nr number code name first last full given family surname patient subject participant person record case mrn
    age band group range sex gender race ethnicity marital status date of at birth dob death year month day time visit
    admission discharge diagnosis dx main primary condition outcome result treatment drug medication procedure test
    address street city town county state country region zip postcode phone email ward site hospital clinic doctor
    occupation job education religion language insurance weight height score value type category note notes comment
    description label title text question answer reason source unit amount cost total count place
    nom prénom sexe âge ville diagnostic vorname nachname geschlecht alter ort diagnose nombre apellido sexo edad
    ciudad diagnóstico nome idade raça cidade cognome sesso età diagnosi naam geslacht leeftijd
    """.split()  # noqa: SIM905
)


class Signs(NamedTuple):
    """How many of a row's cells look like the name of their column, and how many like one more of its values."""

    names: int
    values: int
    figures: int
    """Those values that are numbers, dates or times. A year or a band of ages may be a name."""

    @property
    def of_names(self) -> bool:
        return not self.figures and self.names > self.values

    @property
    def surely_of_names(self) -> bool:
        return not self.figures and self.names > max(2 * self.values, 1)


def is_figure(cell: str) -> bool:
    """Whether this is a number, a date or a time."""
    return bool(re.match(FIGURE, cell.strip()))


def weigh_row(row: Row, below: Sequence[Row]) -> Signs:
    """All cells are trimmed. Labels under a header may repeat it, so they are no part of its columns."""
    body = below[MOST_LABEL_ROWS:]
    top = [
        other
        for other in below[:MOST_LABEL_ROWS]
        if not body or any(map(is_figure, other)) or not _weigh(other, body).surely_of_names
    ]
    return _weigh(row, [*top, *body])


def _weigh(row: Row, below: Sequence[Row]) -> Signs:
    row = row[:MOST_COLUMNS]
    votes = list(map(_vote, row, _columns(row, below)))
    figures = sum(is_figure(cell) and vote < 0 for cell, vote in zip(row, votes, strict=True))
    return Signs(votes.count(1), votes.count(-1), figures)


def _vote(cell: str, column: Sequence[str]) -> int:
    """1 for a name, -1 for a value, and 0 where nothing shows."""
    key, cells = fold_label(cell), [other for other in column if other.lower() not in NUMBER_BLANKS]
    if is_figure(cell):
        return -1 if not _YEAR_OR_BAND.fullmatch(cell) or any(map(_YEAR_OR_BAND.fullmatch, cells)) else 0
    if key in NUMBER_BLANKS or _NO_ANSWER.fullmatch(key):
        return -1 if cell and cell != "Na" else 0  # Na is also sodium.
    keys = [other.lower() for other in cells]
    if cell.lower() in keys or _BOUND.fullmatch(cell) or re.search(r"\w@\w+\.\w", cell):
        return -1
    for answers in _ANSWERS:
        if _mostly(answers, keys):
            return -1 if answers.fullmatch(key) else 1
    if _CODE.fullmatch(cell) and _shape(cell) in map(_shape, cells):
        return -1
    words = set(re.findall(r"[^\W\d_]+", key) if not cell.isascii() else name_words(cell))
    known = len(words & _COLUMN_WORDS)
    if _mostly(re.compile(FIGURE), cells) or _VARIABLE.fullmatch(cell) or 2 * known > len(words):
        return 1
    if _FULL_NAME.fullmatch(cell) and cell.istitle() and not known and any(map(str.istitle, cells)):
        return -1 if _differ(cells) or _mostly(_FULL_NAME, cells) else 0
    return int(cell.isalpha() and len(cell) > 2 and _mostly(_SHORT_CODE, cells))


def may_be_patient(row: Row, below: Sequence[Row]) -> bool:
    """A row that shows nothing either way may be one, if it stands over a column such as people's names."""
    signs = weigh_row(row, below)
    if signs.names or signs.values:
        return not signs.of_names
    columns = [[cell for cell in column if cell] for column in _columns(row, below)]
    capitals = sum(
        cell[:1].isupper() and cell[1:].islower() and "".join(column).islower()
        for cell, column in zip(row, columns, strict=True)
    )
    return capitals < 2 and any(map(_differ, columns))


def _columns(row: Row, below: Sequence[Row]) -> Iterator[list[str]]:
    return ([other[at] for other in below if at < len(other)] for at in range(len(row)))


def _mostly(pattern: re.Pattern[str], cells: Sequence[str]) -> bool:
    return sum(bool(pattern.fullmatch(cell)) for cell in cells) > 0.8 * len(cells)


def _differ(cells: Sequence[str]) -> bool:
    return len(set(cells)) > max(4, len(cells) / 2) and not any(map(is_figure, cells))


def _shape(code: str) -> str:
    return re.sub(r"[^\W\d_]", "a", re.sub(r"\d+", "9", code))
