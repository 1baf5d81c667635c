"""Keeps facts as they were written, for a method that cannot protect them."""

from typing import TypeVar

from cohortveil.spec import ColumnSpec, Plan, Roles, TablePlan, with_privacy
from cohortveil.spec.roles import ROLES, SETTING_ROLES
from cohortveil.spec.spec import LinkedTable, Spec

T = TypeVar("T", Spec, LinkedTable, TablePlan)


def keep_facts(table: T) -> T:
    """A sensitive one stays sensitive."""
    roles: Roles = table.roles
    columns = dict(table.columns)
    kept: tuple[str, ...] = tuple(name for name in roles.facts if name not in roles.sensitive)
    for name in set(roles.facts) & columns.keys():
        role, settings = "keep" if name in kept else "sensitive", columns[name].model_dump(exclude_defaults=True)
        columns[name] = ColumnSpec(**{key: settings[key] for key in settings if role in SETTING_ROLES.get(key, ROLES)})
    return table.replace(roles=roles.replace(facts=(), keep=(*roles.keep, *kept)), columns=columns)


def keep_all_facts(spec: Spec) -> Spec:
    """In every table. Without its facts no method protects whole patients, so their rows are let link."""
    kept = keep_facts(spec).replace(tables={name: keep_facts(table) for name, table in spec.tables.items()})
    return with_privacy(kept, allow_linked_rows=True) if Plan.of(spec).whole_patients else kept
