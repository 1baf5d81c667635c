"""The promises that spend an epsilon on some of the columns, and what they share with differential privacy."""

from collections.abc import Iterator
from dataclasses import replace

from cohortveil.check.accounts import check_cap, count_unaccounted, price_cells, read_accounts, within_budget
from cohortveil.check.results import Check
from cohortveil.folder.accounts import Accounts
from cohortveil.guarantees.base import Guarantee, Judged, WrittenTable
from cohortveil.guarantees.k_anonymity import KAnonymity
from cohortveil.guarantees.noise import Noise
from cohortveil.guarantees.results import Verdict
from cohortveil.runtime import quoted
from cohortveil.spec import TablePlan, released_columns, rows_per_person

_WEAK_EPSILON = 10


class Budgeted(Guarantee):
    """Its noise is recorded in the accounts, which the checker prices."""

    scheme = "cells"

    def check(self, table: WrittenTable) -> Iterator[Check]:
        yield from super().check(table)
        plan, accounts = table.plan, read_accounts(table.read, self.scheme)
        noised = [name for name in plan.roles.sensitive if not plan.column(name).truthful]
        which, owed = ("released", table.cells.columns) if self.covers_file else ("noised", noised)
        faults = count_unaccounted(table.cells, plan, accounts, owed, plan.roles.quasi if self.forms_classes else ())
        words = f"Every {which} column is in the accounts, and its bounds or values come from the spec."
        yield within_budget("domains", 0, faults, words)
        if not faults:
            yield from self.check_budget(table, accounts)
            if table.people is not None and plan.roles.person:
                yield check_cap(table.people, self.most_rows(plan))

    def check_budget(self, table: WrittenTable, accounts: Accounts) -> Iterator[Check]:
        plan, epsilon = table.plan, table.plan.privacy.epsilon or 0
        words = f"The recorded noise on all the noised cells of {unit_of_account(plan)} costs at most ε = {epsilon:g}."
        rule = "epsilon" if self.covers_file else "conditional_epsilon"
        yield within_budget(rule, epsilon, price_cells(plan, accounts), words)

    def most_rows(self, plan: TablePlan) -> int:
        """Of one person."""
        return rows_per_person(plan)


class PartlyNoised(Budgeted, Noise):
    """What is left of differential privacy when a column is released without noise."""

    def check_budget(self, table: WrittenTable, accounts: Accounts) -> Iterator[Check]:
        words = "Those columns' recorded noise is as much as the spec asks for."
        yield within_budget("noise", table.plan.privacy.epsilon or 0, price_cells(table.plan, accounts), words)

    def judge(self, found: Judged) -> Verdict:
        verdict, noised = super().judge(found), found.accounts.columns if found.accounts else ()
        bare = quoted(name for name in released_columns(found.plan) if name not in noised)
        statement = (
            f"Noise was added to {quoted(noised)}, but not to {bare}. A column released without noise voids "
            "differential privacy, so no ε holds for the file."
        )
        remedy = "For a guarantee, leave those columns out, or list them under quasi or sensitive with a domain."
        return replace(verdict, statement=statement, limits=(remedy, *verdict.limits))


class NoisedClasses(Budgeted, KAnonymity):
    """k-anonymity, and an epsilon for the noised values given the rest of the file."""

    spans_tables = False

    def list_noised(self, plan: TablePlan) -> tuple[str, ...]:
        noise_first = (plan.method.model_extra or {}).get("order") == "noise-first"
        return tuple(name for name in super().list_noised(plan) if noise_first or name in plan.roles.sensitive)

    def judge(self, found: Judged) -> Verdict:
        verdict, epsilon = super().judge(found), found.plan.privacy.epsilon
        statement = (
            f"{verdict.statement} Given the rest of the file, the values of "
            f"{quoted(found.accounts.columns if found.accounts else ())} have ε = {epsilon:g} for "
            f"{unit_of_account(found.plan)}."
        )
        limits = (
            "That ε is not for the file: presence shows, and the other columns may predict what the noise hides.",
            "l, t and shared sensitive values are measured on the noised values, not the true ones.",
            *limits_of_epsilon(found.plan),
            *verdict.limits,
        )
        return replace(verdict, statement=statement, limits=limits, hides_presence=False, conditional_epsilon=epsilon)


PARTLY_NOISED, NOISED_CLASSES = PartlyNoised(), NoisedClasses()


def unit_of_account(plan: TablePlan) -> str:
    cap = rows_per_person(plan)
    return "one person" if plan.roles.person else "one row" if cap == 1 else f"any {cap:,} rows"


def limits_of_unit(plan: TablePlan) -> Iterator[str]:
    if not plan.roles.person:
        yield f"With no person column, ε covers {unit_of_account(plan)}. A patient with more is protected less."


def limits_of_epsilon(plan: TablePlan) -> Iterator[str]:
    yield from limits_of_unit(plan)
    if (epsilon := plan.privacy.epsilon or 0) > _WEAK_EPSILON:
        yield f"ε = {epsilon:g} promises little: an attacker's odds may grow over 20,000 times."
    yield "The spec is taken to be public. Bounds, values or settings that were picked from this table are not hidden."
