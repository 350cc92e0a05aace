import json
from pathlib import Path

import duckdb
import pandas as pd
import pytest

from dido_mine import DidoError, load
from dido_mine.rules.network import Rule, Threshold
from handmade import churn_model, customers, loans, model_of, number

FIT = ("fit", "loans.csv", "--target", "outcome", "--effort", "0.1")


@pytest.fixture(autouse=True)
def files(command):
    loans().to_csv("loans.csv", index=False)
    customers().to_csv("customers.csv", index=False)
    churn_model().save("churn.json")


def test_fit_prints_what_it_saves(command):
    result = command(*FIT, "-o", "my model.json")
    assert result.out.startswith(command("export", "my model.json").out)
    assert "rows held out" in result.out
    assert "dido-mine export 'my model.json' --format sql" in result.out
    assert result.err == ""


def test_fit_as_json(command):
    summary = json.loads(command(*FIT, "--json", "--holdout", 0, "-o", "model.json").out)
    assert (summary["n_rows"], summary["figures_for"]) == (600, "learned")
    assert summary["n_conditions"] == load("model.json").n_conditions
    assert sum(rule["rows"] for rule in summary["rules"]) == 600


def test_rows_without_an_outcome_are_counted_aloud(command):
    frame = loans()
    frame.loc[:6, "outcome"] = None
    frame.to_csv("loans.csv", index=False)
    printed = command(*FIT).out
    assert "of 593 rows" in printed
    assert "Skipped 7 rows without an outcome." in printed


def test_options_reach_the_learner(command):
    options = ["--ignore", "region", "--ignore", "owner", "--categorical", "age"]
    command(*FIT, *options, "--where", "age < 30", "--max-conditions", "none", "-o", "model.json")
    model = load("model.json")
    nominal = {column.name: column.nominal for column in model.schema.features}
    assert nominal == {"income": False, "age": True, "opened": False}
    assert model.n_rows == (loans()["age"] < 30).sum()


@pytest.mark.parametrize(("name", "read"), [("o.csv", pd.read_csv), ("o.parquet", pd.read_parquet)])
def test_predict_adds_columns(name, read, command):
    assert "4 rows" in command("predict", "churn.json", "customers.csv", "-o", name).out
    scored = read(name)
    added = ["dido_prediction", "dido_rule", "dido_p_No", "dido_p_Yes"]
    assert list(scored) == [*customers(), *added]
    assert scored["dido_rule"].tolist() == [1, 2, 3, 4]
    assert scored["dido_prediction"].tolist() == ["Yes", "No", "No", "No"]


def test_exported_sql_runs_on_the_file_that_was_learned_from(command):
    command(*FIT, "-o", "model.json")
    command("export", "model.json", "--format", "sql", "--from", "'loans.csv'", "-o", "rules.sql")
    with duckdb.connect() as connection:
        scored = connection.sql(Path("rules.sql").read_text()).df()
    assert scored["dido_rule"].tolist() == load("model.json").apply(loans()).tolist()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("fit nowhere.csv --target outcome", "nowhere.csv"),
        ("fit \x1b[2J.csv --target outcome", "\\x1b[2J.csv"),
        ("fit loans.csv --target outcom", "Did you mean 'outcome'?"),
        ("fit loans.csv --target outcome --where age<0", "no rows"),
        ("fit loans.csv --target outcome --where outcome='paid'", "paid"),
        ("fit loans.csv --target outcome --holdout 1", "holdout"),
        ("fit loans.csv --target outcom -o loans.csv", "is an input"),
        ("fit loan*.csv --target outcom -o loans.csv", "is an input"),
        ("fit loans.csv --target outcom -o nowhere/model.json", "Cannot write"),
        ("predict churn.json loans.csv -o out.csv", "contract"),
        ("predict churn.json customers.csv -o customers.csv", "is an input"),
        ("predict churn.json customers.csv -o churn.json", "is an input"),
        ("predict loans.csv churn.json -o out.csv", "not a whole model file"),
        ("export nowhere.json", "nowhere.json"),
        ("export churn.json -o churn.json", "is an input"),
        ("export churn.json --format sql --dialect postgress", "postgres,"),
        ("export churn.json --format sql --from 'open", "not a table's name"),
    ],
)
def test_bad_input_gets_one_line_and_changes_nothing(arguments, message, command):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    result = command(*arguments.split(), status=1)
    (line,) = result.err.splitlines()
    assert message in line
    assert result.out == ""
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("fitt", "Did you mean 'fit'?"),
        ("loans.csv", "The commands are 'fit', "),
        ("fit loans.csv", "--target"),
        ("fit loans.csv --target outcome --max-conditions many", "--max-conditions"),
        ("export churn.json --format pdf", "flat"),
        ("export churn.json --dialect postgres", "--format sql"),
    ],
)
def test_bad_usage_gets_one_line(arguments, message, command):
    (line,) = command(*arguments.split(), status=2).err.splitlines()
    assert message in line


def test_a_path_from_the_home_folder_is_an_input_too(command, monkeypatch):
    monkeypatch.setenv("HOME", str(Path.cwd()))
    assert "is an input" in command("export", "~/churn.json", "-o", "churn.json", status=1).err


def test_fit_replaces_no_file_of_a_folder(command):
    Path("parts").mkdir()
    loans().to_parquet("parts/a.pq")
    result = command("fit", "parts", "--target", "outcome", "-o", "parts/a.pq", status=1)
    assert "is an input" in result.err


def test_one_column_does_not_stand_for_two(command):
    root = Rule((), (Rule((Threshold("x", ">", 1.0), Threshold("X", ">", 1.0))),))
    model = model_of(root, [number("x"), number("X")], [[1, 9], [9, 1]])
    model.save("twins.json")
    rows = pd.DataFrame({"x": [1, 2]})
    rows.to_parquet("x.parquet")
    assert "only 'x'" in command("predict", "twins.json", "x.parquet", "-o", "o.csv", status=1).err
    with pytest.raises(DidoError, match="only 'x'"):
        model.predict(rows)


def test_help_and_version(command):
    assert "predict" in command().out
    assert command("--version").out.startswith("dido-mine 0.")
