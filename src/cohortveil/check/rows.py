"""The rows of a written file: whose each is, and which of them are alike."""

from collections.abc import Sequence

import polars as pl

from cohortveil.folder.layout import shared_file
from cohortveil.runtime import RuleNotMet
from cohortveil.spec import FIRST, TablePlan, released_columns
from cohortveil.storage.cells import Cells

OTHER_ROWS = "The file's rows are not the ones that were released."


def require_layout(columns: Sequence[str], rows: int, plan: TablePlan, added: Sequence[str] = ()) -> None:
    if sorted(columns) != sorted([*released_columns(plan), *added]):
        raise RuleNotMet("The file's columns are not the ones that the spec releases.", where=_place(plan))
    if not rows and plan.name == FIRST:
        raise RuleNotMet("The file has no rows.", where=_place(plan))


def unit_of(plan: TablePlan, people_known: bool) -> str:
    return "people" if plan.roles.person and people_known else "rows"


def number_classes(file: Cells, names: Sequence[str]) -> pl.Series:
    """A number for each row, the same for rows with the same text in these columns. One column is held at a time."""
    found, span = pl.zeros(file.height, pl.Int64, eager=True), 1
    for name in names:
        column = file.coded(name)
        rows = column.texts.to_frame("text").with_row_index()
        first = rows.select(pl.col("index").first().over("text")).to_series()
        texts = int((new := first == rows["index"]).sum())
        at = column.by_row((new.cum_sum() - 1).gather(first).to_numpy())
        if span * texts >= 2**63:
            found = found.rank("dense").cast(pl.Int64)
            span = int(found.to_numpy().max()) + 1
        found, span = found * texts + pl.Series(at), span * texts
    return found


def size_classes(labels: pl.Series, person: pl.Series) -> pl.DataFrame:
    rows = pl.DataFrame({"class": labels, "person": person})
    return rows.group_by("class").agg(rows=pl.len(), people=pl.col("person").n_unique())


def find_people(people: pl.DataFrame, rows: int, plan: TablePlan) -> pl.Series:
    released = people.select("released_row", "person").drop_nulls("released_row").sort("released_row")
    if released.height != rows or (released["released_row"] != pl.int_range(1, rows + 1, eager=True)).any():
        raise RuleNotMet(OTHER_ROWS, where=_place(plan))
    return released["person"]


def _place(plan: TablePlan) -> str:
    """Which file is meant, where there are several."""
    return shared_file(plan) if plan.join_keys else ""
