"""`max_overall_risk`, met by raising k."""

from dataclasses import replace
from math import ceil
from typing import Any

import numpy as np

from cohortveil.cohort import Table
from cohortveil.grouping import Recoding, written_classes
from cohortveil.methods.base import Method, Options, Randomness, with_least_k
from cohortveil.risk.context import measure_context
from cohortveil.risk.crowds import Units
from cohortveil.runtime import RuleNotMet
from cohortveil.spec import with_privacy


def within_overall_risk(method: Method[Any]) -> Method[Any]:
    """The method, run with the least k found to keep the risk in its context under the limit."""

    def run(table: Table, options: Options, randomness: Randomness) -> Recoding:
        limit, context = table.plan.privacy.max_overall_risk, table.plan.context
        if not limit or not context:
            return method.run(table, options, randomness)

        def passes(found: Recoding) -> bool:
            rows = np.flatnonzero(found.groups.kept)
            labels = (found.columns[name] for name in table.plan.roles.facts)
            facts = [each.shown[rows] for each in labels]
            units = Units.of(written_classes(table, found).labels[rows], table.person[rows])
            crowds = units.find_crowds([units.own(codes) for codes in facts], table.plan.knows)
            return measure_context(context, crowds, table.plan.knows).overall_risk <= limit + 1e-12

        enough = min(ceil(context.chance_of_attempt / limit - 1e-9), table.people)
        if context.is_public:  # Every crowd must then be that large.
            table = replace(table, plan=with_privacy(table.plan, k=max(enough, table.plan.privacy.k or 1)))
        found, met = with_least_k(table, lambda at: method.run(at, options, randomness), passes, enough, doubling=False)
        if not met:
            raise RuleNotMet(
                f"Even as one class, the table has an overall risk above {limit:g}.",
                remedy="Add patients, or raise max_overall_risk.",
            )
        return found

    return replace(method, run=run)
