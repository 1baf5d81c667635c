"""k-anonymity, with any of the rules on a class's sensitive values."""

from collections.abc import Iterator
from math import ceil

from cohortveil.guarantees.base import Guarantee, say_rows
from cohortveil.risk.results import Assessment
from cohortveil.runtime import quoted
from cohortveil.spec import TablePlan

_NAMED_COLUMNS = 3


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
        return (
            "Someone who knows only the quasi-identifiers of one row cannot narrow it below "
            f"{plan.privacy.k:,} {after.unit}."
        )

    def list_limits(self, plan: TablePlan, after: Assessment) -> Iterator[str]:
        if not plan.join_keys:  # What kept columns and shared values give away is said of the joined rows.
            yield say_kept_columns(after)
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
        if plan.privacy.t is not None and (
            ranked := [n for n in plan.roles.sensitive if plan.t_distance(n) == "ordered"]
        ):
            yield f"t takes near values of {quoted(ranked)} to be alike. For codes that is wrong: make them categories."
        if after.homogeneous and not plan.join_keys:
            yield (
                f"For {say_rows(after.homogeneous, after)}, the whole class shares a sensitive value, which is then "
                "disclosed without finding the row. Setting l = 2 or no_homogeneity = true prevents that."
            )

    def describe_threshold(self, plan: TablePlan, after: Assessment) -> str:
        k = plan.privacy.k or 1
        return (
            f"The threshold is k = {k:,}: each row must look like those of at least {k:,} {after.unit}, so "
            "that its quasi-identifiers leave an attacker at least that many to choose from."
        )


K_ANONYMITY = KAnonymity()


def say_kept_columns(found: Assessment) -> str:
    if not found.unique_with_column:
        return "k says nothing of kept columns; there are none here."
    telling = sorted(found.unique_with_column, key=lambda name: -found.unique_with_column[name])[:_NAMED_COLUMNS]
    telling = [name for name in telling if found.unique_with_column[name]]
    return (
        "k says nothing of kept columns, or of someone who knows a sensitive one. Together with the quasi-identifiers, "
        f"those single out {say_rows(found.unique_with_kept, found)}."
        f"{f' The most telling: {quoted(telling)}.' if telling else ''}"
    )
