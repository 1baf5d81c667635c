"""Holds linked tables against each other: one pseudonym for each person, and nobody left in only some of them."""

from collections.abc import Iterator, Mapping

import polars as pl

from cohortveil.check.results import Check
from cohortveil.spec import FIRST


def check(shown: Mapping[str, pl.Series], people: Mapping[str, pl.DataFrame], first: str) -> Iterator[Check]:
    """`shown` has each table's pseudonyms, and `people` its rows by `person` and `released_row`, given private/."""
    every = pl.concat(shown.values()).unique()
    strays = int((~every.is_in(shown[FIRST].implode()) | (every == "")).sum())
    yield Check("joins", 0, strays, not strays, f"Every row of a linked table joins a person of {first}.")
    if not people:
        return
    pairs = pl.concat(
        rows.drop_nulls("released_row").sort("released_row").select("person", shown=shown[name])
        for name, rows in people.items()
    ).unique()
    mixed = int((pairs["person"].is_duplicated() | pairs["shown"].is_duplicated()).sum())
    yield Check("pseudonyms", 0, mixed, not mixed, "Each person has one pseudonym, her own, in every table.")
    lost = pl.concat(rows.filter(pl.col("released_row").is_null()).select("person") for rows in people.values())
    partly = lost.join(pairs, on="person", how="semi")["person"].n_unique()
    yield Check("whole_people", 0, partly, not partly, "A person who was suppressed in one table has no row in any.")
