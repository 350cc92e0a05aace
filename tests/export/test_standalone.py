"""A definition, read alone, is true of exactly the rows that its rule decides."""

import pandas as pd
import pytest

import by_hand
from dido_mine.export.standalone import definitions
from dido_mine.network.conditions import IsMissing, OneOf, Threshold
from dido_mine.network.rules import Rule
from handmade import churn_model, customers, model_of, number, text
from random_models import random_model, random_rows


def defined(*conjunctions):
    root = Rule((), tuple(Rule(tuple(each)) for each in conjunctions))
    model = model_of(root, [number("x"), number("y"), text("c")], [[1, 2]] * root.n_rules)
    return definitions(model.schema, model.network)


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
