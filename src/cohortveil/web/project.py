"""The data that is open, and all that the steward has decided about it."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from cohortveil.spec import Plan, TablePlan, resolve_roles, role_of
from cohortveil.spec.plan import LINKING_ACTIONS
from cohortveil.spec.spec import Spec
from cohortveil.web.names import list_companions

Json = dict[str, Any]
Shelf = dict[tuple[str, ...], Any]
"""Settings that a change set aside. They come back when they apply again."""

_IGNORES = {
    "assess": ("method", "task", "compare", "release", "output"),
    "hierarchy": ("privacy", "context", "method", "task", "compare", "release", "output"),
    "predictors": ("privacy", "context", "method", "compare", "release", "output"),
    "preview": ("compare", "release"),
    "compare": ("release",),
    "release": ("compare",),
}
"""For each result that a change can outdate, the parts of the spec that have no bearing on it."""


@dataclass(frozen=True)
class Project:
    folder: Path
    """Holds the data, and the files that the spec names."""
    data: Json
    """Its `name`, and its `tables` with their columns as they were proposed."""
    spec: Spec
    undecided: frozenset[tuple[str, str]] = frozenset()
    after: Path | None = None
    """The folder of work that holds the release which this one continues."""
    shelf: Shelf = field(default_factory=dict)

    def stamp(self, kind: str) -> object:
        """A result is up to date while this is what it was when the work began."""
        if kind not in _IGNORES:
            return None
        values = self.spec.model_dump(exclude=set(_IGNORES[kind]))
        return self.data["opened"], self.after if kind in ("preview", "release") else None, values, self._files

    @cached_property
    def _files(self) -> list[tuple[int, int]]:
        """A corrected hierarchy may come under its old name."""
        files = (self.folder / name for name in list_companions(self.spec))
        return [(file.stat().st_size, file.stat().st_mtime_ns) for file in files if file.exists()]

    @cached_property
    def plans(self) -> dict[str, TablePlan]:
        """With every column named. Raises `BadInput` if the spec does not fit the tables."""
        plans, found = Plan.of(self.spec).tables, {}
        for table in self.data["tables"]:
            plan, header = plans[table["key"]], [column["name"] for column in table["columns"]]
            found[plan.name] = plan.replace(roles=resolve_roles(plan, header, table["name"], need_quasi=False))
        return found

    @cached_property
    def shown(self) -> Json:
        """The data with each column's present role, and how each table joins the others."""
        tables = [self._show(table, self.plans[table["key"]]) for table in self.data["tables"]]
        return self.data | {"tables": tables, "dates": Plan(self.plans).time_action, "continues": bool(self.after)}

    def _show(self, table: Json, plan: TablePlan) -> Json:
        roles = role_of(plan.roles) | dict.fromkeys(plan.roles.sensitive_facts, "both")
        roles |= {name: "key" for name in plan.roles.identifier if plan.column(name).action in LINKING_ACTIONS}
        columns = [
            column
            | {"role": roles[name], "undecided": (plan.name, name) in self.undecided, "kind": plan.column(name).kind}
            for column in table["columns"]
            for name in [column["name"]]
        ]
        return table | {"columns": columns, "joins": list(self._say_joins(plan))}

    def _say_joins(self, plan: TablePlan) -> list[str]:
        names = {table["key"]: table["name"] for table in self.data["tables"]}
        if not plan.is_linked:
            return [f'It lists the patients, by "{plan.roles.person}".'] if plan.roles.person else []
        through = plan.through
        said = [
            f'Each row is the patient\'s whose row of {names[through.table]} its "{through.column}" names.'
            if through
            else f'Each row is a patient\'s, by "{plan.roles.person}".'
        ]
        for key in plan.join_keys[1:]:
            if others := [names[name] for name, own in self.plans.items() if own is not plan and key in own.join_keys]:
                said.append(f'"{key}" joins it with {", ".join(others)}.')
        return said
