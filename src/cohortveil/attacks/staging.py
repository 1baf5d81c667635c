"""Turns releases and tables into the scenarios that attacks work on."""

import secrets
from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import isfinite
from typing import Any

import numpy as np
import polars as pl

from cohortveil.attacks.intersection import Earlier
from cohortveil.attacks.linkage import Outside
from cohortveil.attacks.scenario import DoesNotApply, People, Scenario
from cohortveil.cohort import Ints, Table, read_column
from cohortveil.methods import guarantee_of
from cohortveil.methods.actions import mask_column
from cohortveil.reading.table import read_table
from cohortveil.releases.draft import Draft, draft_rerun
from cohortveil.releases.opened import Opened, Original
from cohortveil.runtime import BadInput, Record, quoted, suggest
from cohortveil.sources.figures import for_any_file, read_alongside, require_columns
from cohortveil.sources.source import Source
from cohortveil.spec import FIRST, MethodSpec, Plan, Sections, TablePlan, role_of
from cohortveil.storage.cells import Cells
from cohortveil.text.identity import person_keys

_OF_THE_METHOD = ("roles", "columns", "privacy", "context", "release", "method", "task")
_MOST_COPIES = 0.5


class Stage(Record):
    opened: Opened
    cells: pl.DataFrame
    """As written: the rows that the method was given, then those of any control file."""
    scenario: Scenario
    seed: int | None

    def anonymize(self, rows: Ints) -> Scenario:
        """The method's release of these rows. It stays in memory."""
        plan = _method_alone(self.opened)
        rerun = Opened.drafted(_rerun(self.cells[rows], plan, self.seed), plan)
        given = rows[rerun.given]
        source = None if rerun.source is None else given[rerun.source]
        return Scenario(self.scenario.people, rerun.released.frame(), given, source, split=rerun.split)

    def earlier(self, other: Opened) -> Earlier:
        """The other release as an attacker of these people reads it. Raises `DoesNotApply`."""
        people, mine = self.scenario.people, self.opened
        members, theirs = self.scenario.members, None
        one_input = mine.input_sha256 is not None and mine.input_sha256 == other.input_sha256
        one_column = mine.plan.roles.person == other.plan.roles.person
        if mine.plan.roles.person and other.plan.roles.person and (one_column or not one_input):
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
        known = {name: people.known.get(name, 0) for name in table.plan.roles.quasi}
        readers = replace(people, table=replace(table, person=people.table.person), known=known)
        scenario = Scenario(readers, other.released.frame(), members, None, split=other.split)
        return Earlier(other.name, scenario, owner)

    def outside(self, data: Any) -> Outside:
        text, plan, traits = read_alongside(data, self.opened.plan), self.opened.plan, self.scenario.traits
        keys = [name for name in (plan.roles.person, *plan.roles.identifier) if name and name in text.cells.columns]
        names = [name for name in self.scenario.shown if name in text.cells.columns and name not in keys]
        if not keys or not names:
            lacking = "released column" if keys else "person or identifier column of the original"
            raise BadInput(
                f"has no {lacking}.",
                where=text.origin.name,
                remedy="It needs columns to match on, and one that says who each row is, all named as in the original.",
            )
        members = self.cells.head(len(self.scenario.members))
        key = max(keys, key=lambda name: (name == plan.roles.person, members[name].n_unique()))
        if key != plan.roles.person and members[key].filter(members[key] != "").is_duplicated().any():
            raise BadInput(
                "does not name one row of the original.",
                where=text.origin.locate(key),
                remedy="Give the outside table the person column, or an identifier that no two rows share.",
            )

        def plain(name: str) -> pl.Series:
            cells, written = text.cells[name].str.strip_chars(), self.scenario.people.table.cells[name]
            if not written.equals(self.cells[name]):  # Cut or masked, which the attacker can do to her own table.
                return cells.replace(dict(zip(self.cells[name].str.strip_chars(), written, strict=True)))
            settings = plan.column(name).model_copy(update={"type": traits[name].column.kind})
            try:
                return read_column(cells, settings, text.origin)[0].text()
            except BadInput:
                return cells  # It may hold ranges.

        rows = _rows_named(person_keys(text.cells[key]), person_keys(members[key]))
        rows = np.where(text.cells[key] == "", -1, rows)
        return Outside(pl.DataFrame({name: plain(name) for name in names}), rows, text.cells.drop(key, *names).columns)


def stage(
    opened: Opened, original: Original, control: Any, known: Sequence[str], targets: int, seed: int | None
) -> Stage:
    plan, given = _method_alone(opened), original.given
    others, who = original.unsampled, "people whom the release's own random sample left out"
    if control is not None:
        others, who = _control(control, plan, given), "the people of the control file, who were never in the input"
    elif others.height < min(targets, given.height // 2):  # A rerun has more controls.
        others = others.clear()
    cells = pl.concat([given, others], how="diagonal").fill_null("")
    people = People(_as_known(cells, plan), {}, targets, secrets.randbits(63) if seed is None else int(seed))
    people = replace(people, known=_knowledge(known, people, opened))
    members, outsiders = np.split(np.arange(cells.height), [given.height])
    scenario = Scenario(people, opened.released.frame(), members, opened.source, outsiders, who, split=opened.split)
    return Stage(opened, cells, scenario, seed)


def _rerun(cells: pl.DataFrame, plan: TablePlan, seed: int | None) -> Draft:
    return draft_rerun(Source({FIRST: cells}), Plan({FIRST: plan}), seed)


def _method_alone(opened: Opened) -> TablePlan:
    """The plan for rows that were already chosen: whatever chose them, or was measured on them, is left out."""
    plan = opened.plan
    others = {
        name: field.get_default(call_default_factory=True)
        for name, field in Sections.model_fields.items()
        if name not in _OF_THE_METHOD
    }
    # The accounts of differential privacy may rest on the sample.
    options = plan.method.model_dump(exclude=None if plan.privacy.epsilon else {"sample"})
    privacy = plan.privacy
    if privacy.max_population_risk:
        k = (opened.summary.method_figures if opened.summary else {}).get("k_used", privacy.k)
        privacy = privacy.model_copy(update={"max_population_risk": None, "k": k})
    return plan.model_copy(
        update=others | {"method": MethodSpec(**options), "privacy": privacy, "input": for_any_file(plan.input)}
    )


def _within(plan: TablePlan, header: Sequence[str]) -> TablePlan:
    """The plan of a table with these columns. Those that it does not name are left out as identifiers."""
    named, person = role_of(plan.roles), plan.roles.person if plan.roles.person in header else None
    left_out = tuple(name for name in header if named.get(name, "identifier") == "identifier")
    roles = plan.roles.where(header.__contains__).replace(identifier=left_out, person=person)
    columns = {name: settings for name, settings in plan.columns.items() if name in header}
    return plan.model_copy(update={"roles": roles, "columns": columns, "task": None})


def _as_known(cells: pl.DataFrame, plan: TablePlan) -> Table:
    """An attacker who knows the method cuts and masks what she knows, just as the method did."""
    if cut := [name for name, settings in plan.columns.items() if settings.is_cut]:
        rewrites = _rerun(cells, plan, None).first.recoding.columns
        cells = cells.with_columns(rewrites[name].text.alias(name) for name in cut)
    table = read_table(cells, guarantee_of(plan).plan_written(plan) if cut else plan)
    if masks := [name for name, settings in plan.columns.items() if settings.action == "mask"]:
        masked = (mask_column(table, name, plan).text.alias(name) for name in masks)
        return replace(table, cells=Cells.of(cells).with_columns(masked))
    return table


def _control(data: Any, plan: TablePlan, given: pl.DataFrame) -> pl.DataFrame:
    """A control that holds members would succeed as often as they do, and hide every leak."""
    text, roles = read_alongside(data, plan), plan.roles
    masked = [name for name, settings in plan.columns.items() if settings.action == "mask"]
    needed = [*roles.shared, *masked, *filter(None, [roles.person])]
    require_columns(text, needed, "A control file needs the original's columns.")
    read_table(data, _within(plan, text.cells.columns))  # So that a bad cell is placed in its own file.
    # Under other ids, a member is still known by her cells.
    names = list(roles.shared) if roles.person else [name for name in given.columns if name in text.cells.columns]
    mine, theirs = given[names].hash_rows(), text.cells.select(*names).frame().hash_rows()
    # By chance, about as many rows would equal a member's as members equal one another.
    chance = float(mine.is_duplicated().to_numpy().mean())
    copied = theirs.is_in(mine.implode()).to_numpy().mean() > chance + (1 - chance) * _MOST_COPIES
    person = roles.person
    if copied or (person and person_keys(text.cells[person]).is_in(person_keys(given[person]).implode()).any()):
        raise BadInput(
            "holds people who are in the original, and would hide every leak.",
            where=text.origin.name,
            remedy="Give patients of the same kind who were never in the input, or leave the control out.",
        )
    return text.cells.select(*(name for name in given.columns if name in text.cells.columns)).frame()


def _knowledge(entries: Sequence[str], people: People, opened: Opened) -> Mapping[str, float]:
    """Each entry is a column, or a column and an error, as in `age~2`."""
    usable = [name for name in people.columns if name in opened.released.columns]
    usable = [name for name in usable if not (opened.split and name in opened.plan.roles.sensitive)]
    known = {}
    for entry in entries or [name for name in opened.plan.roles.quasi if name in usable]:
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
