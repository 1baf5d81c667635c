"""k-anonymity and noise together, in either order, after Kareem."""

from dataclasses import replace
from typing import Any, Literal

from cohortveil.cohort import Table, read_column
from cohortveil.grouping import Recoding, require_possible
from cohortveil.grouping.recode import values_of
from cohortveil.grouping.writing import Categories, Values
from cohortveil.guarantees.budget import NOISED_CLASSES
from cohortveil.methods.base import Method, Randomness
from cohortveil.methods.cluster import CLUSTER
from cohortveil.methods.laplace import LaplaceOptions, add_noise
from cohortveil.methods.lattice import LATTICE
from cohortveil.methods.mdav import MDAV
from cohortveil.methods.mondrian import MONDRIAN
from cohortveil.methods.private import BUDGET_RULES, for_real_rows, group_blind_to_order, within_cap
from cohortveil.spec import ColumnSpec, MethodSpec, TablePlan, with_privacy
from cohortveil.vocabulary.hierarchies import with_hierarchies

_GROUPINGS: dict[str, Method[Any]] = {method.name: method for method in (CLUSTER, MDAV, MONDRIAN, LATTICE)}


class HybridOptions(LaplaceOptions):
    order: Literal["k-first", "noise-first"] = "k-first"
    """Whether classes come from the true quasi-identifiers, or from noised ones."""
    grouping: Literal["cluster", "mdav", "mondrian", "lattice"] = "cluster"
    """The method that forms the classes."""
    values: Values | None = None
    """As for that method."""
    categories: Categories | None = None
    """As for that method. After noise it is the mode by default, as no value is true by then."""


def hybrid(table: Table, options: HybridOptions, randomness: Randomness) -> Recoding:
    """Classes, then noise on the sensitive columns; or noise on the quasi-identifiers too, then classes.

    Guarantees: k, and epsilon for the noised values given the rest of the file. The grouping never sees a true value
    of a noised column, which is why no l or t may steer it.
    Leaves open: membership, and whatever the other columns predict. The file as a whole is not differentially private.
    Differs from the paper: noise is scaled to public bounds and split over a person's cells, and no blank is filled
    from the row before, which is another patient's.
    """
    roles, first = table.plan.roles, options.order == "noise-first"
    plan = _for_grouping(table.plan, options)
    blind = replace(table, plan=plan, sensitive=(), cells=table.cells.drop(*roles.sensitive))
    if table.people < (plan.privacy.k or 1):
        require_possible(blind)
    noise = add_noise(table, NOISED_CLASSES.list_noised(table.plan), options.clamp)
    blurred = [name for name in roles.quasi if first and not plan.column(name).truthful]
    if blurred:
        blind = _as_noised(blind, noise, blurred)
    grouping = _GROUPINGS[options.grouping]
    settings = grouping.accept(plan)
    grouped = group_blind_to_order(blind, lambda rows: grouping.run(rows, settings, randomness), randomness)
    rewrites = {**noise.columns, **grouped.columns}
    for column in (column for column in table.quasi if column.name in blurred):
        last = grouped.columns[column.name]
        rewrites[column.name] = replace(
            last,
            change=f"{noise.columns[column.name].change} Then, from those noised values: "
            + last.change.removeprefix("True: "),
            meanings=None if last.meanings is None else values_of(column, last.texts),
            true=False,
            covers=None,
            heights=None,
        )
    figures, notes = {**grouped.figures, **noise.figures}, (*noise.notes, *grouped.notes)
    decided = {"method": settings.model_dump(include={"categories"})}
    return Recoding(grouped.groups, rewrites, figures, notes, decided, noise.accounts)


def _for_grouping(plan: TablePlan, options: HybridOptions) -> TablePlan:
    chosen = options.model_dump(include={"values", "categories"}, exclude_none=True)
    if options.order == "noise-first" and "categories" in _GROUPINGS[options.grouping].options.model_fields:
        chosen.setdefault("categories", "mode")  # A noised category is not true anyway.
    method = MethodSpec.model_validate({"name": options.grouping} | chosen)
    roles = plan.roles.replace(sensitive=())
    return with_privacy(plan, **dict.fromkeys(BUDGET_RULES)).replace(method=method, roles=roles, task=None)


def _as_noised(table: Table, noise: Recoding, names: list[str]) -> Table:
    cells = table.cells.with_columns(noise.columns[name].text.alias(name) for name in names)

    def settings(name: str) -> ColumnSpec:
        stated = table.plan.column(name)
        decimal = "." if stated.type == "number" and stated.bounds else stated.decimal
        return ColumnSpec(type=stated.type, order=stated.order, decimal=decimal)

    quasi = (
        read_column(cells[column.name], settings(column.name), table.origin)[0] if column.name in names else column
        for column in table.quasi
    )
    return with_hierarchies(replace(table, cells=cells, quasi=tuple(quasi)))


def _settle(plan: TablePlan, options: HybridOptions) -> TablePlan:
    _GROUPINGS[options.grouping].accept(_for_grouping(plan, options))
    return for_real_rows(plan, options)


HYBRID = Method(
    "hybrid",
    hybrid,
    HybridOptions,
    meets=BUDGET_RULES | {"k", "max_average_risk"},
    needs="epsilon",
    needs_too="k",
    settle=_settle,
    choose=within_cap,
    guarantee=NOISED_CLASSES,
    upgrade=lambda options: _GROUPINGS[options.get("grouping", CLUSTER.name)].upgrade(options),
    description="Similar patients were put in groups, and some of their values were also changed at random.",
    offer=(
        "Groups, and noise on sensitive values (k and ε)",
        "Patients look alike, and any one outcome can be denied.",
    ),
)
