"""The role that a column's signs suggest. The first sign that fits decides, so the wary ones lead."""

from collections.abc import Callable
from dataclasses import replace

import polars as pl

from cohortveil.cohort.kinds import named_as_codes
from cohortveil.proposal.indirect import holds_dates, is_birthday_part, may_be_zip_codes, names_households
from cohortveil.proposal.results import ProposedColumn
from cohortveil.proposal.signs import Profile
from cohortveil.proposal.traits import find_trait
from cohortveil.text import codes
from cohortveil.text.glossary import list_cells
from cohortveil.text.mask import SMALL_GROUP
from cohortveil.text.notation import DATE_ANYWHERE
from cohortveil.vocabulary.findings import names_a_reading

_KNOWN = "Someone may know this of a patient."
_FEW_PEOPLE, _FEWEST_TO_JUDGE, _MANY_CHAPTERS = 5, 20, 7
_MOST_GRADES, _MOST_OUTCOMES, _SHORT_LIST = 10, 3, 20


def propose_column(column: Profile, people: pl.Series) -> ProposedColumn:
    """For one that is no quasi-identifier. `people` says whose each row is."""
    if column.identifies:
        return column.given("identifier", f"Looks like {column.identifies}.")
    if column.values.is_empty():
        return column.undecided("Empty here, so nothing shows what another extract would hold.")
    for sign in (_date, _someone, _lesser_trait, _diagnosis, _place):
        if found := sign(column):
            return found
    holders = _count_holders(column, people)
    if _are_codes(column, holders):
        settings = {"type": "category"}
    elif objection := (
        _object_to_labels(column, holders) if column.numbers is None else _object_to_numbers(column, people)
    ):
        return column.undecided(objection)
    else:
        settings = _typed(column)
    if column.about("outcome") and len(column.values) <= _MOST_OUTCOMES and not _has_rare_text(holders):
        return column.given("sensitive", "Named like an outcome, which is left exact. Add to facts if it is known.")
    if column.about("outcome", "condition"):
        return replace(column.given("sensitive", "Named like a condition or an outcome.", **settings), also_fact=True)
    if not settings and len(column.values) > _MOST_GRADES and names_a_reading(column.cells.name):
        return column.given("keep", "A measurement, which others are unlikely to know.")
    return column.given("facts", _KNOWN, **settings)


def _typed(column: Profile) -> dict[str, str]:
    """A mean of codes or grades would be a false one."""
    if (numbers := column.numbers) is None or named_as_codes(column.cells.name):
        return {"type": "category"}
    graded = 2 < len(numbers) <= _MOST_GRADES and column.mostly(r"^\d\d?$", 0.999) and not column.about("count")
    return {"type": "ordinal"} if graded else {}


def _date(column: Profile) -> ProposedColumn | None:
    if is_birthday_part(column):
        return column.given("identifier", "A part of the birthday, which others would know whole.")
    if holds_dates(column):
        return column.given("facts", "Dates, which become days since the patient's first event.", action="days")
    counted = column.about("date") or (column.named("born") and not column.about("count"))
    if counted and column.numbers is not None and len(column.values) > _MOST_GRADES and not column.named("days"):
        return column.undecided("Named like a date, and may count days from a fixed one.")
    return None


def _someone(column: Profile) -> ProposedColumn | None:
    if names_households(column):
        return column.given("identifier", "Says which patients share a household.")
    if column.names_one("staff") and not column.about("count") and not column.says("flag"):
        return column.given("identifier", "Says who saw the patient. Move to facts if it is needed.")
    return None


def _lesser_trait(column: Profile) -> ProposedColumn | None:
    if trait := find_trait(column):
        return column.given("facts", _KNOWN, **trait.settings)
    return column.given("facts", _KNOWN, type="category") if may_be_zip_codes(column) else None


def _place(column: Profile) -> ProposedColumn | None:
    if not column.about("place", "small_place") or column.about("outcome", "condition"):
        return None
    if column.numbers is not None and (not column.whole or column.about("count", "amount", "of_a_place")):
        return None
    if column.numbers is not None and not (column.names_one("place") or column.about("small_place", "numbering")):
        return None
    if len(column.values) > max(len(column.filled) * 0.8, _FEWEST_TO_JUDGE):
        return column.undecided("Named like a place, but differs for most rows, so it may number the records.")
    return column.given("facts", "A place or an institution, which others could know.", type="category")


def _diagnosis(column: Profile) -> ProposedColumn | None:
    named = column.about("diagnosis") and not (column.about("count", "calendar") or column.named("^number"))
    if not (named or column.mostly(r"^[A-Z]\d\d(\.\w{1,4}|\d)?$|^([VE]\d\d\d?|\d{3})(\.\d\d?)?$")):
        return None
    dotted = column.values.str.contains(r"^[A-Z]\d\d\d?\.").any()
    hierarchy = _hierarchy(column, icd10=codes.icd10, icd9=codes.icd9)
    if not (column.numbers is None or named) or not (hierarchy or column.mostly(r"^[A-Z]?\d[\w.]*$")):
        return None
    chapters = hierarchy and column.values.str.head(1).n_unique() >= _MANY_CHAPTERS
    if not (named or dotted or chapters or hierarchy == {"hierarchy": "icd9"}):
        return None
    if column.numbers is not None and not (column.named("icd") or column.mostly(r"\.", 0)):
        hierarchy = {}  # Short whole numbers fit ICD-9, and any other list of codes.
    return replace(column.given("sensitive", "Diagnosis codes.", type="category", **hierarchy), also_fact=True)


def _hierarchy(column: Profile, **built_in: Callable[[str], tuple[str, ...] | None]) -> dict[str, str]:
    return next(({"hierarchy": name} for name, fits in built_in.items() if all(map(fits, column.values))), {})


def _count_holders(column: Profile, people: pl.Series) -> pl.DataFrame:
    """Each `label`, and the `count` of people who have it."""
    return pl.DataFrame({"label": column.cells, "person": people}).drop_nulls().unique()["label"].value_counts()


def _share_rare(holders: pl.DataFrame, fewest: int) -> float:
    counts = holders["count"]
    return int(counts.filter(counts < fewest).sum()) / int(counts.sum())


def _has_rare_text(holders: pl.DataFrame) -> bool:
    rare = holders.filter(pl.col("count") < SMALL_GROUP)["label"].str.to_lowercase()
    return not (rare.is_in(list_cells("flag")) | rare.str.contains(r"^-?\d{1,2}$")).all()


def _are_codes(column: Profile, holders: pl.DataFrame) -> bool:
    """Patients share a code, and have a record's number to themselves."""
    if column.coded:
        return True
    named = column.named("code$|itemid|item id") or (column.about("clinical") and column.mostly(r"^\d{5,}$", 0.99))
    shaped = not column.about("record", "amount") and column.mostly(r"^[\w.-]*\d[\w.-]*$")
    return named and shaped and _share_rare(holders, 2) < 0.5


def _object_to_numbers(column: Profile, people: pl.Series) -> str | None:
    if (column.about("amount") and not column.named("id$")) or column.numbers is None:
        return None
    sizes, distinct = column.numbers.abs(), len(column.values)
    varied = distinct > people.filter(column.cells.is_not_null()).n_unique() / 2
    if column.whole:
        if (sizes >= 100_000).sum() > distinct / 2:
            return "Long whole numbers, which may be record or telephone numbers."
        numbered = column.about("numbering") and not column.about("count")
        if varied and (column.mostly(r"^\d{4}") or (numbered and distinct > _MOST_GRADES)):
            return "Whole numbers that differ for most people, so they may number the records."
        if distinct == len(column.filled) >= _FEWEST_TO_JUDGE:
            return "Whole numbers that never repeat, so they may number the records."
        if column.named("id$") and distinct > _SHORT_LIST and not column.about("label", "clinical", "condition"):
            return "Numbers of something that the name does not explain. Move to facts if they are codes."
    elif (sizes <= 180).all() and column.mostly(r"[.,]\d{3}\d*[1-9]") and (varied or (sizes >= 10).all()):
        return "Numbers as fine as coordinates. Move to keep if they are measurements."
    return None


def _object_to_labels(column: Profile, holders: pl.DataFrame) -> str | None:
    """Under facts a rare label is withheld. But where many are rare and nothing explains them, all may be names."""
    if column.says("title", share=0.5):
        return "Titles that go with names."
    if column.says("flag"):
        return None
    explained = column.about("label", "clinical", "diagnosis", "condition", "outcome") or holders.height <= _SHORT_LIST
    if _share_rare(holders, 2) > 0.5 if explained else _share_rare(holders, _FEW_PEOPLE) > 0.05:
        return "Text of which much is rare, so it may name or describe someone."
    if column.values.str.contains(rf"\d{{6}}|{DATE_ANYWHERE}").any():
        return "Text with dates or long numbers in it."
    return None
