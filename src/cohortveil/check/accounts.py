"""Prices a release's recorded noise from the definitions, and holds its cells against the spec's domains.

Noise cannot be measured in one file. This shows that the recorded noise is enough, not that it was drawn.
"""

from collections.abc import Iterator
from math import ceil, exp, expm1, floor, inf, lgamma, log, log1p

import numpy as np
import polars as pl
from pydantic import ValidationError

from cohortveil.core.accounts import ACCOUNTS, Accounts, Charge, rows_per_person
from cohortveil.core.blocks import Read, whole
from cohortveil.core.cells import as_before_defusing
from cohortveil.core.domains import Domain, domain_of
from cohortveil.core.errors import RuleNotMet
from cohortveil.core.results import Check
from cohortveil.core.spec import Spec
from cohortveil.core.store import Cells

_ROUNDING = 1e-9
_MECHANISMS = {"cells": {"laplace", "response", "blank"}, "marginals": {"gaussian", "choice"}, "sample": {"sample"}}


def read_accounts(read: Read) -> Accounts:
    try:
        accounts = Accounts.model_validate_json(whole(read(ACCOUNTS)))
    except ValidationError:
        raise RuleNotMet("is damaged.", where=ACCOUNTS) from None
    if not accounts.charges or not {charge.mechanism for charge in accounts.charges} <= _MECHANISMS[accounts.scheme]:
        raise RuleNotMet("is damaged.", where=ACCOUNTS)
    return accounts


def checks(file: Cells, spec: Spec, kind: str, accounts: Accounts, people: pl.DataFrame | None) -> Iterator[Check]:
    privacy, cap = spec.privacy, rows_per_person(spec)
    epsilon, delta = privacy.epsilon or 0, privacy.delta or 0
    domains = {name: domain for name in accounts.columns if name in file.columns and (domain := domain_of(spec, name))}
    owed = file.columns if kind == "dp" else [name for name in spec.roles.sensitive if not spec.column(name).truthful]
    faults = {*owed, *accounts.columns} - domains.keys()
    faults |= {name for name, domain in domains.items() if _strays(file[name], domain, spec, kind)}
    which = "released" if kind == "dp" else "noised"
    words = f"Every {which} column is in the accounts, and its bounds or values come from the spec."
    yield _within("domains", 0, len(faults), words)
    if faults:
        return
    unit = "person" if spec.roles.person else "row"
    if accounts.scheme == "sample":
        cap, rate = 1, max(charge.parameter for charge in accounts.charges)
        words = f"The recorded chance of drawing each {unit} is {rate:.4g}, which ε = {epsilon:g} allows."
        yield (allowed := _within("sample", -expm1(-epsilon), rate, words))
        alike = int(file.frame().select(pl.len().over(file.columns).min()).item())
        k = min(alike, privacy.k or 1)
        words = f"At least {k:,} rows are alike in every column, which gives at most δ = {delta:g}."
        yield _within("delta", delta, _sampling_delta(k, rate, epsilon) if allowed.holds and rate < 1 else inf, words)
    elif accounts.scheme == "marginals":
        # The exponential mechanism's 2 cap / scale, squared and over 8, is the Gaussian's cost too.
        rho = sum((cap / charge.parameter) ** 2 / 2 for charge in accounts.charges)
        words = f"The recorded noise on the tables and their choice costs at most ε = {epsilon:g} at δ = {delta:g}."
        yield _within("epsilon", epsilon, _epsilon_of(rho, delta), words)
    else:
        cost = cap * sum(_cell_cost(domain, accounts.charges) for domain in domains.values())
        if kind == "noise":
            yield _within("noise", epsilon, cost, "Those columns' recorded noise is as much as the spec asks for.")
        else:
            rule = "epsilon" if kind == "dp" else "conditional_epsilon"
            whose = f"one {unit}" if spec.roles.person or cap == 1 else f"any {cap:,} rows"
            words = f"The recorded noise on all the noised cells of {whose} costs at most ε = {epsilon:g}."
            yield _within(rule, epsilon, cost, words)
    if people is not None and spec.roles.person:
        most = int(people["person"].unique_counts().to_numpy().max())
        words = f"At most {cap:,} of each person's rows {'was' if cap == 1 else 'were'} used."
        yield _within("max_rows_per_person", cap, most, words)


def _strays(cells: pl.Series, domain: Domain, spec: Spec, kind: str) -> bool:
    """Whether some cell is not the domain's. A hierarchy's labels and a class's means are not meant to be."""
    options, cells = spec.method.model_extra or {}, as_before_defusing(cells.unique())
    if options.get("levels", {}).get(domain.name) or (kind == "k-anonymity" and domain.name in spec.roles.quasi):
        return False
    if domain.blank or "levels" in options:
        cells = cells.filter(cells != "")
    if domain.labels:
        return not cells.is_in(domain.labels).all()
    if "levels" in options:
        cells = cells.filter(~cells.str.contains(r"^<|\+$"))  # The pooled ends.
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


def _within(rule: str, limit: float, measured: float, statement: str) -> Check:
    return Check(rule, limit, measured if measured < inf else None, measured <= limit * (1 + _ROUNDING), statement)
