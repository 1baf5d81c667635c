"""Synthetic rows, drawn from a model of noisy marginals."""

import numpy as np
import polars as pl

from cohortveil.cohort import Table
from cohortveil.dp.cells import encode, fill_blanks, write
from cohortveil.dp.noise import rho_within
from cohortveil.dp.synthesis.accountant import Accountant
from cohortveil.dp.synthesis.mechanism import Target, synthesize
from cohortveil.dp.unit import find_occupied
from cohortveil.folder.accounts import Accounts
from cohortveil.grouping import SUPPRESSED, Groups, Recoding, Rewrite
from cohortveil.guarantees.differential import NOISED_MARGINALS
from cohortveil.methods.base import Method, Options, Randomness
from cohortveil.methods.private import (
    BUDGET_RULES,
    encode_columns,
    list_every_column,
    require_delta,
    say_cleaning,
    with_public_types,
    within_cap,
)
from cohortveil.spec import TablePlan, rows_per_person, with_privacy
from cohortveil.spec.domains import Domain


def synthetic(table: Table, options: Options, randomness: Randomness) -> Recoding:
    """Every released column is synthesized, the kept ones too. Links with the task's target are favoured.

    Guarantees: (epsilon, delta) for one person added or removed, over the whole file and its number of rows.
    Leaves open: what is true of many patients, which is the point. Links that were not measured are lost.
    """
    plan, names = table.plan, list_every_column(table.plan)
    found = encode_columns(table, names)
    rho = rho_within(plan.privacy.epsilon, plan.privacy.delta)
    accountant = Accountant(rho, rows_per_person(plan))
    rows = find_occupied(table.cells)
    real = [fill_blanks(codes[rows], domain.states) for codes, domain in zip(found.codes, found.domains, strict=True)]
    codes_drawn, charges = synthesize(real, found.domains, _target(plan, found.domains), accountant), accountant.charges
    rewrites = {
        domain.name: Rewrite(write(codes, domain), f"Synthetic: drawn from a model. {say_cleaning(domain)}".strip())
        for codes, domain in zip(codes_drawn, found.domains, strict=True)
    }
    figures = {"rho": rho, "marginals": [list(charge.columns) for charge in charges if charge.mechanism == "choice"]}
    accounts = Accounts(scheme="marginals", charges=tuple(charges))
    return Recoding(Groups(np.full(table.rows, SUPPRESSED)), rewrites, figures, found.notes, accounts=accounts)


def _target(plan: TablePlan, domains: list[Domain]) -> Target | None:
    """Of two values, either may stand as the outcome."""
    for at, domain in enumerate(domains):
        if plan.task and plan.task.target == domain.name:
            codes = encode(pl.Series(domain.name, plan.task.positive or (), pl.String), domain, plan)
            return Target(at, codes[codes < domain.size].tolist() or ([1] if domain.size == 2 else []))
    return None


def _settle(plan: TablePlan, options: Options) -> TablePlan:
    # In a sample of fixed size, one person's arrival would push another out, and so cost twice.
    refused = ["method.sample"] if options.sample else []
    for key in refused + [f"columns.{name}.truthful" for name, column in plan.columns.items() if column.truthful]:
        raise plan.refuse(key, "does not go with synthetic rows.", "Remove it.")
    return with_privacy(with_public_types(plan, options), delta=require_delta(plan))


SYNTHETIC = Method(
    "synthetic",
    synthetic,
    Options,
    meets=BUDGET_RULES,
    needs="epsilon",
    guarantee=NOISED_MARGINALS,
    writes_labels=False,
    settle=_settle,
    choose=within_cap,
    description="Counts were taken from the table with random noise, and new rows were made up to fit those counts.",
    offer=("Synthetic rows (ε)", "Made-up rows that follow the table's patterns, with differential privacy."),
)
