"""What must stay the same, and what must hold, for one release to continue another."""

from collections.abc import Iterator

from cohortveil.guarantees.k_anonymity import K_ANONYMITY
from cohortveil.methods import guarantee_of
from cohortveil.spec import FIRST, Plan, TablePlan
from cohortveil.spec.plan import is_seen_whole


def list_obstacles(plan: TablePlan) -> Iterator[str]:
    if plan.column(plan.roles.person or "").action != "pseudonymize":
        yield "its patients have no pseudonym by which to know them again"
    if guarantee_of(plan) is not K_ANONYMITY:
        yield f'the method "{plan.method.name}" promises nothing of several releases'
    if (options := plan.method.model_extra or {}).get("sample", 1) < 1 or options.get("permute"):
        yield "a new sample or shuffle would give away what the last one hid"
    if plan.roles.facts and not (plan.whole_patients or is_seen_whole(plan)):
        yield "allow_linked_rows leaves a patient's facts unprotected across her rows"
    if plan.privacy.max_population_risk:
        yield "max_population_risk is not kept over a series"


def list_breaks(old: Plan, new: Plan) -> Iterator[tuple[str, str]]:
    """Each key of the spec that has changed too much, and how."""
    yield from (("roles", what) for what in list_obstacles(new.first))
    if old.tables.keys() != new.tables.keys():
        yield "tables", "they are not the earlier release's"
    for name, now in new.tables.items():
        then, within = old.tables[name], f"tables.{name}." * (name != FIRST)
        for role in ("quasi", "facts"):
            if {*getattr(then.roles, role)} != {*getattr(now.roles, role)}:
                yield f"{within}roles.{role}", "other columns are listed"
        if {*then.list_facts()} != {*now.list_facts()}:
            yield f"{within}columns", "other facts go with each other"
        for column in {*then.dates, *now.dates} & {*then.roles.shared} & {*now.roles.shared}:
            if then.column(column).action != now.column(column).action:
                yield f"{within}columns.{column}.action", "it has changed"
    before, privacy = old.first.privacy, new.first.privacy
    if (old.time_action, old.anchor) != (new.time_action, new.anchor):
        yield "time", "the dates are treated otherwise"
    if new.time_action == "shift" and before.max_shift_days != privacy.max_shift_days:
        yield "privacy.max_shift_days", "every patient would get a second shift"
    if (privacy.k or 1) > (before.k or 1) or old.first.knows != new.first.knows:
        yield "privacy", "k is larger, or knows is another"
