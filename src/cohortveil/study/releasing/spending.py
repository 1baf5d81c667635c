"""Pays for a release from a ledger."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cohortveil.core.accounts import literally
from cohortveil.core.errors import BadInput
from cohortveil.core.files import PathLike
from cohortveil.core.results import Summary
from cohortveil.core.roles import resolve_roles
from cohortveil.core.spec import Spec, locate, with_privacy
from cohortveil.dp.ledger import Entry, Ledger, amount, fingerprint, require_epsilon
from cohortveil.methods import method_of
from cohortveil.study.literal import literal_text


@dataclass(frozen=True)
class Budget:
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
    method = method_of(spec)
    method.accept(spending)
    text = literal_text(data, literally(spec))
    named = spec.model_copy(update={"roles": resolve_roles(spec, text.cells.columns, text.source.name)})
    if (kind := method.kind_under(named)) != "dp":
        raise BadInput(
            f'the guarantee would be "{kind}", which has no epsilon for the file, so no ledger can account for it.',
            where=locate(spec, "method.name"),
            remedy="Choose synthetic, sample-k, or laplace with noise on every column. Or leave the ledger out.",
        )
    book = Ledger(Path(ledger), named, fingerprint(text.cells))
    book.require(Entry(what="", epsilon=amount(spending.privacy.epsilon or 0)))
    return Budget(spending, book)
