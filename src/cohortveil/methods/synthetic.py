"""Synthetic rows, drawn from a model of noisy marginals."""

import numpy as np

from cohortveil.core.accounts import Accounts, rows_per_person
from cohortveil.core.errors import BadInput
from cohortveil.core.spec import Spec, locate, with_privacy
from cohortveil.dp.cells import filled, write
from cohortveil.dp.noise import rho_within
from cohortveil.dp.synthesis import synthesize
from cohortveil.dp.unit import occupied
from cohortveil.groups.partition import SUPPRESSED, Groups
from cohortveil.groups.recode import Recoding, Rewrite
from cohortveil.methods.base import Chance, Method, Options
from cohortveil.methods.private import (
    BUDGET_RULES,
    cleaning,
    encoded,
    every_column,
    needed_delta,
    with_public_types,
    within_cap,
)
from cohortveil.table.table import Table


def synthetic(table: Table, options: Options, chance: Chance) -> Recoding:
    """Every released column is synthesized, the kept ones too. Links with the task's target are favoured.

    Guarantees: (epsilon, delta) for one person added or removed, over the whole file and its number of rows.
    Leaves open: what is true of many patients, which is the point. Links that were not measured are lost.
    """
    spec, names = table.spec, every_column(table.spec)
    found = encoded(table, names)
    target = names.index(spec.task.target) if spec.task and spec.task.target in names else None
    rho = rho_within(spec.privacy.epsilon, spec.privacy.delta)
    rows = occupied(table.cells)
    real = [filled(codes[rows], domain.states) for codes, domain in zip(found.codes, found.domains, strict=True)]
    made, charges = synthesize(real, found.domains, target, rows_per_person(spec), rho)
    rewrites = {
        domain.name: Rewrite(write(codes, domain), f"Synthetic: drawn from a model. {cleaning(domain)}".strip())
        for codes, domain in zip(made, found.domains, strict=True)
    }
    figures = {"rho": rho, "marginals": [list(charge.columns) for charge in charges if charge.mechanism == "choice"]}
    accounts = Accounts(scheme="marginals", charges=tuple(charges))
    return Recoding(Groups(np.full(table.rows, SUPPRESSED)), rewrites, figures, found.notes, accounts=accounts)


def _settle(spec: Spec, options: Options) -> Spec:
    # In a sample of fixed size, one person's arrival would push another out, and so cost twice.
    refused = ["method.sample"] if options.sample else []
    for key in refused + [f"columns.{name}.truthful" for name, column in spec.columns.items() if column.truthful]:
        raise BadInput("does not go with synthetic rows.", where=locate(spec, key), remedy="Remove it.")
    return with_privacy(with_public_types(spec, options), delta=needed_delta(spec))


SYNTHETIC = Method(
    "synthetic",
    synthetic,
    Options,
    meets=BUDGET_RULES,
    needs="epsilon",
    kind="dp",
    writes_labels=False,
    synthetic=True,
    settle=_settle,
    choose=within_cap,
)
