"""Faults that users of other rule learners have reported, each ruled out end to end."""

import json
import re
import subprocess
import sys

import duckdb
import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GridSearchCV

import by_hand
from dido_mine import DidoClassifier, fit
from handmade import loans


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def learn(frame):
    return fit(frame, "outcome", holdout=0)


def assert_exact_everywhere(model, cases):
    """`predict` and the SQL give the true outcome, and the printed rules pick the same rule."""
    with duckdb.connect() as connection:
        scored = connection.from_df(cases).query("cases", model.export("sql")).df()
    assert model.predict(cases).tolist() == cases["outcome"].tolist()
    assert scored["dido_prediction"].tolist() == cases["outcome"].tolist()
    for format in ("text", "flat"):
        assert by_hand.rule_numbers(model.export(format), cases) == model.apply(cases).tolist()


def test_a_text_column_an_empty_cell_and_one_nan(command):
    frame = loans().dropna().reset_index(drop=True)
    paid = frame.index[frame["outcome"] == "paid"]
    frame.loc[paid[0], "region"], frame.loc[paid[1], "income"] = "", np.nan
    frame.to_csv("loans.csv", index=False)
    command("fit", "loans.csv", "--target", "outcome", "-o", "model.json")
    command("predict", "model.json", "loans.csv", "-o", "scored.csv")
    assert (pd.read_csv("scored.csv")["dido_prediction"] == frame["outcome"]).mean() > 0.99
    X, y = frame.drop(columns="outcome"), frame["outcome"]
    assert DidoClassifier().fit(X, y).score(X, y) > 0.99


def test_an_unseen_category_is_not_in_the_list(rng):
    colour = rng.choice(["red", "green", "blue", "grey", "pink"], 300)
    model = learn(pd.DataFrame({"colour": colour, "outcome": colour == "red"}))
    assert_exact_everywhere(model, pd.DataFrame({"colour": ["mauve"], "outcome": [False]}))


def test_odd_names_and_categories_stay_exact(rng):
    frame = pd.DataFrame(
        {
            "Sepal Length": rng.integers(0, 10, 500),
            "flag=False": rng.choice(["a,a", "a", "__import__('os')"], 500),
        }
    )
    frame["outcome"] = (frame["Sepal Length"] > 3) & (frame["flag=False"] == "a,a")
    assert_exact_everywhere(learn(frame), frame)


@pytest.mark.parametrize("n_rows", [200, 5000])
def test_a_cut_at_the_median_of_long_floats_is_one_condition(rng, n_rows):
    x = rng.normal(size=n_rows)
    frame = pd.DataFrame({"x": x, "outcome": x > np.median(x)})
    model = learn(frame)
    assert model.n_conditions == 1
    assert_exact_everywhere(model, frame)


def test_positives_below_the_threshold(rng):
    x = rng.integers(0, 100, 500)
    frame = pd.DataFrame({"x": x, "outcome": (x < 20).astype(int)})
    assert_exact_everywhere(learn(frame), frame)


def test_a_tiny_scale_prints_exactly(rng):
    x = rng.random(500) * 1e-6
    frame = pd.DataFrame({"x": x, "outcome": x > 3.7e-7})
    model = learn(frame)
    printed = float(re.search(r"x [<>]=? (\S+)", str(model))[1])
    assert x[x <= 3.7e-7].max() <= printed < x[x > 3.7e-7].min()
    assert_exact_everywhere(model, frame)


def test_small_rates_are_found_and_print_differently():
    row = np.arange(200_000)
    plant = np.where(row < 100_000, "old", "new")
    model = learn(
        pd.DataFrame({"plant": plant, "outcome": row % 1000 < np.where(plant == "old", 4, 1)})
    )
    assert {"0.10%", "0.40%"} <= set(str(model).split())


def test_text_labels_come_back_as_labels():
    X, y = loans().drop(columns="outcome"), loans()["outcome"]
    assert DidoClassifier().fit(X, y).predict(X).tolist() == y.tolist()


def test_settings_take_effect_after_construction():
    X, y = loans().drop(columns="outcome"), loans()["outcome"]
    classifier = DidoClassifier(effort=0.1)
    assert classifier.fit(X, y).n_conditions_ > 1
    assert classifier.set_params(max_conditions=1).fit(X, y).n_conditions_ == 1
    search = GridSearchCV(classifier, {"max_conditions": [1, 2]}, cv=2).fit(X, y)
    assert search.best_estimator_.n_conditions_ == 2


def test_a_rare_pocket_is_a_rule_at_default_settings(rng):
    frame = pd.DataFrame(rng.random((10_000, 5)), columns=list("abcde"))
    pocket = (frame["a"] > 0.8) & (frame["b"] < 1 / 6)
    frame["outcome"] = frame.index.isin(rng.choice(frame.index[pocket], 100, replace=False))
    risk = fit(frame, "outcome").predict_proba(frame)[:, 1]
    assert np.median(risk[pocket]) == pytest.approx(0.3, abs=0.07)
    assert ((risk > 0.15) != pocket).sum() < 0.2 * pocket.sum()


def test_sql_agrees_where_a_tested_column_is_missing(rng):
    x = np.where(rng.random(500) < 0.2, np.nan, rng.integers(0, 50, 500))
    for outcome in (x > 30, ~(x <= 30), np.isnan(x)):
        frame = pd.DataFrame({"x": x, "outcome": outcome})
        assert_exact_everywhere(learn(frame), frame)


@pytest.mark.skipif(sys.platform != "linux", reason="reads peak memory from /proc")
def test_a_table_larger_than_the_memory_used(tmp_path):
    n_rows, n_columns, path = 4_000_000, 40, tmp_path / "large.parquet"
    columns = ", ".join(f"(range // {n + 1} % 101)::DOUBLE AS x{n}" for n in range(n_columns))
    duckdb.sql(f"SELECT {columns}, x0 > 70 AS outcome FROM range({n_rows})").to_parquet(str(path))
    script = (
        "import sys; from dido_mine.cli import main; main(sys.argv[1:]);"
        "print(open('/proc/self/status').read(), file=sys.stderr)"
    )
    arguments = ["fit", path, "--target", "outcome", "--max-rows", "20000", "--json"]
    done = subprocess.run(
        [sys.executable, "-c", script, *arguments], capture_output=True, text=True
    )
    summary = json.loads(done.stdout)
    assert (summary["n_rows"], summary["accuracy"]) == (n_rows, 1)
    peak = 1024 * int(re.search(r"VmHWM:\s+(\d+) kB", done.stderr)[1])
    assert peak < 8 * n_rows * n_columns


def test_any_model_gives_a_table_of_support_and_confidence():
    frame = loans()
    model = fit(frame, "outcome", holdout=0, max_conditions=1)
    right = (frame["outcome"] == model.predict(frame)).groupby(model.apply(frame))
    assert model.rules()["support"].tolist() == pytest.approx(list(right.size() / len(frame)))
    assert model.rules()["confidence"].tolist() == pytest.approx(list(right.mean()))


@pytest.mark.parametrize("seed", range(3))
def test_pure_noise_gives_no_rules_and_says_so(seed, command):
    frame = loans(2000, seed)
    frame["outcome"] = np.random.default_rng(seed + 100).choice(["heads", "tails"], len(frame))
    frame.to_parquet("noise.parquet")
    printed = command("fit", "noise.parquet", "--target", "outcome").out
    assert "Found no rules" in printed
    assert "IF" not in printed
