"""The hybrid's provable relative: a secret sample, a generalization fixed in advance, and suppression below k.

Li, Qardaji and Su, "On sampling, anonymization, and differential privacy".
"""

from dataclasses import replace
from math import ceil, floor
from typing import Annotated

import numpy as np
from pydantic import Field

from cohortveil.clinical.hierarchies import with_hierarchies
from cohortveil.core.accounts import Accounts, Charge, rows_per_person
from cohortveil.core.domains import Domain, domains_of
from cohortveil.core.errors import BadInput, RuleNotMet, suggest
from cohortveil.core.fields import Name
from cohortveil.core.spec import ColumnSpec, Kind, Spec, locate, with_privacy
from cohortveil.core.store import Cells
from cohortveil.dp import noise
from cohortveil.dp.cells import as_numbers, write
from cohortveil.dp.sampling import highest_rate, least_k
from cohortveil.dp.unit import capped, occupied
from cohortveil.groups.partition import SUPPRESSED, Groups
from cohortveil.groups.recode import Recoding, labelled
from cohortveil.methods.base import Chance, Method, Options
from cohortveil.methods.private import (
    BUDGET_RULES,
    encoded,
    every_column,
    needed_delta,
    with_public_types,
)
from cohortveil.table.codes import Ints, combine, rank_labels
from cohortveil.table.column import Column
from cohortveil.table.intervals import generate, round_width
from cohortveil.table.table import Table

_USUAL_RATE = 2 / 3  # Above it, k grows faster than the sample does.
_BANDS = 5


class SampleOptions(Options):
    levels: dict[Name, Annotated[int, Field(strict=True, ge=0)]] = Field(default_factory=dict)
    """Each column's level in its hierarchy. By default a number is at 1, its first bands, and a list at 0."""


def sample_k(table: Table, options: SampleOptions, chance: Chance) -> Recoding:
    """Generalize the sample as the spec says, and leave out each row that fewer than k share in every column.

    Guarantees: (epsilon, delta) for one person added or removed. Every released cell is true, within its bounds.
    Assumes: the sample stays secret, and the levels were not chosen by looking at this table.
    """
    spec, k = table.spec, table.spec.privacy.k or 1
    found = encoded(table, every_column(spec), keep_blanks=True)
    columns = [_column(codes, domain, spec) for codes, domain in zip(found.codes, found.domains, strict=True)]
    settings = {domain.name: _banded(spec, domain) for domain in found.domains}
    cells = Cells.of(column.text() for column in columns)
    public = Table(cells, spec.model_copy(update={"columns": settings}), table.source, tuple(columns), (), table.person)
    hierarchies = with_hierarchies(public).hierarchies
    rewrites, levels = {}, {}
    for column in columns:
        hierarchy = hierarchies.get(column.name) or generate(column, ColumnSpec())
        level = levels[column.name] = options.levels.get(column.name, int(column.kind == "number"))
        if level > hierarchy.height:
            raise BadInput(
                f"its hierarchy ends at level {hierarchy.height}.",
                where=locate(spec, f"method.levels.{column.name}"),
                remedy="Lower the level.",
            )
        rewrite = labelled(column, hierarchy, np.full(table.rows, level))
        odd = "A number beyond its bounds counts as the bound." if column.kind == "number" else "Unlisted is blank."
        rewrites[column.name] = replace(rewrite, change=f"{rewrite.change} {odd}")
    alike = combine([rank_labels(rewrite.text) for rewrite in rewrites.values()])
    if not (kept := np.bincount(alike)[alike] >= k).any():
        raise _too_few(k)
    rate = _rate(spec, options)
    accounts = Accounts(scheme="sample", charges=(Charge(mechanism="sample", columns=tuple(rewrites), parameter=rate),))
    decided = {"method": {"sample": rate, "levels": levels}}
    groups = Groups.of(np.where(kept, alike, SUPPRESSED))
    return Recoding(groups, rewrites, {"k_used": k}, found.notes, decided, accounts)


def _column(codes: Ints, domain: Domain, spec: Spec) -> Column:
    """Its labels, order and precision are the domain's."""
    present = np.arange(domain.size + 1) if domain.labels else np.unique(codes)
    values = np.where(present == domain.size, np.nan, as_numbers(present, domain))
    kind: Kind = "number" if not domain.labels else "ordinal" if spec.column(domain.name).order else "category"
    return Column(domain.name, kind, np.searchsorted(present, codes), write(present, domain), values, domain.precision)


def _banded(spec: Spec, domain: Domain) -> ColumnSpec:
    """A number with no bands of its own gets a few round ones from its bounds."""
    settings = spec.column(domain.name)
    if domain.labels and (settings.widths or settings.pools_ends or settings.hierarchy == "age"):
        raise BadInput("bands need bounds.", where=locate(spec, f"columns.{domain.name}"), remedy="Give it bounds.")
    if domain.labels or settings.widths or settings.hierarchy:
        return settings
    steps = round_width(ceil(max(domain.size - 1, 1) / _BANDS))
    return settings.model_copy(update={"widths": (steps / 10**domain.precision,)})


def _rate(spec: Spec, options: SampleOptions) -> float:
    highest = highest_rate(spec.privacy.epsilon or 0)
    if options.sample and options.sample > min(highest, 0.99):
        raise BadInput(
            "is too high for this epsilon.",
            where=locate(spec, "method.sample"),
            remedy=f"Lower it to {floor(min(highest, 0.99) * 1000) / 1000:g}, or leave it out.",
        )
    return options.sample or min(highest * (1 - 1e-12), _USUAL_RATE)


def _settle(spec: Spec, options: SampleOptions) -> Spec:
    """k rises to what delta needs. Suppression is the mechanism, so it has no limit unless the spec sets one."""
    if rows_per_person(spec) > 1 and not spec.roles.person:
        raise BadInput(
            "sample-k takes one row of each person, so it must know whose each row is.",
            where=locate(spec, "privacy.max_rows_per_person"),
            remedy="Name the person column under [roles].",
        )
    delta, privacy = needed_delta(spec), spec.privacy
    noise.require_usable(privacy.epsilon or 0, 1e-4)
    k = max(privacy.k or 1, least_k(_rate(spec, options), privacy.epsilon, delta))
    limit = privacy.max_suppression if "max_suppression" in privacy.model_fields_set else 1.0
    cap = privacy.max_rows_per_person and 1
    return with_privacy(
        with_public_types(spec, options), k=k, delta=delta, max_suppression=limit, max_rows_per_person=cap
    )


def _draw(table: Table, options: SampleOptions, chance: Chance) -> Ints:
    """One row of each person, each drawn by a coin of its own. The guarantee rests on it, so no seed fixes it."""
    spec, names = table.spec, every_column(table.spec)
    domains_of(spec, names)
    for name in (name for name in options.levels if name not in names):
        remedy = suggest(name, names) or "Remove it."
        raise BadInput("is not a released column.", where=locate(spec, f"method.levels.{name}"), remedy=remedy)
    rows = capped(table.person, 1)
    rows = rows[occupied(table.cells)[rows] & noise.coins(len(rows), _rate(spec, options))]
    if not len(rows):
        raise _too_few(spec.privacy.k or 1)
    return rows


def _too_few(k: int) -> RuleNotMet:
    return RuleNotMet(
        f"No {k:,} rows of the sample are alike in every released column, as this epsilon and delta need.",
        remedy="Release fewer columns, raise their levels, or choose synthetic.",
    )


SAMPLE_K = Method(
    "sample-k", sample_k, SampleOptions, BUDGET_RULES | {"k"}, "epsilon", "dp", settle=_settle, choose=_draw
)
