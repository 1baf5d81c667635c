"""Where a released column links a person's rows, her history can identify her although no one row does."""

from collections import Counter

import numpy as np
import polars as pl

from cohortveil.attacks.scene import DoesNotApply, Scene
from cohortveil.core.attacks import Attack
from cohortveil.table.codes import Ints, combine, rank_labels, row_with_each

_EVENTS = 3
_MOSTLY = 0.9


def sequences(scene: Scene) -> Attack:
    """The attacker knows a few of a target's rows, and takes the histories that fit most of them."""
    people, (name, link) = scene.people, _link(scene)
    person = people.table.person
    repeated = np.bincount(scene.owner)[scene.owner] > 1
    targets = people.draw(scene.origin[repeated], "sequences")
    rows = people.chance("events").permutation(scene.origin[np.isin(scene.owner, person[targets])])
    turn = pl.DataFrame({"who": person[rows]}).select(pl.int_range(pl.len()).over("who")).to_series().to_numpy()
    rows = rows[turn < _EVENTS]
    fitting: dict[int, list[Ints]] = {}
    for who, links in zip(
        person[rows], scene.near(rows, scene.known).each(lambda at: np.unique(link[at])), strict=True
    ):
        fitting.setdefault(who, []).append(links)
    holder, scores = scene.owner[row_with_each(link)], []
    for who in person[targets]:
        links, votes = np.unique(np.concatenate(fitting[who]), return_counts=True)
        best = holder[links[votes == votes.max()]]
        scores.append((best == who).mean())
    knows = f"{scene.knowing(scene.known)}, for up to {_EVENTS} rows of someone who has several"
    return scene.found_rows(
        "sequences", knows, targets, np.array(scores), figures={"linked_by": name, **_unique(scene, link)}
    )


def _link(scene: Scene) -> tuple[str, Ints]:
    """A column whose repeats are mostly one person's rows, be it a pseudonym or a kept number; and its histories."""
    owner = scene.owner
    repeats = len(owner) - len(np.unique(owner))
    if not repeats:
        raise DoesNotApply("Nobody has several rows, or the spec names no person column that would say so.")
    found = []
    for cells in scene.released.iter_columns():
        values = np.where((cells == "").to_numpy(), len(cells) + np.arange(len(cells)), rank_labels(cells))
        link = combine([values])
        joined, rightly = (len(link) - int(codes.max()) - 1 for codes in (link, combine([link, owner])))
        if rightly and (rightly >= _MOSTLY * joined or cells.name == scene.people.table.spec.roles.person):
            found.append((rightly, cells.name, link))
    if not found:
        raise DoesNotApply("No released column links a person's rows.")
    return max(found, key=lambda each: each[0])[1:]


def _unique(scene: Scene, link: Ints) -> dict[str, int | None]:
    """Histories that no other shares. An event is a row's known columns; the first released date puts them in order."""
    clock = next((name for name, trait in scene.traits.items() if trait.column.kind == "date"), None)
    events = combine([scene.traits[name].label for name in scene.known if name != clock] or [np.zeros_like(link)])

    def alone(order: Ints, signs: Ints) -> int:
        histories = np.split(signs[order], np.flatnonzero(np.diff(link[order])) + 1)
        return sum(count == 1 for count in Counter(history.tobytes() for history in histories).values())

    return {
        "histories": int(link.max()) + 1,
        "unique_by_length": int((np.bincount(np.bincount(link)) == 1).sum()),
        "unique_as_sets": alone(np.lexsort((events, link)), events),
        "unique_in_order": alone(np.lexsort((events, scene.traits[clock].label, link)), events) if clock else None,
    }
