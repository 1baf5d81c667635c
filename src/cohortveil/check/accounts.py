"""Prices a release's recorded noise from the definitions, and holds its cells against the spec's domains.

Noise cannot be measured in one file. This shows that the recorded noise is enough, not that it was drawn.
"""

from collections.abc import Iterable, Iterator, Sequence
from math import ceil, exp, expm1, floor, inf, lgamma, log, log1p

import numpy as np
import polars as pl
from pydantic import ValidationError

from cohortveil.check.results import Check
from cohortveil.folder.accounts import ACCOUNTS, Accounts, Charge
from cohortveil.runtime import RuleNotMet
from cohortveil.spec import TablePlan, rows_per_person
from cohortveil.spec.domains import Domain, domain_of, domains_of
from cohortveil.storage.blocks import Read, whole
from cohortveil.storage.cells import Cells
from cohortveil.text.notation import as_before_defusing

_ROUNDING = 1e-9
_MECHANISMS = {"cells": {"laplace", "response", "blank"}, "marginals": {"gaussian", "choice"}, "sample": {"sample"}}


def read_accounts(read: Read, scheme: str) -> Accounts:
    try:
        accounts = Accounts.model_validate_json(whole(read(ACCOUNTS)))
    except ValidationError:
        raise RuleNotMet("is damaged.", where=ACCOUNTS) from None
    mechanisms = {charge.mechanism for charge in accounts.charges}
    if accounts.scheme != scheme or not mechanisms or not mechanisms <= _MECHANISMS[scheme]:
        raise RuleNotMet("is damaged.", where=ACCOUNTS)
    return accounts


def count_unaccounted(
    file: Cells, plan: TablePlan, accounts: Accounts, owed: Iterable[str], grouped: Sequence[str]
) -> int:
    """The columns that lack the noise that they are `owed`, or have cells outside their domain unless `grouped`."""
    domains = {name: domain for name in accounts.columns if name in file.columns and (domain := domain_of(plan, name))}
    strays = {name for name, domain in domains.items() if name not in grouped and _strays(file[name], domain, plan)}
    return len(strays | ({*owed, *accounts.columns} - domains.keys()))


def price_cells(plan: TablePlan, accounts: Accounts) -> float:
    """The epsilon of one person's noised cells."""
    return rows_per_person(plan) * sum(
        _cell_cost(each, accounts.charges) for each in domains_of(plan, accounts.columns)
    )


def price_marginals(plan: TablePlan, accounts: Accounts) -> float:
    # The exponential mechanism's 2 cap / scale, squared and over 8, is the Gaussian's cost too.
    rho = sum((rows_per_person(plan) / charge.parameter) ** 2 / 2 for charge in accounts.charges)
    return _epsilon_of(rho, plan.privacy.delta or 0)


def check_sample(file: Cells, plan: TablePlan, accounts: Accounts) -> Iterator[Check]:
    epsilon, delta, unit = plan.privacy.epsilon or 0, plan.privacy.delta or 0, "person" if plan.roles.person else "row"
    rate = max(charge.parameter for charge in accounts.charges)
    words = f"The recorded chance of drawing each {unit} is {rate:.4g}, which ε = {epsilon:g} allows."
    yield (allowed := within_budget("sample", -expm1(-epsilon), rate, words))
    k = min(int(file.frame().select(pl.len().over(file.columns).min()).item()), plan.privacy.k or 1)
    words = f"At least {k:,} rows are alike in every column, which gives at most δ = {delta:g}."
    yield within_budget("delta", delta, _sampling_delta(k, rate, epsilon) if allowed.holds and rate < 1 else inf, words)


def check_cap(people: pl.DataFrame, cap: int) -> Check:
    most = int(people["person"].unique_counts().to_numpy().max())
    words = f"At most {cap:,} of each person's rows {'was' if cap == 1 else 'were'} used."
    return within_budget("max_rows_per_person", cap, most, words)


def _strays(cells: pl.Series, domain: Domain, plan: TablePlan) -> bool:
    """Whether some cell is not the domain's. A hierarchy's labels are not meant to be."""
    options, cells = plan.method.model_extra or {}, as_before_defusing(cells.unique())
    if options.get("levels", {}).get(domain.name):
        return False
    if domain.blank or "levels" in options:
        cells = cells.filter(cells != "")
    if domain.labels:
        return not cells.is_in(domain.labels).all()
    if "levels" in options:
        cells = cells.filter(~cells.str.contains(r"^<|\+$"))  # The pooled ends.
    if domain.dates:
        days = cells.str.to_date("%Y-%m-%d", strict=False).cast(pl.Int64) - domain.first
        return not days.is_between(0, domain.size - 1).fill_null(False).all()
    digits = rf"\.\d{{{domain.precision}}}" if domain.precision else ""
    if not cells.str.contains(rf"^-?\d+{digits}$").all():
        return True
    steps = cells.str.replace(".", "", literal=True).cast(pl.Float64) - domain.first
    return options.get("clamp", True) and not steps.is_between(0, domain.size - 1).all()


def _cell_cost(domain: Domain, charges: tuple[Charge, ...]) -> float:
    own = [charge for charge in charges if domain.name in charge.columns]
    needed = ["response"] if domain.labels else ["blank", "laplace"] if domain.blank else ["laplace"]
    if sorted(charge.mechanism for charge in own) != needed:
        return inf
    return sum(
        (domain.size - 1) / charge.parameter
        if charge.mechanism == "laplace"
        else _response_cost(charge.parameter, 2 if charge.mechanism == "blank" else domain.states)
        for charge in own
    )


def _response_cost(truth: float, states: int) -> float:
    if states == 1:
        return 0
    return abs(log(truth * (states - 1) / (1 - truth))) if truth < 1 else inf


def _epsilon_of(rho: float, delta: float) -> float:
    """Canonne, Kamath and Steinke, "The discrete Gaussian for differential privacy". Every order gives a true bound."""
    if not delta:
        return inf
    order = 1 + np.geomspace(1e-4, 1e9, 100_000)
    return max(float((order * rho + np.log1p(-1 / order) - np.log(delta * order) / (order - 1)).min()), 0)


def _sampling_delta(k: int, rate: float, epsilon: float) -> float:
    """Every class size in turn, until Chernoff's bound shows that no larger one can matter."""
    gamma = min(1 - (1 - rate) * exp(-epsilon), 1 - 1e-12)
    decay = gamma * log(gamma / rate) + (1 - gamma) * log((1 - gamma) / (1 - rate))
    size, worst = ceil(k / gamma - 1), 0.0
    while exp(-size * decay) > worst:
        tail = 0.0
        for drawn in range(floor(gamma * size) + 1, size + 1):
            ways = lgamma(size + 1) - lgamma(drawn + 1) - lgamma(size - drawn + 1)
            tail += (term := exp(ways + drawn * log(rate) + (size - drawn) * log1p(-rate)))
            if term <= tail * 1e-17:
                break
        size, worst = size + 1, max(worst, tail)
    return worst


def within_budget(rule: str, limit: float, measured: float, statement: str) -> Check:
    return Check(rule, limit, measured if measured < inf else None, measured <= limit * (1 + _ROUNDING), statement)
