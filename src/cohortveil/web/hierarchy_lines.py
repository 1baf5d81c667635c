"""A column's hierarchy as lines of labels, for its steward to read, edit and save. They hold patients' values."""

import csv
from itertools import count
from pathlib import Path

from cohortveil.cohort.intervals import generate
from cohortveil.reading.cohort import open_source, read_tables
from cohortveil.runtime import BadInput
from cohortveil.spec import Plan
from cohortveil.spec.columns import BUILT_IN_HIERARCHIES
from cohortveil.spec.spec import Spec
from cohortveil.web.editing import with_values, within
from cohortveil.web.names import list_companions
from cohortveil.web.orders import Order
from cohortveil.web.project import Json

_MOST_LINES, _LABELS_SHOWN = 5000, 6


def show_hierarchy(order: Order) -> Json:
    """The one in use, unless another `source` is asked for. Looking changes nothing."""
    table, name = order.asked["table"], order.asked["column"]
    saved = [source for *column, source in order.asked["saved"] if column == [table, name]]
    return _list(order, table, name, order.asked.get("source"), saved)


def save_hierarchy(order: Order) -> Json:
    """Puts to use an uploaded file, or else the one that is shown, with its edits."""
    listed = order.asked["listed"]
    table, name, source = listed["table"], listed["column"], listed["source"]
    if uploads := order.asked.get("files"):
        (source,) = uploads
    elif lines := order.asked["edits"]:
        source = next(free for number in count(1) if not Path(free := f"hierarchy-{number}.csv").exists())
        with Path(source).open("x", encoding="utf-8", newline="") as file:
            csv.writer(file, delimiter=";", quoting=csv.QUOTE_ALL).writerows(lines)
    found = _list(order, table, name, source, listed["sources"]) | {"in_use": source}
    return {"spec": _with_source(order.spec, table, name, source).to_toml(), "listed": listed, "hierarchy": found}


def _with_source(spec: Spec, table: str, name: str, source: str) -> Spec:
    keys = (*within(table), "columns", name)
    replaced = ("widths", "top", "bottom") if source not in ("", "age") else ()
    changed = with_values(spec, [((*keys, "hierarchy"), source or None), *(((*keys, key), None) for key in replaced)])
    list_companions(changed)
    return changed


def _list(order: Order, key: str, name: str, source: str | None, saved: list[str]) -> Json:
    in_use = Plan.of(order.spec).tables[key].column(name).hierarchy or ""
    source = in_use if source is None else source
    plan = Plan.of(_with_source(order.spec, key, name, source))
    table = read_tables(open_source(order.data, plan), plan)[0].tables[key]
    if (column := table.typed.get(name)) is None:
        raise BadInput("has no hierarchy.", where=f'"{name}"', remedy="Make it a quasi-identifier or a fact first.")
    hierarchy = table.hierarchies.get(name) or generate(column, table.plan.column(name))
    lines = list(dict.fromkeys(zip(*hierarchy.labels, strict=True)))
    levels = [level.unique(maintain_order=True) for level in hierarchy.labels]
    suited = [each for each, kind in BUILT_IN_HIERARCHIES.items() if kind == column.kind and each != "omop"]
    return {
        "table": key,
        "column": name,
        "kind": column.kind,
        "source": source,
        "in_use": in_use,
        "sources": list(dict.fromkeys(["", *suited, *saved, in_use, source])),
        "lines": lines if len(lines) <= _MOST_LINES and column.kind not in ("number", "date") else None,
        "levels": [{"count": len(level), "labels": level.head(_LABELS_SHOWN).to_list()} for level in levels],
    }
