"""Attacks on whether someone is in the file, and on whether two records of her belong together."""

from collections.abc import Sequence

import numpy as np

from cohortveil.attacks.linkage import only_known, with_kept
from cohortveil.attacks.results import Attack
from cohortveil.attacks.scenario import DoesNotApply, Scenario
from cohortveil.cohort import Floats

_FALSE_POSITIVES = 0.01


def membership(scenario: Scenario) -> Attack:
    return _membership(scenario, "membership", only_known(scenario))


def membership_kept(scenario: Scenario) -> Attack:
    return _membership(scenario, "membership_kept", with_kept(scenario))


def _membership(scenario: Scenario, name: str, names: Sequence[str]) -> Attack:
    """The nearer half of all targets are called members. The cut never looks at who is one, so it adds no bias.

    Those who tie at the cut share what is left of that half. To call them all would leave the control few failures,
    and an attack that is hardly better than a guess would turn nearly all of those.
    """
    distance = scenario.near_trial(names).distance.round(12)
    return scenario.tried(name, names, call_nearer_half(distance), figures=roc(*np.split(distance, 2)))


def call_nearer_half(distance: Floats) -> Floats:
    _, rank, counts = np.unique(distance, return_inverse=True, return_counts=True)
    return np.clip((len(distance) / 2 - (np.cumsum(counts) - counts)) / counts, 0, 1)[rank]


def roc(members: Floats, others: Floats) -> dict[str, float]:
    """Of calling the nearest people members, with ties broken at random."""
    cuts = np.unique(np.append(members, others))
    true, false = (np.append(0, np.searchsorted(np.sort(of), cuts, "right") / len(of)) for of in (members, others))
    return {
        "auroc": float(np.trapezoid(true, false)),
        "true_positives_at_1_percent": float(np.interp(_FALSE_POSITIVES, false, true)),
    }


def linkability(scenario: Scenario, halves: tuple[Sequence[str], Sequence[str]] | None = None) -> Attack:
    """Succeeds when some released row is among the nearest for both halves. By default, columns are dealt in turn."""
    one, other = halves or (scenario.shown[::2], scenario.shown[1::2])
    if not other:
        raise DoesNotApply("There is only one column to know.")
    left, right = scenario.near_trial(one), scenario.near_trial(other)
    marked, linked = np.zeros(scenario.released.height, bool), np.zeros(len(scenario.trial))
    for target, (mine, theirs) in enumerate(zip(left.crowd, right.crowd, strict=True)):
        marked[left.crowds[mine]] = True
        linked[target] = marked[right.crowds[theirs]].any()
        marked[left.crowds[mine]] = False
    knows = f"one record with {scenario.knowing(one)}, and another with {scenario.knowing(other)}"
    return scenario.tried("linkability", [*one, *other], linked, knows=knows)
