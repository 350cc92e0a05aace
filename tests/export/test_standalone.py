"""A definition, read alone, is true of exactly the rows that its rule decides."""

import numpy as np
import pandas as pd
import pytest

import by_hand
from dido_mine import fit, load
from dido_mine.rules.network import IsMissing, OneOf, Rule, Threshold
from dido_mine.rules.printing import definition_words
from handmade import churn_model, customers, model_of, number, text
from random_models import random_model, random_rows


def defined(*conjunctions):
    root = Rule((), tuple(Rule(tuple(each)) for each in conjunctions))
    model = model_of(root, [number("x"), number("y"), text("c")], [[1, 2]] * root.n_rules)
    return definition_words(model.schema, model.network.root)


def assert_exact(model, rows):
    records, numbers = rows.to_dict("records"), model.apply(rows)
    for rule, definition in model.rules()["conditions"].items():
        assert by_hand.satisfying(definition, records) == (numbers == rule).tolist(), definition


@pytest.mark.parametrize("seed", range(60))
def test_definitions_agree_with_routing(seed):
    assert_exact(random_model(seed), random_rows(seed))


def test_earlier_rules_become_bounds_lists_and_clauses():
    low, a, b = Threshold("x", "<=", 3.0), OneOf("c", ("a",)), OneOf("c", ("b",))
    assert defined([low, a], [b], [Threshold("x", "<=", 7.0)], [IsMissing("x")], [low]) == [
        "x <= 3 AND c = a",
        "c = b",
        "(c != b or missing) AND x <= 7 AND (x > 3 OR (c != a or missing))",
        "(c != b or missing) AND x is missing",
        "never",
        "(c != b or missing) AND x > 7",
    ]
    assert defined() == ["always"]


def test_a_thousand_conditions():
    steps = ([Threshold("x", "<=", n), Threshold("y", ">", n)] for n in range(500))
    assert defined(*steps)[-1].count(" OR ") == 500


def test_explain(command):
    model = churn_model()
    reasons = model.explain(customers()).tolist()
    assert reasons[2] == "contract = Month-to-month AND (internet != Fiber optic or missing)"
    model.save("model.json")
    customers().to_parquet("rows.parquet")
    command("predict", "model.json", "rows.parquet", "--explain", "-o", "scored.csv")
    assert pd.read_csv("scored.csv")["dido_why"].tolist() == reasons


def test_only_columns_that_had_gaps_are_said_to_be_missing(tmp_path):
    rows = pd.DataFrame({"x": [1, 2, 3, 4] * 100, "z": [1, 2, 3, 4, None] * 80})
    rows["y"] = (rows["x"] > 2) & (rows["z"] > 2)
    fit(rows, "y", effort=0.1).save(tmp_path / "model.json")
    model = load(tmp_path / "model.json")
    assert [column.has_gaps for column in model.schema.features] == [False, True]
    words = " ".join(model.rules()["conditions"])
    assert "(z <= 2 or missing)" in words
    assert "x <= 2" in words
    assert "x <= 2 or missing" not in words
    assert_exact(model, rows)
    assert not model.predict(rows.assign(x=None)).any()


def test_a_gap_that_learning_never_met_is_explained_truly(command):
    model = fit(pd.DataFrame({"x": range(200), "y": np.arange(200) < 50}), "y", holdout=0)
    later = pd.DataFrame({"x": [120.0, np.nan], "other": 1})
    assert model.explain(later).tolist() == ["x > 49", "(x > 49 or missing)"]
    model.save("m.json")
    later.to_parquet("later.parquet")
    command("predict", "m.json", "later.parquet", "-o", "why.parquet", "--explain")
    assert pd.read_parquet("why.parquet")["dido_why"].tolist() == model.explain(later).tolist()
