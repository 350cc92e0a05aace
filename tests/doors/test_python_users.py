"""What people who work in Python take for granted."""

import pickle
import sqlite3
from importlib.metadata import version
from inspect import isfunction, signature
from pathlib import Path
from xml.etree import ElementTree

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.sparse import csr_array
from sklearn.datasets import load_wine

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


HOURS = pd.Series(pd.date_range("2024-01-01", periods=1000, freq="h"))


@pytest.mark.parametrize(
    "cells",
    [
        HOURS,
        HOURS.dt.tz_localize("Asia/Tokyo"),
        HOURS.dt.date,
        HOURS.dt.strftime("%Y-%m-%dT%H:%M:%S"),
        HOURS.dt.strftime("%Y-%m-%d %H:%M:%S+09:00"),
        HOURS.dt.strftime("%Y/%m/%d"),
        HOURS.dt.strftime("%d/%m/%Y"),
        pd.qcut(pd.Series(range(1000)), 5),
    ],
)
def test_a_pandas_predicate_selects_the_rows_of_the_fitted_frame(cells):
    rows = pd.DataFrame({"at": cells, "y": cells.index >= 600})
    model = fit(rows, "y", holdout=0)
    assert [len(rows.query(rule.pandas())) for rule in model.walk()] in ([400, 600], [600, 400])
    assert ("Times are in UTC: at." in str(model)) == ("+09" in str(cells[0]))


def test_the_gaps_of_r_are_scored_alike_in_the_file_and_in_its_frame(tmp_path):
    rows = [(word, {"NA": "no", "c": "NA"}.get(word, "yes")) for word in ["NA", "a", "b", "c"] * 50]
    pd.DataFrame(rows, columns=["note", "y"]).to_csv(path := tmp_path / "r.csv", index=False)
    model = fit(path, "y")
    assert model.predict(pd.read_csv(path)).tolist() == [y for _, y in rows]
    assert "y: NA is taken for an outcome" in str(model)


@pytest.mark.parametrize(
    ("source", "advice"),
    [
        (load_wine(), "as_frame=True"),
        (pd.DataFrame({"x": [1], "target": [2]}).set_index("target"), "reset_index"),
        (sqlite3.connect(":memory:"), "the path or the address"),
    ],
)
def test_a_usual_mistake_gets_its_remedy(source, advice):
    with pytest.raises(DidoError, match=advice):
        fit(source, "target")


def test_zero_and_one_stand_for_booleans(tmp_path):
    rows = pd.DataFrame({"flag": [True, False] * 50, "y": [False, True] * 50})
    model = fit(rows, "y")
    assert model.evaluate(rows.astype(int)).accuracy == 1
    with pytest.raises(DidoError, match="need booleans"):
        model.evaluate(rows.astype(int) * 2)


def test_an_export_takes_its_format_from_its_name(command):
    (model := fit([{"x": n, "y": n > 50} for n in range(100)], "y")).save("m.json")
    for name, format in {"r.SQL": "sql", "r.html": "html", "r.txt": "text"}.items():
        command("export", "m.json", "-o", name)
        assert Path(name).read_text("utf-8") == f"{model.export(format)}\n"
    assert "- for standard input" in command("fit", "--target", "y", status=2).err
    assert "\\t" not in command("explore", status=2).err


@pytest.mark.parametrize("name", dido_mine.__all__)
def test_every_public_signature_can_be_read(name):
    """Reading one evaluates its annotations, which may hold what only a type checker accepts."""
    public = getattr(dido_mine, name)
    members = [
        member.fget if isinstance(member, property) else member for member in vars(public).values()
    ]
    for function in filter(isfunction, [public, *members]):
        assert str(signature(function)).startswith("(")
