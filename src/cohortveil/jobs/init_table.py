"""Proposes the roles of one table's columns, as a release would read them."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import polars as pl

from cohortveil.cohort import Cohort, Table, read_column
from cohortveil.cohort.table import TYPED_ROLES
from cohortveil.cohort.validation import check_quasi, list_sensitive_caveats, may_be_codes, require_one_unit
from cohortveil.proposal.columns import propose_column
from cohortveil.proposal.copies import find_copies
from cohortveil.proposal.indirect import holds_dates, names_a_period
from cohortveil.proposal.person import find_person, may_be_person
from cohortveil.proposal.results import ProposedColumn
from cohortveil.proposal.signs import Profile
from cohortveil.proposal.traits import choose_quasi, find_trait
from cohortveil.reading.true_dates import find_undoing
from cohortveil.reading.typed import type_table
from cohortveil.runtime import BadInput, quoted
from cohortveil.screening.twins import Exposure, Twin, find_twins
from cohortveil.sources.text import Text
from cohortveil.spec import FIRST, ColumnSpec, Plan
from cohortveil.spec.spec import Spec
from cohortveil.spec.time import is_birth
from cohortveil.text.mask import SMALL_GROUP
from cohortveil.text.notation import NUMBER_BLANKS
from cohortveil.vocabulary.identifiers import FREE_TEXT, NAMES

_PSEUDONYM = {"action": "pseudonymize"}
_NEARLY_ALL = 0.9


def propose_table(
    text: Text, person: str | None = None, keys: Collection[str] = (), first: bool = True
) -> tuple[tuple[ProposedColumn, ...], list[str]]:
    """The columns, and notes. A table that joins others is given its `person` and `keys`; the `first` lists people."""
    profiles = {cells.name: Profile.of(cells, text.origin.variables.get(cells.name)) for cells in text.cells}
    alone = first and person is None and not keys
    others = [profile for name, profile in profiles.items() if name not in keys]
    owner, reason = (profiles[person], "Says whose each row is.") if person else find_person(others) or (None, "")
    people = pl.int_range(text.cells.height, eager=True) if owner is None else owner.cells.fill_null("")
    quasi = _propose_quasi([profile for profile in others if profile is not owner], text)

    def propose(profile: Profile) -> ProposedColumn:
        if profile is owner:
            return profile.given("person", reason, **({} if alone else _PSEUDONYM))
        if profile.cells.name in keys:
            return profile.given("identifier", "Joins other tables, and is released as a pseudonym.", **_PSEUDONYM)
        return quasi.get(profile.cells.name) or try_column(propose_column(profile, people), text)

    columns = _without_copies(list(map(propose, profiles.values())), profiles)
    if alone and not _days_tell_something(columns, profiles, people):
        columns = [_on_the_calendar(column, text) if _is_moved(column) else column for column in columns]
    if any(map(_is_moved, columns)):
        columns = [_off_the_calendar(column, profiles[column.name]) for column in columns]
    _leave_out_what_gives_back(columns, text, moved=not alone or any(map(_is_moved, columns)))
    if alone and people.is_duplicated().any() and any("facts" in column.roles for column in columns):
        columns = [_with_pseudonym(column) if column.role == "person" else column for column in columns]
    notes = list(_note_person(owner, others))
    if first:
        notes += _note_traits([profiles[column.name] for column in columns if column.role == "quasi"])
    if first and people.n_unique() < SMALL_GROUP:
        notes.append(f"The table has fewer than k = {SMALL_GROUP} people, so no release can meet the rule.")
    labels = {name: variable.label for name, variable in text.origin.variables.items()}
    return tuple(replace(column, label=labels.get(column.name, "")) for column in columns), notes


def _propose_quasi(profiles: Sequence[Profile], text: Text) -> dict[str, ProposedColumn]:
    """Those that cannot be read come back undecided, and the rest are chosen as if they were not there."""
    traits, named = choose_quasi(profiles), {profile.cells.name: profile for profile in profiles}
    tried = {
        name: try_column(named[name].given("quasi", trait.reason, **trait.settings), text)
        for name, trait in traits.items()
    }
    unread = {name: column for name, column in tried.items() if column.undecided}
    return unread | _propose_quasi([named[name] for name in named if name not in unread], text) if unread else tried


def _without_copies(columns: Sequence[ProposedColumn], profiles: Mapping[str, Profile]) -> list[ProposedColumn]:
    hidden = [profiles[column.name] for column in columns if column.role not in (*TYPED_ROLES, "keep")]
    doubted = {column.name for column in columns if column.undecided}
    originals = [each for each in hidden if each.identifies != FREE_TEXT and each.cells.name not in doubted]
    shown = [column for column in columns if column.role in ("facts", "sensitive", "keep") and not _is_moved(column)]
    copies = {
        name: profiles[name].undecided(f'It says the same as "{original}", which is not released as it is.')
        for name, original in find_copies(originals, [profiles[column.name] for column in shown])
    }
    return [copies.get(column.name, column) for column in columns]


def _note_traits(quasi: Sequence[Profile]) -> Iterator[str]:
    kinds = {trait.kind for trait in map(find_trait, quasi) if trait}
    lacking = ["age"] * kinds.isdisjoint(("age", "birth")) + ["sex"] * ("sex" not in kinds)
    if not quasi:
        yield (
            "No quasi-identifier was found. Which columns hold what someone could know about a patient, such as age, "
            "sex or postcode? Move them to quasi: no release is made until you do."
        )
    elif lacking:
        yield f"No quasi-identifier gives the patient's {' or '.join(lacking)}. If a column does, move it to quasi."


def _note_person(person: Profile | None, profiles: Sequence[Profile]) -> Iterator[str]:
    if person is None:
        yield "No column was found that says whose each row is, so each row counts as one person."
        if repeating := [
            each.cells.name for each in profiles if each.identifies not in (None, NAMES) and may_be_person(each)
        ]:
            yield f"Values repeat in {quoted(repeating)}. If one is the patient, make it the person."
    elif person.cells.has_nulls():
        yield f'"{person.cells.name}" has blanks. Fill them in or remove those rows before a release.'


def _with_pseudonym(person: ProposedColumn) -> ProposedColumn:
    return replace(person, reason=f"{person.reason} A pseudonym shows which rows are one's.", settings=_PSEUDONYM)


def _is_moved(column: ProposedColumn) -> bool:
    return column.settings.get("action") == "days"


def _is_date(column: ProposedColumn) -> bool:
    return _is_moved(column) or column.settings.get("type") == "date"


def _is_quasi_date(column: ProposedColumn) -> bool:
    return column.role == "quasi" and _is_date(column)


def _days_tell_something(columns: Sequence[ProposedColumn], profiles: Mapping[str, Profile], people: pl.Series) -> bool:
    """A patient's only date is always day 0. Beside her birth it still gives her age, but without one she has none."""
    moved = [column.name for column in columns if _is_moved(column) and column.role != "quasi"]
    if not (events := [name for name in moved if not is_birth(name)]):
        return False
    dates = pl.concat(pl.DataFrame({"person": people, "date": profiles[name].cells}) for name in events)
    counts = dates.drop_nulls().unique()["person"].value_counts()["count"]
    born = len(events) < len(moved) or any(map(_is_quasi_date, columns))
    return bool(
        (counts > 1).sum() >= min(SMALL_GROUP, len(counts) / 2)
        or (born and len(counts) >= _NEARLY_ALL * people.n_unique())
    )


def _on_the_calendar(column: ProposedColumn, text: Text) -> ProposedColumn:
    reason = "Dates, with no others of the patient's to count days from. Each is broadened until k patients share it."
    column = column if column.role == "quasi" else replace(column, reason=reason)
    dated = try_column(replace(column, settings={"type": "date"}), text)
    return try_column(replace(column, settings={"type": "category"}), text) if dated.undecided else dated


def _off_the_calendar(column: ProposedColumn, profile: Profile) -> ProposedColumn:
    if column.role in ("identifier", "person", "quasi") or not names_a_period(profile):
        return column
    return profile.undecided("Named like a year, a month or a week, which would put the days back on the calendar.")


def try_column(proposed: ProposedColumn, text: Text) -> ProposedColumn:
    """The proposal as `release` would read it. One that cannot be read is left undecided."""
    if proposed.role not in TYPED_ROLES:
        return proposed
    cells, settings = text.cells[proposed.name], dict(proposed.settings)
    labels = cells.unique().str.strip_chars()
    marks = sorted({label for label in labels if label and label.lower() in NUMBER_BLANKS})
    if marks and ("hierarchy" in settings or settings.get("type") == "ordinal"):
        settings["missing"] = marks
    try:
        column, _ = read_column(
            cells, ColumnSpec(**settings), text.origin, "sensitive" if proposed.role == "sensitive" else "quasi"
        )
        if proposed.role == "quasi":
            check_quasi(column, ColumnSpec(**settings), text.origin)
        if proposed.roles != ("sensitive",):
            require_one_unit([column], text.cells, text.origin)
        if proposed.role == "sensitive":
            list(list_sensitive_caveats(column, ColumnSpec(**settings), text.origin))
    except BadInput as error:
        if settings.get("type") == "ordinal":
            return try_column(replace(proposed, settings={"type": "category"}), text)
        if "format" not in settings and _is_date(proposed) and (spelling := _find_format(proposed.name, text)):
            return try_column(replace(proposed, settings={**settings, "format": spelling}), text)
        if proposed.role == "sensitive":  # As a fact, a code for missing does no harm.
            return try_column(replace(proposed, role="facts", also_fact=False, settings={"type": "category"}), text)
        reason = f"{proposed.reason} But {error.problem} {error.remedy} Then move to {proposed.role}."
        return ProposedColumn(proposed.name, "identifier", reason, undecided=True)
    if "facts" in proposed.roles and may_be_codes(column):
        settings["truthful"] = True
    return replace(proposed, settings={"type": column.kind, **settings, **column.guessed})


def _find_format(name: str, text: Text) -> str | None:
    """Where day and month could be swapped, the table's other dates show the order, if they agree."""
    found = set()
    for cells in (cells for cells in text.cells if cells.name != name and holds_dates(Profile.of(cells, None))):
        with suppress(BadInput):
            found.add(read_column(cells, ColumnSpec(action="days"), text.origin)[0].guessed.get("format"))
    return found.pop() if len(found := found - {None}) == 1 else None


def _leave_out_what_gives_back(columns: list[ProposedColumn], text: Text, moved: bool) -> None:
    """Those are the columns that would stop a release. Leaving one out may expose another."""
    with suppress(BadInput):  # No release is made of such a table until it is mended.
        while changed := _mend(columns, text, moved):
            columns[:] = [changed.get(column.name, column) for column in columns]


def _mend(columns: Sequence[ProposedColumn], text: Text, moved: bool) -> dict[str, ProposedColumn]:
    table, named = _read_as_proposed(columns, text, moved), {column.name: column for column in columns}
    changed = {
        name: ProposedColumn(name, "identifier", f"It {problem}", undecided=True)
        for _, name, problem, _ in (find_undoing(Cohort({FIRST: table}), "days") if moved else ())
    }
    for twin in () if changed else find_twins({FIRST: Exposure.of(table)})[FIRST]:
        changed[twin.column] = (
            try_column(as_fact(named[twin.column], twin), text)
            if twin.role == "facts"
            else ProposedColumn(twin.column, "identifier", f"{twin}. Move to quasi if it is needed.", undecided=True)
        )
    return changed


def as_fact(column: ProposedColumn, twin: Twin) -> ProposedColumn:
    sensitive = column.role == "sensitive"
    return replace(column, role="sensitive" if sensitive else "facts", also_fact=sensitive, reason=f"{twin}.")


def _read_as_proposed(columns: Sequence[ProposedColumn], text: Text, moved: bool) -> Table:
    roles: dict[str, Any] = {}
    for column in columns:
        for role in column.roles:
            roles.setdefault(role, []).append(column.name)
    roles["person"] = roles.get("person", [None])[0]
    settings = {column.name: dict(column.settings) for column in columns}
    for column in filter(_is_quasi_date, columns if moved else ()):
        settings[column.name]["action"] = "days"
    return type_table(text, Plan.of(Spec.from_dict({"roles": roles, "columns": settings})).first, need_quasi=False)
