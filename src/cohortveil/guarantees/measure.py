"""Reads a written release back, and holds it against its plan and its guarantee."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import polars as pl

from cohortveil.check import classes, consent, copies, crowds, histories, joins, keys, population, sensitive
from cohortveil.check.classes import Figures
from cohortveil.check.crowds import Crowds
from cohortveil.check.read import parse
from cohortveil.check.results import Check, Histories, JoinedRisk, at_least
from cohortveil.check.rows import find_people, number_classes, require_layout, size_classes, unit_of
from cohortveil.folder.layout import DATA, file_of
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


def measure(read: Read, plan: Plan, guarantee: Guarantee, people_of: Callable[[str], pl.DataFrame] | None) -> Measured:
    """`read` gives a release's files by name.

    `people_of` gives a table's rows by `person` and `released_row` (null if suppressed). Without it, rows are counted.
    """
    people = {name: people_of(name) for name in plan.tables} if people_of else {}
    tables = {name: _measure_table(read, own, guarantee, people.get(name)) for name, own in plan.tables.items()}
    found = Measured(tables, tuple(check for table in tables.values() for check in table.checks), tables[FIRST].linked)
    return _add_joins(found, plan, people) if plan.has_joins else found


def _measure_table(read: Read, stated: TablePlan, guarantee: Guarantee, people: pl.DataFrame | None) -> MeasuredTable:
    plan, names = guarantee.plan_written(stated), guarantee.list_files(stated)
    shared = [parse(read(name), name) for name in names]
    file, roles, added = guarantee.rejoin(shared), plan.roles, [*filter(None, [guarantee.group_column])]
    require_layout(file.columns, file.height, plan, added)
    require_room(_BYTES_A_ROW * file.height, names[0], f"Checking {file.height:,} rows")
    whose = None if guarantee.synthetic else people
    person = pl.int_range(file.height, eager=True) if whose is None else find_people(whose, file.height, plan)
    labels = number_classes(file, roles.quasi)
    groups = number_classes(file, added) if added else labels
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
        lost = whose.filter(pl.col("released_row").is_null())["person"].n_unique()
        checks += population.check(read, plan, labels, person)
        checks += classes.check_suppression(lost, whose["person"].n_unique() if lost else 1, plan, unit)
    checks += consent.check(read, plan, whose)
    if plan.join_keys:
        checks = [replace(check, statement=f"{plan.name}.csv: {check.statement}") for check in checks]
    checks += [check for pair in zip(names, shared, strict=True) for check in copies.check(read, plan.output, *pair)]
    return MeasuredTable(shared[0], file, found, linked, tuple(checks), labels, person.rank("dense"), found_crowds)


def _add_joins(found: Measured, plan: Plan, people: Mapping[str, pl.DataFrame]) -> Measured:
    sides = {}
    for name, own in plan.tables.items():
        if own.roles.person not in (data := found.tables[name].data).columns:
            raise RuleNotMet("has no person column to join by.", where=file_of(name, DATA))
        sides[name] = joins.Side(data, own, number_classes(data, own.roles.quasi))
    joined, privacy = joins.measure(sides), plan.first.privacy
    checks = [*found.checks, *keys.check(sides, people)]
    if privacy.k and not privacy.allow_linked_rows:
        words = f"At least {privacy.k:,} people share each history across the tables."
        checks.insert(0, at_least(histories.LINKED, privacy.k, joined.k, words))
    history = Histories(sides[FIRST].person, joined.people, joined.unique, joined.k)
    linked = (history, *(each for each in found.linked if each.column != history.column))
    return Measured(found.tables, tuple(checks), linked, joined)
