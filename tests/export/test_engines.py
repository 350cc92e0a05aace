"""Exported SQL, in real engines, and exported Python give what `predict` gives on every row."""

import sqlite3
from contextlib import closing
from datetime import date, datetime

import duckdb
import numpy as np
import pandas as pd
import pytest
import sqlglot

from dido_connectors.errors import DidoError
from dido_connectors.sniffing import CLOCKS, DATES
from dido_connectors.spelling import DECIMAL_COMMA, DECIMAL_POINT, WRITTEN, ZONED
from dido_mine.network.conditions import IsMissing, OneOf, Threshold
from dido_mine.network.rules import Rule
from dido_mine.network.schema import Column
from handmade import churn_model, customers, model_of, number
from random_models import random_model, random_rows

POSTGRES_TYPES = {"f": "float8", "i": "bigint", "b": "boolean", "M": "timestamp", "O": "text"}


def in_duckdb(model, rows):
    with duckdb.connect() as connection:
        connection.register("cases", rows)
        return connection.sql(model.export("sql")).fetchall()


def in_sqlite(model, rows):
    with closing(sqlite3.connect(":memory:")) as connection:
        rows.to_sql("cases", connection, index=False)
        return connection.execute(model.export("sql", dialect="sqlite")).fetchall()


def in_postgres(connection, model, rows):
    columns = ", ".join(
        f"{sqlglot.exp.to_identifier(name, quoted=True)} {POSTGRES_TYPES[dtype.kind]}"
        for name, dtype in rows.dtypes.items()
    )
    with connection.transaction(force_rollback=True):
        connection.execute(f"CREATE TABLE cases ({columns})")
        with connection.cursor().copy("COPY cases FROM STDIN") as copy:
            for row in rows.to_dict("records"):
                # Among numbers NaN stays NaN, which PostgreSQL puts above them all.
                copy.write_row(
                    [None if pd.isna(v) and rows[k].dtype != float else v for k, v in row.items()]
                )
        return connection.execute(model.export("sql", dialect="postgres")).fetchall()


def in_python(model, rows):
    predict = exported_function(model)
    return [tuple(predict(row).values()) for row in rows.to_dict("records")]


def exported_function(model):
    exec(model.export("python"), names := {})
    assert set(names) == {"__builtins__", "predict"}
    return names["predict"]


@pytest.fixture(params=["duckdb", "sqlite", "postgres", "python"])
def engine(request):
    return request.param


@pytest.fixture
def assert_agrees(engine, request):
    def check(model, rows):
        if engine == "postgres":
            scored = in_postgres(request.getfixturevalue("postgres"), model, rows)
        else:
            scored = {"duckdb": in_duckdb, "sqlite": in_sqlite, "python": in_python}[engine](
                model, rows
            )
        predictions, rules, *rates = list(zip(*scored, strict=True))[-2 - len(model.outcomes) :]
        assert list(rules) == model.apply(rows).tolist()
        assert list(predictions) == model.predict(rows).tolist()
        # SQLite can read a decimal one bit off.
        np.testing.assert_allclose(np.array(rates, float).T, model.predict_proba(rows), rtol=1e-15)

    return check


def test_random_models(assert_agrees):
    for seed in range(100, 120):
        assert_agrees(random_model(seed), random_rows(seed))


def three_ways(column, condition):
    """Rule 1 is a missing value, rule 2 satisfies the condition, and rule 3 does not."""
    return model_of(Rule((), (Rule((IsMissing("x"),)), Rule((condition,)))), [column], [[1, 2]] * 3)


def x(kind, spelling="", nominal=False, **more):
    return Column("x", kind, nominal, spelling, **more)


SMALL, EARLY = Threshold("x", "<=", 1000.5), Threshold("x", "<", datetime(2020, 6, 1))
SPELLED = [
    (x("number", WRITTEN), SMALL, [" N/A", "\t1000.5\xa0", "1e4"]),
    (x("number", DECIMAL_POINT), SMALL, ["-", "\u2212$2,000.50", "1,000.51 %"]),
    (x("number", DECIMAL_COMMA), SMALL, ["n.a.", "1.000,5 €", "1 000,6"]),
    (x("number", "whole", True), OneOf("x", (2**53 + 1,)), pd.array([None, 2**53 + 1, 2**53])),
    (x("boolean", WRITTEN, True), OneOf("x", (True,)), ["?", " True", "FALSE"]),
    (x("time", WRITTEN), EARLY, ["NA", "2020-05-31T23:59:59.999999", "2020-06-01"]),
    (x("time", ZONED), EARLY, [None, "2020-06-01 01:59:59.9999+02:00", "2020-06-01 00:00:00Z"]),
    (x("text", WRITTEN, True), OneOf("x", ("NA",)), [" ", " NA ", "na"]),
    (x("text", "", True, merged=(("yes", "Yes"),)), OneOf("x", ("Yes",)), [None, "yES ", "no"]),
    (x("text", "", True, merged=(("é*", "É*"),)), OneOf("x", ("É*",)), [None, "É* ", "Éa"]),
    (x("text", levels=("low", "mid", "high")), Threshold("x", "<=", 1.5), ["new", "mid", "high"]),
]


@pytest.mark.parametrize(("column", "condition", "cells"), SPELLED)
def test_the_schema_is_replayed(column, condition, cells, assert_agrees):
    model, rows = three_ways(column, condition), pd.DataFrame({"x": cells})
    assert model.apply(rows).tolist() == [1, 2, 3]
    assert_agrees(model, rows)


@pytest.mark.parametrize("engine", ["duckdb", "postgres", "python"])
def test_dates_in_other_formats(assert_agrees):
    noon = datetime(2020, 6, 1, 13, 5)
    for spelling in [*DATES, *(DATES[0] + clock for clock in CLOCKS[1:])]:
        cells = [moment.strftime(spelling) for moment in (datetime(2020, 6, 1, 2, 5), noon)]
        rows = pd.DataFrame({"x": ["NA", "2020-05-31", "2020-06-02", *cells]})
        assert_agrees(three_ways(x("time", spelling), Threshold("x", "<", noon)), rows)


def test_sqlite_refuses_dates_that_it_cannot_read():
    with pytest.raises(DidoError, match="SQLite cannot read dates"):
        three_ways(x("time", "%d/%m/%Y"), EARLY).export("sql", dialect="sqlite")


def test_python_takes_dates_and_numpy_values():
    predict = exported_function(three_ways(x("time"), EARLY))
    cells = [np.datetime64("NaT"), date(2020, 5, 31), np.datetime64("2020-06-01T00:00:00")]
    assert [predict({"x": cell})["dido_rule"] for cell in cells] == [1, 2, 3]


def nested(depth):
    rules = ()
    for limit in reversed(range(depth)):
        rules = (Rule((Threshold("x", ">", float(limit)),), rules),)
    return Rule((), rules)


def test_deep_rules_on_written_numbers(assert_agrees):
    model = model_of(nested(9), [x("number", DECIMAL_COMMA)], [[1, 2]] * 10)
    assert_agrees(model, pd.DataFrame({"x": [f"{n},0" for n in range(10)]}))


@pytest.mark.parametrize("engine", ["python"])
def test_deep_and_long_models_compile(assert_agrees):
    long = Rule((), tuple(Rule((Threshold("x", "<=", float(n)),)) for n in range(4000)))
    for root in (nested(127), long):
        model = model_of(root, [number("x")], [[1, 2]] * root.n_rules)
        assert_agrees(model, pd.DataFrame({"x": [0.0, 50.0, 126.5, 5000.0]}))


@pytest.mark.parametrize("engine", ["duckdb", "sqlite", "postgres"])
@pytest.mark.parametrize("name", ["dido_rule", "dido_prediction"])
def test_a_table_that_was_scored_before_is_refused(name, assert_agrees):
    with pytest.raises(Exception, match=f"(?i)ambiguous.*{name}|{name}.*ambiguous"):
        assert_agrees(churn_model(), customers().assign(**{name: 1}))


@pytest.mark.parametrize("dialect", ["mysql", "spark", "bigquery", "snowflake"])
def test_other_dialects_parse_without_warnings(dialect, caplog):
    for column, condition, _ in [*SPELLED, (x("time", "%d/%m/%Y"), EARLY, [])]:
        sql = three_ways(column, condition).export("sql", dialect=dialect)
        assert isinstance(sqlglot.parse_one(sql, dialect), sqlglot.exp.Select)
    assert not caplog.records
