"""The promise on whole patients, in words."""

from collections.abc import Iterator

from cohortveil.guarantees.attackers import say_curve, say_first_success
from cohortveil.risk.results import Assessment
from cohortveil.runtime import quoted
from cohortveil.spec import Plan, TablePlan
from cohortveil.spec.roles import list_knowable
from cohortveil.text.words import say_facts


def say_known(plan: TablePlan) -> str:
    """What the attacker knows beside a patient's quasi-identifiers."""
    where = "any table" if plan.join_keys else "any of her rows"
    return f"any {say_facts(plan.knows)} of hers, from {where}"


def state_whole(plan: Plan, after: Assessment) -> str:
    first = plan.first
    stopped = (
        f"Someone who knows a patient's quasi-identifiers and {say_known(first)}, cannot narrow her below "
        f"{first.privacy.k:,} {after.unit}. About how many rows she has counts as a fact."
    )
    return f"{stopped} {say_first_success(after, _list_uncovered(plan), first.knows)}"


def list_whole_limits(plan: Plan, after: Assessment) -> Iterator[str]:
    yield (
        "The promise does not cover which of a patient's facts share a row, their order, her exact number of rows, "
        "or what she lacks."
    )
    yield say_curve(after)
    yield "One fact can hint at another, and so be worth more than one. cohortveil attack measures how much."
    if uncovered := _list_uncovered(plan):
        yield f"Outside the promise, and taken to be unknown: {quoted(uncovered, len(uncovered))}."


def _list_uncovered(plan: Plan) -> list[str]:
    tables = plan.tables.values()
    return [own.qualify(name) for own in tables for name in list_knowable(own) if name not in own.roles.facts]
