"""A toy promise: no quasi-identifier is shown at all."""

from cohortveil.check.results import at_most
from cohortveil.guarantees.base import Guarantee


class Blanked(Guarantee):
    kind = "blanked"
    formal = True

    def check(self, table):
        shown = sum((table.cells[name] != "*").sum() for name in table.plan.roles.quasi)
        yield at_most("stars", 0, shown, "Every quasi-identifier is a star.")

    def state(self, plan, after):
        return "The quasi-identifiers tell nothing."

    def list_limits(self, plan, after):
        yield "A toy protects no other column."
