"""One suite for DuckDB, PostgreSQL and Spark: the learner cannot tell which one answers."""

import io

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

from dido_mine import DidoError, find, fit
from dido_mine.exploration.labelling.command import label_round
from dido_mine.options import FitOptions
from dido_mine.predicting.command import write_predictions
from engines.awkward import ODD, awkward_table, claims_table, written_table


@pytest.fixture(scope="module")
def model(engine):
    return fit(target="y", max_conditions=None, **engine("awkward"))


def test_every_kind_of_column_is_read(model):
    kinds = {column.name: column.kind for column in model.tested_columns}
    assert kinds == {
        **dict.fromkeys(["single", "Gappy Value", "price"], "number"),
        **dict.fromkeys(["seen", "zoned"], "time"),
        **{ODD: "text", "flag": "boolean"},
    }
    assert "id (identifier)" in model.schema.notes[0]
    assert "never (constant)" in model.schema.notes[0]


def test_the_engine_counts_what_the_rules_say_in_memory(model):
    table, network = awkward_table(), model.network
    assert model.n_rows == table.num_rows
    table = table.filter(table["y"].is_valid())
    outcomes = [model.objective.outcomes.index(outcome) for outcome in table["y"].to_pylist()]
    counts = np.zeros_like(network.learned)
    np.add.at(counts, (model.apply(table) - 1, outcomes), 1)
    assert (network.learned + network.held_out).tolist() == counts.tolist()
    assert counts.max(axis=1).sum() / counts.sum() > 0.995
    assert network.held_out.sum() / counts.sum() == pytest.approx(0.2, abs=0.02)


@pytest.mark.parametrize("options", [{}, {"max_rows": 500}], ids=str)
def test_a_list_is_found_and_watched_in_the_engine(engine, options):
    table, rules = claims_table().to_pandas(), io.StringIO("IF age in {20, 21}")
    source = engine("claims")
    model = find(target="cost", rules=rules, max_share=0.3, holdout=0, **options, **source)
    found = model.rules()
    assert found["rows"].tolist() == np.bincount(model.apply(table))[1:].tolist()
    assert found.loc[1, "alone_rows"] == table["age"].isin([20, 21]).sum()
    assert 0.1 < found["running_share"].iloc[-2] <= 0.3
    assert not model.evaluate(**source, against=model).has_shifted


def test_rows_to_label_are_drawn_and_found_again(engine, tmp_path):
    options, path = FitOptions(target="costly", **engine("claims")), tmp_path / "labels.csv"
    label_round(options, path, 40)
    rows = pd.read_csv(path)
    rows.assign(costly=rows["age"] > 50).to_csv(path, index=False)
    model, n_added, _, notes = label_round(options, path, 5)
    assert (model.n_rows, n_added, len(notes)) == (40, 5, 1)
    assert "age" in model.network.root.columns


def test_drawing_in_rounds_repeats_itself(engine):
    options = {"max_rows": 1_500, "effort": 0.2, "max_conditions": 4, **engine("awkward")}
    first, second = (fit(target="y", **options) for _ in range(2))
    assert len(first.history.draws) > 1
    assert sum(first.history.draws) <= 1_500
    assert first.n_conditions == 4
    assert first.to_json() == second.to_json()


def test_copies_of_a_row_are_drawn_and_held_out_one_by_one(engine):
    model = fit(target="y", max_rows=1_000, effort=0.2, **engine("few_kinds"))
    network = model.network
    assert model.n_conditions == 2
    assert 50 < model.history.draws[0] <= 100
    shares = network.held_out.sum(axis=1) / (network.learned + network.held_out).sum(axis=1)
    assert shares == pytest.approx(0.2, abs=0.04)


@pytest.mark.parametrize("options", [{}, {"max_rows": 2_000, "ignore": ["patient_id"]}], ids=str)
def test_copies_and_patients_are_one_case_and_stay_on_one_side(engine, options):
    model = fit(target="y", effort=0.2, **options, **engine("patients"))
    assert model.n_conditions == 0
    assert (model.network.held_out % 10 == 0).all()
    assert model.network.design_effects[0] > 5


@pytest.mark.parametrize(
    "options", [{}, {"exposure": "years", "max_rows": 500}, {"versus": ("arm", "old")}], ids=str
)
def test_means_rates_and_differences_are_summed_in_the_engine(engine, options):
    table = claims_table().to_pandas()
    model = fit(target="cost", holdout=0, effort=0.1, **options, **engine("claims"))
    assert "age" in model.network.root.columns
    table = table.assign(
        rule=model.apply(table), years=table["years"] if "exposure" in options else 1
    )
    rules = model.rules()
    if "versus" in options:
        table, rules = table[table["arm"] == "new"], rules.assign(mean=rules["others_mean"])
    sums = table.groupby("rule")[["cost", "years"]].sum()
    assert rules["mean"].tolist() == pytest.approx((sums["cost"] / sums["years"]).tolist())


def test_rows_are_chosen_and_split_in_the_engine(engine):
    model = fit(target="y", where="c = 1", test_where="a = 0 AND b = 0", **engine("few_kinds"))
    assert (model.n_rows, model.network.held_out.sum()) == (4_000, 1_000)


def test_a_group_stays_on_one_side(engine):
    model = fit(target="y", group="price", effort=0.05, holdout=0.5, **engine("awkward"))
    assert model.network.held_out.sum() == pytest.approx(3_000, abs=300)


def test_predictions_are_written_beside_the_input(engine, model, tmp_path):
    write_predictions(model, output=tmp_path / "scored.parquet", **engine("awkward"))
    scored, table = pq.read_table(tmp_path / "scored.parquet").sort_by("id"), awkward_table()
    assert scored["dido_rule"].to_pylist() == model.apply(table).tolist()
    for name in (ODD, "single", "price", "seen", "zoned"):
        assert scored[name].to_pylist() == table[name].to_pylist()


def test_an_unknown_column_is_one_clear_error(engine):
    with pytest.raises(DidoError, match="Did you mean 'price'"):
        fit(target="prize", **engine("awkward"))
    with pytest.raises(DidoError, match="prize"):
        fit(target="y", where="prize > 1", **engine("awkward"))


def test_a_model_of_a_text_file_reads_a_servers_text(engine, tmp_path):
    rows = written_table().to_pandas()
    rows.assign(plan=rows["plan"].str.title()).to_csv(tmp_path / "t.csv", index=False)
    model = fit(tmp_path / "t.csv", "y", holdout=0, effort=0.2)
    assert len(model.tested_columns) == 3
    assert model.evaluate(**engine("written")).accuracy == 1
    assert fit(target="y", holdout=0, effort=0.2, **engine("written")).n_conditions == 3
    source = engine("written")["source"]
    if hasattr(source, "toArrow"):
        scored = model.predict(source).toArrow()
        assert scored["dido_prediction"].to_pylist() == scored["y"].to_pylist()
