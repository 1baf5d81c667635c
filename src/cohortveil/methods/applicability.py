"""Refuses settings that this table and method would leave without effect."""

from collections.abc import Sequence
from typing import Any

from cohortveil.cohort import Cohort, Table
from cohortveil.methods import method_of
from cohortveil.methods.base import ClassOptions, Method, Options
from cohortveil.methods.planning import options_of
from cohortveil.runtime import RuleNotMet, quoted
from cohortveil.spec import FIRST


def require_something_in_cohort(cohort: Cohort) -> None:
    tables = list(cohort.tables.values())
    for table in tables:
        others = tables if cohort.plan.whole_patients else ()
        require_something_to_act_on(
            table, method_of(table.plan), options_of(table.plan), others, cohort.plan.time_action
        )
    if cohort.plan.whole_patients:
        _require_whole(cohort)


def _require_whole(cohort: Cohort) -> None:
    plan = cohort.first.plan
    if plan.privacy.max_population_risk:
        raise plan.refuse(
            "privacy.max_population_risk", "is measured on rows, and not on whole patients.", "Use max_overall_risk."
        )
    globbed = [table.plan.qualify(name) for table in cohort.tables.values() for name in table.kept_by_glob]
    if globbed and plan.links_people and not plan.privacy.allow_linked_rows:
        raise RuleNotMet(
            f"Nothing was released: a pattern keeps {quoted(globbed)} as written, in all of a patient's linked rows.",
            remedy="Put them under facts, or keep each by name. allow_linked_rows = true accepts them as they are.",
        )


def require_something_to_act_on(
    table: Table, method: Method[Any], options: Options, cohort: Sequence[Table] = (), time_action: str | None = None
) -> None:
    """A setting with nothing to act on would hold emptily or be ignored, and either is false assurance.

    A rule on whole patients may act on any table of their `cohort`.
    """
    plan, privacy = table.plan, table.plan.privacy
    sensitive, secrets = "a sensitive column", [column for each in cohort or [table] for column in each.sensitive]
    needs = {
        f"privacy.{key}": (sensitive, bool(secrets)) for key in ("l", "t", "no_homogeneity") if key in privacy.rules
    }
    if privacy.e is not None:
        needs["privacy.e"] = (f"{sensitive} of numbers", any(column.kind == "number" for column in secrets))
    if privacy.knows:
        needs["privacy.knows"] = ("a column under facts", plan.has_facts)
    if privacy.nu is not None:
        needs["privacy.nu"] = ("a [task]", plan.task is not None)
    if privacy.key_file and plan.name == FIRST:
        keyed = time_action == "shift" or any(column.action == "pseudonymize" for column in plan.columns.values())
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
