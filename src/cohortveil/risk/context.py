"""Overall risk: the chance that someone tries, times the risk in the data."""

from cohortveil.cohort import Ints
from cohortveil.risk.results import ContextRisk
from cohortveil.spec.context import Context


def measure_context(context: Context, crowds: Ints, knows: int) -> ContextRisk:
    """`crowds` are each person's. In public the worst of them counts, and under an agreement their mean."""
    in_data = float((1 / crowds).max() if context.is_public else (1 / crowds).mean())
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
