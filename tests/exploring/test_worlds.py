"""The built-in worlds obey the truth that their exams go by."""

from collections import Counter

import pytest

from dido_mine.exploration import worlds


def answers(world, operation):
    return list(map(world.domain.operations[operation], world.domain.objects.to_dict("records")))


@pytest.mark.parametrize("name", sorted(worlds.WORLDS.keys() - {"noise"}))
def test_operations_obey_the_truth(name):
    world = worlds.WORLDS[name](3)
    assert world.laws == worlds.WORLDS[name](3).laws
    for operation, truth in world.truth.items():
        assert answers(world, operation) == truth.tolist()


def test_the_wand_spares_the_dead_and_boots_come_first():
    outcomes = Counter(answers(worlds.adventure(), "wave wand"))
    assert outcomes == {"alive to dead": 63, "magician to dwarf": 84, None: 483}


@pytest.mark.parametrize("build", [worlds.conjunction, worlds.disjunction])
@pytest.mark.parametrize("terms", [1, 4])
def test_half_are_members(build, terms):
    assert (build(0, terms).truth["ask"] == worlds.MEMBER).mean() == 0.5


def test_noise_inverts_its_share():
    world = worlds.noisy(noise=0.3, balanced=True)
    assert (world.truth["ask"] != answers(world, "ask")).mean() == pytest.approx(0.3, abs=0.05)
