"""Refuses what linked tables could not honour."""

from collections.abc import Mapping
from itertools import permutations

from cohortveil.core.cells import folded
from cohortveil.core.errors import BadInput
from cohortveil.core.layout import FIRST
from cohortveil.core.linked import LINKING_ACTIONS, SENSITIVE_RULES, about_table, table_specs
from cohortveil.core.spec import Spec, locate
from cohortveil.methods import method_of
from cohortveil.table.table import Table

_DISGUISES = (*LINKING_ACTIONS, "shift")
_ONE_TABLE = "Remove it, or join the tables into one and release that."


def require_linkable(spec: Spec) -> None:
    """What can be told from the spec alone."""
    if not spec.tables:
        return
    specs, person = table_specs(spec), spec.roles.person or ""
    if spec.column(person).action not in LINKING_ACTIONS:
        raise BadInput(
            "linked tables are joined by the person column, so it must be released.",
            where=locate(spec, f"columns.{person}.action"),
            remedy='Give it action = "pseudonymize" or action = "code".',
        )
    spread = any(table.roles.quasi or table.roles.sensitive for table in spec.tables.values())
    unmet = {
        **{f"privacy.{key}": key in spec.privacy.rules and spread for key in SENSITIVE_RULES},
        **{
            f"privacy.{key}": getattr(spec.privacy, key) is not None for key in ("epsilon", "max_population_risk", "nu")
        },
        "consent.partial": spec.consent is not None and spec.consent.partial != "drop-person",
        "consent.study": spec.consent is not None and spec.consent.study is not None,
    }
    for key in (key for key, asked in unmet.items() if asked):
        raise BadInput("cannot be enforced across linked tables.", where=locate(spec, key), remedy=_ONE_TABLE)
    for name, own in specs.items():
        with about_table(spec, name):
            method, options = method_of(own), own.method.model_extra or {}
            if method.kind != "k-anonymity" or method.needs != "k" or method.needs_too:
                raise BadInput(
                    f'the method "{method.name}" cannot keep its promise across linked tables.',
                    where=locate(spec, "method.name"),
                    remedy="Choose one that forms classes of k, or join the tables into one and release that.",
                )
            if options.get("permute"):
                raise BadInput("can be undone by a join.", where=locate(spec, "method.permute"), remedy=_ONE_TABLE)
            if name != FIRST and "sample" in options:
                raise BadInput(
                    "is drawn once, for all tables.",
                    where=locate(spec, "method.sample"),
                    remedy="Move it to the first table's [method].",
                )
    _require_one_action(specs, spec)
    for name in (name for name, table in spec.tables.items() if table.method and not table.roles.quasi):
        raise BadInput(
            "needs a quasi-identifier.",
            where=locate(spec, f"tables.{name}.method"),
            remedy="Give it one, or remove this.",
        )


def _require_one_action(specs: Mapping[str, Spec], spec: Spec) -> None:
    first: dict[str, str | None] = {}
    for name, own in specs.items():
        for key, column in own.columns.items():
            if column.action in LINKING_ACTIONS and first.setdefault(key, column.action) != column.action:
                raise BadInput(
                    "differs from that of an earlier table, so the two would not join.",
                    where=locate(spec, f"tables.{name}.columns.{key}.action"),
                    remedy="Give the column one action in every table.",
                )


def refuse_what_a_join_undoes(tables: Mapping[str, Table], spec: Spec) -> None:
    """A column that one table protects may not stand as written in another, under the same name.

    Two columns may share a name by chance, so one that is kept by name is let through, unless the other has an action.
    """
    for (_, careful), (name, careless) in permutations(tables.items(), 2):
        roles = careful.spec.roles
        changed = {folded(n) for n, column in careful.spec.columns.items() if column.acts}
        hidden = {*map(folded, (*roles.quasi, *roles.identifier))}
        hidden |= {folded(n) for n, column in careful.spec.columns.items() if column.pools_ends}
        # One true value beside its disguise undoes a shift or a pseudonym, and a class or a pool lets some through.
        disguised = {folded(n): c.action for n, c in careful.spec.columns.items() if c.action in _DISGUISES}
        shown = careless.spec.roles
        for column in (*shown.keep, *shown.sensitive, *shown.quasi):
            own, key = careless.spec.column(column), folded(column)
            as_written = not (own.action or own.pools_ends or column in shown.quasi)
            exposed = as_written and key in changed | (hidden if column in careless.kept_by_glob else set())
            if exposed or disguised.get(key, own.action) != own.action:
                with about_table(spec, name):
                    raise BadInput(
                        f'"{column}" would show true values, though {careful.source.name} protects it.',
                        where=locate(spec, "roles"),
                        remedy="Give it the same role and action in both, or list it under identifier to leave it out.",
                    )
