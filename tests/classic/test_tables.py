"""The published algorithm on tables."""

import numpy as np
import pandas as pd
import pytest

from dido_connectors.errors import DidoError
from dido_mine import DidoClassifier, fit, load

QUICK = {"method": "classic", "effort": 0.2}


@pytest.fixture(scope="module")
def frame():
    random, n_rows = np.random.default_rng(0), 1_000
    frame = pd.DataFrame(
        {
            "age": random.integers(18, 80, n_rows),
            "plan": random.choice(["basic", "plus", "gold"], n_rows),
            "score": np.where(random.random(n_rows) < 0.1, np.nan, random.random(n_rows).round(2)),
            "day": pd.Timestamp("2020-01-01")
            + pd.to_timedelta(random.integers(0, 900, n_rows), "D"),
        }
    )
    leaves = ((frame.age > 40) & (frame.plan != "gold")) ^ (random.random(n_rows) < 0.05)
    return frame.assign(fate=np.where(leaves, "leaves", "stays"))


def test_three_doors_give_the_same_rules(frame, command):
    frame.to_parquet("cases.parquet")
    options = ["--method", "classic", "--effort", 0.2, "--holdout", 0]
    command("fit", "cases.parquet", "--target", "fate", *options, "-o", "model.json")
    model = fit(frame, "fate", holdout=0, **QUICK)
    classifier = DidoClassifier(**QUICK).fit(frame.drop(columns="fate"), frame.fate)
    assert load("model.json").network.root == model.network.root == classifier.model_.network.root
    assert np.mean(model.predict(frame) == frame.fate) > 0.8


@pytest.mark.parametrize("cap", [0, 3, None])
def test_the_caps_hold_and_the_counts_are_exact(frame, cap):
    model = fit(frame, "fate", max_conditions=cap, max_rows=200, **QUICK)
    network = model.network
    assert cap is None or model.n_conditions <= cap
    assert sum(model.history.draws) <= 200
    assert network.learned.any(axis=1).all()
    decided = np.bincount(model.apply(frame) - 1)
    assert (network.learned + network.held_out).sum(axis=1).tolist() == decided.tolist()


def test_a_weight_is_a_frequency(frame):
    weights = np.arange(len(frame)) % 2 + 1
    weighted = fit(frame.assign(n=weights), "fate", weight="n", holdout=0, **QUICK)
    repeated = fit(frame.loc[frame.index.repeat(weights)], "fate", holdout=0, **QUICK)
    assert weighted.apply(frame).tolist() == repeated.apply(frame).tolist()


def test_an_unknown_method_is_refused(frame):
    with pytest.raises(DidoError, match="`method` cannot be 'modern'"):
        fit(frame, "fate", method="modern")
