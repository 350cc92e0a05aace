"""Prediction, the printed rules, the exported SQL and the predict command agree on every row."""

import sqlite3
from contextlib import closing
from datetime import datetime

import duckdb
import numpy as np
import pandas as pd
import pytest
import sqlglot

import by_hand
from dido_connectors.spelling import WRITTEN, ZONED, Spelling
from dido_mine.rules.network import IsMissing, OneOf, Rule, Threshold
from dido_mine.rules.schema import Column
from handmade import model_of, number
from random_models import random_model, random_rows


def assert_scored_like(model, rows, scored):
    added = scored.iloc[:, rows.shape[1] :]
    assert list(scored.columns[: rows.shape[1]]) == list(rows.columns)
    assert list(added.columns[:2]) == ["dido_prediction", "dido_rule"]
    assert added["dido_prediction"].tolist() == model.predict(rows).tolist()
    assert added["dido_rule"].tolist() == model.apply(rows).tolist()
    np.testing.assert_array_equal(added.iloc[:, 2:], model.predict_proba(rows))


def scored_in_sqlite(model, rows):
    with closing(sqlite3.connect(":memory:")) as connection:
        rows.to_sql("cases", connection, index=False)
        return pd.read_sql(model.export("sql", dialect="sqlite"), connection)


def three_ways(condition, kind="number", spelling=""):
    """Rule 1 is a missing value, rule 2 satisfies the condition, and rule 3 does not."""
    root = Rule((), (Rule((IsMissing("x"),)), Rule((condition,))))
    return model_of(root, [Column("x", kind, kind == "boolean", Spelling(spelling))], [[1, 2]] * 3)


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
    scored = scored_in_sqlite(model, rows)
    assert scored["dido_rule"].tolist() == list(range(41, 0, -1))
    assert scored["dido_prediction"].tolist() == model.predict(rows).tolist()


BEFORE_JUNE = Threshold("x", "<", datetime(2020, 6, 1))


@pytest.mark.parametrize(
    ("condition", "kind", "spelling", "cells"),
    [
        (Threshold("x", "<=", 0.5), "number", "", [np.nan, 0.0, 1.5]),
        (Threshold("x", "<=", 0.5), "number", WRITTEN, ["NA", " 0", "1.5"]),
        (Threshold("x", ">", -np.inf), "number", "", [np.nan, -5.0, -np.inf]),
        (OneOf("x", (True,)), "boolean", WRITTEN, ["?", "True", "false"]),
        (BEFORE_JUNE, "time", "", [None, "2020-05-31 23:59:59", "2020-06-01"]),
        (BEFORE_JUNE, "time", WRITTEN, ["NA", "2020-05-31", "2020-06-01T00:00:00"]),
        (BEFORE_JUNE, "time", ZONED, [None, "2020-06-01 01:00:00+02:00", "2020-06-01 00:00:00Z"]),
    ],
)
def test_sqlite_reads_values_as_predict_does(condition, kind, spelling, cells):
    model, rows = three_ways(condition, kind, spelling), pd.DataFrame({"x": cells})
    assert scored_in_sqlite(model, rows)["dido_rule"].tolist() == [1, 2, 3]
    assert model.apply(rows).tolist() == [1, 2, 3]


@pytest.mark.parametrize("dialect", ["mysql", "tsql", "bigquery", "trino", "postgres"])
def test_nan_is_named_only_where_it_equals_itself(dialect):
    sql = three_ways(Threshold("x", "<=", 0.5)).export("sql", dialect=dialect)
    assert ("'NaN'" in sql) == (dialect == "postgres")


@pytest.mark.parametrize("dialect", ["postgres", "mysql", "spark", "bigquery", "snowflake"])
def test_other_dialects_parse_as_one_select(dialect):
    sql = random_model(5).export("sql", dialect=dialect, table="sales.customers")
    (query,) = sqlglot.parse(sql, dialect)
    tables = [(table.db, table.name) for table in query.find_all(sqlglot.exp.Table) if table.db]
    assert tables == [("sales", "customers")]
