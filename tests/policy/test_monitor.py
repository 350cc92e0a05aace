"""`evaluate` as a monitor of a feed, with or without outcomes, and against another model."""

import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from dido_mine import DidoError, fit

RULES = "IF region = north AND income < 30 THEN true\nELSE IF age > 70\nELSE IF region = east"


def feed(seed, n_rows=2_000, copies=1):
    random = np.random.default_rng(seed)
    table = pd.DataFrame(random.integers(100, size=(n_rows, 3)), columns=["income", "age", "x"])
    table["region"] = random.choice(["north", "south", "east"], n_rows)
    table["income"] = table["income"].where(random.random(n_rows) > 0.1)
    table["y"] = random.random(n_rows) < 0.1 + 0.4 * (table["income"] < 30)
    return table.loc[table.index.repeat(copies)]


def counted(table, text=RULES, **options):
    return fit(table, "y", rules=io.StringIO(text), **options)


@pytest.fixture(scope="module")
def model():
    return counted(feed(0))


BREAKS = {
    "renamed": lambda rows: rows.replace({"region": {"south": "S"}}),
    "emptied": lambda rows: rows.assign(age=rows["age"].where(rows.index % 3 > 0)),
    "doubled": lambda rows: pd.concat([rows, rows.query("region == 'north' and income < 30")]),
}


@pytest.mark.parametrize("outcomes", ["known", "empty", "absent"])
@pytest.mark.parametrize(
    ("name", "words"),
    [("renamed", "values of region"), ("emptied", "gaps in age"), ("doubled", "share of rule 1")],
)
def test_a_broken_feed_fails(model, command, outcomes, name, words):
    rows = {"known": feed(1), "empty": feed(1).assign(y=None), "absent": feed(1).drop(columns="y")}
    model.save("m.json")
    rows[outcomes].to_csv("same.csv", index=False)
    BREAKS[name](rows[outcomes]).to_csv("broken.csv", index=False)
    command("evaluate", "m.json", "same.csv", "--fail-on-shift")
    line = ["evaluate", "m.json", "broken.csv", "--fail-on-shift", "--report", "page.html"]
    assert f"{words} shifted" in command(*line, status=3).out
    assert "<mark>shifted</mark>" in Path("page.html").read_text("utf-8")


@pytest.mark.parametrize("copies", [1, 6])
def test_an_unchanged_feed_seldom_fails(copies):
    failures = 0
    for seed in range(10):
        model = counted(feed(seed, 500, copies))
        failures += sum(
            model.evaluate(feed(100 + 6 * seed + n, 500, copies)).has_shifted for n in range(6)
        )
    assert failures <= 5


def test_a_change_too_small_to_matter_passes_on_many_rows():
    rows = feed(1, 100_000).drop(columns="y")
    rows = pd.concat([rows, rows[rows["age"] > 94]]).assign(
        age=lambda r: r["age"].where(r["x"] > 1)
    )
    assert not counted(feed(0, 100_000)).evaluate(rows).has_shifted


def test_rows_without_an_outcome_are_part_of_the_feed():
    rows = feed(0).astype({"y": object}).assign(y=lambda r: r["y"].where(r["age"] < 80))
    for options in ({}, {"max_rows": 300}):
        assert not counted(rows, **options).evaluate(rows).has_shifted


def test_who_is_newly_flagged_and_cleared(model, command):
    rows, old = feed(1), counted(feed(0), "IF income < 10 THEN true\nELSE THEN false")
    model.save("new.json"), old.save("old.json"), rows.to_parquet("rows.parquet")
    line = ["evaluate", "new.json", "rows.parquet", "--against", "old.json"]
    changes = {each["change"]: each for each in json.loads(command(*line, "--json").out)["changes"]}
    now, was = model.predict(rows), old.predict(rows)
    for name, some in (("newly flagged", now & ~was), ("newly cleared", was & ~now)):
        assert (changes[name]["rows"], changes[name]["cases"]) == (
            some.sum(),
            rows["y"][some].sum(),
        )
    assert "Its rule 1 is income < 10." in command(*line).out
    assert "newly flagged" in str(model.evaluate(rows.drop(columns="y"), against=old))
    with pytest.raises(DidoError, match="predicts 'y'"):
        model.evaluate(rows, against=fit(rows, "region", effort=0.01))


def test_a_rule_of_zeros_has_not_shifted_on_its_own_table():
    rows = feed(0).assign(y=lambda rows: (rows["x"] + 0.1) * (rows["age"] <= 70))
    model = counted(rows, "IF age > 70")
    assert model.rules().loc[1, "mean"] == 0
    assert not model.evaluate(rows).has_shifted
