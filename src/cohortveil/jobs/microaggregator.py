"""The grouping methods as a scikit-learn transformer."""

from collections.abc import Sequence
from typing import Any, Literal, Self

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.metrics import pairwise_distances_argmin
from sklearn.utils.validation import check_is_fitted

from cohortveil.cohort import Floats
from cohortveil.methods import METHODS
from cohortveil.methods.base import GroupingOptions
from cohortveil.releases.draft import draft_release
from cohortveil.releases.summarize import summarize
from cohortveil.runtime import BadInput, quoted
from cohortveil.sources.frames import NAME, read_frame
from cohortveil.spec import Input
from cohortveil.spec.spec import Spec
from cohortveil.text.notation import ANY

_ROW = " row"  # No column is named so, as names are stripped.


class Microaggregator(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Gives each row the values of a class of at least k people, in the `quasi` columns (by default, all).

    A number becomes its class's mean. Under `cluster` a category stays or becomes `*`; other methods write the mode.

    Guarantees: the rows that `fit_transform` returns are k-anonymous in those columns, by the checker of `release`.
    Leaves open: **`transform` guarantees nothing.** It moves each row to the nearest fitted class, where it may be the
    only one of its batch; with `new_rows="unchanged"` it leaves rows as they are. Rows keep their order and their other
    columns, so neither output is a release: to share data, use `release`. A fitted model is not private either.

    `X` is a polars or pandas frame, or an array of numbers, whose columns are then named x0, x1 and so on. The output
    is of the same kind. A column that is not numeric is a category, and comes back as text. `person` is dropped.
    """

    def __init__(
        self,
        k: int = 11,
        *,
        quasi: Sequence[str] | None = None,
        person: str | None = None,
        method: str = "cluster",
        new_rows: Literal["nearest", "unchanged"] = "nearest",
    ) -> None:
        self.k = k
        self.quasi = quasi
        self.person = person
        self.method = method
        self.new_rows = new_rows

    def fit(self, X: Any, y: Any = None) -> Self:
        """Form the classes. `centres_` holds the classes' values, and no single row."""
        self.fit_transform(X)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """The rows, k-anonymous in the quasi-identifiers. Raises `BadInput` or `RuleNotMet`."""
        grouping = [name for name, method in METHODS.items() if issubclass(method.options, GroupingOptions)]
        grouping = [name for name in grouping if METHODS[name].needs_too is None]
        for key, allowed in (("method", grouping), ("new_rows", ["nearest", "unchanged"])):
            if getattr(self, key) not in allowed:
                raise BadInput("is not known here.", where=key, remedy=f"Choose one of {quoted(allowed)}.")
        names = _names(X)
        quasi = [self.quasi] if isinstance(self.quasi, str) else self.quasi
        quasi = [name for name in names if name != self.person] if quasi is None else list(quasi)
        cells = _cells(X, [*quasi, *filter(None, [self.person])])
        numeric = [name for name in quasi if _is_numeric(X, name)]
        spec = {
            "roles": {"quasi": quasi, "person": self.person},
            "columns": {name: {"type": "number" if name in numeric else "category"} for name in quasi},
            "privacy": {"k": self.k.item() if isinstance(self.k, np.integer) else self.k},
            "method": {"name": self.method, "values": "mean"},
        }
        draft = draft_release(cells, Spec.from_dict(spec), None)
        summary, _ = summarize(draft)
        rows = _type_columns(
            pl.DataFrame({name: draft.first.recoding.columns[name.strip()].text for name in quasi}), numeric
        )
        self.feature_names_in_, self.n_features_in_ = np.array(names, dtype=object), len(names)
        self.centres_, self.k_, self.loss_ = rows.unique().sort(quasi), summary.after.k, summary.loss
        self.scales_ = {name: float(rows.select(pl.col(name).std()).item() or 1) for name in numeric}
        return self._like(X, rows)

    def transform(self, X: Any) -> Any:
        """Each row at its nearest fitted class. This is **not** k-anonymous, even for the rows that were fitted.

        Under `cluster` it is the nearest class whose categories are true of the row. If none is, those become `*`.
        """
        check_is_fitted(self)
        if _names(X) != list(self.feature_names_in_):
            raise BadInput("has other columns than at fit.", where=NAME, remedy="Give the same, in the same order.")
        rows = _type_columns(_cells(X, self.centres_.columns), list(self.scales_))
        if self.new_rows == "nearest":
            keeps_true = METHODS[self.method].options().categories == "truthful"
            truthful = [name for name in rows.columns if name not in self.scales_ and keeps_true]
            numbered = rows.with_row_index(_ROW)
            parts = numbered.partition_by(truthful) if truthful else [numbered]
            rows = pl.concat(self._nearest(part, truthful) for part in parts).sort(_ROW).drop(_ROW)
        return self._like(X, rows)

    def _nearest(self, rows: pl.DataFrame, truthful: list[str]) -> pl.DataFrame:
        """The nearest class for rows that are alike in the `truthful` columns."""
        true = {name: pl.col(name).eq_missing(rows[name][0]) | pl.col(name).eq_missing(ANY) for name in truthful}
        centres = self.centres_.filter(True, *true.values())
        if centres.is_empty():
            withheld = (pl.when(holds).then(name).otherwise(pl.lit(ANY)).alias(name) for name, holds in true.items())
            centres = self.centres_.with_columns(withheld)
        return centres[pairwise_distances_argmin(self._points(rows), self._points(centres))].with_columns(rows[_ROW])

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        check_is_fitted(self)
        return np.array([name for name in self.feature_names_in_ if name != self.person], dtype=object)

    def _points(self, rows: pl.DataFrame) -> Floats:
        parts = []
        for centre in self.centres_:
            cell = pl.lit(rows[centre.name])
            if centre.name in self.scales_:
                parts += [((cell - pl.lit(centre).mean()) / self.scales_[centre.name]).fill_null(0), cell.is_null()]
            else:
                parts += [cell.eq_missing(label) for label in centre.unique().sort()]
        return rows.select(part.cast(pl.Float64).alias(str(at)) for at, part in enumerate(parts)).to_numpy()

    def _like(self, X: Any, rows: pl.DataFrame) -> Any:
        """X with these columns in place of its own."""
        names = _names(X)
        kept = [at for at, name in enumerate(names) if name != self.person]
        if isinstance(X, pl.DataFrame):
            return X.with_columns(rows)[:, kept]
        out: Any = X.copy() if hasattr(X, "iloc") else np.array(X, dtype=float)
        for column in rows:
            if hasattr(X, "iloc"):
                out.isetitem(names.index(column.name), column.to_numpy())
            else:
                out[:, names.index(column.name)] = column.to_numpy()
        return out.iloc[:, kept] if hasattr(X, "iloc") else out[:, kept]


def _names(X: Any) -> list[str]:
    return [str(name) for name in X.columns] if hasattr(X, "columns") else _array(X).columns


def _array(X: Any) -> pl.DataFrame:
    try:
        return pl.DataFrame({f"x{at}": column for at, column in enumerate(np.asarray(X, dtype=float).transpose(1, 0))})
    except (ValueError, TypeError):  # numpy's message would quote a cell.
        raise BadInput("X is not a table of numbers.", remedy="Give a 2-D array, or a frame for categories.") from None


def _cells(X: Any, wanted: list[str]) -> pl.DataFrame:
    names = _names(X)
    if missing := [name for name in wanted if name not in names]:
        raise BadInput(f"has no column {quoted(missing)}.", where=NAME, remedy=f"Its columns are {quoted(names)}.")
    places, frame = [names.index(name) for name in wanted], X if hasattr(X, "columns") else _array(X)
    cells = read_frame(frame.iloc[:, places] if hasattr(frame, "iloc") else frame[:, places], Input()).cells.frame()
    return cells.rename(dict(zip(cells.columns, wanted, strict=True)))


def _is_numeric(X: Any, name: str) -> bool:
    if isinstance(X, pl.DataFrame):
        return X.schema[name].is_numeric()
    return not hasattr(X, "iloc") or X.dtypes.iloc[_names(X).index(name)].kind in "iuf"


def _type_columns(text: pl.DataFrame, numeric: Sequence[str]) -> pl.DataFrame:
    columns = []
    for column in (column.replace("", None) for column in text):
        typed = column.cast(pl.Float64, strict=False) if column.name in numeric else column
        if column.name in numeric and typed.is_finite().sum() < column.count():
            raise BadInput("holds something that is not a finite number.", where=f'{NAME}, column "{column.name}"')
        columns.append(typed)
    return pl.DataFrame(columns)
