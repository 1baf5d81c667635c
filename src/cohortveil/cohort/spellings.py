"""Finds the labels of a column that are one label spelt in several ways, and those that stand for a blank."""

import unicodedata
from collections import defaultdict

import polars as pl

from cohortveil.cohort.codes import Ints
from cohortveil.spec import ColumnSpec
from cohortveil.spec.columns import BUILT_IN_HIERARCHIES
from cohortveil.text.identity import value_keys
from cohortveil.text.notation import MISSING_MARKS, fold_label

_UNANSWERED = frozenset(
    {"unknown", "unk", "missing", "no data", "no answer", "refused", "declined", "prefer not to say", "don't know"}
    | {f"not {word}" for word in ("known", "recorded", "stated", "available", "reported", "documented", "asked")}
)


def unify_spellings(cells: pl.Series, rows: Ints, present: pl.Series, settings: ColumnSpec) -> dict[str, str | None]:
    """The label to write for each that changes: as the spec spells it, or else as most `rows` do."""
    listed, disclosing = {*_list_labels(settings), *settings.missing}, set(settings.disclosing or ())
    alike = defaultdict(list)
    for label, key in value_keys(sorted({*present, *listed})).items():
        alike[key].append(label)
    several = [labels for labels in alike.values() if len(labels) > 1 or not labels[0].isascii()]
    counts = dict(pl.DataFrame({"label": cells, "rows": rows}).group_by("label").sum().iter_rows()) if several else {}
    changes: dict[str, str | None] = {}
    for labels in several:
        usual = max(
            labels, key=lambda label: (label in listed, label in disclosing, counts.get(label, 0), not label.isupper())
        )
        usual = usual if usual in listed | disclosing else unicodedata.normalize("NFC", usual)
        others = (label for label in labels if label != usual and label not in listed)
        changes |= dict.fromkeys(others, None if usual in settings.missing else usual)
    return changes


def missing_marks(present: pl.Series, has_blanks: bool, settings: ColumnSpec, role: str) -> tuple[str, ...]:
    """The labels to read as blanks, unless the spec has its own word on the column's labels."""
    if settings.missing or settings.hierarchy not in (None, *BUILT_IN_HIERARCHIES):
        return ()
    listed = {"Na", *_list_labels(settings), *(settings.disclosing or ())}  # Na is sodium.
    # Beside a label that says nothing, a sensitive value is as good as told.
    blanks = MISSING_MARKS | _UNANSWERED if role == "sensitive" else MISSING_MARKS
    marks = tuple(sorted(label for label in set(present) - listed if fold_label(label).replace("_", " ") in blanks))
    if role == "sensitive" or settings.kind == "ordinal" or settings.hierarchy:
        return marks
    # In a quasi-identifier a lone mark makes the classes that a blank would, and NA may be a country or a people.
    return marks if len(marks) > 1 or (has_blanks and marks != ("NA",)) else ()


def _list_labels(settings: ColumnSpec) -> set[str]:
    return {*(settings.order or ()), *(settings.values or ())}
