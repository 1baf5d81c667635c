"""Attacks that find a patient's own row: by what is known of her, from an outside table, or because she is extreme."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl

from cohortveil.attacks.nearest import Nearest, find_nearest
from cohortveil.attacks.rates import estimate_rates
from cohortveil.attacks.results import Attack, TellingColumn
from cohortveil.attacks.scenario import NO_ROW, DoesNotApply, Scenario
from cohortveil.attacks.traits import BLANK
from cohortveil.cohort import Floats, Ints, combine
from cohortveil.cohort.people import count_people
from cohortveil.runtime import Record, announce, quoted
from cohortveil.text.notation import ANY


class Outside(Record):
    """A table that the attacker really has."""

    cells: pl.DataFrame
    """Its columns that the release has too."""
    rows: Ints
    """For each of its rows, a row of the same person among the people; -1 for a stranger."""
    unused: Sequence[str]
    """Its columns that serve neither to match nor to score."""


def linkage(scenario: Scenario) -> Attack:
    return _linkage(scenario, "linkage", only_known(scenario))


def linkage_kept(scenario: Scenario) -> Attack:
    return _linkage(scenario, "linkage_kept", with_kept(scenario))


def only_known(scenario: Scenario) -> list[str]:
    if not scenario.own(scenario.known):
        raise DoesNotApply("The attacker knows none of this table's columns.")
    return scenario.known


def with_kept(scenario: Scenario, secret: str | None = None) -> list[str]:
    kept = [name for name in scenario.kept if name != secret]
    if not kept or not scenario.own([*scenario.known, *kept, *filter(None, [secret])]):
        raise DoesNotApply("No other column is kept.")
    return [*scenario.known, *kept]


def _linkage(scenario: Scenario, name: str, names: Sequence[str]) -> Attack:
    table, rows = scenario.people.table, scenario.people.draw(scenario.origin, "linkage")
    scores = _scores(scenario, scenario.near(rows, names), rows)
    alike = combine([scenario.traits[column].column.codes for column in names])
    among_members = np.zeros(table.rows, np.int64)
    among_members[scenario.members] = alike[scenario.members] + 1
    unique = count_people(among_members, table.person)[among_members[rows]] == 1
    figures = {
        "unique_targets": int(unique.sum()),
        "unique_success": float(scores[unique].mean()) if unique.any() else None,
    }
    return scenario.found_rows(
        name, scenario.knowing(names), rows, scores, figures=figures, **allowance(scenario, names)
    )


def allowance(scenario: Scenario, *tries: Sequence[str]) -> dict[str, Any]:
    """An attack's `allowed` and `beyond_rule`. It is one in k where the rule covers the columns of each try."""
    return allow(scenario, covered=not any(map(scenario.is_beyond_rule, tries)))


def allow(scenario: Scenario, covered: bool) -> dict[str, Any]:
    """The same, given whether a rule of k would cover the attacker."""
    beyond, covered = scenario.has_rule and not covered, scenario.has_rule and covered
    among = scenario.people.table.plan.privacy.k if covered else len(np.unique(scenario.owner))
    return {"allowed": 1 / among if among and among > 1 else None, "beyond_rule": beyond}


def _scores(scenario: Scenario, found: Nearest, rows: Ints) -> Floats:
    """1/f for a target who is among the f people of her crowd."""
    crowds = found.each(lambda released: set(scenario.owner[released].tolist()))
    return np.array(
        [(who in crowd) / len(crowd) for who, crowd in zip(scenario.people.table.person[rows], crowds, strict=True)]
    )


def find_telling_columns(scenario: Scenario) -> Iterator[TellingColumn]:
    """Columns beyond the rule that single out someone who is not singled out without them."""
    rows = scenario.people.draw(scenario.origin, "linkage")
    without = np.zeros(len(rows), bool)
    if scenario.known:
        without = _scores(scenario, scenario.near(rows, scenario.known), rows) == 1
    others = scenario.own(dict.fromkeys([*scenario.kept, *(() if scenario.split else scenario.secrets)]))
    names = [name for name in others if not scenario.has_rule or scenario.is_beyond_rule([*scenario.known, name])]
    for done, name in enumerate(names):
        announce("Trying each other column", done, len(names))
        alone = _scores(scenario, scenario.near(rows, [*scenario.known, name]), rows) == 1
        if (alone & ~without).any():
            yield TellingColumn(**estimate_rates(alone | without, without, nested=True), column=name)


def linkage_outside(scenario: Scenario, outside: Outside) -> Attack:
    """A cell that is blank or unreadable in the outside table is unknown, and fits anything."""
    person = scenario.people.table.person[outside.rows]
    inside = np.flatnonzero((outside.rows >= 0) & np.isin(person, scenario.owner))
    if not len(inside):
        raise DoesNotApply("Nobody in the outside table has a released row, going by the column that names them.")
    chosen = scenario.people.draw(inside, "outside", person)
    names, cells = outside.cells.columns, outside.cells[chosen]
    ends = [scenario.traits[name].scale.place(cells[name].replace("", ANY)) for name in names]
    low, high = (np.column_stack(end) for end in zip(*ends, strict=True))
    # The outside table may be wrong in any column, so none is trusted over another.
    bounds = np.nan_to_num(low, nan=-np.inf), np.nan_to_num(high, nan=np.inf)
    found = find_nearest([scenario.traits[name] for name in names], *bounds, [False] * len(names))
    rows = outside.rows[chosen]
    return scenario.found_rows(
        "linkage_outside",
        f"{quoted(names)}, as the outside table has them",
        rows,
        _scores(scenario, found, rows),
        **allowance(scenario, names),
        figures={
            "outside_rows": len(outside.rows),
            "in_release": len(inside),
            "unread_cells": int(np.isnan(low).sum()),
        },
    )


def extremes(scenario: Scenario) -> Attack:
    """One try for each end of a number or date that one person holds alone."""
    scores, names, found = [], [], []
    for name in scenario.own(scenario.shown):
        trait = scenario.traits[name]
        filled, shown = trait.truth[scenario.origin] != BLANK, trait.low[trait.label] != BLANK
        if trait.column.kind not in ("number", "date") or not filled.any() or not shown.any():
            continue
        for sign in (1, -1):
            truth, seen = sign * trait.truth[scenario.origin][filled], sign * trait.centre[trait.label][shown]
            holders = np.unique(scenario.owner[filled][truth == truth.max()])
            if len(holders) == 1:
                crowd = np.unique(scenario.owner[shown][seen == seen.max()])
                scores.append((holders[0] in crowd) / len(crowd))
                names.append(name)
                found += [name] * (scores[-1] == 1)
    if not scores:
        raise DoesNotApply("No one person holds the highest or lowest value of a released number or date.")
    return Attack(
        **estimate_rates(np.array(scores)),
        name="extremes",
        knows=f"who is highest or lowest in {quoted(dict.fromkeys(names))}",
        control_is=NO_ROW,
        **allowance(scenario, *([name] for name in names)),
        figures={"found_by": list(dict.fromkeys(found))},
    )
