import pickle

import numpy as np
import pytest

import dido_mine
from dido_mine import DidoError
from handmade import churn_model, customers


def test_prediction():
    model, rows = churn_model(), customers()
    assert model.apply(rows).tolist() == [1, 2, 3, 4]
    assert model.predict(rows).tolist() == ["Yes", "No", "No", "No"]
    rates = [221 / 322, 125 / 322, 144 / 491, 71 / 978]
    assert model.predict_proba(rows)[:, 1] == pytest.approx(rates, abs=0.01)
    assert model.predict_proba(rows[:0]).shape == (0, 2)


def test_only_tested_columns_are_needed():
    assert churn_model().apply(customers().drop(columns="age")).tolist() == [1, 2, 3, 4]
    with pytest.raises(DidoError, match="tenure"):
        churn_model().predict(customers().drop(columns="tenure"))


def test_something_other_than_a_table_is_refused():
    with pytest.raises(DidoError, match="DataFrame"):
        churn_model().predict(7)


def test_the_table_of_rules():
    first = churn_model().rules().loc[1]
    assert first["conditions"] == (
        "contract = Month-to-month AND internet = Fiber optic AND tenure <= 15"
    )
    assert (first["prediction"], first["rows"]) == ("Yes", 322)
    assert (first["support"], first["confidence"]) == pytest.approx((322 / 2113, 221 / 322))


def test_to_sklearn_finds_columns_by_name():
    model, rows = churn_model(), customers()
    classifier = pickle.loads(pickle.dumps(model.to_sklearn()))
    shuffled = rows[["tenure", "internet", "contract"]].assign(extra=1)
    assert classifier.classes_.tolist() == ["No", "Yes"]
    assert classifier.score(shuffled, ["Yes", "No", "No", "No"]) == 1
    np.testing.assert_array_equal(classifier.predict_proba(shuffled), model.predict_proba(rows))


def test_an_unknown_format_is_refused():
    with pytest.raises(DidoError, match="text, flat, csv"):
        churn_model().export("pdf")


def test_the_public_names():
    assert [getattr(dido_mine, name).__name__ for name in dido_mine.__all__] == dido_mine.__all__
    assert not hasattr(dido_mine, "nothing")
