"""`find`: a flat list that keeps to its policy."""

import io
import json

import duckdb
import numpy as np
import pandas as pd
import pytest

from dido_mine import DidoError, find, fit, load


def risks(n_rows=4_000, seed=0):
    random = np.random.default_rng(seed)
    table = pd.DataFrame(random.integers(100, size=(n_rows, 3)), columns=["debt", "age", "noise"])
    table["record"] = random.choice(["no", "yes"], n_rows, p=[0.8, 0.2])
    rate = 0.05 + 0.6 * (table["debt"] / 100) ** 4 + 0.3 * (table["record"] == "yes")
    rate = np.maximum(rate, 0.7 * ((table["age"] < 10) & (table["debt"] < 30)))
    return table.assign(y=np.where(random.random(n_rows) < rate, "bad", "good"))


def test_each_rule_has_its_figures_alone_added_and_so_far(tmp_path):
    cases = risks()
    find(cases, "y", holdout=0).save(tmp_path / "m.json")
    model = load(tmp_path / "m.json")
    rules, numbers, is_bad = model.rules(), model.apply(cases), cases["y"] == "bad"
    assert len(rules) > 3
    assert rules["prediction"].tolist() == ["bad"] * (len(rules) - 1) + ["good"]
    assert (np.diff(model.predictions.numbers[:, 0]) <= 0).all()
    for number, rule in rules[:-1].iterrows():
        alone = fit(cases, "y", rules=io.StringIO(f"IF {rule['conditions']}"), holdout=0).rules()
        assert (
            rule[["alone_rows", "alone_rate"]].tolist() == alone.loc[1, ["rows", "rate"]].tolist()
        )
        so_far = numbers <= number
        figures = [is_bad[numbers == number].mean(), so_far.mean(), is_bad[so_far].mean()]
        assert rule[["rate", "running_share", "running_rate"]].tolist() == pytest.approx(figures)
        assert rule["caught"] == pytest.approx(so_far[is_bad].mean())
    scored = duckdb.sql(model.export("sql")).df()
    assert scored["dido_prediction"].tolist() == model.predict(cases).tolist()
    assert "rate alone" in model.export("html")
    assert max(map(len, str(model).splitlines())) <= 80


@pytest.mark.parametrize("kind", ["plain", "drawn", "copies", "weights"])
def test_the_capacity_is_filled_and_never_exceeded(kind):
    table = risks().assign(weight=lambda rows: 1 + 7.5 * (rows["debt"] > 90))
    options = {"drawn": {"max_rows": 1_500}, "weights": {"weight": "weight"}}.get(kind, {})
    if kind == "copies":
        table = table.loc[table.index.repeat(table["weight"].astype(int))]
    if kind != "weights":
        table = table.drop(columns="weight")
    flagged = find(table, "y", max_share="12%", **options).predict(table) == "bad"
    assert 0.1 < np.average(flagged, weights=table.get("weight")) <= 0.12
    assert (table["y"][flagged] == "bad").mean() > 0.5


def test_a_rate_that_is_claimed_holds_on_new_rows():
    fresh, rates = risks(50_000, seed=99), []
    for seed in range(10):
        model = find(risks(2_000, seed), "y", min_rate=0.5, holdout=0)
        if model.summary.measures["meets_min_rate"]:
            rates.append((fresh["y"][model.predict(fresh) == "bad"] == "bad").mean())
    assert sum(rate >= 0.5 for rate in rates) >= 8
    assert np.median(rates) < 0.62


def test_a_rate_out_of_reach_is_said_with_the_best_that_can_be_had(command):
    risks().to_csv("r.csv", index=False)
    line = ["find", "r.csv", "--target", "y", "--min-rate", "97%"]
    assert "No list can be counted on for a rate of 97%" in command(*line).out
    found = json.loads(command(*line, "--json").out)
    assert found["meets_min_rate"] is False
    assert 0.5 < found["safe_rate"] < 0.9


@pytest.mark.parametrize("seed", range(4))
def test_monotone_holds_for_every_pair_of_rows(seed):
    table = risks(1_500, seed)
    given = io.StringIO("IF debt > 40 AND noise > 90") if seed % 2 else None
    monotone = {"debt": "up", "record": "up", "age": "down"}
    model = find(table, "y", monotone=monotone, rules=given, seed=seed)
    assert model.n_conditions > 2
    for name, values in (
        ("debt", range(0, 101, 5)),
        ("record", ["no", "yes"]),
        ("age", [99, 9, 0]),
    ):
        rates = [model.predict_proba(table.assign(**{name: value}))[:, 0] for value in values]
        assert (np.diff(rates, axis=0) >= 0).all()


def test_given_rules_come_first_and_count_toward_the_capacity():
    table, text = risks(), "IF noise > 94 THEN bad"
    model = find(table, "y", rules=io.StringIO(text), max_share=0.15)
    assert model.export("rules").startswith(text)
    assert 0.12 < (model.predict(table) == "bad").mean() <= 0.15
    assert "alone flag" in str(find(table, "y", rules=io.StringIO(text), max_share=0.01))


def test_a_number_gets_its_highest_means():
    table = risks().assign(y=lambda rows: rows["noise"] % 7 + 50.0 * (rows["age"] > 89))
    rules = find(table.drop(columns="noise"), "y", numeric=["y"], max_share=0.2).rules()
    assert rules["conditions"].tolist() == ["age > 89", "none of the rules above"]
    assert rules.loc[1, "alone_mean"] == pytest.approx(53, abs=1)


@pytest.mark.parametrize("options", [{}, {"max_share": 0.1}, {"min_rate": 0.3}], ids=str)
@pytest.mark.parametrize("copies", [1, 5])
def test_noise_gives_leads_and_no_rules(options, copies):
    for seed in range(4):
        table = risks(600, seed).assign(y=risks(600, seed + 50)["y"])
        model = find(pd.concat([table] * copies), "y", **options)
        assert set(model.predict(table)) == {"good"}
        assert "Unproven: " in str(model)
        assert model.export("rules") == "ALWAYS THEN good"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rules": "IF debt > 5\n  IF age > 5"}, "flat list"),
        ({"rules": "IF debt > 5 THEN good"}, "cannot say THEN good"),
        ({"rules": "IF debt < 5", "monotone": {"debt": "up"}}, "debt < 5, which breaks"),
        ({"rules": "IF record = no", "monotone": {"record": "up"}}, "which breaks"),
        ({"monotone": {"dept": "up"}}, "Did you mean 'debt'"),
        ({"monotone": {"age": "up"}, "categorical": ["age"]}, "holds other categories"),
        ({"min_rate": 65}, "such as 0.65 or 65%"),
        ({"max_share": 15}, "such as 0.15 or 15%"),
        ({"versus": ("record", "no")}, "find has no"),
    ],
)
def test_a_policy_that_makes_no_sense_is_refused(options, message):
    rules = {"rules": io.StringIO(options["rules"])} if "rules" in options else {}
    with pytest.raises(DidoError, match=message):
        find(risks(300), "y", **options | rules)


def test_one_of_several_outcomes_must_be_named():
    table = risks().assign(y=lambda rows: rows["y"].where(rows["noise"] > 9, "open"))
    with pytest.raises(DidoError, match="which outcome to find"):
        find(table, "y")
    assert find(table, "y", positive="open").export("rules").splitlines() == [
        "IF noise <= 9 THEN open",
        'ELSE THEN "not open"',
    ]


def test_rows_without_an_outcome_count_toward_the_capacity():
    table = risks().assign(y=lambda rows: rows["y"].where(rows["debt"] < 90))
    flagged = find(table, "y", max_share=0.15, monotone={"debt": "up"}).predict(table) == "bad"
    assert 0.05 < flagged.mean() <= 0.15


def test_a_list_with_a_monotone_flag_can_be_given_back():
    table, monotone = risks().assign(record=lambda r: (r["record"] == "yes") * 1), {"record": "up"}
    model = find(table, "y", monotone=monotone)
    assert "record = 1" in model.export("rules")
    again = find(table, "y", monotone=monotone, rules=model, max_conditions=0)
    assert again.apply(table.replace({"record": {1: 2}})).tolist() == model.apply(table).tolist()
