"""Changes to a spec, one decision at a time. Each gives a new, checked spec, and shelves what no longer applies."""

import tomllib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from cohortveil.methods import METHODS, method_named
from cohortveil.runtime import BadInput
from cohortveil.spec import FIRST, Plan, Privacy, TablePlan, locate
from cohortveil.spec.context import USUAL_BREACH
from cohortveil.spec.plan import LINKING_ACTIONS
from cohortveil.spec.roles import ROLES, SETTING_ROLES
from cohortveil.spec.spec import Spec
from cohortveil.spec.thresholds import PRESETS
from cohortveil.spec.time import TIME_ACTIONS
from cohortveil.text.mask import SMALL_GROUP
from cohortveil.web.project import Json, Shelf

_STARTING = {"k": SMALL_GROUP, "l": 2, "epsilon": 1.0, "max_rows_per_person": 1}
_ACTION = ("action", "show_first", "show_last", "pool_below", "key", "per_person", "required")
_COMPOUND = {"both": {"sensitive", "facts"}, "key": {"identifier"}}
_TIME = {"days": ("anchor", "first_day"), "shift": ("anchor", "start", "end"), None: ()}
_QUICK_MODELS = 2


def values_of(spec: Spec) -> Json:
    return tomllib.loads(spec.to_toml())


def within(table: str) -> tuple[str, ...]:
    return () if table == FIRST else ("tables", table)


def _part(values: Json, *keys: str) -> Json:
    for key in keys:
        values = values.setdefault(key, {})
    return values


def with_values(spec: Spec, changes: Iterable[tuple[Sequence[str], Any]]) -> Spec:
    """Each change is the keys that lead to a setting, and its new value. None removes the setting."""
    values = values_of(spec)
    for (*tables, key), value in changes:
        if value is None:
            _part(values, *tables).pop(key, None)
        else:
            _part(values, *tables)[key] = value
    return Spec.from_dict(values)


def with_role(spec: Spec, names: Sequence[str], role: str, shelf: Shelf, table: str = FIRST) -> Spec:
    """`role` may also be "both" or "key". A replaced person column is left out."""
    given, plan = _COMPOUND.get(role, {role}), Plan.of(spec)
    person = plan.tables[table].roles.person
    if not given <= {*ROLES} or (role == "person" and len(names) != 1):
        raise BadInput("That role cannot be given.", remedy="One column at most is the patient number.")
    if spec.tables and person in names and role != "person":
        raise BadInput("This column joins the tables.", remedy="First make another column the patient number.")
    values = values_of(spec)
    own, linked = _part(values, *within(table)), plan.tables[table].links_people
    if role == "person" and person and person not in names:
        _assign(own, person, {"identifier"}, None, shelf, table)
    for name in names:
        settings = shelf.get(("column", table, name), {}) | _part(own, "columns", name)
        action = settings.get("action")
        if role == "key" or (role == "person" and linked and table == FIRST):
            action = action if action in LINKING_ACTIONS else "pseudonymize"
        elif action in TIME_ACTIONS or (settings.get("type") == "date" and role != "quasi"):
            action = plan.time_action or action  # Dates that were moved must not turn into true ones unasked.
            if action and role == "sensitive":
                raise BadInput("Its true dates would be released.", remedy="Choose “Sensitive, and a fact”.")
        else:
            action = action if action in ("pool", "blank") else None  # No other follows a column into another role.
        _assign(own, name, given, action, shelf, table)
    if role in ("identifier", "key", "person") and "task" in values:
        gone = {*names, *(f"{table}.{name}" for name in names)}
        values["task"]["exclude"] = [name for name in values["task"].get("exclude", ()) if name not in gone]
    _follow_facts(values, spec, shelf)
    return Spec.from_dict(values)


def _assign(own: Json, name: str, given: set[str], action: str | None, shelf: Shelf, table: str) -> None:
    roles, columns = own["roles"], _part(own, "columns")
    for role in set(ROLES) - {"person"}:
        roles[role] = [*(each for each in roles.get(role, ()) if each != name), *[name] * (role in given)]
    if "person" in given or roles.get("person") == name:
        roles["person"] = name if "person" in given else None
    every = shelf.get(("column", table, name), {}) | columns.get(name, {})
    kept = {key: value for key, value in every.items() if given & {*SETTING_ROLES.get(key, ROLES)}}
    action = action if action and given & {*SETTING_ROLES[action]} else None
    if action != every.get("action"):
        kept = {key: kept[key] for key in kept if key not in _ACTION} | ({"action": action} if action else {})
    columns[name], shelf["column", table, name] = kept, {key: every[key] for key in every if key not in kept}
    for other in columns.values():
        if other.get("goes_with") == name and "facts" not in given:
            del other["goes_with"]


def _follow_facts(values: Json, before: Spec, shelf: Shelf) -> None:
    """Some settings go with the last fact. Only the facts' promise covers the link that a pseudonym makes."""
    places: list[tuple[str, ...]] = [("privacy", "knows"), ("compare", "knows")]
    if (person := values["roles"].get("person")) and not (before.tables or before.privacy.allow_linked_rows):
        places.append(("columns", person, "action"))
    has_facts = any(own["roles"].get("facts") for own in (values, *values.get("tables", {}).values()))
    for *keys, key in places if has_facts != before.has_facts else ():
        if not has_facts:
            shelf[("facts", *keys, key)] = _part(values, *keys).pop(key, None)
        elif (shelved := shelf.pop(("facts", *keys, key), None)) is not None:
            _part(values, *keys)[key] = shelved


def with_dates(spec: Spec, action: str | None, plans: Mapping[str, TablePlan], shelf: Shelf) -> Spec:
    """All of a patient's dates are treated alike. With no action they stay on the calendar."""
    values = values_of(spec)
    for table, plan in plans.items():
        if action != "days" and any(
            plan.column(name).action == "days" and plan.column(name).copy_of for name in plan.dates
        ):
            raise BadInput("The standard that this extract follows has study days, which cannot hold dates.")
        dates = [name for name in (*plan.roles.facts, *plan.roles.keep) if plan.column(name).kind == "date"]
        for name in {*dates, *plan.dates}:
            settings = _part(values, *within(table), "columns", name)
            settings |= {"type": "date", "action": action, "required": bool(action and settings.get("required"))}
    for shelved in (each for key, each in shelf.items() if key[0] == "column" and each.get("action") in TIME_ACTIONS):
        shelved["action"] = action
    time = shelf[("time",)] = shelf.get(("time",), {}) | values.get("time", {})
    return Spec.from_dict(values | {"time": {key: time[key] for key in _TIME[action] if key in time}})


def with_method(spec: Spec, name: str, shelf: Shelf) -> tuple[Spec, list[str]]:
    """The spec under another method, and the rules that had to go. The steward must be told of those."""
    method, values = method_named(name, locate(spec, "method.name")), values_of(spec)
    if "facts" in method.unmet(spec):
        raise BadInput("That method cannot protect facts.", remedy="Choose another, or first give them another role.")
    every = shelf.get(("privacy",), {}) | values.get("privacy", {})
    if spec.context is None:
        every.pop("max_overall_risk", None)
    privacy = Privacy.model_validate(every)
    kept = privacy.values_without(method.unmet(spec.replace(privacy=privacy)))
    needed = [method.needs, method.needs_too]
    needed += ["max_rows_per_person"] if spec.roles.person and "epsilon" in method.meets else []
    values["privacy"] = {key: _STARTING[key] for key in needed if key in _STARTING} | kept
    shelf[("privacy",)] = {key: every[key] for key in every if key not in kept}
    options = shelf["method", spec.method.name] = spec.method.model_extra or {}
    shared = {key: options[key] for key in options if key in method.options.model_fields}
    values["method"] = {"name": name} | shelf.get(("method", name), {}) | shared
    return Spec.from_dict(values), [*method.unmet(spec), *(key for key in options if key not in shared)]


def with_context(spec: Spec, setting: str | None, shelf: Shelf) -> Spec:
    """An agreement starts from certainty, as its chances are the steward's to judge. A public file raises the rule."""
    values = values_of(spec)
    privacy, public = _part(values, "privacy"), PRESETS["public"]
    context = shelf[("context",)] = shelf.get(("context",), {}) | values.pop("context", {})
    limit = privacy.pop("max_overall_risk", None) or shelf.pop(("overall",), None)
    if setting == "agreement":
        if not spec.release.reason and context.get("breach", USUAL_BREACH) < USUAL_BREACH:
            del context["breach"]
        values["context"] = {"attempt": 1.0, "prevalence": 1.0} | context | {"setting": setting}
    elif setting:
        values["context"] = {"setting": setting}
        for rule in (rule for rule in (privacy, shelf.get(("privacy",), {})) if "k" in rule):
            rule["k"] = max(public.k, rule["k"])
        privacy |= {"knows": max(public.knows, spec.knows)} if spec.knows else {}
    if setting and limit and spec.privacy.k:
        privacy["max_overall_risk"] = limit
    else:
        shelf[("overall",)] = limit
    return Spec.from_dict(values)


def with_outcome(spec: Spec, target: str | None, shelf: Shelf) -> Spec:
    """The predictors that were left out stay out. What is about one outcome is shelved under its name."""
    values = values_of(spec)
    if task := values.pop("task", None):
        shelf[("exclude",)], shelf["task", task["target"]] = task.pop("exclude", ()), task
    if target:
        values["task"] = shelf.get(("task", target), {"target": target}) | {"exclude": shelf.get(("exclude",), ())}
    return Spec.from_dict(values)


def with_grid(spec: Spec) -> Spec:
    """A small grid around the present rule, wherever the spec does not say what to compare."""
    privacy, knows = spec.privacy, spec.knows
    quick = [name for name, method in METHODS.items() if method.quick and privacy.k and not privacy.epsilon]
    usual = {
        "methods": list(dict.fromkeys([spec.method.name, *quick])),
        "k": privacy.k and [times * privacy.k for times in ((1, 2) if knows else (1, 2, 3))],
        "knows": sorted({1, 2, knows}) if knows else None,
        "epsilon": privacy.epsilon and [privacy.epsilon / 2, privacy.epsilon],
        "without_vulnerable": "none",
        "models": spec.compare.models[:_QUICK_MODELS],
    }
    values = values_of(spec)
    return Spec.from_dict(values | {"compare": usual | values.get("compare", {})})
