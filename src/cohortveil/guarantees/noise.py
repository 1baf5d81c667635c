"""Plain noise, which promises nothing."""

from collections.abc import Iterator

from cohortveil.guarantees.base import Guarantee, say_singled_out
from cohortveil.risk.results import Assessment
from cohortveil.spec import TablePlan


class Noise(Guarantee):
    kind = "noise"
    counts_apply = False

    def list_blurred(self, plan: TablePlan) -> tuple[str, ...]:
        ordered = (name for name in plan.roles.quasi if plan.column(name).type != "category")
        noised = self.list_noised(plan) or (name for name in ordered if not plan.column(name).truthful)
        return tuple(name for name in noised if name in plan.roles.quasi)

    def state(self, plan: TablePlan, after: Assessment) -> str:
        return "Some quasi-identifiers have noise added. That is not differential privacy, and no bound on risk."

    def list_limits(self, plan: TablePlan, after: Assessment) -> Iterator[str]:
        yield "The nearest row is often the right one. Noise makes rows unique, so counts of classes say little here."
        yield from say_singled_out(after)


PLAIN_NOISE = Noise()
