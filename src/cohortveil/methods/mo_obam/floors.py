"""Solves the model with the number of clusters left free.

For a given least entropy, what remains is to lose least with every cluster at or above that floor. Merging two clusters
never lowers their least entropy, so that is a rule like k or l, which the default method's search can meet.
"""

from dataclasses import replace
from math import log

import numpy as np

from cohortveil.grouping import Groups
from cohortveil.grouping.anneal import Heat
from cohortveil.grouping.bisect import bisect
from cohortveil.grouping.improve import Search
from cohortveil.methods.mo_obam.model import least_entropy, squared_error

_FLOORS = (0, 0.2, 0.35, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
"""As shares of the whole table's entropy."""
_TRIAL = 0.15
"""The share of the work that goes into trying each floor."""
_PATIENCE = 2


def search_floors(search: Search, heat: Heat, rounds: int, diversity: float, rng: np.random.Generator) -> Groups:
    """Raises the floor until the objective has got worse twice, and then searches in full at the best."""
    points, rule = search.points, search.rule
    whole, spread = least_entropy(rule, Groups(np.zeros(len(search.point), np.int64))), squared_error(points) or 1
    tried: list[tuple[float, Search, Groups]] = []
    for share in _FLOORS if diversity and whole else _FLOORS[:1]:
        floored = replace(search, rule=replace(rule, limits=rule.limits._replace(entropy=share * whole * log(2))))
        trial = heat._replace(work=int(heat.work * _TRIAL))
        groups = floored.improve(bisect(points, floored.rule, rng), trial, 1, rng)
        tried.append(
            (squared_error(points, groups) / spread - diversity * least_entropy(rule, groups), floored, groups)
        )
        _, best, start = min(tried, key=lambda each: each[0])
        if all(each[1] is not best for each in tried[-_PATIENCE:]):
            break
    return best.improve(start, heat, rounds, rng)
