"""k-anonymity, over the quasi-identifiers and any few facts, with any of the rules on sensitive values."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from math import ceil

from cohortveil.check.results import Check
from cohortveil.guarantees.attackers import say_curve, say_first_success, say_people
from cohortveil.guarantees.base import Guarantee, Judged, WrittenTable, say_rows
from cohortveil.guarantees.patients import say_known
from cohortveil.guarantees.results import Verdict
from cohortveil.risk.results import Assessment
from cohortveil.runtime import quoted
from cohortveil.spec import ColumnSpec, TablePlan
from cohortveil.spec.roles import list_knowable
from cohortveil.text.notation import ANY
from cohortveil.text.words import say_facts


class KAnonymity(Guarantee):
    kind = "k-anonymity"
    formal = forms_classes = spans_tables = True
    attacker_note = ""

    def protects(self, plan: TablePlan) -> bool:
        return (plan.privacy.k or 1) > 1

    def list_blurred(self, plan: TablePlan) -> tuple[str, ...]:
        return plan.roles.quasi

    def state(self, plan: TablePlan, after: Assessment) -> str:
        if not self.protects(plan):
            return "With k = 1, the quasi-identifiers hide nobody."
        known = f"the quasi-identifiers and any {say_facts(plan.knows)}" if plan.knows else "only the quasi-identifiers"
        stopped = f"Someone who knows {known} of one row cannot narrow it below {plan.privacy.k:,} {after.unit}."
        beyond = [say_first_success(after, _list_uncovered(plan), plan.knows)] if after.exposed_by else []
        return " ".join([stopped, *beyond])

    def plan_written(self, plan: TablePlan) -> TablePlan:
        """A sensitive fact holds mere labels. Listing one keeps any two from being read as one value's spellings."""
        labels = ColumnSpec(type="category", values=(ANY,))
        hidden = plan.roles.sensitive_facts
        return plan.with_columns({name: labels.replace(disclosing=plan.column(name).disclosing) for name in hidden})

    def check(self, table: WrittenTable) -> Iterator[Check]:
        """Beside a sensitive fact only the rules on crowds can be set, and a class is one of those."""
        return iter(()) if table.plan.roles.sensitive_facts else super().check(table)

    def judge(self, found: Judged) -> Verdict:
        verdict = super().judge(found)
        if not found.homogeneous:
            return verdict
        shared = (
            f"For {say_people(found.homogeneous, found.after)}, a crowd shares one sensitive value, which is then "
            "disclosed without finding the row. Setting l = 2 or no_homogeneity = true prevents that."
        )
        return replace(verdict, limits=(shared, *verdict.limits))

    def describe_attacker(self, plan: TablePlan) -> Mapping[str, str]:
        if not plan.knows:
            return super().describe_attacker(plan)
        facts = say_known(plan) if plan.whole_patients else f"any {say_facts(plan.knows)} from one of her rows"
        return {
            **super().describe_attacker(plan),
            "They know": f"That a patient is in the data, her quasi-identifiers, and {facts}, as a neighbour or an "
            "employer might.",
            "They lack": "Further facts, the columns that the rule does not cover, any other release about her, the "
            "evidence and the steward's private files.",
        }

    def list_limits(self, plan: TablePlan, after: Assessment) -> Iterator[str]:
        if plan.privacy.t is not None and (
            ranked := [n for n in plan.roles.sensitive if plan.t_distance(n) == "ordered"]
        ):
            yield f"t takes near values of {quoted(ranked)} to be alike. For codes that is wrong: make them categories."
        if plan.whole_patients:  # The rest is said of all the tables together.
            return
        if not plan.join_keys:  # What kept columns and shared values give away is said of the joined rows.
            outside = "k says nothing of kept columns, or of someone who knows a sensitive one. "
            yield outside * bool(after.exposed_by and not plan.knows) + say_curve(after)
        if plan.roles.facts[plan.knows :]:
            yield "One fact can hint at another, and so be worth more than one. cohortveil attack measures how much."
        if plan.knows and (uncovered := _list_uncovered(plan)):
            yield f"Released as they are, and taken to be unknown: {quoted(uncovered, len(uncovered))}."
        if not plan.roles.person:
            yield (
                "k protects one row at a time, and counts rows: with no person column, a class could be one patient's."
            )
        else:
            yield (
                "k protects one row at a time. Someone who can link a person's rows sees a history, and most are "
                "unique."
            )
            if after.largest_share * (plan.privacy.k or 1) > 1 + 1e-9:
                yield (
                    f"One person holds up to {ceil(10 * after.largest_share) * 10}% of the rows of some class, so her "
                    "row is easier to guess than k suggests, and she may supply much of the class's diversity."
                )
        if after.homogeneous and not plan.join_keys and not plan.knows:
            yield (
                f"For {say_rows(after.homogeneous, after)}, the whole class shares a sensitive value, which is then "
                "disclosed without finding the row. Setting l = 2 or no_homogeneity = true prevents that."
            )

    def describe_threshold(self, plan: TablePlan, after: Assessment) -> str:
        k = plan.privacy.k or 1
        if plan.whole_patients:
            return (
                f"The threshold is k = {k:,}: at least {k:,} {after.unit} must share each patient's quasi-identifiers "
                f"and {say_known(plan)}."
            )
        facts = f" and any {say_facts(plan.knows)} of it" * bool(plan.knows)
        return (
            f"The threshold is k = {k:,}: each row must look like those of at least {k:,} {after.unit}, so "
            f"that its quasi-identifiers{facts} leave an attacker at least that many to choose from."
        )


K_ANONYMITY = KAnonymity()


def _list_uncovered(plan: TablePlan) -> list[str]:
    return [name for name in list_knowable(plan) if name not in plan.roles.facts]
