"""What Spark does. Any other key of a spec is refused, so that none is ever dropped in silence."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

from cohortveil.methods.base import Method, Options
from cohortveil.methods.cluster import CLUSTER
from cohortveil.methods.keys import Key
from cohortveil.methods.lattice import LATTICE
from cohortveil.methods.mondrian import MONDRIAN
from cohortveil.runtime import CannotRun, quoted
from cohortveil.spec import Plan, Sections, TablePlan, locate
from cohortveil.spec.spec import Spec

_ALL = None
Supported = Mapping[str, Collection[str] | None]
"""For each table of the spec, its keys that are supported; `_ALL` where the job has a use for all of them, or none."""

_ROLES = ("identifier", "person", "quasi", "facts", "sensitive", "keep")
_COLUMNS = (
    *("type", "order", "format", "last_year", "decimal", "missing", "bounds", "precision", "values", "disclosing"),
    *("truthful", "weight", "hierarchy", "widths", "top", "bottom", "contains", "goes_with"),
)
_ACTIONS = ("drop", "pseudonymize")
_INPUT = (
    *("separator", "encoding", "member", "sheet", "header_line", "footer_rows", "label_rows", "subtotals", "row_names"),
    *("rows_are_patients", "hidden_rows", "hidden_columns", "precision", "number_repeated_names", "fold_case"),
)
_RULES = (
    *("preset", "k", "knows", "l", "l_kind", "c", "t", "t_distance", "e", "no_homogeneity", "max_average_risk"),
    *("kappa", "max_suppression", "allow_linked_rows", "key_file", "max_shift_days"),
)
_OPTIONS = ("values", "categories", "effort", "diversity", "metric", "max_nodes")

RELEASE: Supported = {"roles": _ROLES, "columns": _COLUMNS, "input": _INPUT, "privacy": _RULES} | {
    "output": ("apostrophe", "value_labels"),
    **dict.fromkeys(("context", "method", "task", "compare", "release"), _ALL),
}
ASSESS: Supported = {
    **RELEASE,
    "privacy": (*_RULES, "nu", "epsilon", "delta", "max_rows_per_person", "max_population_risk", "max_overall_risk"),
    **dict.fromkeys(("output", "consent"), _ALL),
}
VERIFY: Supported = {**RELEASE, "privacy": (*_RULES, "nu"), **dict.fromkeys(("input", "derived", "population"), _ALL)}
METHODS = (CLUSTER, MONDRIAN, LATTICE)


def plan_supported(spec: Spec, supported: Supported) -> TablePlan:
    for key in _list_unsupported(spec, supported):
        raise refuse(spec, key)
    return Plan.of(spec).first.model_copy(update={"whole_patients": False})  # Its checker refuses linked rows.


def _list_unsupported(spec: Spec, supported: Supported) -> Iterator[str]:
    for section, values in spec.model_dump(exclude_defaults=True).items():
        if section not in supported:
            yield from [section] if values else []
        elif section == "columns":
            for name, settings in values.items():
                asked = (key for key in settings if key != "action" or settings[key] not in _ACTIONS)
                yield from (f"columns.{name}.{key}" for key in asked if key not in _COLUMNS)
        elif (keys := supported[section]) is not _ALL:
            yield from (f"{section}.{key}" for key in values if key not in keys)


def require_method(spec: Spec, method: Method[Any], options: Options) -> None:
    if method not in METHODS:
        raise refuse(spec, "method.name")
    for key in (key for key in options.model_dump(exclude_defaults=True) if key not in _OPTIONS):
        raise refuse(spec, f"method.{key}")


def require_kept_as_written(plan: TablePlan) -> None:
    for name in (name for name in plan.roles.keep if plan.column(name).pools_ends):
        raise refuse(plan, f"columns.{name}.{'bottom' if plan.column(name).top is None else 'top'}")


def require_key(plan: TablePlan, key: Key) -> None:
    """The pseudonyms of an older key depend on how the whole table spells each id."""
    if not key.ignores_spelling:
        raise CannotRun(
            'is a key that does not start with "v2-", which is not supported on Spark.',
            where=locate(plan, "privacy.key_file"),
            remedy="Leave the engine out, to link with the releases that it made; or leave it out, for a new key.",
        )


def refuse(spec: Sections, key: str) -> CannotRun:
    methods = f" It runs {quoted(method.name for method in METHODS)}." if key == "method.name" else ""
    return CannotRun(
        f"is not supported on Spark.{methods}", where=locate(spec, key), remedy="Remove it, or leave the engine out."
    )
