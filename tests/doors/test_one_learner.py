"""Whatever the door or the format, the same rows and seed give the same rules."""

import duckdb
import numpy as np
import pytest

from dido_mine import DidoClassifier, fit, load
from handmade import loans


@pytest.fixture(scope="module")
def noisy():
    """Noise makes the rules and their counts depend on every choice of the learner."""
    frame = loans(1500)
    flipped = np.random.default_rng(1).random(len(frame)) < 0.15
    return frame.assign(outcome=frame["outcome"].mask(flipped, "late"))


def essence(model):
    network = model.network
    return network.root, model.objective, network.learned.tolist(), network.held_out.tolist()


@pytest.mark.parametrize(("holdout", "max_rows"), [(0, 5000), (0.2, 5000), (0.2, 600)])
def test_every_format_gives_the_same_rules(noisy, holdout, max_rows, command):
    noisy.to_csv("cases.csv", index=False)
    noisy.to_parquet("cases.parquet", row_group_size=400)
    with duckdb.connect("store.duckdb") as connection:
        connection.from_df(noisy).create("cases")
    expected = fit(noisy, "outcome", holdout=holdout, max_rows=max_rows, effort=0.1, seed=3)
    assert expected.n_conditions > 0

    settings = ["--holdout", holdout, "--max-rows", max_rows, "--effort", 0.1, "--seed", 3]
    for source in (["cases.csv"], ["cases.parquet"], ["store.duckdb", "--table", "cases"]):
        command("fit", *source, "--target", "outcome", *settings, "-o", "model.json")
        assert essence(load("model.json")) == essence(expected), source


def test_the_estimator_gives_the_same_rules(noisy):
    classifier = DidoClassifier(effort=0.1, random_state=3)
    classifier.fit(noisy.drop(columns="outcome"), noisy["outcome"])
    assert essence(classifier.model_) == essence(
        fit(noisy, "outcome", holdout=0, effort=0.1, seed=3)
    )


@pytest.mark.parametrize("cap", [0, 1, 2, 3, 5, 8])
def test_max_conditions_is_never_exceeded(cap):
    frame = loans(seed=cap)
    frame["outcome"] = (frame["age"] // 10 + 2 * frame["owner"]) % 4
    model = fit(frame, "outcome", max_conditions=cap, effort=0.1, seed=cap)
    printed = str(model).split()
    assert printed.count("IF") + printed.count("AND") + printed.count("<") == model.n_conditions
    assert min(cap, 1) <= model.n_conditions <= cap
