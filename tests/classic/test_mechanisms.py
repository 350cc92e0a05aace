"""Each mechanism of the papers, on a network that is set up by hand."""

from itertools import product

import numpy as np
import pytest

from dido_mine.exploration.classic.classes import (
    DUMMY,
    IGNORANCE,
    THINGS,
    ClassNetwork,
    Estimates,
    Term,
    Vocabulary,
    essential,
    pick,
)
from dido_mine.exploration.classic.learner import Round, generalize, intersect, retract, specialize
from dido_mine.exploration.domain import NO_EFFECT
from dido_mine.rules.network import Categories

DIES, SHRINKS = 1, 2
A, B, C = (frozenset({Term(column, 1, 1)}) for column in range(3))


@pytest.fixture
def network():
    """Eight objects, whose rows in binary are their attributes a, b and c."""
    bits = np.array(list(product((0, 1), repeat=3)), np.int32).T
    cases = {name: Categories(codes, (0, 1)) for name, codes in zip("abc", bits, strict=True)}
    return ClassNetwork(Vocabulary(cases, 8), ["wave", "rub"])


def dies(chance):
    return Estimates({DIES: chance, NO_EFFECT: 1 - chance} if chance < 1 else {DIES: 1.0})


def things(network, estimates):
    root = network.find(THINGS, "wave")
    root.estimates = estimates
    return root


def trials_to_fixate(estimates, outcome):
    return 0 if estimates.is_fixated else 1 + trials_to_fixate(estimates.after(outcome), outcome)


def test_the_papers_conditional_has_uncertainty_1_56():
    estimates = Estimates({SHRINKS: 0.35, DIES: 0.25, NO_EFFECT: 0.4})
    assert round(estimates.uncertainty, 2) == 1.56
    assert (estimates.principal, estimates.expected) == (SHRINKS, NO_EFFECT)


def test_estimates_lag():
    assert dies(0.5).after(SHRINKS).probabilities == pytest.approx({0: 0.45, 1: 0.45, 2: 0.1})


def test_seven_trials_fixate_after_one_contrary_outcome():
    assert trials_to_fixate(dies(1).after(NO_EFFECT), DIES) == 7


def test_the_dummy_gives_way_to_the_first_real_outcome_or_fades():
    assert (IGNORANCE.uncertainty, IGNORANCE.principal, IGNORANCE.expected) == (1, DUMMY, NO_EFFECT)
    assert IGNORANCE.after(DIES).probabilities == pytest.approx({DIES: 0.55, NO_EFFECT: 0.45})
    assert trials_to_fixate(IGNORANCE, NO_EFFECT) == 22


def test_a_class_has_several_parents_and_serves_several_operations(network):
    first, second, both = (network.add(terms, "wave", dies(0.5)) for terms in (A, B, A | B))
    assert both.shadowed == [first, second]
    assert network.add(A, "rub", dies(0.5)).owner is first.owner


def test_residual_instances_depend_on_the_operation(network):
    network.add(A, "wave", dies(0.5))
    assert network.find(THINGS, "wave").residual == 0b00001111
    assert network.find(THINGS, "rub").residual == 0b11111111


def test_every_member_can_be_picked():
    random = np.random.default_rng(0)
    assert {pick(1 | 1 << 5 | 1 << 999, random) for _ in range(40)} == {0, 5, 999}


@pytest.mark.parametrize(
    ("outcomes", "is_over"),
    [([1, 1], False), ([1, 0, 0], False), ([1, 0, 1], True), ([0] * 7, False), ([0] * 8, True)],
)
def test_a_round_ends_with_enough_outcomes(network, outcomes, is_over):
    assert Round(things(network, dies(0.5)), dict(enumerate(outcomes))).is_over == is_over


def test_a_round_ends_without_instances_or_on_fixation_or_removal(network):
    assert Round(network.add(A | B | C, "wave", dies(0.5)), {7: DIES}).is_over
    assert Round(network.add(A, "wave", dies(1)), {4: DIES}).is_over
    network.remove(removed := network.add(B, "wave", dies(0.5)))
    assert Round(removed, {2: DIES}).is_over


def test_specialization_takes_the_best_term_and_copies_the_surest_parent(network):
    parent, other = network.add(A, "wave", dies(0.4)), network.add(B, "wave", dies(0.8))
    outcomes = {0b110: DIES, 0b111: DIES, 0b100: NO_EFFECT}
    child = specialize(network, parent, outcomes, np.random.default_rng(0))
    assert (child.owner.intension, child.estimates) == (A | B, other.estimates)


@pytest.mark.parametrize(
    ("inherited", "chance", "stays"), [(0.4, 0.3, False), (0.4, 0.45, True), (0.9, 0.3, True)]
)
def test_retraction_spares_the_surer_and_the_different(network, inherited, chance, stays):
    root, child = things(network, dies(inherited)), network.add(A, "wave", dies(chance))
    retract(network, root)
    assert child.is_held == (A in network.classes) == stays


def test_an_empty_class_stays_while_it_has_subclasses(network):
    parent, child = network.add(A, "wave", dies(0.5)), network.add(A | B, "rub", dies(0.5))
    network.remove(parent)
    assert A in network.classes
    network.remove(child)
    assert list(network.classes) == [THINGS]


def test_generalization_replaces_an_overspecialization(network):
    narrow, other = network.add(A | B, "wave", dies(1)), network.add(A | C, "wave", dies(0.7))
    generalize(network, narrow)
    general = network.find(A, "wave")
    assert general.estimates is other.estimates
    general.estimates = dies(1)
    retract(network, general)
    assert not narrow.is_held


def test_a_conflict_goes_to_the_more_confident_until_it_has_a_class(network):
    unsure = network.add(A, "wave", dies(0.7))
    sure = network.add(B, "wave", Estimates({SHRINKS: 1.0}))
    assert network.deciding("wave", 0b110) is sure
    intersect(network, unsure)
    assert network.deciding("wave", 0b110) is network.find(A | B, "wave")
    assert not network.find(A | B, "wave").estimates.is_fixated


def test_a_narrower_range_is_a_subclass():
    vocabulary = Vocabulary({"x": np.array([1, 2, 3, np.nan])}, 4)
    narrow, wide = (vocabulary.implied(Term(0, 0, high)) for high in (0, 1))
    assert narrow > wide
    assert [vocabulary.members(term) for term in essential(narrow)] == [0b0001]
