"""Which rows a query is about, and its groups. Whether anything here fails depends on the spec, never on a cell."""

import operator
import re
from itertools import pairwise
from math import isfinite

import numpy as np

from cohortveil.cohort import Bools, Ints
from cohortveil.cohort.bands import BLANK
from cohortveil.dp.cells import UNLISTED, as_listed, blanks_in, numbers_in, places_in
from cohortveil.runtime import BadInput, Record, suggest
from cohortveil.spec import TablePlan, role_of
from cohortveil.spec.domains import BOUNDS, VALUES, listed
from cohortveil.storage.cells import Cells

_ORDERINGS = {"<=": operator.le, ">=": operator.ge, "<": operator.lt, ">": operator.gt}
_CONDITION = re.compile(r"(.+?)(==|!=|<=|>=|=|<|>)(.*)", re.DOTALL)
_BINS = 10


class Axis(Record):
    labels: tuple[str, ...]
    places: Ints
    """Each row's label, or `UNLISTED` for a row that is in no group."""


def require_column(plan: TablePlan, name: str) -> None:
    roles = role_of(plan.roles)
    if name not in roles:
        remedy = suggest(name, roles) or "Check the spelling."
        raise BadInput(f'The table has no column "{name}".', remedy=remedy)
    if roles[name] in ("identifier", "person"):
        raise plan.refuse(
            "roles",
            f'"{name}" is listed under {roles[name]}, so no query may use it.',
            "If it names nobody, give it another role.",
        )


def bounds_of(plan: TablePlan, name: str) -> tuple[float, float]:
    require_column(plan, name)
    settings = plan.column(name)
    if not settings.number_bounds or settings.kind not in (None, "number"):
        raise _lacks(plan, name, "to be a number with public bounds", BOUNDS)
    return settings.number_bounds


def by_list(cells: Cells, plan: TablePlan, name: str) -> Axis:
    """Every listed group is answered, empty or not. A value that is not listed is in none."""
    require_column(plan, name)
    settings = plan.column(name)
    if not (labels := listed(settings)):
        raise _lacks(plan, name, "a public list of values", VALUES)
    column = as_listed(cells[name], plan)
    places = places_in(column, labels, settings)
    if "" in labels:
        places = np.where((places == UNLISTED) & blanks_in(column, settings), labels.index(""), places)
    return Axis(tuple(label or BLANK for label in labels), places)


def by_bins(cells: Cells, plan: TablePlan, name: str, bins: int | None) -> Axis:
    """A column's list or, for a number, even bins between its bounds. A number beyond those is in the nearest."""
    if listed(plan.column(name)) and bins is None:
        return by_list(cells, plan, name)
    require_column(plan, name)
    if not plan.column(name).bounds and bins is None:
        raise _lacks(plan, name, "public bounds or values", f"{BOUNDS} }} or {{ {VALUES}")
    low, high = bounds_of(plan, name)
    edges = list(dict.fromkeys(f"{edge:.10g}" for edge in np.linspace(low, high, (bins or _BINS) + 1)))
    labels = [f"[{left}, {right})" for left, right in pairwise(edges[:-1])]
    labels.append(f"[{edges[len(labels)]}, {edges[-1]}]")
    numbers = numbers_in(cells[name], plan.column(name))
    places = np.searchsorted(np.array(edges[1:-1], float), numbers, side="right")
    return Axis(tuple(labels), np.where(np.isnan(numbers), UNLISTED, places))


def parts_of(condition: str) -> tuple[str, str, str]:
    """A condition's column, sign and value."""
    if not (parts := _CONDITION.fullmatch(condition)):
        raise BadInput(
            f'"{condition}" is not a condition.', remedy="Write a column, one of = != < <= > >=, and a value: age>=65."
        )
    name, sign, value = (part.strip() for part in parts.groups())
    if len(value) > 1 and value[0] == value[-1] and value[0] in "\"'":
        value = value[1:-1]
    return name, sign, value


def match_condition(cells: Cells, plan: TablePlan, condition: str) -> Bools:
    """The rows where a condition such as `age>=65` or `sex=F` is true. `sex=` finds blanks."""
    name, sign, value = parts_of(condition)
    require_column(plan, name)
    column, settings = cells[name], plan.column(name)
    labels, number = listed(settings), _as_number(value)
    numeric = settings.kind == "number" or (settings.kind is None and (bool(settings.bounds) or sign in _ORDERINGS))
    if not value and sign not in _ORDERINGS:
        return blanks_in(as_listed(column, plan), settings) != (sign == "!=")
    if number is not None and numeric:
        numbers = numbers_in(column, settings)
        return _ORDERINGS[sign](numbers, number) if sign in _ORDERINGS else (numbers == number) != (sign == "!=")
    if value not in labels and (labels or settings.bounds or settings.kind == "number"):
        raise BadInput(
            f'In "{condition}", the value is not one that the spec allows for the column.',
            remedy=suggest(value, labels) or "Use one of its values, or a number. Give each condition its own --where.",
        )
    column = as_listed(column, plan, value)
    if sign not in _ORDERINGS:
        return (column == value).to_numpy() != (sign == "!=")
    if settings.kind != "ordinal" or not labels:
        raise BadInput(f'"{condition}" needs a number, or a column with an order.', remedy="Use = or != instead.")
    places = places_in(column, labels, settings)
    return (places != UNLISTED) & _ORDERINGS[sign](places, labels.index(value))


def _as_number(text: str) -> float | None:
    try:
        return number if isfinite(number := float(text)) else None
    except ValueError:
        return None


def _lacks(plan: TablePlan, name: str, what: str, example: str) -> BadInput:
    return plan.refuse(
        "columns",
        f'for this query, "{name}" needs {what}.',
        f'Add it under [columns], from what is known without the data:\n  "{name}" = {{ {example} }}',
    )
