"""Lays one table's recoding out as files: those to share, and those that the checker and the evidence need."""

import json
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from cohortveil.check.read import parse
from cohortveil.core.accounts import released_columns
from cohortveil.core.blocks import Content
from cohortveil.core.cells import as_before_defusing
from cohortveil.core.coded import Coded
from cohortveil.core.errors import BadInput
from cohortveil.core.layout import ANCESTORS, COUNT, DATA, GROUP, HIERARCHIES, KEY, SENSITIVE
from cohortveil.core.linked import placed
from cohortveil.core.output import Output, copy_of
from cohortveil.core.settings import validate
from cohortveil.core.spec import MethodSpec, Spec
from cohortveil.core.store import Cells
from cohortveil.groups.recode import Recoding, untouched
from cohortveil.methods.base import Method, Options
from cohortveil.table.codes import Ints
from cohortveil.table.column import Column
from cohortveil.table.copies import require_fit, to_copy
from cohortveil.table.source import Source
from cohortveil.table.table import Table
from cohortveil.table.write import defuse, to_csv


def with_formats(spec: Spec, formats: str | Sequence[str]) -> Spec:
    try:
        output = validate(Output, spec.output.model_dump() | {"formats": formats}, "")
    except BadInput as error:
        raise BadInput(error.problem, where="--format", remedy="Give one of those, and repeat it for more.") from None
    return spec.model_copy(update={"output": output})


def require_formats_fit(table: Table) -> None:
    """Before the method runs. Kept cells are the only long ones that are sure to be written."""
    spec, released = table.spec, released_columns(table.spec)
    if spec.output.formats:
        as_written = [name for name in spec.roles.keep if not spec.column(name).action]
        emptied = table.cells.select(*released).drop(*as_written).mapped(_emptied)
        require_fit(table.cells.select(*released).with_columns(emptied), spec.output.formats, table.source)


def _emptied(column: pl.Series) -> pl.Series:
    return column.str.head(0)


def shared_files(
    table: Table, recoding: Recoding, rows: Ints, method: Method[Any]
) -> tuple[dict[str, Content], dict[str, int]]:
    """The files of these rows, in this order; and how many cells of each column would run as formulas."""
    output = table.spec.output
    cells, formulas = _released_cells(table, recoding, None if method.synthetic else rows)
    shared = _two_tables(cells, table, recoding.groups.labels[rows]) if method.kind == "anatomy" else {DATA: cells}
    files = {name: to_csv(each, output.apostrophe) for name, each in shared.items()}
    for name in shared if output.formats else ():
        written = parse(files[name], name)  # So a copy can hold nothing that its CSV file does not.
        written = written.mapped(as_before_defusing) if output.apostrophe else written
        require_fit(written, output.formats, Source.of_rows(name, table.source.input))
        frame = written.frame()
        files |= {copy_of(name, kind): to_copy(frame, kind, table.spec.as_released()) for kind in output.formats}
    return files | ancestors(table, (column.take(rows) for column in table.sensitive)), formulas


def _released_cells(table: Table, recoding: Recoding, rows: Ints | None) -> tuple[Cells, dict[str, int]]:
    """Shuffled a column at a time, so that the rows are never in memory together."""
    rewrites = {column.name: untouched(column) for column in table.sensitive} | dict(recoding.columns)
    formulas = {}

    def shuffled(name: str) -> Coded:
        column = rewrites[name].coded if name in rewrites else table.cells.coded(name)
        column = column if rows is None else column.take(rows)
        defused, formulas[name] = defuse(column)
        return defused if table.spec.output.apostrophe else column

    names = [name for name in table.cells.columns if name in rewrites or name in table.spec.roles.keep]
    height = rewrites[names[0]].coded.height if rows is None else len(rows)
    return Cells.of_columns({name: partial(shuffled, name) for name in names}, height), formulas


def _two_tables(cells: Cells, table: Table, groups: Ints) -> dict[str, Cells]:
    name = table.sensitive[0].name
    cells = cells.with_columns([pl.Series(GROUP, groups + 1)])
    counts = cells.select(GROUP, name).frame().group_by(GROUP, name).len(COUNT).sort(GROUP, name)
    return {DATA: cells.drop(name), SENSITIVE: Cells.of(counts)}


def resolved(
    table: Table, name: str, method: Method[Any], options: Options, decided: Mapping[str, Mapping[str, Any]]
) -> tuple[Spec, dict[str, bytes]]:
    """The spec for the evidence, pointing at the release's own copies of the files that it names; and those copies."""
    spec, copies = table.spec, {}
    changes = {column: dict(settings) for column, settings in decided.get("columns", {}).items()}
    for at, (column, hierarchy) in enumerate(table.hierarchies.items(), start=1):
        if hierarchy.file is not None and column in spec.roles.quasi and not method.writes_labels:
            changes.setdefault(column, {})["hierarchy"] = None  # It was not used, and it may list patients' values.
        elif hierarchy.file is not None:
            copies[copy := f"{HIERARCHIES}/{at}.csv"] = hierarchy.file
            changes.setdefault(column, {})["hierarchy"] = Path(placed(name, copy)).relative_to("evidence").as_posix()
    spelt_out = options.model_dump(mode="json", by_alias=True, exclude_none=True) | dict(decided.get("method", {}))
    update = {
        "method": MethodSpec(name=method.name, **spelt_out),
        "columns": spec.columns | {key: spec.column(key).model_copy(update=new) for key, new in changes.items()},
        "privacy": spec.privacy.model_copy(update={"key_file": spec.privacy.key_file and f"../{KEY}"}),
    }
    return spec.model_copy(update=update), copies


def ancestors(table: Table, released: Iterable[Column]) -> dict[str, bytes]:
    """What the checker needs for hierarchical t. It names only values that share/ has too."""
    found = {}
    for column in released if table.spec.privacy.t_distance == "hierarchical" else ():
        hierarchy, codes = table.hierarchies[column.name], np.flatnonzero(column.counts)
        labels = zip(*(level.gather(hierarchy.leaf[codes]) for level in hierarchy.labels[1:]), strict=True)
        found[column.name] = dict(zip(column.labels.gather(codes), labels, strict=True))
    return {ANCESTORS: json.dumps(found, indent=1).encode()} if found else {}
