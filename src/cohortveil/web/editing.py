"""Changes to a spec, one decision at a time. Each gives a new, checked spec."""

import tomllib
from collections.abc import Iterable, Sequence
from typing import Any

from cohortveil.methods import method_named
from cohortveil.runtime import BadInput
from cohortveil.spec import locate
from cohortveil.spec.roles import ROLES, SETTING_ROLES
from cohortveil.spec.spec import Spec
from cohortveil.text.mask import SMALL_GROUP

_STARTING = {"k": SMALL_GROUP, "l": 2, "epsilon": 1.0, "max_rows_per_person": 1}
_ACTION = ("action", "show_first", "show_last", "pool_below")


def values_of(spec: Spec) -> dict[str, Any]:
    return tomllib.loads(spec.to_toml())


def with_values(spec: Spec, changes: Iterable[tuple[Sequence[str], Any]]) -> Spec:
    """Each change is the keys that lead to a setting, and its new value. None removes the setting."""
    values = values_of(spec)
    for (*tables, key), value in changes:
        table = values
        for name in tables:
            table = table.setdefault(name, {})
        if value is None:
            table.pop(key, None)
        else:
            table[key] = value
    return Spec.from_dict(values)


def with_role(spec: Spec, names: Sequence[str], role: str, also_fact: bool = False) -> Spec:
    """The columns lose the settings that their new role cannot use. A replaced person column is left out."""
    given = {role, "facts"} if also_fact and role == "sensitive" else {role}
    if role not in ROLES or (role == "person" and len(names) != 1):
        raise BadInput(
            "That role cannot be given.", remedy=f"Choose from {', '.join(ROLES)}; one column is the person."
        )
    if role == "person" and spec.roles.person:
        spec = with_role(spec, [spec.roles.person], "identifier")
    values = values_of(spec)
    roles, person = values["roles"], spec.roles.person
    for other in set(ROLES) - {"person"}:
        roles[other] = [name for name in roles.get(other, ()) if name not in names]
    if role == "person":
        roles["person"] = names[0]
    else:
        roles |= {each: [*roles[each], *names] for each in given}
        roles["person"] = None if person in names else person
    for name in set(names) & values.get("columns", {}).keys():
        settings = values["columns"][name]
        # An action lets an identifier into the release, so none follows a column into another role.
        # But dates that were moved as facts must not turn into true ones unasked.
        lost = () if role == "keep" and name in spec.roles.facts and spec.columns[name].is_dated else _ACTION
        values["columns"][name] = {
            key: settings[key] for key in settings if key not in lost and given & {*SETTING_ROLES.get(key, ROLES)}
        }
    if not roles["facts"]:
        for table in ("privacy", "compare"):
            values.get(table, {}).pop("knows", None)
        if spec.roles.facts and not (spec.tables or spec.privacy.allow_linked_rows):
            values.get("columns", {}).get(person, {}).pop("action", None)  # Only the facts' promise covered the link.
    return Spec.from_dict(values)


def with_method(spec: Spec, name: str) -> tuple[Spec, list[str]]:
    """The spec under another method, and the settings that had to go. The steward must be told of those."""
    method, values = method_named(name, locate(spec, "method.name")), values_of(spec)
    unmet = method.unmet(spec)
    if "facts" in unmet:
        raise BadInput(
            f'The method "{name}" cannot protect facts.', remedy="Choose another, or first give the facts another role."
        )
    needed = [method.needs, method.needs_too]
    needed += ["max_rows_per_person"] if spec.roles.person and "epsilon" in method.meets else []
    values["privacy"] = {key: _STARTING[key] for key in needed if key in _STARTING} | spec.privacy.values_without(unmet)
    options = spec.method.model_extra or {}
    values["method"] = {"name": name} | {key: options[key] for key in options if key in method.options.model_fields}
    return Spec.from_dict(values), [*unmet, *(key for key in options if key not in values["method"])]
