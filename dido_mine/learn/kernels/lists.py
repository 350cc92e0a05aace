"""The shape and the goal of `find`: a flat list, in which every leaf but the last is flagged."""

import math

from dido_mine.learn.kernels.compiling import inlined
from dido_mine.learn.kernels.layout import LEAF, Goal, Record, Sample, Tree
from dido_mine.rules.network import Numbers

SAFE_PRICE = 10.0
"""For each unit of excess by which a flagged rule lies below the overall rate."""
MAX_RATE_STIFFNESS = 2000.0
"""A rate may be out of reach, and should then not excuse any number of conditions."""


@inlined
def passes(test: Record, code: int) -> bool:
    is_inside = (test.n_listed == 0) & (code <= test.cut)
    for place in range(test.n_listed):
        is_inside |= test.listed >> 8 * place & 255 == code
    return is_inside != test.negated


@inlined
def last_leaf(sample: Sample, tree: Tree, node: int, first_new: int, n_nodes: int) -> int:
    """The leaf of the last ELSE after a move, or LEAF if the move leaves no monotone, flat list."""
    for index in range(first_new, n_nodes):
        if tree.nodes[index].match != LEAF:
            match = tree.nodes[tree.nodes[index].match]
            if match.match != LEAF or match.is_last:
                return LEAF
        for slot in range(tree.nodes[index].n_tests):
            test = tree.tests[index, slot]
            column = sample.columns[test.column]
            if passes(test, column.safe) and not passes(test, column.risky):
                return LEAF
    while tree.nodes[node].match != LEAF:
        node = tree.nodes[node].fail
    return node if tree.nodes[node].is_last else LEAF


@inlined
def goal_loss(
    goal: Goal,
    counts: Numbers,
    leaf: int,
    is_last: bool,
    length: float,
    stiffness: float,
    reserve: float,
) -> float:
    """What the goal adds to a leaf's loss. The last leaf answers for all that the others flag."""
    weight = exposure = excess = squares = 0.0
    for stratum in range(counts.shape[1]):
        count = counts[leaf, stratum]
        weight += count * goal.strata[stratum, 0]
        exposure += count * goal.strata[stratum, 1]
        excess += count * goal.strata[stratum, 2]
        squares += count * goal.strata[stratum, 3]
    if not is_last:
        return SAFE_PRICE * max(0.0, -excess)

    all_weight = goal.strata[-1, 0]
    weight, exposure = all_weight - weight, goal.strata[-1, 1] - exposure
    excess, squares = goal.strata[-1, 2] - excess, goal.strata[-1, 3] - squares
    # No rows have more excess than half their weight, so the loss stays positive.
    loss = goal.reward * (all_weight / 2 - excess)
    if goal.capacity < math.inf:
        over = max(0.0, weight / goal.capacity - 1 + reserve)
        loss += stiffness * goal.capacity * over * (over + 0.01)
    if goal.target > -math.inf:
        reached = 0.0
        if min(weight, exposure) > 1e-6:
            variance = max(goal.variance * weight, squares - excess**2 / weight)
            luck = goal.luck + goal.luck_of_length * length
            reached = (excess - luck * math.sqrt(variance)) / exposure
        short = min(1.5, max(0.0, goal.target - reached) / max(goal.target, 0.02))
        size = min(goal.capacity, all_weight / 10)
        loss += min(stiffness, MAX_RATE_STIFFNESS) * size * short * (short + 0.1)
    return loss
