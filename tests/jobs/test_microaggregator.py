"""The scikit-learn transformer."""

import pickle

import numpy as np
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from cohortveil import BadInput, Microaggregator, RuleNotMet

from helpers.support import cohort

X = np.random.default_rng(0).normal(size=(200, 3))
QUASI = ["age", "sex"]


@pytest.mark.parametrize("method", ["cluster", "mdav", "zheng", "mo-obam"])
def test_fitted_rows_are_their_classes_means_in_order(method):
    out = Microaggregator(5, method=method).fit_transform(X)
    centres, labels, sizes = np.unique(out, axis=0, return_inverse=True, return_counts=True)
    assert sizes.min() >= 5
    assert np.allclose(centres, [X[labels == label].mean(axis=0) for label in range(len(centres))], atol=1e-5)


@pytest.mark.parametrize("kind", ["polars", "pandas"])
def test_a_frame_keeps_its_kind_and_other_columns_and_k_counts_people(kind):
    frame = cohort(1, "blanks").with_columns(pl.col("age").cast(pl.Int64, strict=False))
    given = frame if kind == "polars" else frame.to_pandas().set_axis(range(500, 590))
    model = Microaggregator(4, quasi=QUASI, person="who")
    out, moved = model.fit_transform(given), model.transform(given)
    assert type(out) is type(given) and list(out.columns) == list(model.get_feature_names_out())
    out, moved = (each if kind == "polars" else pl.from_pandas(each) for each in (out, moved))
    assert out["dx"].equals(frame["dx"]) and "who" not in out.columns
    assert out.with_columns(frame["who"]).group_by(QUASI).agg(pl.col("who").n_unique())["who"].min() >= 4
    assert set(moved[QUASI].rows()) <= set(out[QUASI].rows())


def test_transform_gives_the_nearest_class_and_no_anonymity():
    rows = np.repeat([[0.0], [10.0]], 5, axis=0)
    model = pickle.loads(pickle.dumps(Microaggregator(5).fit(rows)))
    assert model.transform([[4.0], [99.0]]).tolist() == [[0], [10]]  # Each is alone in its batch.
    assert clone(model).set_params(new_rows="unchanged").fit(rows).transform([[4.0]]).tolist() == [[4]]


def test_it_works_in_a_search_over_a_pipeline():
    pipeline = make_pipeline(Microaggregator(), LogisticRegression())
    search = GridSearchCV(pipeline, {"microaggregator__k": np.array([3, 60])}, cv=2, scoring="neg_log_loss")
    assert search.fit(X, X[:, 0] > 0).best_params_ == {"microaggregator__k": 3}


@pytest.mark.parametrize(
    "settings",
    [{"method": "laplace"}, {"method": "mondrian"}, {"quasi": ["y"]}, {"k": 0}, {"new_rows": "x"}, {"quasi": []}],
)
def test_bad_settings_are_refused(settings):
    with pytest.raises(BadInput):
        Microaggregator(**settings).fit(X)


def test_bad_rows_are_refused_and_not_quoted():
    with pytest.raises(NotFittedError):
        Microaggregator().transform(X)
    with pytest.raises(RuleNotMet):
        Microaggregator().fit(X[:10])
    model = Microaggregator().fit(X)
    for rows in (X[:, :2], X[0], [["CANARY7", 1, 2]], [[np.inf, 1, 2]]):
        with pytest.raises(BadInput) as error:
            model.transform(rows)
        assert "CANARY7" not in str(error.value)
