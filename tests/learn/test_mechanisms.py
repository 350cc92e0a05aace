"""Each mechanism of the learner does better on some table than the learner does without it."""

from dataclasses import replace
from functools import cache
from itertools import product

import numpy as np
import pandas as pd
import pytest

from ablation import SEARCH_WITHOUT
from dido_mine.api import fit_with
from dido_mine.data.table import open_domain
from dido_mine.learn.annealing import COLD, Chain
from dido_mine.learn.encoding import Bins
from dido_mine.learn.kernels.sweep import run_sweeps
from dido_mine.learn.loop import TableLearner
from dido_mine.learn.rewording import centred
from dido_mine.learn.settings import Settings, Task
from dido_mine.objectives.classes import Classes
from dido_mine.options import FitOptions
from dido_mine.rules.network import Threshold


def uniform(n_rows, n_columns):
    random = np.random.default_rng(0)
    return pd.DataFrame(random.random((n_rows, n_columns))).add_prefix("x"), random.random(n_rows)


def exactly_two():
    x = pd.DataFrame(product("abc", "abc", "ab", "abc", "abcd", "ab")).add_prefix("x")
    return x.assign(y=(x == "a").sum(axis=1) == 2).sample(340, random_state=0)


def sphere():
    x, _ = uniform(6_000, 5)
    return x.assign(y=(4 * (x**2).sum(axis=1) / 3).astype(int).clip(0, 3))


def smooth_risk(n_rows=30_000):
    x, luck = uniform(n_rows, 5)
    return x.assign(y=luck < x.mean(axis=1) ** 2 * 2)


def small_risk():
    return smooth_risk(3_000)


def pocket():
    x, luck = uniform(30_000, 12)
    inside = x.x0.between(0.5, 0.56) & x.x1.between(0.25, 0.31)
    return x.assign(y=luck < np.where(inside, 0.95, 0.3))


def rare_pocket():
    x, luck = uniform(100_000, 6)
    inside = x.x0.between(0.5, 0.52) & x.x1.between(0.25, 0.27)
    return x.assign(y=np.where(inside, 2, luck < np.where(x.x2 > x.x3, 0.7, 0.2)))


def pocket_across_rules():
    x, luck = uniform(20_000, 10)
    inside = x.x0.between(0.5, 0.56) & x.x1.between(0.25, 0.31)
    return x.assign(
        y=np.where(inside, 2, (luck < 0.05) ^ (x.x2 > 0.5) ^ (x.x3 > 0.5) ^ (x.x4 > 0.5))
    )


def one_threshold():
    x, _ = uniform(20_000, 1)
    return x.assign(y=x.x0 > 0.4321)


def noise(n_rows=1_000):
    x, luck = uniform(n_rows, 10)
    return x.assign(y=luck < 0.5)


def large_noise():
    return noise(60_000)


def weak_rare_rule():
    x, luck = uniform(6_000, 10)
    return x.assign(y=luck < np.where(x.x0 > 0.7, 0.017, 0.004))


def errors(model, table):
    return (model.predict(table) != table.y).sum()


def conditions(model, table):
    return model.n_conditions


def rare_errors(model, table):
    return ((model.predict(table) == 2) != (table.y == 2)).sum()


def loss(model, table):
    counts = model.network.learned
    return -(counts * np.log(counts.clip(1) / counts.sum(axis=1, keepdims=True))).sum()


def rows_drawn(model, table):
    return sum(model.history.draws)


CASES = {
    "penalty-schedules": (sphere, {"effort": 0.1}, loss),
    "refining": (sphere, {"effort": 0.1}, loss),
    "restarts": (exactly_two, {"effort": 0.1}, errors),
    "quench": (sphere, {"effort": 0.05}, loss),
    "overshoot": (sphere, {"effort": 0.1, "max_conditions": 16}, loss),
    "pockets": (pocket, {"effort": 0.1}, errors),
    "first-scan": (pocket_across_rules, {"effort": 0.02, "max_rows": 2_000}, loss),
    "pruning": (noise, {"effort": 0.1}, conditions),
    "first-rules": (weak_rare_rule, {"effort": 0.3}, loss),
    "exceptions": (exactly_two, {"effort": 0.1}, errors),
    "thresholds": (one_threshold, {"effort": 0.1}, errors),
    "error-penalty": (sphere, {"effort": 0.1, "max_conditions": 8}, errors),
    "size-penalty": (smooth_risk, {"effort": 0.1}, conditions),
    "dispersion": (small_risk, {"effort": 0.02, "max_rows": 400}, loss),
    "reweighting": (rare_pocket, {"effort": 0.2, "max_rows": 4_000}, rare_errors),
    "even-share": (rare_pocket, {"effort": 0.2, "max_rows": 4_000}, rare_errors),
    "early-stop": (large_noise, {"effort": 0.1, "max_rows": 2_000}, rows_drawn),
}


@cache
def fits(build, without, **options):
    table, settings = build(), replace(Settings(), **SEARCH_WITHOUT.get(without, {}))
    options = {"holdout": 0, "ladder": False, "max_conditions": None} | options
    asked = (FitOptions(table, "y", seed=seed, **options) for seed in range(2))
    return [(fit_with(each, settings), table) for each in asked]


@pytest.mark.parametrize("name", CASES)
def test_it_does_worse_without(name):
    build, options, measure = CASES[name]
    usual, without = (sum(measure(*f) for f in fits(build, n, **options)) for n in (None, name))
    assert usual < without


@pytest.mark.parametrize(("without", "has_rules"), [("nothing", True), ("greedy-start", False)])
def test_annealing_starts_from_the_plainest_rules(without, has_rules, monkeypatch):
    def watched(chain, acceptance, work):
        if acceptance.temperature > COLD:
            starts.setdefault(chain, chain.size)
        run(chain, acceptance, work)

    run, starts = Chain.run, {}
    monkeypatch.setattr(Chain, "run", watched)
    fits(one_threshold, without, effort=0.05)
    assert (next(iter(starts.values())) > 0) == has_rules


def test_fits_on_other_rows_differ_more_without_shrinkage():
    table, wobbles = small_risk(), []
    for settings in (Settings(), replace(Settings(), **SEARCH_WITHOUT["shrinkage"])):
        asked = (FitOptions(table[part::3], "y", effort=0.1, holdout=0) for part in range(3))
        rates = [fit_with(options, settings).predict_proba(table) for options in asked]
        wobbles.append(np.var(rates, axis=0).mean())
    assert wobbles[0] < 0.8 * wobbles[1]


def test_sweeps_take_more_work_without_regrouping(monkeypatch):
    def counted(sample, tree, scratch, states, work):
        run_sweeps(sample, tree, scratch, states, work)
        spent.append(states["work"][0])

    monkeypatch.setattr("dido_mine.learn.annealing.run_sweeps", counted)
    totals = []
    for without in ("nothing", "regrouping"):
        spent = []
        fits(sphere, without, effort=0.01)
        totals.append(sum(spent))
    assert totals[0] < 0.9 * totals[1]


def learner_after_one_round(domain, without):
    options = FitOptions(None, "y", max_rows=5_000)
    settings = replace(Settings(), **SEARCH_WITHOUT.get(without, {}))
    task = Task(Classes(domain.strata), options, settings, np.random.default_rng(0), effort=0.1)
    learner = TableLearner(domain, task, progress=print)
    learner.revise(learner.experience(learner.choose()))
    return learner


@pytest.mark.parametrize(
    ("name", "measure"),
    [
        # The rows that one drawn row stands for, where the rules are surest.
        ("uniform-share", lambda learner: 1 / learner.sampler.rates(learner.theory, 1_000).min()),
        ("later-effort", lambda learner: learner.task.effort),
    ],
)
def test_a_later_round_costs_more_without(name, measure):
    with open_domain(
        FitOptions(rare_pocket().assign(y=lambda x: (x.x2 < 0.9) | (x.y > 0)), "y")
    ) as domain:
        usual, without = (measure(learner_after_one_round(domain, n)) for n in (None, name))
    assert usual < without


def test_bins_are_finer_in_the_tails():
    values = np.arange(100_000.0)
    widths = np.diff(Bins.of(values, values, [])[0].cuts)
    assert max(widths[:5].max(), widths[-5:].max()) < widths.max() / 10


def test_a_threshold_keeps_near_the_side_that_was_drawn_whole():
    """The gap is mostly rows of the other side that went unseen."""
    values, distinct = np.array([10.0, 90.0]), np.arange(100.0)
    threshold = centred(Threshold("x", "<=", 10.0), values, np.array([1, 0.02]), distinct, False)
    assert 10 <= threshold.value < 15
