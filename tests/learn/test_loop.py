"""The loop, on tables larger than the row budget."""

import numpy as np
import pandas as pd
import pytest

from dido_connectors.errors import DidoError
from dido_mine import fit
from dido_mine.data.table import open_domain
from dido_mine.learn.sampling import Sampler
from dido_mine.learn.settings import Settings, Task
from dido_mine.objectives.classes import Classes
from dido_mine.options import FitOptions
from dido_mine.rules.network import Rule, Threshold

N_ROWS, BUDGET = 40_000, 3_000
THEORY = Rule((), (Rule((Threshold("a", ">", 0.7),)),))


@pytest.fixture(scope="module")
def frame():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.random((N_ROWS, 3)), columns=list("abc"))
    common = np.where((frame.a > 0.7) ^ (random.random(N_ROWS) < 0.05), "yes", "no")
    return frame.assign(y=np.where(frame.b < 0.002, "rare", common))


@pytest.fixture
def domain(frame):
    with open_domain(FitOptions(frame, "y", holdout=0.3)) as opened:
        yield opened


def three_rounds(domain, sampling):
    options = FitOptions(None, "y", sampling=sampling)
    sampler = Sampler(
        domain, Task(Classes(domain.strata), options, Settings(), random=None, effort=1)
    )
    for theory in (Rule(), THEORY, THEORY):
        assert sampler.draw(theory, BUDGET) <= BUDGET
    return sampler.seen


@pytest.mark.parametrize("sampling", ["curiosity", "uniform"])
def test_few_rows_are_drawn_and_all_are_counted(frame, sampling):
    model = fit(frame, "y", max_rows=BUDGET, sampling=sampling, holdout=0)
    assert len(model.history.draws) > 1
    assert sum(model.history.draws) <= BUDGET
    np.testing.assert_array_equal(model.network.learned, pd.crosstab(model.apply(frame), frame.y))
    assert (model.predict(frame) == frame.y).mean() > 0.94


def test_a_rare_outcome_is_found_in_a_sorted_table(frame):
    model = fit(frame.sort_values(["y", "a"]), "y", max_rows=BUDGET)
    predicted = model.predict(frame)
    assert (predicted == frame.y).mean() > 0.94
    assert ((predicted == "rare") != (frame.y == "rare")).sum() <= 8
    assert model.network.learned.sum() + model.network.held_out.sum() == N_ROWS


def test_a_table_within_the_budget_is_drawn_whole(frame):
    history = fit(frame[:500], "y", max_rows=500, holdout=0, effort=0.1).history
    assert (history.draws, history.stop) == ((500,), "every row drawn")


@pytest.mark.parametrize("sampling", ["curiosity", "uniform"])
def test_weights_estimate_the_true_totals(domain, sampling):
    seen, truth = (
        three_rounds(domain, sampling),
        domain.count(THEORY, Classes(domain.strata)).learned,
    )
    weights = seen.weights, (1 - seen.probabilities) * seen.weights**2
    estimates, variances = seen.tabulate(THEORY, 3, *weights)
    assert (abs(estimates - truth) <= 4 * np.sqrt(variances) + 1e-6).all()
    assert estimates.sum() == pytest.approx(truth.sum(), rel=0.05)


def test_curiosity_prefers_surprising_rows(domain):
    seen = three_rounds(domain, "curiosity")
    surprising = (seen.cases["a"] > 0.7) != (seen.strata == domain.strata.index("yes"))
    assert surprising.mean() > 2 * 0.05


def test_no_row_is_drawn_twice_or_from_the_holdout(domain):
    learning = domain.draw(Rule(), np.ones((1, 3)), stream=9).experiences.cases["c"]
    network = domain.count(Rule(), Classes(domain.strata))
    learned, held_out = network.learned, network.held_out
    assert len(learning) == learned.sum() == N_ROWS - held_out.sum()
    assert held_out.sum() == pytest.approx(0.3 * N_ROWS, rel=0.05)
    drawn = three_rounds(domain, "curiosity").cases["c"]
    assert len(set(drawn)) == len(drawn)
    assert set(drawn) <= set(learning)


@pytest.mark.parametrize("sampling", ["curiosity", "uniform"])
def test_noise_gives_no_rules_and_stops_early(frame, sampling):
    shuffled = frame.assign(y=np.random.default_rng(1).permutation(frame.y.to_numpy()))
    model = fit(shuffled, "y", max_rows=BUDGET, sampling=sampling)
    assert (model.n_conditions, model.history.stop) == (0, "no more gain")
    assert len(model.history.draws) < len(Settings.rounds)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("max_rows", 0),
        ("max_rows", 1000.5),
        ("sampling", "eager"),
        ("effort", 0),
        ("effort", float("nan")),
        ("holdout", 1),
        ("seed", -1),
        ("max_conditions", -1),
        ("max_conditions", "few"),
    ],
)
def test_a_bad_setting_is_named(frame, name, value):
    with pytest.raises(DidoError, match=f"`{name}` cannot be {value!r}. Give"):
        fit(frame, "y", **{name: value})
