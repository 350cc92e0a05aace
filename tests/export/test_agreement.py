"""Prediction, the printed rules, the exported SQL and the predict command agree on every row."""

import sqlite3
from contextlib import closing

import duckdb
import numpy as np
import pandas as pd
import pytest
import sqlglot

import by_hand
from dido_mine.network.conditions import Threshold
from dido_mine.network.rules import Rule
from handmade import model_of, number
from random_models import random_model, random_rows


def assert_scored_like(model, rows, scored):
    added = scored.iloc[:, rows.shape[1] :]
    assert list(scored.columns[: rows.shape[1]]) == list(rows.columns)
    assert list(added.columns[:2]) == ["dido_prediction", "dido_rule"]
    assert added["dido_prediction"].tolist() == model.predict(rows).tolist()
    assert added["dido_rule"].tolist() == model.apply(rows).tolist()
    np.testing.assert_array_equal(added.iloc[:, 2:], model.predict_proba(rows))


@pytest.mark.parametrize("seed", range(60))
def test_every_export_agrees_with_predict(seed):
    model, rows = random_model(seed), random_rows(seed)
    for format in ("text", "flat"):
        assert by_hand.rule_numbers(model.export(format), rows) == model.apply(rows).tolist()
    with duckdb.connect() as connection:
        connection.register("cases", rows)
        assert_scored_like(model, rows, connection.sql(model.export("sql")).df())


@pytest.mark.parametrize("seed", range(10))
def test_the_predict_command_agrees_with_predict(seed, command):
    model, rows = random_model(seed), random_rows(seed)
    model.save("model.json")
    rows.to_parquet("rows.parquet")
    command("predict", "model.json", "rows.parquet", "-o", "scored.parquet")
    assert_scored_like(model, rows, pd.read_parquet("scored.parquet"))


def test_rules_nested_deeper_than_sql_parsers_go():
    rule = Rule((Threshold("x", ">", 39.0),))
    for limit in reversed(range(39)):
        rule = Rule((Threshold("x", ">", float(limit)),), (rule,))
    model = model_of(Rule((), (rule,)), [number("x")], [[n + 1, 20] for n in range(41)])
    rows = pd.DataFrame({"x": np.arange(41.0)})
    with closing(sqlite3.connect(":memory:")) as connection:
        rows.to_sql("deep", connection, index=False)
        scored = pd.read_sql(model.export("sql", dialect="sqlite", table="deep"), connection)
    assert scored["dido_rule"].tolist() == list(range(41, 0, -1))
    assert scored["dido_prediction"].tolist() == model.predict(rows).tolist()


@pytest.mark.parametrize("dialect", ["postgres", "mysql", "spark", "bigquery", "snowflake"])
def test_other_dialects_parse_as_one_select(dialect):
    sql = random_model(5).export("sql", dialect=dialect, table="sales.customers")
    (query,) = sqlglot.parse(sql, dialect)
    assert [table.sql() for table in query.find_all(sqlglot.exp.Table)] == ["sales.customers"]
