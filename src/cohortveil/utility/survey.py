"""How far a release is from its input: the measures in the survey of Gál et al., from sums over its rows."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cohortveil.cohort import Bools, Column, Floats, Table
from cohortveil.cohort.codes import unpack
from cohortveil.grouping import Groups, Recoding, Rewrite
from cohortveil.grouping.recode import values_of
from cohortveil.text.notation import ANY
from cohortveil.utility.results import Distortion, Utility

_FLAT = 1e-12


class ColumnSums(NamedTuple):
    counts: Floats
    """The released rows that have each of the input's values. A range or label is none of them."""
    gaps: Floats
    """Of the changes of value: how many there are, their sum, and the sum of their squares."""
    shown: Floats
    """For each of the input's values, its released rows that show anything: neither a blank nor `*`."""
    height: float
    cover: float
    """These two are NaN where the method gives no such figure. A suppressed row counts as wholly generalized."""


class SurveySums(NamedTuple):
    kept: float
    columns: tuple[ColumnSums, ...]
    before: Floats
    after: Floats
    """The products that correlations come from."""


def survey_sums(table: Table, recoding: Recoding, released: list[Floats]) -> SurveySums:
    """`released` is what each quasi-identifier's cells stand for: for a label, its class's mean or mode."""
    groups, pairs = recoding.groups, list(zip(table.quasi, released, strict=True))
    varying = [(column, values) for column, values in pairs if column.varies]
    return SurveySums(
        kept=float(groups.sizes.sum()),
        columns=tuple(column_sums(column, recoding.columns[column.name], values, groups) for column, values in pairs),
        before=_products([(column, column.numbers) for column, _ in varying], groups, np.ones(table.rows, bool)),
        after=_products(varying, groups, groups.kept),
    )


def survey_measures(table: Table, sums: SurveySums, usefulness: float | None) -> Utility:
    known, cells = sum(column.known for column in table.quasi), table.rows * len(table.quasi)
    shown, height, cover = np.sum(
        [(each.shown.sum(), each.height, each.cover) for each in sums.columns], axis=0
    ).tolist()
    return Utility(
        columns=tuple(distortion(*pair, sums.kept) for pair in zip(table.quasi, sums.columns, strict=True)),
        generalization_height=None if np.isnan(height) else height / cells,
        generalization_cover=None if np.isnan(cover) else cover / cells,
        completeness=shown / known if known else 1.0,
        consistency=_consistency(sums),
        usefulness=usefulness,
    )


def synthetic_measures(table: Table, recoding: Recoding) -> Utility:
    """With no row to match to its original, only each column's frequencies can be compared."""
    columns, shown = [], []
    for column in table.quasi:
        text = recoding.columns[column.name].text
        counts = _counts_of_old_values(column, values_of(column, text), np.ones(len(text)))
        columns.append(Distortion(column.name, None, *_frequency_errors(column, counts, len(text))))
        shown.append((text != "").to_numpy().mean())
    known = np.mean([column.known / column.rows for column in table.quasi])
    return Utility(tuple(columns), None, None, min(float(np.mean(shown) / known), 1.0) if known else 1.0, None, None)


def column_sums(column: Column, rewrite: Rewrite, released: Floats, groups: Groups) -> ColumnSums:
    kept = groups.weighted(groups.kept)
    if rewrite.meanings is None:
        same = (rewrite.text == column.text()).to_numpy()
        counts = np.bincount(column.codes, kept * same, len(column.values)).astype(np.float64)
    else:
        rows = kept if rewrite.at is None else np.bincount(unpack(rewrite.at), kept, len(rewrite.texts))
        counts = _counts_of_old_values(column, rewrite.meanings, rows)
    gaps = column.numbers - released
    counted, gaps = kept * ~np.isnan(gaps), np.where(np.isnan(gaps), 0, gaps)
    shows = rewrite.coded.by_row(~rewrite.texts.is_in(["", ANY]).to_numpy()) & ~np.isnan(column.numbers)
    height, cover = (
        np.nan
        if shares is None
        else float(groups.weighted(np.where(groups.kept, rewrite.coded.by_row(shares), 1)).sum())
        for shares in (rewrite.heights, rewrite.covers)
    )
    moments = np.array([counted.sum(), (counted * gaps).sum(), (counted * gaps**2).sum()])
    shown = np.bincount(column.codes, kept * shows, len(column.values)).astype(np.float64)
    return ColumnSums(counts, moments, shown, height, cover)


def distortion(column: Column, sums: ColumnSums, kept: float) -> Distortion:
    """Equations 8, 10 and 13."""
    (count, total, squares), ratio = sums.gaps, None
    if column.ordered and column.varies and count:
        ratio = float(max(squares / count - (total / count) ** 2, 0) / (column.squares / column.known))
    return Distortion(column.name, ratio, *_frequency_errors(column, sums.counts, kept))


def _counts_of_old_values(column: Column, released: Floats, rows: NDArray[Any]) -> Floats:
    values = np.nan_to_num(released, nan=np.inf)
    codes = column.code_of(values)
    old = np.nan_to_num(column.values[codes], nan=np.inf) == values
    return np.bincount(codes[old], rows[old], len(column.values)).astype(np.float64)


def _frequency_errors(column: Column, counts: Floats, shared: float) -> tuple[float, float]:
    new = shared - counts.sum()
    return (
        float((np.abs(column.counts - counts).sum() + new) / column.rows),
        float((np.abs(column.counts / column.rows - counts / shared).sum() + new / shared) / 2),
    )


def _products(columns: list[tuple[Column, Floats]], groups: Groups, counted: Bools) -> Floats:
    """Of each column's values, and then of whether each is known. A category counts as: its mode or not."""
    width = len(columns)
    factors = np.empty((2 * width, len(counted)))
    for at, (column, values) in enumerate(columns):
        values = values - column.mean if column.ordered else (column.code_of(values) == column.mode) * 1.0
        factors[width + at] = known = ~np.isnan(values)
        factors[at] = np.where(known, values, 0)
    factors *= np.sqrt(groups.weighted(counted), dtype=np.float64)
    return factors @ factors.T


def _consistency(sums: SurveySums) -> float | None:
    """One less half the mean change of correlation between quasi-identifiers. A blank stands at its column's mean."""
    if (width := len(sums.before) // 2) < 2:
        return None

    def correlations(products: Floats) -> Floats:
        means = np.diag(products, width) / np.maximum(np.diag(products)[width:], 1)
        centring = np.hstack([np.eye(width), -np.diag(means)])
        spread = centring @ products @ centring.T
        varies = np.diag(spread) > _FLAT * np.diag(products)[:width]
        scale = varies / np.sqrt(np.where(varies, np.diag(spread), 1))
        return spread * scale * scale[:, None]

    change = np.abs(correlations(sums.before) - correlations(sums.after))[np.triu_indices(width, 1)]
    return float(1 - change.mean() / 2)
