"""What the methods that spend epsilon share."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from cohortveil.cohort import Ints, Table
from cohortveil.dp.cells import as_listed, as_numbers, blanks_in, encode, numbers_in
from cohortveil.dp.unit import cap_rows
from cohortveil.grouping import Recoding
from cohortveil.methods.base import Options, Randomness, draw_people
from cohortveil.runtime import BadInput, Record
from cohortveil.spec import ColumnSpec, TablePlan, make_literal, released_columns, rows_per_person
from cohortveil.spec.domains import Domain, domains_of, listed

BUDGET_RULES = frozenset({"epsilon", "delta", "max_rows_per_person"})
DEFAULT_DELTA = 1e-9


class Encoded(Record):
    domains: list[Domain]
    codes: list[Ints]
    notes: tuple[str, ...]
    """For the steward alone: they count real cells."""


def with_public_types(plan: TablePlan, options: Options) -> TablePlan:
    """A column with bounds or values takes its type and order from those, and every cell is read literally."""
    rows_per_person(plan)
    for key in ("kappa", "nu"):
        if getattr(plan.privacy, key) is not None:
            raise plan.refuse(
                f"privacy.{key}",
                "does not go with epsilon: releasing only what passes a test on the data would itself tell something.",
                "Remove it.",
            )
    columns = {name: _type_publicly(column) for name, column in plan.columns.items()}
    return make_literal(plan).model_copy(update={"columns": columns})


def for_real_rows(plan: TablePlan, options: Options) -> TablePlan:
    """For a method that releases the exact number of rows, which must then owe nothing to the values."""
    if plan.input.drop_duplicates:
        raise plan.refuse(
            "input.drop_duplicates",
            f'does not go with the method "{plan.method.name}": the number of rows would show whose values repeat.',
            "Remove it, or choose synthetic or sample-k.",
        )
    return with_public_types(plan, options)


def _type_publicly(column: ColumnSpec) -> ColumnSpec:
    if column.kind == "ordinal" and column.values and not column.order:
        return column.model_copy(update={"order": listed(column)})
    if column.bounds or listed(column):
        return column.model_copy(update={"type": column.kind or ("number" if column.bounds else "category")})
    return column


def require_delta(plan: TablePlan) -> float:
    if plan.privacy.delta == 0:
        raise plan.refuse(
            "privacy.delta",
            f'the method "{plan.method.name}" needs a delta above 0.',
            f"Leave it out for {DEFAULT_DELTA:g}, or choose laplace.",
        )
    return plan.privacy.delta or DEFAULT_DELTA


def within_cap(table: Table, options: Options, randomness: Randomness) -> Ints:
    rows = draw_people(table, options, randomness)
    return rows[cap_rows(table.person[rows], rows_per_person(table.plan))]


def group_blind_to_order(table: Table, group: Callable[[Table], Recoding], randomness: Randomness) -> Recoding:
    """Groups the rows in the order of their quasi-identifiers, with equal rows in a secret order.

    A search breaks ties by the order of rows and people. In a table that is sorted by a noised column, it would put
    equal true values in one class, where their noise could be averaged away.
    """
    order = np.lexsort((randomness.secret.random(table.rows), *(column.codes for column in table.quasi)))
    ordered = table.take(order)
    _, first_rows = np.unique(ordered.person, return_index=True)
    renumbered = replace(ordered, person=np.argsort(np.argsort(first_rows))[ordered.person])
    return group(renumbered).take(np.argsort(order))


def list_every_column(plan: TablePlan) -> tuple[str, ...]:
    """The released columns, for a method that must write them all itself."""
    for name, column in plan.columns.items():
        if column.acts or (column.pools_ends and name in plan.roles.keep):
            raise plan.refuse(
                f"columns.{name}",
                f'the method "{plan.method.name}" writes every released column itself.',
                "Remove the column's action, top and bottom.",
            )
    return released_columns(plan)


def encode_columns(table: Table, names: Sequence[str], keep_blanks: bool = False) -> Encoded:
    domains = [replace(domain, blank=domain.blank or keep_blanks) for domain in domains_of(table.plan, names)]
    codes = [encode(table.cells[domain.name], domain, table.plan) for domain in domains]
    notes = (note for pair in zip(domains, codes, strict=True) for note in _misfits(table, *pair))
    return Encoded(domains, codes, tuple(notes))


def _misfits(table: Table, domain: Domain, codes: Ints) -> Iterator[str]:
    name, settings = domain.name, table.plan.column(domain.name)
    cells = as_listed(table.cells[name], table.plan)
    blank, placeless = blanks_in(cells, settings), codes == domain.size
    what, remedy = _say_expected(domain)
    if placeless.all() and not blank.all():
        raise BadInput(f"no cell is {what}.", where=table.origin.locate(name), remedy=remedy)
    if count := np.count_nonzero(placeless & ~blank):
        yield f'A cell of "{name}" that is not {what} was taken as a blank. Such cells: {count:,}.'
    if (count := np.count_nonzero(placeless)) and not domain.blank:
        yield f'Blanks in "{name}" that were given a random value: {count:,}. To keep blanks, give it missing = [""].'
    if not domain.labels:
        numbers, ends = numbers_in(cells, settings), as_numbers(np.array([0, domain.size - 1]), domain)
        low, high = ends if domain.dates else settings.number_bounds or ends
        outside = (numbers < low) | (numbers > high)
        if count := np.count_nonzero(outside):
            yield f'Cells of "{name}" that were moved to its nearest bound: {count:,}.'
        if count := np.count_nonzero(~outside & ~placeless & (numbers != as_numbers(codes, domain))):
            yield f'Cells of "{name}" that were rounded: {count:,}. To keep more digits, give it a precision.'


def _say_expected(domain: Domain) -> tuple[str, str]:
    """What a cell should be, and the remedy where none is."""
    if domain.dates:
        return "a date in the column's format", 'Give the column its format, such as "%d/%m/%Y".'
    if not domain.labels:
        return "a plain number", "Give the column its decimal mark."
    if domain.built_in:
        return "a code of the column's hierarchy", "Name the other system, or list the column's values."
    return "among the values in the spec", "Spell the values as the cells do."


def say_cleaning(domain: Domain) -> str:
    """For the dictionary. It holds whether or not there was such a cell."""
    if domain.labels and domain.built_in:
        return "Each code was first cut to its category, and any unknown code was made blank."
    odd = "blank" if not domain.labels else "blank or unlisted value"
    if not domain.blank:
        return f"Any {odd} was first given a random value."
    return "Any unlisted value was first made blank." if domain.labels else ""
