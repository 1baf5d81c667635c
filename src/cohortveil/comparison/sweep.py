"""Kar's choice of epsilon: the most useful one whose divergence lies between two limits."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cohortveil.comparison.results import Candidate, Design, Sweep, SweepPoint
from cohortveil.comparison.running import Trained
from cohortveil.comparison.study import Study
from cohortveil.dp import noise
from cohortveil.dp.unit import cap_rows
from cohortveil.utility.divergence import choose_most_useful, kl, smooth
from cohortveil.utility.trial import Trial


def sweep(study: Study, candidates: Sequence[Candidate], trained: Trained, design: Design | None) -> Sweep | None:
    """None where no epsilon was tried."""
    asked, watched, lead = study.table.plan.compare.sweep, study.watched, design.lead_model if design else ""
    before = smooth(watched.counts(study.sheet)) if watched else None
    points = [
        SweepPoint(
            each.name, each.method, each.epsilon, each.models.get(lead, {}), each.confusion.get(lead, []), each.shares
        )
        for each in candidates
        if each.data == "FA" and each.epsilon
    ]
    points += [_make_point(study, name, epsilon, trials) for (name, epsilon), trials in trained.items()]
    if not points:
        return None
    if not (asked and watched and before is not None):
        return Sweep(tuple(points))
    divergences = [kl(before, np.array(point.shares)) for point in points]
    scores = [point.scores[design.measure] if design else -far for point, far in zip(points, divergences, strict=True)]
    best = choose_most_useful(divergences, scores, asked.kl) if asked.kl else None
    return Sweep(
        points=tuple(replace(point, kl=divergence) for point, divergence in zip(points, divergences, strict=True)),
        subgroup=" and ".join(f"{name} {' or '.join(values)}" for name, values in asked.subgroup.items()) or "everyone",
        rows=int(watched.counts(study.sheet).sum()),
        column=asked.over,
        bands=watched.names,
        shares=tuple(before.tolist()),
        limits=asked.kl,
        chosen=None if best is None else points[best].name,
    )


def _make_point(study: Study, name: str, epsilon: float, trials: list[Trial]) -> SweepPoint:
    """A model has no rows to count, so its divergence is that of the subgroup's counts under the same epsilon."""
    scores, shares = [trial.scores["nn"] for trial in trials], []
    if study.watched:
        counts = study.watched.counts(study.sheet.take(cap_rows(study.sheet.person, 1)))
        shares = smooth(noise.laplace(1, epsilon)(counts)).tolist()
    means = {measure: float(np.mean([each.measures[measure] for each in scores])) for measure in scores[0].measures}
    confusion = np.mean([each.confusion for each in scores], axis=0).tolist()
    return SweepPoint(name, "dp-sgd", epsilon, means, confusion, tuple(shares))
