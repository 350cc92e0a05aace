"""Ranges and alarms keep their promises on tables whose true rates are known."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import fisher_exact

from dido_mine.data.holdout import with_units
from dido_mine.data.table import open_domain
from dido_mine.evaluation.drift import drift_tests
from dido_mine.metrics.intervals import Proportion
from dido_mine.objectives.classes import Classes
from dido_mine.options import FitOptions
from dido_mine.rules.network import Rule, Threshold
from handmade import model_of, number


def steps(n_rules):
    return Rule((), tuple(Rule((Threshold("x", "<=", float(n)),)) for n in range(n_rules - 1)))


def visits(rng, rates, n_patients, design):
    """Rule `x` has the rate `rates[x]`. In a group, a patient's visits tend to end alike."""
    x = np.repeat(np.arange(len(rates)), n_patients)
    risks = rng.beta(rates[x], 1 - rates[x]) if design == "group" else rates[x]
    patient = np.repeat(np.arange(len(x)), rng.integers(1, 8, len(x)) if design == "group" else 1)
    return pd.DataFrame(
        {
            "x": x[patient],
            "y": rng.random(len(patient)) < risks[patient],
            "group": patient,
            "weight": rng.integers(1, 20, len(patient)),
        }
    )


def judged(frame, n_rules, design, seed):
    roles = {} if design == "plain" else {design: design}
    options = FitOptions(frame, "y", holdout=0.5, seed=seed, use=["x"], keep=["x"], **roles)
    with open_domain(options) as opened:
        domain = with_units(opened, max_rows=len(frame), sample=None)
        objective = Classes(domain.strata, reported=1)
        network = domain.with_design_effects(domain.count(steps(n_rules), objective), objective)
    return objective.metrics(network).estimates(network.held_out, network.design_effects)


@pytest.mark.parametrize("design", ["plain", "group", "weight"])
def test_ranges_cover_the_true_rate(design):
    rng, covered = np.random.default_rng(0), []
    for seed in range(6):
        rates = rng.uniform(0.05, 0.95, 150)
        frame = visits(rng, rates, rng.integers(30, 300, len(rates)), design)
        estimates = judged(frame, len(rates), design, seed)
        low, high = np.array([estimate.interval for estimate in estimates]).T
        covered += list((low <= rates) & (rates <= high))
    print(f"{design} coverage: {np.mean(covered):.1%} of {len(covered)}")
    assert 0.93 <= np.mean(covered) <= 0.98


@pytest.mark.parametrize(("n_rules", "before", "now"), [(2, 5000, 5000), (12, 40, 50_000)])
def test_an_unchanged_table_is_seldom_called_shifted(n_rules, before, now):
    rng, alarms = np.random.default_rng(0), []
    for _ in range(1000):
        rates = rng.uniform(0.01, 0.6, n_rules)
        hits = rng.binomial([[before], [now]], rates)
        old = np.column_stack([before - hits[0], hits[0]]).astype(float)
        model = model_of(steps(n_rules), [number("x")], old + 1, old)
        model = replace(model, objective=Classes(("No", "Yes"), reported=1))
        found = drift_tests(model.summary.rules, [Proportion(n, now) for n in hits[1]], {})
        alarms.append(any(rule.status == "shifted" for rule in found))
    print(f"{n_rules} rules, false alarms: {np.mean(alarms):.1%}")
    assert np.mean(alarms) <= 0.05


@pytest.mark.parametrize(
    "cells", [(3, 7, 40, 10), (0, 9, 0, 5), (500, 480, 450, 530), (5, 0, 1, 4)]
)
def test_the_test_is_fishers(cells):
    a, b, c, d = cells
    tail = min(fisher_exact([[a, b], [c, d]], side).pvalue for side in ("less", "greater"))
    assert Proportion(a, a + b).p_value(Proportion(c, c + d)) == pytest.approx(min(1, 2 * tail))
