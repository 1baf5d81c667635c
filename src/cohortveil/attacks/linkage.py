"""Attacks that find a patient's own row: by what is known of her, from an outside table, or because she is extreme."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from cohortveil.attacks.nearest import Nearest, nearest
from cohortveil.attacks.rates import rates
from cohortveil.attacks.scene import NO_ROW, DoesNotApply, Scene
from cohortveil.attacks.traits import BLANK
from cohortveil.core.attacks import Attack, TellingColumn
from cohortveil.core.cells import ANY
from cohortveil.core.errors import quoted
from cohortveil.core.progress import announce
from cohortveil.table.codes import Floats, Ints, combine


@dataclass(frozen=True, repr=False, eq=False)
class Outside:
    """A table that the attacker really has."""

    cells: pl.DataFrame
    """Its columns that the release has too."""
    rows: Ints
    """For each of its rows, a row of the same person among the people; -1 for a stranger."""
    unused: Sequence[str]
    """Its columns that serve neither to match nor to score."""


def linkage(scene: Scene) -> Attack:
    return _linkage(scene, "linkage", scene.known)


def linkage_kept(scene: Scene) -> Attack:
    return _linkage(scene, "linkage_kept", with_kept(scene))


def with_kept(scene: Scene) -> list[str]:
    if not scene.kept:
        raise DoesNotApply("No other column is kept.")
    return [*scene.known, *scene.kept]


def _linkage(scene: Scene, name: str, names: Sequence[str]) -> Attack:
    table, rows = scene.people.table, scene.people.draw(scene.origin, "linkage")
    scores = _scores(scene, scene.near(rows, names), rows)
    alike = combine([scene.traits[column].column.codes for column in names])
    among_members = np.zeros(table.rows, np.int64)
    among_members[scene.members] = alike[scene.members] + 1
    unique = table.count_people(among_members)[among_members[rows]] == 1
    figures = {
        "unique_targets": int(unique.sum()),
        "unique_success": float(scores[unique].mean()) if unique.any() else None,
    }
    return scene.found_rows(name, scene.knowing(names), rows, scores, allowed=_allowed(scene, names), figures=figures)


def _allowed(scene: Scene, names: Sequence[str]) -> float | None:
    """One in k where the rule covers these columns; else what a blind guess gets."""
    spec = scene.people.table.spec
    covered = (spec.privacy.k or 1) > 1 and set(names) <= set(spec.roles.quasi)
    among = spec.privacy.k if covered else len(np.unique(scene.owner))
    return 1 / among if among and among > 1 else None


def _scores(scene: Scene, found: Nearest, rows: Ints) -> Floats:
    """1/f for a target who is among the f people of her crowd."""
    crowds = found.each(lambda released: set(scene.owner[released].tolist()))
    return np.array(
        [(who in crowd) / len(crowd) for who, crowd in zip(scene.people.table.person[rows], crowds, strict=True)]
    )


def telling_columns(scene: Scene) -> Iterator[TellingColumn]:
    """Kept and sensitive columns that single out someone who is not singled out without them."""
    rows = scene.people.draw(scene.origin, "linkage")
    without = _scores(scene, scene.near(rows, scene.known), rows) == 1
    names = [*scene.kept, *(() if scene.split else scene.secrets)]
    for done, name in enumerate(names):
        announce("Trying each other column", done, len(names))
        alone = _scores(scene, scene.near(rows, [*scene.known, name]), rows) == 1
        if (alone & ~without).any():
            yield TellingColumn(**rates(alone | without, without, nested=True), column=name)


def linkage_outside(scene: Scene, outside: Outside) -> Attack:
    """A cell that is blank or unreadable in the outside table is unknown, and fits anything."""
    person = scene.people.table.person[outside.rows]
    inside = np.flatnonzero((outside.rows >= 0) & np.isin(person, scene.owner))
    if not len(inside):
        raise DoesNotApply("Nobody in the outside table has a released row, going by the column that names them.")
    chosen = scene.people.draw(inside, "outside", person)
    names, cells = outside.cells.columns, outside.cells[chosen]
    ends = [scene.traits[name].scale.place(cells[name].replace("", ANY)) for name in names]
    low, high = (np.column_stack(end) for end in zip(*ends, strict=True))
    # The outside table may be wrong in any column, so none is trusted over another.
    bounds = np.nan_to_num(low, nan=-np.inf), np.nan_to_num(high, nan=np.inf)
    found = nearest([scene.traits[name] for name in names], *bounds, [False] * len(names))
    rows = outside.rows[chosen]
    return scene.found_rows(
        "linkage_outside",
        f"{quoted(names)}, as the outside table has them",
        rows,
        _scores(scene, found, rows),
        allowed=_allowed(scene, names),
        figures={
            "outside_rows": len(outside.rows),
            "in_release": len(inside),
            "unread_cells": int(np.isnan(low).sum()),
        },
    )


def extremes(scene: Scene) -> Attack:
    """One try for each end of a number or date that one person holds alone."""
    scores, names, found = [], [], []
    for name in scene.shown:
        trait = scene.traits[name]
        filled, shown = trait.truth[scene.origin] != BLANK, trait.low[trait.label] != BLANK
        if trait.column.kind not in ("number", "date") or not filled.any() or not shown.any():
            continue
        for sign in (1, -1):
            truth, seen = sign * trait.truth[scene.origin][filled], sign * trait.centre[trait.label][shown]
            holders = np.unique(scene.owner[filled][truth == truth.max()])
            if len(holders) == 1:
                crowd = np.unique(scene.owner[shown][seen == seen.max()])
                scores.append((holders[0] in crowd) / len(crowd))
                names.append(name)
                found += [name] * (scores[-1] == 1)
    if not scores:
        raise DoesNotApply("No one person holds the highest or lowest value of a released number or date.")
    return Attack(
        **rates(np.array(scores)),
        name="extremes",
        secret=None,
        knows=f"who is highest or lowest in {quoted(dict.fromkeys(names))}",
        control_is=NO_ROW,
        allowed=_allowed(scene, names),
        figures={"found_by": list(dict.fromkeys(found))},
    )
