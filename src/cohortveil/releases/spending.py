"""Pays for a release from a ledger."""

from pathlib import Path
from typing import Any

from cohortveil.dp.ledger import Entry, Ledger, amount, fingerprint, require_epsilon
from cohortveil.methods import guarantee_of, method_of
from cohortveil.reading.literal import read_literal_text
from cohortveil.releases.results import Summary
from cohortveil.runtime import BadInput, Record
from cohortveil.spec import Plan, make_literal, resolve_roles, with_privacy
from cohortveil.spec.spec import Spec
from cohortveil.storage.files import PathLike


class Budget(Record):
    spec: Spec
    """With the epsilon that the release is to spend."""
    ledger: Ledger | None = None

    def pay(self, summary: Summary) -> tuple[str, ...]:
        """Call it once the release has passed its check, and before anyone can see it. Returns any notes."""
        if not self.ledger:
            return ()
        promise = summary.guarantee
        entry = Entry(
            what=f"release by {summary.method}",
            epsilon=amount(promise.epsilon or 0),
            delta=amount(promise.delta or 0),
            hides_presence=bool(promise.hides_presence),
            result=summary.sha256,
        )
        book = self.ledger.spend(entry)
        totals = f"The ledger has now spent ε = {float(book.spent()):g}, and has {float(book.remaining()):g} left."
        return (totals, *book.limits())


def budget_for(data: Any, spec: Spec, ledger: PathLike | None, epsilon: float | None) -> Budget:
    """Refuses, before any long work, a release that the ledger could not pay for."""
    if ledger is None:
        if epsilon is not None:
            raise BadInput("--epsilon is a share of a ledger.", remedy="Give --ledger too, or set epsilon in the spec.")
        return Budget(spec)
    if epsilon is not None:
        require_epsilon(epsilon)
    spending = spec if epsilon is None else with_privacy(spec, epsilon=float(epsilon))
    method_of(spec).accept(Plan.of(spending).first)
    plan = Plan.of(spec).only_table()
    text = read_literal_text(data, make_literal(plan))
    named = plan.model_copy(update={"roles": resolve_roles(plan, text.cells.columns, text.origin.name)})
    if not (guarantee := guarantee_of(named)).covers_file:
        raise plan.refuse(
            "method.name",
            f'the guarantee would be "{guarantee.kind}", which has no epsilon for the file, so no ledger can '
            "account for it.",
            "Choose synthetic, sample-k, or laplace with noise on every column. Or leave the ledger out.",
        )
    book = Ledger(Path(ledger), named, fingerprint(text.cells))
    book.require(Entry(what="", epsilon=amount(spending.privacy.epsilon or 0)))
    return Budget(spending, book)
