"""What people who work in Python take for granted."""

import pickle
from importlib.metadata import version
from xml.etree import ElementTree

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.sparse import csr_array

import dido_mine
from dido_mine import DidoClassifier, DidoError, Model, fit, load
from handmade import churn_model, customers, loans
from random_models import random_averages, random_model, random_rows


def test_a_model_equals_its_copies(tmp_path):
    model = fit(loans(), "outcome", effort=0.05)
    model.save(tmp_path / "m.json")
    copies = [
        load(tmp_path / "m.json"),
        Model.from_json(model.to_json()),
        pickle.loads(pickle.dumps(model)),
    ]
    assert {model, *copies} == {model} != {churn_model()}
    assert dido_mine.__version__ == version("dido-mine")
    with pytest.raises(DidoError, match="not a whole model"):
        Model.from_json("[1]")


def test_values_in_the_place_of_the_target_are_explained():
    table = loans()
    for y in (table["outcome"], table["outcome"].to_numpy(), table["outcome"].tolist()):
        with pytest.raises(DidoError, match=r"DidoClassifier\(\).fit\(X, y\)"):
            fit(table, y)


def test_rows_in_any_usual_form_are_predicted(tmp_path):
    model, rows = churn_model(), customers()
    rows.to_csv(tmp_path / "rows.csv", index=False)
    polars = pl.from_pandas(rows)
    forms = [
        rows.to_dict("records"),
        rows.to_dict("list"),
        tmp_path / "rows.csv",
        polars,
        polars.lazy(),
    ]
    for form in (*forms, duckdb.from_df(rows), rows[list(model.tested_columns)]):
        assert model.apply(form).tolist() == [1, 2, 3, 4]
    for place in range(4):
        assert (
            model.apply(rows.iloc[place]) == model.apply(rows.iloc[place].to_dict()) == [place + 1]
        )
    assert np.exp(model.predict_log_proba(rows)) == pytest.approx(model.predict_proba(rows))


def test_the_classifier_takes_lazy_frames_relations_and_sparse_matrices():
    X, y = loans().drop(columns="outcome"), loans()["outcome"]
    for form in (
        pl.from_pandas(X).lazy(),
        duckdb.from_df(X),
        csr_array(pd.get_dummies(X.iloc[:, :2]).to_numpy(float)),
    ):
        assert DidoClassifier(effort=0.1).fit(form, y).score(form, y) > 0.99
    assert fit(pl.from_pandas(loans()).lazy(), "outcome", effort=0.1).n_conditions == 2


@pytest.mark.parametrize("seed", range(15))
def test_each_rules_predicates_select_its_rows(seed):
    model, rows = random_model(seed), random_rows(seed)
    numbers, cases = model.apply(rows), duckdb.from_df(rows.assign(place=range(len(rows))))
    for rule in model.walk():
        wanted = np.flatnonzero(numbers == rule.number).tolist()
        assert cases.filter(rule.sql()).df()["place"].tolist() == wanted
        has_quotes = any(set(name) & set("`'\"") for name in model.network.root.columns)
        if not (has_quotes and pd.__version__.startswith("2.")):  # Its parser balks at them.
            assert rows.query(rule.pandas()).index.tolist() == wanted


@pytest.mark.parametrize("seed", range(6))
def test_the_picture_is_well_formed_and_has_every_rule(seed):
    model = (random_model if seed % 2 else random_averages)(seed)
    picture = ElementTree.fromstring(model.export("svg")._repr_svg_())
    texts = {each.text for each in picture.iter("{http://www.w3.org/2000/svg}text")}
    assert texts >= {f"[{rule.number}]" for rule in model.walk()}


def test_a_pandas_predicate_is_exact_in_single_precision():
    rows = pd.DataFrame({"f": np.float32([0.1, 0.2, 0.3] * 40), "y": ["a", "b", "b"] * 40})
    model = fit(rows, target="y")
    sizes = [len(rows.query(rule.pandas())) for rule in model.walk()]
    assert sorted(sizes) == [40, 80]


@pytest.mark.parametrize("zone", [None, "UTC", "Asia/Tokyo"])
def test_a_pandas_predicate_selects_times_in_any_zone(zone):
    rows = pd.DataFrame({"at": pd.date_range("2024-01-01", periods=200, freq="h", tz=zone)})
    model = fit(rows.assign(y=rows.index > 100), "y", holdout=0)
    assert [len(rows.query(rule.pandas())) for rule in model.walk()] == [99, 101]
