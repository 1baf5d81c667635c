"""Reads a written release back, and holds it against its plan and its guarantee."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

import polars as pl

from cohortveil.check import classes, consent, copies, crowds, histories, joins, keys, population, sensitive, series
from cohortveil.check.classes import Figures, merge_figures
from cohortveil.check.crowds import Crowds
from cohortveil.check.patients import Patients
from cohortveil.check.read import parse
from cohortveil.check.results import Check, Histories, JoinedRisk, at_least, at_most
from cohortveil.check.rows import find_people, number_classes, require_layout, size_classes, unit_of
from cohortveil.folder.layout import shared_file
from cohortveil.guarantees.base import Guarantee, WrittenTable
from cohortveil.runtime import Record, RuleNotMet, require_room
from cohortveil.spec import FIRST, Plan, TablePlan
from cohortveil.storage.blocks import Read
from cohortveil.storage.cells import Cells

_BYTES_A_ROW = 60


class MeasuredTable(Record):
    data: Cells
    """The data file as it was parsed."""
    whole: Cells
    """The same, with any values that a second file holds dealt out among its rows."""
    figures: Figures
    linked: tuple[Histories, ...]
    checks: tuple[Check, ...]
    classes: pl.Series
    person: pl.Series
    """Each row's, as numbers."""
    crowds: Crowds | None


class Measured(Record):
    tables: Mapping[str, MeasuredTable]
    checks: tuple[Check, ...]
    """Every table's, and those across them."""
    linked: tuple[Histories, ...]
    joined: JoinedRisk | None = None
    patients: Patients | None = None
    """Where the promise is on whole patients."""


def measure(
    read: Read,
    plan: Plan,
    guarantee: Guarantee,
    people_of: Callable[[str], pl.DataFrame] | None,
    continues: bool = False,
) -> Measured:
    """`read` gives a release's files by name. One that `continues` a series is held against the earlier ones too.

    `people_of` gives a table's rows by `person` and `released_row` (null if suppressed). Without it, rows are counted.
    """
    people = {name: people_of(name) for name in plan.tables} if people_of else {}
    files = {name: _Files.of(read, own, guarantee) for name, own in plan.tables.items()}
    seen = Patients({name: each.whole for name, each in files.items()}, plan)
    if plan.whole_patients and (continues or plan.has_joins or plan.first.dated_facts or seen.have_several_rows):
        found = _measure_patients(read, guarantee, seen, files, people)
    else:
        plan = plan.with_first(plan.first.model_copy(update={"whole_patients": False}))
        tables = {n: _measure_table(read, own, guarantee, files[n], people.get(n)) for n, own in plan.tables.items()}
        found = Measured(tables, tuple(check for own in tables.values() for check in own.checks), tables[FIRST].linked)
        found = _add_joins(found, plan, people) if plan.has_joins else found
    return replace(found, checks=(*found.checks, *series.check(read, seen))) if continues else found


class _Files(NamedTuple):
    shared: dict[str, Cells]
    whole: Cells

    @classmethod
    def of(cls, read: Read, plan: TablePlan, guarantee: Guarantee) -> "_Files":
        shared = {name: parse(read(name), name) for name in guarantee.list_files(plan)}
        file = guarantee.rejoin(list(shared.values()))
        require_layout(file.columns, file.height, plan, [*filter(None, [guarantee.group_column])])
        require_room(_BYTES_A_ROW * file.height, next(iter(shared)), f"Checking {file.height:,} rows")
        return cls(shared, file)

    @property
    def data(self) -> Cells:
        return next(iter(self.shared.values()))

    def check_copies(self, read: Read, plan: TablePlan) -> list[Check]:
        return [check for pair in self.shared.items() for check in copies.check(read, plan.output, *pair)]


def _measure_table(
    read: Read, stated: TablePlan, guarantee: Guarantee, files: _Files, people: pl.DataFrame | None
) -> MeasuredTable:
    plan, file, roles = guarantee.plan_written(stated), files.whole, stated.roles
    whose = None if guarantee.synthetic else people
    person = pl.int_range(file.height, eager=True) if whose is None else find_people(whose, file.height, plan)
    labels = number_classes(file, roles.quasi)
    groups = number_classes(file, [guarantee.group_column]) if guarantee.group_column else labels
    counts = {name: sensitive.count_cells(groups, file[name]) for name in roles.sensitive}
    found = classes.measure(size_classes(labels, person), counts, plan, read)
    links = histories.list_linking_columns(plan, whose is not None)
    linked = tuple(histories.measure(labels, person, file[name], plan) for name in links)
    unit = unit_of(plan, whose is not None)
    checks = [*classes.check_sizes(found, plan, unit), *histories.check(plan, linked, unit)]
    found_crowds = None
    if stated.roles.facts or stated.privacy.max_overall_risk:
        found_crowds = crowds.measure(file, stated, labels, person, read)
        checks += crowds.check(found_crowds, stated, unit)
        checks += histories.check_facts(stated, file)
    checks += guarantee.check(WrittenTable(file, stated, found, people, read))
    if whose is not None:
        checks += population.check(read, plan, labels, person)
    checks += _check_people(read, plan, whose)
    if plan.join_keys:
        checks = [replace(check, statement=f"{plan.csv}: {check.statement}") for check in checks]
    checks += files.check_copies(read, plan)
    return MeasuredTable(files.data, file, found, linked, tuple(checks), labels, person.rank("dense"), found_crowds)


def _check_people(read: Read, plan: TablePlan, people: pl.DataFrame | None) -> Iterator[Check]:
    if people is not None:
        lost = people.filter(pl.col("released_row").is_null())["person"].n_unique()
        yield from classes.check_suppression(
            lost, people["person"].n_unique() if lost else 1, plan, unit_of(plan, True)
        )
    yield from consent.check(read, plan, people)


def _measure_patients(
    read: Read, guarantee: Guarantee, seen: Patients, files: Mapping[str, _Files], people: Mapping[str, pl.DataFrame]
) -> Measured:
    """Every table has the patients' figures. A sensitive value counts once for each patient who has it."""
    plan, first = seen.plan, seen.plan.first
    sizes = size_classes(pl.Series(seen.classes), pl.int_range(len(seen.classes), eager=True))
    every, unit = [classes.measure(sizes, {}, first, read)], unit_of(first, True)
    checks = list(classes.check_sizes(every[0], first, unit))
    checks += crowds.check(found := seen.measure_crowds(read), first, unit)
    for name, own in plan.tables.items():
        file, counts = files[name].whole, {}
        for column in own.roles.sensitive if file.height else ():
            pairs = pl.DataFrame({"who": seen.owners[name], "cell": file[column]}).unique()
            counts[column] = sensitive.count_cells(pl.Series(seen.classes).gather(pairs["who"]), pairs["cell"])
        if counts:
            every.append(classes.measure(sizes, counts, guarantee.plan_written(own), read))
            stated = guarantee.check(WrittenTable(file, own, every[-1], people.get(name), read))
            checks += (replace(check, statement=own.qualify(check.statement, "{csv}: {1}")) for check in stated)
        if name in people:
            find_people(people[name], file.height, own)
    if first.links_people:
        checks += keys.check({name: seen.names.gather(own) for name, own in seen.owners.items()}, people, first.csv)
    elif FIRST in people:
        twice = int(people[FIRST]["person"].is_duplicated().sum())
        checks.append(at_most(histories.UNLINKED, 0, twice, "Each row is a patient of its own."))
    checks += _check_people(read, first, people.get(FIRST))
    checks += (check for name, own in plan.tables.items() for check in files[name].check_copies(read, own))
    figures = merge_figures(every)._replace(rows=files[FIRST].whole.height)
    tables = {
        name: MeasuredTable(
            seen.files[name], seen.files[name], figures, (), (), pl.Series(seen.classes[own]), pl.Series(own), found
        )
        for name, own in seen.owners.items()
    }
    return Measured(tables, tuple(checks), (), patients=seen)


def _add_joins(found: Measured, plan: Plan, people: Mapping[str, pl.DataFrame]) -> Measured:
    sides = {}
    for name, own in plan.tables.items():
        if own.roles.person not in (data := found.tables[name].data).columns:
            raise RuleNotMet("has no person column to join by.", where=shared_file(own))
        sides[name] = joins.Side(data, own, number_classes(data, own.roles.quasi))
    joined, privacy = joins.measure(sides), plan.first.privacy
    shown = {name: side.cells[side.person] for name, side in sides.items()}
    checks = [*found.checks, *keys.check(shown, people, plan.first.csv)]
    if privacy.k and not privacy.allow_linked_rows:
        words = f"At least {privacy.k:,} people share each history across the tables."
        checks.insert(0, at_least(histories.LINKED, privacy.k, joined.k, words))
    history = Histories(sides[FIRST].person, joined.people, joined.unique, joined.k)
    linked = (history, *(each for each in found.linked if each.column != history.column))
    return Measured(found.tables, tuple(checks), linked, joined)
