"""Ordered categories, measured targets, giveaway columns, and what is said of each."""

import json
import sqlite3
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pytest

from dido_connectors.text.table import LARGE_FILE
from dido_mine import DidoClassifier, DidoError, fit, load
from reading.routes import read

SIZES = ["tiny", "small", "medium", "large", "huge"]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("in_file", [False, True])
def test_ordered_categories_stay_ordered_by_every_route(command, rng, in_file):
    codes = rng.integers(0, 5, 300)
    frame = pd.DataFrame({"size": pd.Categorical.from_codes(codes, SIZES, True), "y": codes > 2})
    frame.to_parquet("t.parquet", row_group_size=70)
    fit("t.parquet" if in_file else frame, "y", effort=0.05).save("m.json")
    model = load("m.json")
    assert model.rules()["conditions"][1] in ("size <= medium", "size > medium")
    assert model.rules()["conditions"][1] in str(model)

    cases = pd.DataFrame({"size": [*SIZES, "unseen", None]})
    assert model.predict(cases).tolist()[:5] == [False, False, False, True, True]
    rules = model.apply(cases).tolist()
    assert rules[-2] == rules[-1]
    cases.assign(n=1).to_csv("later.csv", index=False)
    command("predict", "m.json", "later.csv", "-o", "out.csv")
    assert pd.read_csv("out.csv")["dido_rule"].tolist() == rules
    assert duckdb.sql(model.export("sql")).df()["dido_rule"].tolist() == rules
    database = sqlite3.connect(":memory:")
    cases.to_sql("cases", database)
    assert list(pd.read_sql(model.export("sql", dialect="sqlite"), database).dido_rule) == rules
    database.close()


def test_bands_and_numbers_that_pandas_ordered():
    frame = pd.DataFrame({"band": pd.cut([1, 7, 30], [0, 5, 10, 50]), "y": [0, 1, 0]})
    frame["grade"] = pd.Categorical([3, 1, 2], ordered=True)
    assert read(frame)[1] == {"band": [0, 1, 2], "grade": [3, 1, 2], "y": [0, 1, 0]}
    assert not any(column.nominal for column in read(frame)[0].features)
    assert read(frame, categorical=["b*"])[0].features[0].nominal


def test_a_measured_target_is_averaged_or_cut(command):
    Path("t.csv").write_text("x,y\n1,NA\n" + "".join(f"{n % 7},{n / 2}\n" for n in range(60)))
    arguments = ["fit", "t.csv", "--target", "y", "--effort", "0.05"]
    assert "y averages 14.8 in 60 rows" in command(*arguments).out
    assert "'--cut'" in command(*arguments, "--cut", "low", status=2).err
    assert "finite" in command(*arguments, "--cut", "nan", status=1).err
    command(*arguments, "--cut", "10,2.5", "-o", "m.json")
    model = load("m.json")
    assert model.outcomes.tolist() == ["up to 2.5", "over 2.5 up to 10", "over 10"]
    assert (model.network.learned + model.network.held_out).sum(axis=0).tolist() == [6, 15, 39]
    assert (model.schema.target.cuts, model.history.n_skipped) == ((2.5, 10), 1)


def test_a_hundred_numbered_classes_are_no_measurement():
    y = np.arange(300) % 100
    assert len(DidoClassifier(2, effort=0.01).fit(y[:, None], y).classes_) == 100


def test_a_giveaway_is_pointed_out_but_not_a_column_of_rare_values(rng):
    y = rng.random(400) < 0.3
    frame = pd.DataFrame({"y": y, "noise": rng.random(400), "name": rng.integers(0, 2000, 400)})
    frame["how paid"] = np.where(y, rng.choice(["card", "cash"], 400), None)
    frame["score"] = y + rng.random(400)
    notes = fit(frame, "y", categorical=["name"], effort=0.01).schema.notes
    assert [note.split("--ignore ")[1] for note in notes] == ["'how paid'.", "score."]


def test_a_dry_run_shows_the_schema_and_counts_missing_marks(command):
    Path("t.csv").write_text("paid,age,ward_id,y\n1.5,?,1,a\n ,3,2,b\n ,4,1,a\n2,5,2,b\n")
    arguments = ["fit", "t.csv", "--target", "y", "--categorical", "*_ID", "--dry-run"]
    shown = command(*arguments, "-o", "m.json").out
    assert "paid: 2 blanks read as missing." in shown
    assert "age: 1 cell read as missing, such as '?'." in shown
    assert not Path("m.json").exists()
    uses = json.loads(command(*arguments, "--json").out)["columns"]
    assert uses == {"paid": "numbers", "age": "numbers", "ward_id": "codes"}


@pytest.mark.parametrize("first", ["north", "7"])
def test_totals_are_found_in_a_large_file(tmp_path, first):
    n_rows = LARGE_FILE // 200
    (tmp_path / "t.csv").write_text("x,y\n" + f"{first},{'a' * 200}\n" * n_rows + "Total,9\n")
    schema, values = read(tmp_path / "t.csv")
    assert (len(values["y"]), "totals" in schema.notes[0]) == (n_rows, True)


def test_too_many_outcomes_are_refused_wherever_they_start():
    for start in (0, 6_000):
        frame = pd.DataFrame({"y": ["a"] * start + [f"k{n}" for n in range(9_000)]})
        with pytest.raises(DidoError, match="limit of 1,000"):
            fit(frame, "y")
