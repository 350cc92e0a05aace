"""Weights and costs at the ends of what a float can hold give the usual rules, or a refusal."""

import math

import numpy as np
import pytest

from dido_mine import DidoClassifier, DidoError, fit, load
from dido_mine.data.experiences import Experiences
from dido_mine.learn.annealing import Chain
from dido_mine.learn.encoding import blank_tree, encode
from dido_mine.objectives.classes import ClassLoss
from dido_mine.rules.network import Rule
from handmade import loans

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
TINY = [5e-324, 1e-320, 1e-308, 1e-200]
ROWS = loans()
X, Y = ROWS.drop(columns="outcome"), ROWS["outcome"]


def weighted(weights, **options):
    return fit(ROWS.assign(w=weights), "outcome", weight="w", effort=0.1, **options)


@pytest.fixture(scope="module")
def plain():
    return weighted(1.0)


@pytest.mark.parametrize("weight", TINY)
@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_tiny_weights_are_equal_weights(plain, tmp_path, weight, suffix):
    path = tmp_path / f"loans.{suffix}"
    getattr(ROWS.assign(w=weight), f"to_{suffix}")(path, index=False)
    model = fit(path, "outcome", weight="w", effort=0.1)
    assert model.network.root == plain.network.root
    assert model.network.learned == pytest.approx(plain.network.learned)
    assert model.network.held_out == pytest.approx(plain.network.held_out)
    assert str(plain.evaluate(path)) == str(plain.evaluate(ROWS.assign(w=1.0)))


@pytest.mark.parametrize("weight", TINY)
@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_the_classifier_takes_tiny_weights(weight, class_weight):
    tiny, equal = (
        DidoClassifier(effort=0.1, class_weight=class_weight).fit(X, Y, np.full(len(Y), each))
        for each in (weight, 1.0)
    )
    assert tiny.predict_proba(X) == pytest.approx(equal.predict_proba(X))
    assert (tiny.predict(X) == Y).all()


@pytest.mark.parametrize("cost", [5e-324, 1e-320, 1e308])
def test_only_the_ratio_of_costs_matters(cost):
    noisy = ROWS[["owner"]].assign(
        y=np.where(ROWS["age"] < 40, "a", np.where(Y == "late", "b", "c"))
    )
    extreme, equal = (
        fit(noisy, "y", effort=0.1, class_weight=dict.fromkeys("abc", each)).predict(noisy)
        for each in (cost, 1.0)
    )
    assert extreme.tolist() == equal.tolist()


UNEVEN = {
    "half tiny": np.resize([1e-320, 1.0], len(Y)),
    "one outcome tiny": np.where(Y == "late", 1e-320, 1.0),
    "one not tiny": np.r_[1.0, np.full(len(Y) - 1, 1e-320)],
    "one huge": np.r_[9e14, np.ones(len(Y) - 1)],
    "all huge": np.full(len(Y), 1e12),
}


@pytest.mark.parametrize("name", UNEVEN)
@pytest.mark.parametrize(
    "options",
    [{}, {"class_weight": "balanced"}, {"max_rows": 200, "max_rules": 2}, {"method": "classic"}],
    ids=str,
)
def test_uneven_weights_give_a_sound_model(tmp_path, name, options):
    weighted(UNEVEN[name], holdout=0, **options).save(tmp_path / "m.json")
    model = load(tmp_path / "m.json")
    assert model.predict_proba(ROWS).sum(axis=1) == pytest.approx(1)
    assert "nan" not in f"{model} {model.evaluate(ROWS.assign(w=UNEVEN[name]))}"


def test_weight_that_is_nearly_all_held_out_is_refused():
    with pytest.raises(DidoError, match="Nearly all the weight"):
        weighted(np.where(ROWS["owner"], 1.0, 1e-320), test_where="owner")


@pytest.mark.parametrize("bad", [math.nan, math.inf, -math.inf, -1e-320, 1e308])
def test_a_weight_that_is_no_frequency_is_refused(plain, bad):
    weights = np.r_[bad, bad, np.ones(len(Y) - 2)]
    with pytest.raises(DidoError, match="weight"):
        weighted(weights)
    with pytest.raises(DidoError, match="weight"):
        plain.evaluate(ROWS.assign(w=weights))
    with pytest.raises(DidoError, match="weight"):
        DidoClassifier().fit(X, Y, weights)


@pytest.mark.parametrize("weight", [math.inf, 1e300])
def test_the_search_ends_even_if_its_loss_is_no_number(weight):
    cases = {"x": np.arange(4.0)}
    seen = Experiences(cases, np.array([0, 0, 1, 1]), np.ones(4), np.ones(4))
    _, sample = encode(seen, ClassLoss(np.ones(2)), Rule())
    sample.words["weight"] = weight
    sample.loss.costs[:] = weight
    with pytest.raises(DidoError, match="too far apart"):
        Chain(sample, blank_tree(2, 2), seed=0)
