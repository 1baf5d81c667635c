"""A hierarchy for OMOP concepts, from the extract's own concept_ancestor."""

import numpy as np
import polars as pl

from cohortveil.cohort import Column, Hierarchy
from cohortveil.runtime import BadInput
from cohortveil.sources.text import Text
from cohortveil.text.notation import ANY

_MOST_LEVELS = 12
_COLUMNS = {"ancestor_concept_id": "parent", "descendant_concept_id": "child", "min_levels_of_separation": "apart"}


def of_concepts(column: Column, ancestors: Text) -> Hierarchy:
    """That is a graph, so each concept takes the nearest ancestor under which most of the column's rows fall."""
    pairs = _read_pairs(ancestors, column.labels)
    rows = pl.DataFrame({"child": column.labels.alias(""), "rows": column.counts})
    below = pairs.join(rows, "child").group_by("parent").agg(pl.col("rows").sum())
    pairs = pl.concat([pairs, _read_pairs(ancestors, below["parent"])]).join(below, "parent")
    nearest = pairs.sort("apart", -pl.col("rows"), "parent").unique("child", keep="first")
    parents, paths = dict(nearest.select("child", "parent").rows()), []
    for label in column.labels:
        path = [label]
        while path[0] in parents and parents[path[0]] not in path:
            path.insert(0, parents[path[0]])
        paths.append(path)
    depth = min(max(map(len, paths)), _MOST_LEVELS)  # They are lined up from the top, so that they make a tree.
    lines = [[path[-1], *(path[min(at, len(path) - 1)] for at in range(depth - 2, -1, -1)), ANY] for path in paths]
    file = (
        pl.DataFrame(lines, orient="row").write_csv(separator=";", include_header=False, quote_style="never").encode()
    )
    return Hierarchy(tuple(map(pl.Series, zip(*lines, strict=True))), np.arange(len(lines)), file)


def _read_pairs(ancestors: Text, concepts: pl.Series) -> pl.DataFrame:
    spelt = {name.lower(): name for name in ancestors.cells.columns}
    if lacking := [name for name in _COLUMNS if name not in spelt]:
        raise BadInput(
            f'has no column "{lacking[0]}".', where=ancestors.origin.name, remedy="Export it whole, or remove it."
        )
    cells = (
        ancestors.cells.rename({spelt[old]: new for old, new in _COLUMNS.items()}).select(*_COLUMNS.values()).trimmed()
    )
    wanted = pl.col("child").is_in(concepts.implode()) & (pl.col("parent") != pl.col("child"))
    found = pl.concat(piece.filter(wanted) for piece in cells.pieces())
    return found.with_columns(pl.col("apart").cast(pl.Int64, strict=False))
