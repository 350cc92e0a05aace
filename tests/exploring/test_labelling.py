"""`Labeller`, and the `label` command with a file that people edit."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from dido_mine import DidoError, Labeller, load
from dido_mine.options import Format


def claims(n_rows=2_000, seed=0):
    random = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "amount": random.integers(1_000, size=n_rows) + 0.5,
            "kind": random.choice(["théft", "=1+1", "fire; flood"], n_rows),
            "day": pd.Timestamp("2024-01-01")
            + pd.to_timedelta(random.integers(300, size=n_rows), "D"),
        },
        index=np.arange(n_rows) * 3,
    )


def truth(rows):
    is_fraud = (rows["amount"].astype(float) > 600) & (rows["kind"] == "théft")
    return is_fraud.map({True: "fraud", False: "fine"}).rename("verdict")


def labelled(pool, n_rounds, answer=truth, **options):
    labeller = Labeller(pool, **options)
    for _ in range(n_rounds):
        labeller.tell(answer(labeller.ask(30)))
    return labeller


def test_few_labels_give_the_rule_and_an_ordinary_model(tmp_path):
    labeller = labelled(pool := claims(), 4)
    labeller.model.save(tmp_path / "m.json")
    model = load(tmp_path / "m.json")
    assert (model.predict(pool) == truth(pool)).mean() > 0.99
    assert model.n_conditions == 2
    assert "on 20 random rows" in str(model)
    for format in Format.__args__:
        assert model.export(format) == labeller.model.export(format)
    assert not model.evaluate(pool.join(truth(pool))).has_shifted


def test_no_row_is_asked_twice_and_the_pool_can_run_out():
    labeller, asked = Labeller(claims(70)), []
    for size in (30, 30, 10, 0):
        rows = labeller.ask(30)
        assert len(rows) == size
        asked += rows.index.tolist()
        labeller.tell(truth(rows)[::2])
    assert len(set(asked)) == 70


def test_skips_corrections_and_a_late_outcome():
    labeller, pool = labelled(claims(), 3), claims()
    first, second = labeller.labels.index[:2]
    late = pool.index[pool["amount"] < 100][:15]
    labeller.tell(pd.Series({first: None, second: "unsure"}))
    labeller.tell({second: truth(pool)[second]} | dict.fromkeys(late, "trivial"))
    assert first not in labeller.labels
    assert labeller.model.outcomes.tolist() == ["fine", "fraud", "trivial"]
    with pytest.raises(DidoError, match="no row 1"):
        labeller.tell({1: "fine"})


def test_known_labels_give_no_accuracy_unless_they_were_random():
    pool = claims()
    model = Labeller(pool, labels=truth(pool[pool["amount"] > 500][:60])).model
    assert "there is no accuracy" in str(model)
    assert model.rules()["rate"].isna().all()
    assert "fraud" in model.export("html")
    first = labelled(pool, 2)
    assert str(Labeller(pool, labels=first.labels).model) == str(first.model)


def test_a_column_of_the_pool_that_is_the_label_is_no_feature():
    pool = claims().assign(verdict=truth)
    assert (
        "verdict" not in labelled(pool, 2, lambda rows: rows["verdict"]).model.network.root.columns
    )


def test_coin_flips_seldom_give_rules_or_a_false_range():
    models = []
    for seed in range(8):
        flips = pd.Series(np.random.default_rng(seed).random(2_000) < 0.5, claims().index)
        models.append(labelled(claims(), 5, lambda r, y=flips: y[r.index], seed=seed).model)
    ranges = [[m.summary.measures[f"accuracy_{end}"] for end in ("low", "high")] for m in models]
    assert sum(model.n_conditions > 0 for model in models) <= 1
    assert sum(not low < 0.5 < high for low, high in ranges) <= 1


LINE = ["label", "claims.parquet", "--target", "verdict", "--labels", "labels.csv"]


def sheet(**options):
    return pd.read_csv("labels.csv", dtype=str, keep_default_na=False, **options)


def filled(**options):
    rows = sheet(**options)
    return rows.assign(verdict=rows["verdict"].where(rows["verdict"] != "", truth(rows)))


@pytest.fixture
def started(command):
    claims().to_parquet("claims.parquet", index=False)
    command(*LINE)
    return command


def test_rounds_through_a_sorted_and_saved_sheet(started):
    assert sheet().columns.tolist() == ["amount", "kind", "day", "dido_row", "dido_pick", "verdict"]
    assert set(sheet()["kind"]) == {"théft", "'=1+1", "fire; flood"}
    saved = {"sep": ";", "encoding": "cp1252"}
    filled().to_csv("labels.csv", index=False, **saved)
    for _ in range(3):
        rows = filled(**saved).sort_values("amount").iloc[:, ::-1].assign(day="1/2/24", note="a\nb")
        Path("labels.csv").write_bytes(
            before := rows.to_csv(index=False, sep=";").rstrip().encode("cp1252")
        )
        printed = started(*LINE, "-o", "m.json").out
        assert Path("labels.csv").read_bytes().startswith(before)
    assert "verdict from 90 labels" in printed
    assert sheet(**saved)["dido_row"].nunique() == len(sheet(**saved)) == 120
    assert (sheet(**saved)["dido_pick"] == "random").sum() == 20
    assert (load("m.json").predict(claims()) == truth(claims())).mean() > 0.98


@pytest.mark.parametrize(
    "changed",
    [
        lambda rows: rows[::-1].assign(new=range(len(rows))),
        lambda rows: rows[::2],
        lambda rows: rows.drop(columns="day"),
    ],
)
def test_labels_outlast_a_changed_source(started, changed):
    filled().to_csv("labels.csv", index=False)
    changed(claims()).to_parquet("claims.parquet", index=False)
    assert "verdict from 30 labels" in started(*LINE).out
    assert not sheet().duplicated(["amount", "kind", "day"]).any()


def test_a_key_follows_a_row_whose_cells_change(command):
    claims().reset_index().to_csv("claims.csv", index=False)
    line = ["label", "claims.csv", *LINE[2:], "--key", "index"]
    command(*line)
    filled().to_csv("labels.csv", index=False)
    claims().reset_index().assign(day="2020-01-01").to_csv("claims.csv", index=False)
    assert "Not found in" not in command(*line).out


def test_a_round_runs_as_its_own_process(started):
    filled().to_csv("labels.csv", index=False)
    subprocess.run([sys.executable, "-m", "dido_mine", *LINE], check=True, capture_output=True)
    assert len(sheet()) == 60


def test_a_misspelt_label_is_queried(started):
    rows = filled()
    rows.loc[rows.index[rows["verdict"] == "fine"][:3], "verdict"] = ["fien", " FINE", "?"]
    rows.to_csv("labels.csv", index=False)
    printed = " ".join(started(*LINE, "-n", 0, "-o", "m.json").out.split())
    assert "says 'fien'. Did you mean 'fine'?" in printed
    assert load("m.json").outcomes.tolist() == ["fine", "fraud"]
    assert "from 28 labels" in printed


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda rows: rows.drop(columns="dido_row"), "no column dido_row"),
        (lambda rows: rows.rename(columns={"verdict": "verdit"}), "Did you mean 'verdit'"),
        (lambda rows: pd.concat([rows, rows[:5].assign(verdict="other")]), "are one row"),
        (lambda rows: rows.assign(dido_row=sorted(rows["dido_row"])[::-1]), "only some columns"),
    ],
)
def test_a_sheet_in_doubt_is_refused_and_left_alone(started, spoil, message):
    spoil(filled()).to_csv("labels.csv", index=False)
    before = Path("labels.csv").read_bytes()
    assert message in started(*LINE, status=1).err
    assert Path("labels.csv").read_bytes() == before


def test_labels_that_the_source_has_are_a_start(command):
    pool = claims()
    pool.assign(verdict=truth(pool)[:100]).to_parquet("claims.parquet", index=False)
    assert "verdict from 100 labels" in command(*LINE).out
    assert set(sheet()["verdict"]) == {""}


def test_many_outcomes_do_not_flatter_the_accuracy():
    pool = pd.DataFrame({"a": np.random.default_rng(0).random(2_000)})
    labeller, grades = Labeller(pool), (40 * pool["a"]).astype(int)
    labeller.tell(grades[labeller.ask(150).index])
    model = labeller.model
    assert model.summary.measures["accuracy_low"] < (model.predict(pool) == grades).mean()


def test_copies_are_asked_once_and_count_as_often_as_they_occur(command):
    pd.concat([claims(200), claims(1, seed=5).iloc[[0] * 1_800]]).to_parquet(
        "claims.parquet", index=False
    )
    command(*LINE, "-n", 100)
    rows, flips = sheet(), np.random.default_rng(0).choice(["x", "y"], len(sheet()))
    assert not rows.duplicated(["amount", "kind", "day"]).any()
    rows.assign(verdict=flips).to_csv("labels.csv", index=False)
    command(*LINE, "-n", 0, "-o", "m.json")
    assert load("m.json").summary.measures["n_random"] > 80


def test_a_header_that_was_sorted_with_the_rows_loses_none(started):
    lines = filled().to_csv(index=False).splitlines()
    Path("labels.csv").write_text("\n".join(sorted(lines)), "utf-8")
    assert "from 30 labels" in started(*LINE).out


def test_a_key_must_tell_rows_apart(started):
    assert "share one value of --key" in started(*LINE, "--key", "kind", status=1).err
