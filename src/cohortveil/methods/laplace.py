"""Noise on every cell: the discrete Laplace on numbers, and randomized response on categories."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from cohortveil.cohort import Ints, Table
from cohortveil.dp import noise
from cohortveil.dp.cells import fill_blanks, write
from cohortveil.folder.accounts import Accounts, Charge
from cohortveil.grouping import Groups, Recoding, Rewrite, untouched
from cohortveil.grouping.recode import values_of
from cohortveil.guarantees.differential import NOISED_CELLS
from cohortveil.methods.base import Method, Options, Randomness
from cohortveil.methods.private import BUDGET_RULES, encode_columns, for_real_rows, say_cleaning, within_cap
from cohortveil.runtime import announce
from cohortveil.spec import rows_per_person
from cohortveil.spec.domains import Domain


class LaplaceOptions(Options):
    clamp: bool = True
    """Whether a noised number is brought back within its bounds, which biases means."""


def laplace(table: Table, options: LaplaceOptions, randomness: Randomness) -> Recoding:
    """Noise on each quasi-identifier and sensitive column, with epsilon split evenly over a person's cells.

    Guarantees: epsilon for one person's values replaced, provided that no other column is released.
    Leaves open: who is in the table, and the number of rows.
    """
    return add_noise(table, NOISED_CELLS.list_noised(table.plan), options.clamp)


def add_noise(table: Table, names: Sequence[str], clamp: bool) -> Recoding:
    """Spends the spec's whole epsilon on these columns."""
    plan = table.plan
    if not names:
        raise plan.refuse(
            "roles.sensitive",
            f'the method "{plan.method.name}" has no column to add noise to.',
            "List a sensitive column that is not truthful, and give it bounds or values.",
        )
    found = encode_columns(table, names)
    share = (plan.privacy.epsilon or 0) / (len(names) * rows_per_person(plan))
    columns = {column.name: column for column in (*table.quasi, *table.sensitive)}
    rewrites, charges = {column.name: untouched(column) for column in table.quasi}, []
    for done, (domain, codes) in enumerate(zip(found.domains, found.codes, strict=True)):
        announce("Drawing noise", done, len(names))
        text, change, spent = _label(codes, domain, share) if domain.labels else _number(codes, domain, share, clamp)
        change = f"{change} {say_cleaning(domain)}".strip()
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
    return write(respond(fill_blanks(codes, domain.states)), domain), change, [charge]


def _number(codes: Ints, domain: Domain, epsilon: float, clamp: bool) -> tuple[pl.Series, str, list[Charge]]:
    """Where there may be blanks, half of the cell's epsilon hides which cells they are."""
    clamp = clamp or domain.dates  # The calendar ends.
    add = noise.laplace(domain.size - 1, epsilon / 2 if domain.blank else epsilon)
    steps, blank = add(fill_blanks(codes, domain.size)), np.zeros(len(codes), bool)
    low, high = write(np.array([0, domain.size - 1]), domain)
    change = (
        f"The value, held between {low} and {high}, plus Laplace noise of scale {add.scale / 10**domain.precision:.4g}"
        f"{' days' * domain.dates}"
        f"{', and held there again, which pulls means towards the middle' if clamp else ''}."
    )
    charges = [Charge(mechanism="laplace", columns=(domain.name,), parameter=add.scale)]
    if domain.blank:
        respond = noise.response(2, epsilon / 2)
        blank = respond((codes == domain.size).astype(np.int64)) == 1
        change += f" Whether it is blank is true with a chance of {respond.truth:.4g}; a filled blank is random."
        charges.append(Charge(mechanism="blank", columns=(domain.name,), parameter=respond.truth))
    return write(np.clip(steps, 0, domain.size - 1) if clamp else steps, domain, blank), change, charges


LAPLACE = Method(
    "laplace",
    laplace,
    LaplaceOptions,
    meets=BUDGET_RULES,
    needs="epsilon",
    guarantee=NOISED_CELLS,
    writes_labels=False,
    settle=for_real_rows,
    choose=within_cap,
    description="Cells were changed at random, by amounts that the privacy budget sets. Each row is still a patient's.",
    offer=("Noise on every row (ε)", "Real rows with random changes. It suits very few columns."),
)
