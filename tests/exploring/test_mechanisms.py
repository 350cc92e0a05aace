"""Each mechanism of the explorer does better in some world than the explorer does without it."""

import numpy as np
import pytest

from ablation import EXPLORER_WITHOUT, WORLDS
from dido_mine.exploration.domain import Experimenter
from dido_mine.exploration.explorer import Explorer
from dido_mine.exploration.theory import explore_with
from dido_mine.exploration.verification import ExplorerSettings
from dido_mine.options import ExploreOptions


def mistakes(world, theory):
    return (~world.marks(theory)).sum()


def experiments(world, theory):
    return theory.n_experiments


CASES = {
    "rivals": ("adventure", range(6), 40, mistakes),
    "explained": ("adventure", range(6), 40, mistakes),
    "triples": ("random", [1003], 1_000, mistakes),
    "narrow-rules": ("random", [0], 1_000, mistakes),
    "quiet-run": ("multiplexer", [1009, 1017], 1_000, mistakes),
    "lone": ("noise", [1001], 300, experiments),
    "verified-cells": ("noise", [1003, 1008], 300, experiments),
    "stale": ("change", [26], 1_000, mistakes),
    "change-under-noise": ("noisy change", [13, 20], 400, mistakes),
}


def runs(world_name, seeds, cap, without):
    settings = ExplorerSettings(**EXPLORER_WITHOUT.get(without, {}))
    for seed in seeds:
        world = WORLDS[world_name](seed)
        yield (
            world,
            explore_with(
                ExploreOptions(world.domain, seed=seed, max_experiments=cap if cap < 100 else None),
                settings,
            ),
        )


@pytest.mark.parametrize("name", CASES)
def test_it_does_worse_without(name):
    """Zooming has its own test, among a million objects."""
    *where, measure = CASES[name]
    usual, without = (sum(measure(*run) for run in runs(*where, n)) for n in (None, name))
    assert usual < without


def test_under_noise_few_experiments_bring_a_new_search():
    world, searched_at = WORLDS["noise"](1001), set()
    explorer = Explorer(
        Experimenter(ExploreOptions(world.domain), list),
        np.random.default_rng(0),
        True,
        ExplorerSettings(),
    )
    for _ in range(120):
        explorer.revise(explorer.experience(explorer.choose()))
        searched_at.add(explorer._learners["ask"]._n_at_last_search)
    assert len([n for n in searched_at if n > 80]) < 10
