import pickle
from datetime import date

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)

from dido_mine import DidoClassifier, DidoError
from handmade import loans

X, Y = loans().drop(columns="outcome"), loans()["outcome"]


def quick(**settings):
    return DidoClassifier(effort=0.1, **settings)


@pytest.fixture(scope="module")
def fitted():
    return quick().fit(X, Y)


@parametrize_with_checks([quick()])
def test_scikit_learn_conventions(estimator, check, monkeypatch):
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")  # Or one check is skipped.
    check(estimator)


def test_scikit_learn_conventions_for_column_names():
    check_dataframe_column_names_consistency("DidoClassifier", quick())


def test_raw_columns(fitted):
    assert fitted.score(X, Y) == 1
    assert fitted.classes_.tolist() == ["late", "paid"]
    assert fitted.feature_names_in_.tolist() == list(X)
    assert fitted.n_conditions_ == fitted.model_.n_conditions
    assert fitted.apply(X).tolist() == fitted.model_.apply(X).tolist()
    assert list(X.columns[fitted.feature_importances_ > 0]) == ["income", "region"]
    assert fitted.feature_importances_.sum() == pytest.approx(1)


def test_pickle_and_clone(fitted):
    for twin in (pickle.loads(pickle.dumps(fitted)), clone(fitted).fit(X, Y)):
        np.testing.assert_array_equal(twin.predict_proba(X), fitted.predict_proba(X))


def test_a_pipeline_in_a_parallel_grid_search():
    grid = {"rules__max_conditions": [1, 4]}
    search = GridSearchCV(Pipeline([("rules", quick())]), grid, cv=2, n_jobs=2).fit(X, Y)
    small, large = search.cv_results_["mean_test_score"]
    assert small < 0.95 < large


@pytest.mark.parametrize(
    "labels",
    [
        (True, False),
        (10, -3),
        (2.0, 1.0),
        ("10", "9"),
        ("NA", ""),
        ("yes", "Yes "),
        (date(2024, 1, 2), date(2023, 1, 2)),
        (np.datetime64("2024-01-02", "ns"), np.datetime64("2023-01-02", "ns")),
    ],
)
def test_any_label_type_comes_back_as_given(labels):
    y = np.where(Y == "late", *labels)
    np.testing.assert_array_equal(quick().fit(X, y).predict(X), y, strict=True)


@pytest.mark.parametrize("form", [np.asarray, lambda frame: frame.to_numpy().tolist()])
def test_mixed_rows_without_names(form):
    rows = form(X[["income", "region"]])
    classifier = quick().fit(rows, Y)
    assert classifier.score(rows, Y) == 1
    assert [column.name for column in classifier.model_.tested_columns] == ["x0", "x1"]
    assert classifier.predict([[None, "north"], [20, "north"]]).tolist() == ["paid", "late"]


def test_features_may_share_the_names_of_the_target_and_weights():
    renamed = X.rename(columns={"income": "Outcome", "region": "sample_weight"})
    before = renamed.copy()
    assert quick().fit(renamed, Y, sample_weight=np.ones(len(Y))).score(renamed, Y) == 1
    pd.testing.assert_frame_equal(renamed, before)


def test_rows_pair_by_position_and_not_by_index():
    assert quick().fit(X.set_axis(X.index[::-1]), Y).score(X, Y) == 1


def test_weights_are_frequencies():
    weights = np.where(Y == "late", 3.0, 1.0)
    classifier = quick(max_conditions=0).fit(X, Y, sample_weight=weights)
    late = weights[Y == "late"].sum() / weights.sum()
    assert classifier.predict_proba(X[:1])[0] == pytest.approx([late, 1 - late], abs=0.005)
    assert "counted by their weights" in str(classifier.model_)


def test_class_weights_move_predictions_but_not_rates():
    classifier = quick(max_conditions=0, class_weight={"late": 100}).fit(X, Y)
    assert set(classifier.predict(X)) == {"late"}
    assert classifier.predict_proba(X)[0, 0] == pytest.approx((Y == "late").mean(), abs=0.005)


@pytest.mark.parametrize(
    ("settings", "arguments", "message"),
    [
        ({"class_weight": {"lat": 2}}, {}, "'lat'"),
        ({"max_conditions": -1}, {}, "max.conditions"),
        ({}, {"X": X[[]]}, "no columns"),
        ({}, {"y": ["paid"] * len(Y)}, "one class"),
        ({}, {"y": Y.where(Y.index > 0)}, "missing values"),
        ({}, {"sample_weight": -np.ones(len(Y))}, "negative"),
    ],
)
def test_bad_input_is_named(settings, arguments, message):
    with pytest.raises(DidoError, match=message):
        quick(**settings).fit(**{"X": X, "y": Y} | arguments)
