"""Each mechanism of the explorer does better in some world than the explorer does without it."""

import pytest

from ablation import EXPLORER_WITHOUT
from dido_mine.exploration.theory import explore_with
from dido_mine.exploration.verification import ExplorerSettings
from dido_mine.options import ExploreOptions


def mistakes(world, theory):
    return (~world.marks(theory)).sum()


def experiments(world, theory):
    return theory.n_experiments


CASES = {}


@pytest.mark.parametrize("name", CASES)
def test_it_does_worse_without(name):
    build, seeds, cap, measure = CASES[name]

    def total(settings):
        runs = [(world := build(seed), ExploreOptions(world.domain, seed=seed)) for seed in seeds]
        for _, options in runs:
            options.max_experiments = cap
        return sum(measure(world, explore_with(options, settings)) for world, options in runs)

    assert total(ExplorerSettings()) < total(ExplorerSettings(**EXPLORER_WITHOUT[name]))
