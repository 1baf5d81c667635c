"""Differential privacy for the whole file: by noise on every cell, by synthesis, or by a secret sample."""

from collections.abc import Iterator, Mapping

from cohortveil.check.accounts import check_sample, price_marginals, within_budget
from cohortveil.check.results import Check
from cohortveil.folder.accounts import Accounts
from cohortveil.guarantees.base import Judged, WrittenTable
from cohortveil.guarantees.budget import PARTLY_NOISED, Budgeted, limits_of_epsilon, unit_of_account
from cohortveil.guarantees.results import Verdict
from cohortveil.risk.results import Assessment
from cohortveil.spec import ColumnSpec, TablePlan, released_columns


class DifferentialPrivacy(Budgeted):
    kind = "dp"
    formal = covers_file = True
    counts_apply = False
    hides_presence = True
    own_limits: tuple[str, ...] = ()
    headline = "The file keeps within its privacy budget, by the recorded noise."

    def judge(self, found: Judged) -> Verdict:
        plan, hidden = found.plan, self.hides_presence
        epsilon, delta, unit = plan.privacy.epsilon or 0, hidden * (plan.privacy.delta or 0.0), unit_of_account(plan)
        statement = f"The file is differentially private with ε = {epsilon:g} and δ = {delta:g}, over every column"
        whose = f"{unit} added or removed: it hides presence too" if hidden else f"the values of {unit} replaced"
        limits = (
            *self.own_limits,
            delta > 1e-5 and f"δ = {delta:g} is large: it is roughly each person's chance of no protection.",
            *limits_of_epsilon(plan),
            "Only share/ is covered. This report, the notes and the figures of risk and loss come from the real data.",
            not self.counts_apply and "Counts of classes say little here: noise and synthesis make rows unique.",
            "Each run spends ε again. Releases and queries about the same people add up, which a ledger keeps count "
            "of.",
        )
        return Verdict(
            self.kind, f"{statement}, for {whose}.", found.checks, tuple(x for x in limits if x), epsilon, delta, hidden
        )

    def describe_attacker(self, plan: TablePlan) -> Mapping[str, str]:
        return {
            "They know": "Anything at all from other sources, even every other patient's record.",
            "They want": f"To learn a patient's values{', or that she is in the data' * self.hides_presence}.",
            "They lack": "The random draws, the evidence and the steward's private files.",
        }

    def describe_threshold(self, plan: TablePlan, after: Assessment) -> str:
        return ""


class NoisedCells(DifferentialPrivacy):
    hides_presence = False
    own_limits = ("It hides values, not presence: the number of rows is exact, and each is a real patient's.",)
    fallback = PARTLY_NOISED

    def is_earned(self, plan: TablePlan) -> bool:
        noisable = (*plan.roles.quasi, *plan.roles.sensitive)
        return all(name in noisable and not plan.column(name).truthful for name in released_columns(plan))


class NoisedMarginals(DifferentialPrivacy):
    scheme = "marginals"
    synthetic = True

    def check_budget(self, table: WrittenTable, accounts: Accounts) -> Iterator[Check]:
        epsilon, delta = table.plan.privacy.epsilon or 0, table.plan.privacy.delta or 0
        words = f"The recorded noise on the tables and their choice costs at most ε = {epsilon:g} at δ = {delta:g}."
        yield within_budget("epsilon", epsilon, price_marginals(table.plan, accounts), words)


class SecretSample(DifferentialPrivacy):
    scheme = "sample"
    counts_apply = True
    own_limits = ("It holds only while the sample is secret, and private/ shows it.",)

    def list_noised(self, plan: TablePlan) -> tuple[str, ...]:
        """Every cell stays true, so a truthful column is covered too."""
        return (*plan.roles.quasi, *plan.roles.sensitive) if plan.privacy.epsilon else ()

    def plan_written(self, plan: TablePlan) -> TablePlan:
        """The sensitive columns hold bands, which are mere labels."""
        labels = {n: ColumnSpec(type="category", disclosing=plan.column(n).disclosing) for n in plan.roles.sensitive}
        return plan.with_columns(labels)

    def check_budget(self, table: WrittenTable, accounts: Accounts) -> Iterator[Check]:
        return check_sample(table.cells, table.plan, accounts)

    def most_rows(self, plan: TablePlan) -> int:
        return 1


NOISED_CELLS, NOISED_MARGINALS, SECRET_SAMPLE = NoisedCells(), NoisedMarginals(), SecretSample()
