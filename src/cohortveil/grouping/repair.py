"""Makes the rule true of a partition that was built without it, or with rows left over."""

import numpy as np

from cohortveil.cohort import Bools, Ints
from cohortveil.grouping.partition import SUPPRESSED, Groups
from cohortveil.grouping.points import Points
from cohortveil.grouping.rule import Rule
from cohortveil.grouping.tally import Tally, add, clear, passes
from cohortveil.runtime.jit import by_reference, inlined, kernel


def adopt(points: Points, groups: Groups) -> Groups:
    """Give each row that is in no group to the group whose loss it raises least."""
    if not groups.count:
        return Groups(np.zeros(len(groups.labels), np.int64))
    labels = groups.labels.copy()
    _adopt(points, points.centres(groups), groups.sizes.copy(), labels)
    return Groups(labels)


def dissolve_failing(points: Points, rule: Rule, groups: Groups) -> Groups:
    """Share each failing group's rows out among the passing ones, and merge any that this spoils."""
    passing = rule.passing(groups)
    if passing.any():
        groups = adopt(points, Groups.of(np.where(passing[groups.labels], groups.labels, SUPPRESSED)))
    return merge_failing(points, rule, groups)[0]


def merge_failing(points: Points, rule: Rule, groups: Groups) -> tuple[Groups, int]:
    """Merge each failing group with its nearest until it passes. Also returns how many failed.

    This ends with every group passing if the whole table does.
    """
    failing = ~rule.passing(groups)
    if not (failed := int(failing.sum())):
        return groups, 0
    owner, chain = np.arange(groups.count), np.full(groups.count, -1)
    _merge(
        points.centres(groups), groups.sizes.copy(), rule.tally(), groups.order, groups.starts, failing, owner, chain
    )
    return Groups.of(owner[groups.labels]), failed


@inlined
def _nearest_group(points: Points, at: int, size: int, centres: Points, sizes: Ints) -> int:
    """The group whose loss rises least when `size` rows at this point join it; -1 if all are empty."""
    best, least = -1, np.inf
    for group in range(len(sizes)):
        if sizes[group]:
            rise = 0.0
            for j in range(len(points.steps)):
                gap = points.numbers[at, j] - centres.numbers[group, j]
                rise += gap * gap
            rise *= size * sizes[group] / (size + sizes[group])
            for j in range(len(points.prices)):
                rise += points.prices[j] * min(size, sizes[group]) * (points.codes[at, j] != centres.codes[group, j])
            if rise < least:
                best, least = group, rise
    return best


@inlined
def _absorb(centres: Points, group: int, size: int, points: Points, at: int, joining: int) -> None:
    for j in range(len(points.steps)):
        centres.numbers[group, j] += (points.numbers[at, j] - centres.numbers[group, j]) * joining / (size + joining)
    for j in range(len(points.prices) if joining > size else 0):
        centres.codes[group, j] = points.codes[at, j]


@kernel
def _adopt(points: Points, centres: Points, sizes: Ints, labels: Ints) -> int:
    for row in range(len(labels)):
        if labels[row] < 0:
            group = labels[row] = _nearest_group(points, row, 1, centres, sizes)
            _absorb(centres, group, sizes[group], points, row, 1)
            sizes[group] += 1
    return 0


@kernel
def _merge(
    centres: Points, sizes: Ints, tally: Tally, order: Ints, starts: Ints, failing: Bools, owner: Ints, chain: Ints
) -> int:
    """`chain` links the original groups that now make up each group."""
    tally = by_reference(tally)
    for group in range(len(sizes)):
        if not failing[group] or not sizes[group]:
            continue
        size, joining, last = sizes[group], group, group
        sizes[group] = 0  # So that it is not its own nearest.
        clear(tally)
        while joining >= 0:
            while joining >= 0:
                for at in range(starts[joining], starts[joining + 1]):
                    add(tally, order[at], 1)
                owner[joining], last, joining = group, joining, chain[joining]
            if not passes(tally):
                joining = chain[last] = _nearest_group(centres, group, size, centres, sizes)
            if joining >= 0:
                _absorb(centres, group, size, centres, joining, sizes[joining])
                size, sizes[joining] = size + sizes[joining], 0
        sizes[group] = size
    return 0
