"""Means, rates per exposure and differences, through every door."""

import json
import sqlite3
from contextlib import closing

import duckdb
import numpy as np
import pandas as pd
import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

import averages
from dido_mine import DidoError, DidoRegressor, fit, load
from dido_mine.options import Format

FORMATS = Format.__args__
KINDS = ["log-normal", "costs", "versus 1:1"]


def learn(kind, strength=1, n_rows=4_000, seed=0, **options):
    table, given = averages.simulated(kind, n_rows, strength, np.random.default_rng(seed))
    return table, fit(table, "y", **{"effort": 0.2} | given | options)


@pytest.fixture(scope="module", params=KINDS)
def fitted(request):
    return learn(request.param)


@parametrize_with_checks([DidoRegressor(effort=0.02)])
def test_scikit_learn_conventions(estimator, check, monkeypatch):
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")  # Or one check is skipped.
    check(estimator)


@pytest.mark.parametrize(
    ("kind", "max_rows"), [*((k, None) for k in averages.KINDS), *((k, 8_000) for k in KINDS[:2])]
)
def test_true_rules_are_found_and_no_others(kind, max_rows):
    assert learn(kind, strength=0, n_rows=8_000, max_rows=max_rows)[1].n_conditions == 0
    table, model = learn(kind, n_rows=20_000, max_rows=max_rows)
    assert "x0" in model.network.root.columns
    assert model.n_conditions <= 8
    truth = averages.truth(kind, table, 1)
    assert np.mean((model.predict(table) - truth) ** 2) < 0.6 * truth.var()


@pytest.mark.parametrize("max_rows", [None, 1_000], ids=["whole", "drawn"])
@pytest.mark.parametrize("kind", KINDS)
def test_figures_are_true_means_and_add_up(kind, max_rows):
    table, model = learn(kind, max_rows=max_rows, test_where="x5 > 0.5")
    held, rules = table[table["x5"] > 0.5], model.rules()
    held = held.assign(rule=model.apply(held), years=held.get("years", 1.0))
    assert rules["rows"].sum() == len(held)
    if kind == "versus 1:1":
        means = held.pivot_table("y", "rule", "arm")
        assert rules["difference"].tolist() == pytest.approx((means[True] - means[False]).tolist())
        return
    sums = held.groupby("rule")[["y", "years"]].sum()
    assert rules["mean"].tolist() == pytest.approx((sums["y"] / sums["years"]).tolist())
    assert rules["total"].sum() == pytest.approx(held["y"].sum())
    assert rules["share"].sum() == pytest.approx(1)


def test_every_export_gives_what_predict_does(fitted):
    table, model = fitted
    rows = table[:200].mask(np.random.default_rng(0).random((200, table.shape[1])) < 0.1)
    rows = rows[[column.name for column in model.tested_columns]]
    expected, names = model.predict(rows).tolist(), {}
    with duckdb.connect() as connection:
        connection.register("cases", rows)
        assert connection.sql(model.export("sql")).df()["dido_prediction"].tolist() == expected
    with closing(sqlite3.connect(":memory:")) as connection:
        rows.to_sql("cases", connection, index=False)
        scored = pd.read_sql(model.export("sql", dialect="sqlite"), connection)
    assert scored["dido_prediction"].tolist() == expected
    exec(model.export("python"), names)
    assert [names["predict"](row)["dido_prediction"] for row in rows.to_dict("records")] == expected
    assert model.to_sklearn().predict(rows).tolist() == expected


def test_a_saved_model_predicts_explains_and_evaluates(fitted, command):
    table, model = fitted
    model.save("m.json")
    again = load("m.json")
    assert [again.export(name) for name in FORMATS] == [model.export(name) for name in FORMATS]
    table.to_csv("t.csv", index=False)
    command("predict", "m.json", "t.csv", "-o", "out.parquet", "--explain")
    scored = pd.read_parquet("out.parquet")
    assert scored["dido_prediction"].tolist() == model.predict(table).tolist()
    assert scored["dido_why"].tolist() == model.explain(table).tolist()
    assert "No rule shifted" in command("evaluate", "m.json", "t.csv", "--by", "region").out
    table.assign(y=table["y"] * 4).to_csv("t.csv", index=False)
    assert json.loads(command("evaluate", "m.json", "t.csv", "--json").out)["shifted"]
    with pytest.raises(DidoError, match="no probabilities"):
        model.predict_proba(table)


def test_one_huge_claim_is_no_rule_and_yet_is_counted():
    table, _ = averages.simulated("log-normal", 3_000, 0, np.random.default_rng(0))
    table.loc[7, "y"] = 1e7
    model = fit(table, "y", holdout=0)
    [rule] = model.rules().to_dict("records")
    assert rule["total"] == pytest.approx(table["y"].sum())
    assert 0 <= rule["mean_low"] < rule["mean"] < rule["mean_high"]


@pytest.mark.parametrize("outlier", [1e12, -999_999])
def test_an_outlier_leaves_other_rules_ranges_and_predictions_alone(outlier):
    table, _ = averages.simulated("normal", 3_000, 1, np.random.default_rng(0))
    table.loc[table["x0"].idxmax(), "y"] = outlier
    model = fit(table, "y", holdout=0, effort=0.2)
    last = model.rules().iloc[-1]
    assert 0.05 < last["mean_high"] - last["mean_low"] < 0.5
    assert np.mean((model.predict(table) - averages.truth("normal", table, 1)) ** 2) < 0.1


def test_a_smooth_change_of_mix_gives_no_rules():
    random = np.random.default_rng(0)
    table = averages.cases(20_000, random)
    level = table.filter(like="x").sum(axis=1)
    table = table.assign(
        late=random.logistic(size=20_000) < level / 2, y=level + random.normal(size=20_000)
    )
    model = fit(table, "y", versus=("late", False), effort=0.2)
    assert model.n_conditions == 0
    assert model.history.comparison.rates == pytest.approx(0, abs=0.1)
    assert "mix may explain it all" in model.export(width=300)
    with pytest.raises(DidoError, match="lack one of the two groups"):
        model.evaluate(table[table["late"]])


def test_large_numbers_keep_their_small_differences():
    table, _ = averages.simulated("normal", 3_000, 1, np.random.default_rng(0))
    near, far = (fit(table.assign(y=table["y"] + shift), "y", holdout=0) for shift in (0, 1e9))
    widths = [(m.rules()["mean_high"] - m.rules()["mean_low"]).tolist() for m in (near, far)]
    assert widths[1] == pytest.approx(widths[0], rel=0.01)


def test_rows_that_cannot_be_averaged_are_skipped_aloud(command):
    table, _ = averages.simulated("counts", 500, 1, np.random.default_rng(0))
    table = table.astype({"y": float})
    table.loc[:2, "y"], table.loc[3:4, "years"] = [np.nan, np.inf, -np.inf], [0, np.nan]
    table.to_parquet("t.parquet")
    line = ["fit", "t.parquet", "--target", "y", "--exposure", "years", "--effort", 0.05]
    assert "Skipped 5 rows without a finite outcome or an exposure" in command(*line).out
    table.assign(years=table["years"] - 0.5).to_parquet("t.parquet")
    assert "'years' holds -0.5" in command(*line, status=1).err


@pytest.mark.parametrize(
    ("change", "options", "words"),
    [
        ({"y": 2.5}, {"numeric": ["y"]}, "always 2.5"),
        ({}, {"class_weight": "balanced"}, "is for classes"),
        ({}, {"method": "classic"}, "is for classes"),
        ({}, {"exposure": "y"}, "cannot also be the exposure"),
        ({}, {"versus": ("region", "r9")}, "no region value 'r9'"),
        ({}, {"versus": "region"}, "a column and one of its values"),
        ({"arm": 1}, {"versus": ("arm", 1)}, "needs two values"),
        ({"y": list("abc") * 100}, {"versus": ("region", "r1")}, "give `positive`"),
    ],
)
def test_a_job_that_makes_no_sense_gets_one_clear_error(change, options, words):
    table, _ = averages.simulated("normal", 300, 1, np.random.default_rng(0))
    with pytest.raises(DidoError, match=words):
        fit(table.assign(**change), "y", **options)


@pytest.mark.parametrize("kind", ["log-normal", "versus 1:1"])
def test_copies_and_survey_weights_of_numbers_are_one_case(kind):
    table, options = averages.simulated(kind, 400, 0, np.random.default_rng(0))
    options["holdout"] = 0
    copied = fit(pd.concat([table] * 10), "y", effort=0.2, **options)
    weighted = fit(table.assign(w=10), "y", weight="w", effort=0.2, **options)
    plain = fit(table, "y", effort=0.2, **options)
    assert copied.n_conditions == weighted.n_conditions == 0
    widths = [np.ptp(m.summary.rules[0].judged.interval) for m in (copied, weighted, plain)]
    assert widths == pytest.approx([widths[2]] * 3, rel=0.25)


def test_a_change_of_mix_is_reported_as_mix(command):
    random = np.random.default_rng(0)
    year = random.choice([2024, 2025], 20_000)
    is_old = random.random(20_000) < np.where(year == 2025, 0.6, 0.3)
    table = averages.cases(20_000, random).assign(year=year, old=is_old)
    table.assign(y=10 + 5 * is_old + random.normal(size=20_000)).to_csv("t.csv", index=False)
    printed = command("fit", "t.csv", "--target", "y", "--versus", "year=2024", "-o", "m.json").out
    comparison = load("m.json").history.comparison
    assert (comparison.mix, comparison.rates) == pytest.approx((1.5, 0), abs=0.1)
    assert comparison.unbalanced == ("old",)
    assert "no reliable difference between segments" in printed
    assert "do not show cause and effect" in " ".join(printed.split())
    assert load("m.json").history.command.endswith("--versus year=2024")


def test_two_outcomes_are_compared_in_points_and_other_arms_are_pooled():
    random = np.random.default_rng(0)
    table = averages.cases(20_000, random).assign(arm=random.choice(["a", "b", "none"], 20_000))
    rates = 0.1 + 0.1 * (table["x1"] > 0) + 0.15 * ((table["arm"] != "none") & (table["x0"] > 0))
    table["y"] = np.where(random.random(20_000) < rates, "bought", "left")
    model = fit(table, "y", versus=("arm", "None"), effort=0.2, stability=True)
    assert model.network.root.columns == {"x0"}
    assert model.rules()["difference"].tolist() == pytest.approx([0.15, 0], abs=0.04)
    assert "y = bought is" in (printed := model.export(width=200))
    assert "arm in {a, b}" in printed
    assert model.predict(table[["x0"]]).max() == pytest.approx(0.15, abs=0.03)
    assert model.evaluate(table).shifted == []
