"""k-anonymity and noise together, in either order, after Kareem."""

from dataclasses import replace
from typing import Any, Literal

from cohortveil.clinical.hierarchies import with_hierarchies
from cohortveil.core.spec import ColumnSpec, MethodSpec, Spec, with_privacy
from cohortveil.groups.recode import Recoding, values_of
from cohortveil.groups.rule import require_possible
from cohortveil.groups.writing import Categories, Values
from cohortveil.methods.base import Chance, Method
from cohortveil.methods.cluster import CLUSTER
from cohortveil.methods.laplace import LaplaceOptions, noised
from cohortveil.methods.lattice import LATTICE
from cohortveil.methods.mdav import MDAV
from cohortveil.methods.mondrian import MONDRIAN
from cohortveil.methods.private import BUDGET_RULES, for_real_rows, group_blind_to_order, within_cap
from cohortveil.table.kinds import read_column
from cohortveil.table.table import Table

_GROUPINGS: dict[str, Method[Any]] = {method.name: method for method in (CLUSTER, MDAV, MONDRIAN, LATTICE)}


class HybridOptions(LaplaceOptions):
    order: Literal["k-first", "noise-first"] = "k-first"
    grouping: Literal["cluster", "mdav", "mondrian", "lattice"] = "cluster"
    values: Values | None = None
    categories: Categories | None = None


def hybrid(table: Table, options: HybridOptions, chance: Chance) -> Recoding:
    """Classes, then noise on the sensitive columns; or noise on the quasi-identifiers too, then classes.

    Guarantees: k, and epsilon for the noised values given the rest of the file. The grouping never sees a true value
    of a noised column, which is why no l or t may steer it.
    Leaves open: membership, and whatever the other columns predict. The file as a whole is not differentially private.
    Differs from the paper: noise is scaled to public bounds and split over a person's cells, and no blank is filled
    from the row before, which is another patient's.
    """
    roles, first = table.spec.roles, options.order == "noise-first"
    spec = _for_grouping(table.spec, options)
    blind = replace(table, spec=spec, sensitive=(), cells=table.cells.drop(*roles.sensitive))
    if table.people < (spec.privacy.k or 1):
        require_possible(blind)
    noise = noised(table, options.clamp)
    blurred = [name for name in roles.quasi if first and not spec.column(name).truthful]
    if blurred:
        blind = _as_noised(blind, noise, blurred)
    grouping = _GROUPINGS[options.grouping]
    settings = grouping.accept(spec)
    grouped = group_blind_to_order(blind, lambda rows: grouping.run(rows, settings, chance), chance)
    rewrites = {**noise.columns, **grouped.columns}
    for column in (column for column in table.quasi if column.name in blurred):
        last = grouped.columns[column.name]
        rewrites[column.name] = replace(
            last,
            change=f"{noise.columns[column.name].change} Then, from those noised values: "
            + last.change.removeprefix("True: "),
            meanings=None if last.meanings is None else values_of(column, last.texts),
            covers=None,
            heights=None,
        )
    figures, notes = {**grouped.figures, **noise.figures}, (*noise.notes, *grouped.notes)
    decided = {"method": settings.model_dump(include={"categories"})}
    return Recoding(grouped.groups, rewrites, figures, notes, decided, noise.accounts)


def _for_grouping(spec: Spec, options: HybridOptions) -> Spec:
    chosen = options.model_dump(include={"values", "categories"}, exclude_none=True)
    if options.order == "noise-first" and options.grouping == "cluster":  # A noised category is not true anyway.
        chosen.setdefault("categories", "mode")
    method = MethodSpec.model_validate({"name": options.grouping} | chosen)
    update = {"method": method, "roles": spec.roles.model_copy(update={"sensitive": ()}), "task": None}
    return with_privacy(spec, **dict.fromkeys(BUDGET_RULES)).model_copy(update=update)


def _as_noised(table: Table, noise: Recoding, names: list[str]) -> Table:
    cells = table.cells.with_columns(noise.columns[name].text.alias(name) for name in names)

    def settings(name: str) -> ColumnSpec:
        stated = table.spec.column(name)
        decimal = "." if stated.type == "number" and stated.bounds else stated.decimal
        return ColumnSpec(type=stated.type, order=stated.order, decimal=decimal)

    quasi = (
        read_column(cells[column.name], settings(column.name), table.source)[0] if column.name in names else column
        for column in table.quasi
    )
    return with_hierarchies(replace(table, cells=cells, quasi=tuple(quasi)))


def _settle(spec: Spec, options: HybridOptions) -> Spec:
    _GROUPINGS[options.grouping].accept(_for_grouping(spec, options))
    return for_real_rows(spec, options)


HYBRID = Method(
    "hybrid",
    hybrid,
    HybridOptions,
    meets=BUDGET_RULES | {"k", "max_average_risk"},
    needs="epsilon",
    needs_too="k",
    settle=_settle,
    choose=within_cap,
)
