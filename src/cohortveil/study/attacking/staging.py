"""Turns releases and tables into the scenes that attacks work on."""

import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from math import isfinite
from typing import Any

import numpy as np
import polars as pl

from cohortveil.attacks.intersection import Earlier
from cohortveil.attacks.linkage import Outside
from cohortveil.attacks.scene import DoesNotApply, People, Scene
from cohortveil.core.errors import BadInput, quoted, suggest
from cohortveil.core.identity import person_keys
from cohortveil.core.roles import role_of
from cohortveil.core.spec import MethodSpec, Roles, Spec
from cohortveil.core.store import Cells
from cohortveil.methods.actions import prepare_actions
from cohortveil.study.finished.opened import Opened, Original
from cohortveil.study.inputs import read
from cohortveil.study.releasing.draft import draft
from cohortveil.table.codes import Ints
from cohortveil.table.figures import for_any_file, read_alongside, require_columns
from cohortveil.table.kinds import read_column
from cohortveil.table.table import Table

_OF_THE_METHOD = ("version", "roles", "columns", "privacy", "method", "task")
_MOST_COPIES = 0.5


@dataclass(frozen=True, repr=False, eq=False)
class Stage:
    opened: Opened
    cells: pl.DataFrame
    """As written: the rows that the method was given, then those of any control file."""
    scene: Scene
    seed: int | None

    def anonymize(self, rows: Ints) -> Scene:
        """The method's release of these rows. It stays in memory."""
        spec = _method_alone(self.opened)
        made = Opened.drafted(draft(self.cells[rows], spec, self.seed, rerun=True), spec, {})
        given = rows[made.given]
        source = None if made.source is None else given[made.source]
        return Scene(self.scene.people, made.released.frame(), given, source, split=made.split)

    def earlier(self, other: Opened) -> Earlier:
        """The other release as an attacker of these people reads it. Raises `DoesNotApply`."""
        people, mine = self.scene.people, self.opened
        members, theirs = self.scene.members, None
        one_input = mine.input_sha256 is not None and mine.input_sha256 == other.input_sha256
        one_column = mine.spec.roles.person == other.spec.roles.person
        if mine.spec.roles.person and other.spec.roles.person and (one_column or not one_input):
            theirs = _rows_named(person_keys(other.person), person_keys(mine.person))
        elif one_input:
            theirs = _rows_named(pl.Series(other.given), pl.Series(mine.given))
        owner = None
        if theirs is not None:
            whose = np.where(theirs >= 0, people.table.person[theirs], -1)
            owner = None if other.source is None else whose[other.source]
            members = members[np.isin(people.table.person[members], whose if owner is None else owner)]
            if one_input and len(same := members[np.isin(mine.given[members], other.given)]):
                members = same
        if not len(members):
            raise DoesNotApply(f"{other.name} has none of this release's people.")
        try:
            table = _as_known(self.cells, _within(_method_alone(other), self.cells.columns))
        except BadInput as error:
            raise DoesNotApply(f"The spec of {other.name} cannot read this release's table: {error.problem}") from None
        known = {name: people.known.get(name, 0) for name in table.spec.roles.quasi}
        readers = replace(people, table=replace(table, person=people.table.person), known=known)
        return Earlier(other.name, Scene(readers, other.released.frame(), members, None, split=other.split), owner)

    def outside(self, data: Any) -> Outside:
        text, spec, traits = read_alongside(data, self.opened.spec), self.opened.spec, self.scene.traits
        keys = [name for name in (spec.roles.person, *spec.roles.identifier) if name and name in text.cells.columns]
        names = [name for name in self.scene.shown if name in text.cells.columns and name not in keys]
        if not keys or not names:
            lacking = "released column" if keys else "person or identifier column of the original"
            raise BadInput(
                f"has no {lacking}.",
                where=text.source.name,
                remedy="It needs columns to match on, and one that says who each row is, all named as in the original.",
            )
        members = self.cells.head(len(self.scene.members))
        key = max(keys, key=lambda name: (name == spec.roles.person, members[name].n_unique()))
        if key != spec.roles.person and members[key].filter(members[key] != "").is_duplicated().any():
            raise BadInput(
                "does not name one row of the original.",
                where=text.source.locate(key),
                remedy="Give the outside table the person column, or an identifier that no two rows share.",
            )

        def plain(name: str) -> pl.Series:
            cells, written = text.cells[name].str.strip_chars(), self.scene.people.table.cells[name]
            if not written.equals(self.cells[name]):  # Cut or masked, which the attacker can do to her own table.
                return cells.replace(dict(zip(self.cells[name].str.strip_chars(), written, strict=True)))
            settings = spec.column(name).model_copy(update={"type": traits[name].column.kind})
            try:
                return read_column(cells, settings, text.source)[0].text()
            except BadInput:
                return cells  # It may hold ranges.

        rows = _rows_named(person_keys(text.cells[key]), person_keys(members[key]))
        rows = np.where(text.cells[key] == "", -1, rows)
        return Outside(pl.DataFrame({name: plain(name) for name in names}), rows, text.cells.drop(key, *names).columns)


def stage(
    opened: Opened, original: Original, control: Any, known: Sequence[str], targets: int, seed: int | None
) -> Stage:
    spec, given = _method_alone(opened), original.given
    others, who = original.unsampled, "people whom the release's own random sample left out"
    if control is not None:
        others, who = _control(control, spec, given), "the people of the control file, who were never in the input"
    elif others.height < min(targets, given.height // 2):  # A rerun has more controls.
        others = others.clear()
    cells = pl.concat([given, others], how="diagonal").fill_null("")
    people = People(_as_known(cells, spec), {}, targets, secrets.randbits(63) if seed is None else int(seed))
    people = replace(people, known=_knowledge(known, people, opened))
    members, outsiders = np.split(np.arange(cells.height), [given.height])
    scene = Scene(people, opened.released.frame(), members, opened.source, outsiders, who, split=opened.split)
    return Stage(opened, cells, scene, seed)


def _method_alone(opened: Opened) -> Spec:
    """The spec for rows that were already chosen: whatever chose them, or was measured on them, is left out."""
    spec = opened.spec
    others = {
        name: field.get_default(call_default_factory=True)
        for name, field in Spec.model_fields.items()
        if name not in _OF_THE_METHOD
    }
    # The accounts of differential privacy may rest on the sample.
    options = spec.method.model_dump(exclude=None if spec.privacy.epsilon else {"sample"})
    privacy = spec.privacy
    if privacy.max_population_risk:
        k = opened.summary.get("method_figures", {}).get("k_used", privacy.k)
        privacy = privacy.model_copy(update={"max_population_risk": None, "k": k})
    return spec.model_copy(
        update=others | {"method": MethodSpec(**options), "privacy": privacy, "input": for_any_file(spec.input)}
    )


def _within(spec: Spec, header: Sequence[str]) -> Spec:
    """The spec of a table with these columns. Those that it does not name are left out as identifiers."""
    roles, named = spec.roles, role_of(spec.roles)
    lists = {
        role: tuple(name for name in header if named.get(name, "identifier") == role)
        for role in ("identifier", "quasi", "sensitive", "keep")
    }
    person = roles.person if roles.person in header else None
    columns = {name: settings for name, settings in spec.columns.items() if name in header}
    return spec.model_copy(update={"roles": Roles(person=person, **lists), "columns": columns, "task": None})


def _as_known(cells: pl.DataFrame, spec: Spec) -> Table:
    """An attacker who knows the method cuts and masks what she knows, just as the method did."""
    if cut := [name for name, settings in spec.columns.items() if settings.is_cut]:
        rewrites = draft(cells, spec, None, rerun=True).recoding.columns
        cells = cells.with_columns(rewrites[name].text.alias(name) for name in cut)
    table = read(cells, spec.as_released() if cut else spec)
    if masks := {name: settings for name, settings in spec.columns.items() if settings.action == "mask"}:
        rewrites = prepare_actions(replace(table, spec=spec.model_copy(update={"columns": masks}))).rewrites
        return replace(table, cells=Cells.of(cells).with_columns(rewrites[name].text.alias(name) for name in masks))
    return table


def _control(data: Any, spec: Spec, given: pl.DataFrame) -> pl.DataFrame:
    """A control that holds members would succeed as often as they do, and hide every leak."""
    text, roles = read_alongside(data, spec), spec.roles
    compared = [*roles.quasi, *roles.sensitive, *roles.keep]
    masked = [name for name, settings in spec.columns.items() if settings.action == "mask"]
    needed = [*compared, *masked, *filter(None, [roles.person])]
    require_columns(text, needed, "A control file needs the original's columns.")
    read(data, _within(spec, text.cells.columns))  # So that a bad cell is placed in its own file.
    # Under other ids, a member is still known by her cells.
    names = compared if roles.person else [name for name in given.columns if name in text.cells.columns]
    mine, theirs = given[names].hash_rows(), text.cells.select(*names).frame().hash_rows()
    # By chance, about as many rows would equal a member's as members equal one another.
    chance = float(mine.is_duplicated().to_numpy().mean())
    copied = theirs.is_in(mine.implode()).to_numpy().mean() > chance + (1 - chance) * _MOST_COPIES
    person = roles.person
    if copied or (person and person_keys(text.cells[person]).is_in(person_keys(given[person]).implode()).any()):
        raise BadInput(
            "holds people who are in the original, and would hide every leak.",
            where=text.source.name,
            remedy="Give patients of the same kind who were never in the input, or leave the control out.",
        )
    return text.cells.select(*(name for name in given.columns if name in text.cells.columns)).frame()


def _knowledge(entries: Sequence[str], people: People, opened: Opened) -> Mapping[str, float]:
    """Each entry is a column, or a column and an error, as in `age~2`."""
    usable = [name for name in people.columns if name in opened.released.columns]
    usable = [name for name in usable if not (opened.split and name in opened.spec.roles.sensitive)]
    known = {}
    for entry in entries or [name for name in opened.spec.roles.quasi if name in usable]:
        name, _, error = (entry, "", "") if entry in usable or "~" not in entry else entry.rpartition("~")
        if (name := name.strip()) not in usable:
            remedy = suggest(name, usable) or f"It can know {quoted(usable)}."
            raise BadInput(f'"{name}" is no released column that an attacker could know.', where="known", remedy=remedy)
        try:
            known[name] = float(error or 0)
        except ValueError:
            known[name] = -1
        if known[name] < 0 or not isfinite(known[name]) or (known[name] and not people.columns[name].ordered):
            raise BadInput(
                f'"{name}" cannot be known to within "{error}".',
                where="known",
                remedy="An error is a number of 0 or more, for a number, a date (in days) or an ordinal (in steps).",
            )
    return known


def _rows_named(names: pl.Series, among: pl.Series) -> Ints:
    """For each name, the first row that has it; -1 if none does."""
    first = among.arg_unique()
    return names.replace_strict(among.gather(first), first, default=-1, return_dtype=pl.Int64).to_numpy()
