"""The attacker who knows a patient's quasi-identifiers and her most telling facts.

She weighs each released row by how likely its labels are to hide what she knows. Which facts are the most telling, and
which rows she then names, is decided from the release alone.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from cohortveil.attacks.likelihood import Labels, Likeness, weigh_classes
from cohortveil.attacks.linkage import allowance
from cohortveil.attacks.results import Attack
from cohortveil.attacks.scenario import DoesNotApply, Scenario
from cohortveil.cohort import Floats, Ints
from cohortveil.runtime import announce, quoted
from cohortveil.spec.roles import outside_the_rule
from cohortveil.text.words import say_facts

_SETS_KEPT = 16
_TIE = 1 - 1e-6


class _Guess(NamedTuple):
    chance: float
    """That one of its rows is hers, as she reckons it."""
    facts: tuple[int, ...]
    rows: Ints


def facts(scenario: Scenario) -> Attack:
    """Where the release has no facts, the kept columns are hers."""
    plan, rows = scenario.people.table.plan, scenario.people.draw(scenario.origin, "linkage")
    quasi = [name for name in plan.roles.quasi if name in scenario.traits]
    names = [name for name in plan.roles.facts or outside_the_rule(plan) if name in scenario.traits]
    if not names:
        raise DoesNotApply("No other column is kept.")
    knows, scores, used = min(plan.knows or 1, len(names)), np.zeros((2, len(rows))), Counter[str]()
    for done, (target, guesses) in enumerate(_guess(scenario, rows, quasi, names, knows)):
        announce("Attacking: facts", done, len(rows))
        who = scenario.people.table.person[rows[target]]
        for way, guess in enumerate(guesses):
            crowd = np.unique(scenario.owner[guess.rows])
            scores[way, target] = (who in crowd) / len(crowd)
        used.update(names[fact] for fact in guesses[1].facts)
    return scenario.found_rows(
        "facts",
        f"{quoted(quasi)}{', and ' * bool(quasi)}her most telling {say_facts(knows)} among {quoted(names)}",
        rows,
        scores[1],
        **allowance(scenario, names[:knows]),
        figures={"facts": knows, "by_labels_alone": float(scores[0].mean()), "most_telling": dict(used.most_common())},
    )


def _guess(
    scenario: Scenario, rows: Ints, quasi: Sequence[str], names: Sequence[str], knows: int
) -> Iterator[tuple[int, tuple[_Guess, _Guess]]]:
    """For each target, the best guess by the labels of her facts alone, and with the rest of each row too."""
    every = Labels.of(scenario, names)
    likeness = Likeness(every)
    truths = np.column_stack([scenario.traits[name].truth[rows] for name in names])
    for targets, released, prior in weigh_classes(scenario, rows, quasi):
        labels = every.among(released)
        for target in targets:
            truth = truths[target]
            plain, sharp = [], []
            for known, weights in _list_telling(prior, labels.weigh(truth).take(labels.of_row), knows):
                crowd = released[weights >= _TIE * weights.max()]
                plain.append(_Guess(weights.max() / weights.sum(), known, crowd))
                lift = likeness.lift(crowd, known, truth)
                chance = plain[-1].chance * lift.max() / lift.mean()
                sharp.append(_Guess(chance, known, crowd[lift >= _TIE * lift.max()]))
            yield target, (max(plain, key=lambda guess: guess.chance), max(sharp, key=lambda guess: guess.chance))


def _list_telling(prior: Floats, fits: Floats, knows: int) -> list[tuple[tuple[int, ...], Floats]]:
    """The sets of up to `knows` facts that leave the fewest rows in effect, each with its weights on the rows."""
    found: dict[tuple[int, ...], Floats] = {(): prior}
    newest, squares = dict(found), fits * fits
    for _ in range(knows):
        sets, weights = list(newest), np.array(list(newest.values()))
        sums = (weights @ fits.T).astype(np.float64)
        sureness, newest = (weights * weights) @ squares.T / np.maximum(sums * sums, 1e-30), {}
        for at in np.argsort(-sureness, axis=None, kind="stable"):
            old, fact = divmod(int(at), len(fits))
            if len(newest) == _SETS_KEPT or not sums[old, fact]:
                break
            if fact not in sets[old]:
                newest[tuple(sorted((*sets[old], fact)))] = weights[old] * fits[fact]
        if not newest:
            break
        found |= newest
    return list(found.items())
