"""Keeps a glob from releasing what nobody has looked at, and warns of what was kept by name."""

from collections.abc import Collection, Iterator

import numpy as np

from cohortveil.cohort import Table
from cohortveil.proposal.indirect import indirect_identifier
from cohortveil.proposal.signs import Profile
from cohortveil.runtime import parallel_map
from cohortveil.spec import TablePlan
from cohortveil.storage.cells import Cells
from cohortveil.vocabulary.direct import direct_identifier
from cohortveil.vocabulary.identifiers import looks_like

_ROWS_FOR_A_WARNING = 300
_ROWS_FOR_A_SHAPE = 500


def find_identifiers_kept_by_glob(table: Table, indirect: Collection[str]) -> dict[str, str]:
    """What each looks like. A column with an `action` or `contains` has been looked at, like one that is kept by name.

    The `indirect` columns, whose true values go out, may not hold dates, postcodes or small places either.
    """
    plan, variables = table.plan, table.origin.variables
    globbed = (*table.kept_by_glob, *table.others_by_glob)
    names = [name for name in globbed if not (plan.column(name).action or plan.column(name).contains)]
    exact = set(indirect)

    def recognize(name: str) -> str | None:
        cells, variable = table.cells[name], variables.get(name)
        if (kind := direct_identifier(cells, variable)) or name not in exact:
            return kind
        filled = cells.filter(cells != "")
        some = filled.gather_every(1 + len(filled) // _ROWS_FOR_A_SHAPE)
        return "dates" if plan.column(name).kind == "date" else indirect_identifier(Profile.of(some, variable))

    kinds = parallel_map(recognize, names, table.rows)
    return {name: kind for name, kind in zip(names, kinds, strict=True) if kind}


def refuse_identifiers_kept_by_glob(table: Table, indirect: Collection[str] = ()) -> None:
    if found := [
        f'"{name}" looks like {kind}' for name, kind in find_identifiers_kept_by_glob(table, indirect).items()
    ]:
        raise table.plan.refuse(
            "roles",
            f"a pattern would release what may identify a patient: {'; '.join(found)}.",
            "List each under identifier to leave it out or, if it is safe to share, by name under its role. "
            "Dates and places may also go under quasi.",
        )


def warn_of_identifiers(unchanged: Cells, plan: TablePlan) -> Iterator[str]:
    """A warning for each of these columns that is released and looks identifying."""
    some = unchanged.take(np.arange(0, unchanged.height, 1 + unchanged.height // _ROWS_FOR_A_WARNING))
    for name in (*plan.roles.keep, *plan.roles.sensitive):
        as_written = name in some.columns and not plan.column(name).contains
        if as_written and (kind := looks_like(some[name], most=some.height + 1)):
            yield f'"{name}" is released as written, and looks like {kind}. If it is, list it under identifier.'
