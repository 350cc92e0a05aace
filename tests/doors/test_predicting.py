"""Prediction reads a value as the fit read it or stops, and loses nothing that it was given."""

import csv
import json
import random
import sqlite3
import warnings
from decimal import Decimal
from pathlib import Path

import duckdb
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from dido_connectors.text.table import LARGE_FILE
from dido_mine import DidoClassifier, DidoError, UnseenValuesWarning, fit, load
from dido_mine.rules.network import Rule, Threshold
from dido_mine.rules.schema import MAX_SEEN
from engines.awkward import load_postgres
from handmade import model_of, number

CELLS = {
    "long id": lambda n: str(10**19 + n),
    "large": lambda n: str(2**53 + n),
    "phone": lambda n: f"+49151{n:07}",
    "version": lambda n: ["1.1", "1.10", "1.2"][n % 3],
    "release": lambda n: ["1.10", "1.2"][n % 2],
    "zip": lambda n: f"{n:05}",
    "well": lambda n: f"{n % 9 + 1}E{n % 5}",
    "precise": lambda n: f"0.1234567890123456789{n}",
    "price": lambda n: f"{n / 4:.2f}",
    "count": str,
    "marked": lambda n: [str(n), "NA", "1_000", "0x1f"][n % 4],
    "day": lambda n: f"{n % 28 + 1:02}/01/24",
    "words": lambda n: [" a ", 'b,"c"', "d\ne", "é😀", "NULL", "@name", "+49 30 1234", "-", ";"][
        n % 9
    ],
}


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model_of(Rule((), (Rule((Threshold("x", "<=", 1.5),)),)), [number("x")], [[1, 2]] * 2).save(
        "x.json"
    )


def written(form, rows, request):
    """The arguments that name `rows` in a source of this form."""
    names, cells = rows.column_names, [list(row.values()) for row in rows.to_pylist()]
    if form in ("csv", "tsv"):
        with Path(f"t.{form}").open("w", newline="", encoding="utf-8") as file:
            csv.writer(file, delimiter="," if form == "csv" else "\t").writerows([names, *cells])
    elif form == "xlsx":
        book = openpyxl.Workbook()
        for row in [names, *cells]:
            book.active.append(row)
        for cell in (cell for row in book.active for cell in row if cell.data_type == "f"):
            cell.data_type = "s"
        book.save("t.xlsx")
    elif form == "parquet":
        pq.write_table(rows, "t.parquet")
    elif form == "duckdb":
        with duckdb.connect("t.duckdb") as database:
            database.from_arrow(rows).create("cases")
    else:
        import psycopg

        with psycopg.connect(url := request.getfixturevalue("postgres_url")) as connection:
            connection.execute("DROP TABLE IF EXISTS copied")
            load_postgres(connection, "copied", rows)
        return [url, "--table", "copied"]
    return [f"t.{form}"]


def read_back(path):
    if path.endswith(".parquet"):
        return pq.read_table(path).to_pydict()
    rows = pd.read_csv(path, sep="\t" if ".tsv" in path else ",", dtype=object, na_filter=False)
    return {name: [cell or None for cell in cells] for name, cells in rows.items()}


@pytest.mark.parametrize("output", ["out.csv", "out.csv.gz", "out.tsv", "out.parquet"])
@pytest.mark.parametrize("form", ["csv", "tsv", "xlsx", "parquet", "duckdb", "postgres"])
def test_no_value_and_no_row_is_lost(form, output, command, request):
    rng = random.Random(form + output)
    places = [rng.randrange(999) for _ in range(60)]
    given = {"x": [n % 4 for n in places]} | {
        k: list(map(cell, places)) for k, cell in CELLS.items()
    }
    for cells in given.values():
        cells[7] = cells[rng.randrange(8, 59)] = None
    command("predict", "x.json", *written(form, pa.table(given), request), "-o", output)
    found = read_back(output)
    assert list(found)[: len(given)] == list(given)
    for name in CELLS:
        is_typed = name in ("large", "price", "count") and not isinstance(found[name][0], str)
        expected = [cell and Decimal(cell) for cell in given[name]] if is_typed else given[name]
        assert found[name] == expected
    assert isinstance(found["price"][0], float) == (
        output == "out.parquet" and form[1:] in ("sv", "lsx")
    )


@pytest.mark.parametrize("output", ["out.csv", "out.parquet"])
def test_the_longest_numbers_of_typed_sources_survive(output, command):
    long = pa.array([Decimal(10**45 + 1), Decimal(10**45 + 2)], pa.decimal256(50))
    pq.write_table(pa.table({"x": [1, 2], "long": long}), "t.parquet")
    with duckdb.connect("t.duckdb") as database:
        database.execute(
            f"CREATE TABLE t AS SELECT range AS x, {10**38} + range AS long FROM range(1, 3)"
        )
    for source, first in (("t.parquet", 10**45), ("t.duckdb", 10**38)):
        command("predict", "x.json", source, "-o", output)
        assert list(map(int, read_back(output)["long"])) == [first + 1, first + 2]


@pytest.mark.parametrize("gap", ["", '""', " "])
def test_an_empty_cell_of_one_column_is_a_row(gap, command):
    Path("t.csv").write_text(f"x\n1\n{gap}\n2\n")
    command("predict", "x.json", "t.csv", "-o", "out.csv")
    assert pd.read_csv("out.csv")["dido_rule"].tolist() == [1, 2, 2]


@pytest.mark.parametrize("cells", [["1.1", "1.10"], [str(10**19), str(10**19 + 1)]])
def test_cells_that_differ_are_not_called_constant(cells):
    Path("t.csv").write_text("x,y\n" + f"{cells[0]},a\n{cells[1]},b\n" * 30)
    assert fit("t.csv", "y").rules()["confidence"].tolist() == [1, 1]


def learned(cells, name="t.csv"):
    """A model that says yes for the first of these cells."""
    rows = pd.DataFrame({"x": cells * 30, "y": ["yes", *["no"] * (len(cells) - 1)] * 30})
    rows.to_csv(name, index=False) if name.endswith(".csv") else rows.to_parquet(name)
    fit(name, "y", holdout=0).save("m.json")
    return load("m.json")


def by_every_route(model, cells, command):
    rows = pd.DataFrame({"x": cells})
    rows.to_csv("later.csv", index=False)
    rows.to_parquet("later.parquet")
    exec(model.export("python"), names := {})
    yield model.predict(rows).tolist()
    yield [names["predict"](row)["dido_prediction"] for row in rows.to_dict("records")]
    for source in ("later.csv", "later.parquet"):
        assert not command("predict", "m.json", source, "-o", "out.csv").err
        yield pd.read_csv("out.csv")["dido_prediction"].tolist()
        yield duckdb.sql(model.export("sql", table=f"'{source}'")).df()["dido_prediction"].tolist()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ["t.csv", "t.parquet"])
@pytest.mark.parametrize(
    ("seen", "later"),
    [
        (["Trial", "Pro", "Team"], ["TRIAL", "pro"]),
        (["Trial", "Pro", "Team"], ["Trial ", " Team"]),
        (["true", "false", "unknown"], ["True", "FALSE"]),
        (["true", "false", "unknown"], [True, False]),
        (["Café", "Pro", "Team"], ["cafe\u0301", "Pro"]),
        (["1", "2", "X"], ["1.0", "2.0"]),
        (["02134", "10001", "00501"], ["2134", "501"]),
        (["02134", "10001", "00501"], [2134, 501]),
        (["02134", "10001", "00501"], [2134.0, 10001.0]),
    ],
)
def test_another_spelling_of_a_category_is_that_category(seen, later, name, command):
    assert list(by_every_route(learned(seen, name), later, command)) == [["yes", "no"]] * 6


def test_a_spelling_that_may_mean_two_categories_is_an_error(command):
    model = learned(["ab", "AB", "cd", "ef"], "t.parquet")
    assert list(by_every_route(model, ["ab", "AB"], command)) == [["yes", "no"]] * 6
    Path("later.csv").write_text("x\nAb\n")
    assert (
        "one of several" in command("predict", "m.json", "later.csv", "-o", "o.csv", status=1).err
    )


def test_an_outcome_in_another_case_is_that_outcome():
    Path("later.csv").write_text("x,y\na,YES\nb,No\n")
    assert learned(["a", "b"]).evaluate("later.csv").accuracy == 1


def test_an_empty_word_stays_one_in_a_text_file(command):
    learned(["", "a", "b"], "t.parquet")
    pd.read_parquet("t.parquet").to_csv("later.csv", index=False)
    assert load("m.json").evaluate("later.csv").accuracy == 1


def test_a_later_file_is_read_in_the_models_spelling(command):
    Path("t.csv").write_text("x;y\n" + "2.500;yes\n0,5;no\n900;no\n" * 30)
    model = fit("t.csv", "y")
    Path("later.csv").write_text("x,y\n2.500,yes\n900,no\n")
    assert model.evaluate("later.csv").accuracy == 1
    book = openpyxl.Workbook()
    for row in (["x", "y"], [2.125, "no"], [2500, "yes"]):
        book.active.append(row)
    book.save("later.xlsx")
    assert model.evaluate("later.xlsx").accuracy == 1
    Path("later.csv").write_text("x;w;y\n2.500;0,5;yes\n")
    with pytest.raises(DidoError, match="decimals or thousands"):
        learned([2.5, 0.25]).evaluate("later.csv")


def test_a_renamed_category_is_counted_aloud(command):
    model = learned(["partime", "fixed", "freelance"])
    rows = pd.read_csv("t.csv").replace({"partime": "part-time"})
    rows.to_csv("later.csv", index=False)
    said = "30 of 90 rows have a value of 'x' that the fit never saw: 'part-time'."
    assert said in command("predict", "m.json", "later.csv", "-o", "out.csv").err
    for predictor in (model, model.to_sklearn()):
        with pytest.warns(UnseenValuesWarning, match=said):
            predictor.predict(rows)
    printed = command("evaluate", "m.json", "later.csv", "--fail-on-shift", "--json", status=3).out
    assert json.loads(printed)["shifted_columns"] == ["x"]
    assert said in command("evaluate", "m.json", "later.csv").out
    command("evaluate", "m.json", "t.csv", "--fail-on-shift")


def test_the_fit_saw_every_row_and_discloses_no_more_categories():
    rows = pd.DataFrame({"x": ["a", "b"] * 1_500 + [f"secret{n}" for n in range(300)]})
    rows["y"] = rows["x"] == "a"
    model = fit(rows, "y", max_rows=500)
    assert "secret" not in model.to_json()
    with warnings.catch_warnings(action="error"):
        model.predict(rows)
    # Rare categories come and go.
    later = model.evaluate(rows.assign(x=rows["x"].str.replace("secret", "other")))
    assert (later.to_dict()["unseen_values"][0]["rows"], later.shifted_columns) == (300, [])


def test_codes_and_levels_are_counted_too():
    codes = pd.DataFrame({"x": pd.Categorical([1, 2] * 30)})
    levels = pd.DataFrame({"x": pd.Categorical(["low", "high"] * 30, ["low", "high"], True)})
    for rows, later in ((codes, [1, 3]), (levels, ["LOW", "top"])):
        classifier = DidoClassifier().fit(rows, [0, 1] * 30)
        with pytest.warns(UnseenValuesWarning, match="1 of 2 rows"):
            assert classifier.predict(pd.DataFrame({"x": later}))[0] == 0


def test_beyond_the_limit_of_categories_spellings_are_still_read():
    rows = pd.DataFrame({"x": ["Ab", "ab", "Cd"] * 3_000 + [f"k{n}" for n in range(2 * MAX_SEEN)]})
    model = fit(rows.assign(y=rows["x"].isin(["Ab", "Cd"])), "y", effort=0.05)
    assert len(model.to_json()) < 10_000
    later = pd.DataFrame({"x": ["Ab", "ab", "CD", "new"], "y": [True, False, True, False]})
    assert model.evaluate(later).accuracy == 1
    with pytest.raises(DidoError, match="one of several"):
        model.evaluate(later.assign(x="AB"))


@pytest.mark.parametrize("form", ["parquet", "xlsx", "duckdb", "postgres"])
def test_a_formula_stays_text(form, command, request):
    live = ['=HYPERLINK("http://x")', " =1+1", "@SUM(1)", "-2+3+cmd|'/c calc'!A0", "+A1"]
    harmless = ["@name hello!", "+49 30 1234", "+1 (555) 1234", "-5", "- item", "=", "a=b()"]
    source = written(form, pa.table({"x": range(12), "note": live + harmless}), request)
    assert "5 cell(s)" in command("predict", "x.json", *source, "-o", "out.csv").err
    assert read_back("out.csv")["note"] == [f"'{cell}" for cell in live] + harmless
    assert not command("predict", "x.json", *source, "-o", "out.parquet").err
    assert read_back("out.parquet")["note"] == live + harmless


def test_a_missing_column_brings_the_query_that_made_it(command):
    query = "SELECT x * 2 AS ltv, y FROM cases"
    rows = pd.DataFrame({"x": [1, 2] * 30, "y": ["a", "b"] * 30})
    rows.to_csv("t.csv", index=False)
    command("fit", "t.csv", "--target", "y", "--query", query, "-o", "m.json")
    assert (
        f"--query '{query}'" in command("predict", "m.json", "t.csv", "-o", "o.csv", status=1).err
    )
    assert query in command("evaluate", "m.json", "t.csv", status=1).err
    with pytest.raises(DidoError, match="AS ltv"):
        load("m.json").predict(rows)


def test_a_table_may_have_the_name_of_a_step_of_the_query():
    model, rows = load("x.json"), pd.DataFrame({"x": [1, 2]})
    for name in ("cleaned", "decided", "rules"):
        with duckdb.connect() as connection, sqlite3.connect(":memory:") as database:
            connection.from_df(rows).create(name)
            assert connection.sql(model.export("sql", table=name)).df()["dido_rule"].tolist() == [
                1,
                2,
            ]
            rows.to_sql(name, database)
            assert (
                len(database.execute(model.export("sql", dialect="sqlite", table=name)).fetchall())
                == 2
            )
        database.close()


def test_a_late_accent_in_an_untested_column_of_a_large_file(command):
    line = f"1,{'a' * 60}\n"
    text = f"x,note\n{line * (LARGE_FILE // len(line) + 1)}2,café\n"
    Path("t.csv").write_bytes(text.encode("cp1252"))
    command("predict", "x.json", "t.csv", "-o", "out.parquet")
    assert read_back("out.parquet")["note"][-1] == "café"


@pytest.mark.parametrize("at_fit", [None, "SELECT 2 * x AS double, y FROM cases"])
def test_a_query_sees_a_later_file_in_the_models_spelling(at_fit, command):
    Path("t.csv").write_text("x;y\n" + "2.500;yes\n0,5;no\n900;no\n" * 30)
    fit("t.csv", "y", query=at_fit).save("m.json")
    Path("later.csv").write_text("x,y\n2.500,yes\n900,no\n")
    query = at_fit or "FROM cases"
    assert load("m.json").evaluate("later.csv", query=query).accuracy == 1
    command("predict", "m.json", "later.csv", "--query", query, "-o", "out.csv")
    assert read_back("out.csv")["dido_prediction"] == ["yes", "no"]
