"""The hybrid's provable relative: a secret sample, a generalization fixed in advance, and suppression below k.

Li, Qardaji and Su, "On sampling, anonymization, and differential privacy".
"""

from dataclasses import replace
from math import ceil, floor
from typing import Annotated

import numpy as np
from pydantic import Field

from cohortveil.cohort import Column, Ints, Table, combine, rank_labels
from cohortveil.cohort.intervals import generate, round_width
from cohortveil.dp import noise
from cohortveil.dp.cells import as_numbers, write
from cohortveil.dp.sampling import highest_rate, least_k
from cohortveil.dp.unit import cap_rows, find_occupied
from cohortveil.folder.accounts import Accounts, Charge
from cohortveil.grouping import SUPPRESSED, Groups, Recoding
from cohortveil.grouping.recode import labelled
from cohortveil.guarantees.differential import SECRET_SAMPLE
from cohortveil.methods.base import Method, Options, Randomness
from cohortveil.methods.private import BUDGET_RULES, encode_columns, list_every_column, require_delta, with_public_types
from cohortveil.runtime import RuleNotMet, suggest
from cohortveil.spec import ColumnSpec, Kind, Name, TablePlan, rows_per_person, with_privacy
from cohortveil.spec.domains import Domain, domains_of
from cohortveil.storage.cells import Cells
from cohortveil.vocabulary.hierarchies import with_hierarchies

_USUAL_RATE = 2 / 3  # Above it, k grows faster than the sample does.
_BANDS = 5
_USUAL_LEVELS = {"number": 1, "date": 3}


class SampleOptions(Options):
    levels: dict[Name, Annotated[int, Field(strict=True, ge=0)]] = Field(default_factory=dict)
    """Each column's level in its hierarchy. By default a number has its first bands, a date its year, a list itself."""


def sample_k(table: Table, options: SampleOptions, randomness: Randomness) -> Recoding:
    """Generalize the sample as the spec says, and leave out each row that fewer than k share in every column.

    Guarantees: (epsilon, delta) for one person added or removed. Every released cell is true, within its bounds.
    Assumes: the sample stays secret, and the levels were not chosen by looking at this table.
    """
    plan, k = table.plan, table.plan.privacy.k or 1
    found = encode_columns(table, list_every_column(plan), keep_blanks=True)
    columns = [_column(codes, domain, plan) for codes, domain in zip(found.codes, found.domains, strict=True)]
    settings = {domain.name: _with_bands(plan, domain) for domain in found.domains}
    cells = Cells.of(column.text() for column in columns)
    public = Table(cells, plan.model_copy(update={"columns": settings}), table.origin, tuple(columns), (), table.person)
    hierarchies = with_hierarchies(public).hierarchies
    rewrites, levels = {}, {}
    for column in columns:
        hierarchy = hierarchies.get(column.name) or generate(column, ColumnSpec())
        level = levels[column.name] = options.levels.get(column.name, _USUAL_LEVELS.get(column.kind, 0))
        if level > hierarchy.height:
            raise plan.refuse(
                f"method.levels.{column.name}", f"its hierarchy ends at level {hierarchy.height}.", "Lower the level."
            )
        rewrite = labelled(column, hierarchy, np.full(table.rows, level))
        odd = "A value beyond its bounds counts as the bound." if column.kind in _USUAL_LEVELS else "Unlisted is blank."
        rewrites[column.name] = replace(rewrite, change=f"{rewrite.change} {odd}")
    alike = combine([rank_labels(rewrite.text) for rewrite in rewrites.values()])
    if not (kept := np.bincount(alike)[alike] >= k).any():
        raise _too_few(k)
    rate = _rate(plan, options)
    accounts = Accounts(scheme="sample", charges=(Charge(mechanism="sample", columns=tuple(rewrites), parameter=rate),))
    decided = {"method": {"sample": rate, "levels": levels}}
    groups = Groups.of(np.where(kept, alike, SUPPRESSED))
    return Recoding(groups, rewrites, {"k_used": k}, found.notes, decided, accounts)


def _column(codes: Ints, domain: Domain, plan: TablePlan) -> Column:
    """Its labels, order and precision are the domain's."""
    present = np.arange(domain.size + 1) if domain.labels else np.unique(codes)
    values = np.where(present == domain.size, np.nan, as_numbers(present, domain))
    kind: Kind = "date" if domain.dates else "number"
    if domain.labels:
        kind = "ordinal" if plan.column(domain.name).order else "category"
    return Column(domain.name, kind, np.searchsorted(present, codes), write(present, domain), values, domain.precision)


def _with_bands(plan: TablePlan, domain: Domain) -> ColumnSpec:
    """A number with no bands of its own gets a few round ones from its bounds."""
    settings = plan.column(domain.name)
    if domain.labels and (settings.widths or settings.pools_ends or settings.hierarchy == "age"):
        raise plan.refuse(f"columns.{domain.name}", "bands need bounds.", "Give it bounds.")
    if domain.labels or domain.dates or settings.widths or settings.hierarchy:
        return settings
    steps = round_width(ceil(max(domain.size - 1, 1) / _BANDS))
    return settings.model_copy(update={"widths": (steps / 10**domain.precision,)})


def _rate(plan: TablePlan, options: SampleOptions) -> float:
    highest = highest_rate(plan.privacy.epsilon or 0)
    if options.sample and options.sample > min(highest, 0.99):
        raise plan.refuse(
            "method.sample",
            "is too high for this epsilon.",
            f"Lower it to {floor(min(highest, 0.99) * 1000) / 1000:g}, or leave it out.",
        )
    return options.sample or min(highest * (1 - 1e-12), _USUAL_RATE)


def _settle(plan: TablePlan, options: SampleOptions) -> TablePlan:
    """k rises to what delta needs. Suppression is the mechanism, so it has no limit unless the spec sets one."""
    if rows_per_person(plan) > 1 and not plan.roles.person:
        raise plan.refuse(
            "privacy.max_rows_per_person",
            "sample-k takes one row of each person, so it must know whose each row is.",
            "Name the person column under [roles].",
        )
    delta, privacy = require_delta(plan), plan.privacy
    noise.require_usable(privacy.epsilon or 0, 1e-4)
    k = max(privacy.k or 1, least_k(_rate(plan, options), privacy.epsilon, delta))
    limit = privacy.max_suppression if "max_suppression" in privacy.model_fields_set else 1.0
    cap = privacy.max_rows_per_person and 1
    return with_privacy(
        with_public_types(plan, options), k=k, delta=delta, max_suppression=limit, max_rows_per_person=cap
    )


def _draw(table: Table, options: SampleOptions, randomness: Randomness) -> Ints:
    """One row of each person, each drawn by a coin of its own. The guarantee rests on it, so no seed fixes it."""
    plan, names = table.plan, list_every_column(table.plan)
    domains_of(plan, names)
    for name in (name for name in options.levels if name not in names):
        remedy = suggest(name, names) or "Remove it."
        raise plan.refuse(f"method.levels.{name}", "is not a released column.", remedy)
    rows = cap_rows(table.person, 1)
    rows = rows[find_occupied(table.cells)[rows] & noise.coins(len(rows), _rate(plan, options))]
    if not len(rows):
        raise _too_few(plan.privacy.k or 1)
    return rows


def _too_few(k: int) -> RuleNotMet:
    return RuleNotMet(
        f"No {k:,} rows of the sample are alike in every released column, as this epsilon and delta need.",
        remedy="Release fewer columns, raise their levels, or choose synthetic.",
    )


SAMPLE_K = Method(
    "sample-k",
    sample_k,
    SampleOptions,
    BUDGET_RULES | {"k"},
    "epsilon",
    SECRET_SAMPLE,
    settle=_settle,
    choose=_draw,
    description="A secret sample was drawn, its values were put in fixed bands, and rare rows were left out.",
    offer=(
        "A secret sample (k and ε)",
        "Only a random share of the patients is released, in fixed bands, so nobody knows who is in it.",
    ),
)
