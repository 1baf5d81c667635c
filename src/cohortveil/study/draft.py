"""Runs a method and lays its result out as the file to share. Nothing here is trusted until it is checked."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from cohortveil.core.errors import BadInput
from cohortveil.core.progress import announce
from cohortveil.core.spec import MethodSpec, Spec, locate
from cohortveil.groups.recode import Recoding
from cohortveil.methods import method_of
from cohortveil.study.inputs import SpecLike, as_spec, read
from cohortveil.table.column import Ints
from cohortveil.table.table import Table
from cohortveil.table.write import defuse, to_csv

_SEARCH_SEED = 0  # The same input and spec give the same classes.


@dataclass(frozen=True, repr=False, eq=False)
class Draft:
    table: Table
    spec: Spec
    """With every column named and every option spelt out."""
    recoding: Recoding
    rows: Ints
    """The input row of each released row."""
    data: bytes
    defused: dict[str, int]
    seed: int | None

    def people(self) -> pl.DataFrame:
        """For each input row, counted from 1: whose it is, and which released row it became, if any."""
        table, numbers = self.table, np.arange(1, self.table.rows + 1)
        released = pl.repeat(None, table.rows, dtype=pl.Int64, eager=True).scatter(self.rows, numbers[: len(self.rows)])
        name = self.spec.roles.person
        person = table.cells[name].str.strip_chars() if name else numbers
        return pl.DataFrame({"input_row": numbers, "released_row": released, "person": person})


def draft(data: Any, spec: SpecLike, seed: int | None) -> Draft:
    if seed is not None and (not isinstance(seed, int | np.integer) or seed < 0):
        raise BadInput("The seed is not a whole number of 0 or more.", remedy="Give one that is, or leave it out.")
    settings = as_spec(spec)
    method = method_of(settings)
    options = method.accept(settings)
    table = read(data, settings)
    _require_something_to_protect(table)
    recoding = method.run(table, options, np.random.default_rng([_SEARCH_SEED if seed is None else seed, 0]))

    announce("Writing the release")
    rows = np.random.default_rng(None if seed is None else [seed, 1]).permutation(np.flatnonzero(recoding.groups.kept))
    cells, defused = defuse(_released_cells(table, recoding)[rows])
    spelt_out = MethodSpec(name=method.name, **options.model_dump(by_alias=True, exclude_none=True))
    return Draft(
        table, table.spec.model_copy(update={"method": spelt_out}), recoding, rows, to_csv(cells), defused, seed
    )


def _released_cells(table: Table, recoding: Recoding) -> pl.DataFrame:
    columns = {name: table.cells[name] for name in table.spec.roles.keep}
    columns |= {column.name: column.text() for column in table.sensitive}
    columns |= {name: rewrite.text for name, rewrite in recoding.columns.items()}
    return pl.DataFrame({name: columns[name] for name in table.cells.columns if name in columns})


def _require_something_to_protect(table: Table) -> None:
    """A rule about sensitive values holds emptily where there are none, which would be false assurance."""
    spec = table.spec
    for key in spec.privacy.rules:
        columns = [column for column in table.sensitive if key != "e" or column.kind == "number"]
        if key in ("l", "t", "e", "no_homogeneity") and not columns:
            raise BadInput(
                f"needs a sensitive column{' of numbers' if key == 'e' else ''}.",
                where=locate(spec, f"privacy.{key}"),
                remedy="List one under roles.sensitive, or remove this key.",
            )
    for column in table.sensitive:
        if spec.t_distance(column.name) == "ordered" and not column.ordered:
            raise BadInput(
                f'"{column.name}" has no order.',
                where=locate(spec, "privacy.t_distance"),
                remedy='Give the column type = "ordinal", or leave t_distance out.',
            )
