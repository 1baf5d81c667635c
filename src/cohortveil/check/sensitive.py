"""Diversity and closeness of one sensitive column, from a table of counts by class and value."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from cohortveil.runtime import RuleNotMet
from cohortveil.spec import ColumnSpec
from cohortveil.text.identity import value_keys
from cohortveil.text.notation import as_before_defusing, natural_key

CLASS, VALUE, ROWS = pl.col("class"), pl.col("value"), pl.col("rows")
_REST = -1
MEASURED = CLASS != _REST


def count_cells(classes: pl.Series, cells: pl.Series) -> pl.DataFrame:
    return pl.DataFrame({"class": classes, "cell": cells}).group_by("class", "cell").len("rows")


def with_the_rest(counts: pl.DataFrame, overall: pl.DataFrame) -> pl.DataFrame:
    """Some classes' counts, and one more class that holds every other row of the file. `overall` has cell and rows."""
    own = counts.select("cell", -ROWS.cast(pl.Int64))
    rest = pl.concat([overall.select("cell", ROWS.cast(pl.Int64)), own]).group_by("cell").sum().filter(ROWS > 0)
    return pl.concat([counts, rest.with_columns(pl.lit(_REST).alias("class"))], how="diagonal_relaxed")


def by_value(counts: pl.DataFrame, settings: ColumnSpec, fold: bool = False) -> pl.DataFrame:
    """Columns class, value and rows. A blank's value is null; an ordered column's values sort in its order.

    With `fold`, the spellings of one category are one value.
    """
    text = as_before_defusing(counts["cell"])
    text = text.set(text.is_in(["", *settings.missing]), None)
    if fold and settings.type == "category" and not settings.values:
        keys = value_keys(sorted(text.drop_nulls().unique(), key=lambda label: label in (settings.disclosing or ())))
        usual = {key: label for label, key in keys.items()}
        text = text.replace({label: usual[key] for label, key in keys.items() if usual[key] != label})
    values = _comparable(text, settings)
    return counts.with_columns(value=values).group_by("class", "value").agg(ROWS.cast(pl.Int64).sum())


def _comparable(text: pl.Series, settings: ColumnSpec) -> pl.Series:
    if settings.type == "number":
        return text.cast(pl.Float64, strict=False)
    if settings.type == "ordinal":
        order = settings.order or sorted(text.drop_nulls().unique(), key=lambda label: natural_key(label) or ())
        return text.cast(pl.Enum(order), strict=False)
    return text


def by_class(counts: pl.DataFrame, l: int) -> pl.DataFrame:
    """For each class that is not all blank: distinct values, entropy l, the top share, and recursive l's least c."""
    share = ROWS / ROWS.sum()
    return (
        counts.drop_nulls()
        .group_by("class")
        .agg(
            distinct=pl.len(),
            entropy=(-(share * share.log()).sum()).exp(),
            largest_share=ROWS.max() / ROWS.sum(),
            least_c=ROWS.max() / ROWS.sort(descending=True).slice(l - 1).sum(),
        )
    )


def smallest_span(counts: pl.DataFrame) -> float | None:
    spans = counts.drop_nulls().group_by("class").agg(VALUE.max() - VALUE.min())
    return float(spans["value"].to_numpy().min()) if spans.height else None


def list_disclosing(counts: pl.DataFrame, settings: ColumnSpec) -> tuple[str, ...] | None:
    """None stands for all. A stored spec that lists none for a 0/1 column promised to protect 1."""
    if settings.disclosing is None and among(counts["value"].drop_nulls(), ("0", "1"), settings).all():
        return ("1",)
    return settings.disclosing


def count_homogeneous(counts: pl.DataFrame, disclosing: tuple[str, ...] | None, settings: ColumnSpec) -> int:
    alone = counts.drop_nulls().filter(CLASS.is_unique(), MEASURED)["value"]
    return len(alone) if disclosing is None else int(among(alone, disclosing, settings).sum())


def among(values: pl.Series, texts: tuple[str, ...], settings: ColumnSpec) -> pl.Series:
    if settings.type == "number":
        return values.is_in(pl.Series(texts, dtype=pl.String).cast(pl.Float64, strict=False).implode())
    return values.cast(pl.String).is_in(texts)


def equal_distance(counts: pl.DataFrame) -> pl.DataFrame:
    """Each class's total variation from the whole file. A blank is a value here."""
    surplus = ROWS / ROWS.sum().over("class") - ROWS.sum().over("value") / ROWS.sum()
    return counts.with_columns(t=surplus.clip(lower_bound=0)).group_by("class").agg(pl.col("t").sum())


def hierarchical_distance(counts: pl.DataFrame, ancestors: Mapping[str, Sequence[str]]) -> pl.DataFrame:
    """Li et al.'s distance: what must cross each inner node, by its height. `ancestors` start at level 1."""
    height = len(next(iter(ancestors.values())))
    paths = pl.DataFrame(
        [(value, *labels) for value, labels in ancestors.items()], [str(at) for at in range(height + 1)], orient="row"
    )
    rows = counts.with_columns(VALUE.fill_null("")).join(paths, left_on="value", right_on="0", coalesce=False)
    if rows.height != counts.height:
        raise RuleNotMet("A sensitive value is not in the hierarchy that the release recorded.")
    costs = []
    for level in range(1, height + 1):
        child, node = str(level - 1), str(level)
        children = rows.group_by("class", node, child).agg(ROWS.sum())
        surplus = ROWS / ROWS.sum().over("class") - ROWS.sum().over(child) / ROWS.sum()
        shares = children.with_columns(
            surplus=surplus, own=ROWS / ROWS.sum().over("class"), all=ROWS.sum().over(node) / ROWS.sum()
        )
        nodes = shares.group_by("class", node).agg(
            given=pl.col("surplus").clip(lower_bound=0).sum(), net=pl.col("own").sum() - pl.col("all").first()
        )
        costs.append(
            nodes.select("class", t=pl.min_horizontal("given", pl.col("given") - pl.col("net")) * level / height)
        )
    return pl.concat(costs).group_by("class").agg(pl.col("t").sum())


def ordered_distance(counts: pl.DataFrame) -> pl.DataFrame:
    """The distance over ranks, and that between shares of blanks. The larger one is a class's t."""
    blank_or_not = counts.group_by("class", VALUE.is_null()).agg(ROWS.sum())
    return pl.concat([_rank_distance(counts), equal_distance(blank_or_not)])


def _rank_distance(counts: pl.DataFrame) -> pl.DataFrame:
    """Each class's earth mover's distance from the whole file, over the ranks of the values that are not blank."""
    known = counts.drop_nulls().with_columns(rank=VALUE.rank("dense").cast(pl.Int64) - 1).sort("class", "rank")
    overall = np.cumsum(np.bincount(known["rank"], known["rows"])) / max(int(known["rows"].sum()), 1)
    if len(overall) < 2:
        return known.select("class", t=0.0)
    area = np.concatenate([[0], np.cumsum(overall)])
    # Between one of its values and the next, a class's cumulative share stands still while the file's rises.
    steps = known.select(
        "class",
        start="rank",
        stop=pl.col("rank").shift(-1, fill_value=len(overall)).over("class"),
        share=(ROWS.cum_sum() / ROWS.sum()).over("class"),
        first=CLASS.is_first_distinct(),
    )
    start, stop, share, first = (steps[name].to_numpy() for name in ("start", "stop", "share", "first"))
    crossing = np.clip(np.searchsorted(overall, share), start, stop)
    above = share * (crossing - start) - (area[crossing] - area[start])
    under = (area[stop] - area[crossing]) - share * (stop - crossing)
    gaps = (above + under + first * area[start]) / (len(overall) - 1)
    return steps.with_columns(t=gaps).group_by("class").agg(pl.col("t").sum())
