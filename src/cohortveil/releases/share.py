"""Lays one table's recoding out as files: those to share, and those that the checker and the evidence need."""

import json
from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from cohortveil.check.read import parse
from cohortveil.cohort import Column, Ints, Origin, Table
from cohortveil.folder.copies import require_fit, to_copy
from cohortveil.folder.csv_files import defuse, to_csv
from cohortveil.folder.layout import ANCESTORS, BROADENED, HIERARCHIES, KEY, file_of
from cohortveil.grouping import Recoding, untouched
from cohortveil.grouping.withholding import spell_withheld
from cohortveil.methods import guarantee_of
from cohortveil.methods.base import Method, Options
from cohortveil.spec import MethodSpec, TablePlan, released_columns
from cohortveil.spec.output import copy_of
from cohortveil.storage.blocks import Content
from cohortveil.storage.cells import Cells
from cohortveil.storage.coded import Coded
from cohortveil.text.notation import as_before_defusing


def require_formats_fit(table: Table) -> None:
    """Before the method runs. Kept cells are the only long ones that are sure to be written."""
    plan, released = table.plan, released_columns(table.plan)
    if plan.output.formats:
        as_written = [name for name in plan.roles.keep if not plan.column(name).action]
        emptied = table.cells.select(*released).drop(*as_written).mapped(lambda column: column.str.head(0))
        require_fit(table.cells.select(*released).with_columns(emptied), plan.output.formats, table.origin)


def write_shared(table: Table, recoding: Recoding, rows: Ints) -> tuple[dict[str, Content], dict[str, int]]:
    """The files of these rows, in this order; and how many cells of each column would run as formulas."""
    plan, output, guarantee = table.plan, table.plan.output, guarantee_of(table.plan)
    cells, formulas = _released_cells(table, recoding, None if guarantee.synthetic else rows)
    shared = dict(
        zip(guarantee.list_files(plan), guarantee.split(cells, plan, recoding.groups.labels[rows]), strict=True)
    )
    files = {name: to_csv(each, output.apostrophe) for name, each in shared.items()}
    for name in shared if output.formats else ():
        written = parse(files[name], name)  # So a copy can hold nothing that its CSV file does not.
        written = written.mapped(as_before_defusing) if output.apostrophe else written
        require_fit(written, output.formats, Origin.of_rows(name, table.origin.input))
        frame = written.frame()
        for kind in output.formats:
            files[copy_of(name, kind)] = to_copy(frame, kind, guarantee.plan_written(plan), name)
    if hidden := plan.roles.sensitive_facts:
        files[file_of(plan.name, BROADENED)] = json.dumps(
            {name: _list_broadened(table, name, recoding) for name in hidden}
        ).encode()
    return files | write_ancestors(table, (column.take(rows) for column in table.sensitive)), formulas


def _list_broadened(table: Table, name: str, recoding: Recoding) -> list[str]:
    """It names only texts that share/ has too."""
    shown = spell_withheld(recoding.columns[name].text, table.plan.column(name))
    return sorted(shown.filter((shown != table.typed[name].text()).to_numpy() & recoding.groups.kept).unique())


def _released_cells(table: Table, recoding: Recoding, rows: Ints | None) -> tuple[Cells, dict[str, int]]:
    """Shuffled a column at a time, so that the rows are never in memory together."""
    rewrites = {column.name: untouched(column) for column in table.sensitive} | dict(recoding.columns)
    formulas = {}

    def shuffled(name: str) -> Coded:
        column = rewrites[name].coded if name in rewrites else table.cells.coded(name)
        column = column._replace(texts=spell_withheld(column.texts, table.plan.column(name)))
        column = column if rows is None else column.take(rows)
        defused, formulas[name] = defuse(column)
        return defused if table.plan.output.apostrophe else column

    names = [name for name in table.cells.columns if name in rewrites or name in table.plan.roles.keep]
    height = rewrites[names[0]].coded.height if rows is None else len(rows)
    return Cells.of_columns({name: partial(shuffled, name) for name in names}, height), formulas


def spell_out(
    table: Table, method: Method[Any], options: Options, decided: Mapping[str, Mapping[str, Any]]
) -> tuple[TablePlan, dict[str, bytes]]:
    """The plan for the evidence, pointing at the release's own copies of the files that it names; and those copies."""
    plan, copies = table.plan, {}
    changes = {column: dict(settings) for column, settings in decided.get("columns", {}).items()}
    for at, (column, hierarchy) in enumerate(table.hierarchies.items(), start=1):
        if hierarchy.file is not None and column in plan.roles.quasi and not method.writes_labels:
            changes.setdefault(column, {})["hierarchy"] = None  # It was not used, and it may list patients' values.
        elif hierarchy.file is not None:
            copies[copy := f"{HIERARCHIES}/{at}.csv"] = hierarchy.file
            changes.setdefault(column, {})["hierarchy"] = (
                Path(file_of(plan.name, copy)).relative_to("evidence").as_posix()
            )
    spelt_out = options.model_dump(mode="json", by_alias=True, exclude_none=True) | dict(decided.get("method", {}))
    return plan.replace(
        method=MethodSpec(name=method.name, **spelt_out),
        columns=plan.columns | {key: plan.column(key).replace(**new) for key, new in changes.items()},
        privacy=plan.privacy.replace(key_file=plan.privacy.key_file and f"../{KEY}", knows=plan.knows or None),
    ), copies


def write_ancestors(table: Table, released: Iterable[Column]) -> dict[str, bytes]:
    """What the checker needs for hierarchical t. It names only values that share/ has too."""
    found = {}
    for column in released if table.plan.privacy.t_distance == "hierarchical" else ():
        hierarchy, codes = table.hierarchies[column.name], np.flatnonzero(column.counts)
        labels = zip(*(level.gather(hierarchy.leaf[codes]) for level in hierarchy.labels[1:]), strict=True)
        found[column.name] = dict(zip(column.labels.gather(codes), labels, strict=True))
    return {file_of(table.plan.name, ANCESTORS): json.dumps(found, indent=1).encode()} if found else {}
