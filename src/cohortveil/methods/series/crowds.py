"""Finds the sets of facts that too few patients of a class share, or too much alike ones."""

from itertools import pairwise
from typing import NamedTuple

import polars as pl

from cohortveil.grouping.specialize import Promise


class Secrets(NamedTuple):
    values: pl.DataFrame
    """`who`, `secret`, `value`, and whether that `discloses`."""
    found_by: pl.DataFrame
    """Each `secret`, and every `fact` that is made of it."""


def find_short(items: pl.DataFrame, size: int, promise: Promise, secrets: Secrets | None = None) -> pl.DataFrame:
    """From each patient's (`who`) `class`, and each `item` of a `fact` that she has: `who`, and one `item` of each of
    her sets of so many that fail, with that set's number as `crowd`."""
    own, names = items.select("who", "item"), [f"item {at}" for at in range(size)]
    sets = items.select("who", "class", pl.col("item").alias(names[0]))
    for last, name in pairwise(names):
        sets = sets.join(own.rename({"item": name}), "who").filter(pl.col(name) > pl.col(last))
    sets = sets.with_columns(crowd=pl.struct("class", *names).rank("dense"))
    failing = pl.len().over("crowd") < promise.k
    if secrets:
        failing |= pl.col("crowd").is_in(_find_alike(sets, names, items, promise, secrets).implode())
    return sets.filter(failing).unpivot(names, index=["who", "crowd"], value_name="item").drop("variable")


def _find_alike(
    sets: pl.DataFrame, names: list[str], items: pl.DataFrame, promise: Promise, secrets: Secrets
) -> pl.Series:
    held = sets.select("who", "crowd").join(secrets.values, "who")
    held = held.with_columns(
        shared=pl.len().over("crowd", "secret", "value") == pl.col("who").n_unique().over("crowd", "secret")
    )
    found = held.group_by("crowd", "secret").agg(
        l=pl.col("value").n_unique(), told=(pl.col("shared") & pl.col("discloses")).any()
    )
    found = found.filter((pl.col("l") < promise.l) | (pl.col("told") & bool(promise.no_homogeneity)))
    known = sets.unique("crowd").unpivot(names, index="crowd", value_name="item")
    known = known.join(items.select("item", "fact").unique(), "item").join(secrets.found_by, "fact")
    return found.join(known, ["crowd", "secret"], "anti")["crowd"]
