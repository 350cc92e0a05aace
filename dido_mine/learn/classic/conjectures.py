"""The theory generator: the ways in which the class network changes."""

from collections.abc import Mapping

import numpy as np

from dido_mine.domains.interactive import NOTHING
from dido_mine.learn.classic.classes import ClassNetwork, Conditional
from dido_mine.learn.classic.estimates import Estimates
from dido_mine.learn.classic.terms import Intension

MOST_CONDITIONALS = 200
"""For one operation. Without a limit, the intersections on a noisy table multiply for ever."""


def specialize(
    network: ClassNetwork,
    parent: Conditional,
    outcomes: Mapping[int, int],
    random: np.random.Generator,
) -> Conditional | None:
    """Conjecture a subclass, by the term that best picks out the rows of the principal outcome."""
    vocabulary = network.vocabulary
    satisfied = vocabulary.satisfied(list(outcomes))
    hit = np.array([outcome == parent.estimates.principal for outcome in outcomes.values()])
    # The difference of the two frequencies, in whole numbers so that ties are exact.
    scores = np.where(hit, (~hit).sum(), -hit.sum()) @ satisfied
    if scores.max(initial=0) == 0:
        return None
    best = np.flatnonzero(scores == scores.max())
    term = vocabulary.terms[best[random.integers(len(best))]]
    intension = parent.owner.intension | vocabulary.implied(term)
    child = _conjecture(network, intension, parent.operation, parent.estimates)
    if child:
        child.estimates = max((c.estimates for c in child.shadowed), key=lambda e: e.strength)
    return child


def intersect(network: ClassNetwork, conditional: Conditional) -> None:
    """Where it and a rival claim the same objects, give those a class of their own."""
    ours, residual = conditional.estimates, conditional.residual
    for rival in list(network.conditionals[conditional.operation]):
        theirs = rival.estimates
        if ours.principal != theirs.principal and residual & rival.residual:
            both = conditional.owner.intension | rival.owner.intension
            _conjecture(network, both, conditional.operation, ours.blend(theirs))
            residual = conditional.residual


def generalize(network: ClassNetwork, fixated: Conditional) -> None:
    """Copy each unfixated conditional of the same outcome to the terms that both classes share."""
    principal = fixated.estimates.principal
    if principal == NOTHING:
        return
    for other in list(network.conditionals[fixated.operation]):
        if other.estimates.principal == principal and not other.estimates.is_fixated:
            shared = fixated.owner.intension & other.owner.intension
            _conjecture(network, shared, fixated.operation, other.estimates)


def retract(network: ClassNetwork, updated: Conditional) -> None:
    """Remove the conditionals that an update has made useless: itself, or any beneath it."""
    # Never at creation, when every copy equals its original and would go at once.
    for conditional in (updated, *updated.below):
        if is_useless(conditional):
            network.remove(conditional)


def is_useless(conditional: Conditional) -> bool:
    """Whether inheritance would predict the same, and the same principal outcome no less surely."""
    if not conditional.above:
        return False
    ours = conditional.estimates
    return all(
        (theirs.expected, theirs.principal) == (ours.expected, ours.principal)
        and theirs.strength >= ours.strength
        for theirs in (other.estimates for other in conditional.shadowed)
    )


def _conjecture(
    network: ClassNetwork, intension: Intension, operation: str, estimates: Estimates
) -> Conditional | None:
    is_full = len(network.conditionals[operation]) >= MOST_CONDITIONALS
    if is_full or network.find(intension, operation):
        return None
    return network.add(intension, operation, estimates)
