"""Exported SQL, in real engines, and exported Python give what `predict` gives on every row."""

import random
import re
from dataclasses import replace
from datetime import date, datetime, timedelta

import duckdb
import numpy as np
import pandas as pd
import pytest
import sqlglot

from dido_connectors.errors import DidoError
from dido_connectors.sniffing import CLOCKS, DATES
from dido_connectors.spelling import (
    DECIMAL_COMMA,
    DECIMAL_POINT,
    OFFSETS,
    WHOLE,
    WRITTEN,
    ZONED,
    Spelling,
)
from dido_mine import fit
from dido_mine.rules.network import IsMissing, OneOf, Rule, Threshold
from dido_mine.rules.schema import Column, Seen, digest
from handmade import churn_model, customers, model_of, number
from random_models import random_averages, random_model, random_rows
from sql_engines import ENGINES, exported_function, scored_in


@pytest.fixture(params=ENGINES)
def engine(request):
    return request.param


@pytest.fixture
def assert_agrees(engine, request):
    def check(model, rows):
        predictions, rules, *rates = zip(*scored_in(engine, request, model, rows), strict=True)
        assert list(rules) == model.apply(rows).tolist()
        # SQLite can read a decimal one bit off.
        if model.schema.is_averaged:
            assert {type(prediction) for prediction in predictions} == {float}
            np.testing.assert_allclose(predictions, model.predict(rows), rtol=1e-15)
            return
        assert list(predictions) == model.predict(rows).tolist()
        np.testing.assert_allclose(np.array(rates, float).T, model.predict_proba(rows), rtol=1e-15)

    return check


def test_random_averages(engine, assert_agrees):
    for seed in range(3):
        assert_agrees(random_averages(seed), random_rows(seed, 50))


def test_random_models(engine, assert_agrees):
    for seed in range(100, 106 if engine == "spark" else 120):
        assert_agrees(random_model(seed), random_rows(seed, 50 if engine == "spark" else 150))


def three_ways(column, condition):
    """Rule 1 is a missing value, rule 2 satisfies the condition, and rule 3 does not."""
    return model_of(Rule((), (Rule((IsMissing("x"),)), Rule((condition,)))), [column], [[1, 2]] * 3)


pytestmark = pytest.mark.filterwarnings("ignore::dido_mine.UnseenValuesWarning")


def x(kind, form="", nominal=False, **more):
    options = {key: more.pop(key) for key in ("percent", "first_year", "strays") if key in more}
    return Column("x", kind, nominal, Spelling(form, **options), **more)


def named(*labels, key=None):
    """A column of text, and a condition on it, as a fit would leave them."""
    merged = ((key, labels[0]),) if key else ()
    return x("text", WRITTEN, True, merged=merged, seen=Seen(None)), OneOf("x", labels)


def moments(*texts):
    return pd.to_datetime([None, *texts], format="ISO8601").as_unit("us")


SMALL, EARLY = Threshold("x", "<=", 1000.5), Threshold("x", "<", datetime(2020, 6, 1))
SHARE = Threshold("x", "<=", 0.401)
SPELLED = [
    (x("number", WRITTEN), SMALL, [" N/A", "\t1000.5\xa0", "1e4"]),
    (x("number", DECIMAL_POINT), SMALL, ["-", "\u2212$2,000.50", "1,000.51 $"]),
    (x("number", DECIMAL_POINT), SMALL, ["", "($2,000.50)", '="1,00,000"']),
    (x("number", DECIMAL_POINT, percent="points"), SMALL, ["?", "1,000.5%", "1001 %"]),
    (x("number", DECIMAL_COMMA, percent="hundredths"), SHARE, ["", "40,1 %", "0,4010001"]),
    (x("number", DECIMAL_COMMA), Threshold("x", "<=", 3.0), [None, 2.125, 3.5]),
    (x("number", DECIMAL_POINT, strays=True), SMALL, ["<5", "1,000", "inf"]),
    (x("number", DECIMAL_POINT, strays=True), SMALL, ["10-20", "-inf", "2e3"]),
    (x("number", WRITTEN), SMALL, ["NaN", "-inf", "Infinity"]),
    (x("number", WHOLE), Threshold("x", "<=", 20.0), ["", "9", "100"]),
    (x("number", WHOLE, True), OneOf("x", (2**53 + 1,)), [None, str(2**53 + 1), str(2**53)]),
    (x("time"), EARLY, moments("2020-05-31 23:59:59.999999", "2020-06-01")),
    (x("time", ZONED), EARLY, moments("2020-05-31 23:59:59.5Z", "2020-06-01 00:00Z")),
    (x("time", WRITTEN), EARLY, ["", "2020-05-31 23:59:59.9999999", "2020-06-01T00:00"]),
    (x("time", OFFSETS), EARLY, ["NA", "2020-06-01T05:29+0530", "2020-05-31 20:30:00 -03:30"]),
    (x("time", OFFSETS), EARLY, ["", "1950-05-31 23:59:59 UTC", "2020-05-31 22:00:00-02"]),
    (x("time", OFFSETS), EARLY, ["", "2020-05-31T23:59Z", "2020-06-01"]),
    (*named("a"), ["", "a\xa0", "A"]),
    (*named("pena", key="pena"), [None, "PENA", "peña"]),
    (*named("Пётр", key="пётр"), [None, "ПЁТР", "петр"]),
    (*named("Οδος", key="οδοσ"), [None, "ΟΔΟΣ", "οδο"]),
    (*named("İzmir", key="izmir"), [None, "İZMİR", "izmit"]),
    (*named("😀"), [None, "😀", "😁"]),
    (*named("${x} {y}"), [None, "${x} {y}", " {y}"]),
    (*named("a\x1b[2J\x9b\r\nb"), [None, "a\x1b[2J\x9b\r\nb", "a[2Jb"]),
    (*named("02134", key="2134"), [" ", "2134.0", "21340"]),
    (*named("0", key="0"), [" ", "0.0", "10"]),
    (*named("-1", key="-1"), [None, "-1.0", "0-1"]),
    (x("text", "", True), OneOf("x", ("a",)), [None, "a", "a "]),
    (x("number", DECIMAL_COMMA), SMALL, ["n.a.", "1.000,5 €", "1 000,6"]),
    (x("number", WHOLE, True), OneOf("x", (2**53 + 1,)), pd.array([None, 2**53 + 1, 2**53])),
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


def one_rule_each(columns, conditions, cells):
    """A model with a rule for each condition of each column, and rows that fill one column each."""
    rules = tuple(Rule((c.replace(column=column.name),)) for column in columns for c in conditions)
    model = model_of(Rule((), rules), columns, [[1, 2]] * (len(rules) + 1))
    return model, pd.DataFrame([{c.name: cell} for c in columns for cell in cells(c)], dtype=object)


@pytest.mark.parametrize("engine", [engine for engine in ENGINES if engine != "sqlite"])
def test_dates_in_other_formats(assert_agrees):
    # New York's clocks skipped the first of these.
    times = [datetime(2020, 3, 8, 2, 30), datetime(2020, 3, 8, 3, 5), datetime(2020, 6, 1, 13, 5)]
    times += [datetime(year, 12, 31, 0, 5, 7, 250_000) for year in (1935, 1968, 1969, 1999, 2034)]
    forms = [*DATES, *(DATES[0] + clock for clock in CLOCKS[1:])]
    columns = [replace(x("time", f, first_year=1935), name=f"x{n}") for n, f in enumerate(forms)]

    def cells(column):
        written = [time.strftime(column.spelling.form) for time in times]
        unpadded = re.sub(r"(^|[-/. ])0(?=\d)", r"\1", written[0])
        return ["NA", "2020-05-31", *written, written[2].upper(), unpadded]

    limits = [Threshold("x", "<", time) for time in sorted([*times, datetime(2100, 1, 1)])]
    for start in range(0, len(columns), 15):
        assert_agrees(*one_rule_each(columns[start : start + 15], limits, cells))


@pytest.mark.parametrize("seed", range(3))
def test_the_sql_reads_a_file_of_any_spelling_as_predict_does(seed, engine, request, command):
    pick = random.Random(seed).choice
    number = [
        lambda n: f"{n:,.2f} €".translate(str.maketrans(",.", ".,")),
        lambda n: f"(${-n:,.2f})" if n < 0 else f"${n:,.2f}",
        lambda n: f"{n}%",
    ][seed]
    form = (
        "%Y-%m-%dT%H:%M:%S+02:00"
        if engine == "sqlite"
        else ["%d/%m/%y", "%b %d, %Y", "%d%b%y"][seed]
    )
    rows = []
    for _ in range(300):
        amount, day = (
            pick(range(-9_000, 9_000)) / 4,
            datetime(1955, 1, 1) + timedelta(pick(range(24_000))),
        )
        plan, code = pick(["Trial", "trial ", "Pro", "Élan", "ÉLAN"]), pick(["007", "7", "010", ""])
        signs = [amount > 1_200, day.year < 1969, plan.lower() == "élan", code == "007"]
        cells = [pick([number(amount)] * 9 + ["n/a"]), day.strftime(form), plan, code]
        rows.append([*cells, "yes" if any(signs) else "no"])
    rows = pd.DataFrame(rows, columns=["amount", "day", "plan", "code", "y"])
    rows.to_csv("t.csv", index=False)
    model = fit("t.csv", "y", holdout=0, effort=0.2)
    assert len(model.tested_columns) == 4
    model.save("m.json")
    command("predict", "m.json", "t.csv", "-o", "out.csv")
    expected = pd.read_csv("out.csv")["dido_rule"].tolist()
    assert [row[1] for row in scored_in(engine, request, model, rows)] == expected
    assert model.apply(rows).tolist() == expected
    for table in ("'t.csv'", "read_csv('t.csv', header = true)"):
        assert duckdb.sql(model.export("sql", table=table)).df()["dido_rule"].tolist() == expected


@pytest.mark.parametrize(
    ("column", "condition", "cell"),
    [
        (x("number", WRITTEN), SMALL, "12 or so"),
        (x("number", DECIMAL_POINT), SMALL, "1,5"),
        (x("number", DECIMAL_COMMA), SMALL, "0.200"),
        (x("time", WRITTEN), EARLY, "09/06/22"),
        (x("boolean", WRITTEN, True), OneOf("x", (True,)), "maybe"),
    ],
)
def test_a_cell_that_predict_refuses_fails_the_query(column, condition, cell, engine, request):
    model, rows = three_ways(column, condition), pd.DataFrame({"x": [cell]})
    with pytest.raises(DidoError, match=cell):
        model.predict(rows)
    with pytest.raises(Exception, match=r"(?i)convert|cannot|invalid|not a |out of range"):
        scored_in(engine, request, model, rows)


def test_outcomes_keep_distinct_names_and_their_text(engine, assert_agrees):
    outcomes = ("${x}", "A", "a", "a\x1b", "x" * 70 + "1", "x" * 70 + "2", "😀")
    root = Rule((), tuple(Rule((Threshold("x", "<=", float(n)),)) for n in range(6)))
    model = model_of(root, [number("x")], np.eye(7) * 9, outcomes=outcomes)
    assert_agrees(model, pd.DataFrame({"x": np.arange(7.0)}))


def test_postgres_can_keep_the_result(postgres):
    model = model_of(Rule(), [], [[1, 2]], outcomes=("é" * 40 + "1", "é" * 40 + "2"))
    postgres.execute("CREATE TABLE cases (x int)")
    postgres.execute(f"CREATE VIEW scored AS {model.export('sql', dialect='postgres')}")
    assert len({c.name for c in postgres.execute("SELECT * FROM scored").description}) == 5


def test_a_model_without_rules(assert_agrees):
    assert_agrees(model_of(Rule(), [], [[1, 2]]), pd.DataFrame({"x": [1.0, 2.0]}))


@pytest.mark.parametrize("cell", ["1_000", "0x10", "١٢", True, pd.Timestamp("2020-01-01")])
def test_python_refuses_what_predict_refuses(cell):
    for model in (three_ways(x("number"), SMALL), three_ways(*named("7", key="7"))):
        rows = pd.DataFrame({"x": [cell]})
        try:
            expected = model.apply(rows)[0]
        except DidoError:
            with pytest.raises(ValueError, match="Cannot read"):
                exported_function(model)({"x": cell})
        else:
            assert (isinstance(cell, str), model.tested_columns[0].kind) == (True, "text")
            assert exported_function(model)({"x": cell})["dido_rule"] == expected


def test_python_takes_numbers_for_codes_as_predict_does():
    twins = (("7", (digest("7"), digest("007"))),)
    column = x("text", WRITTEN, True, merged=(("2134", "02134"),), seen=Seen(None, 0, twins, True))
    model = three_ways(column, OneOf("x", ("02134", "007")))
    predict = exported_function(model)
    for cell, rule in [(2134, 2), (2134.0, 2), ("2134", 2), (5, 3), ("007", 2), ("7", 3)]:
        assert predict({"x": cell})["dido_rule"] == model.apply(pd.DataFrame({"x": [cell]})) == rule
    for cell in (7, "07"):
        with pytest.raises(ValueError, match="Cannot read"):
            predict({"x": cell})
        with pytest.raises(DidoError, match="one of several"):
            model.apply(pd.DataFrame({"x": [cell]}))


def test_sqlite_refuses_dates_that_it_cannot_read():
    with pytest.raises(DidoError, match="sqlite dialect cannot read dates"):
        three_ways(x("time", "%d/%m/%Y"), EARLY).export("sql", dialect="sqlite")


def test_python_takes_dates_and_numpy_values():
    predict = exported_function(three_ways(x("time"), EARLY))
    cells = [np.datetime64("NaT", "s"), date(2020, 5, 31), np.datetime64("2020-06-01T00:00:00")]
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


@pytest.mark.parametrize("engine", ENGINES[:-1])
@pytest.mark.parametrize("name", ["dido_rule", "dido_prediction"])
def test_a_table_that_was_scored_before_is_refused(name, assert_agrees):
    with pytest.raises(Exception, match=f"(?i)ambiguous.*{name}|{name}.*ambiguous"):
        assert_agrees(churn_model(), customers().assign(**{name: 1}))


@pytest.mark.parametrize("dialect", ["bigquery", "snowflake", "trino", "tsql", "oracle"])
def test_an_untested_dialect_parses_or_refuses(dialect, caplog):
    for column, condition, _ in [*SPELLED, (x("time", "%d/%m/%Y"), EARLY, [])]:
        form, model = column.spelling.form, three_ways(column, condition)
        lacks_zones = form in (ZONED, OFFSETS) and dialect not in ("bigquery", "snowflake")
        if lacks_zones or form in (DECIMAL_POINT, DECIMAL_COMMA, "%d/%m/%Y"):
            with pytest.raises(DidoError, match="choose another dialect"):
                model.export("sql", dialect=dialect)
        else:
            query = sqlglot.parse_one(model.export("sql", dialect=dialect), dialect)
            assert isinstance(query, sqlglot.exp.Select)
    assert not caplog.records


def test_bigquery_compares_like_types_under_names_that_it_allows():
    root, outcomes = Rule((), (Rule((EARLY,)),)), ("up to 2.5", "over 2.5")
    model = model_of(root, [x("time", ZONED)], [[1, 2]] * 2, outcomes=outcomes)
    sql = model.export("sql", dialect="bigquery")
    assert "DATETIME(CAST(`x` AS TIMESTAMP), 'UTC') AS `dido_x`" in sql
    assert "`dido_x` < CAST('2020-06-01 00:00:00' AS DATETIME)" in sql
    assert re.findall("`(dido_p.*?)`", sql) == ["dido_p_up_to_2_5", "dido_p_over_2_5"]


@pytest.mark.parametrize("dialect", ["duckdb", "postgres", "sqlite", "mysql", "spark", "bigquery"])
def test_the_sql_cleans_a_column_once_and_has_a_line_for_each_rule_and_outcome(dialect):
    def exported(n_rules, n_outcomes):
        root = Rule((), tuple(Rule((Threshold("x", "<=", n + 0.5),)) for n in range(n_rules - 1)))
        counts, outcomes = np.ones((n_rules, n_outcomes)), tuple(range(n_outcomes))
        model = model_of(root, [x("number", WRITTEN)], counts, outcomes=outcomes)
        return model.export("sql", dialect=dialect)

    small, large = exported(2, 2), exported(102, 52)
    assert large.count("'#n/a'") == 1
    assert large.count("\n") - small.count("\n") <= 2 * 100 + 50
