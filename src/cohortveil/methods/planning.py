"""Accepts a plan for a release. All that can be refused without the data is refused here."""

from cohortveil.methods import method_of
from cohortveil.methods.base import Options
from cohortveil.spec import FIRST, Plan, TablePlan
from cohortveil.spec.plan import LINKING_ACTIONS
from cohortveil.spec.spec import Spec

_ACROSS_TABLES = {
    *("preset", "k", "max_average_risk", "kappa", "max_suppression"),
    *("allow_linked_rows", "key_file", "max_shift_days", "delta", "max_rows_per_person"),
}
"""The keys of [privacy] that may stand with linked tables, as far as the method meets them."""
_IN_FIRST_TABLE = {"l", "l_kind", "c", "t", "t_distance", "e", "no_homogeneity"}
"""Those that also may, if no other table has a quasi-identifier or a sensitive column."""
_OF_PATIENTS = {*_IN_FIRST_TABLE, "knows", "max_overall_risk"}
"""Those that may in any case, once whole patients are protected."""
_ONE_TABLE = "Remove it, or join the tables into one and release that."
_WITH_FACTS = (
    "List under facts what someone could know in part. Whole patients are then protected, under this rule too."
)


def plan_release(spec: Spec) -> Plan:
    require_linkable(spec, plan := Plan.of(spec))
    return accept_plan(plan)


def accept_plan(plan: Plan) -> Plan:
    """The plan as its method settles it, if each table's method can enforce that table's rule."""
    options = {name: options_of(own) for name, own in plan.tables.items()}
    return plan.with_first(method_of(plan.first).settle(plan.first, options[FIRST]))


def options_of(plan: TablePlan) -> Options:
    """No method is run on a linked table that has no quasi-identifier."""
    method = method_of(plan)
    return method.accept(plan) if plan.name == FIRST or (plan.roles.quasi and not plan.whole_patients) else Options()


def require_linkable(spec: Spec, plan: Plan) -> None:
    """Refuses what linked tables could not honour."""
    if not plan.has_joins:
        return
    if spec.column(person := spec.roles.person or "").action not in LINKING_ACTIONS:
        raise spec.refuse(
            f"columns.{person}.action",
            "linked tables are joined by the person column, so it must be released.",
            'Give it action = "pseudonymize" or action = "code".',
        )
    spread = any(table.roles.quasi or table.roles.sensitive for table in spec.tables.values())
    allowed = _ACROSS_TABLES | (_OF_PATIENTS if plan.whole_patients else set() if spread else _IN_FIRST_TABLE)
    unmet = [f"privacy.{key}" for key in spec.privacy.model_dump(exclude_defaults=True) if key not in allowed]
    unmet += ["consent.partial"] if spec.consent and spec.consent.partial != "drop-person" else []
    for key in [*unmet, *(["consent.study"] if spec.consent and spec.consent.study else [])]:
        remedy = _WITH_FACTS if key.removeprefix("privacy.") in _OF_PATIENTS else _ONE_TABLE
        raise spec.refuse(key, "cannot be enforced across linked tables.", remedy)
    for own in plan.tables.values():
        _require_method(own)
    _require_one_action(plan)
    for name in (name for name, table in spec.tables.items() if table.method and plan.whole_patients):
        raise spec.refuse(f"tables.{name}.method", "whole patients are grouped once, by [method].", "Remove this.")
    for name in (name for name, table in spec.tables.items() if table.method and not table.roles.quasi):
        raise spec.refuse(f"tables.{name}.method", "needs a quasi-identifier.", "Give it one, or remove this.")


def _require_method(plan: TablePlan) -> None:
    method, options = method_of(plan), plan.method.model_extra or {}
    if not method.guarantee.spans_tables:
        raise plan.refuse(
            "method.name",
            f'the method "{method.name}" cannot keep its promise across linked tables.',
            "Choose one that forms classes of k, or join the tables into one and release that.",
        )
    if options.get("permute"):
        raise plan.refuse("method.permute", "can be undone by a join.", _ONE_TABLE)
    if plan.name != FIRST and "sample" in options:
        raise plan.refuse("method.sample", "is drawn once, for all tables.", "Move it to the first table's [method].")


def _require_one_action(plan: Plan) -> None:
    actions: dict[str, str | None] = {}
    for own in plan.tables.values():
        for key in own.join_keys:
            if actions.setdefault(key, own.column(key).action) != own.column(key).action:
                raise own.refuse(
                    f"columns.{key}.action",
                    "differs from that of an earlier table, so the two would not join.",
                    "Give the column one action in every table.",
                )
