"""Gives rows their own values back wherever no other row needs them."""

import numpy as np

from cohortveil.cohort import Ints
from cohortveil.grouping.partition import Groups
from cohortveil.grouping.rule import Rule


def restore_classes(rule: Rule, classes: Ints, groups: Groups) -> Groups:
    """Undo each group that only holds rows whose input `classes` can do without it. All groups must pass.

    A group stays if one of its rows is of a class that fails the rule, or fails without the rows that it has lent.
    """
    needed = np.zeros(groups.count, bool)
    free = np.arange(len(classes))
    while len(free):
        own = Groups.of(classes[free])
        failing = ~rule.take(free).passing(own)[own.labels]
        if not failing.any():
            break
        needed[groups.labels[free[failing]]] = True
        free = free[~needed[groups.labels[free]]]
    return Groups.of(np.where(needed[groups.labels], groups.labels, groups.count + classes))
