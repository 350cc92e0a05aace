"""Whole runs of the published algorithm in interactive domains."""

from contextlib import suppress

import numpy as np
import pandas as pd
import pytest

from dido_mine.exploration import worlds
from dido_mine.exploration.classic.learner import Classic
from dido_mine.exploration.domain import BudgetSpent, Domain, Experimenter
from dido_mine.exploration.theory import explore
from dido_mine.learn.loop import run_loop
from dido_mine.objectives.classes import smoothed_rates
from dido_mine.options import ExploreOptions


@pytest.mark.parametrize("build", [worlds.adventure, worlds.multiplexer])
def test_the_rules_predict_as_the_classes_do(build):
    domain = build().domain

    def compare():
        if len(domain.record) >= 400:
            raise BudgetSpent
        if len(domain.record) % 30 != 29:
            return
        for name in experimenter.operations:
            root, counts = learner.beliefs(name)
            assert counts.any(axis=1).all()
            rules = root.route(experimenter.cases, experimenter.n_objects)
            due = [
                learner.network.deciding(name, row).estimates.expected for row in range(len(rules))
            ]
            assert smoothed_rates(root, counts).argmax(axis=1)[rules].tolist() == due

    experimenter = Experimenter(ExploreOptions(domain), compare)
    learner = Classic(experimenter, np.random.default_rng(0))
    with suppress(BudgetSpent):
        run_loop(learner)


def test_uncertainty_falls_from_one_bit_to_none():
    learner = Classic(
        Experimenter(ExploreOptions(worlds.adventure().domain), lambda: None),
        np.random.default_rng(0),
    )

    def uncertainties():
        held = learner.network.conditionals.values()
        return {c.estimates.uncertainty for each in held for c in each if c.residual}

    assert uncertainties() == {1}
    run_loop(learner)
    assert uncertainties() == {0}


def test_some_runs_learn_adventure_exactly():
    world = worlds.adventure()
    theories = (explore(world.domain, method="classic", seed=seed) for seed in range(20))
    assert next(t for t in theories if world.marks(t).all()).stop == "every rule fixated"


@pytest.mark.parametrize("sampling", ["curiosity", "uniform"])
def test_a_resumed_run_repeats_no_experiment_and_ends_as_an_unbroken_one(sampling):
    options = {"method": "classic", "sampling": sampling}
    domain, made = worlds.adventure().domain, []
    unbroken = explore(domain, **options, max_experiments=120)
    explore(domain, **options, max_experiments=50)
    resumed = explore(domain, **options, max_experiments=120, resume=True, watch=made.append)
    assert (resumed.record, len(made)) == (unbroken.record, 70)
    assert str(resumed) == str(unbroken)


def test_a_million_objects_with_a_numeric_range():
    objects = pd.DataFrame({"x": np.random.default_rng(0).integers(20, size=1_000_000)})
    domain = Domain(objects, {"weigh": lambda row: "fits" if 5 <= row["x"] < 15 else None})
    theory = explore(domain, method="classic", max_experiments=300)
    assert theory.predict("weigh", pd.DataFrame({"x": [1, 10, 18]})).tolist() == [
        None,
        "fits",
        None,
    ]
