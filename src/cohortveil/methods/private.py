"""What the methods that spend epsilon share."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from cohortveil.core.accounts import literally, released_columns, rows_per_person
from cohortveil.core.domains import Domain, domains_of, listed
from cohortveil.core.errors import BadInput
from cohortveil.core.spec import ColumnSpec, Spec, locate
from cohortveil.dp.cells import as_listed, as_numbers, blanks_in, encode, numbers_in
from cohortveil.dp.unit import capped
from cohortveil.groups.recode import Recoding
from cohortveil.methods.base import Chance, Options, draw_people
from cohortveil.table.codes import Ints
from cohortveil.table.table import Table

BUDGET_RULES = frozenset({"epsilon", "delta", "max_rows_per_person"})
DEFAULT_DELTA = 1e-9


@dataclass(frozen=True, repr=False, eq=False)
class Encoded:
    domains: list[Domain]
    codes: list[Ints]
    notes: tuple[str, ...]
    """For the steward alone: they count real cells."""


def with_public_types(spec: Spec, options: Options) -> Spec:
    """A column with bounds or values takes its type and order from those, and every cell is read literally."""
    rows_per_person(spec)
    for key in ("kappa", "nu"):
        if getattr(spec.privacy, key) is not None:
            raise BadInput(
                "does not go with epsilon: releasing only what passes a test on the data would itself tell something.",
                where=locate(spec, f"privacy.{key}"),
                remedy="Remove it.",
            )
    columns = {name: _typed(column) for name, column in spec.columns.items()}
    return literally(spec).model_copy(update={"columns": columns})


def for_real_rows(spec: Spec, options: Options) -> Spec:
    """For a method that releases the exact number of rows, which must then owe nothing to the values."""
    if spec.input.drop_duplicates:
        raise BadInput(
            f'does not go with the method "{spec.method.name}": the number of rows would show whose values repeat.',
            where=locate(spec, "input.drop_duplicates"),
            remedy="Remove it, or choose synthetic or sample-k.",
        )
    return with_public_types(spec, options)


def _typed(column: ColumnSpec) -> ColumnSpec:
    if column.kind == "ordinal" and column.values and not column.order:
        return column.model_copy(update={"order": listed(column)})
    if column.bounds or listed(column):
        return column.model_copy(update={"type": column.kind or ("number" if column.bounds else "category")})
    return column


def needed_delta(spec: Spec) -> float:
    if spec.privacy.delta == 0:
        raise BadInput(
            f'the method "{spec.method.name}" needs a delta above 0.',
            where=locate(spec, "privacy.delta"),
            remedy=f"Leave it out for {DEFAULT_DELTA:g}, or choose laplace.",
        )
    return spec.privacy.delta or DEFAULT_DELTA


def within_cap(table: Table, options: Options, chance: Chance) -> Ints:
    rows = draw_people(table, options, chance)
    return rows[capped(table.person[rows], rows_per_person(table.spec))]


def group_blind_to_order(table: Table, group: Callable[[Table], Recoding], chance: Chance) -> Recoding:
    """Groups the rows in the order of their quasi-identifiers, with equal rows in a secret order.

    A search breaks ties by the order of rows and people. In a table that is sorted by a noised column, it would put
    equal true values in one class, where their noise could be averaged away.
    """
    order = np.lexsort((chance.secret.random(table.rows), *(column.codes for column in table.quasi)))
    ordered = table.take(order)
    _, first_rows = np.unique(ordered.person, return_index=True)
    renumbered = replace(ordered, person=np.argsort(np.argsort(first_rows))[ordered.person])
    return group(renumbered).take(np.argsort(order))


def every_column(spec: Spec) -> tuple[str, ...]:
    """The released columns, for a method that must write them all itself."""
    for name, column in spec.columns.items():
        if column.acts or (column.pools_ends and name in spec.roles.keep):
            raise BadInput(
                f'the method "{spec.method.name}" writes every released column itself.',
                where=locate(spec, f"columns.{name}"),
                remedy="Remove the column's action, top and bottom.",
            )
    return released_columns(spec)


def encoded(table: Table, names: Sequence[str], keep_blanks: bool = False) -> Encoded:
    domains = [replace(domain, blank=domain.blank or keep_blanks) for domain in domains_of(table.spec, names)]
    codes = [encode(table.cells[domain.name], domain, table.spec) for domain in domains]
    notes = (note for pair in zip(domains, codes, strict=True) for note in _misfits(table, *pair))
    return Encoded(domains, codes, tuple(notes))


def _misfits(table: Table, domain: Domain, codes: Ints) -> Iterator[str]:
    name, settings = domain.name, table.spec.column(domain.name)
    cells = as_listed(table.cells[name], table.spec)
    blank, placeless = blanks_in(cells, settings), codes == domain.size
    what = "among its values" if domain.labels else "plain numbers"
    if placeless.all() and not blank.all():
        raise BadInput(
            f"no cell is {'among the values in the spec' if domain.labels else 'a plain number'}.",
            where=table.source.locate(name),
            remedy="Spell the values as the cells do." if domain.labels else "Give the column its decimal mark.",
        )
    if count := np.count_nonzero(placeless & ~blank):
        yield f'Cells of "{name}" that are not {what}, and were taken as blanks: {count:,}.'
    if (count := np.count_nonzero(placeless)) and not domain.blank:
        yield f'Blanks in "{name}" that were given a random value: {count:,}. To keep blanks, give it missing = [""].'
    if settings.bounds and not domain.labels:
        numbers = numbers_in(cells, settings)
        outside = (numbers < settings.bounds[0]) | (numbers > settings.bounds[1])
        if count := np.count_nonzero(outside):
            yield f'Cells of "{name}" that were moved to its nearest bound: {count:,}.'
        if count := np.count_nonzero(~outside & ~placeless & (numbers != as_numbers(codes, domain))):
            yield f'Cells of "{name}" that were rounded: {count:,}. To keep more digits, give it a precision.'


def cleaning(domain: Domain) -> str:
    """For the dictionary. It holds whether or not there was such a cell."""
    odd = "blank" if not domain.labels else "blank or unlisted value"
    if not domain.blank:
        return f"Any {odd} was first given a random value."
    return "Any unlisted value was first made blank." if domain.labels else ""
