"""Overall risk: the chance that someone tries, times the risk in the data."""

import numpy as np

from cohortveil.cohort import Ints
from cohortveil.risk.results import ContextRisk
from cohortveil.spec.context import Context


def measure_context(context: Context, crowds: Ints, knows: int, people: Ints | None = None) -> ContextRisk:
    """`crowds` are each person's, or so many `people`'s. In public the worst counts, and otherwise their mean."""
    in_data = float((1 / crowds).max() if context.is_public else np.average(1 / crowds, weights=people))
    return ContextRisk(
        setting=context.setting,
        attempt=context.attempt,
        acquaintance=context.acquaintance,
        breach=context.breach,
        chance_of_attempt=context.chance_of_attempt,
        facts=knows,
        data_risk=in_data,
        overall_risk=context.chance_of_attempt * in_data,
    )
