"""Noise on every cell: the discrete Laplace on numbers, and randomized response on categories."""

import numpy as np
import polars as pl

from cohortveil.core.accounts import Accounts, Charge, noised_columns, released_columns, rows_per_person
from cohortveil.core.domains import Domain
from cohortveil.core.errors import BadInput
from cohortveil.core.progress import announce
from cohortveil.core.spec import Spec, locate
from cohortveil.dp import noise
from cohortveil.dp.cells import filled, write
from cohortveil.groups.partition import Groups
from cohortveil.groups.recode import Recoding, Rewrite, untouched, values_of
from cohortveil.methods.base import Chance, Method, Options
from cohortveil.methods.private import BUDGET_RULES, cleaning, encoded, for_real_rows, within_cap
from cohortveil.table.codes import Ints
from cohortveil.table.table import Table


class LaplaceOptions(Options):
    clamp: bool = True
    """Whether a noised number is brought back within its bounds, which biases means."""


def laplace(table: Table, options: LaplaceOptions, chance: Chance) -> Recoding:
    """Noise on each quasi-identifier and sensitive column, with epsilon split evenly over a person's cells.

    Guarantees: epsilon for one person's values replaced, provided that no other column is released.
    Leaves open: who is in the table, and the number of rows.
    """
    return noised(table, options.clamp)


def noised(table: Table, clamp: bool) -> Recoding:
    """Spends the spec's whole epsilon on its noised columns."""
    spec = table.spec
    if not (names := noised_columns(spec)):
        raise BadInput(
            f'the method "{spec.method.name}" has no column to add noise to.',
            where=locate(spec, "roles.sensitive"),
            remedy="List a sensitive column that is not truthful, and give it bounds or values.",
        )
    found = encoded(table, names)
    share = (spec.privacy.epsilon or 0) / (len(names) * rows_per_person(spec))
    columns = {column.name: column for column in (*table.quasi, *table.sensitive)}
    rewrites, charges = {column.name: untouched(column) for column in table.quasi}, []
    for done, (domain, codes) in enumerate(zip(found.domains, found.codes, strict=True)):
        announce("Drawing noise", done, len(names))
        text, change, spent = _label(codes, domain, share) if domain.labels else _number(codes, domain, share, clamp)
        change = f"{change} {cleaning(domain)}".strip()
        rewrites[domain.name] = Rewrite(text, change, values_of(columns[domain.name], text))
        charges += spent
    accounts = Accounts(scheme="cells", charges=tuple(charges))
    return Recoding(Groups(table.classes), rewrites, {"cell_epsilon": share}, found.notes, accounts=accounts)


def _label(codes: Ints, domain: Domain, epsilon: float) -> tuple[pl.Series, str, list[Charge]]:
    respond = noise.response(domain.states, epsilon)
    change = (
        f"Randomized response: the true value with a chance of {respond.truth:.4g}, or else any other of the "
        f"{domain.states:,} that are possible{', the blank among them' if domain.blank else ''}."
    )
    charge = Charge(mechanism="response", columns=(domain.name,), parameter=respond.truth)
    return write(respond(filled(codes, domain.states)), domain), change, [charge]


def _number(codes: Ints, domain: Domain, epsilon: float, clamp: bool) -> tuple[pl.Series, str, list[Charge]]:
    """Where there may be blanks, half of the cell's epsilon hides which cells they are."""
    add = noise.laplace(domain.size - 1, epsilon / 2 if domain.blank else epsilon)
    steps, blank = add(filled(codes, domain.size)), np.zeros(len(codes), bool)
    low, high = write(np.array([0, domain.size - 1]), domain)
    change = (
        f"The value, held between {low} and {high}, plus Laplace noise of scale {add.scale / 10**domain.precision:.4g}"
        f"{', and held there again, which pulls means towards the middle' if clamp else ''}."
    )
    charges = [Charge(mechanism="laplace", columns=(domain.name,), parameter=add.scale)]
    if domain.blank:
        respond = noise.response(2, epsilon / 2)
        blank = respond((codes == domain.size).astype(np.int64)) == 1
        change += f" Whether it is blank is true with a chance of {respond.truth:.4g}; a filled blank is random."
        charges.append(Charge(mechanism="blank", columns=(domain.name,), parameter=respond.truth))
    return write(np.clip(steps, 0, domain.size - 1) if clamp else steps, domain, blank), change, charges


def _covers_all(spec: Spec) -> bool:
    noisable = (*spec.roles.quasi, *spec.roles.sensitive)
    return all(name in noisable and not spec.column(name).truthful for name in released_columns(spec))


LAPLACE = Method(
    "laplace",
    laplace,
    LaplaceOptions,
    meets=BUDGET_RULES,
    needs="epsilon",
    kind="dp",
    writes_labels=False,
    settle=for_real_rows,
    choose=within_cap,
    earns_kind=_covers_all,
)
