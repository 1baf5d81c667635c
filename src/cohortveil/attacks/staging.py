"""Turns releases and tables into the scenarios that attacks work on."""

import secrets
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import polars as pl

from cohortveil.attacks.control import read_control
from cohortveil.attacks.intersection import Earlier
from cohortveil.attacks.joining import find_rows, join_to_first, qualify_columns
from cohortveil.attacks.knowing import fit_plan, plan_method, read_knowledge, read_known, read_known_cohort
from cohortveil.attacks.linkage import Outside
from cohortveil.attacks.scenario import DoesNotApply, People, Scenario, Scenarios
from cohortveil.cohort import Bools, Ints, read_column
from cohortveil.releases.draft import draft_rerun
from cohortveil.releases.opened import Opened, OpenedTable
from cohortveil.releases.original import Original
from cohortveil.runtime import BadInput, Record
from cohortveil.sources.figures import read_alongside
from cohortveil.sources.source import Source
from cohortveil.spec import FIRST
from cohortveil.text.identity import person_keys


class Stage(Record):
    opened: Opened
    cells: Mapping[str, pl.DataFrame]
    """By table, as written: the members' rows, then those of any control."""
    alone: Scenarios
    """Each table by itself. One of which the members have no row is left out."""
    scenarios: Scenarios
    """Each table that has a released row, joined to the first."""
    seed: int | None

    @property
    def scenario(self) -> Scenario:
        return self.scenarios[FIRST]

    def anonymize(self, inside: Bools) -> Scenarios:
        """The method's release of these people, with the other members as its control. It stays in memory."""
        chosen = {name: inside[own.people.table.person[own.members]] for name, own in self.alone.items()}
        rows = {name: self.alone[name].members[own] for name, own in chosen.items() if own.any()}
        plan = plan_method(self.opened)
        plan = replace(plan, tables={name: plan.tables[name] for name in rows})
        if plan.anchor and plan.anchor[0] not in rows:
            raise BadInput("None of them has an anchor.")
        source = Source({name: self.cells[name][own] for name, own in rows.items()})
        rerun, found = Opened.drafted(draft_rerun(source, plan, self.seed), plan), {}
        for name, table in rerun.tables.items():
            own, given = self.alone[name], rows[name][table.given]
            # A sample under epsilon is part of the method, and those whom it left out are no members.
            members = given if plan.first.privacy.epsilon else rows[name]
            origin, outsiders = None if table.source is None else given[table.source], own.members[~chosen[name]]
            found[name] = replace(_show(own.people, rerun, name, members, origin), outsiders=outsiders, rerun=True)
        return _join(found, rerun)

    def pair_with(self, other: Opened) -> Iterator[tuple[Scenario, Callable[[], Earlier]]]:
        """Each table here with each of the other release that has some of its columns: by name, where both have it."""
        for mine, theirs in product(self.scenarios, other.tables):
            table = other.tables[theirs]
            shares = table.released.height and set(table.plan.roles.shared) & set(self.cells[mine].columns)
            unnamed = mine not in other.tables or theirs not in self.scenarios
            if mine == theirs == FIRST or (shares and (mine == theirs or unnamed)):
                yield self.scenarios[mine], partial(self._read_earlier, other, mine, theirs)

    def _read_earlier(self, other: Opened, mine: str, theirs: str) -> Earlier:
        """A table of the other release as an attacker of these people reads it. Raises `DoesNotApply`."""
        members, owner = _find_shared(self.opened.tables[mine], other.tables[theirs], self.alone[mine])
        if not len(members):
            raise DoesNotApply(
                f"{other.name} has none of {'this release' if mine == FIRST else 'this table'}'s people."
            )
        scenario = qualify_columns(self._read_by(other, mine, theirs, members))
        if FIRST not in (mine, theirs):
            first = self._read_by(other, FIRST, FIRST, self.scenario.members)
            scenario = join_to_first(scenario, first, _pseudonyms(other.tables[theirs]), _pseudonyms(other.first))
        plan, errors = scenario.people.table.plan, self.scenario.people.known
        known = {name: errors.get(name, 0) for name in plan.roles.quasi if plan.column(name).action != "days"}
        scenario = replace(scenario, people=replace(scenario.people, known=known))
        return Earlier(other.name, scenario, owner, _continues(self.opened, other) or _continues(other, self.opened))

    def _read_by(self, other: Opened, mine: str, theirs: str, members: Ints) -> Scenario:
        people, own = self.alone[mine].people, self.opened.plan.tables[mine]
        try:
            table = read_known(self.cells[mine], fit_plan(plan_method(other).tables[theirs], self.cells[mine].columns))
        except BadInput as error:
            raise DoesNotApply(f"The spec of {other.name} cannot read this release's table: {error.problem}") from None
        plan = table.plan.model_copy(update={"name": own.name, "file": own.file, "table": own.table})
        readers = replace(people, table=replace(table, plan=plan, person=people.table.person))
        return _show(readers, other, theirs, members, None)

    def outside(self, data: Any) -> Outside:
        """It is matched with the first table."""
        plan, written_cells, traits = self.opened.plan.first, self.cells[FIRST], self.scenario.traits
        text = read_alongside(data, plan)
        keys = [name for name in (plan.roles.person, *plan.roles.identifier) if name and name in text.cells.columns]
        names = [name for name in self.scenario.shown if name in text.cells.columns and name not in keys]
        if not keys or not names:
            lacking = "released column" if keys else "person or identifier column of the original"
            raise BadInput(
                f"has no {lacking}.",
                where=text.origin.name,
                remedy="It needs columns to match on, and one that says who each row is, all named as in the original.",
            )
        members = written_cells.head(len(self.scenario.members))
        key = max(keys, key=lambda name: (name == plan.roles.person, members[name].n_unique()))
        if key != plan.roles.person and members[key].filter(members[key] != "").is_duplicated().any():
            raise BadInput(
                "does not name one row of the original.",
                where=text.origin.locate(key),
                remedy="Give the outside table the person column, or an identifier that no two rows share.",
            )

        def plain(name: str) -> pl.Series:
            cells, written = text.cells[name].str.strip_chars(), self.scenario.people.table.cells[name]
            if not written.equals(written_cells[name]):  # Cut or masked, which the attacker can do to her own table.
                return cells.replace(dict(zip(written_cells[name].str.strip_chars(), written, strict=True)))
            settings = plan.column(name).model_copy(update={"type": traits[name].column.kind})
            try:
                return read_column(cells, settings, text.origin)[0].text()
            except BadInput:
                return cells  # It may hold ranges.

        rows = find_rows(person_keys(text.cells[key]), person_keys(members[key]))
        rows = np.where(text.cells[key] == "", -1, rows)
        return Outside(pl.DataFrame({name: plain(name) for name in names}), rows, text.cells.drop(key, *names).columns)


def stage(
    opened: Opened, original: Original, control: Any, known: Sequence[str], targets: int, seed: int | None
) -> Stage:
    plan = plan_method(opened)
    given = {name: cells.frame() for name, cells in original.tables.items() if cells.height}
    others, who = {}, "people whom the release's own random sample left out"
    if control is not None:
        others, who = read_control(control, plan, given), "the people of the control file, who were never in the input"
    elif original.unsampled and original.unsampled[FIRST].height >= min(targets, given[FIRST].height // 2):
        others = {name: original.unsampled[name].frame() for name in given}  # With fewer, a rerun has more controls.
    cells = {n: pl.concat([own, others.get(n, own.clear())], how="diagonal").fill_null("") for n, own in given.items()}
    drawn = secrets.randbits(63) if seed is None else int(seed)
    anchoring = tuple(plan.tables[table].qualify(name) for table, name in plan.list_anchoring())
    people = {n: People(own, {}, targets, drawn, anchoring) for n, own in read_known_cohort(cells, plan, drawn).items()}
    errors, alone = read_knowledge(known, people, opened), {}
    for name, own in people.items():
        members, outsiders = np.split(np.arange(cells[name].height), [given[name].height])
        shown = _show(replace(own, known=errors), opened, name, members, opened.tables[name].source)
        alone[name] = replace(shown, outsiders=outsiders, who=who)
    return Stage(opened, cells, alone, _join(alone, opened), seed)


def _show(people: People, opened: Opened, name: str, members: Ints, source: Ints | None) -> Scenario:
    released = opened.tables[name].released.frame()
    return Scenario(people, released, members, source, split=opened.split, shifts_both_ways=opened.shifts_both_ways)


def _join(alone: Scenarios, opened: Opened) -> Scenarios:
    return {FIRST: alone[FIRST]} | {
        name: join_to_first(qualify_columns(own), alone[FIRST], *map(_pseudonyms, (opened.tables[name], opened.first)))
        for name, own in alone.items()
        if name != FIRST and own.released.height
    }


def _pseudonyms(table: OpenedTable) -> pl.Series:
    return table.released[table.plan.roles.person or ""]


def _continues(later: Opened, earlier: Opened) -> bool:
    """Whether both are of one series, in this order. Two refreshes of one release are not: nobody checked that pair."""
    if not (later.series and earlier.first.plan.links_people):
        return False
    steps = later.series.release - (earlier.series.release if earlier.series else 1)
    shared = _pseudonyms(later.first).is_in(_pseudonyms(earlier.first).implode()).any()
    return bool(shared) and (steps > 1 or (steps == 1 and later.series.after == earlier.sha256))


def _find_shared(mine: OpenedTable, other: OpenedTable, scenario: Scenario) -> tuple[Ints, Ints | None]:
    """The rows here of people who are in both, and whose each released row of the other is, if that can be told."""
    person, members = scenario.people.table.person, np.arange(len(mine.given))
    one_input = mine.input_sha256 is not None and mine.input_sha256 == other.input_sha256
    one_column = mine.plan.roles.person == other.plan.roles.person
    if mine.plan.roles.person and other.plan.roles.person and (one_column or not one_input):
        theirs = find_rows(person_keys(other.person), person_keys(mine.person))
    elif one_input:
        theirs = find_rows(pl.Series(other.given), pl.Series(mine.given))
    else:
        return members, None
    whose = np.where(theirs >= 0, person[theirs], -1)
    owner = None if other.source is None else whose[other.source]
    members = members[np.isin(person[members], whose if owner is None else owner)]
    same = members[np.isin(mine.given[members], other.given) & one_input]
    return same if len(same) else members, owner
