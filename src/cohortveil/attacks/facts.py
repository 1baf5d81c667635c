"""The attacker who knows a patient's quasi-identifiers and her most telling facts.

She weighs each released row by how likely its labels are to hide what she knows. Which facts are the most telling, and
which rows she then names, is decided from the release alone. Her way of doing so is chosen on other targets.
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
_TIE = 1e-6
_TRUSTS = (0.0, 0.5, 1.0)
"""Naive Bayes counts alike hints twice. How far to believe it in choosing the facts depends on the table."""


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
    knows, scores, used = min(plan.knows or 1, len(names)), np.zeros((1 + len(_TRUSTS), len(rows))), Counter[str]()
    for done, (target, guesses) in enumerate(_guess(scenario, rows, quasi, names, knows)):
        announce("Attacking: facts", done, len(rows))
        who = scenario.people.table.person[rows[target]]
        for way, guess in enumerate(guesses):
            crowd = np.unique(scenario.owner[guess.rows])
            scores[way, target] = (who in crowd) / len(crowd)
        used.update(names[fact] for fact in guesses[0].facts)
    halves = np.array_split(scores, 2, axis=1)
    chosen = [own[other.sum(axis=1).argmax()] for own, other in zip(halves, halves[::-1], strict=True)]
    telling = f"the {say_facts(knows)} that would tell most of her, among {quoted(names)}"
    return scenario.found_rows(
        "facts",
        f"{quoted(quasi)}, and {telling}" if quasi else telling,
        rows,
        np.concatenate(chosen),
        **allowance(scenario, names[:knows]),
        figures={"facts": knows, "by_labels_alone": float(scores[0].mean()), "most_telling": dict(used.most_common())},
    )


def _guess(
    scenario: Scenario, rows: Ints, quasi: Sequence[str], names: Sequence[str], knows: int
) -> Iterator[tuple[int, list[_Guess]]]:
    """For each target, the best guess by her facts' labels alone; then by the whole rows, at each trust."""
    every = Labels.of(scenario, names)
    likeness = Likeness(every)
    truths = np.column_stack([scenario.traits[name].truth[rows] for name in names])
    for targets, released, prior in weigh_classes(scenario, rows, quasi):
        labels = every.among(released)
        for target in targets:
            truth = truths[target]
            found = []
            for known, weights in _list_telling(prior, labels.weigh(truth).take(labels.of_row), knows):
                chance, crowd = weights.max() / weights.sum(), released[weights >= (1 - _TIE) * weights.max()]
                logs = likeness.log_lift(crowd, known, truth)
                sharper = chance / np.exp(np.outer(_TRUSTS, logs)).mean(axis=1)
                found.append([_Guess(chance, known, crowd), *(_Guess(c, known, crowd[logs >= -_TIE]) for c in sharper)])
            yield target, [max(way, key=lambda guess: guess.chance) for way in zip(*found, strict=True)]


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
