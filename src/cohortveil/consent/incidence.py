"""The risk of adding a patient to a data set, given public incidence: Appenzeller's Definition 4.1.1.

The paper does not spell out its constraints. Ours: people who match one line of the incidence table are a group, whose
mass is its incidence over the sum for the groups present. The greatest entropy splits each mass evenly.
"""

import re
from collections import Counter
from math import floor, inf
from pathlib import Path

from cohortveil.cohort import read_column
from cohortveil.consent.model import Extension
from cohortveil.consent.records import read_columns
from cohortveil.consent.results import Addition, Share
from cohortveil.runtime import BadInput, Record
from cohortveil.sources.figures import require_columns
from cohortveil.sources.formats import read_text
from cohortveil.spec import ColumnSpec, Input
from cohortveil.text.codes import icd10

_TRAITS = ("code", "sex", "age", "region")
_SEXES = {"f": "female", "m": "male"}
_ANY_AGE = (0.0, inf)


class _Line(Record):
    codes: tuple[str, str]
    sex: str
    ages: tuple[float, float]
    region: str
    incidence: float

    @property
    def detail(self) -> int:
        return (self.codes[0] == self.codes[1]) + bool(self.sex) + (self.ages != _ANY_AGE) + bool(self.region)


def measure_addition(extension: Extension, file: Path, tolerance: float) -> Addition:
    """`file` is the consent file, which the extension's paths are relative to."""
    lines = _read_incidence(file.parent / extension.incidence)
    before = _read_cohort(file.parent / extension.cohort, extension, lines)
    patient = (extension.code, extension.sex, extension.age, extension.region)
    hers = _line_of(lines, *("" if trait is None else str(trait) for trait in patient), where=f"{file}, extension")
    after = before + Counter({hers: extension.added})
    shares, people = _shares(after, hers), after.total()
    constrained = next(share.each for share in shares if share.hers)
    exposure = min(1.0, people * constrained / tolerance)
    return Addition(people, after[hers], 1 / people, constrained, exposure, _shares(before, hers), shares)


def _shares(groups: Counter[_Line], hers: _Line) -> tuple[Share, ...]:
    total = sum(line.incidence for line in groups)
    shares = (Share(people, line.incidence / total / people, line is hers) for line, people in groups.items())
    return tuple(sorted(shares, key=lambda share: -share.each))


def _read_incidence(path: Path) -> list[_Line]:
    text = read_columns(path, ("code", "incidence"), ("sex", "age", "region"))
    cells, origin = text.cells, text.origin
    try:
        rates = read_column(cells["incidence"], ColumnSpec(type="number"), origin)[0].numbers
    except BadInput as error:
        error.remedy = "Write each incidence as a plain number, such as 109.2."
        raise
    lines = []
    for at, (code, _, sex, age, region) in enumerate(cells.frame().iter_rows()):
        codes = re.fullmatch(r"([A-Z]\d[\dA-Z])(?: ?[-\u2013] ?([A-Z]\d[\dA-Z]))?", code.upper())
        ages = re.fullmatch(r"(\d+) ?(?:[-\u2013] ?(\d+)|(\+))?|", age)
        for good, name, problem, remedy in (
            (codes, "code", "not an ICD-10 category or range.", "Write it as C50 or C18-C21."),
            (ages, "age", "not an age band.", "Write it as 40-59 or 60+, or leave it empty for all ages."),
            (rates[at] >= 0, "incidence", "not a number of 0 or more.", "Correct the cell, or remove the line."),
        ):
            if not good:
                raise BadInput(problem, where=origin.locate(name, at), remedy=remedy)
        assert codes and ages
        band = (float(ages[1]), inf if ages[3] else float(ages[2] or ages[1])) if age else _ANY_AGE
        lines.append(_Line((codes[1], codes[2] or codes[1]), _sex(sex), band, region.casefold(), float(rates[at])))
    return lines


def _read_cohort(path: Path, extension: Extension, lines: list[_Line]) -> Counter[_Line]:
    """One row for each person."""
    text = read_text(path, Input())
    columns = {trait: trait for trait in _TRAITS if trait == "code" or trait in text.cells.columns}
    columns |= {str(trait): name for trait, name in extension.columns.items()}
    require_columns(text, columns.values(), 'Name its own, as in columns = { code = "dx" }.')
    traits = [text.cells[columns[t]].str.strip_chars() if t in columns else [""] * text.cells.height for t in _TRAITS]
    people = list(zip(*traits, strict=True))
    groups = Counter[_Line]()
    for person, count in Counter(people).items():
        try:
            groups[_line_of(lines, *person, where="")] += count
        except BadInput as error:
            error.where = f"{path}, {text.origin.place(people.index(person))}"
            raise
    return groups


def _sex(text: str) -> str:
    return _SEXES.get(text.casefold(), text.casefold())


def _line_of(lines: list[_Line], *person: str, where: str) -> _Line:
    """The most detailed line that fits a code, a sex, an age and a region."""
    code, sex, age, region = person
    category = (icd10(code) or ("",))[0]
    if age and not re.fullmatch(r"\d+([.,]\d+)?", age):
        raise BadInput("the age is not a number.", where=where, remedy="Give it in years, or leave it empty.")
    years = floor(float(age.replace(",", "."))) if age else None
    fitting = [
        line
        for line in lines
        if line.codes[0] <= category <= line.codes[1]
        and line.sex in ("", _sex(sex))
        and line.region in ("", region.casefold())
        and (line.ages == _ANY_AGE if years is None else line.ages[0] <= years <= line.ages[1])
    ]
    most = max((line.detail for line in fitting), default=0)
    best = [line for line in fitting if line.detail == most]
    if len(best) != 1:
        raise BadInput(
            f"{'several lines' if best else 'no line'} of the incidence table can be this patient's.",
            where=where,
            remedy="Give the table one line for her ICD-10 code, sex, age and region; an empty cell there fits all.",
        )
    if not best[0].incidence:
        raise BadInput(
            "this patient's line of the incidence table has 0, which would put her at no risk.",
            where=where,
            remedy="Check her code and sex, or give the line a small incidence.",
        )
    return best[0]
