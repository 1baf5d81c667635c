"""Refuses settings that this table and method would leave without effect."""

from typing import Any

from cohortveil.cohort import Table
from cohortveil.methods.base import ClassOptions, Method, Options


def require_something_to_act_on(table: Table, method: Method[Any], options: Options) -> None:
    """A setting with nothing to act on would hold emptily or be ignored, and either is false assurance."""
    plan, privacy = table.plan, table.plan.privacy
    sensitive = "a sensitive column"
    needs = {
        f"privacy.{key}": (sensitive, bool(table.sensitive))
        for key in ("l", "t", "no_homogeneity")
        if key in privacy.rules
    }
    if privacy.e is not None:
        needs["privacy.e"] = (f"{sensitive} of numbers", any(column.kind == "number" for column in table.sensitive))
    if privacy.knows:
        needs["privacy.knows"] = ("a column under facts", bool(table.facts))
    if privacy.nu is not None:
        needs["privacy.nu"] = ("a [task]", plan.task is not None)
    if privacy.key_file:
        keyed = any(column.action in ("pseudonymize", "shift") for column in plan.columns.values())
        needs["privacy.key_file"] = ("a column to pseudonymize or shift", keyed)
    if isinstance(options, ClassOptions) and options.permute:
        truthful = any(plan.column(name).truthful for name in plan.roles.sensitive)
        needs["method.permute"] = (f"{sensitive}, and none that is truthful", bool(table.sensitive) and not truthful)
    if table.facts:
        needs |= _list_needs_of_facts(table, options)
    for name, column in plan.columns.items():
        if column.pools_ends and name in plan.roles.quasi:
            key = "top" if column.top is not None else "bottom"
            needs[f"columns.{name}.{key}"] = ("a method that writes labels", method.writes_labels)
        if column.hierarchy == "age" and name in plan.roles.quasi and not method.guarantee.cuts_identifiers:
            needs[f"columns.{name}.hierarchy"] = ("a method that writes labels, to pool 90+", method.writes_labels)
        if column.is_cut:
            needs[f"columns.{name}.contains"] = ('the method "safe-harbor"', method.guarantee.cuts_identifiers)
    for key, (what, present) in needs.items():
        if not present:
            raise plan.refuse(key, f"needs {what}.", "Give it that, or remove this key.")


def _list_needs_of_facts(table: Table, options: Options) -> dict[str, tuple[str, bool]]:
    """Distinct l and `no_homogeneity` can be told from labels. The other rules on values need the values."""
    plan, privacy = table.plan, table.plan.privacy
    exact = ("sensitive columns that are not also facts", not plan.roles.sensitive_facts)
    needs = {f"privacy.{key}": exact for key in ("t", "e") if key in privacy.rules}
    if privacy.l_kind != "distinct":
        needs["privacy.l_kind"] = exact
    if isinstance(options, ClassOptions) and options.permute:
        diverse = privacy.l is not None or privacy.no_homogeneity
        if diverse or not exact[1]:
            needs["method.permute"] = (f"{exact[0]}, and with facts no l or no_homogeneity", False)
    for name in (name for name in plan.roles.facts if plan.column(name).truthful is False):
        needs[f"columns.{name}.truthful"] = (
            "a column that is no fact, as a fact's category is never made false",
            False,
        )
    return needs
